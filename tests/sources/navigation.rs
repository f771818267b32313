use serde_json::json;

use crate::{
    SESSION, fill,
    harness::{Sandbox, first_text},
};

#[tokio::test]
async fn an_agent_goes_from_a_summary_to_its_turns_and_stores_a_better_one() {
    let sandbox = Sandbox::without_model().await;
    fill(&sandbox).await;
    let mcp = sandbox.mcp(&[]).await;

    let funnel = mcp.call("summary_search", json!({"query": "leak"})).await;
    let item = &funnel["candidate_items"][0];
    let node = json!({"domain": "summary", "node_id": item["drill_node_id"], "depth": "summary"});
    let outline = mcp.call("walk", node.clone()).await;
    assert_eq!(outline["metadata"]["model"], "extractive");
    assert_eq!(mcp.call("drill_tree", node.clone()).await, outline);
    let turns =
        mcp.call("session_search", json!({"session_id": &SESSION[..8], "query": "seam"})).await;
    assert_eq!(turns["hits"][0]["messages"][1]["text"], "A seam has split near the transom.");

    let topic = json!({"title": "Split seam", "summary": "Needs caulking.", "keywords": ["hull"], "turn_start": 0, "turn_end": 1});
    let tree = json!({"namespace": item["namespace"], "item_id": item["item_id"], "summary": "Found the leak.", "topics": [topic]});
    mcp.call("put_summary", tree).await;
    assert_eq!(mcp.call("walk", node).await["children"][0]["summary_text"], "Needs caulking.");
}

#[tokio::test]
async fn the_funnel_is_the_same_over_mcp_and_in_a_shell() {
    let sandbox = Sandbox::without_model().await;
    fill(&sandbox).await;
    let request = json!({"query": "dinghy", "method": "keyword", "drill": true, "drill_top_k": 10});
    let funnel = sandbox.mcp(&[]).await.call("find", request).await;
    let keys: Vec<_> = funnel.as_object().unwrap().keys().collect();
    assert_eq!(keys, ["query", "scope", "stage1_hits", "candidate_items", "drilled"]);
    let drilled: Vec<_> = funnel["drilled"].as_object().unwrap().keys().collect();
    assert_eq!(
        drilled,
        [SESSION, "docs:port/fleet", "parts.test", "project:refit:desc", "task_note:t1"]
    );

    let command = ["find", "dinghy", "--method", "keyword", "--drill", "--drill-top-k", "10"];
    assert_eq!(sandbox.json(&command).await, funnel);
    let listing = sandbox.ok(&command).await;
    assert_eq!(listing.matches("1 assistant  A seam has split").count(), 1, "{listing}");
    assert!(listing.contains("port/fleet.md:5"), "{listing}");
}

#[tokio::test]
async fn documents_are_browsed_and_hits_are_read_as_markdown() {
    let sandbox = Sandbox::without_model().await;
    fill(&sandbox).await;
    let mcp = sandbox.mcp(&[]).await;
    let index = mcp.call("agent_docs", json!({})).await;
    assert_eq!(
        (&index["count"], &index["results"][0]["children"]),
        (&json!(2), &json!(["port/oars"]))
    );
    let result = mcp.result("context_search", json!({"query": "dinghy", "source": "chrome"})).await;
    let markdown = first_text(&result);
    assert!(
        markdown.contains("\n### [page] Dinghy parts\n")
            && markdown.contains("https://parts.test/")
    );

    let cases = [
        ("walk", json!({"domain": "files", "node_id": "x"}), "summary, knowledge"),
        (
            "walk",
            json!({"domain": "summary", "node_id": "x", "depth": "deep"}),
            "index, summary, full",
        ),
        ("agent_docs", json!({"recursive": "yes"}), "default, all, none"),
        ("agent_docs", json!({"path": "fleet"}), "port/fleet"),
        ("session_search", json!({"session_id": SESSION, "query": ""}), "query must not be empty"),
    ];
    for (tool, arguments, expected) in cases {
        let error = mcp.error(tool, arguments).await.to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[tokio::test]
async fn a_limited_client_cannot_navigate_into_other_sources_or_write() {
    let sandbox = Sandbox::without_model().await;
    fill(&sandbox).await;
    let mcp = sandbox.mcp(&["--sources", "docs", "--read-only"]).await;
    let funnel = mcp.call("find", json!({"query": "dinghy", "drill": true})).await;
    assert_eq!(
        funnel["drilled"].as_object().unwrap().keys().collect::<Vec<_>>(),
        ["docs:port/fleet"]
    );
    let error = mcp.error("session_search", json!({"session_id": SESSION, "query": "seam"})).await;
    assert_eq!(error["error"], "permission_denied");
    let tools = mcp.0.list_all_tools().await.unwrap();
    assert!(
        tools.iter().any(|tool| tool.name == "walk")
            && tools.iter().all(|tool| tool.name != "put_summary")
    );
}
