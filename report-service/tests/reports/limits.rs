//! Each stated limit is refused with an error that states it.

use serde_json::{Value, json};

use crate::support::*;

const MIB: usize = 1 << 20;

#[tokio::test]
async fn r25_a_section_a_chart_and_a_batch_have_limits() {
    let service = Service::new().await;
    let report = service.sample().await;
    let write = |content: String, mode: &str| json!({"sections_to_modify": [{"section_id": "a", "content": content, "content_merge_mode": mode}]});
    assert_has(
        report.rejected(write("x".repeat(20 * MIB), "replace")).await,
        &["sections_to_modify[0].content", "limit is 1 MiB"],
    );
    report.edit(write("x".repeat(MIB * 3 / 4), "replace")).await;
    assert_has(report.rejected(write("x".repeat(MIB / 2), "append")).await, &["limit is 1 MiB"]);
    assert_has(
        report.rejected(write("// ... existing ...\n".repeat(40_000), "merge")).await,
        &["limit is 1 MiB"],
    );

    let large = [png(), vec![0; 5 * MIB]].concat();
    assert_has(
        report.rejected(json!([attach("x.png", &large, &[])])).await,
        &["chart", "limit is 5 MiB"],
    );
    let steps = vec![json!({"type": "update_title", "title": "x"}); 1_001];
    assert_has(report.rejected(steps.into()).await, &["operations", "limit is 1000"]);
    let insight = json!({"insights_to_add": [{"summary": "x".repeat(MIB), "importance": 1}]});
    assert_has(report.rejected(insight).await, &["limit is 256 KiB"]);
}

#[tokio::test]
async fn r25_a_report_has_a_limit() {
    let service = Service::new().await;
    let sections: Value =
        (0..9).map(|_| json!({"title": "Part", "content": "x".repeat(MIB - 1_000)})).collect();
    assert_has(
        service.sample().await.rejected(json!({"sections_to_add": sections})).await,
        &["the report", "limit is 8 MiB"],
    );
}
