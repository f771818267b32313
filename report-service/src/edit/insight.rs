//! Steps on insights.

use dossier_proto::report::{Insight, InsightChange, InsightStatus};
use prost::Message;
use prost_types::Struct;

use super::{Checked, Draft, Fault, at, nothing_to_modify, prose, quotes, settle_id, unknown};
use crate::{limits, outline::sources};

impl Draft {
    pub(super) fn add_insight(&mut self, change: &mut InsightChange) -> Checked {
        let taken = self.outline.insights.iter().map(|insight| &insight.insight_id);
        settle_id("insight_id", &mut change.insight_id, "ins", taken)?;
        // It is added even if it proves faulty, so that later steps do not blame its id.
        let insight = self.outline.insights.push_mut(Insight {
            insight_id: change.insight_id.clone(),
            status: InsightStatus::Active.into(),
            created_at: Some(self.now),
            updated_at: Some(self.now),
            metadata: Some(Struct::default()),
            ..Insight::default()
        });
        match (&change.summary, change.importance) {
            (None, _) => Err(Fault::malformed("summary", "is required")),
            (_, None) => Err(Fault::malformed("importance", "is required, from 0 to 10")),
            _ => update(insight, change),
        }
    }

    pub(super) fn modify_insight(&mut self, change: &InsightChange) -> Checked {
        let at = self.insight_position("insight_id", &change.insight_id)?;
        if *change
            == (InsightChange { insight_id: change.insight_id.clone(), ..Default::default() })
        {
            return Err(nothing_to_modify());
        }
        update(&mut self.outline.insights[at], change)
    }

    pub(super) fn remove_insight(&mut self, id: &str) -> Checked {
        let at = self.insight_position("insight_id", id)?;
        self.outline.insights.remove(at);
        for section in &mut self.outline.sections {
            section.insight_ids.retain(|linked| linked != id);
        }
        Ok(())
    }

    pub(super) fn insight_position(&self, field: &str, id: &str) -> Checked<usize> {
        let ids = || self.outline.insights.iter().map(|insight| &insight.insight_id);
        ids().position(|known| known == id).ok_or_else(|| unknown(field, "insight", id, ids()))
    }
}

fn update(insight: &mut Insight, change: &InsightChange) -> Checked {
    let check_size = |bytes| at("", limits::size("the insight", bytes, limits::INSIGHT_BYTES));
    check_size(change.encoded_len())?;
    if let Some(summary) = &change.summary {
        insight.summary.clone_from(summary);
    }
    if let Some(text) = &change.replace_text {
        let replaced = prose::replace_once(&insight.summary, &text.old, &text.new);
        insight.summary = replaced.map_err(|fault| fault.within("replace_text", ""))?;
    }
    if insight.summary.trim().is_empty() {
        return Err(Fault::malformed("summary", "must not be blank"));
    }
    if let Some(importance) = change.importance {
        if !(0..=10).contains(&importance) {
            let message = format!("must be between 0 and 10, but is {importance}");
            return Err(Fault::malformed("importance", message));
        }
        insight.importance = importance;
    }
    if change.status() != InsightStatus::Unspecified {
        insight.status = change.status;
    }
    if change.metadata.is_some() {
        insight.metadata.clone_from(&change.metadata);
    }
    let citations = change.citations.clone().map(|list| list.items);
    let queries = change.supporting_queries.clone().map(|list| list.items);
    if let Some(at) = queries.iter().flatten().position(|query| !sources::is_identified(query)) {
        let message = "needs an execution_id, a sql_sha256 or a cache_manifest";
        return Err(Fault::malformed(&format!("supporting_queries[{at}]"), message));
    }
    let count = citations.as_ref().map_or(0, Vec::len).max(queries.as_ref().map_or(0, Vec::len));
    at("citations", limits::count("citations", count, limits::CITATIONS))?;
    for (at, citation) in citations.iter().flatten().enumerate() {
        quotes::check_form(citation).map_err(|it| it.within(&format!("citations[{at}]"), ""))?;
    }
    sources::replace(insight, citations, queries);
    check_size(insight.encoded_len())
}
