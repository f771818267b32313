//! The views of a report, and the search of citations.

use serde_json::{Value, json};

use crate::support::*;

/// Sections `late` (order 5) and `early` (order 1), which share `w`, and the orphan `z`.
async fn report(service: &Service) -> Report<'_> {
    let insight = |id: &str, importance: i32| json!({"insight_id": id, "summary": id, "importance": importance});
    let mut cited = insight("w", 9);
    cited["citations"] = json!([{"source": "url", "url": "https://example.com"}]);
    cited["supporting_queries"] = json!([{"execution_id": "run"}]);
    let changes = json!({
        "insights_to_add": [cited, insight("x", 5), insight("y", 10), insight("z", 3)],
        "sections_to_add": [
            {"section_id": "late", "title": "Late harvest", "order": 5, "insight_ids": ["w", "y"], "content": "Prose"},
            {"section_id": "early", "title": "Early harvest", "order": 1, "insight_ids": ["w", "x"], "notes": "Note"},
        ],
    });
    service.report("Views", changes).await
}

async fn insight_ids(report: &Report<'_>, mut arguments: Value) -> Value {
    arguments["mode"] = "insights".into();
    column(&report.get(arguments).await["insights"], "insight_id")
}

#[tokio::test]
async fn the_summary_lists_every_section_in_order() {
    let service = Service::new().await;
    let summary = report(&service).await.get(json!({"limit": 1, "section_ids": ["late"]})).await;
    assert_eq!(
        summary["summary"],
        json!({"total_sections": 2, "total_insights": 4, "tags": [], "status": "active"})
    );
    assert_eq!(
        summary["sections_overview"][0],
        json!({"section_id": "early", "title": "Early harvest", "order": 1, "insight_count": 2})
    );
    assert_eq!(summary["sections_overview"][1]["section_id"], "late");
}

#[tokio::test]
async fn sections_are_filtered_and_give_their_prose_only_if_asked() {
    let service = Service::new().await;
    let report = report(&service).await;
    let bare = report.get(json!({"mode": "sections", "section_titles": ["LATE", "nothing"]})).await;
    let row = json!({"section_id": "late", "title": "Late harvest", "order": 5, "insight_count": 2, "insight_ids": ["w", "y"]});
    assert_eq!(bare["sections"], json!([row]));
    let full = report.get(json!({"response_mode": "standard", "include_content": true})).await;
    assert_eq!(column(&full["sections"], "content"), json!([null, "Prose"]));
    assert_eq!(column(&full["sections"], "notes"), json!(["Note", null]));
    let none = report
        .get(json!({"mode": "sections", "section_ids": ["early"], "section_titles": ["late"]}))
        .await;
    assert_eq!(none["total_matched"], 0);
}

#[tokio::test]
async fn r13_insights_are_sorted_before_they_are_paged() {
    let service = Service::new().await;
    let report = report(&service).await;
    assert_eq!(insight_ids(&report, json!({"limit": 2})).await, json!(["y", "w"]));
    assert_eq!(insight_ids(&report, json!({"limit": 2, "offset": 2})).await, json!(["x", "z"]));
    assert_eq!(
        insight_ids(&report, json!({"min_importance": 5, "insight_ids": ["x", "z", "?"]})).await,
        json!(["x"])
    );
    let full = report.get(json!({"mode": "full", "limit": 1})).await;
    assert_eq!((&full["total_insights"], &full["returned_insights"]), (&json!(4), &json!(1)));
    assert_eq!(full["outline"]["insights"].as_array().unwrap().len(), 4);
}

#[tokio::test]
async fn r14_all_citations_count_and_any_listing_section_matches() {
    let service = Service::new().await;
    let report = report(&service).await;
    let all = report.get(json!({"mode": "insights"})).await;
    assert_eq!(column(&all["insights"], "citation_count"), json!([0, 2, 0, 0]));
    assert_eq!(column(&all["insights"], "section_id"), json!(["late", "early", "early", null]));
    assert_eq!(all["filtered_by"], json!({"min_importance": null, "section_ids": null}));
    assert_eq!(insight_ids(&report, json!({"section_ids": ["early"]})).await, json!(["w", "x"]));
    assert_eq!(
        insight_ids(&report, json!({"section_ids": ["Late harvest"]})).await,
        json!(["y", "w"])
    );
}

#[tokio::test]
async fn a_number_out_of_range_names_its_parameter() {
    let service = Service::new().await;
    let report = service.sample().await;
    for (name, value) in [("limit", 0), ("limit", 101), ("offset", -1), ("min_importance", 11)] {
        assert_has(service.get(report.with(json!({name: value}))).await.unwrap_err(), &[name]);
    }
    assert_has(service.search(json!({"limit": 51})).await.unwrap_err(), &["limit", "1 and 50"]);
    assert_has(
        service.citations(json!({"limit": 201})).await.unwrap_err(),
        &["limit", "1 and 200"],
    );
}

#[tokio::test]
async fn citations_are_found_in_active_reports_newest_first() {
    let service = Service::new().await;
    let cite = |citations: Value| json!({"insights_to_add": [{"summary": "s", "importance": 2, "citations": citations}]});
    service.report("Old", cite(json!([{"provider": "dw", "execution_id": "r1"}, {"source": "url", "url": "https://Example.com/A"}]))).await;
    service
        .report(
            "New",
            cite(json!([{"source": "api", "provider": "fx", "description": "Daily RATES"}])),
        )
        .await;
    service
        .report("Shut", cite(json!([{"provider": "dw"}])))
        .await
        .edit(json!({"status_change": "archived"}))
        .await;
    for (filter, titles) in [
        (json!({}), json!(["New", "Old", "Old"])),
        (json!({"source_type": "query", "provider": "dw", "execution_id": "r1"}), json!(["Old"])),
        (json!({"provider": "d"}), json!([])),
        (json!({"url_contains": "example_com"}), json!([])),
        (json!({"description_contains": "%\0"}), json!([])),
        (json!({"url_contains": "example.COM/a"}), json!(["Old"])),
        (json!({"description_contains": "rates"}), json!(["New"])),
    ] {
        let found = service.citations(filter).await.unwrap();
        assert_eq!(column(&column(&found["citations"], "report"), "title"), titles);
        assert_eq!(found["grouped_results"], Value::Null);
    }
    let page = service.citations(json!({"limit": 2, "group_by": "provider"})).await.unwrap();
    assert_eq!((&page["matches_found"], &page["returned"]), (&json!(3), &json!(2)));
    assert_eq!(page["grouped_results"]["summary"], json!({"dw": 1, "fx": 1}));
    assert_eq!(page["grouped_results"]["groups"]["fx"][0], page["citations"][0]);
}
