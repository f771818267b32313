//! The report tools, resources and prompt.

mod edit;
pub mod prompt;
pub mod render;
pub mod resources;

use std::time::Instant;

use dossier_proto::{
    Result,
    json::{self, UnknownKeys},
    report::{manage_report, *},
};
use futures::future::BoxFuture;
use prost::Name;
use rmcp::model::object;
use serde_json::{Value, json};

use crate::{
    Call,
    tool::{Effect, Object, Output, Tool},
};

pub const INSTRUCTIONS: &str = "Dossier also keeps living reports: findings with their sources, \
    which outlast this conversation. Call `search_report` before `create_report`, so that you \
    extend a report rather than repeat it. Read it with `get_report`, and record each finding with \
    `evolve_report` as you make it, with citations and an instruction that says why. Every version \
    is kept, and `manage_report` undoes a mistake. Finish with `validate_report`, then \
    `render_report` for a file to hand over.";

pub static TOOLS: &[Tool] = &[
    Tool {
        name: "create_report",
        title: "Create a report",
        description: "Start a living report, when findings should outlast the conversation and \
            search_report shows none to extend. Returns report_id and the ids of its sections. \
            Next: evolve_report to add content and insights.",
        effect: Effect::Adds,
        request: json::descriptor::<CreateReportRequest>,
        schema_depth: 0,
        adjust_schema: |_| {},
        run: forward::<CreateReportRequest>,
    },
    Tool {
        name: "search_report",
        title: "Find reports",
        description: "List reports by id, title words, tags or status, newest first; with no \
            arguments, the latest active ones. No match is an empty list. Next: get_report with a \
            report_id.",
        effect: Effect::Reads,
        request: json::descriptor::<SearchReportRequest>,
        schema_depth: 0,
        adjust_schema: |_| {},
        run: forward::<SearchReportRequest>,
    },
    Tool {
        name: "get_report",
        title: "Read a report",
        description: "Read a report before you edit or quote it. Start with mode 'summary' for \
            its section ids, then 'sections' (include_content for the prose) or 'insights', \
            filtered and paged. 'full' is the whole outline, and can be large.",
        effect: Effect::Reads,
        request: json::descriptor::<GetReportRequest>,
        schema_depth: 0,
        adjust_schema: |_| {},
        run: forward::<GetReportRequest>,
    },
    Tool {
        name: "get_report_schema",
        title: "Describe report changes",
        description: "Get examples or exact schemas of what evolve_report takes, or the section \
            templates (schema_type 'section_templates'). Use format 'examples' before a first \
            edit, or after a rejected one.",
        effect: Effect::Reads,
        request: json::descriptor::<GetReportSchemaRequest>,
        schema_depth: 0,
        adjust_schema: |_| {},
        run: forward::<GetReportSchemaRequest>,
    },
    Tool {
        name: "evolve_report",
        title: "Edit a report",
        description: "Add, change or remove a report's sections and insights, as one new version. \
            An insight is one finding: {summary, importance 0-10, citations}. To cite \
            what find returned, give {doc_id, quote}: the quote must be copied exactly, and is \
            checked now and on every read. Any other citation is \
            {source: query|api|url|document|observation} with url, title, path, page, \
            execution_id, provider or description. Lists to add and to modify take the same keys. To add findings to a section: \
            sections_to_modify [{section_id: id or title, insights: [...]}]. To correct a figure, \
            use replace_text {old, new} and do not resend the section. Status 'validation_failed' \
            means that nothing was stored: fix the places named, and send it again.",
        effect: Effect::Adds,
        request: json::descriptor::<EvolveReportRequest>,
        schema_depth: 2,
        adjust_schema: |schema| {
            let changes = &mut schema["properties"]["proposed_changes"];
            omit(changes, &["schema_version"]);
            let lists = &mut changes["properties"];
            omit(&mut lists["insights_to_add"]["items"], &["supporting_queries", "replace_text"]);
            omit(&mut lists["sections_to_modify"]["items"], &["insight_ids"]);
            // These two have the keys of the two above.
            for list in ["insights_to_modify", "sections_to_add"] {
                lists[list]["items"] = json!({"type": "object"});
            }
        },
        run: |call, arguments| enveloped(call, edit::evolve(call, arguments)),
    },
    Tool {
        name: "evolve_report_batch",
        title: "Edit a report in steps",
        description: "Edit a report with ordered operations, all or nothing, as one version. Use \
            it to attach a chart, to reorder, or when a step needs an earlier one. add_ and \
            modify_ operations take evolve_report's fields; remove_ an id; replace_text \
            section_id, old, new; update_title title; update_metadata metadata; update_tags add, \
            remove; update_status new_status; reorder_sections section_order; attach_chart \
            chart_path (a local image) or chart_data (base64), with insight_ids and description.",
        effect: Effect::Adds,
        request: json::descriptor::<EvolveReportBatchRequest>,
        schema_depth: 1,
        adjust_schema: |schema| {
            let arguments = &mut schema["properties"];
            omit(&mut arguments["operations"]["items"], &["supporting_queries", "auto_copy"]);
            arguments["constraints"] =
                json!({"type": "object", "description": "As in evolve_report."});
        },
        run: |call, arguments| enveloped(call, edit::evolve_batch(call, arguments)),
    },
    Tool {
        name: "validate_report",
        title: "Check a report",
        description: "Check a report for quotes that their sources no longer hold, uncited or \
            orphaned insights, empty sections, missing \
            charts and stale content. Use it before render_report; put right what it finds with \
            evolve_report, or with fix_mode.",
        effect: Effect::Refreshes,
        request: json::descriptor::<ValidateReportRequest>,
        schema_depth: 0,
        adjust_schema: |_| {},
        run: forward::<ValidateReportRequest>,
    },
    Tool {
        name: "search_citations",
        title: "Find citations",
        description: "Find the insights, in all active reports, that rest on a source. Use it \
            when a source has proved wrong, or with state 'changed'; then \
            correct them with evolve_report.",
        effect: Effect::Reads,
        request: json::descriptor::<SearchCitationsRequest>,
        schema_depth: 0,
        adjust_schema: |_| {},
        run: forward::<SearchCitationsRequest>,
    },
    Tool {
        name: "render_report",
        title: "Render a report",
        description: "Turn a report into a file for people, with contents, charts and numbered \
            sources. Give the user output.output_path: a file, or a resource URI if the server is \
            remote. It makes no new version.",
        effect: Effect::Reads,
        request: json::descriptor::<RenderReportRequest>,
        schema_depth: 1,
        adjust_schema: |schema| {
            omit(schema, &["regenerate_outline_view"]);
            omit(
                &mut schema["properties"]["options"],
                &["css_options", "code_folding", "platform"],
            );
        },
        run: |call, arguments| enveloped(call, render::tool(call, arguments)),
    },
    Tool {
        name: "manage_report",
        title: "History, revert and fork",
        description: "Work with a report's past. 'history' lists who changed what and why; 'diff' \
            compares two versions; 'revert' undoes a mistake by restoring a version as a new one; \
            'fork' copies the report; 'synthesize' joins it with others in a new one. To archive \
            or delete, use evolve_report's status_change.",
        effect: Effect::Adds,
        request: json::descriptor::<ManageReport>,
        schema_depth: 0,
        adjust_schema: |_| {},
        run: |call, arguments| enveloped(call, manage(call, arguments)),
    },
];

/// Every conversation pays for the list of tools, so old and rare keys are read but not published.
fn omit(schema: &mut Value, keys: &[&str]) {
    if let Some(properties) = schema["properties"].as_object_mut() {
        properties.retain(|key, _| !keys.contains(&key.as_str()));
    }
}

fn forward<R: Name + 'static>(call: &Call, arguments: Object) -> BoxFuture<'_, Result<Output>> {
    enveloped(call, call.send_json::<R>(arguments))
}

/// Adds the keys that every report tool's result has. The body may set another `status`.
fn enveloped<'a>(
    call: &'a Call,
    body: impl Future<Output = Result<Object>> + Send + 'a,
) -> BoxFuture<'a, Result<Output>> {
    Box::pin(async {
        let start = Instant::now();
        let mut result = object(json!({"status": "success"}));
        result.extend(body.await?);
        let milliseconds = start.elapsed().as_micros() as f64 / 1e3;
        // The replies that have a summary give their duration twice.
        if result.get("summary").is_some_and(Value::is_object)
            || result.contains_key("validation_passed")
        {
            result.insert("duration_ms".into(), milliseconds.into());
        }
        result.insert("request_id".into(), call.request_id.as_str().into());
        result.insert("timing".into(), json!({"total_duration_ms": milliseconds}));
        Ok(Output::Object(result))
    })
}

async fn manage(call: &Call, mut arguments: Object) -> Result<Object> {
    use manage_report::Call::*;
    // The published schema has the arguments of all actions, and some clients fill in every one.
    let is_blank =
        |it: &Value| it.is_null() || it == "" || it.as_array().is_some_and(Vec::is_empty);
    arguments.retain(|_, value| !is_blank(value));
    let request: ManageReport = json::read(&arguments.into(), UnknownKeys::Reject)?;
    Ok(object(match request.call.expect("a tagged message is read with its variant") {
        History(request) => json::write(&call.send::<ListHistoryResponse>(&request).await?),
        Diff(request) => json::write(&call.send::<DiffVersionsResponse>(&request).await?),
        Revert(request) => json::write(&call.send::<RevertReportResponse>(&request).await?),
        Fork(request) => json::write(&call.send::<ForkReportResponse>(&request).await?),
        Synthesize(request) => {
            json::write(&call.send::<SynthesizeReportsResponse>(&request).await?)
        }
    }))
}
