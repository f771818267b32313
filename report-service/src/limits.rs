//! The stated limits. Each is far above real use, and is refused at once.

pub const TITLE_CHARS: usize = 200;
pub const DESCRIPTION_CHARS: usize = 500;
pub const ID_CHARS: usize = 200;
pub const TAG_CHARS: usize = 100;
pub const TAGS: usize = 100;
pub const INSTRUCTION_CHARS: usize = 10_000;
pub const QUERY_CHARS: usize = 1_000;
pub const SECTIONS: usize = 5_000;
pub const INSIGHTS: usize = 20_000;
pub const CITATIONS: usize = 1_000;
pub const DOC_ID_BYTES: usize = 2_000;
pub const QUOTE_WARNINGS: usize = 10;
pub const STEPS: usize = 1_000;
pub const SYNTHESIS_SOURCES: usize = 50;

pub const SECTION_BYTES: usize = 1 << 20;
pub const INSIGHT_BYTES: usize = 256 << 10;
pub const REPORT_BYTES: usize = 8 << 20;
pub const CHART_BYTES: usize = 5 << 20;
/// With the text, and in base64, a rendering still fits one gRPC message.
pub const ALL_CHARTS_BYTES: usize = 25 << 20;
pub const CSS_BYTES: usize = 64 << 10;
/// The compressed history and the files of one imported report.
pub const IMPORT_BYTES: usize = 512 << 20;

/// Passes `bytes` if it is within `limit`, and else says by how much `what` is too large.
pub fn size(what: &str, bytes: usize, limit: usize) -> Result<(), String> {
    if bytes <= limit {
        return Ok(());
    }
    let unit = if limit >= 1 << 20 {
        format!("{} MiB", limit >> 20)
    } else {
        format!("{} KiB", limit >> 10)
    };
    Err(format!("{what} is too large: {bytes} bytes, and the limit is {unit} ({limit} bytes)"))
}

pub fn count(what: &str, count: usize, limit: usize) -> Result<(), String> {
    if count <= limit {
        return Ok(());
    }
    Err(format!("too many {what}: {count}, and the limit is {limit}"))
}

pub fn length(text: &str, max_chars: usize) -> Result<(), String> {
    count("characters", text.chars().count(), max_chars)
}

/// The one rule for titles, tags and ids.
pub fn label(text: &str, max_chars: usize) -> Result<(), String> {
    if text.trim().is_empty() {
        return Err("must not be blank".to_owned());
    }
    if text.contains(char::is_control) {
        return Err("must not contain line breaks or other control characters".to_owned());
    }
    length(text, max_chars)
}

/// Names the request's parameter that broke a rule above.
pub fn parameter(name: &str, verdict: Result<(), String>) -> dossier_proto::Result<()> {
    verdict.map_err(|reason| {
        dossier_proto::Error::invalid(format!("Invalid {name}: {reason}"))
            .hint(format!("Correct {name}, and send the call again"))
    })
}
