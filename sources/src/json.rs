//! Reading the JSON that other programs write, which may be huge, unfinished or not quite valid.

use std::{
    borrow::Cow,
    fmt,
    io::{BufRead, Read},
    sync::LazyLock,
};

use dossier_proto::Result;
use regex::{Captures, Regex};
use serde::{
    Deserializer,
    de::{IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Value, value::RawValue};

use crate::text;

/// The longest line of JSON Lines, and the largest file that is parsed whole.
pub const MAX_RECORD_BYTES: u64 = 128 << 20;

static SURROGATE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\\u[dD][89a-fA-F]").expect("the pattern is valid"));

/// An escaped backslash, a surrogate pair, or half a pair.
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(\\u[dD][89a-fA-F]\w\w)")
        .expect("the pattern is valid")
});

/// Replaces the unpaired surrogates that JavaScript writes when it cuts an emoji in two.
pub fn repaired(json: &str) -> Cow<'_, str> {
    if !SURROGATE.is_match(json) {
        return Cow::Borrowed(json);
    }
    ESCAPE.replace_all(json, |groups: &Captures| match groups.get(1) {
        Some(_) => r"\ufffd".to_owned(),
        None => groups[0].to_owned(),
    })
}

pub fn parse(json: &str) -> serde_json::Result<Value> {
    serde_json::from_str(&repaired(json))
}

/// The string that `value` is, else nothing.
pub fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The items of the array that `value` is, else none.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Counts the records of a file that could not be read, and remembers the first.
#[derive(Default)]
pub struct Skipped {
    count: usize,
    first: String,
}

impl Skipped {
    pub fn add(&mut self, place: impl fmt::Display, cause: impl fmt::Display) {
        if self.count == 0 {
            // A parser's message may quote the value that it met.
            self.first = format!("{place}: {}", text::preview(&text::tidy(cause.to_string()), 200));
        }
        self.count += 1;
    }

    pub fn reason(&self) -> Option<String> {
        match self.count {
            0 => None,
            1 => Some(format!("skipped {}", self.first)),
            count => Some(format!("skipped {count} records; the first is {}", self.first)),
        }
    }
}

/// Hands each line to `take`. A last line that is still being written is left for the next pass.
pub fn each_line(
    mut reader: impl BufRead,
    skipped: &mut Skipped,
    mut take: impl FnMut(&str) -> serde_json::Result<()>,
) -> Result<()> {
    let mut line = String::new();
    for number in 1_u64.. {
        line.clear();
        let length = reader.by_ref().take(MAX_RECORD_BYTES).read_line(&mut line)? as u64;
        if length == 0 {
            break;
        } else if length == MAX_RECORD_BYTES && !line.ends_with('\n') {
            reader.skip_until(b'\n')?;
            skipped.add(format_args!("line {number}"), text::too_large("it", MAX_RECORD_BYTES));
        } else if !line.trim_start().is_empty()
            && let Err(cause) = take(&repaired(&line))
            && line.ends_with('\n')
        {
            let what = if cause.is_data() { "has an unknown shape" } else { "is not valid JSON" };
            skipped.add(format_args!("line {number}"), format_args!("it {what}"));
        }
    }
    Ok(())
}

/// Hands over the items of an array one at a time, so that only one is in memory. The array is
/// the whole input, or is under `key`.
pub fn each_item(
    reader: impl Read,
    key: &str,
    mut take: impl FnMut(&str),
) -> serde_json::Result<()> {
    let mut input = serde_json::Deserializer::from_reader(reader);
    serde::de::DeserializeSeed::deserialize(Items { key, take: &mut take }, &mut input)?;
    input.end()
}

struct Items<'a> {
    key: &'a str,
    take: &'a mut dyn FnMut(&str),
}

impl<'de> serde::de::DeserializeSeed<'de> for Items<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Items<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "a list of {}", self.key)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element::<Box<RawValue>>()? {
            (self.take)(item.get());
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while let Some(name) = entries.next_key::<String>()? {
            if name == self.key {
                entries.next_value_seed(Items { key: self.key, take: self.take })?;
            } else {
                entries.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}
