//! Reading a template's free-form data, so that no key is dropped in silence.

use std::cell::RefCell;

use dossier_proto::nearest;
use serde_json::Value;

use crate::{
    edit::{Checked, Fault},
    text::excerpt,
};

/// One object of the data. Where keys are given as a list, any of them will do.
pub struct Data<'a> {
    value: &'a Value,
    place: String,
    /// The key that a bare string or number stands for.
    shorthand: &'static str,
    asked: Vec<&'static str>,
    unused: &'a RefCell<Vec<String>>,
}

impl<'a> Data<'a> {
    /// Runs `use_keys`. A key that it does not ask for is a fault if it looks misspelt, and else
    /// is noted in `unused`.
    pub fn read<T>(
        value: &'a Value,
        place: String,
        shorthand: &'static str,
        unused: &'a RefCell<Vec<String>>,
        use_keys: impl FnOnce(&mut Self) -> Checked<T>,
    ) -> Checked<T> {
        const MISSPELT: f64 = 0.75;
        let mut data = Self { value, place, shorthand, asked: Vec::new(), unused };
        let result = use_keys(&mut data)?;
        let keys = value.as_object().into_iter().flat_map(|object| object.keys());
        for key in keys.filter(|key| !data.asked.contains(&key.as_str())) {
            let (key, valid) = (excerpt(key), data.asked.join(", "));
            let place = format!("{}.{key}", data.place);
            match nearest(&key, data.asked.iter().copied()) {
                Some(near) if strsim::normalized_damerau_levenshtein(&key, near) >= MISSPELT => {
                    return Err(Fault::malformed(
                        &place,
                        format!("is unknown; did you mean '{near}'?"),
                    ));
                }
                _ => unused.borrow_mut().push(format!("{place} was not used. Valid keys: {valid}")),
            }
        }
        Ok(result)
    }

    pub fn get(&mut self, keys: &[&'static str]) -> Option<&'a Value> {
        self.asked.extend(keys);
        match self.value {
            Value::Object(object) => {
                keys.iter().filter_map(|key| object.get(*key)).find(|it| !it.is_null() && *it != "")
            }
            bare => keys.contains(&self.shorthand).then_some(bare),
        }
    }

    /// Empty if absent.
    pub fn text(&mut self, keys: &[&'static str]) -> String {
        self.get(keys).map(text).unwrap_or_default()
    }

    /// Reads each item of a list. A single value is a list of one.
    pub fn each<T>(
        &mut self,
        keys: &[&'static str],
        shorthand: &'static str,
        mut use_item: impl FnMut(&mut Self) -> Checked<T>,
    ) -> Checked<Vec<T>> {
        let items = self.items(keys).iter().enumerate().filter(|(_, item)| !item.is_null());
        let read = |(at, item)| {
            let place = format!("{}.{}[{at}]", self.place, keys[0]);
            Self::read(item, place, shorthand, self.unused, &mut use_item)
        };
        items.map(read).collect()
    }

    pub fn texts(&mut self, keys: &[&'static str]) -> Vec<String> {
        self.items(keys).iter().map(text).filter(|text| !text.is_empty()).collect()
    }

    /// Passes `items`, which were read from `key`, unless there are none.
    pub fn require<T>(&self, key: &str, items: Vec<T>) -> Checked<Vec<T>> {
        if items.is_empty() {
            let place = format!("{}.{key}", self.place);
            return Err(Fault::malformed(&place, "is required, as a list of at least one item"));
        }
        Ok(items)
    }

    fn items(&mut self, keys: &[&'static str]) -> &'a [Value] {
        match self.get(keys) {
            Some(Value::Array(items)) => items,
            Some(single) => std::slice::from_ref(single),
            None => &[],
        }
    }
}

fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.trim().to_owned(),
        other => other.to_string(),
    }
}
