//! The words that say most about a stretch of conversation.

use std::{borrow::Cow, cmp::Reverse, sync::LazyLock};

use foldhash::{HashMap, HashSet};

/// Words that any conversation with an assistant is full of.
const COMMON: &str = "
    about above actually add added after again against all already also although always and another
    any are aren around back because been before being below best better between both but came can
    cannot check come could couldn did didn does doesn doing don done down during each either else
    even every few file files first for found from further get gets getting give going gonna good
    got great had has hasn have haven having hello help her here hey him his how however into isn its
    itself just keep know last less let lets like look looking looks lot made make makes making many
    may maybe might more most much must need needs new next not now off okay once one only other our
    out over own perfect please really redacted right said same say see seems several she should
    shouldn show since some something still such sure take tell than thank thanks that the their them
    then there these they thing things think this those though three through thus too try two under
    until use used uses using very via want was wasn way well were what when where whether which while
    who why will with within without won work works would wow yeah yes yet you your";

static COMMON_WORDS: LazyLock<HashSet<&str>> =
    LazyLock::new(|| COMMON.split_whitespace().collect());

/// The words of `text` that could be keywords, in lower case.
pub fn candidates(text: &str) -> impl Iterator<Item = Cow<'_, str>> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| (3..=40).contains(&word.len()) && word.starts_with(char::is_alphabetic))
        .map(|word| match word.contains(char::is_uppercase) {
            true => Cow::Owned(word.to_lowercase()),
            false => Cow::Borrowed(word),
        })
        .filter(|word| !COMMON_WORDS.contains(&**word))
}

/// The `count` heaviest words of the weighted texts. The earlier word wins a tie.
pub fn heaviest<'a>(texts: impl Iterator<Item = (&'a str, u32)>, count: usize) -> Vec<String> {
    let mut weights: HashMap<Cow<str>, (Reverse<u32>, usize)> = HashMap::default();
    for (text, weight) in texts {
        for word in candidates(text) {
            let place = weights.len();
            weights.entry(word).or_insert((Reverse(0), place)).0.0 += weight;
        }
    }
    let mut words: Vec<_> = weights.into_iter().collect();
    words.sort_unstable_by_key(|(_, rank)| *rank);
    words.into_iter().take(count).map(|(word, _)| word.into_owned()).collect()
}
