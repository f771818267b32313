//! A report's past, and reports made from others.

use dossier_proto::ErrorKind;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn r15_history_says_who_changed_what_and_why() {
    let service = Service::new().await;
    let report = service.sample().await;
    let changes = json!({"sections_to_modify": [{"section_id": "a", "content": "New"}, {"section_id": "b", "title": "Risks"}]});
    report.attempt(changes, json!({"instruction": "Late figures"})).await.unwrap();
    let history = report.history().await;
    assert_eq!(column(&history, "version"), json!([3, 2, 1]));
    let latest = &history[0];
    assert_eq!(
        [&latest["actor"], &latest["client"], &latest["instruction"]],
        ["ana", "notebook", "Late figures"]
    );
    assert_eq!(latest["summary"], "changed 1 section ('Sales')");
    assert_eq!(latest["changes"]["section_ids_modified"], json!(["a"]));
    assert_eq!(latest["time"], report.outline().await["updated_at"]);
    assert_eq!(report.get(json!({"include_audit": true})).await["audit"], history);
    let page = service.history(report.with(json!({"limit": 1, "offset": 1}))).await.unwrap();
    assert_eq!((&page["history"], &page["total"]), (&json!([history[1]]), &json!(3)));
}

#[tokio::test]
async fn a_diff_shows_the_lines_that_changed_between_any_two_versions() {
    let service = Service::new().await;
    let report = service.sample().await;
    report.write(json!({"content": "Sales were 41."})).await;
    report.edit(json!({"title_change": "Orchard", "insights_to_modify": [{"insight_id": "i", "importance": 7}]})).await;
    let diff = service.diff(report.with(json!({"from_version": 2}))).await.unwrap();
    assert_eq!(
        diff["diff"],
        "## changed the report\n@@ title\n- Orchard review\n+ Orchard\n\n\
         ## changed section 'Sales' (a)\n@@ content\n- Sales were 40.\n+ Sales were 41.\n\n\
         ## changed insight 'Sales rose 12%' (i)\n@@ importance\n- 6\n+ 7\n"
    );
    let latest = service.diff(report.with(json!({}))).await.unwrap();
    assert_eq!((&latest["from_version"], &latest["to_version"]), (&json!(3), &json!(4)));
    let backwards = service
        .diff(report.with(json!({"from_version": 2, "to_version": 1, "max_chars": 100})))
        .await
        .unwrap();
    assert_eq!(
        (&backwards["changes"]["section_ids_removed"], &backwards["truncated"]),
        (&json!(["a", "b"]), &json!(true))
    );
    assert_eq!(
        service.diff(report.with(json!({"from_version": 9}))).await.unwrap_err().kind,
        ErrorKind::NotFound
    );
}

#[tokio::test]
async fn r16_revert_tag_and_archive_each_make_a_new_version() {
    let service = Service::new().await;
    let report = service.sample().await;
    let second = report.outline().await;
    assert_eq!(
        report.edit(json!([{"type": "update_tags", "add": ["q3"]}])).await["outline_version"],
        3
    );
    assert_eq!(
        report.edit(json!({"status_change": "archived", "insights_to_remove": ["i"]})).await["outline_version"],
        4
    );
    assert_eq!(
        service.revert(report.with(json!({"version": 2}))).await.unwrap()["outline_version"],
        5
    );
    let now = report.outline().await;
    for key in ["report_id", "title", "sections", "insights", "metadata"] {
        assert_eq!(now[key], second[key]);
    }
    assert_eq!(service.citations(json!({})).await.unwrap()["matches_found"], 1);
    assert_eq!(service.titles(json!({"tags": ["q3"]})).await, json!([]));

    let actions = column(&report.history().await, "action_id");
    let undone = service.revert(report.with(json!({"action_id": actions[1]}))).await.unwrap();
    assert_eq!((&undone["restored_version"], &undone["outline_version"]), (&json!(3), &json!(6)));
    for arguments in [
        json!({}),
        json!({"action_id": actions[4]}),
        json!({"action_id": "x"}),
        json!({"version": 0}),
    ] {
        service.revert(report.with(arguments)).await.unwrap_err();
    }
}

#[tokio::test]
async fn r23_a_fork_is_active_and_keeps_its_own_id() {
    let service = Service::new().await;
    let report = service.sample().await;
    report.edit(json!({"status_change": "archived"})).await;
    let made = service.fork(report.with(json!({"title": "Copy"}))).await.unwrap();
    let fork = service.at(made["report_id"].as_str().unwrap());
    let (copy, original) = (fork.outline().await, report.outline().await);
    assert_eq!(
        (&copy["sections"], &copy["insights"]),
        (&original["sections"], &original["insights"])
    );
    assert_eq!(
        (&copy["outline_version"], &copy["metadata"]["forked_from"]),
        (&json!(1), &json!(report.id))
    );
    fork.edit(json!({"sections_to_remove": ["a"]})).await;
    service.revert(fork.with(json!({"version": 1}))).await.unwrap();
    assert_eq!(fork.outline().await["report_id"], fork.id);
    assert_eq!(service.titles(json!({})).await, json!(["Copy"]));
    assert_eq!(report.outline().await, original);
}

#[tokio::test]
async fn r23_a_synthesis_with_a_fork_has_unique_ids() {
    let service = Service::new().await;
    let report = service.sample().await;
    report.edit(json!({"metadata_updates": {"tags": ["q3"]}, "insights_to_add": [{"insight_id": "same", "summary": "Same", "importance": 1}]})).await;
    service.fork(report.with(json!({"title": "Copy"}))).await.unwrap();
    service
        .at("Copy")
        .edit(json!({"insights_to_modify": [{"insight_id": "i", "summary": "Sales fell"}]}))
        .await;
    service.synthesize(report.with(json!({"title": "Both", "with": ["Copy"]}))).await.unwrap();

    let both = service.at("Both").outline().await;
    let (sections, insights) = (&both["sections"], &both["insights"]);
    assert_eq!(column(sections, "title"), json!(["Sales", "Risks", "Sales", "Risks"]));
    assert_eq!(column(sections, "order"), json!([0, 1, 2, 3]));
    assert_eq!(column(insights, "summary"), json!(["Sales rose 12%", "Same", "Sales fell"]));
    assert_ne!(sections[0]["section_id"], sections[2]["section_id"]);
    assert_ne!(insights[2]["insight_id"], "i");
    assert_eq!(
        column(sections, "insight_ids"),
        json!([["i"], [], [insights[2]["insight_id"]], []])
    );
    assert_eq!(both["metadata"]["tags"], json!(["q3", "synthesized"]));
}
