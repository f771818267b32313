//! English words that say nothing about a topic. Only queries drop them.

use std::{collections::HashSet, sync::LazyLock};

const STOP_WORDS: &str = "a about after again against all also am an and any are as at be because \
    been before being between both but by can could d did do does doing during each for from had \
    has have having he her here hers herself him himself his how i if in into is it its itself \
    just ll m me might more most much my myself nor of on once only or other our ours ourselves \
    own re s same shall she should so some such t than that the their theirs them themselves then \
    there these they this those through to too until ve very was we were what when where whether \
    which while who whom whose why will with would you your yours yourself";

/// `word` is as the user typed it. In capitals it is a name, such as `WHO` or `IT`.
pub fn is_stop_word(word: &str) -> bool {
    static SET: LazyLock<HashSet<&str>> = LazyLock::new(|| STOP_WORDS.split(' ').collect());
    let is_name = word != "I" && word != "A" && word.chars().all(char::is_uppercase);
    !is_name && SET.contains(word.to_lowercase().as_str())
}
