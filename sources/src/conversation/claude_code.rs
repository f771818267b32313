//! Claude Code transcripts. Most of their bytes are tool output and bookkeeping, so lines are read
//! into borrowed types that leave those parts unparsed.

use std::{collections::BTreeMap, path::Path};

use foldhash::HashSet;
use prost_types::Timestamp;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{
    Transcript,
    injected::{typed_words, typed_words_of},
    session::{Role, Session, time_of, words_of},
};
use crate::{fields, files, json, text};

const HARNESS: &str = "claudecode";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Line<'a> {
    #[serde(rename = "type")]
    kind: Option<String>,
    uuid: Option<String>,
    session_id: Option<String>,
    agent_id: Option<String>,
    cwd: Option<String>,
    #[serde(default)]
    timestamp: Value,
    is_sidechain: Option<bool>,
    is_meta: Option<bool>,
    is_api_error_message: Option<bool>,
    is_compact_summary: Option<bool>,
    #[serde(borrow)]
    message: Option<&'a RawValue>,
    #[serde(borrow)]
    attachment: Option<&'a RawValue>,
    custom_title: Option<String>,
    ai_title: Option<String>,
    #[serde(default)]
    summary: Value,
    leaf_uuid: Option<String>,
}

#[derive(Deserialize)]
struct Message<'a> {
    id: Option<String>,
    model: Option<String>,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct Block<'a> {
    #[serde(rename = "type")]
    kind: Option<String>,
    text: Option<String>,
    id: Option<String>,
    name: Option<String>,
    #[serde(default)]
    input: Value,
    tool_use_id: Option<String>,
    is_error: Option<bool>,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
}

impl<'a> Message<'a> {
    fn blocks(&self) -> serde_json::Result<Vec<Block<'a>>> {
        match self.content.map(RawValue::get) {
            Some(list) if list.starts_with('[') => serde_json::from_str(list),
            Some(text) => Ok(vec![Block { text: serde_json::from_str(text)?, ..Block::default() }]),
            None => Ok(Vec::new()),
        }
    }
}

/// The session of a file, or one of the subagents that older versions wrote into the same file.
struct Thread {
    session: Session,
    /// One reply is several lines that share this id.
    reply_id: Option<String>,
}

#[derive(Default)]
pub struct ClaudeCode {
    /// By the id of the subagent; the main thread has none.
    threads: BTreeMap<Option<String>, Thread>,
    seen: HashSet<String>,
    session_id: Option<String>,
    custom_title: Option<String>,
    ai_title: Option<String>,
    /// Old-style titles, each with the message that it describes. That may be in another session.
    summaries: Vec<(Option<String>, String)>,
}

pub fn recognises(line: &Value) -> bool {
    let is_message = matches!(json::string(&line["type"]), "user" | "assistant");
    (is_message && line["message"].is_object())
        || (line["type"].is_string()
            && (line["sessionId"].is_string() || line["leafUuid"].is_string()))
}

impl Transcript for ClaudeCode {
    fn take(&mut self, line: &str) -> serde_json::Result<()> {
        let mut line: Line = serde_json::from_str(line)?;
        match line.kind.as_deref().unwrap_or_default() {
            "custom-title" => self.custom_title = line.custom_title,
            "ai-title" => self.ai_title = line.ai_title,
            "summary" => self.summaries.push((line.leaf_uuid, json::string(&line.summary).into())),
            "user" | "assistant" | "attachment" => {
                let flags = [line.is_meta, line.is_api_error_message, line.is_compact_summary];
                let is_repeat = line.uuid.take().is_some_and(|uuid| !self.seen.insert(uuid));
                if !is_repeat && !flags.contains(&Some(true)) {
                    self.session_id = line.session_id.take().or(self.session_id.take());
                    self.thread_of(&mut line).take(&line)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn finish(self: Box<Self>, file: &Path) -> Vec<Session> {
        let stem = fields::stem(&file.with_file_name(files::name(file).trim_end_matches(".zst")));
        let is_agent_file = stem.starts_with("agent-");
        let parent = if is_agent_file { self.session_id } else { Some(stem.clone()) };
        let is_here = |leaf: &Option<String>| leaf.as_ref().is_none_or(|it| self.seen.contains(it));
        let summary = self.summaries.into_iter().rfind(|(leaf, _)| is_here(leaf));
        let titles = [self.custom_title, self.ai_title, summary.map(|(_, title)| title)];
        let mut title = titles.into_iter().flatten().find(|title| !title.trim().is_empty());
        let in_projects =
            |folder: &&Path| folder.parent().is_some_and(|it| it.ends_with("projects"));
        let folder = file.ancestors().skip(1).find(in_projects).or(file.parent());
        let sessions = self.threads.into_iter().map(|(agent, Thread { mut session, .. })| {
            session.project_slug = folder.map(|folder| files::name(folder).to_owned());
            session.is_subagent = is_agent_file || agent.is_some();
            if session.is_subagent {
                let name = match agent.filter(|id| !id.is_empty()) {
                    Some(id) => format!("agent-{id}"),
                    None if is_agent_file => stem.clone(),
                    None => "agent".to_owned(),
                };
                // Agent ids are short, so they are unique only within their parent.
                session.id =
                    parent.iter().fold(name.clone(), |id, parent| format!("{id}.{parent}"));
                session.native_id = Some(name);
                session.parent_id = parent.clone();
                session.title = assignment(file).unwrap_or_default();
            } else {
                session.id = stem.clone();
                session.title = title.take().unwrap_or_default();
            }
            session
        });
        sessions.collect()
    }
}

/// What a subagent was asked to do, from the file beside its transcript.
fn assignment(transcript: &Path) -> Option<String> {
    let about =
        json::parse(&text::read_file(&transcript.with_extension("meta.json")).ok()?).ok()?;
    about["description"].as_str().map(str::to_owned)
}

impl ClaudeCode {
    fn thread_of(&mut self, line: &mut Line) -> &mut Thread {
        let agent =
            (line.is_sidechain == Some(true)).then(|| line.agent_id.take().unwrap_or_default());
        let new = || Thread { session: Session::new(HARNESS, ""), reply_id: None };
        let thread = self.threads.entry(agent).or_insert_with(new);
        if thread.session.cwd.is_empty() {
            thread.session.cwd = line.cwd.take().unwrap_or_default();
        }
        thread
    }
}

impl Thread {
    fn take(&mut self, line: &Line) -> serde_json::Result<()> {
        let time = time_of(&line.timestamp);
        if let Some(attachment) = line.attachment.filter(|it| it.get().contains("queued_command")) {
            let queued: Value = serde_json::from_str(attachment.get())?;
            if queued["type"] == "queued_command" && queued["commandMode"] != "task-notification" {
                self.session.say(Role::User, &typed_words_of(&queued["prompt"]), time);
            }
        } else if let Some(message) = line.message {
            let message: Message = serde_json::from_str(message.get())?;
            match line.kind.as_deref() {
                Some("user") => self.take_prompt(&message.blocks()?, time),
                _ if message.model.as_deref() == Some("<synthetic>") => {}
                _ => self.take_reply(&message.blocks()?, message.id, time),
            }
        }
        Ok(())
    }

    fn take_prompt(&mut self, blocks: &[Block], time: Option<Timestamp>) {
        for block in blocks {
            if let (Some(call), Some(content)) = (&block.tool_use_id, block.content) {
                let result = || words_of(&serde_json::from_str(content.get()).unwrap_or_default());
                self.session.answer(call, block.is_error == Some(true), result);
            }
        }
        let words = typed_words(blocks.iter().filter_map(|block| block.text.as_ref()));
        self.session.say(Role::User, &words, time);
    }

    fn take_reply(&mut self, blocks: &[Block], id: Option<String>, time: Option<Timestamp>) {
        let was_replying =
            self.session.turns.last().is_some_and(|turn| turn.role == Role::Assistant);
        if !was_replying || id.is_none() || id != self.reply_id {
            self.session.begin(Role::Assistant, time);
        }
        self.reply_id = id;
        for block in blocks {
            self.session.go_on(block.text.as_deref().unwrap_or_default());
            if let (Some(tool), true) =
                (&block.name, block.kind.as_ref().is_some_and(|kind| kind.ends_with("tool_use")))
            {
                self.session.call(
                    block.id.as_deref().unwrap_or_default(),
                    tool,
                    &block.input,
                    time,
                );
            }
        }
    }
}
