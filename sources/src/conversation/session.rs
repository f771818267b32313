//! What every transcript format is read into.

use dossier_proto::time;
use foldhash::HashMap;
use prost_types::Timestamp;
use serde_json::Value;

use super::activity::{self, Output};
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    User,
    Assistant,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Assistant => "assistant",
        }
    }
}

#[derive(Debug)]
pub struct Turn {
    pub role: Role,
    pub text: String,
    pub time: Option<Timestamp>,
    /// The tools that it called, one entry a call.
    pub tools: Vec<String>,
    /// The commands that those calls ran, and the paths that they touched.
    pub actions: Vec<String>,
    /// The lines of their results that report an error.
    pub errors: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Session {
    pub id: String,
    /// The id that its own program knows it by, if that is not `id`.
    pub native_id: Option<String>,
    /// The program that wrote it.
    pub harness: &'static str,
    pub title: String,
    pub cwd: String,
    /// What its program files it under, if that is not `cwd`.
    pub project_slug: Option<String>,
    pub is_subagent: bool,
    pub parent_id: Option<String>,
    /// Stands in for the time of turns that have none.
    pub time: Option<Timestamp>,
    pub turns: Vec<Turn>,
    /// For each call that awaits its result: its turn, and what kind of result it will have.
    calls: HashMap<String, (usize, Output)>,
}

impl Session {
    pub fn new(harness: &'static str, id: &str) -> Self {
        Self { harness, id: id.to_owned(), ..Self::default() }
    }

    /// Adds a turn, unless it has no words.
    pub fn say(&mut self, role: Role, words: &str, time: Option<Timestamp>) {
        if !words.trim().is_empty() {
            self.begin(role, time);
            self.go_on(words);
        }
    }

    /// Adds a turn that text and calls are yet to fill.
    pub fn begin(&mut self, role: Role, time: Option<Timestamp>) {
        let (tools, actions, errors) = Default::default();
        self.turns.push(Turn { role, text: String::new(), time, tools, actions, errors });
    }

    /// Adds a paragraph to the last turn.
    pub fn go_on(&mut self, words: &str) {
        if let (Some(turn), false) = (self.turns.last_mut(), words.trim().is_empty()) {
            turn.text.push_str(if turn.text.is_empty() { "" } else { "\n\n" });
            turn.text.push_str(&text::tidy(words.trim().to_owned()));
        }
    }

    /// Adds a tool call to the last turn if that is the assistant's, and else to a new one.
    pub fn call(&mut self, id: &str, tool: &str, arguments: &Value, time: Option<Timestamp>) {
        if self.turns.last().is_none_or(|turn| turn.role != Role::Assistant) {
            self.begin(Role::Assistant, time);
        }
        let index = self.turns.len() - 1;
        let (actions, output) = activity::of_call(tool, arguments);
        self.turns[index].tools.push(tool.to_owned());
        self.turns[index].actions.extend(actions);
        self.calls.insert(id.to_owned(), (index, output));
    }

    /// Keeps the error lines of a call's result. `result` is run only if it could hold any.
    pub fn answer(&mut self, id: &str, failed: bool, result: impl FnOnce() -> String) {
        if let Some((index, output)) = self.calls.remove(id)
            && output.may_hold_errors(failed)
        {
            self.turns[index].errors.extend(activity::error_lines(&result(), failed));
        }
    }

    /// The last folder of the working directory, whichever system it was on.
    pub fn project_name(&self) -> &str {
        self.cwd.rsplit(['/', '\\']).find(|name| !name.is_empty()).unwrap_or_default()
    }
}

/// Reads ISO 8601, or Unix time in seconds or milliseconds.
pub fn time_of(value: &Value) -> Option<Timestamp> {
    let number = value.as_f64().or_else(|| value.as_str()?.parse().ok());
    match number {
        Some(..=0.0) => None,
        Some(millis @ 1e11..) => Some(time::from_micros((millis * 1e3) as i64)),
        Some(seconds) => Some(time::from_micros((seconds * 1e6).round() as i64)),
        None => time::parse(value.as_str()?),
    }
}

/// The text of a message's content: a string, a block with `text`, or a list of those.
pub fn words_of(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        Value::Array(blocks) => {
            let texts = blocks.iter().map(words_of).filter(|text| !text.is_empty());
            texts.collect::<Vec<_>>().join("\n\n")
        }
        block if block["thought"] == true => String::new(),
        block => block["text"].as_str().unwrap_or_default().to_owned(),
    }
}
