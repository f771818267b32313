//! Codex CLI rollouts, with and without the envelope that newer versions put around each item.

use std::path::Path;

use prost_types::Timestamp;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{
    Transcript,
    injected::typed_words_of,
    session::{Role, Session, time_of, words_of},
};
use crate::{
    files,
    json::{self, string},
};

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(rename = "type")]
    kind: Option<String>,
    #[serde(default)]
    timestamp: Value,
    #[serde(borrow)]
    payload: Option<&'a RawValue>,
}

/// Every prompt is written as an item and as an event, but injected context only as an item. Old
/// files have no events, so the session is built both ways and one is chosen at the end.
pub struct Codex {
    from_events: Session,
    from_items: Session,
    has_events: bool,
    header: Value,
}

impl Default for Codex {
    fn default() -> Self {
        let new = || Session::new("codexcli", "");
        Self { from_events: new(), from_items: new(), has_events: false, header: Value::Null }
    }
}

pub fn recognises(line: &Value) -> bool {
    let is_old_header = line["id"].is_string() && line.get("instructions").is_some();
    let is_old_item = line["type"] == "message" && line["content"].is_array();
    is_old_header
        || is_old_item
        || matches!(string(&line["type"]), "session_meta" | "response_item" | "event_msg")
}

impl Transcript for Codex {
    fn take(&mut self, line: &str) -> serde_json::Result<()> {
        let envelope: Envelope = serde_json::from_str(line)?;
        let time = time_of(&envelope.timestamp);
        let payload =
            || serde_json::from_str::<Value>(envelope.payload.map_or(line, RawValue::get));
        match (envelope.kind.as_deref(), envelope.payload) {
            // A fork repeats the header of its parent further down.
            (Some("session_meta") | None, _) if self.header.is_null() => self.header = payload()?,
            (Some("event_msg"), _) => self.take_event(&payload()?, time),
            (Some("response_item"), _) | (Some(_), None) => self.take_item(&payload()?, time),
            _ => {}
        }
        Ok(())
    }

    fn finish(self: Box<Self>, file: &Path) -> Vec<Session> {
        let Self { from_events, from_items, has_events, header } = *self;
        let mut session = if has_events { from_events } else { from_items };
        let name = files::name(file).split('.').next().unwrap_or_default();
        let thread = header["id"].as_str().unwrap_or(name);
        // A reverted thread has several files, and none of them may replace another.
        let branch =
            name.split_once(thread).map(|(_, rest)| rest).filter(|rest| rest.starts_with('_'));
        session.id = format!("{thread}{}", branch.unwrap_or_default());
        session.native_id = Some(thread.to_owned());
        session.cwd = string(&header["cwd"]).to_owned();
        session.time = time_of(&header["timestamp"]);
        let spawned = &header["source"]["subagent"];
        session.is_subagent = !spawned.is_null() || header["thread_source"] == "subagent";
        let parents = [&header["parent_thread_id"], &spawned["thread_spawn"]["parent_thread_id"]];
        session.parent_id = parents.into_iter().find_map(Value::as_str).map(str::to_owned);
        vec![session]
    }
}

impl Codex {
    fn take_event(&mut self, event: &Value, time: Option<Timestamp>) {
        let prompt = match string(&event["type"]) {
            "user_message" => &event["message"],
            "item_completed" if event["item"]["type"] == "UserMessage" => &event["item"]["content"],
            _ => return,
        };
        self.has_events = true;
        self.from_events.say(Role::User, &typed_words_of(prompt), time);
    }

    fn take_item(&mut self, item: &Value, time: Option<Timestamp>) {
        let (kind, call) = (string(&item["type"]), string(&item["call_id"]));
        if kind == "message" && item["role"] == "user" {
            return self.from_items.say(Role::User, &typed_words_of(&item["content"]), time);
        }
        let sessions = [&mut self.from_events, &mut self.from_items];
        if kind == "message" && item["role"] == "assistant" {
            let words = words_of(&item["content"]);
            sessions.into_iter().for_each(|session| session.say(Role::Assistant, &words, time));
        } else if let Some(builtin) = kind.strip_suffix("_call") {
            let name = item["name"].as_str().unwrap_or(builtin);
            let tool = format!("{}{name}", string(&item["namespace"]));
            let arguments = match &item["arguments"] {
                Value::String(encoded) => json::parse(encoded).unwrap_or_default(),
                _ => item.get("action").unwrap_or(&item["input"]).clone(),
            };
            for session in sessions {
                // Each call is a step of its own, unless it follows the words that announce it.
                if session.turns.last().is_some_and(|turn| !turn.tools.is_empty()) {
                    session.begin(Role::Assistant, time);
                }
                session.call(call, &tool, &arguments, time);
            }
        } else if kind.ends_with("_output") {
            let (result, failed) = outcome(&item["output"]);
            sessions
                .into_iter()
                .for_each(|session| session.answer(call, failed, || result.clone()));
        }
    }
}

/// What a call printed, and whether it failed. A shell's output is JSON, or has a few header lines.
fn outcome(output: &Value) -> (String, bool) {
    let text = words_of(output);
    if let Ok(wrapped) = json::parse(&text)
        && let Some(code) = wrapped["metadata"]["exit_code"].as_i64()
    {
        return (string(&wrapped["output"]).to_owned(), code != 0);
    }
    let Some((header, printed)) = text.split_once("\nOutput:\n") else { return (text, false) };
    let mut codes = header.lines().filter_map(|line| {
        line.strip_prefix("Exit code: ").or_else(|| line.strip_prefix("Process exited with code "))
    });
    (printed.to_owned(), codes.any(|code| code != "0"))
}
