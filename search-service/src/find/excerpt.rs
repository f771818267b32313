//! The part of a passage that a hit shows. It is always verbatim, so it can be quoted.

use std::ops::Range;

use dossier_proto::search::{Highlight, Passage};

use crate::{index::StoredPiece, text::line_breaks};

/// How far a cut may move to fall between words.
const MAX_SNAP_BYTES: usize = 24;

/// At most about `budget` bytes of `piece`, around the most and most varied `matches`.
pub fn excerpt(piece: &StoredPiece, matches: &[Range<usize>], budget: usize) -> Passage {
    let text = piece.text.as_str();
    let window = window(text, matches, budget);
    let start = window.end - text[window.clone()].trim_start().len();
    let shown = text[start..window.end].trim_end();
    let end = start + shown.len();
    let start_line = piece.start_line + line_breaks(&text[..start]);
    let highlights =
        (matches.iter()).filter(|found| found.start < end && found.end > start).map(|found| {
            Highlight {
                start: (found.start.max(start) - start) as u32,
                end: (found.end.min(end) - start) as u32,
            }
        });
    Passage {
        text: shown.to_owned(),
        start_line,
        end_line: start_line + line_breaks(shown),
        page: piece.page,
        highlights: highlights.collect(),
    }
}

fn window(text: &str, matches: &[Range<usize>], budget: usize) -> Range<usize> {
    if text.trim().len() <= budget {
        return 0..text.len();
    }
    let core = densest(text, matches, budget).unwrap_or(0..0);
    let spare = budget.saturating_sub(core.len());
    let earliest = core.start.saturating_sub(spare / 2).min(text.len() - budget);
    let earliest = text.ceil_char_boundary(earliest);

    let lead = &text[earliest..core.start];
    let sentence = || lead.find('\n').or_else(|| Some(lead.find(". ")? + 1));
    let word = || lead.find(' ').filter(|&at| at <= MAX_SNAP_BYTES);
    let start = if earliest == 0 { 0 } else { earliest + sentence().or_else(word).unwrap_or(0) };

    let latest = text.floor_char_boundary(start + budget).max(core.end);
    let tail = &text[core.end.max(start)..latest];
    let cut = tail.rfind(char::is_whitespace).map(|at| tail.len() - at);
    start..latest - cut.filter(|&cut| cut <= MAX_SNAP_BYTES && latest < text.len()).unwrap_or(0)
}

/// From the first to the last match of the stretch with the most distinct ones. Long words count
/// for more, as they are usually the rare ones.
fn densest(text: &str, matches: &[Range<usize>], budget: usize) -> Option<Range<usize>> {
    let stretch = |first: usize| {
        let fitting =
            matches[first + 1..].iter().take_while(|it| it.end - matches[first].start <= budget);
        let inside = &matches[first..=first + fitting.count()];
        let mut distinct: Vec<String> =
            inside.iter().map(|it| text[it.clone()].to_lowercase()).collect();
        distinct.sort_unstable();
        distinct.dedup();
        let merit: usize = distinct.iter().map(String::len).sum();
        (merit, inside[0].start..inside[inside.len() - 1].end)
    };
    (0..matches.len()).rev().map(stretch).max_by_key(|(merit, _)| *merit).map(|(_, range)| range)
}
