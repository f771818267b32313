//! English words whose forms no stemmer can join: a question asks "buy", and its answer says "bought".

use std::{collections::HashMap, sync::LazyLock};

/// Each base form, then its others.
const FORMS: &str = "\
    become became, begin began begun, break broke broken, bring brought, build built, buy \
    bought, catch caught, child children, choose chose chosen, come came, draw drawn drew, \
    drink drank, drive driven drove, eat ate eaten, fall fell, feed fed, feel felt, fight \
    fought, find found, fly flew flown, foot feet, forget forgot forgotten, freeze froze \
    frozen, get got gotten, give gave given, go goes gone went, grow grew grown, hear heard, \
    hide hid hidden, hold held, keep kept, know knew known, lead led, learn learnt, lose lost, \
    make made, man men, mean meant, meet met, mouse mice, pay paid, ride ridden rode, run ran, \
    say said, see saw seen, seek sought, sell sold, send sent, shoot shot, show shown, sing \
    sang sung, sit sat, sleep slept, speak spoke spoken, spend spent, stand stood, steal stole \
    stolen, swim swam, take taken took, teach taught, tell told, think thought, throw threw \
    thrown, tooth teeth, understand understood, wake woke, wear wore worn, win won, woman \
    women, write written wrote";

/// `word` is in lower case.
pub fn base_form(word: &str) -> &str {
    static BASES: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
        let words = FORMS.split(", ").filter_map(|forms| forms.split_once(' '));
        words.flat_map(|(base, others)| others.split(' ').map(move |form| (form, base))).collect()
    });
    BASES.get(word).unwrap_or(&word)
}
