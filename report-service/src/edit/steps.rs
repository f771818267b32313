//! An edit as a list of steps, however the caller grouped it.

use dossier_proto::{
    Error, Result,
    report::{
        Constraints, Operation, ProposedChanges, RemoveInsight, RemoveSection, SectionChange,
        StatusChange, TextReplacement, UpdateMetadata, UpdateTitle, operation::Kind,
    },
};

#[derive(Default)]
pub struct Edit {
    /// The parameter that holds the steps.
    pub parameter: &'static str,
    pub steps: Vec<Step>,
    pub constraints: Constraints,
}

pub struct Step {
    /// Where the caller wrote it, such as `sections_to_add[2]`.
    pub place: String,
    /// The field of `kind` that the caller gave at that place, if it was not all of `kind`.
    pub stands_for: &'static str,
    pub kind: Kind,
}

impl Edit {
    /// `status` is the request's shorthand for `changes.status_change`.
    pub fn grouped(changes: ProposedChanges, status: Option<StatusChange>) -> Result<Self> {
        let status = match (changes.status_change, status) {
            (Some(a), Some(b)) if a.new_status != b.new_status => {
                return Err(Error::invalid(
                    "status_change and proposed_changes.status_change disagree",
                )
                .hint("Give the status in one place"));
            }
            (a, b) => a.into_iter().chain(b).max_by_key(|change| change.reason.len()),
        };
        let mut edit = Self { parameter: "proposed_changes", ..Self::default() };
        edit.each("insights_to_add", "", changes.insights_to_add, Kind::AddInsight);
        edit.each("insights_to_modify", "", changes.insights_to_modify, Kind::ModifyInsight);
        edit.each("insights_to_remove", "insight_id", changes.insights_to_remove, |insight_id| {
            Kind::RemoveInsight(RemoveInsight { insight_id })
        });
        edit.each("sections_to_add", "", changes.sections_to_add, Kind::AddSection);
        edit.each("sections_to_modify", "", changes.sections_to_modify, Kind::ModifySection);
        edit.each("sections_to_remove", "section_id", changes.sections_to_remove, |section_id| {
            Kind::RemoveSection(RemoveSection { section_id })
        });
        let title = changes.title_change.map(|title| Kind::UpdateTitle(UpdateTitle { title }));
        let metadata = (changes.metadata_updates)
            .map(|keys| Kind::UpdateMetadata(UpdateMetadata { metadata: Some(keys) }));
        for (place, stands_for, kind) in [
            ("title_change", "title", title),
            ("metadata_updates", "metadata", metadata),
            ("status_change", "", status.map(Kind::UpdateStatus)),
        ] {
            edit.steps.extend(kind.map(|kind| Step { place: place.to_owned(), stands_for, kind }));
        }
        Ok(edit)
    }

    pub fn batch(operations: Vec<Operation>) -> Result<Self> {
        let kinds: Option<Vec<Kind>> = operations.into_iter().map(|it| it.kind).collect();
        let kinds = kinds.filter(|kinds| !kinds.is_empty()).ok_or_else(|| {
            Error::invalid("operations must hold at least one operation, each with a type")
                .hint(r#"For example: [{"type": "add_section", "title": "Risks"}]"#)
        })?;
        let mut edit = Self { parameter: "operations", ..Self::default() };
        edit.each(edit.parameter, "", kinds, |kind| kind);
        Ok(edit)
    }

    pub fn initial(sections: Vec<SectionChange>) -> Self {
        let mut edit = Self { parameter: "initial_sections", ..Self::default() };
        edit.each(edit.parameter, "", sections, Kind::AddSection);
        edit
    }

    fn each<T>(
        &mut self,
        list: &str,
        stands_for: &'static str,
        items: Vec<T>,
        kind: fn(T) -> Kind,
    ) {
        for (at, item) in items.into_iter().enumerate() {
            self.steps.push(Step { place: format!("{list}[{at}]"), stands_for, kind: kind(item) });
        }
    }

    /// The last status that a step sets.
    pub fn status_change(&self) -> Option<&StatusChange> {
        self.steps.iter().rev().find_map(|step| match &step.kind {
            Kind::UpdateStatus(change) => Some(change),
            _ => None,
        })
    }

    /// The steps, grouped. Reordering, tagging and charts have no group, and are left out.
    pub fn to_changes(&self) -> ProposedChanges {
        let mut changes = ProposedChanges::default();
        for step in &self.steps {
            match step.kind.clone() {
                Kind::AddInsight(change) => changes.insights_to_add.push(change),
                Kind::ModifyInsight(change) => changes.insights_to_modify.push(change),
                Kind::RemoveInsight(it) => changes.insights_to_remove.push(it.insight_id),
                Kind::AddSection(change) => changes.sections_to_add.push(change),
                Kind::ModifySection(change) => changes.sections_to_modify.push(change),
                Kind::RemoveSection(it) => changes.sections_to_remove.push(it.section_id),
                Kind::ReplaceText(it) => changes.sections_to_modify.push(SectionChange {
                    section_id: it.section_id,
                    replace_text: Some(TextReplacement { old: it.old, new: it.new }),
                    ..SectionChange::default()
                }),
                Kind::UpdateTitle(it) => changes.title_change = Some(it.title),
                Kind::UpdateMetadata(it) => {
                    let keys = it.metadata.unwrap_or_default().fields;
                    changes.metadata_updates.get_or_insert_default().fields.extend(keys);
                }
                Kind::UpdateStatus(change) => changes.status_change = Some(change),
                Kind::UpdateTags(_) | Kind::ReorderSections(_) | Kind::AttachChart(_) => {}
            }
        }
        changes
    }
}

impl Step {
    /// The `type` of its operation.
    pub fn type_name(&self) -> &'static str {
        match self.kind {
            Kind::AddInsight(_) => "add_insight",
            Kind::ModifyInsight(_) => "modify_insight",
            Kind::RemoveInsight(_) => "remove_insight",
            Kind::AddSection(_) => "add_section",
            Kind::ModifySection(_) => "modify_section",
            Kind::RemoveSection(_) => "remove_section",
            Kind::ReplaceText(_) => "replace_text",
            Kind::UpdateTitle(_) => "update_title",
            Kind::UpdateMetadata(_) => "update_metadata",
            Kind::UpdateTags(_) => "update_tags",
            Kind::UpdateStatus(_) => "update_status",
            Kind::ReorderSections(_) => "reorder_sections",
            Kind::AttachChart(_) => "attach_chart",
        }
    }
}
