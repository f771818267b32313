//! Comparing two texts word by word.

use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

/// Past this, a difference is still right but may not be the shortest.
const PATIENCE: Duration = Duration::from_millis(200);
/// Unchanged text that is kept on each side of a change.
const CONTEXT_BYTES: usize = 160;

/// Some text, and the element that marks it. Plain text has none.
pub struct Run {
    pub element: &'static str,
    pub text: String,
}

impl Run {
    pub fn new(element: &'static str, text: &str) -> Self {
        Self { element, text: text.to_owned() }
    }
}

enum Stretch {
    Same(String),
    Changed(String, String),
}

/// One text with its deletions and insertions, less what is far from any.
pub fn inline(before: &str, after: &str) -> Vec<Run> {
    let (stretches, mut runs) = (compare(before.trim_end(), after.trim_end()), Vec::new());
    for (at, stretch) in stretches.iter().enumerate() {
        match stretch {
            Stretch::Changed(old, new) => runs.extend([Run::new("del", old), Run::new("ins", new)]),
            Stretch::Same(text) if text.len() <= 3 * CONTEXT_BYTES => runs.push(Run::new("", text)),
            Stretch::Same(text) => {
                let head = &text[..text.floor_char_boundary(CONTEXT_BYTES)];
                let tail = &text[text.floor_char_boundary(text.len() - CONTEXT_BYTES)..];
                let head = head.rsplit_once(' ').map_or(head, |(words, _)| words);
                let tail = tail.split_once(' ').map_or(tail, |(_, words)| words);
                runs.extend((at > 0).then(|| Run::new("", head)));
                runs.push(Run::new("small", " ⋯ "));
                runs.extend((at + 1 < stretches.len()).then(|| Run::new("", tail)));
            }
        }
    }
    runs.retain(|run| !run.text.is_empty());
    runs
}

/// A quote and what its source says now, each with the words that the other lacks marked.
pub fn side_by_side(quote: &str, now: &str) -> [Vec<Run>; 2] {
    let [quote, now] =
        [quote, now].map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "));
    let (stretches, mut sides) = (compare(&quote, &now), [Vec::new(), Vec::new()]);
    for (at, stretch) in stretches.iter().enumerate() {
        let (old, new, is_news) = match stretch {
            Stretch::Same(text) => (text, text, false),
            // The rest of the quote's sentence was there all along.
            Stretch::Changed(old, new) => {
                (old, new, !old.is_empty() || (at > 0 && at + 1 < stretches.len()))
            }
        };
        for (side, (element, text)) in sides.iter_mut().zip([("del", old), ("ins", new)]) {
            let is_marked = is_news && text.contains(char::is_alphanumeric);
            side.push(Run::new(if is_marked { element } else { "" }, text));
        }
    }
    sides
}

fn compare(before: &str, after: &str) -> Vec<Stretch> {
    let (old, new, mut stretches) = (words(before), words(after), Vec::new());
    let deadline = Some(Instant::now() + PATIENCE);
    let steps = capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline);
    for (at, step) in steps.iter().enumerate() {
        let (tag, gone, come) = step.as_tag_tuple();
        let (gone, come) = (old[gone].concat(), new[come].concat());
        // A lone space between two changes reads better as part of one.
        let is_same = tag == DiffTag::Equal && (gone != " " || at == 0 || at + 1 == steps.len());
        match stretches.last_mut() {
            _ if is_same => stretches.push(Stretch::Same(gone)),
            Some(Stretch::Changed(old, new)) => {
                *old += &gone;
                *new += &come;
            }
            _ => stretches.push(Stretch::Changed(gone, come)),
        }
    }
    stretches
}

/// Words, whole numbers such as `1,200.5`, and each other character alone.
fn words(text: &str) -> Vec<&str> {
    let (mut words, mut start, mut was_in_word) = (Vec::new(), 0, false);
    for (at, c) in text.char_indices() {
        let is_in_number = matches!(c, '.' | ',') && text[at + 1..].starts_with(char::is_numeric);
        let is_in_word = c.is_alphanumeric() || is_in_number;
        if at > 0 && !(is_in_word && was_in_word) {
            words.push(&text[start..at]);
            start = at;
        }
        was_in_word = is_in_word;
    }
    words.extend((start < text.len()).then(|| &text[start..]));
    words
}
