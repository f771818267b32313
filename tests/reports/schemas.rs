//! `get_report_schema`, and that what it describes works.

use serde_json::{Value, json};

use crate::{harness::Mcp, *};

const TYPES: [&str; 6] =
    ["proposed_changes", "insight", "section", "outline", "section_templates", "all"];

async fn schema(mcp: &Mcp, schema_type: &str, format: &str) -> Value {
    mcp.call("get_report_schema", json!({"schema_type": schema_type, "format": format})).await
}

#[tokio::test]
async fn c9_every_type_works_in_every_format() {
    let (_sandbox, mcp) = start().await;
    for (format, key) in
        [("json_schema", "json_schema"), ("examples", "examples"), ("compact", "compact_schemas")]
    {
        for schema_type in TYPES {
            let reply = schema(&mcp, schema_type, format).await;
            assert_eq!(
                [&reply["status"], &reply["schema_type"], &reply["schema_version"]],
                ["success", schema_type, "1.0.0"]
            );
            assert!(
                reply["request_id"].is_string() && reply["timing"]["total_duration_ms"].is_number()
            );
            let key = if schema_type == "section_templates" { "templates" } else { key };
            assert!(!keys(&reply[key]).is_empty(), "{schema_type} as {format}");
            assert_eq!(reply["section_templates"].is_object(), schema_type == "all");
        }
    }
    let default = mcp.call("get_report_schema", json!({})).await["json_schema"].take();
    assert_eq!([&default["title"], &default["type"]], ["ProposedChanges", "object"]);
    let list =
        json!([{"items": {"$ref": "#/$defs/InsightChange"}, "type": "array"}, {"type": "null"}]);
    assert_eq!(default["properties"]["insights_to_add"]["anyOf"], list);
    assert_eq!(default["properties"]["insights_to_add"].get("default"), Some(&Value::Null));
}

#[tokio::test]
async fn c11_compact_and_full_schemas_come_under_the_new_keys_and_the_old() {
    let (_sandbox, mcp) = start().await;
    let all = schema(&mcp, "all", "compact").await;
    let compact = &all["compact_schemas"];
    assert_eq!(
        (keys(compact).as_str(), compact),
        ("insight outline proposed_changes section", &all["quick_reference"])
    );
    for (schema_type, key, words) in [
        ("proposed_changes", "insights_to_add", "array[InsightChange] | null"),
        ("proposed_changes", "sections_to_remove", "array[string] | null"),
        ("proposed_changes", "status_change", "StatusChange | null"),
        ("insight", "importance", "int (0-10)"),
        ("insight", "supporting_queries", "array[QueryReference]"),
        ("section", "notes", "string | null"),
        ("outline", "created_at", "string (ISO 8601)"),
        ("outline", "sections", "array[Section]"),
    ] {
        assert_eq!(compact[schema_type][key], words);
    }
    let one = schema(&mcp, "section", "compact").await;
    assert_eq!(
        (&one["compact_schemas"]["section"], &one["quick_reference"]),
        (&compact["section"], &compact["section"])
    );
    let full = schema(&mcp, "all", "json_schema").await;
    assert_eq!(
        (&full["json_schema"], &full["schemas"]["outline"]["title"]),
        (&full["schemas"], &json!("Outline"))
    );
}

#[tokio::test]
async fn an_unknown_type_or_format_lists_the_valid_ones() {
    let (_sandbox, mcp) = start().await;
    for (name, valid) in
        [("schema_type", TYPES.join(", ")), ("format", "json_schema, examples, compact".to_owned())]
    {
        let error = mcp.error("get_report_schema", json!({name: "invalid"})).await;
        assert_eq!(error["error"], "validation_error");
        assert_eq!(error["message"], format!("Invalid {name} 'invalid'. Must be one of: {valid}"));
        assert!(error["hints"][0].is_string());
    }
}

/// Applies `payload` to a new report that has the given ids, once the schema has accepted it.
async fn apply(mcp: &Mcp, insight_ids: &[&str], section_ids: &[&str], payload: &Value) {
    let schema = schema(mcp, "proposed_changes", "json_schema").await["json_schema"].take();
    jsonschema::draft7::new(&schema).unwrap().validate(payload).unwrap();
    let id = mcp.call("create_report", json!({"title": "Examples", "template": "empty"})).await["report_id"].take();
    let insights: Value = insight_ids
        .iter()
        .map(|id| json!({"insight_id": id, "summary": "s", "importance": 1}))
        .collect();
    let sections: Value = section_ids
        .iter()
        .map(|id| json!({"section_id": id, "title": "t", "content": "91%"}))
        .collect();
    let id = id.as_str().unwrap();
    evolve(mcp, id, json!({"insights_to_add": insights, "sections_to_add": sections})).await;
    let reply = evolve(mcp, id, payload.clone()).await;
    assert_eq!(
        (&reply["status"], &reply["outline_version"]),
        (&json!("success"), &json!(3)),
        "{reply}"
    );
}

#[tokio::test]
async fn c10_r11_every_published_example_passes_the_schema_and_applies() {
    let (_sandbox, mcp) = start().await;
    let examples = schema(&mcp, "proposed_changes", "examples").await["examples"].take();
    assert_eq!(
        keys(&examples),
        "add_insight add_section_with_insights atomic_section_with_insights change_status minimal_insight_add \
         modify_insight modify_section partial_update remove_items replace_text section_from_template"
    );
    for example in examples.as_object().unwrap().values() {
        assert!(
            example["description"].is_string() && example["payload"] == example["proposed_changes"]
        );
        apply(&mcp, &["ins_existing", "ins_outdated"], &["sec_existing"], &example["payload"])
            .await;
    }
}

#[tokio::test]
async fn the_payloads_that_igloo_documents_apply() {
    let (_sandbox, mcp) = start().await;
    let query = json!({"execution_id": "exec_123...", "sql_sha256": "abc123...", "cache_manifest": "path/to/cache.json"});
    let insight = json!({"summary": "Crates sold rose", "importance": 9, "supporting_queries": []});
    for payload in [
        json!({"insights_to_add": [{"insight_id": "ins_550e8400e29b11d4a716446655440000", "summary": "Yield rose", "importance": 8, "supporting_queries": [query]}]}),
        json!({"insights_to_add": [{"summary": "Yield rose", "importance": 9, "supporting_queries": [{"execution_id": "e", "sql_sha256": "s"}]}]}),
        json!({"sections_to_modify": [{"section_id": "sec_a1...", "title": "Renamed", "insight_ids_to_add": ["ins_new..."], "insight_ids_to_remove": ["ins_old..."]}]}),
        json!({"sections_to_add": [{"section_id": "sec_new...", "title": "Crates", "order": 1, "insights": [insight]}]}),
        json!({"insights_to_remove": ["ins_new...", "ins_old..."], "sections_to_remove": ["sec_a1..."]}),
        json!({"status_change": {"new_status": "archived", "reason": "The season is over"}}),
        json!({"insights_to_add": [{"summary": "Only what is needed", "importance": 7}]}),
        json!({"insights_to_modify": [{"insight_id": "ins_old...", "importance": 9}]}),
    ] {
        apply(&mcp, &["ins_new...", "ins_old..."], &["sec_a1..."], &payload).await;
    }
}

#[tokio::test]
async fn every_section_template_works_with_its_example_under_each_of_its_names() {
    let (_sandbox, mcp) = start().await;
    let reply = mcp.call("get_report_schema", json!({"schema_type": "section_templates"})).await;
    let names = "action_items actions bullet bullet_list exec_summary executive_summary findings findings_list \
                 methodology metrics metrics_snapshot next_steps summary_bullets";
    assert_eq!(reply["available_names"], names.split(' ').collect::<Value>());
    assert_eq!(
        keys(&reply["templates"]["findings"]),
        "aliases description example_template_data optional_fields required_fields"
    );
    assert_eq!(
        schema(&mcp, "section_templates", "compact").await["templates"]["bullet_list"]["required"],
        json!(["items"])
    );
    orchard(&mcp).await;
    for (name, template) in reply["templates"].as_object().unwrap() {
        for name in template["aliases"].as_array().unwrap().iter().chain([&json!(name)]) {
            let section = json!({"title": name, "template": name, "template_data": template["example_template_data"]});
            let reply = evolve(&mcp, "Orchard", json!({"sections_to_add": [section]})).await;
            assert_eq!(
                reply["formatting_feedback"]["warnings"].as_array().map(Vec::len),
                Some(0),
                "{reply}"
            );
            assert!(!reply["warnings"].to_string().contains("not used"), "{reply}");
        }
    }
}
