//! Reports through the built binary: over MCP, and from a shell.

#[path = "../harness/mod.rs"]
mod harness;

mod commands;
mod editing;
mod evidence;
mod files;
mod schemas;
mod searching;

use serde_json::{Value, json};

use self::harness::{Mcp, Sandbox};

const CHART: &str = r#"<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>"#;

async fn start() -> (Sandbox, Mcp) {
    let sandbox = Sandbox::without_model().await;
    let mcp = sandbox.mcp(&[]).await;
    (sandbox, mcp)
}

/// The id of a new report, "Orchard", with the insight `i` in the section `a`.
async fn orchard(mcp: &Mcp) -> String {
    let insight = json!({"insight_id": "i", "summary": "Sales rose", "importance": 6, "citations": [{"execution_id": "run"}]});
    let section = json!({"section_id": "a", "title": "Sales", "content": "Sales were 40.", "insights": [insight]});
    let made =
        mcp.call("create_report", json!({"title": "Orchard", "initial_sections": [section]})).await;
    made["report_id"].as_str().unwrap().to_owned()
}

async fn evolve(mcp: &Mcp, selector: &str, changes: Value) -> Value {
    mcp.call("evolve_report", json!({"report_selector": selector, "proposed_changes": changes}))
        .await
}

/// One key of each object of a list.
fn column(rows: &Value, key: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

/// Sorted, with spaces between them.
fn keys(object: &Value) -> String {
    let mut keys: Vec<&str> = object.as_object().unwrap().keys().map(String::as_str).collect();
    keys.sort_unstable();
    keys.join(" ")
}

async fn resource(mcp: &Mcp, uri: &str) -> String {
    let result =
        mcp.0.read_resource(rmcp::model::ReadResourceRequestParams::new(uri)).await.unwrap();
    json!(result.contents[0])["text"].as_str().unwrap().to_owned()
}
