//! Validating a report.

use serde_json::{Value, json};

use crate::support::*;

fn statuses(reply: &Value) -> Value {
    let checks = reply["checks"].as_object().unwrap().iter();
    checks
        .filter(|(_, it)| it["status"] != "pass")
        .map(|(name, it)| (name.clone(), it["status"].clone()))
        .collect()
}

#[tokio::test]
async fn a_sound_report_is_valid() {
    let service = Service::new().await;
    let reply = service.validate(service.sample().await.with(json!({}))).await.unwrap();
    assert_eq!((&reply["status"], &reply["fixes_applied"]), (&json!("valid"), &Value::Null));
    assert_eq!(
        reply["summary"],
        json!({"total_checks": 9, "passed": 9, "warnings": 0, "errors": 0, "fixed": 0})
    );
}

#[tokio::test]
async fn faults_are_found_and_all_fixes_make_one_version() {
    let service = Service::new().await;
    let report = service.sample().await;
    report.edit(json!({
        "insights_to_add": [{"insight_id": "j", "summary": "Loose", "importance": 0, "metadata": {"chart_id": "lost"}}],
        "sections_to_add": [{"title": "Empty"}, {"title": "Aims", "order": 0, "content": "x"}],
    })).await;
    let found = |fixable: &str| {
        json!({
            "chart_references": "warning", "citations": "error", "duplicate_orders": fixable,
            "empty_sections": fixable, "insight_importance": fixable, "orphaned_insights": fixable,
        })
    };
    let reply = service.validate(report.with(json!({}))).await.unwrap();
    assert_eq!((statuses(&reply), &reply["status"]), (found("warning"), &json!("errors")));
    assert_eq!(
        reply["checks"]["citations"]["details"],
        json!([{"insight_id": "j", "label": "Loose"}])
    );
    assert_eq!(reply["checks"]["empty_sections"]["fix_available"], true);

    let reply = service.validate(report.with(json!({"fix_mode": true}))).await.unwrap();
    assert_eq!((statuses(&reply), &reply["outline_version"]), (found("fixed"), &json!(4)));
    let sections = report.get(json!({"mode": "sections"})).await["sections"].take();
    assert_eq!(column(&sections, "title"), json!(["Aims", "Sales", "Risks"]));
    assert_eq!(column(&sections, "order"), json!([0, 1, 2]));
    assert_eq!(sections[1]["insight_ids"], json!(["i", "j"]));
    assert_eq!(
        service.validate(report.with(json!({"fix_mode": true}))).await.unwrap()["outline_version"],
        4
    );
}

#[tokio::test]
async fn only_the_chosen_checks_run() {
    let service = Service::new().await;
    let report = service
        .report("Bare", json!({"insights_to_add": [{"summary": "x", "importance": 1}]}))
        .await;
    let reply = service
        .validate(report.with(json!({"checks": ["orphaned_insights"], "fix_mode": true})))
        .await
        .unwrap();
    assert_eq!(
        (statuses(&reply), &reply["status"]),
        (json!({"orphaned_insights": "warning"}), &json!("warnings"))
    );
    let error = service.validate(report.with(json!({"checks": ["citation"]}))).await.unwrap_err();
    assert_eq!(error.hints, ["Did you mean 'citations'?"]);
}
