//! Joining outlines whose ids may clash, as those of a report and its fork do.

use std::collections::{BTreeSet, HashMap, HashSet};

use dossier_proto::{
    Result,
    report::{Chart, Insight, Outline, ReportFile, Section},
};
use prost_types::Timestamp;

use super::{
    charts::{self, CHART_ID, ImageKind},
    metadata, starters,
};
use crate::{limits, text::excerpt};

const SYNTHESIZED_TAG: &str = "synthesized";

pub struct Synthesis {
    pub outline: Outline,
    pub files: Vec<ReportFile>,
    pub warnings: Vec<String>,
}

pub fn synthesize(
    title: &str,
    sources: Vec<(Outline, Vec<ReportFile>)>,
    now: Timestamp,
) -> Result<Synthesis> {
    let outline = starters::blank(title, now)?;
    let mut joined = Synthesis { outline, files: Vec::new(), warnings: Vec::new() };
    let mut tags = BTreeSet::from([SYNTHESIZED_TAG.to_owned()]);
    let mut ids = Vec::new();
    for (source, files) in sources {
        tags.extend(metadata::tags(&source));
        ids.push(source.report_id.clone());
        joined.add(source, &files);
    }
    let outline = &mut joined.outline;
    for (order, section) in (0..).zip(&mut outline.sections) {
        section.order = order;
    }
    metadata::set(&mut outline.metadata, metadata::TAGS, Vec::from_iter(tags));
    metadata::set(&mut outline.metadata, metadata::SYNTHESIZED_FROM, ids);
    limits::parameter("with", super::check_size(outline).and(charts::check_total(outline)))?;
    Ok(joined)
}

impl Synthesis {
    fn add(&mut self, mut source: Outline, files: &[ReportFile]) {
        let known: HashMap<String, Chart> = charts::of(&self.outline).into_iter().collect();
        let mut added = charts::of(&source);
        for (id, chart) in &mut added {
            if let Some(file) = files.iter().find(|file| file.path == chart.path) {
                chart.path = self.keep(file);
            }
            if known.get(id).is_some_and(|known| known.path != chart.path) {
                let new_id = successor("chart", id, |id| known.contains_key(id));
                for insight in &mut source.insights {
                    if metadata::text(&insight.metadata, CHART_ID) == id {
                        metadata::set(&mut insight.metadata, CHART_ID, new_id.as_str());
                    }
                }
                *id = new_id;
            }
        }
        source.sections.sort_by_key(|section| section.order);
        let renamed =
            absorb(&mut self.outline, source.sections, source.insights, &mut self.warnings);
        for (id, mut chart) in added {
            rename(&mut chart.linked_insights, &renamed);
            for link in known.get(&id).iter().flat_map(|known| &known.linked_insights) {
                if !chart.linked_insights.contains(link) {
                    chart.linked_insights.push(link.clone());
                }
            }
            charts::put(&mut self.outline, &id, &chart);
        }
    }

    /// The path of `file` in the joined report.
    fn keep(&mut self, file: &ReportFile) -> String {
        if let Some(same) = self.files.iter().find(|kept| kept.data == file.data) {
            return same.path.clone();
        }
        let is_taken = |path: &str| self.files.iter().any(|kept| kept.path == path);
        let path = ImageKind::of(&file.data)
            .map_or_else(|_| file.path.clone(), |kind| kind.path_for(&file.path, is_taken));
        self.files.push(ReportFile { path: path.clone(), data: file.data.clone() });
        path
    }
}

/// Adds parts to `outline`. An insight that it already has is kept once; any other part whose id
/// is taken gets a new one. Returns the new ids of insights by their old ones.
pub fn absorb(
    outline: &mut Outline,
    sections: Vec<Section>,
    insights: Vec<Insight>,
    warnings: &mut Vec<String>,
) -> HashMap<String, String> {
    let mut renamed = HashMap::new();
    let mut positions: HashMap<String, usize> =
        outline.insights.iter().map(|insight| insight.insight_id.clone()).zip(0..).collect();
    for mut insight in insights {
        let id = insight.insight_id.clone();
        match positions.get(&id) {
            Some(&at) if outline.insights[at] == insight => {
                warnings.push(format!("Insight {id} occurs twice, unchanged, and is kept once"));
                continue;
            }
            Some(_) => {
                let new_id = successor("ins", &id, |id| positions.contains_key(id));
                warnings.push(format!("Two insights share the id {id}; the later is now {new_id}"));
                insight.insight_id.clone_from(&new_id);
                renamed.insert(id, new_id);
            }
            None => {}
        }
        positions.insert(insight.insight_id.clone(), outline.insights.len());
        outline.insights.push(insight);
    }
    let mut taken: HashSet<String> =
        outline.sections.iter().map(|it| it.section_id.clone()).collect();
    for mut section in sections {
        if taken.contains(&section.section_id) {
            let (id, title) = (&section.section_id, excerpt(&section.title));
            let new_id = successor("sec", id, |id| taken.contains(id));
            warnings.push(format!(
                "Two sections share the id {id}; the later '{title}' is now {new_id}"
            ));
            section.section_id = new_id;
        }
        taken.insert(section.section_id.clone());
        rename(&mut section.insight_ids, &renamed);
        outline.sections.push(section);
    }
    renamed
}

fn rename(ids: &mut [String], renamed: &HashMap<String, String>) {
    for id in ids {
        if let Some(new_id) = renamed.get(id) {
            id.clone_from(new_id);
        }
    }
}

/// A free id that follows from the old one, so that all imported versions of a report agree on it.
pub fn successor(prefix: &str, id: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut id = id.to_owned();
    loop {
        id = format!("{prefix}_{}", &blake3::hash(id.as_bytes()).to_hex()[..32]);
        if !is_taken(&id) {
            return id;
        }
    }
}
