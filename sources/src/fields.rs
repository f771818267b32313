//! Short ways to fill in a document.

use std::{path::Path, time::SystemTime};

use dossier_proto::{
    json,
    search::{Label, Part},
    time,
};
use prost_types::{Struct, Timestamp};
use serde_json::Value;

/// The labels that are not blank, each with its weight.
pub fn labels<'a>(weighted: impl IntoIterator<Item = (&'a str, f32)>) -> Vec<Label> {
    (weighted.into_iter())
        .filter(|(text, _)| !text.trim().is_empty())
        .map(|(text, weight)| Label { text: text.to_owned(), weight })
        .collect()
}

pub fn prose(text: impl Into<String>) -> Part {
    Part { text: text.into(), ..Part::default() }
}

pub fn metadata(object: Value) -> Option<Struct> {
    Some(json::to_struct(&object))
}

pub fn absolute(path: &Path) -> String {
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned()).display().to_string()
}

pub fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

pub fn file_time(modified: SystemTime) -> Option<Timestamp> {
    jiff::Timestamp::try_from(modified).ok().map(time::from_jiff)
}

/// Enough of a hash to tell apart things that have no id of their own.
pub fn short_hash(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..12].to_owned()
}
