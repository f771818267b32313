//! Text as the words, numbers and signs that a quote must get right, and nothing else.

use std::ops::Range;

use memchr::memmem;
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// Whole tokens are compared, so `rose 4` is not in `rose 4.5`, nor `safe` in `unsafe`.
pub struct Tokens {
    /// Each token in its normal form, with a space before and after it.
    joined: String,
    /// Where each token starts in `joined`.
    starts: Vec<usize>,
    /// Where each token is in the text.
    pub places: Vec<Range<usize>>,
}

/// What becomes of the `>` that starts a line of a block quote.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Marks {
    Dropped,
    Kept,
}

impl Tokens {
    /// Of these ranges of `text`.
    pub fn of(text: &str, ranges: impl IntoIterator<Item = Range<usize>>, marks: Marks) -> Self {
        let mut tokens = Self { joined: " ".into(), starts: Vec::new(), places: Vec::new() };
        for range in ranges {
            tokens.read(&text[range.clone()], range.start, marks);
        }
        tokens
    }

    pub fn of_all(text: &str, marks: Marks) -> Self {
        Self::of(text, std::iter::once(0..text.len()), marks)
    }

    pub fn get(&self, at: usize) -> &str {
        let end = self.starts.get(at + 1).copied().unwrap_or(self.joined.len());
        &self.joined[self.starts[at]..end - 1]
    }

    /// Each place in the text that holds all of `quote`.
    pub fn find<'a>(&'a self, quote: &'a Self) -> impl Iterator<Item = Range<usize>> + 'a {
        let finder = memmem::Finder::new(&quote.joined);
        let mut from = if quote.places.is_empty() { self.joined.len() } else { 0 };
        std::iter::from_fn(move || {
            let at = from + finder.find(&self.joined.as_bytes()[from..])?;
            // Two matches can share the space between them.
            from = at + quote.joined.len() - 1;
            let first = self.starts.partition_point(|&start| start <= at);
            Some(self.places[first].start..self.places[first + quote.places.len() - 1].end)
        })
    }

    fn read(&mut self, text: &str, offset: usize, marks: Marks) {
        let (mut word, mut place) = (String::new(), 0..0);
        let (mut last, mut starts_line) = (' ', true);
        let (mut is_quoted, mut was_quoted) = (false, false);
        for (at, original) in text.char_indices() {
            let (c, end) = (plain(original), at + original.len_utf8());
            let rest = || text[end..].chars().map(plain);
            let role = match c {
                'a'..='z' | 'A'..='Z' | '0'..='9' => Role::Letter,
                ' ' => Role::Gap,
                // The mark of a block quote, unless it could as well mean "more than".
                '>' if starts_line
                    && marks == Marks::Dropped
                    && (was_quoted || !leads_figure(rest())) =>
                {
                    is_quoted = true;
                    Role::Gap
                }
                '\n' => {
                    was_quoted = std::mem::take(&mut is_quoted);
                    Role::Gap
                }
                _ => role(last, c, rest()),
            };
            starts_line = c == '\n' || (starts_line && role == Role::Gap);
            let is_after_sign = role == Role::Letter && is_unspaced(last);
            if is_after_sign || matches!(role, Role::Gap | Role::Sign) {
                self.push(&mut word, &place);
            }
            if !matches!(role, Role::Gap | Role::Unseen) {
                place = if word.is_empty() { offset + at } else { place.start }..offset + end;
                word.push(c);
            }
            if role == Role::Sign && !is_unspaced(c) {
                self.push(&mut word, &place);
            }
            if !matches!(role, Role::Unseen | Role::Mark) {
                last = c;
            }
        }
        self.push(&mut word, &place);
    }

    fn push(&mut self, word: &mut String, place: &Range<usize>) {
        if word == "…" {
            word.clear();
            (0..3).for_each(|_| self.push(&mut ".".into(), place));
        }
        if word.is_empty() {
            return;
        }
        self.starts.push(self.joined.len());
        self.places.push(place.clone());
        if word.is_ascii() || word.starts_with(is_small_figure) {
            self.joined += word;
        } else {
            self.joined.extend(word.nfkc().filter(|&c| c != ' '));
        }
        self.joined.push(' ');
        word.clear();
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// Part of a word or a number.
    Letter,
    /// Part of the character before it.
    Mark,
    /// A token of its own.
    Sign,
    /// Between tokens.
    Gap,
    /// As if it were not there.
    Unseen,
}

fn role(last: char, c: char, rest: impl Iterator<Item = char>) -> Role {
    let mut rest = rest.skip_while(|&next| is_emphasis(next));
    let next = rest.next().unwrap_or(' ');
    let (follows_word, leads_number) = (last.is_alphanumeric(), next.is_ascii_digit());
    let is_in_number = last.is_ascii_digit() && leads_number;
    match c {
        '*' if is_in_number => Role::Sign,
        '_' if follows_word && next.is_alphanumeric() => Role::Letter,
        '.' | ',' | ':' | '/' if is_in_number => Role::Letter,
        '-' | '.' if leads_number && !follows_word && last != c => Role::Letter,
        // So `can` is not in `can't`, though `firm` is in `firm's`.
        '\'' if last == 'n' && next == 't' => Role::Letter,
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{fe0f}' | '\u{feff}' => Role::Unseen,
        _ if is_emphasis(c) => Role::Unseen,
        _ if c.is_whitespace() => Role::Gap,
        _ if is_combining_mark(c) || matches!(c, '\u{ff9e}' | '\u{ff9f}') => Role::Mark,
        _ if c.is_alphanumeric() && !is_unspaced(c) && !is_small_figure(c) => Role::Letter,
        _ => Role::Sign,
    }
}

fn leads_figure(mut rest: impl Iterator<Item = char>) -> bool {
    rest.find(|&c| c != ' ').is_some_and(char::is_numeric)
}

fn is_emphasis(c: char) -> bool {
    matches!(c, '*' | '_' | '`')
}

/// The ASCII character that a typographic or full-width one stands for.
fn plain(c: char) -> char {
    match c {
        '\0'..='\x7f' => c,
        '‘' | '’' | '‚' | '‛' | 'ʼ' | '′' | '‹' | '›' => '\'',
        '“' | '”' | '„' | '‟' | '″' | '«' | '»' => '"',
        '‐'..='―' | '−' => '-',
        '！'..='～' => char::from((u32::from(c) - 0xfee0) as u8),
        _ => c,
    }
}

/// Of a script that puts no spaces between words, where each character is a token.
fn is_unspaced(c: char) -> bool {
    matches!(c,
        '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}'
        | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}'
        | '\u{ff66}'..='\u{ff9d}' | '\u{20000}'..='\u{3ffff}')
}

/// Powers and fractions keep their form: `10²` is not `102`.
fn is_small_figure(c: char) -> bool {
    matches!(c, '²' | '³' | '¹' | '¼'..='¾' | '⁰'..='₎' | '⅐'..='⅟')
}
