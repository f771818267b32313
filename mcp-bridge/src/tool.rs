//! What a tool is, and the shape of its results.

use dossier_proto::{Error, Result, json};
use futures::future::BoxFuture;
use prost_reflect::MessageDescriptor;
use rmcp::model::{self, CallToolResult, ContentBlock, ToolAnnotations};
use serde_json::{Map, Value, json};

use crate::Call;

pub type Object = Map<String, Value>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Reads,
    /// It loses nothing, but calling it twice does more than calling it once.
    Adds,
    /// It loses nothing, and a repeat changes nothing more.
    Refreshes,
    /// It can overwrite something for good, but a repeat changes nothing more.
    Replaces,
}

pub struct Tool {
    pub name: &'static str,
    pub title: &'static str,
    /// For a model: when to use it, and what to call next.
    pub description: &'static str,
    pub effect: Effect,
    /// The request whose JSON form the arguments are.
    pub request: fn() -> MessageDescriptor,
    /// How many levels of nested objects the published schema spells out.
    pub schema_depth: usize,
    /// Edits the schema, where the arguments are not exactly the request.
    pub adjust_schema: fn(&mut Value),
    pub run: for<'a> fn(&'a Call, Object) -> BoxFuture<'a, Result<Output>>,
}

/// A tool's result. Over MCP it is both a text block and structured content.
#[derive(Clone, Debug)]
pub enum Output {
    Object(Object),
    List { items: Vec<Value>, warnings: Vec<String> },
    Markdown(String),
}

impl Tool {
    pub fn describe(&self) -> model::Tool {
        let mut schema = Value::from(json::tool_schema(&(self.request)(), self.schema_depth));
        (self.adjust_schema)(&mut schema);
        // Clients assume the worst of any hint that is missing.
        let annotations = ToolAnnotations::new()
            .read_only(self.effect == Effect::Reads)
            .destructive(self.effect == Effect::Replaces)
            .idempotent(self.effect != Effect::Adds)
            .open_world(false);
        model::Tool::new(self.name, self.description, model::object(schema))
            .with_title(self.title)
            .with_annotations(annotations)
    }
}

/// The `run` of a tool that is exactly the RPC that takes an `R`.
pub fn forward<R: prost::Name>(call: &Call, arguments: Object) -> BoxFuture<'_, Result<Output>> {
    Box::pin(async { Ok(Output::Object(call.send_json::<R>(arguments).await?)) })
}

impl Output {
    /// The JSON of the contract.
    pub fn json(&self) -> Value {
        match self {
            Self::Object(object) => object.clone().into(),
            Self::List { items, .. } => items.clone().into(),
            Self::Markdown(text) => text.as_str().into(),
        }
    }
}

impl From<Output> for CallToolResult {
    fn from(output: Output) -> Self {
        let (texts, structured) = match output {
            Output::Object(object) => {
                let object = Value::from(object);
                (vec![object.to_string()], object)
            }
            Output::Markdown(text) => (vec![text.clone()], json!({"result": text})),
            Output::List { items, warnings } => {
                let mut wrapped = json!({});
                wrapped["result"] = items.into();
                let mut texts = vec![wrapped["result"].to_string()];
                if !warnings.is_empty() {
                    texts.push(json!({"warnings": warnings}).to_string());
                    wrapped["warnings"] = warnings.into();
                }
                (texts, wrapped)
            }
        };
        let mut result = Self::success(texts.into_iter().map(ContentBlock::text).collect());
        result.structured_content = Some(structured);
        result
    }
}

/// An error as tools and `--json` show it.
pub fn error_json(error: &Error, request_id: &str) -> Value {
    let mut json = json!({
        "status": "error",
        "error": error.kind.name(),
        "message": error.message,
        "hints": error.hints,
        "request_id": request_id,
    });
    if !error.candidates.is_empty() {
        let candidates = error.candidates.iter().map(|it| json!({"id": it.id, "title": it.title}));
        json["candidates"] = candidates.collect();
    }
    for (key, fact) in &error.facts {
        json[key] = fact.parse::<i64>().map_or_else(|_| fact.as_str().into(), Value::from);
    }
    json
}
