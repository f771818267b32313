use serde_json::json;

use crate::support::{Library, attempt, call, each, transcript};

async fn library() -> Library {
    let long =
        transcript(&["Hello", "$ winch --slow", "Again", "$ winch", "Is the anchor up?", "Yes."]);
    let other = transcript(&["The anchor, the anchor and the capstan"]);
    Library::of(&[("chats/a_b.jsonl", &long), ("chats/a_b2.jsonl", &other)]).await
}

#[tokio::test]
async fn f20_only_that_sessions_spans_come_back_with_their_turns() {
    let library = library().await;
    let reply = call!(library, session_search, {"session_id": "a_b", "query": "anchor", "method": " Keyword"});
    assert_eq!(
        (each(&reply["hits"], "span_index"), &reply["method"]),
        (json!([1]), &json!("keyword"))
    );
    assert_eq!(reply["hits"][0]["turn_range"], json!([4, 6]));
    assert_eq!(
        reply["hits"][0]["messages"],
        json!([
            {"index": 4, "role": "user", "text": "Is the anchor up?", "tools": [], "timestamp": "2026-05-04T09:40:00Z"},
            {"index": 5, "role": "assistant", "text": "Yes.", "tools": [], "timestamp": "2026-05-04T10:05:00Z"},
        ])
    );
    assert_eq!((reply.get("warning"), reply["hits"][0].get("passage")), (None, None));
    assert_eq!(
        call!(library, session_search, {"session_id": "a_b", "query": "capstan"})["hits"],
        json!([])
    );
}

#[tokio::test]
async fn a_reply_describes_the_whole_session_and_shows_a_command_that_matched() {
    let reply = call!(library().await, session_search, {"session_id": "a_b", "query": "--slow", "method": "substring"});
    let facts = ["message_count", "duration", "tools_summary", "cwd", "harness_id", "end_time"];
    assert_eq!(
        json!(facts.map(|key| &reply["metadata"][key])),
        json!([6, "2h 5m", {"Bash": 2}, "/srv/ferry", "claudecode", "2026-05-04T10:05:00Z"])
    );
    assert_eq!(reply["hits"][0]["passage"]["text"], "winch --slow");
}

#[tokio::test]
async fn a_session_is_named_by_its_id_or_a_unique_start() {
    let library = library().await;
    let search =
        async |id: &str| attempt!(library, session_search, {"session_id": id, "query": "anchor"});
    for id in ["a_b", "a_b:", "a_b:1"] {
        assert_eq!(search(id).await.unwrap()["metadata"]["session_id"], "a_b");
    }
    assert_eq!(
        search("a_").await.unwrap_err().message,
        "2 sessions start with 'a_', such as a_b2, a_b"
    );
    assert_eq!(search("axb").await.unwrap_err().kind.name(), "not_found");
    assert_eq!(search(" ").await.unwrap_err().message, "session_id must not be empty");
    library.save(&[("chats/7c1e0a52-99.jsonl", &transcript(&["anchor"]))]).await;
    assert_eq!(search("7c1e").await.unwrap()["metadata"]["duration"], "0s");
}

#[tokio::test]
async fn a_reply_is_bounded_and_says_how_to_go_on() {
    let huge = format!("{}anchor", "chain é ".repeat(8_000));
    let turns = [[huge.as_str(), "Short.", &huge, "Short."].as_slice(), &["anchor"; 200]].concat();
    let library = Library::of(&[("chats/s1.jsonl", &transcript(&turns))]).await;

    let reply = call!(library, session_search, {"session_id": "s1", "query": "chain anchor", "method": "keyword", "top_k": 200});
    assert!(reply.to_string().len() < 50_000, "{}", reply.to_string().len());
    let messages = &reply["hits"][0]["messages"];
    assert_eq!(each(messages, "truncated"), json!([true, null, true, null]));
    let warning = reply["warning"].as_str().unwrap();
    assert!(warning.contains("of 51 spans fit") && warning.contains("get_document"), "{warning}");
}
