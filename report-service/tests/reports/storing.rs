//! What the store promises: no lost edit, no edit applied twice, and a small history.

use dossier_proto::{
    ErrorKind,
    report::{CreateReportRequest, EvolveReportRequest},
};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn r1_eight_writers_on_two_servers_lose_none_of_1600_edits() {
    let service = Service::new().await;
    let sections: Value =
        (0..8).map(|writer| json!({"title": format!("Writer {writer}")})).collect();
    let report = service.report("Shared", json!({"sections_to_add": sections})).await;
    let servers = [service.client.clone(), connect(&service.database).await];
    let mut writers = JoinSet::new();
    for writer in 0..8 {
        let (mut client, terms) = (servers[writer % 2].clone(), report.with(json!({})));
        writers.spawn(async move {
            for edit in 0..200 {
                let change = json!({"section_id": format!("Writer {writer}"), "content": edit, "content_merge_mode": "append"});
                let mut arguments = terms.clone();
                arguments["proposed_changes"] = json!({"sections_to_modify": [change]});
                client.evolve_report(request(&arguments).unwrap()).await.unwrap();
            }
        });
    }
    writers.join_all().await;
    let outline = report.outline().await;
    assert_eq!(outline["outline_version"], 2 + 1_600);
    let all_edits = Vec::from_iter((0..200).map(|edit| edit.to_string())).join("\n\n");
    assert_eq!(column(&outline["sections"], "content"), json!(vec![all_edits; 8]));
    assert_eq!(report.outline_at(1_602).await, outline);
}

#[tokio::test]
async fn a_search_sees_at_once_what_another_server_wrote() {
    let service = Service::new().await;
    let mut other = connect(&service.database).await;
    let report = service.sample().await;
    for title in ["First name", "Second name"] {
        report.edit(json!({"title_change": title})).await;
        let found = other.search_report(request(&json!({"title": "name"})).unwrap()).await.unwrap();
        assert_eq!(Vec::from_iter(found.get_ref().reports.iter().map(|it| &it.title)), [title]);
    }
}

#[tokio::test]
async fn a_call_that_is_sent_again_with_its_key_applies_once() {
    let service = Service::new().await;
    let (mut client, mut replies) = (service.client.clone(), Vec::new());
    for _ in 0..2 {
        let mut create = request::<CreateReportRequest>(&json!({"title": "Once"})).unwrap();
        create.get_mut().idempotency_key = "first".into();
        let arguments = json!({"report_selector": "Once", "expected_version": 1, "proposed_changes": {"sections_to_add": [{"title": "New"}]}});
        let mut edit = request::<EvolveReportRequest>(&arguments).unwrap();
        edit.get_mut().idempotency_key = "second".into();
        replies.push((
            client.create_report(create).await.unwrap().into_inner(),
            client.evolve_report(edit).await.unwrap().into_inner(),
        ));
    }
    assert_eq!(replies[0], replies[1]);
    assert_eq!(service.at("Once").get(json!({})).await["summary"]["total_sections"], 4);
}

#[tokio::test]
async fn r4_reads_neither_wait_for_a_writer_nor_open_other_reports() {
    let service = Service::new().await;
    let (report, other) = (service.sample().await, service.report("Other", json!({})).await);
    let tables = service.tables().await;
    damage(&tables, &other.id).await;
    let mut writer = tables.begin().await.unwrap();
    sqlx::query("UPDATE reports SET status = 2").execute(&mut *writer).await.unwrap();

    assert_eq!(service.titles(json!({})).await, json!(["Other", "Orchard review"]));
    assert_eq!(service.at("orchard").get(json!({})).await["outline_version"], 2);
    assert_eq!(service.validate(report.with(json!({}))).await.unwrap()["status"], "valid");
    report.attempt(json!({"title_change": "x"}), json!({"dry_run": true})).await.unwrap();
    assert_has(report.text("html").await, &["Sales rose"]);
}

#[tokio::test]
async fn r5_a_damaged_report_says_so_and_a_revert_mends_it() {
    let service = Service::new().await;
    let report = service.sample().await;
    let sections = report.outline().await["sections"].take();
    damage(&service.tables().await, &report.id).await;
    let error = service.get(report.with(json!({}))).await.unwrap_err();
    assert_eq!(error.kind, ErrorKind::Execution);
    assert_has(error, &["damaged", &report.id]);
    service.revert(report.with(json!({"version": 2}))).await.unwrap();
    assert_eq!(report.outline().await["sections"], sections);
}

/// Flips one bit.
async fn damage(tables: &dossier_sql::Database, id: &str) {
    let mut tx = tables.begin().await.unwrap();
    let select = sqlx::query_scalar("SELECT outline FROM reports WHERE report_id = $1").bind(id);
    let mut bytes: Vec<u8> = select.fetch_one(&mut *tx).await.unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    let update = sqlx::query("UPDATE reports SET outline = $1 WHERE report_id = $2");
    update.bind(bytes).bind(id).execute(&mut *tx).await.unwrap();
    tx.commit().await.unwrap();
}

#[tokio::test]
async fn history_grows_with_the_edits_not_with_the_report() {
    let service = Service::new().await;
    let noise = |part: usize| {
        String::from_iter(
            (0..1_500)
                .map(|at| blake3::hash(format!("{part} {at}").as_bytes()).to_hex().to_string()),
        )
    };
    let sections: Value = (0..20)
        .map(|part| json!({"title": format!("Part {part}"), "content": noise(part)}))
        .collect();
    let report = service.report("Two megabytes", json!({"sections_to_add": sections})).await;
    let tables = service.tables().await;
    let stored = async || -> i64 {
        let sum = "SELECT CAST(SUM(LENGTH(delta) + LENGTH(entry)) AS BIGINT) FROM events WHERE number > 1";
        sqlx::query_scalar(sum).fetch_one(tables.reader()).await.unwrap()
    };
    for edit in 0..10 {
        let change = json!({"section_id": format!("Part {edit}"), "content": "A note", "content_merge_mode": "prepend"});
        report.edit(json!({"sections_to_modify": [change]})).await;
    }
    assert!(stored().await < 10 * 1_000, "{} bytes", stored().await);
}
