//! Splitting a text into passages that fit the embedding model.
//!
//! Sizes are estimated, not tokenised, so that keyword search needs no model.

use std::ops::Range;

/// Sizes are in hundredths of a token. The model takes 256 tokens, topic and heading included.
const MAX_SIZE: usize = 225 * 100;

/// One passage. The passages of a text tile it: joined, they give it back.
pub struct Span<'a> {
    pub bytes: Range<usize>,
    /// The heading that it stands under, if it does not hold that heading itself.
    pub heading: &'a str,
}

/// Cuts at Markdown headings, then at the strongest breaks that give even lengths.
pub fn split(text: &str) -> Vec<Span<'_>> {
    let mut spans = Vec::new();
    for section in sections(text) {
        let mut start = section.bytes.start;
        let mut left: usize = text[section.bytes.clone()].chars().map(size).sum();
        while start < section.bytes.end {
            let (length, taken) = first_passage(&text[start..section.bytes.end], left);
            let heading = if start == section.bytes.start { "" } else { section.heading };
            spans.push(Span { bytes: start..start + length, heading });
            (start, left) = (start + length, left - taken);
        }
    }
    spans
}

/// A heading with nothing under it joins the section that follows.
fn sections(text: &str) -> Vec<Span<'_>> {
    let mut sections = Vec::new();
    let mut section = Span { bytes: 0..0, heading: "" };
    let (mut has_body, mut in_fence) = (false, false);
    for line in text.split_inclusive('\n') {
        let content = line.trim();
        in_fence ^= content.starts_with("```") || content.starts_with("~~~");
        let title = line.strip_prefix('#').map(|rest| rest.trim_start_matches('#'));
        match title.filter(|title| !in_fence && title.starts_with(' ')) {
            Some(title) => {
                if has_body {
                    let next = Span { bytes: section.bytes.end..section.bytes.end, heading: "" };
                    sections.push(std::mem::replace(&mut section, next));
                }
                (section.heading, has_body) = (title.trim(), false);
            }
            None => has_body |= !content.is_empty(),
        }
        section.bytes.end += line.len();
    }
    sections.push(section);
    sections
}

/// The bytes and the size of the first passage of a text whose whole size is `total`.
fn first_passage(text: &str, total: usize) -> (usize, usize) {
    if total <= MAX_SIZE {
        return (text.len(), total);
    }
    let even_size = total / total.div_ceil(MAX_SIZE);
    let (mut best, mut best_merit) = ((0, 0), f32::MIN);
    let (mut taken, mut before) = (0, ['\0'; 2]);
    for (at, character) in text.char_indices() {
        if taken > MAX_SIZE {
            break;
        }
        let unevenness = taken.abs_diff(even_size) as f32 / even_size as f32;
        let merit = break_strength(before, character) - 3.0 * unevenness;
        if taken >= even_size / 3 && merit > best_merit {
            (best, best_merit) = ((at, taken), merit);
        }
        taken += size(character);
        before = [before[1], character];
    }
    best
}

fn break_strength(before: [char; 2], next: char) -> f32 {
    match before {
        _ if next == '\n' => 0.0,
        ['\n', '\n'] => 8.0,
        ['.' | '!' | '?', '\n'] => 6.5,
        [_, '\n'] => 6.0,
        ['.' | '!' | '?', ' '] | [_, '。' | '！' | '？'] => 5.0,
        [_, last] if last.is_whitespace() => 3.0,
        [_, last] if !last.is_alphanumeric() => 2.0,
        _ => 0.0,
    }
}

fn size(character: char) -> usize {
    match character {
        'a'..='z' => 22,
        'A'..='Z' => 35,
        '0'..='9' => 50,
        ' ' | '\t' | '\n' => 8,
        '\u{80}'..='\u{7ff}' => 70,
        _ => 100,
    }
}
