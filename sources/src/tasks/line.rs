//! A checkbox line, as the Obsidian Tasks plugin writes it.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::markdown::{Note, TAG};

static CHECKBOX: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?m)^[ \t\u{A0}>]*(?:[-*+]|[0-9]+[.)])[ \t\u{A0}]+\[([^\]\n])\][ \t\u{A0}]+(\S.*)$",
    )
    .expect("the pattern is valid")
});

/// Only the words of a rule, such as `every 2 weeks on Monday`, so that other words stay.
const RECURRENCE: &str = concat!(
    r"🔁(?:[ ,]*(?i:every|other|on|the|in|and|last|first|when|done|[0-9]+(?:st|nd|rd|th)?",
    r"|(?:day|week|weekday|month|year|(?:mon|tues|wednes|thurs|fri|satur|sun)day)s?",
    r"|january|february|march|april|may|june|july|august|september|october|november|december)",
    r"(?-u:\b))*",
);

static FIELD: LazyLock<Regex> = LazyLock::new(|| {
    let fields = [
        r"(?<mark>[📅📆🗓⏳⌛🛫➕✅❌]) *(?<date>[0-9]{4}-[0-9]{2}-[0-9]{2})",
        r"🆔 *(?<id>[\w-]+)",
        r"⛔ *[\w-]+(?: *, *[\w-]+)*",
        RECURRENCE,
        r"🏁 *[a-zA-Z]+",
        r"[🔺⏫🔼🔽⏬]",
        r" \^[A-Za-z0-9-]+ *$",
    ];
    Regex::new(&fields.join("|")).expect("the pattern is valid")
});

static LINK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"!?\[\[(?<target>[^\]|#]*)[^\]|]*(?:\|(?<label>[^\]]*))?\]\]")
        .expect("the pattern is valid")
});

#[derive(Debug, Default)]
pub struct Task {
    /// Its line in the file, from 1.
    pub line: usize,
    pub state: &'static str,
    /// Without the checkbox, tags, dates and the link to its note.
    pub wording: String,
    pub id: Option<String>,
    pub tags: Vec<String>,
    /// The name of the note that it links to.
    pub note: Option<String>,
    pub due: Option<String>,
    /// The latest of the days when it was created, done and cancelled.
    pub changed: Option<String>,
}

/// The tasks of a file. `is_note` tells the name of a task note from that of any other.
pub fn tasks_in(note: &Note, is_note: impl Fn(&str) -> bool) -> Vec<Task> {
    if !CHECKBOX.is_match(note.body) {
        return Vec::new();
    }
    let fences = note.fences();
    let (mut line, mut counted) = (1 + note.head.matches('\n').count(), 0);
    let mut tasks = Vec::new();
    for groups in CHECKBOX.captures_iter(note.body) {
        let (start, end) = (groups.get_match().start(), groups.get_match().end());
        line += note.body[counted..start].matches('\n').count();
        counted = start;
        let fence = fences.get(fences.partition_point(|fence| fence.end < end));
        if fence.is_none_or(|fence| end <= fence.start) {
            tasks.push(Task { line, state: state_of(&groups[1]), ..parse(&groups[2], &is_note) });
        }
    }
    tasks
}

fn state_of(mark: &str) -> &'static str {
    match mark {
        "x" | "X" => "done",
        "-" => "cancelled",
        "/" => "in_progress",
        _ => "open",
    }
}

fn parse(text: &str, is_note: impl Fn(&str) -> bool) -> Task {
    let mut task = Task::default();
    let text = text.replace('\u{FE0F}', "").replace('\u{A0}', " ");
    let text = LINK.replace_all(&text, |link: &Captures| {
        let name = link["target"].rsplit('/').next().unwrap_or_default().trim();
        let name = name.strip_suffix(".md").unwrap_or(name);
        if task.note.is_none() && is_note(name) {
            task.note = Some(name.to_owned());
        }
        // A link that reads as words is part of the wording; an icon or a note's id is not.
        match link.name("label").map(|label| label.as_str()) {
            Some(label) if label.contains(char::is_alphanumeric) => label.to_owned(),
            None if !is_note(name) => name.to_owned(),
            _ => String::new(),
        }
    });
    let text = TAG.replace_all(&text, |tag: &Captures| {
        task.tags.push(tag[1].to_owned());
        " "
    });
    let text = FIELD.replace_all(&text, |field: &Captures| {
        let value = |name| field.name(name).map(|value| value.as_str().to_owned());
        task.id = task.id.take().or(value("id"));
        match value("mark").as_deref() {
            Some("📅" | "📆" | "🗓") => task.due = value("date"),
            Some("➕" | "✅" | "❌") => task.changed = task.changed.take().max(value("date")),
            _ => {}
        }
        " "
    });
    task.wording = crate::text::preview(&text, usize::MAX);
    task
}
