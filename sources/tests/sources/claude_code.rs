use serde_json::{Value, json};

use crate::support::{Folder, Yield, line, lines, metadata, time_of};

const FILE: &str = "projects/-srv-tide-tables/s1.jsonl";

fn read(records: &[Value]) -> Yield {
    Folder::new("conversation").with(FILE, lines(records)).read()
}

fn with(mut line: Value, key: &str, value: impl Into<Value>) -> Value {
    line[key] = value.into();
    line
}

fn call(id: &str, tool: &str, input: Value) -> Value {
    line("assistant", json!([{"type": "tool_use", "id": id, "name": tool, "input": input}]))
}

fn result(id: &str, failed: bool, output: &str) -> Value {
    line(
        "user",
        json!([{"type": "tool_result", "tool_use_id": id, "is_error": failed, "content": output}]),
    )
}

#[test]
fn a_session_is_spans_of_four_turns_under_its_best_title() {
    let mut records = vec![json!({"type": "file-history-snapshot"})];
    records.extend((0..5).map(|n| line(["user", "assistant"][n % 2], json!(format!("turn {n}")))));
    records.push(json!({"type": "custom-title", "customTitle": "Spring tides"}));
    records.push(json!({"type": "ai-title", "aiTitle": "Other"}));
    let found = read(&records);
    assert_eq!(found.ids(), ["s1:0", "s1:1"]);
    let span = found.get("s1:1");
    assert_eq!(
        (span.title.as_str(), span.project.as_str(), span.ordinal),
        ("Spring tides", "tide_tables", 1)
    );
    assert_eq!(time_of(span), "2026-05-04T08:00:00Z");
    assert_eq!(metadata(span)["project_slug"], "-srv-tide-tables");
    let parts = &found.get("s1:0").parts;
    assert_eq!((parts[0].weight, parts[0].by_agent, parts[1].by_agent), (1.5, false, true));
}

#[test]
fn an_old_style_title_counts_only_if_it_describes_this_session() {
    let titled = |leaf| {
        let summary = json!({"type": "summary", "summary": "Neaps", "leafUuid": leaf});
        let found = read(&[summary, with(line("user", json!("Hello there")), "uuid", "u1")]);
        found.get("s1:0").title.clone()
    };
    assert_eq!([titled("u1"), titled("elsewhere")], ["Neaps", "Hello there"]);
}

#[test]
fn the_lines_of_one_reply_are_one_turn() {
    let mut reply = [
        line("assistant", json!([{"type": "thinking", "thinking": "noise"}])),
        line("assistant", json!([{"type": "text", "text": "Looking."}])),
        call("1", "Read", json!({"file_path": "/srv/a.rs"})),
        result("1", false, "Error: a line of the file"),
        call("2", "Bash", json!({"command": "make"})),
    ];
    reply.iter_mut().for_each(|line| line["message"]["id"] = json!("m1"));
    let found = read(&reply);
    assert_eq!(found.transcript("s1"), ["[0] assistant: Looking.", "ran: /srv/a.rs\nmake"]);
    assert_eq!(found.get("s1:0").parts[0].turn.as_ref().unwrap().tools, ["Read", "Bash"]);
    assert!(found.get("s1:0").parts[1].keyword_only);
}

#[test]
fn only_the_error_lines_of_a_result_are_kept() {
    let found = read(&[
        call("1", "Bash", json!({"command": "make"})),
        result("1", false, "compiling\n\u{1b}[31merror[E0308]\u{1b}[0m: wrong type\ndone"),
        call("2", "Edit", json!({})),
        result("2", true, "<tool_use_error>No such string</tool_use_error>"),
    ]);
    let errors: Vec<_> =
        found.transcript("s1").into_iter().filter(|it| it.starts_with("errors:")).collect();
    assert_eq!(errors, ["errors: error[E0308]: wrong type", "errors: No such string"]);
}

#[test]
fn dossiers_own_results_are_never_indexed_again() {
    let found = read(&[
        call("1", "mcp__dossier__find", json!({"query": "echo"})),
        result("1", true, "error: echo"),
        call("2", "Bash", json!({"command": "cd x && dossier --json find tides"})),
        result("2", false, "error: echo"),
        call("3", "mcp__notes__find", json!({})),
        result("3", true, r#"{"message": "echo", "hints": [], "request_id": "1"}"#),
    ]);
    assert!(found.mentions("mcp__dossier__find") && !found.mentions("echo"));
}

#[test]
fn f26_injected_text_is_dropped_and_typed_text_kept() {
    let queued = |mode| json!({"type": "attachment", "attachment": {"type": "queued_command", "prompt": mode, "commandMode": mode}});
    let first = with(
        line("user", json!("<b>bold</b> is mine<system-reminder>\nnoise</system-reminder>")),
        "uuid",
        "u1",
    );
    let found = read(&[
        first.clone(),
        first,
        line(
            "user",
            json!("<command-name>/noise</command-name><command-args>the neaps</command-args>"),
        ),
        line("user", json!([{"type": "text", "text": "[Request interrupted by user for noise]"}])),
        with(line("user", json!("noise")), "isMeta", true),
        with(line("user", json!("noise")), "isCompactSummary", true),
        with(line("assistant", json!("noise")), "isApiErrorMessage", true),
        queued("task-notification"),
        queued("prompt"),
    ]);
    assert_eq!(
        found.transcript("s1"),
        ["[0] user: <b>bold</b> is mine", "[1] user: the neaps", "[2] user: prompt"]
    );
    assert!(!found.mentions("noise"));
}

#[test]
fn f26_subagents_are_sessions_of_their_own_and_marked() {
    let side = |words: &str| with(line("user", json!(words)), "isSidechain", true);
    let found = Folder::new("conversation")
        .with(FILE, lines(&[line("user", json!("main")), side("inline")]))
        .with(
            "projects/p/s1/subagents/agent-7f.jsonl",
            lines(&[with(side("apart"), "agentId", "7f")]),
        )
        .with("projects/p/s1/subagents/agent-7f.meta.json", r#"{"description": "Sound the bar"}"#)
        .read();
    assert_eq!(found.transcript("s1"), ["[0] user: main"]);
    assert_eq!(found.transcript("agent.s1"), ["[0] user: inline"]);
    let apart = found.get("agent-7f.s1:0");
    assert_eq!((apart.title.as_str(), apart.parts[0].by_agent), ("Sound the bar", true));
    assert_eq!(
        (&metadata(apart)["is_subagent"], &metadata(apart)["parent_session_id"]),
        (&json!(true), &json!("s1"))
    );
}

#[test]
fn f23_a_bad_line_costs_only_itself_and_an_unfinished_one_waits() {
    let cut = line("user", json!("half EMOJI"))
        .to_string()
        .replace("EMOJI", r"\ud83d \\ud83d \ud83c\udf0a");
    let deep = format!(r#"{{"type": "user", "timestamp": {}"#, "[".repeat(9_000));
    let content =
        format!("{cut}\n{{broken\n{deep}\n\n{}\n{{\"type\": \"us", line("user", json!("after")));
    let found = Folder::new("conversation").with(FILE, content).read();
    assert_eq!(found.transcript("s1"), ["[0] user: half \u{FFFD} \\ud83d 🌊", "[1] user: after"]);
    assert_eq!(
        found.problems,
        ["s1.jsonl: skipped 2 records; the first is line 2: it is not valid JSON"]
    );
}

#[test]
fn a_growing_transcript_changes_only_its_end_and_the_root_of_its_summary() {
    let turn = |n: usize| {
        let said = line(["user", "assistant"][n % 2], json!(format!("Reading {n} of gauge{n}.")));
        with(said, "timestamp", format!("2026-05-04T08:{n:02}:00Z"))
    };
    let records: Vec<Value> = (0..48).map(turn).collect();
    let (before, after) = (read(&records[..46]), read(&records));
    let pairs = before.documents.iter().zip(&after.documents);
    let changed = pairs.filter(|(old, new)| {
        (&old.parts, &old.labels, old.time) != (&new.parts, &new.labels, new.time)
    });
    let ids: Vec<_> = changed.map(|(old, _)| old.doc_id.as_str()).collect();
    assert_eq!(ids, ["s1:11", "conversation_session:s1:n0", "conversation_session:s1:n3"]);
    assert_eq!(before.get("s1:10"), after.get("s1:10"));
}

#[test]
fn other_files_are_passed_over_in_a_folder_and_reported_as_a_root() {
    let mut folder = Folder::new("conversation")
        .with("history.jsonl", "{\"display\": \"x\"}\n")
        .with("auth.json", "{");
    assert_eq!((folder.read().documents.len(), folder.read().problems.len()), (0, 0));
    folder.root.path = folder.path("history.jsonl");
    assert!(folder.read().problems[0].contains("holds no session"));
}
