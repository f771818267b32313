//! How a report begins: empty, from a template, or as a copy.

use dossier_proto::{
    Result,
    report::{ContentFormat, CreateReportRequest, Outline, ReportStatus, ReportTemplate, Section},
    time,
};
use prost_types::{Struct, Timestamp};

use super::{FORMAT, metadata};
use crate::{
    edit::{self, Edit},
    limits,
    text::{enum_name, new_id},
};

/// A title, a category and a writing prompt.
type Starter = (&'static str, &'static str, &'static str);

const SUMMARY: Starter =
    ("Executive Summary", "summary", "Give the answer first, for a reader who stops here.");
const OVERVIEW: Starter = ("Overview", "summary", "State the question, and why it matters now.");
const METHOD: Starter =
    ("Methodology", "methodology", "Name the data, the period and how they were analysed.");
const ANALYSIS: Starter = ("Analysis", "analysis", "Set out the evidence, and what it shows.");
const DETAIL: Starter = ("Detailed Analysis", "analysis", "Work through each finding in turn.");
const FINDINGS: Starter = ("Findings", "findings", "List what was found, with a source for each.");
const KEY_FINDINGS: Starter =
    ("Key Findings", "findings", "List the few results that matter most.");
const ADVICE: Starter =
    ("Recommendations", "recommendations", "Say what should be done, by whom and by when.");

pub fn blank(title: &str, now: Timestamp) -> Result<Outline> {
    limits::parameter("title", limits::label(title, limits::TITLE_CHARS))?;
    Ok(Outline {
        report_id: new_id("rpt"),
        title: title.to_owned(),
        created_at: Some(now),
        updated_at: Some(now),
        version: FORMAT.to_owned(),
        outline_version: 1,
        metadata: Some(Struct::default()),
        ..Outline::default()
    })
}

pub fn blank_section(section_id: String, order: i32, now: Timestamp) -> Section {
    Section {
        section_id,
        order,
        content_format: ContentFormat::Markdown.into(),
        created_at: Some(now),
        updated_at: Some(now),
        metadata: Some(Struct::default()),
        ..Section::default()
    }
}

pub fn template_of(request: &CreateReportRequest) -> ReportTemplate {
    match request.template() {
        ReportTemplate::Unspecified => ReportTemplate::Default,
        template => template,
    }
}

pub fn create(request: CreateReportRequest, now: Timestamp) -> Result<Outline> {
    let template = template_of(&request);
    let CreateReportRequest { title, tags, description, initial_sections, .. } = request;
    let mut outline = blank(&title, now)?;
    limits::parameter("tags", metadata::check_tags(&tags))?;
    limits::parameter("description", limits::length(&description, limits::DESCRIPTION_CHARS))?;
    metadata::set(&mut outline.metadata, metadata::TAGS, tags);
    let template_name = enum_name("ReportTemplate", template.into());
    metadata::set(&mut outline.metadata, metadata::TEMPLATE, template_name);
    if !description.is_empty() {
        metadata::set(&mut outline.metadata, metadata::DESCRIPTION, description);
    }
    if !initial_sections.is_empty() {
        let edit = Edit::initial(initial_sections);
        return Ok(edit::apply(&outline, edit, &[], now)?.outline);
    }
    let starters: &[Starter] = match template {
        ReportTemplate::Unspecified | ReportTemplate::Default => &[SUMMARY, ANALYSIS, ADVICE],
        ReportTemplate::DeepDive => &[OVERVIEW, METHOD, FINDINGS, ADVICE],
        ReportTemplate::AnalystV1 => &[SUMMARY, METHOD, KEY_FINDINGS, DETAIL, ADVICE],
        ReportTemplate::Empty => &[],
    };
    for (order, &(title, category, prompt)) in (0..).zip(starters) {
        let mut section = Section {
            title: title.to_owned(),
            notes: prompt.to_owned(),
            notes_are_prompt: true,
            ..blank_section(new_id("sec"), order, now)
        };
        metadata::set(&mut section.metadata, "category", category);
        outline.sections.push(section);
    }
    Ok(outline)
}

pub fn fork(original: Outline, title: &str, now: Timestamp) -> Result<Outline> {
    let Outline { report_id, sections, insights, metadata, .. } = original;
    let mut copy = Outline { sections, insights, metadata, ..blank(title, now)? };
    metadata::set_status(&mut copy, ReportStatus::Active);
    metadata::set(&mut copy.metadata, metadata::FORKED_FROM, report_id);
    metadata::set(&mut copy.metadata, metadata::FORKED_AT, time::format(now));
    Ok(copy)
}
