//! The list of reports, one report, and its downloads.

use std::collections::BTreeMap;

use askama::Template;
use axum::{
    extract::Path,
    http::header::{CONTENT_DISPOSITION, CONTENT_TYPE},
    response::IntoResponse,
};
use dossier_proto::{
    Error,
    evidence::Badge,
    report::{
        Citation, ImageMode, PresentReportRequest, PresentReportResponse, PresentedChapter,
        PresentedFinding, PresentedSource, RenderFormat, RenderOptions, RenderReportRequest,
        RenderReportResponse, SearchReportRequest, SearchReportResponse, StatusFilter,
    },
};
use serde::Deserialize;

use crate::{
    citations::Quote,
    link,
    page::{HEADERS, Page, Paging, Visit, render},
    show,
};

const STATUSES: [(&str, &str, StatusFilter); 3] = [
    ("", "Active", StatusFilter::Active),
    ("archived", "Archived", StatusFilter::Archived),
    ("deleted", "Deleted", StatusFilter::Deleted),
];
const FORMATS: [(&str, &str, RenderFormat); 4] = [
    ("html", "HTML", RenderFormat::Html),
    ("md", "Markdown", RenderFormat::Markdown),
    ("pdf", "PDF", RenderFormat::Pdf),
    ("docx", "Word", RenderFormat::Docx),
];
const FILE_NAME_CHARS: usize = 80;

fn choice<T: Copy>(parameter: &str, given: &str, choices: &[(&str, &str, T)]) -> Result<T, Error> {
    let names: Vec<&str> = choices.iter().map(|choice| choice.0).collect();
    let chosen = choices.iter().find(|choice| choice.0 == given);
    chosen.map(|choice| choice.2).ok_or_else(|| Error::unknown(parameter, given, &names))
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Filters {
    title: String,
    status: String,
    tag: String,
    offset: i32,
}

#[derive(Template)]
#[template(path = "reports.html")]
struct List {
    filters: Filters,
    found: SearchReportResponse,
    paging: Paging,
}

pub async fn list(Visit(call, filters): Visit<Filters>) -> Page {
    let request = SearchReportRequest {
        title: filters.title.clone(),
        status: choice("status", &filters.status, &STATUSES)?.into(),
        tags: Vec::from_iter(Some(filters.tag.clone()).filter(|tag| !tag.is_empty())),
        limit: Some(Paging::SIZE),
        offset: filters.offset,
        ..Default::default()
    };
    let found: SearchReportResponse = call.send(&request).await?;
    let at = |offset: &str| filters.address(&filters.status, offset);
    let paging = Paging::new(filters.offset, found.total, at);
    render(List { filters, found, paging })
}

impl Filters {
    fn address(&self, status: &str, offset: &str) -> String {
        let Self { title, tag, .. } = self;
        link::to(
            "/reports",
            &[("title", title), ("tag", tag), ("status", status), ("offset", offset)],
        )
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Choice {
    version: Option<i32>,
    format: String,
    private: bool,
}

#[derive(Template)]
#[template(path = "report.html")]
struct Report {
    report: PresentReportResponse,
    is_past: bool,
}

pub async fn report(
    Path(report_selector): Path<String>,
    Visit(call, chosen): Visit<Choice>,
) -> Page {
    let report =
        call.send(&PresentReportRequest { report_selector, version: chosen.version }).await?;
    render(Report { report, is_past: chosen.version.is_some() })
}

impl Report {
    fn sources(&self, finding: &PresentedFinding) -> Vec<&PresentedSource> {
        finding.sources.iter().filter_map(|&it| self.report.sources.get(it as usize - 1)).collect()
    }

    fn citations(&self) -> impl Iterator<Item = &Citation> {
        self.report.sources.iter().filter_map(|source| source.citation.as_ref())
    }

    /// Each kind of badge, how often it is given, and the first insight that has it.
    fn tally(&self) -> Vec<(Badge, usize, String)> {
        let mut tally = BTreeMap::new();
        for finding in self.report.chapters.iter().flat_map(|chapter| &chapter.findings) {
            let cited = self.sources(finding).into_iter().filter_map(|it| it.citation.as_ref());
            for evidence in cited.filter_map(|citation| citation.evidence.as_ref()) {
                tally.entry(evidence.badge()).or_insert((0, &finding.insight_id)).0 += 1;
            }
        }
        let rows = tally.into_iter().rev();
        rows.map(|(badge, (count, first))| (badge, count, link::anchor(first))).collect()
    }

    fn has_private_quotes(&self) -> bool {
        self.citations().any(|it| it.evidence.as_ref().is_some_and(|evidence| evidence.is_private))
    }
}

fn anchor(chapter: &PresentedChapter, position: &usize) -> String {
    match chapter.section_id.as_str() {
        "" => format!("chapter-{position}"),
        id => link::anchor(id),
    }
}

/// The policy allows no `style` attribute, so the style sheet aligns cells by another. The
/// sanitiser escapes `<` in text, so only real tags match.
fn prose(chapter: &PresentedChapter) -> String {
    chapter.html.replace("<td style=", "<td data-style=").replace("<th style=", "<th data-style=")
}

pub async fn download(
    Path(report_selector): Path<String>,
    Visit(call, chosen): Visit<Choice>,
) -> Page {
    let options = RenderOptions {
        image_mode: ImageMode::Base64.into(),
        include_private_quotes: chosen.private,
        ..Default::default()
    };
    let request = RenderReportRequest {
        report_selector,
        format: choice("format", &chosen.format, &FORMATS)?.into(),
        version: chosen.version,
        options: Some(options),
        ..Default::default()
    };
    let reply: RenderReportResponse = call.send(&request).await?;
    let named = SearchReportRequest { report_id: reply.report_id, ..Default::default() };
    let title =
        call.send::<SearchReportResponse>(&named).await?.reports.pop().unwrap_or_default().title;
    let words = title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let stem: String =
        words.flat_map(|word| word.chars().chain(['-'])).take(FILE_NAME_CHARS).collect();
    let name = format!("{}v{}.{}", stem.to_lowercase(), reply.outline_version, chosen.format);
    let output = reply.output.unwrap_or_default();
    let file = [
        (CONTENT_TYPE, output.media_type),
        (CONTENT_DISPOSITION, format!("attachment; filename=\"{name}\"")),
    ];
    Ok((HEADERS, file, output.data).into_response())
}
