//! The guards that a caller can put on an edit.

use dossier_proto::report::{Constraints, Outline};

use super::fault::Fault;
use crate::{outline::diff::Diff, text::fold};

pub fn broken(constraints: &Constraints, before: &Outline, after: &Outline) -> Vec<Fault> {
    let mut faults = Vec::new();
    if constraints.max_importance_delta.is_none() && constraints.sections.is_empty() {
        return faults;
    }
    let diff = Diff::between(before, after);
    if let Some(most) = constraints.max_importance_delta {
        for (was, now) in &diff.insights.modified {
            let (id, from, to) = (&now.insight_id, was.importance, now.importance);
            if (to - from).abs() > most {
                let message =
                    format!("insight '{id}' would go from {from} to {to}, more than {most}");
                faults.push(Fault::misfit("constraints.max_importance_delta", message));
            }
        }
    }
    if !constraints.sections.is_empty() {
        let allowed: Vec<String> = constraints.sections.iter().map(|it| fold(it.trim())).collect();
        let changes = &diff.sections;
        let losing_an_insight = before.sections.iter().filter(|section| {
            diff.insights.removed.iter().any(|it| section.insight_ids.contains(&it.insight_id))
        });
        let changed = (changes.added.iter().chain(&changes.removed).copied())
            .chain(changes.modified.iter().map(|pair| pair.0))
            .chain(losing_an_insight);
        for section in changed {
            if !allowed.contains(&fold(section.title.trim())) {
                let message =
                    format!("section '{}' would change, but is not listed", section.title);
                faults.push(Fault::misfit("constraints.sections", message));
            }
        }
    }
    faults
}
