//! Editing an outline. Free of I/O, so that dry runs, batches and real edits share one verdict.

mod constraints;
mod fault;
mod feedback;
mod insight;
mod prose;
pub mod quotes;
pub mod reply;
mod report;
mod section;
mod steps;
pub mod templates;

use std::collections::HashSet;

use dossier_proto::{
    Result, nearest,
    report::{ChartCopyResult, Outline, ReorderResult, ReportFile, operation::Kind},
};
use prost_types::Timestamp;

use self::fault::{Checked, Fault, at, rejection};
pub use self::steps::Edit;
use crate::{
    limits,
    outline::{self, diff::Diff},
    text::{excerpt, new_id},
};

/// An outline under edit, and what the steps so far have left besides.
pub struct Draft {
    pub outline: Outline,
    /// The edit that was applied, with its ids filled in.
    pub edit: Edit,
    pub new_files: Vec<ReportFile>,
    pub warnings: Vec<String>,
    pub reorders: Vec<ReorderResult>,
    pub charts: Vec<ChartCopyResult>,
    /// In lower case, as some file systems ignore it.
    taken_paths: HashSet<String>,
    pub now: Timestamp,
}

/// Applies all of `edit` or none of it. `files` are the paths of the report's stored files.
/// The version is the store's to raise.
pub fn apply(before: &Outline, mut edit: Edit, files: &[String], now: Timestamp) -> Result<Draft> {
    let reject = |faults| rejection(&before.report_id, faults);
    let count = limits::count("changes in one call", edit.steps.len(), limits::STEPS);
    at(edit.parameter, count).map_err(|fault| reject(vec![fault]))?;
    let mut draft = Draft {
        outline: before.clone(),
        edit: Edit::default(),
        new_files: Vec::new(),
        warnings: Vec::new(),
        reorders: Vec::new(),
        charts: Vec::new(),
        taken_paths: files.iter().map(|path| path.to_lowercase()).collect(),
        now,
    };
    let mut faults = Vec::new();
    for step in &mut edit.steps {
        let fault = draft.step(&mut step.kind).err();
        faults.extend(fault.map(|fault| fault.within(&step.place, step.stands_for)));
    }
    if faults.is_empty() {
        stamp(before, &mut draft.outline, now);
        faults.extend(at(edit.parameter, outline::check_size(&draft.outline)).err());
        faults.extend(constraints::broken(&edit.constraints, before, &draft.outline));
    }
    if faults.is_empty() { Ok(Draft { edit, ..draft }) } else { Err(reject(faults)) }
}

/// Sets `updated_at` in the sections and insights that differ from those of `before`.
pub fn stamp(before: &Outline, after: &mut Outline, now: Timestamp) {
    let ids = Diff::between(before, after).ids();
    let sections: HashSet<String> = ids.section_ids_modified.into_iter().collect();
    let insights: HashSet<String> = ids.insight_ids_modified.into_iter().collect();
    for section in after.sections.iter_mut().filter(|it| sections.contains(&it.section_id)) {
        section.updated_at = Some(now);
    }
    for insight in after.insights.iter_mut().filter(|it| insights.contains(&it.insight_id)) {
        insight.updated_at = Some(now);
    }
}

impl Draft {
    fn step(&mut self, kind: &mut Kind) -> Checked {
        match kind {
            Kind::AddInsight(change) => self.add_insight(change),
            Kind::ModifyInsight(change) => self.modify_insight(change),
            Kind::RemoveInsight(removal) => self.remove_insight(&removal.insight_id),
            Kind::AddSection(change) => self.add_section(change),
            Kind::ModifySection(change) => self.modify_section(change),
            Kind::RemoveSection(removal) => self.remove_section(&mut removal.section_id),
            Kind::ReplaceText(replacement) => self.replace_text(replacement),
            Kind::ReorderSections(order) => self.reorder_sections(&order.section_order),
            Kind::UpdateTitle(update) => self.update_title(&update.title),
            Kind::UpdateMetadata(update) => self.update_metadata(update),
            Kind::UpdateTags(update) => self.update_tags(update),
            Kind::UpdateStatus(change) => self.update_status(change),
            Kind::AttachChart(chart) => self.attach_chart(chart),
        }
    }
}

/// Makes an id if the caller chose none, and else checks the caller's.
fn settle_id<'a>(
    field: &str,
    id: &mut String,
    prefix: &str,
    mut taken: impl Iterator<Item = &'a String>,
) -> Checked {
    if id.is_empty() {
        *id = new_id(prefix);
        return Ok(());
    }
    at(field, limits::label(id, limits::ID_CHARS))?;
    match taken.any(|taken| taken == id) {
        true => {
            Err(Fault::misfit(field, format!("'{id}' already exists; modify it, or omit the id")))
        }
        false => Ok(()),
    }
}

fn unknown<'a>(
    field: &str,
    noun: &str,
    name: &str,
    known: impl Iterator<Item = &'a String>,
) -> Fault {
    // A call with many wrong ids must not cost their number times the size of the report.
    const COMPARED: usize = 200;
    if name.is_empty() {
        return Fault::malformed(field, "is required");
    }
    let near = nearest(name, known.take(COMPARED).map(String::as_str));
    let near = near.map(|near| format!("; the nearest is '{near}'")).unwrap_or_default();
    Fault::misfit(field, format!("{noun} '{}' not found in this report{near}", excerpt(name)))
}

fn nothing_to_modify() -> Fault {
    Fault::misfit("", "names no field to change; give at least one beside the id")
}
