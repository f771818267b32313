//! Turns a session into documents of a few turns each.
//!
//! Nothing in a span depends on later turns, so a session that grows leaves its full spans alone.

use std::{collections::BTreeSet, path::Path};

use dossier_proto::{
    search::{self, Document, Part},
    time,
};
use serde_json::json;

use super::{
    SOURCE,
    session::{Role, Session, Turn},
};
use crate::{
    fields,
    summary::extract,
    text::{first_filled, preview},
};

const TURNS_PER_SPAN: usize = 4;
const TITLE_WORDS: usize = 12;

pub fn documents(session: &Session, file: &Path) -> Vec<Document> {
    let spans = session.turns.chunks(TURNS_PER_SPAN);
    let opening = extract::opening(spans.clone().next().unwrap_or_default());
    let title = match session.title.as_str() {
        "" => extract::first_words(opening, TITLE_WORDS),
        title => title.to_owned(),
    };
    let transcript = fields::absolute(file);
    spans
        .enumerate()
        .map(|(index, turns)| span(session, &title, &transcript, index, turns))
        .collect()
}

fn span(
    session: &Session,
    title: &str,
    transcript: &str,
    index: usize,
    turns: &[Turn],
) -> Document {
    let times = || turns.iter().filter_map(|turn| turn.time);
    let (start, end) = (times().next().or(session.time), times().next_back().or(session.time));
    let mut metadata = json!({
        "session_id": session.id,
        "native_session_id": session.native_id.as_ref().unwrap_or(&session.id),
        "harness_id": session.harness,
        "provider_id": session.harness,
        "project_slug": session.project_slug.as_ref().unwrap_or(&session.cwd),
        "project_name": session.project_name(),
        "cwd": session.cwd,
        "span_index": index,
        "start_time": start.map(time::format),
        "end_time": end.map(time::format),
    });
    if session.is_subagent {
        metadata["is_subagent"] = json!(true);
        metadata["parent_session_id"] = json!(session.parent_id);
    }
    if index == 0 {
        metadata["transcript"] = json!(transcript);
    }

    let tools: BTreeSet<&str> =
        turns.iter().flat_map(|turn| &turn.tools).map(String::as_str).collect();
    let given_title = if index == 0 { session.title.as_str() } else { "" };
    let prompts = turns.iter().filter(|turn| turn.role == Role::User);
    let texts = prompts.chain(turns).map(|turn| turn.text.as_str());
    let actions = turns.iter().flat_map(|turn| &turn.actions).map(String::as_str);
    let numbered = turns.iter().zip(index * TURNS_PER_SPAN..);
    Document {
        doc_id: format!("{}:{index}", session.id),
        source: SOURCE.name.to_owned(),
        item_id: session.id.clone(),
        ordinal: index as i32,
        title: title.to_owned(),
        display_text: preview(first_filled(texts.chain(actions).chain(tools.iter().copied())), 200),
        metadata: fields::metadata(metadata),
        time: start,
        project: session.project_name().to_owned(),
        tags: session.is_subagent.then(|| "subagent".to_owned()).into_iter().collect(),
        labels: fields::labels(tools.iter().map(|&tool| (tool, 1.75)).chain([(given_title, 1.5)])),
        parts: numbered.flat_map(|(turn, number)| parts(session, turn, number)).collect(),
        ..Document::default()
    }
}

fn parts(session: &Session, turn: &Turn, number: usize) -> impl Iterator<Item = Part> {
    let role = turn.role.name();
    let said = Part {
        weight: if turn.role == Role::User { 1.5 } else { 1.0 },
        caption: format!("[{number}] {role}:"),
        // A subagent is prompted by the model that started it.
        by_agent: turn.role == Role::Assistant || session.is_subagent,
        turn: Some(search::Turn {
            index: number as i32,
            role: role.to_owned(),
            tools: turn.tools.clone(),
            time: turn.time,
        }),
        ..fields::prose(&turn.text)
    };
    let activity = [("ran:", &turn.actions, true), ("errors:", &turn.errors, false)];
    let activity = activity.into_iter().filter(|(_, lines, _)| !lines.is_empty());
    [said].into_iter().chain(activity.map(|(caption, lines, by_agent)| Part {
        caption: caption.to_owned(),
        keyword_only: true,
        by_agent,
        ..fields::prose(lines.join("\n"))
    }))
}
