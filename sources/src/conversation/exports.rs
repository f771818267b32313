//! The data exports of ChatGPT and Claude.ai: arrays of conversations, told apart by their keys.

use std::{io::Read, iter::successors, sync::LazyLock};

use dossier_proto::{Error, Result, time};
use foldhash::{HashMap, HashSet};
use regex::Regex;
use serde_json::{Map, Value};

use super::session::{Role, Session, time_of, words_of};
use crate::{
    json::{self, Skipped, items, string},
    text::first_filled,
};

static CITATION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\u{E200}[^\u{E200}\u{E201}]*\u{E201}|【[^【】†]*†[^【】]*】|[\u{E200}-\u{E206}]")
        .expect("the pattern is valid")
});

/// If the export breaks off, the conversations before the break are kept.
pub fn read(reader: impl Read, skipped: &mut Skipped) -> Result<Vec<Session>> {
    let (mut sessions, mut number) = (Vec::new(), 0);
    let outcome = json::each_item(reader, "conversations", |item| {
        number += 1;
        match json::parse(item).map_err(Error::from).and_then(|item| session_of(&item)) {
            Ok(session) => sessions.extend(session),
            Err(cause) => skipped.add(format_args!("conversation {number}"), cause),
        }
    });
    match outcome {
        Err(cause) if sessions.is_empty() => {
            return Err(Error::invalid(format!("it is not a readable export: {cause}"))
                .hint("Download the export again"));
        }
        Err(cause) => skipped.add(format_args!("all after conversation {number}"), cause),
        Ok(()) => {}
    }
    Ok(sessions)
}

pub fn session_of(conversation: &Value) -> Result<Option<Session>> {
    let ids = ["conversation_id", "id", "uuid"].map(|key| string(&conversation[key]));
    let session = match (&conversation["mapping"], &conversation["chat_messages"]) {
        (Value::Object(nodes), _) => chatgpt(first_filled(ids), conversation, nodes),
        (_, Value::Array(messages)) => claude_ai(first_filled(ids), conversation, messages),
        _ => return Ok(None),
    };
    if session.id.is_empty() {
        return Err(Error::invalid("it has no id"));
    }
    Ok(Some(session))
}

/// Edits and retries branch. What the person saw is the way from the root to one leaf.
fn branch<'a>(
    leaf: Option<&'a Value>,
    parent: impl Fn(&Value) -> Option<&'a Value>,
) -> Vec<&'a Value> {
    let mut seen = HashSet::default();
    let upwards = successors(leaf, |node| parent(node));
    let mut nodes: Vec<_> =
        upwards.take_while(|node| seen.insert(std::ptr::from_ref(*node))).collect();
    nodes.reverse();
    nodes
}

fn chatgpt(id: &str, conversation: &Value, nodes: &Map<String, Value>) -> Session {
    let mut session = Session::new("chatgpt", id);
    session.title = string(&conversation["title"]).to_owned();
    session.time = time_of(&conversation["create_time"]);
    let sent = |node: &&Value| time_of(&node["message"]["create_time"]).map(time::to_micros);
    let leaf = nodes
        .get(string(&conversation["current_node"]))
        .or_else(|| nodes.values().max_by_key(sent));
    for node in branch(leaf, |node| nodes.get(string(&node["parent"]))) {
        let message = &node["message"];
        let role = match string(&message["author"]["role"]) {
            "user" => Role::User,
            "assistant" => Role::Assistant,
            _ => continue,
        };
        let is_shown = message["metadata"]["is_visually_hidden_from_conversation"] != true
            && matches!(string(&message["recipient"]), "all" | "")
            && matches!(
                string(&message["content"]["content_type"]),
                "text" | "multimodal_text" | ""
            );
        if is_shown {
            let words = words_of(&message["content"]["parts"]);
            session.say(role, &CITATION.replace_all(&words, ""), time_of(&message["create_time"]));
        }
    }
    session
}

fn claude_ai(id: &str, conversation: &Value, messages: &[Value]) -> Session {
    let mut session = Session::new("claudeai", id);
    session.title = string(&conversation["name"]).to_owned();
    session.time = time_of(&conversation["created_at"]);
    // Messages are in order of time. Older exports name no parents, and have no branches.
    let by_id: HashMap<&str, &Value> =
        messages.iter().map(|it| (string(&it["uuid"]), it)).collect();
    let parent = |message: &Value| by_id.get(message["parent_message_uuid"].as_str()?).copied();
    let is_tree = messages.iter().all(|message| {
        parent(message).is_some()
            || string(&message["parent_message_uuid"]).starts_with("00000000-")
    });
    let shown = if is_tree { branch(messages.last(), parent) } else { messages.iter().collect() };
    for message in shown {
        let role = if message["sender"] == "assistant" { Role::Assistant } else { Role::User };
        let time = time_of(&message["created_at"]);
        let blocks =
            |kind| items(&message["content"]).iter().filter(move |block| block["type"] == kind);
        session.begin(role, time);
        blocks("text").for_each(|block| session.go_on(string(&block["text"])));
        if blocks("text").all(|block| string(&block["text"]).trim().is_empty()) {
            session.go_on(string(&message["text"]));
        }
        for attachment in items(&message["attachments"]) {
            session.go_on(string(&attachment["extracted_content"]));
        }
        for call in blocks("tool_use") {
            session.call("", string(&call["name"]), &Value::Null, time);
        }
    }
    session
}
