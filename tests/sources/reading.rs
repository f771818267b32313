use std::{collections::BTreeSet, fs};

use serde_json::{Value, json};

use crate::{
    SESSION, fill,
    harness::{Outcome, Sandbox, doc_ids},
    transcript,
};

const SOURCES: [&str; 6] = ["chrome", "conversation", "docs", "projects", "summary", "task_note"];

fn sources_of(hits: &Value) -> Vec<&str> {
    let sources = hits.as_array().unwrap().iter().map(|hit| hit["source"].as_str().unwrap());
    sources.collect::<BTreeSet<_>>().into_iter().collect()
}

#[tokio::test]
async fn f27_every_source_is_found_opened_and_aged_by_its_own_time() {
    let sandbox = Sandbox::without_model().await;
    fill(&sandbox).await;
    let mcp = sandbox.mcp(&[]).await;
    let hits = mcp
        .call("find", json!({"query": "dinghy", "after": "2024-05-04", "before": "2024-05-05"}))
        .await;
    assert_eq!(sources_of(&hits), SOURCES);
    for hit in hits.as_array().unwrap() {
        assert_eq!(hit["recency_weight"], 0.15, "{hit}");
        let document = mcp.call("get_document", json!({"doc_id": hit["doc_id"]})).await;
        assert!(
            document["text"].as_str().unwrap().contains(hit["passage"]["text"].as_str().unwrap())
        );
    }
    assert_eq!(doc_ids(&sandbox.json(&["find", "dinghy"]).await), doc_ids(&hits));
    assert!(sandbox.ok(&["find", "dentist"]).await.starts_with("vault/list.md:3 "));
}

#[tokio::test]
async fn f28_semantic_search_with_no_source_covers_every_source() {
    let sandbox = Sandbox::new().await;
    fill(&sandbox).await;
    let mcp = sandbox.mcp(&[]).await;
    let hits = mcp.call("find", json!({"query": "a small boat", "method": "semantic"})).await;
    assert_eq!(sources_of(&hits), SOURCES);
    let hits = mcp
        .call(
            "find",
            json!({"query": "settle a bill from having teeth fixed", "method": "semantic"}),
        )
        .await;
    assert_eq!(hits[0]["doc_id"], "task_note:t1");
    assert_eq!(hits[0]["projection_scores"], json!({"line": 1.0}));
}

#[tokio::test]
async fn f23_bad_files_and_lines_are_reported_and_the_rest_is_indexed() {
    let sandbox = Sandbox::without_model().await;
    sandbox.write("port/a.md", "\u{FEFF}---\r\ntags: [2024]\r\n---\r\nbollard");
    sandbox.write("port/b.pdf", "%PDF-1.7 cut short");
    let cut = transcript(&["bollard HALF"]).replace("HALF", r"\ud83d");
    sandbox.write("chats/s1.jsonl", format!("{{broken\n{cut}"));
    sandbox.ok(&["index", "port"]).await;
    sandbox.ok(&["index", "chats", "--source", "conversation"]).await;
    let found = doc_ids(&sandbox.json(&["find", "bollard"]).await);
    assert!(found.contains(&"docs:port/a".into()) && found.contains(&"s1:0".into()), "{found:?}");
    let status = sandbox.json(&["status"]).await.to_string();
    assert!(status.contains("not a readable PDF") && status.contains("skipped line 1"), "{status}");
}

#[tokio::test]
async fn f26_injected_text_and_credentials_are_never_stored_and_subagents_are_marked() {
    let sandbox = Sandbox::without_model().await;
    let prompt = "<system-reminder>flotsam</system-reminder>Try ftp://crew:jetsam@dock.test";
    sandbox.write("chats/s1.jsonl", transcript(&[prompt]));
    sandbox.write("chats/s1/subagents/agent-7f.jsonl", transcript(&["Sound the estuary"]));
    sandbox.ok(&["index", "chats", "--source", "conversation"]).await;
    for word in ["flotsam", "jetsam"] {
        assert_eq!(sandbox.json(&["find", word, "--method", "substring"]).await, json!([]));
    }
    assert_eq!(
        sandbox.json(&["get", "s1:0"]).await["text"],
        "[0] user:\nTry ftp://crew:[redacted]@dock.test"
    );
    let hits = sandbox.json(&["find", "estuary", "--source", "conversation"]).await;
    assert_eq!(hits[0]["metadata"]["is_subagent"], true);
}

#[tokio::test]
async fn f17_pages_with_similar_addresses_are_distinct_and_a_site_is_a_scope() {
    let sandbox = Sandbox::without_model().await;
    let urls = ["https://port.test/a/b", "https://port.test/a_b", "https://sea.test/a/b"];
    let pages = urls.map(|url| json!({"name": "Tides", "url": url}));
    sandbox
        .write("browser/Bookmarks", json!({"roots": {"other": {"children": pages}}}).to_string());
    sandbox.ok(&["index", "browser", "--source", "chrome"]).await;
    let hits = sandbox.json(&["find", "tides", "--scope", "port.test"]).await;
    assert_eq!(doc_ids(&hits), ["port.test/a/b", "port.test/a_b"]);
}

#[tokio::test]
async fn usual_places_are_read_only_on_request_and_an_expired_transcript_stays() {
    let sandbox = Sandbox::without_model().await;
    let file = sandbox.write(&format!("home/projects/p/{SESSION}.jsonl"), transcript(&["bilge"]));
    let run = async |arguments: &[&str]| {
        let homes = ["CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "XDG_DATA_HOME"];
        let outcome = Outcome::of(
            sandbox.command(arguments).envs(homes.map(|name| (name, sandbox.path("home")))),
        )
        .await;
        assert_eq!(outcome.code, 0, "{}", outcome.stderr);
        outcome.stdout
    };
    assert_eq!(run(&["find", "bilge"]).await, "No hits.\n");
    run(&["index", "--source", "conversation"]).await;
    fs::remove_file(file).unwrap();
    run(&["index"]).await;
    assert!(run(&["find", "bilge", "--source", "conversation"]).await.starts_with(SESSION));
}
