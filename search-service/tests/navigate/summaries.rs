use serde_json::{Value, json};

use crate::support::{Library, attempt, call, each, transcript};

async fn put(library: &Library, namespace: &str, item_id: &str) -> Value {
    let topics = json!([
        {"title": "Ballast", "summary": format!("Trim of {item_id}."), "keywords": ["keel"], "turn_start": 0, "turn_end": 1},
        {"summary": "Untitled\nremarks."},
    ]);
    call!(library, put_summary, {"namespace": namespace, "item_id": item_id, "summary": "On ballast.", "topics": topics, "model": "m"})
}

#[tokio::test]
async fn f12_a_namespace_is_a_scope_with_or_without_its_colon() {
    let library = Library::of(&[]).await;
    for (namespace, item_id) in [("log", "a"), ("log", "a2"), ("logbook", "a")] {
        put(&library, namespace, item_id).await;
    }
    for (scope, items) in [
        ("log", json!(["a2", "a"])),
        ("log:", json!(["a2", "a"])),
        ("log:a", json!(["a"])),
        ("log:a:", json!(["a"])),
    ] {
        let reply = call!(library, summary_search, {"query": "keel", "scope": scope});
        assert_eq!(
            (each(&reply["candidate_items"], "item_id"), &reply["scope"]),
            (items, &json!(scope))
        );
    }
}

#[tokio::test]
async fn a_summary_hit_names_its_node_and_drills_into_its_session() {
    let library =
        Library::of(&[("chats/s1.jsonl", &transcript(&["Is the keel sound?", "It is."]))]).await;
    put(&library, "conversation_session", "s1").await;
    put(&library, "log", "other").await;
    let reply = call!(library, summary_search, {"query": "keel s1", "drill": true});
    let hit = &reply["stage1_hits"][0];
    let keys = ["doc_id", "drill_node_id", "level", "summary", "source_ref", "model"];
    assert_eq!(
        json!(keys.map(|key| &hit[key])),
        json!(["conversation_session:s1:n1", "conversation_session:s1#n1", 1, "Ballast: Trim of s1.", {"span_start": 0, "span_end": 1}, "m"])
    );
    assert_eq!(
        each(&reply["candidate_items"], "drill_node_id"),
        json!(["conversation_session:s1", "log:other"])
    );
    assert_eq!(reply["drilled"]["s1"]["hits"][0]["messages"][1]["text"], "It is.");
    assert_eq!(reply["drilled"].get("other"), Some(&Value::Null));

    let scoped = call!(library, summary_search, {"query": "keel", "drill": true, "scope": "conversation_session"});
    assert_eq!(each(&scoped["drilled"]["s1"]["hits"], "doc_id"), json!(["s1:0"]));
    assert_eq!(call!(library, summary_search, {"query": "keel"})["drilled"], json!({}));
}

#[tokio::test]
async fn each_depth_of_a_walk_adds_text() {
    let library = Library::of(&[]).await;
    put(&library, "log", "a").await;
    let index = call!(library, walk, {"domain": "summary", "node_id": "log:a#n0"});
    assert_eq!(
        json!([index["title"], index["depth"], index["parent_id"], index["summary_text"]]),
        json!(["log:a", "index", "log", "On ballast."])
    );
    assert_eq!(
        (index.get("full_text"), &index["metadata"]["status"]),
        (Some(&Value::Null), &json!("ok"))
    );
    assert_eq!(
        index["children"],
        json!([
            {"node_id": "log:a#n1", "title": "Ballast", "summary_text": null},
            {"node_id": "log:a#n2", "title": "Untitled\nremarks.", "summary_text": null},
        ])
    );
    let full = call!(library, walk, {"domain": "summary", "node_id": "log:a", "depth": "full"});
    assert_eq!(
        full["full_text"],
        "On ballast.\n\n  # Ballast\n  Trim of a.\n\n  Untitled\n  remarks."
    );
    let topic = call!(library, walk, {"domain": "summary", "node_id": "log:a#n1", "depth": "full"});
    assert_eq!(
        json!([topic["full_text"], topic["parent_id"], topic["children"]]),
        json!(["# Ballast\nTrim of a.", "log:a", []])
    );
}

#[tokio::test]
async fn f21_every_id_that_a_search_returns_walks_to_its_own_node() {
    let library = Library::of(&[]).await;
    let items = ["a", "a#n1", "a:n1", "pr#7", "x:y"];
    for item_id in items {
        put(&library, "log", item_id).await;
    }
    let reply = call!(library, summary_search, {"query": "ballast", "top_k": 20});
    let hits = reply["stage1_hits"].as_array().unwrap();
    assert_eq!(hits.len(), 2 * items.len());
    for (hit, key) in hits.iter().flat_map(|hit| [(hit, "doc_id"), (hit, "drill_node_id")]) {
        let node = call!(library, walk, {"domain": "summary", "node_id": hit[key]});
        assert_eq!(
            (&node["metadata"]["doc_id"], &node["node_id"]),
            (&hit["doc_id"], &hit["drill_node_id"])
        );
    }
}

#[tokio::test]
async fn a_malformed_id_and_a_missing_node_are_different_errors() {
    let library = Library::of(&[]).await;
    put(&library, "log", "a").await;
    let malformed =
        ["", ":a", "log:", "log#n1", "log:a#x", "log:a#n"].map(|id| (id, "validation_error"));
    for (id, kind) in
        malformed.into_iter().chain([("log:b", "not_found"), ("log:a#n3", "not_found")])
    {
        assert_eq!(
            attempt!(library, walk, {"domain": "summary", "node_id": id}).unwrap_err().kind.name(),
            kind,
            "{id}"
        );
    }
    let unknown = call!(library, walk, {"domain": "summary", "node_id": "nothing"});
    assert_eq!((&unknown["children"], &unknown["metadata"]["item_count"]), (&json!([]), &json!(0)));
}

#[tokio::test]
async fn a_namespace_lists_all_its_items_newest_first_in_pages() {
    let names: Vec<String> = (0..120).map(|number| format!("chats/s{number:03}.jsonl")).collect();
    let (short, long) = (transcript(&["Early"]), transcript(&["Late", "Later"]));
    let files: Vec<_> = names
        .iter()
        .map(|name| (name.as_str(), if name.contains("077") { &*long } else { &*short }))
        .collect();
    let library = Library::of(&files).await;
    let first = call!(library, walk, {"domain": "summary", "node_id": "conversation_session", "depth": "summary"});
    assert_eq!(
        (&first["children"][0]["summary_text"], &first["metadata"]["item_count"]),
        (&json!("Late"), &json!(120))
    );
    let rest = call!(library, walk, {"domain": "summary", "node_id": "conversation_session", "page_token": first["next_page_token"]});
    assert_eq!(
        (rest["children"].as_array().unwrap().len(), rest.get("next_page_token")),
        (20, None)
    );
    assert_eq!(rest["children"][19]["node_id"], "conversation_session:s119");
}

#[tokio::test]
async fn a_stored_tree_replaces_the_earlier_one_and_extraction_never_replaces_it() {
    let library = Library::of(&[("chats/s1.jsonl", &transcript(&["Paint the hull"; 50]))]).await;
    let walk =
        async || call!(library, walk, {"domain": "summary", "node_id": "conversation_session:s1"});
    assert_eq!(
        (walk().await["children"].as_array().unwrap().len(), &walk().await["metadata"]["model"]),
        (3, &json!("extractive"))
    );
    call!(library, put_summary, {"namespace": "conversation_session", "item_id": "s1", "summary": "Mine."});
    library.save(&[("chats/s1.jsonl", &transcript(&["Paint the deck"; 90]))]).await;
    assert_eq!(
        (&walk().await["summary_text"], &walk().await["children"]),
        (&json!("Mine."), &json!([]))
    );
    assert_eq!(call!(library, summary_search, {"query": "paint"})["stage1_hits"], json!([]));
    let in_project = call!(library, find, {"query": "mine", "project": "ferry"});
    assert_eq!(each(&in_project["hits"], "doc_id"), json!(["conversation_session:s1:n0"]));
}

#[tokio::test]
async fn a_faulty_tree_is_refused_whole_and_a_doubtful_one_is_flagged() {
    let library = Library::of(&[]).await;
    call!(library, put_document, {"id": "a:n0", "text": "A clip."});
    let cases = [
        ("a:b", json!([]), "namespace must not hold ':' or '#'"),
        ("log", json!([{"summary": " "}]), "topics[0].summary must not be empty"),
        (
            "log",
            json!([{"summary": "s", "turn_start": 4, "turn_end": 3}]),
            "topics[0].turn_end must be 4 or more, but is 3",
        ),
        (
            "log",
            json!([{"summary": "s", "turn_end": 3}]),
            "topics[0] has only one of turn_start and turn_end",
        ),
        ("clip", json!([]), "The doc_id 'clip:a:n0' belongs to a document that is no summary"),
    ];
    for (namespace, topics, message) in cases {
        let outcome = attempt!(library, put_summary, {"namespace": namespace, "item_id": "a", "summary": "Refused.", "topics": topics});
        assert_eq!(outcome.unwrap_err().message, message);
    }
    assert_eq!(call!(library, find, {"query": "refused"})["hits"], json!([]));
    let orphan = put(&library, "conversation_session", "7c1e").await;
    assert!(orphan["warnings"][0].as_str().unwrap().starts_with("No indexed session"));
}

#[tokio::test]
async fn a_stored_tree_is_redacted() {
    let library = Library::of(&[]).await;
    let url = "ftp://crew:sesame@dock.test";
    let topics = json!([{"title": url, "summary": url, "keywords": [url]}]);
    call!(library, put_summary, {"namespace": "log", "item_id": "a", "summary": url, "topics": topics});
    let found = call!(library, find, {"query": "dock"}).to_string();
    assert!(found.contains("crew:[redacted]@") && !found.contains("sesame"));
}
