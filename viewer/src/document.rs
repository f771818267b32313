//! A document or a stretch of a conversation, opened at some of its lines.

use askama::Template;
use dossier_proto::{
    report::{SearchCitationsRequest, SearchCitationsResponse},
    search::{Document, Part, ReadAroundRequest, ReadAroundResponse},
};
use serde::Deserialize;

use crate::{
    link,
    page::{Page, Visit, render},
    show,
};

/// A page holds this much of a long document.
const PAGE_LINES: i32 = 1_000;
const PAGE_BYTES: usize = 512 << 10;
/// Shown before the hit, where the document does not fit.
const LEAD_LINES: i32 = 100;
const CITING_INSIGHTS: i32 = 8;

#[derive(Deserialize)]
pub struct Place {
    id: String,
    /// The lines to mark.
    #[serde(default)]
    from: i32,
    #[serde(default)]
    to: i32,
    /// The first line to show.
    start: Option<i32>,
}

#[derive(Template)]
#[template(path = "document.html")]
struct Reader<'a> {
    document: &'a Document,
    blocks: Vec<Block<'a>>,
    earlier: Option<String>,
    later: Option<String>,
    citing: SearchCitationsResponse,
}

/// The lines of one part that are on the page.
struct Block<'a> {
    /// Such as the speaker. Empty for a plain file.
    heading: String,
    when: String,
    class: &'static str,
    lines: Vec<Line<'a>>,
}

struct Line<'a> {
    number: i32,
    text: &'a str,
    class: &'static str,
    is_hit: bool,
    /// The page scrolls to it.
    is_target: bool,
}

pub async fn page(Visit(call, place): Visit<Place>) -> Page {
    let read = ReadAroundRequest { doc_id: place.id.clone() };
    let limit = Some(CITING_INSIGHTS);
    let cited = SearchCitationsRequest { doc_id: place.id.clone(), limit, ..Default::default() };
    let (around, citing) = tokio::join!(call.send::<ReadAroundResponse>(&read), call.send(&cited));
    let around = around?;
    let own = around.documents.iter().position(|it| it.doc_id == place.id).unwrap_or_default();
    let (before, rest) = around.documents.split_at(own);
    let (document, after) = (&rest[0], &rest[1..]);

    let lead = if place.to.max(place.from) <= PAGE_LINES {
        1
    } else {
        place.from.saturating_sub(LEAD_LINES)
    };
    let start = place.start.unwrap_or(lead).max(1);
    let (mut blocks, next) = lay_out(document, &place, start);
    let at_line =
        |line: i32| link::to("/document", &[("id", &place.id), ("start", &line.to_string())]);
    let beside = |id: &String| (!id.is_empty()).then(|| link::passage(id, 0, 0) + "#hit");
    let (mut earlier, mut later) =
        ((start > 1).then(|| at_line((start - PAGE_LINES).max(1))), next.map(at_line));
    // Neighbours are shown where the document's own edge is, and only whole.
    if earlier.is_none() {
        let (shown, cut) = neighbours(before.iter().rev());
        blocks.splice(..0, shown.into_iter().rev().flatten());
        earlier = beside(cut.unwrap_or(&around.earlier_doc_id));
    }
    if later.is_none() {
        let (shown, cut) = neighbours(after.iter());
        blocks.extend(shown.into_iter().flatten());
        later = beside(cut.unwrap_or(&around.later_doc_id));
    }
    // A document can be read while the report service is down.
    render(Reader { document, blocks, earlier, later, citing: citing.unwrap_or_default() })
}

impl Reader<'_> {
    fn facts(&self) -> Vec<String> {
        let Document { time, author, project, metadata, tags, .. } = self.document;
        let facts =
            [&show::date(time), author, project, show::text(metadata, "url")].map(str::to_owned);
        let tags = tags.iter().map(|tag| format!("#{tag}"));
        facts.into_iter().filter(|fact| !fact.is_empty()).chain(tags).collect()
    }
}

/// Those that fit a page, up to the first that does not, whose id is given too.
fn neighbours<'a>(
    documents: impl Iterator<Item = &'a Document>,
) -> (Vec<Vec<Block<'a>>>, Option<&'a String>) {
    let (nowhere, mut shown) =
        (Place { id: String::new(), from: 0, to: 0, start: None }, Vec::new());
    for document in documents {
        match lay_out(document, &nowhere, 1) {
            (blocks, None) => shown.push(blocks),
            (_, Some(_)) => return (shown, Some(&document.doc_id)),
        }
    }
    (shown, None)
}

/// A page of lines from `start`, and the line to go on from. It reaches the hit whatever its size.
fn lay_out<'a>(document: &'a Document, place: &Place, start: i32) -> (Vec<Block<'a>>, Option<i32>) {
    let (mut blocks, mut number, mut bytes, mut next) = (Vec::new(), 0, 0, None);
    let (hit, mut has_target) =
        (place.from..=place.to.max(place.from), place.id != document.doc_id);
    let (mut is_code, mut is_front_matter) = (false, false);
    for part in &document.parts {
        // A caption counts as a line.
        number += i32::from(!part.caption.is_empty());
        let mut lines = Vec::new();
        for text in part.text.split('\n') {
            number += 1;
            let is_fence = text.trim_start().starts_with("```");
            let is_rule = text == "---" && (number == 1 || is_front_matter);
            let is_literal = is_code || is_fence || is_front_matter || is_rule;
            (is_code, is_front_matter) = (is_code != is_fence, is_front_matter != is_rule);
            if number > place.from && (bytes > PAGE_BYTES || number - start >= PAGE_LINES) {
                next = Some(number);
                break;
            }
            if number >= start {
                bytes += text.len();
                let is_target = !has_target && number >= place.from;
                has_target |= is_target;
                let class = if is_literal { "code" } else { look(text) };
                lines.push(Line { number, text, class, is_hit: hit.contains(&number), is_target });
            }
        }
        blocks.extend((!lines.is_empty()).then(|| block(document, part, lines)));
        if next.is_some() {
            break;
        }
    }
    (blocks, next)
}

fn block<'a>(document: &Document, part: &Part, lines: Vec<Line<'a>>) -> Block<'a> {
    let (heading, when, class) = match &part.turn {
        Some(turn) if part.by_agent => (turn.role.clone(), turn.time, "turn agent"),
        Some(turn) => (turn.role.clone(), turn.time, "turn"),
        None if document.source == "conversation" => (part.caption.clone(), None, "activity"),
        None if part.page > 0 => (format!("Page {}", part.page), None, "file"),
        None if document.item_id == document.doc_id => (part.caption.clone(), None, "file"),
        None if document.author.is_empty() => (document.title.clone(), document.time, "turn"),
        None => (document.author.clone(), document.time, "turn"),
    };
    Block { heading, when: show::moment(&when), class, lines }
}

fn look(line: &str) -> &'static str {
    match line.split_once(' ') {
        Some(("#", _)) => "h1",
        Some(("##" | "###" | "####", _)) => "h2",
        _ if line.starts_with('|') => "code",
        _ => "",
    }
}
