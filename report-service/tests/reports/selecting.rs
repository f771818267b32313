//! Making reports, and finding them again.

use dossier_proto::ErrorKind;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn each_template_gives_its_sections_with_prompts_and_categories() {
    let service = Service::new().await;
    for (template, titles) in [
        ("default", json!(["Executive Summary", "Analysis", "Recommendations"])),
        ("deep_dive", json!(["Overview", "Methodology", "Findings", "Recommendations"])),
        (
            "analyst_v1",
            json!([
                "Executive Summary",
                "Methodology",
                "Key Findings",
                "Detailed Analysis",
                "Recommendations"
            ]),
        ),
        ("empty", json!([])),
    ] {
        let made = service.create(json!({"title": template, "template": template})).await.unwrap();
        let sections = service.at(template).outline().await["sections"].take();
        assert_eq!(column(&sections, "title"), titles);
        assert_eq!(column(&sections, "section_id"), made["section_ids_added"]);
        for (order, section) in sections.as_array().unwrap().iter().enumerate() {
            assert_eq!(section["order"], order);
            assert!(section["notes"].is_string() && section["metadata"]["category"].is_string());
        }
    }
}

#[tokio::test]
async fn initial_sections_replace_those_of_the_template() {
    let service = Service::new().await;
    let section = json!({"title": "Yield", "insights": [{"summary": "Up", "importance": 3}]});
    let made =
        service.create(json!({"title": "Pears", "initial_sections": [section]})).await.unwrap();
    let outline = service.at("Pears").outline().await;
    assert_eq!(column(&outline["sections"], "title"), json!(["Yield"]));
    assert_eq!(outline["sections"][0]["insight_ids"], made["insight_ids_added"]);
    assert_eq!(outline["outline_version"], 1);

    let error = service.create(json!({"title": "Plums", "initial_sections": [{"order": 1}]})).await;
    assert_eq!(places(&error.unwrap_err()), ["initial_sections[0].title"]);
    assert_eq!(service.titles(json!({})).await, json!(["Pears"]));
}

#[tokio::test]
async fn c1_no_match_is_an_empty_success() {
    let service = Service::new().await;
    service.sample().await;
    let reply = service.search(json!({"title": "walnuts"})).await.unwrap();
    assert_eq!(
        (&reply["reports"], &reply["total"], &reply["fallback"]),
        (&json!([]), &json!(0), &json!(false))
    );
}

#[tokio::test]
async fn c2_total_counts_matches_before_the_cut_on_every_page() {
    let service = Service::new().await;
    for title in ["Lot 1", "Other", "Lot 2", "Lot 3", "Lot 4", "Lot 5"] {
        service.report(title, json!({})).await;
    }
    for (offset, titles) in [
        (0, json!(["Lot 5", "Lot 4"])),
        (3, json!(["Lot 2", "Lot 1"])),
        (4, json!(["Lot 1"])),
        (9, json!([])),
    ] {
        let reply =
            service.search(json!({"title": "lot", "limit": 2, "offset": offset})).await.unwrap();
        assert_eq!(column(&reply["reports"], "title"), titles);
        assert_eq!((&reply["total"], &reply["limit"]), (&json!(5), &json!(2)));
        assert_eq!(reply["matches_found"], titles.as_array().unwrap().len());
    }
}

#[tokio::test]
async fn c3_title_words_match_in_any_order_case_and_normal_form_and_literally() {
    let service = Service::new().await;
    for title in ["Q1 Network Analysis", "Cafe\u{301} Straße", r"100% a_b c\d?", "1000 axb"] {
        service.report(title, json!({})).await;
    }
    for (query, title) in [
        ("analysis q1", "Q1 Network Analysis"),
        ("STRASSE CAFÉ", "Cafe\u{301} Straße"),
        ("0%", r"100% a_b c\d?"),
        ("a_b", r"100% a_b c\d?"),
        (r"c\d?", r"100% a_b c\d?"),
    ] {
        assert_eq!(service.titles(json!({"title": query})).await, json!([title]), "{query}");
    }
    assert_eq!(service.titles(json!({"title": "q1 \0"})).await, json!([]));
}

#[tokio::test]
async fn c4_status_is_active_unless_null_or_an_id_is_given() {
    let service = Service::new().await;
    service.report("Open", json!({})).await;
    let closed = service.report("Closed", json!({"status_change": "archived"})).await;
    service.report("Gone", json!({"status_change": "deleted"})).await;
    assert_eq!(service.titles(json!({})).await, json!(["Open"]));
    assert_eq!(service.titles(json!({"status": null})).await, json!(["Gone", "Closed", "Open"]));
    assert_eq!(service.titles(json!({"status": "deleted"})).await, json!(["Gone"]));
    assert_eq!(service.titles(json!({"report_id": closed.id})).await, json!(["Closed"]));
    assert_eq!(
        service.titles(json!({"report_id": closed.id, "status": "active"})).await,
        json!([])
    );
}

#[tokio::test]
async fn tags_match_whole_in_any_case_and_follow_edits() {
    let service = Service::new().await;
    let report =
        service.report("Both", json!({"metadata_updates": {"tags": ["Q3", "fruit"]}})).await;
    service.report("One", json!({"metadata_updates": {"tags": ["q3", "fruits"]}})).await;
    assert_eq!(service.titles(json!({"tags": ["q3", "FRUIT"]})).await, json!(["Both"]));
    report
        .edit(
            json!([{"type": "update_tags", "add": ["pears", "apples", "Fruit"], "remove": ["q3"]}]),
        )
        .await;
    assert_eq!(report.outline().await["metadata"]["tags"], json!(["apples", "fruit", "pears"]));
    assert_eq!(service.titles(json!({"tags": ["q3"]})).await, json!(["One"]));
}

#[tokio::test]
async fn c6_new_ids_have_a_prefix_and_chosen_ids_come_back_as_given() {
    let service = Service::new().await;
    let insights = json!([{"summary": "x", "importance": 1}, {"insight_id": "My Id/1", "summary": "y", "importance": 1}]);
    let report = service
        .report("Ids", json!({"sections_to_add": [{"title": "S", "insights": insights}]}))
        .await;
    let section = report.outline().await["sections"][0].take();
    for (prefix, id) in [
        ("rpt_", &json!(report.id)),
        ("sec_", &section["section_id"]),
        ("ins_", &section["insight_ids"][0]),
    ] {
        let digits = id.as_str().unwrap().strip_prefix(prefix).unwrap();
        assert!(digits.len() == 32 && digits.bytes().all(|it| it.is_ascii_hexdigit()), "{id}");
    }
    assert_eq!(section["insight_ids"][1], "My Id/1");
}

#[tokio::test]
async fn r6_a_selector_is_an_id_then_a_title_then_part_of_one_then_a_tag() {
    let service = Service::new().await;
    let old = service.report("Harvest", json!({"status_change": "archived"})).await;
    let new = service.report("Harvest plan", json!({"metadata_updates": {"tags": ["now"]}})).await;
    service.report(&old.id, json!({})).await;
    for (selector, id) in
        [(&*old.id, &old.id), ("HARVEST", &old.id), ("arves", &new.id), ("tag:Now", &new.id)]
    {
        assert_eq!(service.at(selector).get(json!({})).await["report_id"], *id);
        assert_eq!(service.at(selector).edit(json!({})).await["report_id"], *id);
    }
    for selector in ["../../x", "tag:never", "%"] {
        let error = service.at(selector).attempt(json!({}), json!({})).await.unwrap_err();
        assert_eq!(error.kind, ErrorKind::NotFound, "{selector}");
    }
    assert_eq!(
        service.get(json!({"report_selector": " "})).await.unwrap_err().kind,
        ErrorKind::Validation
    );
}

#[tokio::test]
async fn r6_equal_titles_are_ambiguous_for_reads_and_edits() {
    let service = Service::new().await;
    let (first, second) =
        (service.report("Twin", json!({})).await, service.report("twin", json!({})).await);
    let read = service.get(json!({"report_selector": "Twin"})).await.unwrap_err();
    let edit =
        service.at("Twin").attempt(json!({"title_change": "x"}), json!({})).await.unwrap_err();
    for error in [read, edit] {
        assert_eq!(error.kind, ErrorKind::Ambiguous);
        assert_eq!(
            error.candidates.iter().map(|it| &it.id).collect::<Vec<_>>(),
            [&second.id, &first.id]
        );
    }
}

#[tokio::test]
async fn r12_one_rule_for_titles_on_creation_and_renaming() {
    let service = Service::new().await;
    let report = service.sample().await;
    for title in ["Q3", "Café review", "Q3 2026: Revenue & Churn", &"é".repeat(200)] {
        assert_eq!(service.create(json!({"title": title})).await.unwrap()["title"], title);
        report.edit(json!({"title_change": title})).await;
    }
    for title in ["", "  ", "a\0b", "a\nb", &"x".repeat(201)] {
        assert_has(service.create(json!({"title": title})).await.unwrap_err(), &["title"]);
        assert_eq!(
            places(&report.rejected(json!({"title_change": title})).await),
            ["title_change"]
        );
    }
}
