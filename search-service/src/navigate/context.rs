//! `ContextSearch`: hits as Markdown.

use std::sync::LazyLock;

use dossier_proto::{Caller, Result, search::*};
use dossier_sources::text::{first_chars, preview};
use regex::Regex;

use super::{Facts, limits::REPLY_BYTES, method_name};
use crate::{Search, find::Query};

const QUOTED_CHARS: usize = 300;
const SESSION_ID_CHARS: usize = 12;
const MAX_LINE_CHARS: usize = 500;

/// What would make indexed text a link, a picture or HTML where the reply is rendered.
static MARKUP: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\\*(\][(:]|<[A-Za-z/!?])").expect("the pattern is valid"));

impl Search {
    pub(super) async fn search_as_markdown(
        &self,
        request: ContextSearchRequest,
        caller: Caller,
    ) -> Result<ContextSearchResponse> {
        let ContextSearchRequest { query, top_k, source, scope, method, recency } = request;
        let request =
            FindRequest { query, top_k, source, scope, method, recency, ..Default::default() };
        let query = Query::new(request, caller, self.settings.recency)?;
        let method = method_name(query.method).replace(',', " + ");
        let FindResponse { hits, warnings, .. } = self.rank(query).await?;

        let count = match hits.len() {
            0 => "No results".to_owned(),
            1 => "1 result".to_owned(),
            count => format!("{count} results"),
        };
        let mut markdown = [format!("{count} ({method}).")]
            .into_iter()
            .chain(warnings)
            .collect::<Vec<_>>()
            .join(" ");
        for (shown, hit) in hits.iter().enumerate() {
            if markdown.len() > REPLY_BYTES {
                markdown += &format!("\n\nOnly the first {shown} fit; find lists them all.");
                break;
            }
            markdown += &section(hit);
        }
        Ok(ContextSearchResponse { markdown })
    }
}

fn section(hit: &Hit) -> String {
    let facts = Facts::of(&hit.metadata);
    let parts =
        [("bm25", hit.bm25_score), ("dense", hit.dense_score), ("recency", hit.recency_weight)];
    let parts = parts
        .into_iter()
        .filter_map(|(name, part)| Some(format!(", {name} {:.2}", part.filter(|it| *it > 0.0)?)));
    let url = Some(facts.text("url")).filter(|url| !url.is_empty());
    let mut lines = vec![
        format!("### {}", plain(&heading(hit, &facts), MAX_LINE_CHARS)),
        format!("Score {:.4}{}", hit.score, parts.collect::<String>()),
        format!("doc_id: {}", plain(&hit.doc_id, usize::MAX)),
    ];
    lines.extend(url.map(|url| format!("URL: {}", plain(&url, MAX_LINE_CHARS))));
    let opening = plain(&hit.display_text, QUOTED_CHARS);
    let matched = hit.passage.as_ref().map(|passage| plain(around_match(passage), QUOTED_CHARS));
    lines.push(format!("> {opening}"));
    lines.extend(
        matched
            .filter(|matched| !opening.contains(matched))
            .map(|matched| format!("\nMatch: {matched}")),
    );
    format!("\n\n{}", lines.join("\n"))
}

/// The passage from a little before its first match.
fn around_match(passage: &Passage) -> &str {
    let first = passage.highlights.first().map_or(0, |highlight| highlight.start as usize);
    let earliest = passage.text.floor_char_boundary(first.saturating_sub(QUOTED_CHARS / 3));
    let word = passage.text[..earliest].rfind(' ').filter(|space| earliest - space < 30);
    &passage.text[word.unwrap_or(earliest)..]
}

fn heading(hit: &Hit, facts: &Facts) -> String {
    let label_or = |key, default: &str| {
        Some(facts.text(key)).filter(|it| !it.is_empty()).unwrap_or(default.into())
    };
    let title = &hit.title;
    match hit.source.as_str() {
        "conversation" => {
            let project = label_or("project_name", &facts.text("harness_id"));
            format!("[{project}] {}: {title}", first_chars(&hit.item_id, SESSION_ID_CHARS))
        }
        "task_note" => format!(
            "[task] {} ({}): {title}",
            label_or("task_id", &hit.doc_id),
            facts.text("task_state")
        ),
        "docs" => format!("[{}] {}", facts.text("kind"), facts.text("path")),
        "chrome" => format!("[page] {title}"),
        "projects" => format!("[project] {title} ({})", facts.text("project_slug")),
        source if source == "summary" || title.is_empty() => format!("[{source}] {}", hit.doc_id),
        source => format!("[{source}] {title}"),
    }
}

/// One line, on which indexed text stays text.
fn plain(text: &str, chars: usize) -> String {
    let line = preview(text, chars);
    let escape = |found: &regex::Captures| match found[1].split_at(1) {
        ("]", next) => format!("]\\{next}"),
        (_, next) => format!("\\<{next}"),
    };
    MARKUP.replace_all(&line, escape).into_owned()
}
