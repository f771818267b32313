//! Transcripts grow, age, expire and are exported twice.

use std::{
    fs::{self, File},
    time::{Duration, SystemTime},
};

use dossier_proto::time;
use serde_json::json;

use crate::{
    SESSION,
    harness::{Sandbox, doc_ids},
    transcript,
};

async fn spans_with(sandbox: &Sandbox, word: &str) -> Vec<String> {
    let arguments = ["find", word, "--method", "keyword", "--source", "conversation"];
    doc_ids(&sandbox.json(&arguments).await)
}

#[tokio::test]
async fn a_growing_transcript_stores_only_its_end() {
    let sandbox = Sandbox::without_model().await;
    let file = format!("chats/{SESSION}.jsonl");
    let turns: Vec<String> =
        (0..402).map(|turn| format!("Plank {turn} of the hull is sound.")).collect();
    let mut turns: Vec<&str> = turns.iter().map(String::as_str).collect();
    sandbox.write(&file, transcript(&turns));
    sandbox.ok(&["index", "chats", "--source", "conversation"]).await;
    let position = async || sandbox.json(&["status"]).await["position"].as_i64().unwrap();
    let before = position().await;

    turns.extend(["And the keelson?", "Rotten."]);
    sandbox.write(&file, transcript(&turns));
    sandbox.ok(&["index"]).await;
    assert_eq!(spans_with(&sandbox, "keelson").await, [format!("{SESSION}:100")]);
    // The last span, the last topic and the root, of more than a hundred documents.
    assert!(before > 100 && position().await - before <= 3);
}

#[tokio::test]
async fn f24_old_and_expired_transcripts_survive_a_forced_scan_and_a_lost_index() {
    let sandbox = Sandbox::without_model().await;
    let old = sandbox.write("chats/old.jsonl", transcript(&["bilge"]));
    let last_year = SystemTime::now() - Duration::from_secs(365 * 86_400);
    File::options().write(true).open(old).unwrap().set_modified(last_year).unwrap();
    let expired = sandbox.write("chats/expired.jsonl", transcript(&["bilge"]));
    sandbox.ok(&["index", "chats", "--source", "conversation"]).await;
    fs::remove_file(expired).unwrap();

    let mcp = sandbox.mcp(&[]).await;
    assert_eq!(mcp.call("ir_index", json!({"force": true})).await["items_changed"], 1);
    assert_eq!(mcp.call("ir_index", json!({"force": true, "days": 30})).await["items_skipped"], 1);
    sandbox.ok(&["stop"]).await;
    fs::remove_dir_all(sandbox.data_dir.join("index")).unwrap();
    assert_eq!(spans_with(&sandbox, "bilge").await, ["expired:0", "old:0"]);
}

#[tokio::test]
async fn f22_expired_transcripts_go_if_the_setting_says_so() {
    let sandbox =
        Sandbox::with_config("model = './no-model'\nkeep_expired_transcripts = false").await;
    let file = sandbox.write("chats/one.jsonl", transcript(&["bilge"]));
    sandbox.ok(&["index", "chats", "--source", "conversation"]).await;
    assert_eq!(spans_with(&sandbox, "bilge").await, ["one:0"]);
    fs::remove_file(file).unwrap();
    sandbox.ok(&["index"]).await;
    assert!(doc_ids(&sandbox.json(&["find", "bilge"]).await).is_empty());
}

#[tokio::test]
async fn an_earlier_copy_of_a_session_never_replaces_a_later_one() {
    let sandbox = Sandbox::without_model().await;
    sandbox.write("later/one.jsonl", transcript(&["bilge", "pump it", "and the mast"]));
    sandbox.write("earlier/one.jsonl", transcript(&["bilge"]));
    for root in ["later", "earlier"] {
        sandbox.ok(&["index", root, "--source", "conversation"]).await;
    }
    assert_eq!(spans_with(&sandbox, "mast").await, ["one:0"]);
}

#[tokio::test]
async fn the_session_being_written_takes_one_place_unless_it_is_the_scope() {
    let sandbox = Sandbox::without_model().await;
    let turns = transcript(&["bilge"; 12]);
    sandbox.write(
        "chats/live.jsonl",
        turns.replace("2024-05-04T08:00:00Z", &time::format(time::now())),
    );
    sandbox.write("chats/past.jsonl", turns);
    sandbox.ok(&["index", "chats", "--source", "conversation"]).await;
    assert_eq!(spans_with(&sandbox, "bilge").await, ["live:0", "past:0", "past:1", "past:2"]);
    let scoped = sandbox.json(&["find", "bilge", "--scope", "live:"]).await;
    assert_eq!(doc_ids(&scoped).len(), 3);
}
