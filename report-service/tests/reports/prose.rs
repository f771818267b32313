//! Writing a section's content: merging, correcting, tidying and templates.

use serde_json::json;

use crate::support::*;

const OLD: &str = "## A\n\nC:\\new $1\n\n### A1\n\n```\n## not a heading\n```\n\n## B\n\nb";

#[tokio::test]
async fn content_is_replaced_appended_prepended_or_cleared() {
    let service = Service::new().await;
    let report = service.sample().await;
    for (mode, new, expected) in [
        ("replace", "two\n", "two\n"),
        ("append", "three", "two\n\nthree"),
        ("prepend", "one", "one\n\ntwo\n\nthree"),
        ("append", " ", "one\n\ntwo\n\nthree"),
        ("merge", "no marker", "no marker"),
        ("replace", " \n", ""),
        ("merge", "x\n// ... keep \"Any\" ...\ny", "x\ny"),
    ] {
        assert_eq!(
            report.write(json!({"content": new, "content_merge_mode": mode})).await,
            expected
        );
    }
}

#[tokio::test]
async fn r17_merge_keeps_old_text_literally_in_one_pass() {
    let service = Service::new().await;
    let report = service.sample().await;
    let part_a = OLD.strip_suffix("\n\n## B\n\nb").unwrap();
    let own_marker = "## A\n// ... keep \"A\" ...\n// ... existing ...";
    for (old, new, expected) in [
        (OLD, "top\n// ... existing ...\nend", format!("top\n{OLD}\nend")),
        (OLD, "top\n<!-- ... KEEP ABOVE ... -->", format!("top\n{OLD}")),
        (OLD, "# ... keep below ...\r\nend", format!("{OLD}\r\nend")),
        (OLD, "// ... keep \"B\" ...\n\n# ... keep \"a\" ...", format!("## B\n\nb\n\n{part_a}")),
        (OLD, "see // ... existing ... here", "see // ... existing ... here".to_owned()),
        (own_marker, "// ... keep \"A\" ...\nend", format!("{own_marker}\nend")),
    ] {
        report.write(json!({"content": old})).await;
        assert_eq!(
            report.write(json!({"content": new, "content_merge_mode": "merge"})).await,
            expected
        );
    }
    report.write(json!({"content": OLD})).await;
    let typo = json!({"section_id": "a", "content": "// ... keep \"Typo\" ...", "content_merge_mode": "merge"});
    assert_has(
        report.rejected(json!({"sections_to_modify": [typo]})).await,
        &["Typo", "'A', 'A1', 'B'"],
    );
}

#[tokio::test]
async fn replace_text_needs_exactly_one_match() {
    let service = Service::new().await;
    let report = service.sample().await;
    assert_eq!(
        report.write(json!({"replace_text": {"old": "40", "new": "$0 444"}})).await,
        "Sales were $0 444."
    );
    for (old, problem) in [("41", "not found"), ("44", "more than once"), ("", "empty")] {
        let error = report
            .rejected(
                json!([{"type": "replace_text", "section_id": "Sales", "old": old, "new": "x"}]),
            )
            .await;
        assert_has(error, &["operations[0].old", problem]);
    }
    report.edit(json!({"insights_to_modify": [{"insight_id": "i", "replace_text": {"old": "12", "new": "13"}}]})).await;
    assert_eq!(report.outline().await["insights"][0]["summary"], "Sales rose 13%");
}

#[tokio::test]
async fn format_options_add_a_heading_and_space_but_leave_code_alone() {
    let service = Service::new().await;
    let report = service.sample().await;
    for (content, options, expected) in [
        (
            "text  \n### Sub\nmore",
            json!({"auto_heading": true}),
            "## Sales\n\ntext\n### Sub\n\nmore",
        ),
        ("text ", json!({"auto_heading": "Own", "ensure_blank_lines": false}), "## Own\n\ntext "),
        (
            "# Has\n```\n# code  \nx\n```",
            json!({"auto_heading": true}),
            "# Has\n\n```\n# code  \nx\n```",
        ),
    ] {
        assert_eq!(
            report.write(json!({"content": content, "format_options": options})).await,
            expected
        );
    }
}

#[tokio::test]
async fn feedback_costs_12_points_a_warning() {
    let service = Service::new().await;
    let report = service.sample().await;
    let sections = json!([{"title": "Wall", "content": "word ".repeat(200)}, {"title": "Bare"}, {"title": "Fine", "content": "Short."}]);
    let feedback =
        report.edit(json!({"sections_to_add": sections})).await["formatting_feedback"].take();
    assert_eq!(feedback["score"], 100 - 4 * 12);
    assert_eq!(column(&feedback["section_feedback"], "title"), json!(["Wall", "Bare"]));
}

#[tokio::test]
async fn each_template_writes_its_markdown() {
    let service = Service::new().await;
    let report = service.sample().await;
    for (template, data, expected) in [
        (
            "Findings_List",
            json!({"findings": [{"title": "Up", "metric": {"name": "Crates", "value": 0}, "summary": "Why", "actions": ["Go"]}, {}]}),
            "## Key Findings - Sales\n\n### 1. Up\n\n| Metric | Value | Trend |\n| --- | --- | --- |\n| Crates | 0 | - |\n\n\
             Why\n\n**Next Steps**\n- Go\n\n### 2. Finding 2",
        ),
        (
            "metrics",
            json!({"metrics": [{"name": "Crates", "value": 2.5, "delta": "+1"}], "callouts": [{"title": "T", "description": "d"}]}),
            "## Sales Metrics\n\n| Metric | Value | Target | Delta |\n| --- | --- | --- | --- |\n| Crates | 2.5 | - | +1 |\n\n\
             ### Callouts\n\n- **T** — d",
        ),
        ("bullet", json!({"heading": "H", "bullets": ["a\nb", "c"]}), "## H\n\n- a\n  b\n- c"),
        (
            "exec_summary",
            json!({"context": "C", "takeaways": [{"title": "T", "detail": "d"}, "p"], "action": "Do", "summary": "End"}),
            "## Sales\n\nC\n\n### Key Takeaways\n\n1. **T** — d\n2. p\n\n### Recommendation\n\n> Do\n\nEnd",
        ),
        ("next_steps", json!({"items": ["a", {"action": "b"}]}), "## Action Items\n\n1. a\n2. b"),
        (
            "action_items",
            json!({"actions": [{"title": "a", "due_date": "May"}]}),
            "## Action Items\n\n| # | Action | Owner | Due | Priority |\n| --- | --- | --- | --- | --- |\n| 1 | a | TBD | May | Medium |",
        ),
        (
            "methodology",
            json!({"data_sources": ["a"], "time_period": "May", "approach": "Count"}),
            "## Sales\n\n**Data Sources:**\n- a\n\n**Time Period:** May\n\n**Analysis Approach:**\nCount",
        ),
    ] {
        assert_eq!(
            report.write(json!({"template": template, "template_data": data})).await,
            expected
        );
    }
}

#[tokio::test]
async fn template_data_is_never_dropped_in_silence() {
    let service = Service::new().await;
    let report = service.sample().await;
    let add = |template: &str, data| json!({"sections_to_add": [{"title": "T", "template": template, "template_data": data}]});
    for (template, data, place) in [
        ("finding", json!({}), "template"),
        ("", json!({"items": ["a"]}), "template"),
        ("bullet_list", json!({"items": []}), "template_data.items"),
        (
            "metrics",
            json!({"metrics": [{"name": "a", "taget": 1}]}),
            "template_data.metrics[0].taget",
        ),
    ] {
        assert_eq!(
            places(&report.rejected(add(template, data)).await),
            [format!("sections_to_add[0].{place}")]
        );
    }
    let reply =
        report.edit(add("metrics", json!({"metrics": [{"name": "a", "unit": "kg"}]}))).await;
    assert_has(&reply["warnings"], &["metrics[0].unit was not used"]);
}

#[tokio::test]
async fn r20_cells_are_escaped_and_the_heading_prints_once() {
    let service = Service::new().await;
    let report = service.sample().await;
    let data = json!({"heading": "Sales", "metrics": [{"name": "a|b", "value": "c\r\nd"}]});
    report.write(json!({"template": "metrics", "template_data": data})).await;
    let html = report.text("html").await;
    assert_has(&html, &["<td>a|b</td><td>c<br>d</td><td>-</td><td>-</td>"]);
    assert_eq!(html.matches(">Sales</h").count(), 1);
    assert_eq!(report.text("markdown").await.matches("# Sales\n").count(), 1);
}
