//! `search_report`, as its users' prompts call it.

use serde_json::{Value, json};

use crate::{
    harness::{Mcp, Sandbox},
    *,
};

const ALL_FIELDS: &str = "created_at path report_id status tags title updated_at";

async fn start_with_reports() -> (Sandbox, Mcp) {
    let (sandbox, mcp) = start().await;
    for (title, tags) in [
        ("Q1 Revenue Figures", json!(["q1", "revenue", "finance"])),
        ("Q1 Sales Analysis", json!(["q1", "sales", "quarterly", "analysis"])),
        ("Q1 Network Analysis", json!(["q1", "2025", "network"])),
        ("2025 q1 Leftovers", json!(["q1"])),
    ] {
        mcp.call("create_report", json!({"title": title, "tags": tags})).await;
    }
    evolve(&mcp, "Leftovers", json!({"status_change": "archived"})).await;
    (sandbox, mcp)
}

#[tokio::test]
async fn each_filter_finds_its_reports_with_exactly_the_fields_asked_for() {
    let (_sandbox, mcp) = start_with_reports().await;
    let all = mcp.call("search_report", json!({"status": null})).await;
    let ids = column(&all["reports"], "report_id");
    // Positions in `ids`, which is newest first.
    let (leftovers, network, sales, revenue) = (0, 1, 2, 3);
    for (arguments, expected) in [
        (json!({"title": "Q1 Analysis"}), vec![network, sales]),
        (json!({"title": "Q1 Analysis", "fields": ["report_id", "title"]}), vec![network, sales]),
        (
            json!({"tags": ["q1", "revenue"], "fields": ["report_id", "title", "tags", "updated_at"]}),
            vec![revenue],
        ),
        (
            json!({"report_id": ids[network], "fields": ["report_id", "title", "status"]}),
            vec![network],
        ),
        (
            json!({"status": "active", "fields": ["report_id"], "limit": 50}),
            vec![network, sales, revenue],
        ),
        (
            json!({"title": "Q1", "status": null, "fields": []}),
            vec![leftovers, network, sales, revenue],
        ),
        (json!({"title": "revenue"}), vec![revenue]),
        (json!({"title": "Q1 Sales", "fields": ["report_id"]}), vec![sales]),
        (
            json!({"tags": ["q1"], "fields": ["report_id", "title", "updated_at", "status"]}),
            vec![network, sales, revenue],
        ),
        (
            json!({"tags": ["quarterly", "analysis"], "fields": ["report_id", "title"], "limit": 10}),
            vec![sales],
        ),
        (json!({"tags": ["q1", "2025"]}), vec![network]),
        (
            json!({"status": "archived", "fields": ["report_id", "title", "updated_at"]}),
            vec![leftovers],
        ),
        (json!({"title": "walnuts"}), vec![]),
    ] {
        let reply = mcp.call("search_report", arguments.clone()).await;
        let expected_ids: Value = expected.iter().map(|&at| ids[at].clone()).collect();
        assert_eq!(column(&reply["reports"], "report_id"), expected_ids, "{arguments}");
        assert_eq!(
            (&reply["status"], &reply["total"]),
            (&json!("success"), &json!(expected.len()))
        );
        assert_eq!(reply["limit"], arguments["limit"].as_i64().unwrap_or(20));
        let fields = arguments["fields"].as_array().filter(|fields| !fields.is_empty());
        let fields =
            fields.map(|it| keys(&it.iter().map(|name| (name.as_str().unwrap(), 0)).collect()));
        for row in reply["reports"].as_array().unwrap() {
            assert_eq!(keys(row), fields.as_deref().unwrap_or(ALL_FIELDS));
            let summary = mcp
                .call("get_report", json!({"report_selector": row["report_id"], "mode": "summary"}))
                .await;
            assert_eq!(
                (&summary["report_id"], &summary["summary"]["total_sections"]),
                (&row["report_id"], &json!(3))
            );
        }
    }
}

#[tokio::test]
async fn c5_a_path_is_a_resource_that_reads_as_the_outline_and_times_end_in_z() {
    use rmcp::model::ReadResourceRequestParams;
    let (_sandbox, mcp) = start().await;
    let id = orchard(&mcp).await;
    let row = mcp.call("search_report", json!({})).await["reports"][0].take();
    let uri = format!("dossier://reports/{id}");
    assert_eq!(row["path"], uri);
    assert!(
        ["created_at", "updated_at"].iter().all(|key| row[key].as_str().unwrap().ends_with('Z'))
    );
    assert_eq!(mcp.0.list_all_resources().await.unwrap()[0].uri, uri);
    assert_eq!(
        mcp.0.list_all_resource_templates().await.unwrap()[0].uri_template,
        "dossier://reports/{id}"
    );

    let outline: Value = serde_json::from_str(&resource(&mcp, &uri).await).unwrap();
    assert_eq!(
        outline,
        mcp.call("get_report", json!({"report_selector": id, "mode": "full"})).await["outline"]
    );
    for missing in ["dossier://reports/Orchard", "dossier://reports/rpt_0", "dossier://other"] {
        mcp.0.read_resource(ReadResourceRequestParams::new(missing)).await.unwrap_err();
    }
}

#[tokio::test]
async fn c12_an_error_has_its_kind_hints_and_candidates() {
    let (_sandbox, mcp) = start_with_reports().await;
    let error =
        mcp.error("search_report", json!({"fields": ["invalid_field"], "request_id": "r-1"})).await;
    assert_eq!(
        [&error["status"], &error["error"], &error["request_id"]],
        ["error", "validation_error", "r-1"]
    );
    assert_eq!(error["message"], "Invalid field 'invalid_field' in fields parameter");
    assert_eq!(
        error["hints"][0],
        "Valid fields: report_id, title, created_at, updated_at, tags, status, path"
    );

    let error = mcp.error("get_report", json!({"report_selector": "Analysis"})).await;
    assert_eq!(error["error"], "ambiguous");
    assert_eq!(
        column(&error["candidates"], "title"),
        json!(["Q1 Network Analysis", "Q1 Sales Analysis"])
    );
    assert_eq!(
        mcp.error("get_report", json!({"report_selector": "walnuts"})).await["error"],
        "not_found"
    );
    let stale =
        json!({"report_selector": "Network", "proposed_changes": {}, "expected_version": 7});
    let error = mcp.error("evolve_report", stale).await;
    assert_eq!((&error["error"], &error["current_version"]), (&json!("conflict"), &json!(1)));
}
