//! Finding reports by title, tag and status, without opening any outline.

use std::collections::BTreeSet;

use dossier_proto::{
    Candidate, Error, ErrorKind, Result,
    report::{Names, Outline, ReportListing, ReportStatus, SearchCriteria, StatusFilter},
};
use sqlx::AnyConnection;

use super::{
    history::decode,
    sql::{self, Sql, sql},
};
use crate::{
    limits,
    outline::metadata,
    page::Page,
    text::{excerpt, fold},
};

const TAG_PREFIX: &str = "tag:";
const MAX_CANDIDATES: i32 = 10;

pub(super) fn listing(outline: &Outline) -> ReportListing {
    ReportListing {
        report_id: outline.report_id.clone(),
        title: outline.title.clone(),
        created_at: outline.created_at,
        updated_at: outline.updated_at,
        tags: Some(Names { items: metadata::tags(outline) }),
        status: metadata::status(outline).into(),
        path: String::new(),
    }
}

pub(super) async fn update_tags(
    connection: &mut AnyConnection,
    before: &Outline,
    after: &Outline,
) -> Result<()> {
    let folded = |outline| BTreeSet::from_iter(metadata::tags(outline).iter().map(|it| fold(it)));
    let (id, old, new) = (&after.report_id, folded(before), folded(after));
    for tag in old.difference(&new) {
        sql!("DELETE FROM tags WHERE report_id = ? AND folded_tag = ?", id, tag)
            .run(connection)
            .await?;
    }
    let rows = new.difference(&old).map(|tag| [id.into(), tag.into()]);
    sql::insert(connection, "INSERT INTO tags VALUES", rows.collect()).await
}

fn filter(criteria: &SearchCriteria) -> Sql {
    let mut filter = Sql::default();
    if !criteria.report_id.is_empty() {
        filter.push(sql!("AND report_id = ?", criteria.report_id.trim()));
    }
    let title = fold(&criteria.title);
    let mut words = Vec::from_iter(BTreeSet::from_iter(title.split_whitespace()));
    // The longest word is likely to rule out the most.
    words.sort_by_key(|word| std::cmp::Reverse(word.len()));
    words.into_iter().for_each(|word| filter.and_contains("folded_title", word));
    criteria.tags.iter().for_each(|tag| filter.push(and_tagged(tag)));
    match criteria.status() {
        StatusFilter::Any | StatusFilter::Unspecified => {}
        StatusFilter::Active => filter.push(and_status(ReportStatus::Active)),
        StatusFilter::Archived => filter.push(and_status(ReportStatus::Archived)),
        StatusFilter::Deleted => filter.push(and_status(ReportStatus::Deleted)),
    }
    filter
}

/// The next matches in the order of their ids.
pub async fn walk(
    connection: &mut AnyConnection,
    criteria: &SearchCriteria,
    after: &str,
    limit: i32,
) -> Result<Vec<ReportListing>> {
    let rest = sql!("AND report_id > ? ORDER BY report_id LIMIT ?", after, limit);
    let rows = sql!(SELECT_FOUND).then(filter(criteria)).then(rest).rows(connection).await?;
    Ok(rows.iter().map(open).collect())
}

/// A page of matches, newest first, and how many there are in all.
pub async fn search(
    connection: &mut AnyConnection,
    criteria: &SearchCriteria,
    page: Page,
) -> Result<(Vec<ReportListing>, i32)> {
    let filter = filter(criteria);
    let rows = rows(connection, filter.clone(), page).await?;
    let total = match page.total(rows.len()) {
        Some(total) => total,
        None => {
            // The count goes on from where the page ended, so the index is read once.
            let mut count = sql!("SELECT COUNT(*) FROM reports WHERE TRUE").then(filter);
            let mut before = 0;
            if let Some((id, updated_at, _)) = rows.last() {
                count.push(sql!("AND (updated_at, report_id) < (?, ?)", *updated_at, id));
                before = page.offset + page.limit;
            }
            before + count.number(connection).await?.unwrap_or(0) as i32
        }
    };
    Ok((rows.iter().map(open).collect(), total))
}

/// The id of the report that a selector other than an id names.
pub(super) async fn resolve(connection: &mut AnyConnection, selector: &str) -> Result<String> {
    limits::parameter("report_selector", limits::label(selector.trim(), limits::QUERY_CHARS))?;
    let folded = fold(selector.trim());
    let mut part_of_title = and_status(ReportStatus::Active);
    part_of_title.and_contains("folded_title", &folded);
    let by_tag = folded.strip_prefix(TAG_PREFIX).map(|tag| and_tagged(tag.trim()));
    for filter in [sql!("AND folded_title = ?", &folded), part_of_title].into_iter().chain(by_tag) {
        match &rows(connection, filter, Page { limit: MAX_CANDIDATES, offset: 0 }).await?[..] {
            [] => {}
            [(id, ..)] => return Ok(id.clone()),
            several => return Err(ambiguous(selector, several)),
        }
    }
    Err(not_found(selector))
}

pub(super) fn not_found(selector: &str) -> Error {
    Error::not_found(format!("No report matches '{}'", excerpt(selector)))
        .hint("Use a report id, a whole title, part of one active title, or tag:NAME")
        .hint("search_report, or `dossier report list`, shows the reports")
}

fn ambiguous(selector: &str, rows: &[Found]) -> Error {
    let candidates =
        rows.iter().map(open).map(|it| Candidate { id: it.report_id, title: it.title });
    Error::new(ErrorKind::Ambiguous, format!("Several reports match '{}'", excerpt(selector)))
        .with_candidates(candidates.collect())
        .hint("Use the id of the one you mean")
}

/// An id, the time of the last change, and an encoded listing.
type Found = (String, i64, Vec<u8>);
const SELECT_FOUND: &str = "SELECT report_id, updated_at, listing FROM reports WHERE TRUE";

async fn rows(connection: &mut AnyConnection, filter: Sql, page: Page) -> Result<Vec<Found>> {
    let select = sql!(SELECT_FOUND).then(filter);
    let order =
        sql!("ORDER BY updated_at DESC, report_id DESC LIMIT ? OFFSET ?", page.limit, page.offset);
    select.then(order).rows(connection).await
}

/// One damaged report must not hide the others.
fn open((id, _, listing): &Found) -> ReportListing {
    decode(id, listing).unwrap_or_else(|error| ReportListing {
        report_id: id.clone(),
        title: error.to_string(),
        ..ReportListing::default()
    })
}

fn and_status(status: ReportStatus) -> Sql {
    sql!("AND status = ?", status as i32)
}

fn and_tagged(tag: &str) -> Sql {
    sql!("AND report_id IN (SELECT report_id FROM tags WHERE folded_tag = ?)", &fold(tag))
}
