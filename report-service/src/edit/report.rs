//! Steps on the report as a whole.

use std::collections::BTreeMap;

use dossier_proto::{
    json,
    report::{
        AttachChart, Chart, ChartCopyResult, ReportFile, ReportStatus, StatusChange,
        UpdateMetadata, UpdateTags,
    },
};

use super::{Checked, Draft, Fault, at, settle_id};
use crate::{
    limits,
    outline::{
        charts::{self, CHART_ID, ImageKind},
        metadata,
    },
    text::{excerpt, fold},
};

impl Draft {
    pub(super) fn update_title(&mut self, title: &str) -> Checked {
        at("title", limits::label(title, limits::TITLE_CHARS))?;
        title.clone_into(&mut self.outline.title);
        Ok(())
    }

    pub(super) fn update_metadata(&mut self, update: &UpdateMetadata) -> Checked {
        for (key, value) in update.metadata.iter().flat_map(json::from_struct) {
            if value.is_null() && metadata::RESERVED.contains(&key.as_str()) {
                metadata::remove(&mut self.outline.metadata, &key);
            } else {
                at(&format!("metadata.{}", excerpt(&key)), metadata::check(&key, &value))?;
                metadata::set(&mut self.outline.metadata, &key, value);
            }
        }
        Ok(())
    }

    pub(super) fn update_tags(&mut self, update: &UpdateTags) -> Checked {
        let mut by_meaning = BTreeMap::new();
        for tag in metadata::tags(&self.outline).iter().chain(&update.add) {
            by_meaning.entry(fold(tag)).or_insert_with(|| tag.clone());
        }
        for tag in &update.remove {
            by_meaning.remove(&fold(tag));
        }
        let tags: Vec<String> = by_meaning.into_values().collect();
        at("add", metadata::check_tags(&tags))?;
        metadata::set(&mut self.outline.metadata, metadata::TAGS, tags);
        Ok(())
    }

    pub(super) fn update_status(&mut self, change: &StatusChange) -> Checked {
        if change.new_status() == ReportStatus::Unspecified {
            return Err(Fault::malformed(
                "new_status",
                "must be one of: active, archived, deleted",
            ));
        }
        at("reason", limits::length(&change.reason, limits::INSTRUCTION_CHARS))?;
        metadata::set_status(&mut self.outline, change.new_status());
        Ok(())
    }

    pub(super) fn attach_chart(&mut self, step: &mut AttachChart) -> Checked {
        let data = std::mem::take(&mut step.chart_data);
        let field = if step.chart_path.is_empty() { "chart_data" } else { "chart_path" };
        if data.is_empty() {
            return Err(Fault::malformed(field, "gave no image; send its bytes in chart_data"));
        }
        let kind = at(field, ImageKind::of(&data))?;
        settle_id("chart_id", &mut step.chart_id, "chart", std::iter::empty())?;
        for (at, id) in step.insight_ids.iter().enumerate() {
            let at = self.insight_position(&format!("insight_ids[{at}]"), id)?;
            metadata::set(
                &mut self.outline.insights[at].metadata,
                CHART_ID,
                step.chart_id.as_str(),
            );
        }
        let origin = if step.chart_name.is_empty() { &step.chart_path } else { &step.chart_name };
        let path = kind.path_for(origin, |path| self.taken_paths.contains(&path.to_lowercase()));
        let mut chart = Chart {
            original_path: step.chart_path.clone(),
            format: path.rsplit('.').next().unwrap_or_default().to_owned(),
            path: path.clone(),
            size_bytes: data.len() as i64,
            created_at: Some(self.now),
            linked_insights: step.insight_ids.clone(),
            source: if step.source.is_empty() { "custom" } else { &step.source }.to_owned(),
            description: step.description.clone(),
            copied: true,
        };
        // A new image for a known chart keeps the links and caption that it does not give itself.
        if let Some((_, old)) =
            charts::of(&self.outline).into_iter().find(|it| it.0 == step.chart_id)
        {
            if chart.linked_insights.is_empty() {
                chart.linked_insights = old.linked_insights;
            }
            if chart.description.is_empty() {
                chart.description = old.description;
            }
        }
        charts::put(&mut self.outline, &step.chart_id, &chart);
        at(field, charts::check_total(&self.outline))?;
        self.taken_paths.insert(path.to_lowercase());
        self.new_files.push(ReportFile { path, data });
        self.charts.push(ChartCopyResult { chart_id: step.chart_id.clone(), chart: Some(chart) });
        Ok(())
    }
}
