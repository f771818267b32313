use serde_json::{Value, json};

use crate::support::{Library, attempt, call, each, transcript};

async fn library() -> Library {
    let session = transcript(&[
        "Why does the gasket leak?",
        "It is worn.",
        "And now?",
        "Wait.",
        "Order a gasket",
        "Done.",
    ]);
    let section = |name| {
        format!("# {name}\n\n{} The gasket of the {name}.\n\n", "Check it daily. ".repeat(50))
    };
    let manual = ["pump", "valve", "hatch", "tank", "boiler"].map(section).concat();
    Library::of(&[
        ("chats/s1.jsonl", &session),
        ("port/manual.md", &manual),
        ("vault/a.md", "- [ ] Buy a gasket 🆔 t1"),
    ])
    .await
}

#[tokio::test]
async fn f18_with_no_source_the_funnel_covers_and_drills_every_source() {
    let reply =
        call!(library().await, find, {"query": "gasket", "method": "keyword", "drill": true});
    let funnel = &reply["funnel"];
    let mut namespaces: Vec<String> =
        serde_json::from_value(each(&funnel["candidate_items"], "namespace")).unwrap();
    namespaces.sort();
    assert_eq!(namespaces, ["conversation", "conversation_session", "docs", "task_note"]);
    let drilled: Vec<_> = funnel["drilled"].as_object().unwrap().keys().collect();
    assert_eq!(drilled, ["docs:port/manual", "s1", "task_note:t1"]);
    assert_eq!(funnel["drilled"]["task_note:t1"]["hits"][0]["passage"]["text"], "Buy a gasket");
    assert_eq!((&funnel["query"], funnel.get("scope")), (&json!("gasket"), Some(&Value::Null)));
}

#[tokio::test]
async fn f18_an_empty_source_is_reported_as_such() {
    let empty = Library::of(&[]).await;
    let reply = call!(empty, summary_search, {"query": "gasket", "method": "keyword"});
    assert_eq!(
        reply["warnings"],
        json!(["The source 'summary' is empty: nothing is indexed for it."])
    );
    assert_eq!((&reply["stage1_hits"], &reply["drilled"]), (&json!([]), &json!({})));
    let reply = call!(empty, find, {"query": "gasket", "method": "keyword", "drill": true});
    assert!(reply["warnings"][0].as_str().unwrap().starts_with("Every source is empty"));
}

#[tokio::test]
async fn f19_the_spans_of_a_session_are_one_candidate_that_can_be_opened() {
    let library = library().await;
    let reply = call!(library, find, {"query": "gasket", "source": "conversation", "drill": true, "drill_per_item_top_k": 1});
    let funnel = &reply["funnel"];
    assert_eq!(each(&funnel["stage1_hits"], "item_id"), json!(["s1", "s1"]));
    let [candidate] = funnel["candidate_items"].as_array().unwrap().as_slice() else {
        panic!("{funnel}")
    };
    assert_eq!(
        (&candidate["n_hits"], &candidate["top_titles"]),
        (&json!(2), &json!(["Why does the gasket leak?"]))
    );
    assert_eq!(funnel["drilled"]["s1"]["hits"].as_array().unwrap().len(), 1);
    let root = call!(library, walk, {"domain": "summary", "node_id": candidate["drill_node_id"]});
    assert_eq!(root["summary_text"], "Why does the gasket leak?");
    assert_eq!(
        call!(library, get_document, {"doc_id": candidate["doc_id"]})["source"],
        "conversation"
    );
}

#[tokio::test]
async fn a_document_is_drilled_into_more_passages_than_a_hit_shows() {
    let library = library().await;
    for count in [2, 5] {
        let reply = call!(library, find, {"query": "gasket", "source": "docs", "drill": true, "drill_per_item_top_k": count});
        let passages = each(&reply["funnel"]["drilled"]["docs:port/manual"]["hits"], "passage");
        let texts = each(&passages, "text");
        assert_eq!(
            texts
                .as_array()
                .unwrap()
                .iter()
                .filter(|text| text.as_str().unwrap().contains("gasket"))
                .count(),
            count
        );
        assert_eq!(reply["funnel"]["stage1_hits"][0]["drill_node_id"], "port/manual");
    }
}

#[tokio::test]
async fn only_the_first_candidates_are_drilled_and_breadth_is_checked() {
    let library = library().await;
    let reply = call!(library, find, {"query": "gasket", "drill": true, "drill_top_k": 1});
    assert_eq!(reply["funnel"]["drilled"].as_object().unwrap().len(), 1);
    assert_eq!(reply["funnel"]["candidate_items"].as_array().unwrap().len(), 4);
    let error =
        attempt!(library, find, {"query": "gasket", "drill": true, "drill_top_k": -1}).unwrap_err();
    assert_eq!(error.message, "drill_top_k must be between 1 and 50, but is -1");
}

#[tokio::test]
async fn a_caller_sees_only_its_sources_through_every_tool() {
    let mut library = library().await;
    library.sources = vec!["summary".into()];
    let reply = call!(library, summary_search, {"query": "gasket", "drill": true});
    assert_eq!(reply["drilled"], json!({"s1": null}));
    let markdown = call!(library, context_search, {"query": "gasket"})["markdown"].to_string();
    assert!(
        markdown.contains("[summary]")
            && !markdown.contains("manual")
            && !markdown.contains("s1:0")
    );

    library.sources = vec!["task_note".into()];
    let refusals = [
        attempt!(library, summary_search, {"query": "gasket"}),
        attempt!(library, session_search, {"session_id": "s1", "query": "gasket"}),
        attempt!(library, walk, {"domain": "summary", "node_id": "conversation_session"}),
        attempt!(library, walk, {"domain": "knowledge", "node_id": "port/manual"}),
        attempt!(library, agent_docs, {}),
        attempt!(library, put_summary, {"namespace": "n", "item_id": "i", "summary": "s"}),
    ];
    assert_eq!(refusals.map(|it| it.unwrap_err().kind.name()), ["permission_denied"; 6]);
}

#[tokio::test]
async fn f25_markdown_names_a_page_by_title_and_url_and_keeps_its_text_as_text() {
    let page = json!({"name": "Gasket ![x](y) <img>", "url": "https://parts.test/seals"});
    let library = library().await;
    library
        .save(&[(
            "browser/Bookmarks",
            &json!({"roots": {"other": {"children": [page]}}}).to_string(),
        )])
        .await;
    let markdown = async |source| {
        let reply = call!(library, context_search, {"query": "gasket", "method": "keyword", "source": source, "top_k": 1});
        reply["markdown"].as_str().unwrap().to_owned()
    };
    assert_eq!(
        markdown("chrome").await.lines().collect::<Vec<_>>(),
        [
            "1 result (keyword).",
            "",
            r"### [page] Gasket ![x]\(y) \<img>",
            "Score 1.0000, bm25 1.00, recency 1.00",
            "doc_id: parts.test/seals",
            "URL: https://parts.test/seals",
            r"> Gasket ![x]\(y) \<img> (parts.test)",
        ]
    );
    assert!(markdown("conversation").await.contains("### [ferry] s1: Why does"));
    assert!(markdown("task_note").await.contains("### [task] t1 (open): Buy a gasket"));
    let manual = markdown("docs").await;
    assert!(
        manual.contains("### [system] port/manual") && manual.contains("The gasket of the"),
        "{manual}"
    );
    let none = call!(library, context_search, {"query": "zzz", "method": "substring"});
    assert_eq!(none["markdown"], "No results (substring).");
}
