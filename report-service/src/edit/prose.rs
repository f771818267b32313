//! Combining new text with old. Both are always taken literally.

use std::{ops::Range, sync::LazyLock};

use dossier_proto::report::{FormatOptions, auto_heading};
use pulldown_cmark::{Event, Tag};
use regex::Regex;

use super::{Checked, Fault, section::check_size};
use crate::{
    markdown,
    text::{excerpt, fold, one_line, some_of},
};

static MARKER: LazyLock<Regex> = LazyLock::new(|| {
    let words = r#"existing|keep\s+(?:existing|above|below)|keep\s+"(?<heading>.+)""#;
    let marker = format!(r"(?i)^\s*(?://|#|<!--)\s*\.\.\.\s*(?:{words})\s*\.\.\.\s*(?:-->)?\s*$");
    Regex::new(&marker).expect("a valid pattern")
});

/// With one blank line between them.
pub fn join(first: &str, second: &str) -> String {
    match (first.trim().is_empty(), second.trim().is_empty()) {
        (true, _) => second.to_owned(),
        (_, true) => first.to_owned(),
        _ => format!("{}\n\n{}", first.trim_end(), second.trim_start_matches(['\r', '\n'])),
    }
}

/// `new`, with each marker line replaced by the part of `old` that it stands for.
pub fn merge(old: &str, new: &str) -> Checked<String> {
    let headings = markdown::headings(old);
    let mut merged = String::new();
    for line in new.split_inclusive('\n') {
        let Some(marker) = MARKER.captures(line) else {
            merged += line;
            continue;
        };
        if old.is_empty() {
            continue;
        }
        let kept = match marker.name("heading") {
            Some(title) => &old[part_under(title.as_str(), &headings, old.len())?],
            None => old,
        };
        merged += kept.trim_end_matches(['\r', '\n']);
        merged += &line[line.trim_end_matches(['\r', '\n']).len()..];
        check_size("content", merged.len())?;
    }
    Ok(merged)
}

/// From the heading `title` to the next one that is not below it.
fn part_under(title: &str, headings: &[markdown::Heading], end: usize) -> Checked<Range<usize>> {
    let wanted = fold(title.trim_start_matches('#').trim());
    let mut matches = (0..headings.len()).filter(|&at| fold(&headings[at].text) == wanted);
    let (Some(at), None) = (matches.next(), matches.next()) else {
        let known: Vec<&String> = headings.iter().map(|heading| &heading.text).collect();
        let known = if known.is_empty() { "none".to_owned() } else { some_of(&known) };
        let message = format!(
            "keep \"{}\" must name exactly one heading of the old text, which has {known}",
            excerpt(title)
        );
        return Err(Fault::misfit("content", message));
    };
    let next = headings[at + 1..].iter().find(|next| next.level <= headings[at].level);
    Ok(headings[at].range.start..next.map_or(end, |next| next.range.start))
}

pub fn replace_once(text: &str, old: &str, new: &str) -> Checked<String> {
    if old.is_empty() {
        return Err(Fault::malformed("old", "must not be empty"));
    }
    let problem = match (text.find(old), text.rfind(old)) {
        (Some(first), Some(last)) if first == last => return Ok(text.replacen(old, new, 1)),
        (None, _) => "was not found; copy it exactly as it stands",
        _ => "occurs more than once; include more of the words around it",
    };
    Err(Fault::misfit("old", format!("'{}' {problem}", excerpt(old))))
}

pub fn tidy(text: &str, section_title: &str, options: &FormatOptions) -> String {
    let heading = match options.auto_heading.as_ref().and_then(|it| it.heading.as_ref()) {
        Some(auto_heading::Heading::SectionTitle(true)) => section_title,
        Some(auto_heading::Heading::Text(words)) => words.trim(),
        _ => "",
    };
    let text = match heading.is_empty() || markdown::opening_heading(text).is_some() {
        true => text.to_owned(),
        false => join(&format!("## {}", one_line(heading)), text),
    };
    if options.ensure_blank_lines.unwrap_or(true) { space_out(&text) } else { text }
}

/// Trims line ends and puts a blank line after each heading, but leaves code alone.
fn space_out(text: &str) -> String {
    let heading_ends: Vec<usize> = markdown::headings(text).iter().map(|it| it.range.end).collect();
    let mut code = (markdown::parser(text).into_offset_iter())
        .filter(|(event, _)| matches!(event, Event::Start(Tag::CodeBlock(_))))
        .map(|(_, range)| range)
        .peekable();
    let (mut lines, mut end, mut follows_heading) = (Vec::new(), 0, false);
    for line in text.split_inclusive('\n') {
        while code.next_if(|block| block.end <= end).is_some() {}
        end += line.len();
        if follows_heading && !line.trim().is_empty() {
            lines.push("");
        }
        let is_code = code.peek().is_some_and(|block| block.start < end);
        lines.push(if is_code { line.trim_end_matches('\n') } else { line.trim_end() });
        follows_heading = heading_ends.binary_search(&end).is_ok();
    }
    lines.join("\n")
}
