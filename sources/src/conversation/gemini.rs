//! Gemini CLI chats: one JSON record in older versions, and a log of changes to it in newer ones.

use std::path::Path;

use foldhash::HashMap;
use serde_json::{Map, Value};

use super::{
    Transcript,
    injected::typed_words_of,
    session::{Role, Session, time_of, words_of},
};
use crate::{
    fields, files,
    json::{items, string},
    text,
};

/// What follows this in a prompt is the content of the files that it mentions.
const ATTACHED_FILES: &str = "--- Content from referenced files ---";

#[derive(Default)]
pub struct Gemini {
    header: Map<String, Value>,
    messages: Vec<Value>,
    places: HashMap<String, usize>,
}

pub fn recognises(line: &Value) -> bool {
    line["sessionId"].is_string() && line["projectHash"].is_string()
}

impl Gemini {
    /// A message that is written again replaces its earlier form.
    fn put(&mut self, message: Value) {
        let next = self.messages.len();
        let place =
            message["id"].as_str().map(|id| *self.places.entry(id.to_owned()).or_insert(next));
        match place.and_then(|place| self.messages.get_mut(place)) {
            Some(earlier) => *earlier = message,
            None => self.messages.push(message),
        }
    }

    fn update(&mut self, record: Value) {
        let Value::Object(mut keys) = record else { return };
        // A checkpoint may be a compacted history, so it adds to the messages and drops none.
        if let Some(Value::Array(messages)) = keys.remove("messages") {
            messages.into_iter().for_each(|message| self.put(message));
        }
        self.header.extend(keys);
    }
}

impl Transcript for Gemini {
    fn take(&mut self, line: &str) -> serde_json::Result<()> {
        let mut record: Value = serde_json::from_str(line)?;
        if let Some(&place) = record["$rewindTo"].as_str().and_then(|id| self.places.get(id)) {
            for undone in self.messages.drain(place..) {
                self.places.remove(string(&undone["id"]));
            }
        } else if record["id"].is_string() {
            self.put(record);
        } else if let Some(changes) = record.get_mut("$set") {
            self.update(changes.take());
        } else {
            self.update(record);
        }
        Ok(())
    }

    fn finish(self: Box<Self>, file: &Path) -> Vec<Session> {
        let header = Value::Object(self.header);
        let stem = fields::stem(file);
        let mut session = Session::new("geminicli", header["sessionId"].as_str().unwrap_or(&stem));
        let chats = file.ancestors().find(|folder| folder.ends_with("chats"));
        let marker =
            chats.and_then(|chats| text::read_file(&chats.with_file_name(".project_root")).ok());
        session.cwd = marker.unwrap_or_default().trim().to_owned();
        session.title = string(&header["summary"]).to_owned();
        session.time = time_of(&header["startTime"]);
        session.is_subagent = header["kind"] == "subagent";
        let nested = file.parent().filter(|folder| chats.is_some() && folder.parent() == chats);
        session.parent_id = nested.map(|folder| files::name(folder).to_owned());
        self.messages.iter().for_each(|message| add(&mut session, message));
        vec![session]
    }
}

fn add(session: &mut Session, message: &Value) {
    let time = time_of(&message["timestamp"]);
    if message["type"] == "user" {
        let shown = Some(&message["displayContent"]).filter(|content| !content.is_null());
        let words = typed_words_of(shown.unwrap_or(&message["content"]));
        session.say(Role::User, words.split(ATTACHED_FILES).next().unwrap_or_default(), time);
    } else if message["type"] == "gemini" {
        session.begin(Role::Assistant, time);
        session.go_on(&words_of(&message["content"]));
        for call in items(&message["toolCalls"]) {
            session.call("", string(&call["name"]), &call["args"], time);
            session.answer("", call["status"] == "error", || {
                let responses =
                    items(&call["result"]).iter().map(|part| &part["functionResponse"]["response"]);
                let texts =
                    responses.flat_map(|response| [&response["error"], &response["output"]]);
                texts.map(string).collect::<Vec<_>>().join("\n")
            });
        }
    }
}
