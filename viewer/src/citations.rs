//! Citations with their evidence: how one is shown, and the page of the stale ones.

use askama::Template;
use dossier_mcp::Call;
use dossier_proto::{
    Error, Result,
    evidence::Badge,
    report::{Citation, EvidenceState, SearchCitationsRequest, SearchCitationsResponse},
};
use serde::Deserialize;

use crate::{
    link,
    page::{Page, Paging, Visit, render},
    show,
    words::{self, Run},
};

const STALE: [(EvidenceState, &str); 2] =
    [(EvidenceState::Changed, "changed"), (EvidenceState::Missing, "missing")];

/// A citation that has evidence.
#[derive(Template)]
#[template(path = "quote.html")]
pub struct Quote<'a> {
    badge: Badge,
    /// Its passage, while there is a document.
    target: Option<String>,
    source: &'a str,
    line: i32,
    checked: String,
    quoted: Vec<Run>,
    /// Empty unless the source has changed.
    now: Vec<Run>,
}

impl askama::filters::HtmlSafe for Quote<'_> {}

impl<'a> Quote<'a> {
    pub fn of(citation: &'a Citation) -> Option<Self> {
        let evidence = citation.evidence.as_ref()?;
        let doc_id =
            if evidence.moved_to.is_empty() { &citation.doc_id } else { &evidence.moved_to };
        let exists = !doc_id.is_empty() && evidence.state() != EvidenceState::Missing;
        let [quoted, now] = match evidence.current_text.as_str() {
            "" => [vec![Run::new("", &citation.quote)], Vec::new()],
            now => words::side_by_side(&citation.quote, now),
        };
        let names = [&citation.title, &evidence.title, doc_id, &citation.url];
        Some(Self {
            badge: evidence.badge(),
            target: exists.then(|| link::passage(doc_id, evidence.start_line, evidence.end_line)),
            source: names.into_iter().find(|name| !name.is_empty()).map_or("", String::as_str),
            line: if evidence.source == "docs" { evidence.start_line } else { 0 },
            checked: show::moment(&evidence.checked_at),
            quoted: if citation.quote.is_empty() { Vec::new() } else { quoted },
            now,
        })
    }
}

/// How many quotes of active reports are in each stale state.
pub async fn stale_counts(call: &Call) -> Result<[i32; 2]> {
    let count = async |(state, _): (EvidenceState, &str)| {
        let request =
            SearchCitationsRequest { state: state.into(), limit: Some(1), ..Default::default() };
        call.send(&request).await.map(|reply: SearchCitationsResponse| reply.matches_found)
    };
    Ok(tokio::try_join!(count(STALE[0]), count(STALE[1]))?.into())
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Filters {
    state: String,
    /// Lists the quotes of this document instead, in whatever state.
    document: String,
    offset: i32,
}

#[derive(Template)]
#[template(path = "evidence.html")]
struct Citations {
    filters: Filters,
    counts: [i32; 2],
    found: SearchCitationsResponse,
    paging: Paging,
}

pub async fn page(Visit(call, mut filters): Visit<Filters>) -> Page {
    let counts = stale_counts(&call).await?;
    if filters.state.is_empty() {
        filters.state = STALE[usize::from(counts[0] == 0 && counts[1] > 0)].1.to_owned();
    }
    let (state, _) = (STALE.into_iter().find(|(_, name)| *name == filters.state))
        .ok_or_else(|| Error::unknown("state", &filters.state, &STALE.map(|it| it.1)))?;
    let request = SearchCitationsRequest {
        state: if filters.document.is_empty() { state.into() } else { 0 },
        doc_id: filters.document.clone(),
        limit: Some(Paging::SIZE),
        offset: filters.offset,
        ..Default::default()
    };
    let found: SearchCitationsResponse = call.send(&request).await?;
    let Filters { state, document, offset } = &filters;
    let at = |at: &str| {
        link::to("/evidence", &[("state", state), ("document", document), ("offset", at)])
    };
    let paging = Paging::new(*offset, found.matches_found, at);
    render(Citations { filters, counts, found, paging })
}
