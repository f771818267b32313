//! A report as messages, for a program that lays it out itself.

use dossier_proto::report::{
    Outline, PresentReportResponse, PresentedChapter, PresentedFigure, PresentedFinding,
    PresentedSource, ReportFile,
};

use super::document::{Chapter, Document, Figure, Finding, Source};
use crate::outline::metadata;

pub fn present(outline: &Outline, files: &[ReportFile]) -> PresentReportResponse {
    let document = Document::of(outline, files);
    PresentReportResponse {
        report_id: outline.report_id.clone(),
        outline_version: outline.outline_version,
        title: outline.title.clone(),
        description: document.description.to_owned(),
        tags: document.tags,
        status: metadata::status(outline).into(),
        updated_at: outline.updated_at,
        chapters: document.chapters.iter().map(chapter).collect(),
        sources: document.sources.into_iter().map(source).collect(),
    }
}

fn chapter(chapter: &Chapter) -> PresentedChapter {
    PresentedChapter {
        section_id: chapter.section_id.to_owned(),
        title: chapter.title.to_owned(),
        html: chapter.prose.as_ref().map(|prose| prose.html()).unwrap_or_default(),
        findings: chapter.findings.iter().map(finding).collect(),
        figures: chapter.figures.iter().map(figure).collect(),
    }
}

fn finding(finding: &Finding) -> PresentedFinding {
    PresentedFinding {
        insight_id: finding.insight_id.to_owned(),
        summary: finding.summary.to_owned(),
        importance: finding.importance,
        sources: finding.marks.iter().map(|&mark| mark as i32).collect(),
        figures: finding.figures.iter().map(figure).collect(),
    }
}

fn figure(figure: &Figure) -> PresentedFigure {
    let (number, caption) = (figure.number as i32, figure.caption.clone());
    PresentedFigure { number, caption, data_uri: figure.data_uri() }
}

fn source(source: Source) -> PresentedSource {
    PresentedSource {
        kind: source.kind.to_owned(),
        name: source.name,
        link: source.link,
        details: source.details.iter().map(|(label, value)| format!("{label}: {value}")).collect(),
        citation: Some(source.citation.clone()),
    }
}
