//! `dossier report ...`

use std::fs;

use serde_json::json;

use crate::{harness::Sandbox, *};

async fn report(sandbox: &Sandbox, arguments: &[&str]) -> String {
    sandbox.ok(&[&["report"], arguments].concat()).await
}

#[tokio::test]
async fn a_person_writes_corrects_and_renders_a_report() {
    let sandbox = Sandbox::without_model().await;
    let id = report(&sandbox, &["create", "Pears", "--tags", "fruit,q3"]).await;
    let changes = json!({"sections_to_modify": [{"section_id": "Analysis", "content": "We sold 40.\u{1b}[2J", "insights": [{"summary": "Sales rose", "importance": 8}]}]});
    sandbox.write("changes.json", changes.to_string());
    sandbox.write("sales.svg", CHART);
    assert_eq!(
        report(&sandbox, &["evolve", id.trim(), "changes.json", "-m", "First count"]).await,
        format!("{} is at version 2.\n", id.trim())
    );
    let steps = json!([{"type": "replace_text", "section_id": "Analysis", "old": "40", "new": "44"}, {"type": "attach_chart", "chart_path": "sales.svg"}]);
    report(&sandbox, &["evolve", "pears", &steps.to_string()]).await;
    let shown = report(&sandbox, &["show", "tag:fruit"]).await;
    assert!(shown.contains("We sold 44.") && !shown.contains('\u{1b}'), "{shown}");
    assert!(report(&sandbox, &["diff", "Pears"]).await.contains("\n- We sold 40."));
    assert!(report(&sandbox, &["history", "Pears"]).await.contains("First count"));

    let rejected =
        sandbox.run(&["report", "evolve", "Pears", r#"{"insights_to_remove": ["x"]}"#]).await;
    assert!(
        rejected.code == 1 && rejected.stderr.contains("insights_to_remove[0]"),
        "{}",
        rejected.stderr
    );
    let check = sandbox.run(&["report", "check"]).await;
    assert!(check.code == 1 && check.stdout.contains("Sales rose"), "{}", check.stdout);

    report(&sandbox, &["render", "Pears", "--out", "out/pears.md"]).await;
    assert!(
        fs::read_to_string(sandbox.path("out/pears.md"))
            .unwrap()
            .contains("](report_files/sales.svg)")
    );
    sandbox.write("out/report_files/sales.svg", "someone else's");
    assert_eq!(sandbox.run(&["report", "render", "Pears", "--out", "out/pears.md"]).await.code, 1);

    let action =
        sandbox.json(&["report", "history", "Pears"]).await["history"][0]["action_id"].take();
    report(&sandbox, &["revert", "Pears", action.as_str().unwrap()]).await;
    assert!(report(&sandbox, &["show", "Pears"]).await.contains("We sold 40."));
    report(&sandbox, &["revert", "Pears", "1"]).await;
    assert_eq!(report(&sandbox, &["check", "Pears"]).await, "Pears: valid\n");
}

#[tokio::test]
async fn reports_are_tagged_forked_joined_archived_and_deleted() {
    let sandbox = Sandbox::without_model().await;
    report(&sandbox, &["create", "Pears", "--tags", "old"]).await;
    report(&sandbox, &["tag", "Pears", "--add", "q3", "fruit", "--remove", "old"]).await;
    report(&sandbox, &["fork", "Pears", "Plums"]).await;
    report(&sandbox, &["synthesize", "Pears", "Plums", "--title", "All"]).await;
    report(&sandbox, &["archive", "Pears"]).await;
    assert_eq!(sandbox.run(&["report", "delete", "All"]).await.code, 1, "nobody said yes");
    report(&sandbox, &["delete", "Plums", "--force"]).await;
    let listed = sandbox.json(&["report", "list", "--tags", "q3"]).await["reports"].take();
    assert_eq!(column(&listed, "title"), json!(["Plums", "Pears", "All"]));
    assert_eq!(column(&listed, "status"), json!(["deleted", "archived", "active"]));
    assert_eq!(listed[1]["tags"], json!(["fruit", "q3"]));
    report(&sandbox, &["restore", "Plums"]).await;
    assert_eq!(report(&sandbox, &["list", "--status", "active"]).await.lines().count(), 1 + 2);
}

#[tokio::test]
async fn an_export_of_many_reports_is_imported_once_and_a_damaged_one_costs_only_itself() {
    let ((first, mcp), second) = (start().await, Sandbox::without_model().await);
    for number in 0..60 {
        mcp.call("create_report", json!({"title": format!("Lot {number}")})).await;
    }
    let id = orchard(&mcp).await;
    assert_eq!(first.json(&["report", "export", "out"]).await["exported"], 61);
    let folder = first.path("out").display().to_string();
    assert_eq!(
        report(&second, &["import", &folder]).await,
        "Imported 61 reports; 0 already here; 0 failed.\n"
    );
    assert_eq!(second.json(&["report", "list"]).await, first.json(&["report", "list"]).await);

    first.write(&format!("out/by_id/{id}/outline.json"), "{");
    let again = second.run(&["report", "import", &folder]).await;
    assert_eq!(
        (again.code, again.stdout.as_str()),
        (1, "Imported 0 reports; 60 already here; 1 failed.\n")
    );
    assert!(again.stderr.contains(&id));
    assert_eq!(second.run(&["report", "import", "."]).await.code, 2);
}
