//! A report's history, and the difference between two of its versions.

use askama::Template;
use axum::extract::Path;
use dossier_mcp::Call;
use dossier_proto::{
    Result,
    report::{
        DiffVersionsRequest, DiffVersionsResponse, GetReportRequest, GetReportResponse,
        ListHistoryRequest, ListHistoryResponse,
    },
};
use serde::Deserialize;

use crate::{
    link,
    page::{Page, Paging, Visit, render},
    show, words,
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Span {
    offset: i32,
    from: Option<i32>,
    to: Option<i32>,
}

#[derive(Template)]
#[template(path = "history.html")]
struct History {
    report: GetReportResponse,
    past: ListHistoryResponse,
    paging: Paging,
}

#[derive(Template)]
#[template(path = "changes.html")]
struct Changes {
    report: GetReportResponse,
    diff: DiffVersionsResponse,
}

pub async fn history(Path(id): Path<String>, Visit(call, span): Visit<Span>) -> Page {
    let (limit, offset) = (Some(Paging::SIZE), span.offset);
    let request = ListHistoryRequest { report_selector: id.clone(), limit, offset };
    let (report, past) =
        tokio::try_join!(summary(&call, id), call.send::<ListHistoryResponse>(&request))?;
    let path = link::report(&report.report_id) + "/history";
    let paging = Paging::new(offset, past.total, |at| link::to(&path, &[("offset", at)]));
    render(History { report, past, paging })
}

pub async fn changes(Path(id): Path<String>, Visit(call, span): Visit<Span>) -> Page {
    let request = DiffVersionsRequest {
        report_selector: id.clone(),
        from_version: span.from.filter(|&version| version != 0),
        to_version: span.to,
        as_parts: true,
        ..Default::default()
    };
    let (report, diff) = tokio::try_join!(summary(&call, id), call.send(&request))?;
    // Comparing long texts takes a while.
    let page = tokio::task::spawn_blocking(|| render(Changes { report, diff }));
    page.await.map_err(dossier_proto::Error::from)?
}

async fn summary(call: &Call, report_selector: String) -> Result<GetReportResponse> {
    call.send(&GetReportRequest { report_selector, ..Default::default() }).await
}
