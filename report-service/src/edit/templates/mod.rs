//! Section templates: structured data in, Markdown out.

mod data;
mod write;

use std::cell::RefCell;

use dossier_proto::{Error, json};
use prost_types::Struct;

use self::data::Data;
use super::{Checked, Fault};

pub struct Template {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub description: &'static str,
    pub required: &'static [&'static str],
    pub optional: &'static [&'static str],
    /// JSON.
    pub example: &'static str,
    /// Gives the blocks of the text, some of which may be empty, from the data and section title.
    write: fn(&mut Data, &str) -> Checked<Vec<String>>,
}

pub const TEMPLATES: [Template; 6] = [
    Template {
        name: "findings",
        aliases: &["findings_list"],
        description: "Numbered findings, each with an optional metric and next steps",
        required: &["findings"],
        optional: &["heading"],
        example: r#"{"heading": "What we found", "findings": [{"title": "Renewals rose",
            "metric": {"name": "Renewal rate", "value": "91%", "trend": "+4 points"},
            "description": "Annual plans led the rise.", "actions": ["Extend the offer"]}]}"#,
        write: write::findings,
    },
    Template {
        name: "metrics",
        aliases: &["metrics_snapshot"],
        description: "A table of metrics against their targets, with optional callouts",
        required: &["metrics"],
        optional: &["heading", "callouts"],
        example: r#"{"metrics": [{"name": "Orders", "value": 1840, "target": 1700, "delta": "+8%"}],
            "callouts": [{"title": "Best week", "detail": "The second week of May"}]}"#,
        write: write::metrics,
    },
    Template {
        name: "bullet_list",
        aliases: &["bullet", "summary_bullets"],
        description: "A list of bullet points",
        required: &["items"],
        optional: &["heading"],
        example: r#"{"items": ["Costs are flat", "Returns fell by a fifth"]}"#,
        write: write::bullet_list,
    },
    Template {
        name: "executive_summary",
        aliases: &["exec_summary"],
        description: "Context, numbered takeaways and a recommendation",
        required: &[],
        optional: &["headline", "context", "key_points", "recommendation", "conclusion"],
        example: r#"{"headline": "A steady quarter", "context": "Sales held through a price rise.",
            "key_points": [{"title": "Margin", "detail": "Up two points"}, "Churn is unchanged"],
            "recommendation": "Keep the new prices"}"#,
        write: write::executive_summary,
    },
    Template {
        name: "action_items",
        aliases: &["next_steps", "actions"],
        description: "Things to do, with owners, dates and priorities",
        required: &["actions"],
        optional: &["heading"],
        example: r#"{"actions": [{"description": "Renew the lease", "owner": "Facilities",
            "due": "2026-09-30", "priority": "High"}]}"#,
        write: write::action_items,
    },
    Template {
        name: "methodology",
        aliases: &[],
        description: "The data, the period and the approach",
        required: &[],
        optional: &["heading", "data_sources", "time_period", "approach"],
        example: r#"{"data_sources": ["Order ledger", "Support tickets"],
            "time_period": "April to June", "approach": "Cohorts by month of first order"}"#,
        write: write::methodology,
    },
];

impl Template {
    fn names(&self) -> impl Iterator<Item = &'static str> {
        [self.name].into_iter().chain(self.aliases.iter().copied())
    }
}

/// Every name and alias, sorted.
pub fn names() -> Vec<&'static str> {
    let mut names: Vec<&str> = TEMPLATES.iter().flat_map(Template::names).collect();
    names.sort_unstable();
    names
}

pub(super) fn expand(
    name: &str,
    data: Option<&Struct>,
    section_title: &str,
    warnings: &mut Vec<String>,
) -> Checked<String> {
    let is_named = |it: &&Template| it.names().any(|known| known.eq_ignore_ascii_case(name.trim()));
    let template = TEMPLATES.iter().find(is_named).ok_or_else(|| {
        Fault::malformed("template", Error::unknown("template", name, &names()).to_string())
    })?;
    let keys = data.map(json::from_struct).unwrap_or_default().into();
    let unused = RefCell::new(Vec::new());
    let mut blocks = Data::read(&keys, "template_data".to_owned(), "", &unused, |data| {
        (template.write)(data, section_title)
    })?;
    warnings.extend(unused.take());
    blocks.retain(|block| !block.is_empty());
    Ok(blocks.join("\n\n"))
}
