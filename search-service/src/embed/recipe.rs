//! How a model wants its input and its output treated. A wrong choice ranks badly, and silently.

use serde::Deserialize;
use serde_json::Value;

/// The `[embedding]` table of `config.toml`. What it leaves out is worked out from the model.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Embedding {
    /// An OpenAI-compatible endpoint that serves the model, in place of running it here.
    pub url: Option<String>,
    pub api_key: Option<String>,
    pub pooling: Option<Pooling>,
    pub query_prefix: Option<String>,
    pub passage_prefix: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pooling {
    Mean,
    /// The state of the first token.
    Cls,
}

pub struct Recipe {
    pub pooling: Pooling,
    pub query_prefix: String,
    pub passage_prefix: String,
}

/// What a sentence-transformers model says of itself. Each is null if its file is absent.
#[derive(Default)]
pub struct Declared {
    /// `1_Pooling/config.json`
    pub pooling: Value,
    /// `config_sentence_transformers.json`
    pub prompts: Value,
}

const RETRIEVAL_PROMPT: &str = "Represent this sentence for searching relevant passages: ";

impl Recipe {
    /// Settings win over the model's own files, and those over what its family is known to need:
    /// ONNX exports usually leave the files out.
    pub fn new(name: &str, settings: &Embedding, declared: &Declared) -> Self {
        let name = name
            .trim_end_matches(['/', '\\'])
            .rsplit(['/', '\\'])
            .next()
            .unwrap_or(name)
            .to_lowercase();
        let has = |word| name.split(['-', '_']).any(|part| part == word);
        let (pooling, query_prefix, passage_prefix) = match () {
            () if has("e5") => (Pooling::Mean, "query: ", "passage: "),
            () if has("bge") && has("en") => (Pooling::Cls, RETRIEVAL_PROMPT, ""),
            () if has("bge") => (Pooling::Cls, "", ""),
            () => (Pooling::Mean, "", ""),
        };
        let is_cls = declared.pooling["pooling_mode_cls_token"].as_bool();
        let is_cls = is_cls.or(declared.pooling["pooling_mode"].as_str().map(|mode| mode == "cls"));
        let declared_pooling =
            is_cls.map(|is_cls| if is_cls { Pooling::Cls } else { Pooling::Mean });
        let prefix = |set: &Option<String>, keys: &[&str], usual: &str| {
            let prompts = keys.iter().filter_map(|key| declared.prompts["prompts"][key].as_str());
            let declared = prompts.into_iter().find(|prompt| !prompt.is_empty());
            set.as_deref().or(declared).unwrap_or(usual).to_owned()
        };
        Self {
            pooling: settings.pooling.or(declared_pooling).unwrap_or(pooling),
            query_prefix: prefix(&settings.query_prefix, &["query"], query_prefix),
            passage_prefix: prefix(
                &settings.passage_prefix,
                &["document", "passage"],
                passage_prefix,
            ),
        }
    }
}
