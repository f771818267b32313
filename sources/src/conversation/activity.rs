//! What is worth finding in a tool call: its command, its paths, and the errors in its result.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::{
    json::string,
    text::{first_chars, tidy},
};

const COMMAND_KEYS: [&str; 2] = ["command", "cmd"];
const PATH_KEYS: [&str; 7] =
    ["file_path", "filePath", "notebook_path", "absolute_path", "dir_path", "path", "url"];

/// A longer command is mostly the content of a file that it writes.
const MAX_COMMAND_CHARS: usize = 4_000;
const MAX_ERROR_LINES: usize = 20;
const MAX_ERROR_CHARS: usize = 500;

/// A failed call usually gives its reason first, in any words.
const OPENING_LINES: usize = 3;

static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    let signs = [
        r"(?:[Ee]rror|Exception|[Ff]atal|panic)(?:\[\w+\]| [A-Z]+[0-9]+)?:",
        r"\b(?:ERROR|FATAL|FAIL|FAILED|E(?:NOENT|ACCES|PERM|CONN[A-Z]+|ADDRINUSE|TIMEDOUT))\b",
        r"ERR!|panicked at|Segmentation fault|command not found|No such file or directory",
        r"[Pp]ermission denied|[Cc]onnection refused",
    ];
    Regex::new(&format!("(?-u){}", signs.join("|"))).expect("the pattern is valid")
});

static PATCHED_FILE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$")
        .expect("the pattern is valid")
});

static RUNS_DOSSIER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)\bdossier(?:\.exe)?(?: +--[!-~]+)* +(?:find|get|report|status)\b")
        .expect("the pattern is valid")
});

static COLOUR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*[A-Za-z]").expect("the pattern is valid"));

/// What the result of a call holds.
#[derive(Clone, Copy, Debug)]
pub enum Output {
    /// What a program printed.
    Printed,
    /// Files or pages, in which the word "error" reports nothing.
    Content,
    /// Dossier's own results, which would find themselves again.
    Own,
}

impl Output {
    pub fn may_hold_errors(self, failed: bool) -> bool {
        match self {
            Self::Printed => true,
            Self::Content => failed,
            Self::Own => false,
        }
    }
}

pub fn of_call(tool: &str, arguments: &Value) -> (Vec<String>, Output) {
    let command = COMMAND_KEYS.iter().find_map(|key| match &arguments[key] {
        Value::Array(words) => Some(words.iter().map(string).collect::<Vec<_>>().join(" ")),
        other => other.as_str().map(str::to_owned),
    });
    let output = match &command {
        _ if tool.to_lowercase().contains("dossier") => Output::Own,
        Some(command) if RUNS_DOSSIER.is_match(command) => Output::Own,
        Some(_) => Output::Printed,
        None => Output::Content,
    };
    let patches = [arguments, &arguments["input"], &arguments["patchText"]].map(string);
    let patched = patches.iter().flat_map(|patch| PATCHED_FILE.captures_iter(patch));
    let paths = PATH_KEYS.iter().filter_map(|key| arguments[key].as_str().map(str::to_owned));
    let actions = command.into_iter().chain(paths).chain(patched.map(|file| file[1].to_owned()));
    let actions =
        actions.map(|action| first_chars(tidy(action).trim(), MAX_COMMAND_CHARS).to_owned());
    (actions.filter(|action| !action.is_empty()).collect(), output)
}

pub fn error_lines(result: &str, failed: bool) -> Vec<String> {
    let result = COLOUR.replace_all(result, "");
    // Dossier's errors have these keys, under whatever name its server was registered.
    let is_own = || result.contains(r#""hints""#) && result.contains(r#""request_id""#);
    if !(failed || ERROR.is_match(&result)) || is_own() {
        return Vec::new();
    }
    let result = tidy(result.into_owned());
    let lines = result.lines().map(str::trim).filter(|line| !line.is_empty()).enumerate();
    let mut kept: Vec<String> = Vec::new();
    for (number, line) in lines {
        let line =
            line.trim_start_matches("<tool_use_error>").trim_end_matches("</tool_use_error>");
        let start = first_chars(line, MAX_ERROR_CHARS);
        let tells = (failed && number < OPENING_LINES) || ERROR.is_match(start);
        if tells && !kept.iter().any(|earlier| earlier == start) {
            // The last error is often the one that counts, so it always gets a place.
            kept.truncate(MAX_ERROR_LINES - 1);
            kept.push(start.to_owned());
        }
    }
    kept
}
