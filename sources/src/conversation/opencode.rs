//! OpenCode's SQLite database, which holds all of its sessions.

use std::path::Path;

use dossier_proto::{Result, time};
use prost_types::Timestamp;
use serde_json::Value;

use super::{
    injected::typed_words,
    session::{Role, Session, words_of},
};
use crate::{
    json::{self, Skipped, items, string},
    snapshot::{self, Snapshot},
};

const TABLE: &str = "SELECT name FROM sqlite_master WHERE name = ?";
const SESSIONS: &str =
    "SELECT id, parent_id, directory, title, time_created FROM session ORDER BY id";

/// The first layout has a row for each part of a message.
const PARTS: &str = "
    SELECT message.id, json_extract(message.data, '$.role'), message.time_created, part.data
    FROM message JOIN part ON part.message_id = message.id
    WHERE message.session_id = ? AND json_valid(message.data)
      AND json_type(message.data, '$.role') = 'text'
      AND json_type(message.data, '$.summary') IS NOT 'true'
    ORDER BY message.time_created, message.id, part.id";

/// The second keeps the parts inside their message.
const MESSAGES: &str = "
    SELECT id, type, time_created, data FROM session_message WHERE session_id = ? ORDER BY seq";

pub fn read(database: &Path, skipped: &mut Skipped) -> Result<Vec<Session>> {
    snapshot::read(database, |database| {
        let mut layouts = Vec::new();
        for (table, query) in [("part", PARTS), ("session_message", MESSAGES)] {
            if !database.rows::<(String,)>(TABLE, &[table])?.is_empty() {
                layouts.push(query);
            }
        }
        let rows: Vec<(String, Option<String>, String, String, i64)> =
            database.rows(SESSIONS, &[])?;
        let mut sessions = Vec::new();
        for (id, parent_id, cwd, title, created) in rows {
            // A session may be in both layouts, of which one is then the more complete.
            let mut versions = Vec::new();
            for query in &layouts {
                versions.push(turns(database, query, &id, skipped)?);
            }
            let Some(mut session) = versions.into_iter().max_by_key(|it| it.turns.len()) else {
                continue;
            };
            let is_placeholder =
                title.starts_with("New session - ") || title.starts_with("Child session - ");
            session.title = if is_placeholder { String::new() } else { title };
            session.is_subagent = parent_id.is_some();
            (session.parent_id, session.cwd, session.time) = (parent_id, cwd, from_millis(created));
            sessions.push(session);
        }
        Ok(sessions)
    })
}

fn from_millis(millis: i64) -> Option<Timestamp> {
    Some(time::from_micros(millis.saturating_mul(1_000)))
}

fn turns(
    database: &mut Snapshot,
    query: &'static str,
    id: &str,
    skipped: &mut Skipped,
) -> Result<Session> {
    let mut session = Session::new("opencode", id);
    let rows: Vec<(String, String, i64, String)> = database.rows(query, &[id])?;
    for message in rows.chunk_by(|a, b| a.0 == b.0) {
        let (message_id, role, created, _) = &message[0];
        let Some(role) = [Role::User, Role::Assistant].into_iter().find(|it| it.name() == role)
        else {
            continue;
        };
        session.begin(role, from_millis(*created));
        for (.., data) in message {
            match json::parse(data) {
                Ok(data) => {
                    let parts = [&data].into_iter().chain(items(&data["content"]));
                    parts.for_each(|part| add(&mut session, role, part));
                }
                Err(cause) => skipped.add(format_args!("a part of message {message_id}"), cause),
            }
        }
    }
    Ok(session)
}

fn add(session: &mut Session, role: Role, part: &Value) {
    match part["type"].as_str().unwrap_or("text") {
        _ if part["synthetic"] == true || part["ignored"] == true => {}
        "text" if role == Role::User => session.go_on(&typed_words([string(&part["text"])])),
        "text" => session.go_on(string(&part["text"])),
        "tool" => {
            let (state, tool) = (&part["state"], part.get("tool").unwrap_or(&part["name"]));
            session.call("", string(tool), &state["input"], None);
            let failed = state["status"] == "error" || state["metadata"]["exit"].as_i64() > Some(0);
            let results =
                [&state["error"], &state["error"]["message"], &state["output"], &state["content"]];
            session.answer("", failed, || results.map(words_of).join("\n"));
        }
        _ => {}
    }
}
