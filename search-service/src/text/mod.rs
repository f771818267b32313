//! Cutting text into passages, words and trigrams. The index stores the results, so a change
//! here needs a new `index::FORMAT`.

mod irregular;
mod passages;
mod stop_words;
mod trigrams;
mod words;

use std::borrow::Cow;

use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

pub use dossier_sources::text::first_chars;
pub use passages::split;
pub use stop_words::is_stop_word;
pub use trigrams::trigrams;
pub use words::{WordKind, Words};

/// One spelling for text that looks the same, whichever system saved it.
pub fn composed(text: &str) -> Cow<'_, str> {
    match text.is_ascii() || is_nfc_quick(text.chars()) == IsNormalized::Yes {
        true => text.into(),
        false => text.nfc().collect::<String>().into(),
    }
}

pub fn line_breaks(text: &str) -> i32 {
    memchr::memchr_iter(b'\n', text.as_bytes()).count() as i32
}
