//! What a rendering shows, whatever its format.

use std::collections::{BTreeSet, HashMap, HashSet};

use base64::{Engine, prelude::BASE64_STANDARD};
use dossier_proto::{
    evidence::Badge,
    report::{
        Chart, Citation, CitationSource, Insight, InsightStatus, Outline, ReportFile, ReportStatus,
    },
    time,
};

use super::{
    prose::{Prose, is_safe_link},
    quotes::Quotation,
};
use crate::{
    limits,
    outline::{
        charts::{self, CHART_ID, ImageKind},
        metadata, ordered, orphans,
    },
    text::{one_line, some_of},
};

pub const SOURCES_TITLE: &str = "Data Sources";
const ORPHANS_TITLE: &str = "Other Findings";
const CHARTS_TITLE: &str = "Charts";

pub struct Document<'a> {
    pub outline: &'a Outline,
    pub description: &'a str,
    pub tags: Vec<String>,
    /// Empty for an active report.
    pub status: &'static str,
    pub date: String,
    pub chapters: Vec<Chapter<'a>>,
    /// Numbered from 1, by first use.
    pub sources: Vec<Source<'a>>,
    pub warnings: Vec<String>,
}

#[derive(Default)]
pub struct Chapter<'a> {
    pub section_id: &'a str,
    pub title: &'a str,
    pub prose: Option<Prose>,
    pub findings: Vec<Finding<'a>>,
    pub figures: Vec<Figure<'a>>,
}

pub struct Finding<'a> {
    pub insight_id: &'a str,
    pub summary: &'a str,
    pub importance: i32,
    /// The numbers of its sources.
    pub marks: Vec<usize>,
    /// Each kind that its sources have.
    pub badges: Vec<Badge>,
    pub figures: Vec<Figure<'a>>,
}

pub struct Figure<'a> {
    pub number: usize,
    pub caption: String,
    pub file: &'a ReportFile,
    media_type: &'static str,
}

pub struct Source<'a> {
    pub citation: &'a Citation,
    pub quotation: Option<Quotation>,
    pub kind: &'static str,
    pub name: String,
    /// Set only if it is safe to follow.
    pub link: String,
    /// Labels with their values.
    pub details: Vec<(&'static str, String)>,
}

impl Figure<'_> {
    pub fn data_uri(&self) -> String {
        format!("data:{};base64,{}", self.media_type, BASE64_STANDARD.encode(&self.file.data))
    }
}

impl<'a> Document<'a> {
    pub fn of(outline: &'a Outline, files: &'a [ReportFile]) -> Self {
        let mut builder = Builder { files, charts: charts::of(outline), ..Builder::default() };
        let is_active = |insight: &&Insight| insight.status() == InsightStatus::Active;
        let insights: HashMap<&String, &Insight> =
            outline.insights.iter().filter(is_active).map(|it| (&it.insight_id, it)).collect();
        let mut chapters = Vec::new();
        for section in ordered(outline) {
            let listed = section.insight_ids.iter().filter_map(|id| insights.get(id));
            let findings = listed.map(|insight| builder.finding(insight)).collect();
            chapters.push(Chapter {
                section_id: &section.section_id,
                title: &section.title,
                prose: Prose::of(section),
                findings,
                figures: vec![],
            });
        }
        let orphans: Vec<&Insight> = orphans(outline).into_iter().filter(is_active).collect();
        if !orphans.is_empty() {
            let ids = some_of(&orphans.iter().map(|it| &it.insight_id).collect::<Vec<_>>());
            builder
                .warnings
                .push(format!("Orphaned insights are shown under '{ORPHANS_TITLE}': {ids}"));
            let findings = orphans.into_iter().map(|insight| builder.finding(insight)).collect();
            chapters.push(Chapter { title: ORPHANS_TITLE, findings, ..Chapter::default() });
        }
        let withdrawn = outline.insights.iter().filter(|insight| !is_active(insight));
        let withdrawn: HashSet<&str> =
            withdrawn.map(|it| metadata::text(&it.metadata, CHART_ID)).collect();
        let figures = builder
            .figures(|id, chart| chart.linked_insights.is_empty() && !withdrawn.contains(id));
        if !figures.is_empty() {
            chapters.push(Chapter { title: CHARTS_TITLE, figures, ..Chapter::default() });
        }
        let status = metadata::status(outline);
        Self {
            outline,
            description: metadata::text(&outline.metadata, metadata::DESCRIPTION),
            tags: metadata::tags(outline),
            status: if status == ReportStatus::Active { "" } else { metadata::status_name(status) },
            date: time::to_jiff(outline.updated_at.unwrap_or_default())
                .strftime("%-d %B %Y")
                .to_string(),
            chapters,
            sources: builder.sources,
            warnings: builder.warnings,
        }
    }
}

#[derive(Default)]
struct Builder<'a> {
    files: &'a [ReportFile],
    /// Those not yet shown. Each is shown once, where it is first used.
    charts: Vec<(String, Chart)>,
    figures: usize,
    chart_bytes: usize,
    numbers: HashMap<&'a Citation, usize>,
    sources: Vec<Source<'a>>,
    warnings: Vec<String>,
}

impl<'a> Builder<'a> {
    fn finding(&mut self, insight: &'a Insight) -> Finding<'a> {
        let mut marks = Vec::new();
        for citation in &insight.citations {
            marks.push(*self.numbers.entry(citation).or_insert_with(|| {
                self.sources.push(source(citation));
                self.sources.len()
            }));
        }
        marks.sort_unstable();
        marks.dedup();
        let own = metadata::text(&insight.metadata, CHART_ID);
        let figures = self
            .figures(|id, chart| id == own || chart.linked_insights.contains(&insight.insight_id));
        let evidence = insight.citations.iter().filter_map(|citation| citation.evidence.as_ref());
        let badges = evidence.map(|it| it.badge()).collect::<BTreeSet<_>>().into_iter().collect();
        let Insight { insight_id, summary, importance, .. } = insight;
        Finding { insight_id, summary, importance: *importance, marks, badges, figures }
    }

    fn figures(&mut self, is_wanted: impl Fn(&str, &Chart) -> bool) -> Vec<Figure<'a>> {
        let mut figures = Vec::new();
        for (id, chart) in self.charts.extract_if(.., |(id, chart)| is_wanted(id, chart)) {
            let file = self.files.iter().find(|file| file.path == chart.path);
            let image = file
                .ok_or_else(|| format!("its file is missing: {}", chart.path))
                .and_then(|file| {
                    // An import, or entries that share a file, can pass the limit that edits keep to.
                    self.chart_bytes += file.data.len();
                    limits::size("the set of charts", self.chart_bytes, limits::ALL_CHARTS_BYTES)?;
                    Ok((file, ImageKind::of(&file.data)?.media_type))
                });
            match image {
                Ok((file, media_type)) => {
                    self.figures += 1;
                    let caption = one_line(&chart.description);
                    figures.push(Figure { number: self.figures, caption, file, media_type });
                }
                Err(reason) => self.warnings.push(format!("Chart {id} is left out: {reason}")),
            }
        }
        figures
    }
}

fn source(citation: &Citation) -> Source<'_> {
    let kind = match citation.source() {
        CitationSource::Unspecified | CitationSource::Query => "Query",
        CitationSource::Api => "API",
        CitationSource::Url => "Web",
        CitationSource::Document => "Document",
        CitationSource::Observation => "Observation",
    };
    let evidence = citation.evidence.clone().unwrap_or_default();
    let title = if citation.title.is_empty() { &evidence.title } else { &citation.title };
    let doc_id = if evidence.moved_to.is_empty() { &citation.doc_id } else { &evidence.moved_to };
    let line = Some(evidence.start_line).filter(|&line| line > 0).map(|line| line.to_string());
    let names = [title, &citation.description].into_iter().filter(|it| !it.is_empty());
    let link = Some(citation.url.trim()).filter(|url| is_safe_link(url)).unwrap_or_default();
    let details = [
        ("address", if link.is_empty() { citation.url.as_str() } else { "" }),
        ("document", doc_id),
        ("line", line.as_deref().unwrap_or_default()),
        ("provider", &citation.provider),
        ("execution", &citation.execution_id),
        ("query", &citation.query_id),
        ("SQL hash", &citation.sql_sha256),
        ("cache", &citation.cache_manifest),
        ("endpoint", &citation.endpoint),
        ("response hash", &citation.response_hash),
        ("file", &citation.path),
        ("page", &citation.page),
        ("accessed", &citation.accessed_at),
        ("observed", &citation.observed_at),
    ];
    let details = details.into_iter().filter(|(_, value)| !value.is_empty());
    Source {
        citation,
        quotation: Quotation::of(citation),
        kind,
        name: names.map(|name| one_line(name)).collect::<Vec<_>>().join(" — "),
        link: link.to_owned(),
        details: details.map(|(label, value)| (label, one_line(value))).collect(),
    }
}
