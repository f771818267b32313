use serde_json::{Value, json};

use crate::support::{Folder, database, lines, metadata, time_of, zipped};

fn codex_message(role: &str, text: &str) -> Value {
    json!({"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]})
}

fn rollout(header: Value) -> String {
    let wrap = |kind, payload| json!({"timestamp": "2026-05-04T08:00:00Z", "type": kind, "payload": payload});
    let item = |payload| wrap("response_item", payload);
    let prompt = "# Context from my IDE\nnoise\n## My request for Codex:\nRaise the sluice";
    lines(&[
        wrap("session_meta", header),
        item(codex_message("user", "<unknown_context>noise</unknown_context>")),
        item(codex_message("user", prompt)),
        wrap("event_msg", json!({"type": "user_message", "message": prompt})),
        item(
            json!({"type": "function_call", "name": "shell", "call_id": "c", "arguments": r#"{"command": ["lift", "-f"]}"#}),
        ),
        item(
            json!({"type": "function_call_output", "call_id": "c", "output": "Exit code: 2\nOutput:\njammed"}),
        ),
        item(
            json!({"type": "custom_tool_call", "name": "apply_patch", "input": "*** Update File: gate.rs\n+noise"}),
        ),
        wrap("event_msg", json!({"type": "agent_message", "message": "Raised."})),
        item(codex_message("assistant", "Raised.")),
        wrap("compacted", json!({"replacement_history": [codex_message("user", "noise")]})),
    ])
}

#[test]
fn f26_codex_turns_are_read_once_compressed_or_not() {
    let plain = rollout(json!({"id": "t1", "cwd": r"C:\work\weir"}));
    let packed = zstd::encode_all(plain.as_bytes(), 1).unwrap();
    for (name, content) in
        [("rollout-t1.jsonl", plain.into_bytes()), ("rollout-t1.jsonl.zst", packed)]
    {
        let found = Folder::new("conversation").with(name, content).read();
        let expected = [
            "[0] user: Raise the sluice",
            "[1] assistant:",
            "ran: lift -f",
            "errors: jammed",
            "[2] assistant:",
            "ran: gate.rs",
            "[3] assistant: Raised.",
        ];
        assert_eq!(found.transcript("t1"), expected);
        assert_eq!(found.get("t1:0").project, "weir");
    }
}

#[test]
fn codex_subagents_reverted_threads_and_old_files_each_keep_their_own_id() {
    let spawned = json!({"subagent": {"thread_spawn": {"parent_thread_id": "t1"}}});
    let old = [
        json!({"id": "t0", "timestamp": "2025-07-01T00:00:00Z", "instructions": null}),
        json!({"record_type": "state"}),
        codex_message("user", "<environment_context>noise</environment_context>"),
        codex_message("user", "Old question"),
    ];
    let found = Folder::new("conversation")
        .with("rollout-t0.jsonl", lines(&old))
        .with("rollout-t1.jsonl", rollout(json!({"id": "t1"})))
        .with("rollout-t1_r2.jsonl", rollout(json!({"id": "t1"})))
        .with(
            "rollout-t2.jsonl",
            rollout(json!({"id": "t2", "session_id": "t1", "source": spawned})),
        )
        .read();
    assert_eq!(found.ids(), ["t0:0", "t1:0", "t1_r2:0", "t2:0"]);
    assert_eq!(found.transcript("t0"), ["[0] user: Old question"]);
    assert_eq!(time_of(found.get("t0:0")), "2025-07-01T00:00:00Z");
    assert_eq!(metadata(found.get("t2:0"))["parent_session_id"], "t1");
}

fn chatgpt() -> Value {
    let node = |parent: &str, role: &str, part: Value| {
        let content = json!({"content_type": "text", "parts": [part]});
        json!({"parent": parent, "message": {"author": {"role": role}, "create_time": 1777881600.5, "content": content}})
    };
    let mut search = node("q", "assistant", json!("noise"));
    search["message"]["recipient"] = json!("web");
    json!({"id": "g1", "title": null, "current_node": "a", "mapping": {
        "a": node("search", "assistant", json!("Twice a day.\u{E200}cite\u{E202}x\u{E201}【3†source】")),
        "retry": node("q", "assistant", json!("noise")),
        "search": search,
        "q": node("top", "user", json!({"content_type": "audio_transcription", "text": "How often?"})),
        "top": {"parent": "a", "message": null},
    }})
}

#[test]
fn a_chatgpt_export_gives_the_visible_branch_from_a_file_or_an_archive() {
    let list = json!([{"id": "empty"}, chatgpt()]).to_string();
    let forms = [
        ("conversations.json", list.clone().into_bytes()),
        ("conversations-000.json", json!({"conversations": [chatgpt()]}).to_string().into_bytes()),
        ("export.zip", zipped(&[("user.json", "{"), ("data/conversations-001.json", &list)])),
    ];
    for (name, content) in forms {
        let found = Folder::new("conversation").with(name, content).read();
        assert_eq!(found.transcript("g1"), ["[0] user: How often?", "[1] assistant: Twice a day."]);
        assert_eq!(time_of(found.get("g1:0")), "2026-05-04T08:00:00.5Z");
        assert_eq!((found.ids().len(), found.problems.len()), (1, 0));
    }
}

#[test]
fn f23_an_export_that_breaks_off_keeps_what_came_before() {
    let found = Folder::new("conversation")
        .with("conversations.json", format!("[{}, {{\"id", chatgpt()))
        .read();
    assert_eq!(found.ids(), ["g1:0"]);
    assert!(found.problems[0].starts_with("conversations.json: skipped all after conversation 1"));
}

#[test]
fn a_claude_export_gives_blocks_or_flat_text_and_pasted_attachments() {
    let first = "00000000-0000-4000-8000-000000000000";
    let messages = json!([
        {"uuid": "1", "parent_message_uuid": first, "sender": "human", "attachments": [{"extracted_content": "Pasted log"}]},
        {"uuid": "2", "parent_message_uuid": "1", "sender": "assistant", "text": "abandoned"},
        {"uuid": "3", "parent_message_uuid": "1", "sender": "assistant", "text": "flat", "content": [{"type": "text", "text": "Block"}]},
    ]);
    let flat = json!([{"sender": "human", "text": "One"}, {"sender": "assistant", "text": "Two"}]);
    let export =
        json!([{"uuid": "c1", "chat_messages": messages}, {"uuid": "c2", "chat_messages": flat}]);
    let found = Folder::new("conversation").with("conversations.json", export.to_string()).read();
    assert_eq!(found.transcript("c1"), ["[0] user: Pasted log", "[1] assistant: Block"]);
    assert_eq!(found.transcript("c2"), ["[0] user: One", "[1] assistant: Two"]);
}

#[test]
fn a_gemini_chat_reads_the_same_as_a_record_and_as_a_log() {
    let header = json!({"sessionId": "m1", "projectHash": "h"});
    let prompt = json!({"id": "1", "type": "user", "content": [{"text": "Chart it"}]});
    let result = json!([{"functionResponse": {"response": {"error": "no ink"}}}]);
    let call = json!({"name": "run_shell_command", "args": {"command": "plot"}, "status": "error", "result": result});
    let reply = json!({"id": "2", "type": "gemini", "content": "Trying.", "toolCalls": [call]});
    let log = lines(&[
        header,
        prompt.clone(),
        json!({"id": "2", "type": "gemini", "content": "draft"}),
        reply.clone(),
        json!({"id": "3", "type": "user", "content": "undone"}),
        json!({"$rewindTo": "3"}),
        json!({"id": "4", "type": "info", "content": "noise"}),
        json!({"$set": {"summary": "Charts"}}),
    ]);
    let record = json!({"sessionId": "m1", "projectHash": "h", "summary": "Charts", "messages": [prompt, reply]});
    for (name, content) in
        [("p/chats/session-1.jsonl", log), ("p/chats/session-1.json", format!("{record:#}"))]
    {
        let found = Folder::new("conversation")
            .with("p/.project_root", "/srv/charts")
            .with(name, content)
            .read();
        assert_eq!(
            found.transcript("m1"),
            ["[0] user: Chart it", "[1] assistant: Trying.", "ran: plot", "errors: no ink"]
        );
        let span = found.get("m1:0");
        assert_eq!((span.title.as_str(), span.project.as_str()), ("Charts", "charts"));
    }
}

#[test]
fn opencode_is_read_in_both_layouts_while_its_log_is_unmerged() {
    let folder = Folder::new("conversation");
    let path = folder.path("opencode.db");
    let _running = database(
        &path,
        r#"
        PRAGMA journal_mode = WAL;
        CREATE TABLE session (id, parent_id, directory, title, time_created);
        CREATE TABLE message (id, session_id, time_created, data);
        CREATE TABLE part (id, message_id, data);
        CREATE TABLE session_message (id, session_id, type, seq, time_created, data);
        INSERT INTO session VALUES ('ses_1', NULL, '/srv/buoys', 'Buoys', 1), ('ses_2', 'ses_1', '/srv', '', 1);
        INSERT INTO message VALUES ('m1', 'ses_1', 1777881600000, '{"role": "user", "summary": {}}'),
            ('m2', 'ses_1', 1777881601000, '{"role": "assistant"}'),
            ('m3', 'ses_1', 1777881602000, '{"role": "assistant", "summary": true}');
        INSERT INTO part VALUES ('p1', 'm1', '{"type": "text", "text": "List them"}'),
            ('p2', 'm1', '{"type": "text", "text": "noise", "synthetic": true}'),
            ('p3', 'm2', '{"type": "reasoning", "text": "noise"}'),
            ('p4', 'm2', '{"type": "tool", "tool": "bash", "state": {"status": "error", "input": {"command": "ls"}, "error": "adrift"}}'),
            ('p5', 'm3', '{"type": "text", "text": "noise"}');
        INSERT INTO session_message VALUES ('m4', 'ses_2', 'user', 1, 5, '{"text": "Count them"}'),
            ('m5', 'ses_2', 'assistant', 2, 6, '{"content": [{"type": "text", "text": "Nine."}]}');
    "#,
    );
    let found = folder.read();
    assert_eq!(
        found.transcript("ses_1"),
        ["[0] user: List them", "[1] assistant:", "ran: ls", "errors: adrift"]
    );
    assert_eq!(found.transcript("ses_2"), ["[0] user: Count them", "[1] assistant: Nine."]);
    assert_eq!(time_of(found.get("ses_1:0")), "2026-05-04T08:00:00Z");
    assert_eq!(found.get("ses_2:0").tags, ["subagent"]);

    let before = folder.fingerprints();
    let _writer = database(&path, "UPDATE session SET title = 'Renamed'");
    assert_ne!(folder.fingerprints(), before);
}
