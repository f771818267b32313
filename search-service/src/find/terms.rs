//! The terms of a query. It is text, never syntax.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use crate::text::{WordKind, Words, is_stop_word};

/// Two terms that follow each other in the query.
#[derive(PartialEq, Eq, Hash, Clone, Copy)]
pub struct Pair {
    /// Indexes into `Terms::terms`.
    pub terms: [usize; 2],
    /// In words, dropped ones included.
    pub distance: u32,
    /// They are parts of one identifier, such as `db:5432`.
    pub is_identifier: bool,
}

pub struct Terms {
    pub terms: Vec<String>,
    pub pairs: Vec<Pair>,
    indexes: HashMap<String, usize>,
}

struct QueryWord {
    term: String,
    position: usize,
    bytes: Range<usize>,
    /// It is tied to the word before it by signs, with no space.
    is_tied: bool,
}

impl Terms {
    pub fn new(query: &str) -> Self {
        let words = words(query);
        let is_kept = |at: &usize| {
            let is_tied = words[*at].is_tied || words.get(at + 1).is_some_and(|next| next.is_tied);
            is_tied || !is_stop_word(&query[words[*at].bytes.clone()])
        };
        let mut kept: Vec<usize> = (0..words.len()).filter(is_kept).collect();
        if kept.is_empty() {
            kept = (0..words.len()).collect();
        }

        let mut this = Self { terms: Vec::new(), pairs: Vec::new(), indexes: HashMap::default() };
        let mut seen = HashSet::default();
        let mut last = None::<(usize, usize)>;
        for word in kept.into_iter().map(|at| &words[at]) {
            let index = *this.indexes.entry(word.term.clone()).or_insert_with(|| {
                this.terms.push(word.term.clone());
                this.terms.len() - 1
            });
            if let Some((last_index, last_position)) = last.replace((index, word.position)) {
                let distance = (word.position - last_position) as u32;
                let pair =
                    Pair { terms: [last_index, index], distance, is_identifier: word.is_tied };
                this.pairs.extend(seen.insert(pair).then_some(pair));
            }
        }
        this
    }

    /// Where the terms occur in `text`, in order and without overlap.
    pub fn find_in(&self, text: &str, words: &mut Words) -> Vec<Range<usize>> {
        let mut found: Vec<Range<usize>> = Vec::new();
        words.each(text, |word| {
            if self.indexes.contains_key(word.term) {
                match found.last_mut().filter(|last| last.end >= word.bytes.start) {
                    Some(last) => last.end = word.bytes.end,
                    None => found.push(word.bytes),
                }
            }
        });
        found
    }
}

/// In a script without spaces, pairs of characters are the words, and a character only if alone.
fn words(query: &str) -> Vec<QueryWord> {
    let mut words: Vec<QueryWord> = Vec::new();
    Words::default().each(query, |word| {
        let overlaps = |last: &mut QueryWord| last.bytes.end > word.bytes.start;
        match word.kind {
            WordKind::CharacterPair => drop(words.pop_if(|last| last.position == word.position)),
            WordKind::Character if words.last_mut().is_some_and(overlaps) => return,
            _ => {}
        }
        let is_tied = words.last().is_some_and(|last| {
            let signs = query.get(last.bytes.end..word.bytes.start).unwrap_or_default();
            let has_digit = format!("{}{}", last.term, word.term).contains(char::is_numeric);
            let is_tie = |sign| "./:_@\\=#".contains(sign) || (sign == '-' && has_digit);
            !signs.is_empty() && signs.chars().all(is_tie)
        });
        let (term, position) = (word.term.to_owned(), word.position);
        words.push(QueryWord { term, position, bytes: word.bytes, is_tied });
    });
    words
}
