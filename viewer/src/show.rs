//! Values as people read them.

use dossier_proto::{json, report::ReportStatus, time};
use prost_types::{Struct, Timestamp, value::Kind};

pub fn date(at: &Option<Timestamp>) -> String {
    at.map(|at| time::to_jiff(at).strftime("%-d %b %Y").to_string()).unwrap_or_default()
}

pub fn moment(at: &Option<Timestamp>) -> String {
    let format = |at| time::to_jiff(at).strftime("%-d %b %Y, %H:%M UTC").to_string();
    at.map(format).unwrap_or_default()
}

/// `12,345`.
pub fn number(count: &i32) -> String {
    match count / 1_000 {
        0 => count.to_string(),
        thousands => format!("{},{:03}", number(&thousands), (count % 1_000).abs()),
    }
}

/// `1 report`, `2 reports`.
pub fn counted(count: &i32, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if *count == 1 { "" } else { "s" })
}

/// Empty for an active report.
pub fn status(status: ReportStatus) -> String {
    match status {
        ReportStatus::Active => String::new(),
        _ => json::enum_name("dossier.report.v1.ReportStatus", status.into()),
    }
}

/// Empty unless `metadata` has text under `key`.
pub fn text<'a>(metadata: &'a Option<Struct>, key: &str) -> &'a str {
    match metadata.as_ref().and_then(|it| it.fields.get(key)?.kind.as_ref()) {
        Some(Kind::StringValue(text)) => text,
        _ => "",
    }
}
