//! The index of every report's citations.

use dossier_proto::{
    Caller, Result,
    report::{
        Citation, CitationMatch, CitingInsight, EvidenceState, InsightStatus, Outline,
        ReportListing, ReportStatus, SearchCitationsRequest,
    },
};
use sqlx::AnyConnection;

use super::{
    evidence::quote_key,
    sql::{self, Sql, sql},
};
use crate::{limits, page::Page, text::fold};

/// Rewrites the rows of the insights from the first that changed to the last.
pub(super) async fn update(
    connection: &mut AnyConnection,
    before: &Outline,
    after: &Outline,
) -> Result<()> {
    fn cited(outline: &Outline, at: usize) -> &[Citation] {
        outline.insights.get(at).map_or(&[], |insight| &insight.citations)
    }
    let is_active = |outline: &Outline, at: usize| {
        outline.insights.get(at).is_some_and(|it| it.status() == InsightStatus::Active)
    };
    let positions = 0..before.insights.len().max(after.insights.len());
    let mut changed = positions.filter(|&at| {
        (cited(before, at), is_active(before, at)) != (cited(after, at), is_active(after, at))
    });
    let Some(first) = changed.next() else { return Ok(()) };
    let (id, last) = (&after.report_id, changed.next_back().unwrap_or(first));
    if first < before.insights.len() {
        let delete = "DELETE FROM citations WHERE report_id = ? AND insight BETWEEN ? AND ?";
        sql!(delete, id, first as i64, last as i64).run(connection).await?;
    }
    let rows = (first..=last).flat_map(|at| {
        cited(after, at).iter().zip(0_i64..).map(move |(citation, position)| {
            [
                id.into(),
                (at as i64).into(),
                position.into(),
                citation.source.into(),
                (&citation.provider).into(),
                (&citation.execution_id).into(),
                (&fold(&citation.url)).into(),
                (&fold(&citation.description)).into(),
            ]
        })
    });
    let rows = rows.collect();
    sql::insert(connection, "INSERT INTO citations VALUES", rows).await?;
    let mut quotes = Vec::new();
    for at in (first..=last).filter(|&at| is_active(after, at)) {
        for (citation, position) in cited(after, at).iter().zip(0_i64..) {
            // Only an import can bring an id so long, which no document has and no index takes.
            let doc_id = Some(&*citation.doc_id).filter(|id| id.len() <= limits::DOC_ID_BYTES);
            if !citation.doc_id.is_empty() || !citation.quote.is_empty() {
                quotes.push([
                    id.into(),
                    (at as i64).into(),
                    position.into(),
                    (&quote_key(citation)).into(),
                    doc_id.unwrap_or_default().into(),
                    citation.quote.clone().into_bytes().into(),
                ]);
            }
        }
    }
    sql::insert(connection, "INSERT INTO quotes VALUES", quotes).await
}

/// The tables to search, with the filters on evidence. To a caller who may not see a source, its
/// quotes are unchecked.
fn tables(request: &SearchCitationsRequest, caller: &Caller) -> Sql {
    let (doc_id, state) = (&request.doc_id, request.state);
    if doc_id.is_empty() && state == 0 {
        return sql!(
            "FROM reports CROSS JOIN citations WHERE citations.report_id = reports.report_id"
        );
    }
    let mut from = sql!("FROM quotes LEFT JOIN evidence ON evidence.quote_key = quotes.quote_key");
    if !caller.sources.is_empty() {
        from.push(sql!("AND doc_source IN").then(Sql::list(&caller.sources)));
    }
    from.push(sql!(
        "CROSS JOIN citations CROSS JOIN reports WHERE reports.report_id = quotes.report_id \
         AND (citations.report_id, citations.insight, citations.citation) \
         = (quotes.report_id, quotes.insight, quotes.citation)"
    ));
    match request.state() {
        EvidenceState::Unspecified => {}
        EvidenceState::Unchecked => from.push(sql!("AND COALESCE(state, ?) = ?", state, state)),
        // The list lets the database start from the few quotes that are stale.
        _ => from.push(sql!(
            "AND state = ? AND quotes.quote_key IN (SELECT quote_key FROM evidence WHERE state = ?)",
            state,
            state,
        )),
    }
    if !doc_id.is_empty() {
        from.push(sql!(
            "AND quotes.quote_key IN (SELECT quote_key FROM quotes WHERE doc_id = ? \
             UNION SELECT quote_key FROM evidence WHERE moved_to = ?)",
            doc_id,
            doc_id,
        ));
    }
    from
}

/// A page of matches, those of the newest report first, and how many there are in all.
pub async fn search(
    connection: &mut AnyConnection,
    request: &SearchCitationsRequest,
    caller: &Caller,
    page: Page,
) -> Result<(Vec<CitationMatch>, i32)> {
    let mut from =
        tables(request, caller).then(sql!("AND status = ?", ReportStatus::Active as i32));
    if request.source_type != 0 {
        from.push(sql!("AND source = ?", request.source_type));
    }
    let exact =
        [("AND provider = ?", &request.provider), ("AND execution_id = ?", &request.execution_id)];
    for (clause, value) in exact.into_iter().filter(|it| !it.1.is_empty()) {
        from.push(sql!(clause, value));
    }
    let parts = [
        ("folded_url", &request.url_contains),
        ("folded_description", &request.description_contains),
    ];
    for (column, part) in parts.into_iter().filter(|it| !it.1.is_empty()) {
        from.and_contains(column, &fold(part));
    }
    let select =
        sql!("SELECT reports.report_id, last_event, citations.insight, citations.citation")
            .then(from.clone());
    let order = sql!(
        "ORDER BY updated_at DESC, reports.report_id DESC, citations.insight, citations.citation LIMIT ? OFFSET ?",
        page.limit,
        page.offset,
    );
    let rows: Vec<(String, i64, i64, i64)> = select.then(order).rows(connection).await?;
    let total = match page.total(rows.len()) {
        Some(total) => total,
        None => sql!("SELECT COUNT(*)").then(from).number(connection).await?.unwrap_or(0) as i32,
    };

    let mut matches = Vec::new();
    for rows in rows.chunk_by(|a, b| a.0 == b.0) {
        let (id, event, ..) = &rows[0];
        let Some(outline) = outline_after(connection, id, *event).await? else { continue };
        matches
            .extend(rows.iter().filter_map(|row| found(&outline, row.2 as usize, row.3 as usize)));
    }
    Ok((matches, total))
}

/// The outline that the index described, even if an edit has come since. None if it is damaged,
/// which must not hide the citations of other reports.
async fn outline_after(
    connection: &mut AnyConnection,
    id: &str,
    event: i64,
) -> Result<Option<Outline>> {
    Ok(match super::row(connection, id, "").await? {
        Some(row) if row.last_event == event => row.open().ok().map(|current| current.outline),
        Some(_) => super::history::state(connection, id, event).await.ok(),
        None => None,
    })
}

fn found(outline: &Outline, insight: usize, citation: usize) -> Option<CitationMatch> {
    let insight = outline.insights.get(insight)?;
    Some(CitationMatch {
        citation: Some(insight.citations.get(citation)?.clone()),
        insight: Some(CitingInsight {
            insight_id: insight.insight_id.clone(),
            summary: insight.summary.clone(),
            importance: insight.importance,
        }),
        report: Some(ReportListing {
            report_id: outline.report_id.clone(),
            title: outline.title.clone(),
            ..ReportListing::default()
        }),
    })
}
