//! The views of an outline that `GetReport` offers.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
};

use dossier_proto::{
    Error, Result,
    report::{
        FullView, GetReportRequest, Insight, InsightFilters, InsightRow, InsightsView, Outline,
        PageCounts, ReadMode, ReportSummary, Section, SectionOverview, SectionRow, SectionsView,
        SummaryView, get_report_response::View,
    },
};

use super::{metadata, ordered, sections_named};
use crate::{limits, page::Page, text::fold};

pub struct Reading<'a> {
    request: &'a GetReportRequest,
    page: Page,
}

impl<'a> Reading<'a> {
    pub fn new(request: &'a GetReportRequest) -> Result<Self> {
        if let Some(least) = request.min_importance {
            Error::check_range("min_importance", least, 0..=10)?;
        }
        let names = request.section_ids.len() + request.section_titles.len();
        limits::parameter("section_ids", limits::count("names", names, limits::SECTIONS))?;
        Ok(Self { request, page: Page::new(request.limit, 50, 100, request.offset)? })
    }

    pub fn view(&self, outline: Outline) -> View {
        let request = self.request;
        let filters_insights = !request.insight_ids.is_empty() || request.min_importance.is_some();
        match request.mode() {
            ReadMode::Unspecified | ReadMode::Summary | ReadMode::Minimal => {
                View::Summary(summary(&outline))
            }
            ReadMode::Insights => View::Insights(self.insights(&outline, false)),
            ReadMode::Standard if filters_insights => {
                View::Insights(self.insights(&outline, false))
            }
            ReadMode::Sections | ReadMode::Standard => View::Sections(self.sections(&outline)),
            ReadMode::Full => View::Full(self.full(outline)),
        }
    }

    /// In order, and filtered by `section_ids`.
    fn chosen_sections<'o>(&self, outline: &'o Outline) -> Vec<&'o Section> {
        let names = &self.request.section_ids;
        let named = names.iter().flat_map(|name| sections_named(outline, name));
        let ids: HashSet<&String> = named.map(|at| &outline.sections[at].section_id).collect();
        let mut sections = ordered(outline);
        sections.retain(|section| names.is_empty() || ids.contains(&section.section_id));
        sections
    }

    fn sections(&self, outline: &Outline) -> SectionsView {
        let parts: Vec<String> = self.request.section_titles.iter().map(|it| fold(it)).collect();
        let mut matches = self.chosen_sections(outline);
        if !parts.is_empty() {
            matches.retain(|section| {
                let title = fold(&section.title);
                parts.iter().any(|part| title.contains(part))
            });
        }
        let row = |section: &&Section| {
            let prose = self.request.include_content && !section.content.is_empty();
            SectionRow {
                overview: Some(overview(section)),
                insight_ids: section.insight_ids.clone(),
                notes: section.notes.clone(),
                content: if prose { section.content.clone() } else { String::new() },
                content_format: if prose { section.content_format } else { 0 },
            }
        };
        let sections: Vec<SectionRow> = self.page.of(&matches).map(row).collect();
        SectionsView { page: Some(self.counts(matches.len(), sections.len())), sections }
    }

    fn insights(&self, outline: &Outline, with_queries: bool) -> InsightsView {
        let GetReportRequest { section_ids, min_importance, include_content, .. } = self.request;
        let mut homes: HashMap<&String, &String> = HashMap::new();
        for section in self.chosen_sections(outline) {
            for id in &section.insight_ids {
                homes.entry(id).or_insert(&section.section_id);
            }
        }
        let ids: HashSet<&String> = self.request.insight_ids.iter().collect();
        let mut matches: Vec<&Insight> = (outline.insights.iter())
            .filter(|it| ids.is_empty() || ids.contains(&it.insight_id))
            .filter(|it| section_ids.is_empty() || homes.contains_key(&it.insight_id))
            .filter(|it| it.importance >= min_importance.unwrap_or(0))
            .collect();
        matches.sort_by_key(|insight| Reverse(insight.importance));
        let row = |insight: &&Insight| InsightRow {
            insight_id: insight.insight_id.clone(),
            summary: insight.summary.clone(),
            importance: insight.importance,
            status: insight.status,
            section_id: homes.get(&insight.insight_id).map(|id| (*id).clone()).unwrap_or_default(),
            has_citations: !insight.citations.is_empty(),
            citation_count: insight.citations.len() as i32,
            citations: if *include_content { insight.citations.clone() } else { vec![] },
            supporting_queries: if with_queries {
                insight.supporting_queries.clone()
            } else {
                vec![]
            },
        };
        let insights: Vec<InsightRow> = self.page.of(&matches).map(row).collect();
        InsightsView {
            page: Some(self.counts(matches.len(), insights.len())),
            insights,
            filtered_by: Some(InsightFilters {
                min_importance: *min_importance,
                section_ids: section_ids.clone(),
            }),
        }
    }

    fn full(&self, outline: Outline) -> FullView {
        let (sections, insights) = (self.sections(&outline), self.insights(&outline, true));
        FullView {
            created_at: outline.created_at,
            updated_at: outline.updated_at,
            metadata: outline.metadata.clone(),
            outline: Some(outline),
            total_sections: sections.page.unwrap_or_default().total_matched,
            total_insights: insights.page.unwrap_or_default().total_matched,
            returned_sections: sections.sections.len() as i32,
            returned_insights: insights.insights.len() as i32,
            sections: sections.sections,
            insights: insights.insights,
            limit: self.page.limit,
            offset: self.page.offset,
        }
    }

    fn counts(&self, matched: usize, returned: usize) -> PageCounts {
        let Page { limit, offset } = self.page;
        PageCounts { total_matched: matched as i32, returned: returned as i32, limit, offset }
    }
}

fn summary(outline: &Outline) -> SummaryView {
    let template = metadata::text(&outline.metadata, metadata::TEMPLATE);
    SummaryView {
        template: if template.is_empty() { "default" } else { template }.to_owned(),
        created_at: outline.created_at,
        updated_at: outline.updated_at,
        summary: Some(ReportSummary {
            total_sections: outline.sections.len() as i32,
            total_insights: outline.insights.len() as i32,
            tags: metadata::tags(outline),
            status: metadata::status(outline).into(),
        }),
        sections_overview: ordered(outline).into_iter().map(overview).collect(),
    }
}

fn overview(section: &Section) -> SectionOverview {
    SectionOverview {
        section_id: section.section_id.clone(),
        title: section.title.clone(),
        order: section.order,
        insight_count: section.insight_ids.len() as i32,
    }
}
