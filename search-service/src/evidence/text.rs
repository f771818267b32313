//! Looking for a quote in one document, and for the text most like one that is not there.

use std::{cell::OnceCell, ops::Range};

use dossier_proto::{
    evidence::MAX_QUOTE_CHARS,
    search::{Document, Passage},
};
use foldhash::HashMap;
use memchr::{memchr_iter, memchr2, memmem, memrchr2};

use super::tokens::{Marks, Tokens};
use crate::text::first_chars;

/// How far the nearest text reaches, at most, for the ends of its sentence.
const CONTEXT_TOKENS: usize = 16;
const QUICK_TRIES: usize = 4;
/// Room for the markup and white space that a quote leaves out.
const MARKUP_BYTES: usize = 16;

pub struct Text {
    /// The lines that passages are numbered by.
    text: String,
    /// Where each part is, without its caption, and whether a model wrote it.
    parts: Vec<(Range<usize>, bool)>,
    tokens: [OnceCell<Tokens>; 2],
    line_breaks: OnceCell<Vec<usize>>,
}

impl Text {
    pub fn of(document: &Document) -> Self {
        let (mut text, mut parts) = (String::new(), Vec::new());
        for part in &document.parts {
            if !part.caption.is_empty() {
                text.extend([&part.caption, "\n"]);
            }
            parts.push((text.len()..text.len() + part.text.len(), part.by_agent));
            text.extend([&part.text, "\n"]);
        }
        Self { text, parts, tokens: Default::default(), line_breaks: OnceCell::new() }
    }

    /// Where the quote is; if a person and a model both wrote it, where the person did.
    pub fn find(&self, quote: &str) -> Option<Range<usize>> {
        let wanted = Tokens::of_all(quote, Marks::Dropped);
        // A copy of a block quote that was put on one line has its marks among the words.
        let with_marks = || quote.contains('>').then(|| self.find_anywhere(quote, Marks::Kept))?;
        (self.find_quickly(quote, &wanted))
            .or_else(|| self.find_anywhere(quote, Marks::Dropped))
            .or_else(with_marks)
    }

    fn find_anywhere(&self, quote: &str, marks: Marks) -> Option<Range<usize>> {
        let forms = [quote, &with_other_initial(quote)].map(|form| Tokens::of_all(form, marks));
        let mut by_agent = None;
        for place in forms.iter().flat_map(|form| self.tokens(marks).find(form)) {
            if !self.is_by_agent(&place) {
                return Some(place);
            }
            by_agent.get_or_insert(place);
        }
        by_agent
    }

    /// Reads only around a copy of the quote or of its longest word, which settles most checks.
    fn find_quickly(&self, quote: &str, wanted: &Tokens) -> Option<Range<usize>> {
        let word = quote.split(|c: char| !c.is_alphanumeric()).max_by_key(|word| word.len())?;
        [(quote, 0), (word, quote.len() + MARKUP_BYTES)].into_iter().find_map(|(clue, reach)| {
            let copies = memmem::find_iter(self.text.as_bytes(), clue.as_bytes());
            copies.take(QUICK_TRIES).find_map(|at| {
                let around = self.whole_words(at..at + clue.len(), reach)?;
                Tokens::of(&self.text, std::iter::once(around), Marks::Dropped).find(wanted).next()
            })
        })
    }

    /// `place` and `reach` more bytes on each side, if it lies in a part that no model wrote.
    fn whole_words(&self, place: Range<usize>, reach: usize) -> Option<Range<usize>> {
        let (part, by_agent) = self.parts_in(&place).next()?;
        if *by_agent || place.start < part.start || part.end < place.end {
            return None;
        }
        let start = place.start.saturating_sub(reach).max(part.start);
        let end = (place.end + reach).min(part.end);
        let before = memrchr2(b' ', b'\n', &self.text.as_bytes()[part.start..start]);
        let after = memchr2(b' ', b'\n', &self.text.as_bytes()[end..part.end]);
        Some(part.start + before.unwrap_or(0)..after.map_or(part.end, |it| end + it))
    }

    /// The stretch as long as the quote that shares most words with it, as whole sentences.
    pub fn nearest(&self, quote: &str) -> Option<Range<usize>> {
        let (tokens, quote) = (self.tokens(Marks::Dropped), Tokens::of_all(quote, Marks::Dropped));
        // For each word of the quote, how many more of it the stretch could use.
        let mut wanted = HashMap::<&str, i32>::default();
        for word in (0..quote.places.len()).map(|at| quote.get(at)) {
            if word.contains(char::is_alphanumeric) {
                *wanted.entry(word).or_default() += 1;
            }
        }
        let (length, count) = (quote.places.len(), tokens.places.len());
        let (mut shared, mut best) = (0, (0, 0));
        for at in 0..count {
            if let Some(word) = at.checked_sub(length).map(|left| tokens.get(left))
                && let Some(room) = wanted.get_mut(word)
            {
                *room += 1;
                shared -= if *room > 0 { word.len() } else { 0 };
            }
            if let Some(room) = wanted.get_mut(tokens.get(at)) {
                shared += if *room > 0 { tokens.get(at).len() } else { 0 };
                *room -= 1;
            }
            if shared > best.0 {
                best = (shared, at);
            }
        }
        let (_, last) = Some(best).filter(|(shared, _)| *shared > 0)?;
        let first = (last.saturating_sub(length - 1)..=last)
            .find(|&at| wanted.contains_key(tokens.get(at)))?;
        let mut earlier = first.saturating_sub(CONTEXT_TOKENS)..first;
        let first = earlier.rfind(|&at| self.ends_sentence(at)).map_or(earlier.start, |at| at + 1);
        let furthest = (last + CONTEXT_TOKENS).min(count - 1);
        let last = (last..furthest).find(|&at| self.ends_sentence(at)).unwrap_or(furthest);
        Some(tokens.places[first].start..tokens.places[last].end)
    }

    pub fn is_by_agent(&self, place: &Range<usize>) -> bool {
        self.parts_in(place).any(|(_, by_agent)| *by_agent)
    }

    pub fn passage(&self, place: Range<usize>, with_text: bool) -> Passage {
        let breaks =
            self.line_breaks.get_or_init(|| memchr_iter(b'\n', self.text.as_bytes()).collect());
        let line = |at: usize| breaks.partition_point(|&it| it < at) as i32 + 1;
        let pieces = self.parts_in(&place).filter(|_| with_text);
        let pieces: Vec<&str> = pieces
            .map(|(part, _)| &self.text[part.start.max(place.start)..part.end.min(place.end)])
            .collect();
        Passage {
            text: first_chars(&pieces.join("\n"), MAX_QUOTE_CHARS).to_owned(),
            start_line: line(place.start),
            end_line: line(place.end),
            ..Default::default()
        }
    }

    fn parts_in(&self, place: &Range<usize>) -> impl Iterator<Item = &(Range<usize>, bool)> {
        let (first, end) = (self.parts.partition_point(|it| it.0.end <= place.start), place.end);
        self.parts[first..].iter().take_while(move |(part, _)| part.start < end)
    }

    fn tokens(&self, marks: Marks) -> &Tokens {
        let parts = self.parts.iter().map(|(part, _)| part.clone());
        self.tokens[marks as usize].get_or_init(|| Tokens::of(&self.text, parts, marks))
    }

    /// Whether a sentence, a paragraph, a list item or a row ends with the token `at`.
    fn ends_sentence(&self, at: usize) -> bool {
        let tokens = self.tokens(Marks::Dropped);
        let gap = self.text.get(tokens.places[at].end..tokens.places[at + 1].start).unwrap_or("");
        match gap.matches('\n').count() {
            0 => tokens.get(at) == "。" || (!gap.is_empty() && ".!?".contains(tokens.get(at))),
            1 => ".!?。".contains(tokens.get(at)) || "-|#".contains(tokens.get(at + 1)),
            _ => true,
        }
    }
}

/// A quote may start a sentence with words from the middle of one, or the other way round.
fn with_other_initial(quote: &str) -> String {
    let Some((at, initial)) = quote.char_indices().find(|(_, c)| c.is_alphanumeric()) else {
        return quote.to_owned();
    };
    let other = match initial.is_uppercase() {
        true => initial.to_lowercase().to_string(),
        false => initial.to_uppercase().to_string(),
    };
    [&quote[..at], &other, &quote[at + initial.len_utf8()..]].concat()
}
