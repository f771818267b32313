//! Images kept with a report.

use serde_json::{Value, json};

use crate::support::*;

fn paths(outline: &Value) -> Vec<String> {
    let charts = outline["metadata"]["charts"].as_object().unwrap().values();
    let mut paths: Vec<String> =
        charts.map(|chart| chart["path"].as_str().unwrap().to_owned()).collect();
    paths.sort();
    paths
}

#[tokio::test]
async fn r18_charts_add_up_and_render() {
    let service = Service::new().await;
    let report = service.sample().await;
    let reply = report.edit(json!([attach("sales.png", &png(), &["i"])])).await;
    let stored = &reply["batch_info"]["chart_copy_results"][0];
    assert_eq!(
        (&stored["format"], &stored["size_bytes"], &stored["source"]),
        (&json!("png"), &json!(png().len()), &json!("custom"))
    );
    assert_eq!(report.outline().await["insights"][0]["metadata"]["chart_id"], stored["chart_id"]);
    report
        .edit(json!([attach("../SALES.png", &png(), &["i"]), attach("page.html", &svg("x"), &[])]))
        .await;
    assert_eq!(
        paths(&report.outline().await),
        ["report_files/SALES_2.png", "report_files/page.svg", "report_files/sales.png"]
    );

    let html = report.text("html").await;
    assert_eq!(
        (
            html.matches("data:image/png;base64,").count(),
            html.matches("data:image/svg+xml;base64,").count()
        ),
        (2, 1)
    );
    let markdown = report.render(json!({"format": "markdown"})).await.unwrap();
    assert_eq!(markdown.warnings, [""; 0]);
    assert_eq!(markdown.output.unwrap().attachments[0].data, png());
}

#[tokio::test]
async fn what_is_not_an_image_is_rejected() {
    let service = Service::new().await;
    let report = service.sample().await;
    for data in [&b""[..], b"secret=1", b"<html><svg></svg></html>"] {
        assert_eq!(
            places(&report.rejected(json!([attach("x.svg", data, &[])])).await),
            ["operations[0].chart_data"]
        );
    }
    let by_path = json!([{"type": "attach_chart", "chart_path": "/tmp/x.png"}]);
    assert_eq!(places(&report.rejected(by_path).await), ["operations[0].chart_path"]);
    assert_eq!(
        places(&report.rejected(json!([attach("x", &png(), &["nobody"])])).await),
        ["operations[0].insight_ids[0]"]
    );
    let with_prologue =
        [&b"<?xml version='1.0'?>\n<!DOCTYPE svg PUBLIC 'a' 'b'>\n<!-- c -->\n"[..], &svg("x")]
            .concat();
    report.edit(json!([attach("x.svg", &with_prologue, &[])])).await;
}

#[tokio::test]
async fn a_replaced_chart_still_renders_in_its_old_version() {
    let service = Service::new().await;
    let report = service.sample().await;
    for (label, links) in [("old", &["i"][..]), ("new", &[])] {
        let mut step = attach("trend.svg", &svg(label), links);
        step["chart_id"] = "trend".into();
        report.edit(json!([step])).await;
    }
    assert_eq!(
        report.outline().await["metadata"]["charts"]["trend"]["linked_insights"],
        json!(["i"])
    );
    for (version, label) in [(3, "old"), (4, "new")] {
        let reply = report.render(json!({"format": "markdown", "version": version})).await.unwrap();
        assert_eq!(reply.output.unwrap().attachments[0].data, svg(label));
    }
}

#[tokio::test]
async fn forks_and_syntheses_keep_each_chart_with_its_insight() {
    let service = Service::new().await;
    let report = service.sample().await;
    report.edit(json!([attach("shared.png", &png(), &["i"])])).await;
    service.fork(report.with(json!({"title": "Copy"}))).await.unwrap();
    for (report, label) in [(&report, "mine"), (&service.at("Copy"), "yours")] {
        let mut step = attach("own.svg", &svg(label), &["i"]);
        step["chart_id"] = "own".into();
        report.edit(json!([step])).await;
    }
    service.synthesize(report.with(json!({"title": "Both", "with": ["Copy"]}))).await.unwrap();
    let output =
        service.at("Both").render(json!({"format": "markdown"})).await.unwrap().output.unwrap();
    assert_eq!(
        Vec::from_iter(output.attachments.into_iter().map(|file| file.data)),
        [png(), svg("mine"), svg("yours")]
    );
}
