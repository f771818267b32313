//! From a message to JSON.

use base64::{Engine, prelude::BASE64_STANDARD};
use prost_reflect::{
    DynamicMessage, FieldDescriptor, Kind, MapKey, ReflectMessage, Value as Field,
};
use serde_json::{Map, Value};

use super::{
    free_form,
    rules::{Shape, WellKnown, enum_values, pool},
};
use crate::time;

pub fn write_dynamic(message: &DynamicMessage) -> Value {
    let descriptor = message.descriptor();
    if let Some(kind) = WellKnown::of(&descriptor) {
        return well_known(kind, message).unwrap_or_default();
    }
    let shape = Shape::of(&descriptor);
    let mut fields = shape.fields.iter().map(|(field, _)| field);
    let is_written =
        |field: &FieldDescriptor| message.has_field(field) || !field.supports_presence();
    if shape.rules.unwrap {
        let field = fields.find(|field| is_written(field));
        return field.map(|field| field_value(message, field)).unwrap_or_default();
    }

    let mut object = Map::new();
    let is_tagged = !shape.rules.tag.is_empty();
    for (field, rules) in &shape.fields {
        let is_empty = !message.has_field(field);
        let is_enum = !field.is_list() && matches!(field.kind(), Kind::Enum(_));
        if is_empty && rules.nullable {
            object.insert(field.name().to_owned(), Value::Null);
        } else if is_written(field) && !(is_empty && (rules.omit_empty || is_enum)) {
            if is_tagged {
                object.insert(shape.rules.tag.clone(), field.name().into());
            }
            match field_value(message, field) {
                Value::Object(keys) if rules.flatten || is_tagged => object.extend(keys),
                value => drop(object.insert(field.name().to_owned(), value)),
            }
        }
    }
    object.into()
}

/// The JSON name of a value of the enum called `full_name`, such as `dossier.search.v1.ModelState`.
/// It is empty for the unspecified value.
pub fn enum_name(full_name: &str, number: i32) -> String {
    let kind = pool().get_enum_by_name(full_name).map(Kind::Enum);
    let name = kind.map(|kind| value(&Field::EnumNumber(number), &kind));
    name.as_ref().and_then(Value::as_str).unwrap_or_default().to_owned()
}

fn field_value(message: &DynamicMessage, field: &FieldDescriptor) -> Value {
    value(&message.get_field(field), &field.kind())
}

fn value(field: &Field, kind: &Kind) -> Value {
    match field {
        Field::Bool(flag) => (*flag).into(),
        Field::I32(number) => (*number).into(),
        Field::I64(number) => (*number).into(),
        Field::U32(number) => (*number).into(),
        Field::U64(number) => (*number).into(),
        Field::F32(number) => (*number).into(),
        Field::F64(number) => (*number).into(),
        Field::String(text) => text.as_str().into(),
        Field::Bytes(bytes) => BASE64_STANDARD.encode(bytes).into(),
        Field::EnumNumber(number) => (kind.as_enum().map(enum_values).into_iter().flatten())
            .find(|(_, known)| known == number)
            .map(|(name, _)| name)
            .into(),
        Field::Message(message) => write_dynamic(message),
        Field::List(items) => items.iter().map(|item| value(item, kind)).collect(),
        Field::Map(entries) => {
            let entry = kind.as_message().expect("a map's kind is its entry");
            let kind = entry.map_entry_value_field().kind();
            let mut entries: Vec<(&MapKey, _)> = entries.iter().collect();
            entries.sort_by_key(|(key, _)| *key);
            (entries.into_iter())
                .map(|(key, item)| (key.as_str().unwrap_or_default(), value(item, &kind)))
                .collect()
        }
    }
}

fn well_known(kind: WellKnown, message: &DynamicMessage) -> Option<Value> {
    Some(match kind {
        WellKnown::Timestamp => time::format(message.transcode_to().ok()?).into(),
        WellKnown::Struct => free_form::from_struct(&message.transcode_to().ok()?).into(),
        WellKnown::Value => free_form::from_value(&message.transcode_to().ok()?),
    })
}
