//! The text that each template writes.

use super::data::Data;
use crate::{edit::Checked, text::one_line};

type Blocks = Checked<Vec<String>>;

pub fn findings(data: &mut Data, title: &str) -> Blocks {
    let heading = heading(data, &["heading"], &format!("Key Findings - {title}"));
    let mut number = 0;
    let findings = data.each(&["findings"], "title", |finding| {
        number += 1;
        let title = or(finding.text(&["title"]), &format!("Finding {number}"));
        let metric = finding
            .each(&["metric"], "value", |metric| Ok(cells(metric, &["name", "value", "trend"])))?;
        Ok([
            format!("### {number}. {}", one_line(&title)),
            table(&["Metric", "Value", "Trend"], &metric),
            finding.text(&["description", "summary"]),
            under("**Next Steps**\n", bullets(&finding.texts(&["actions"]))),
        ])
    })?;
    Ok([heading]
        .into_iter()
        .chain(data.require("findings", findings)?.into_iter().flatten())
        .collect())
}

pub fn metrics(data: &mut Data, title: &str) -> Blocks {
    let keys = ["name", "value", "target", "delta"];
    let rows = data.each(&["metrics"], "name", |metric| Ok(cells(metric, &keys)))?;
    Ok(vec![
        heading(data, &["heading"], &format!("{title} Metrics")),
        table(&["Metric", "Value", "Target", "Delta"], &data.require("metrics", rows)?),
        under("### Callouts\n\n", bullets(&data.each(&["callouts"], "detail", point)?)),
    ])
}

pub fn bullet_list(data: &mut Data, title: &str) -> Blocks {
    let items = data.texts(&["items", "bullets"]);
    Ok(vec![heading(data, &["heading"], title), bullets(&data.require("items", items)?)])
}

pub fn executive_summary(data: &mut Data, title: &str) -> Blocks {
    let takeaways = data.each(&["key_points", "takeaways"], "detail", point)?;
    let recommendation = data.text(&["recommendation", "action"]).replace('\n', "\n> ");
    Ok(vec![
        heading(data, &["headline", "title", "heading"], title),
        data.text(&["context"]),
        under("### Key Takeaways\n\n", numbered(&takeaways)),
        under("### Recommendation\n\n> ", recommendation),
        data.text(&["conclusion", "summary"]),
    ])
}

pub fn action_items(data: &mut Data, _title: &str) -> Blocks {
    let actions = data.each(&["actions", "items"], "description", |action| {
        let what = action.text(&["description", "action", "title"]);
        Ok([
            what,
            action.text(&["owner"]),
            action.text(&["due", "due_date"]),
            action.text(&["priority"]),
        ])
    })?;
    let actions = data.require("actions", actions)?;
    let body = if actions.iter().any(|action| action[1..].iter().any(|it| !it.is_empty())) {
        let row = |(number, [what, owner, due, priority]): (usize, [String; 4])| {
            vec![number.to_string(), what, or(owner, "TBD"), due, or(priority, "Medium")]
        };
        let rows: Vec<Vec<String>> = (1..).zip(actions).map(row).collect();
        table(&["#", "Action", "Owner", "Due", "Priority"], &rows)
    } else {
        numbered(&actions.into_iter().map(|[what, ..]| what).collect::<Vec<_>>())
    };
    Ok(vec![heading(data, &["heading"], "Action Items"), body])
}

pub fn methodology(data: &mut Data, title: &str) -> Blocks {
    let sources = match data.get(&["data_sources"]) {
        Some(serde_json::Value::String(text)) => text.clone(),
        _ => bullets(&data.texts(&["data_sources"])),
    };
    Ok(vec![
        heading(data, &["heading"], title),
        under("**Data Sources:**\n", sources),
        under("**Time Period:** ", data.text(&["time_period"])),
        under("**Analysis Approach:**\n", data.text(&["approach"])),
    ])
}

fn heading(data: &mut Data, keys: &[&'static str], default: &str) -> String {
    format!("## {}", one_line(&or(data.text(keys), default)))
}

fn point(item: &mut Data) -> Checked<String> {
    let (title, detail) = (item.text(&["title"]), item.text(&["detail", "description"]));
    Ok(match (title.is_empty(), detail.is_empty()) {
        (true, _) => detail,
        (_, true) => format!("**{title}**"),
        _ => format!("**{title}** — {detail}"),
    })
}

fn or(text: String, default: &str) -> String {
    if text.is_empty() { default.to_owned() } else { text }
}

/// Nothing, if there is no body.
fn under(label: &str, body: String) -> String {
    if body.is_empty() { body } else { format!("{label}{body}") }
}

fn bullets(items: &[String]) -> String {
    list(items, |_| "- ".to_owned())
}

fn numbered(items: &[String]) -> String {
    list(items, |number| format!("{number}. "))
}

fn list(items: &[String], mark: fn(usize) -> String) -> String {
    let item = |(number, text): (usize, &String)| {
        let mark = mark(number);
        let indent = format!("\n{}", " ".repeat(mark.len()));
        mark + &text.replace('\n', &indent)
    };
    (1..).zip(items).map(item).collect::<Vec<_>>().join("\n")
}

fn cells(data: &mut Data, keys: &[&'static str]) -> Vec<String> {
    keys.iter().map(|key| data.text(&[key])).collect()
}

fn table(header: &[&str], rows: &[Vec<String>]) -> String {
    let cell = |text: &String| {
        let lines: Vec<&str> = text.split(['\r', '\n']).filter(|line| !line.is_empty()).collect();
        or(lines.join("<br>").replace('|', r"\|"), "-")
    };
    let row = |row: &Vec<String>| {
        format!("\n| {} |", row.iter().map(cell).collect::<Vec<_>>().join(" | "))
    };
    let head = format!("| {} |\n|{}", header.join(" | "), " --- |".repeat(header.len()));
    under(&head, rows.iter().map(row).collect())
}
