//! The history in a store of igloo-mcp.
//!
//! It keeps events in one file, and in another folder a backup of the outline from just before
//! each write. So the state after an event is the backup that follows the one it names, or the
//! outline itself if none does.

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
};

use dossier_proto::{
    Result,
    report::{ArchivedEvent, HistoryEntry, Outline, archive_part::Part},
    time,
};
use serde_json::Value;

use super::{
    entries,
    read::{Reader, name_of},
};
use crate::outline::metadata;

pub const AUDIT: &str = "audit.jsonl";
const CLIENT: &str = "igloo-mcp";

/// Sends `current` and its history. `outline` is the same state as its file has it.
pub fn send(
    reader: &mut Reader,
    mut current: Outline,
    mut outline: Outline,
    send: &mut dyn FnMut(Part),
) -> Result<()> {
    let mut backups = entries(&reader.folder.join("backups"))?;
    backups.retain(|path| path.extension().is_some_and(|ending| ending == "bak"));
    let mut prompts = Prompts::default();
    if let Some(first) = backups.iter().find_map(|path| reader.outline(path).ok()) {
        prompts.learn(&first);
    }
    for state in [&mut outline, &mut current] {
        prompts.mark(state);
    }
    send(Part::Outline(current));

    let events = reader.lines(&reader.folder.join(AUDIT));
    let positions: HashMap<String, usize> =
        backups.iter().map(|path| name_of(path)).zip(0..).collect();
    let backup_of = |event: &Value| {
        let payload = &event["payload"];
        let name = payload["backup_filename"].as_str().or(payload["current_state_backup"].as_str());
        name.map(|name| positions.get(name).copied())
    };
    let named: HashSet<usize> = events.iter().filter_map(backup_of).flatten().collect();
    let mut walk = Walk { reader, backups, outline, prompts, send, next: 0, version: 1 };
    for event in &events {
        let is_unclaimed = |state: usize| state > 0 && !named.contains(&(state - 1));
        let state = match (backup_of(event), event["action_type"].as_str()) {
            (Some(backup), _) => backup.map(|backup| backup + 1),
            (None, Some("create")) => Some(0),
            (None, Some("fork" | "archive")) => Some(walk.next).filter(|&next| is_unclaimed(next)),
            _ => None,
        };
        walk.event(event, state);
    }
    // The outline itself is the service's to add, if no event led to it.
    walk.unexplained_states(walk.backups.len());
    Ok(())
}

/// States are numbered by time: the backups, and last the outline.
struct Walk<'a, 'r> {
    reader: &'a mut Reader<'r>,
    backups: Vec<PathBuf>,
    outline: Outline,
    prompts: Prompts,
    send: &'a mut dyn FnMut(Part),
    /// The first state that has not been sent.
    next: usize,
    version: i32,
}

impl Walk<'_, '_> {
    fn event(&mut self, event: &Value, state: Option<usize>) {
        let text = |key: &str| event[key].as_str().unwrap_or_default().to_owned();
        let action = text("action_type");
        let stated = event["payload"]["outline_version"].as_i64().and_then(|it| it.try_into().ok());
        let version = stated.or((action == "create").then_some(1));
        let number = state.filter(|number| (self.next..=self.backups.len()).contains(number));
        let state = number.and_then(|number| {
            self.unexplained_states(number);
            // If it has another version, the backup of this event's state is lost.
            let state =
                self.load(number).filter(|it| version.is_none_or(|v| v == it.outline_version))?;
            self.next = number + 1;
            Some(state)
        });
        self.version =
            state.as_ref().map(|it| it.outline_version).or(version).unwrap_or(self.version);
        let summary = match (&state, event["payload"]["status"].as_str()) {
            (Some(_), _) => String::new(),
            (None, Some(status)) => format!("set status to '{status}'"),
            (None, None) if version.is_some() => "its state was not kept".to_owned(),
            (None, None) => "no change".to_owned(),
        };
        let entry = HistoryEntry {
            action_id: text("action_id"),
            version: self.version,
            time: time::parse(&text("ts")),
            actor: text("actor"),
            client: CLIENT.to_owned(),
            action,
            instruction: event["payload"]["instruction"].as_str().unwrap_or_default().to_owned(),
            summary,
            ..HistoryEntry::default()
        };
        (self.send)(Part::Event(ArchivedEvent { entry: Some(entry), state }));
    }

    /// Sends the states before `end` that no event led to.
    fn unexplained_states(&mut self, end: usize) {
        while self.next < end {
            if let Some(state) = self.load(self.next) {
                self.version = state.outline_version;
                let (action, client) = ("backup".to_owned(), CLIENT.to_owned());
                let entry = HistoryEntry { action, client, ..HistoryEntry::default() };
                (self.send)(Part::Event(ArchivedEvent { entry: Some(entry), state: Some(state) }));
            }
            self.next += 1;
        }
    }

    fn load(&mut self, number: usize) -> Option<Outline> {
        let Some(path) = self.backups.get(number) else { return Some(self.outline.clone()) };
        let state = self.reader.outline(path);
        let mut state = self.reader.or_skip(state)?;
        self.prompts.mark(&mut state);
        Some(state)
    }
}

/// Tells a template's writing prompts from notes that someone wrote, which igloo-mcp does not.
/// Only a template gives a section a category, and the notes it had in the oldest state were its.
#[derive(Default)]
struct Prompts(HashMap<String, String>);

impl Prompts {
    fn learn(&mut self, oldest: &Outline) {
        self.0 =
            oldest.sections.iter().map(|it| (it.section_id.clone(), it.notes.clone())).collect();
    }

    fn mark(&self, outline: &mut Outline) {
        for section in &mut outline.sections {
            let is_from_template = !metadata::text(&section.metadata, "category").is_empty();
            let is_unchanged =
                self.0.get(&section.section_id).is_none_or(|it| *it == section.notes);
            section.notes_are_prompt =
                is_from_template && is_unchanged && !section.notes.is_empty();
        }
    }
}
