//! The tools that follow the shape of what is indexed: summaries, sessions and trees of documents.

use dossier_proto::{
    Result,
    json::{self, UnknownKeys},
    search::{
        AgentDocsRequest, ContextSearchRequest, ContextSearchResponse, PutSummaryRequest,
        SessionSearchRequest, SummarySearchRequest, WalkRequest,
    },
};
use serde_json::{Map, Value};

use crate::{
    Call,
    tool::{Effect, Object, Output, Tool, forward},
};

pub static TOOLS: &[Tool] = &[
    Tool {
        adjust_schema: without_descriptions,
        ..reading::<SummarySearchRequest>(
            "summary_search",
            "Search summaries",
            "Find which past sessions were about something, by their summaries. Arguments as in \
             find; scope is a namespace. Next: session_search(item_id) for the turns, or \
             walk('summary', drill_node_id) for an outline.",
        )
    },
    reading::<SessionSearchRequest>(
        "session_search",
        "Search one session",
        "Search inside one past conversation and get the matching turns in full. Use it once \
         find or summary_search has named the session.",
    ),
    Tool {
        adjust_schema: without_descriptions,
        run: |call, arguments| Box::pin(context_search(call, arguments)),
        ..reading::<ContextSearchRequest>(
            "context_search",
            "Search, as Markdown",
            "The same search and arguments as find, as Markdown to show to a person.",
        )
    },
    reading::<WalkRequest>(
        "walk",
        "Open a node",
        "Open a node by id, with its children; nothing is ranked. Domain 'summary': a session's \
         outline, or the node_id 'conversation_session' to list sessions, newest first. Domain \
         'knowledge': a document by path.",
    ),
    Tool {
        adjust_schema: without_descriptions,
        ..reading::<WalkRequest>(
            "drill_tree",
            "Open a node",
            "Another name for walk: it opens a summary or a document by its id.",
        )
    },
    reading::<AgentDocsRequest>(
        "agent_docs",
        "Browse documents",
        "Read indexed documents as a manual: look one up by path, search by query, or list a \
         scope. With no arguments it lists all. Returns names and descriptions; depth 'full' \
         gives bodies.",
    ),
    Tool {
        effect: Effect::Replaces,
        schema_depth: 1,
        adjust_schema: |schema| without_descriptions(&mut schema["properties"]["topics"]["items"]),
        ..reading::<PutSummaryRequest>(
            "put_summary",
            "Store a summary",
            "Store your own summary of a session, or of anything else, for summary_search and \
             walk. It replaces the item's earlier one; those with model 'extractive' are only \
             rough. Do not rewrite one that is already good.",
        )
    },
];

/// A tool that is exactly the RPC that takes an `R`, and changes nothing.
const fn reading<R: prost::Name>(
    name: &'static str,
    title: &'static str,
    description: &'static str,
) -> Tool {
    Tool {
        name,
        title,
        description,
        effect: Effect::Reads,
        request: json::descriptor::<R>,
        schema_depth: 0,
        adjust_schema: |_| {},
        run: forward::<R>,
    }
}

/// For arguments that explain themselves, or that another tool does. Every client reads the whole
/// list of tools, so its size counts.
fn without_descriptions(schema: &mut Value) {
    let arguments = schema["properties"].as_object_mut().into_iter().flat_map(Map::values_mut);
    for argument in arguments.filter_map(Value::as_object_mut) {
        argument.shift_remove("description");
    }
}

async fn context_search(call: &Call, arguments: Object) -> Result<Output> {
    let request: ContextSearchRequest = json::read(&arguments.into(), UnknownKeys::Reject)?;
    let reply: ContextSearchResponse = call.send(&request).await?;
    Ok(Output::Markdown(reply.markdown))
}
