//! JSON Schemas of messages, with their comments as descriptions.

use prost_reflect::{FieldDescriptor, FileDescriptor, Kind, MessageDescriptor};
use serde_json::{Map, Value, json};

use super::rules::{FieldRules, Shape, WellKnown, enum_values};

/// The schema of a tool's arguments, in the subset that all MCP clients accept: no `$ref`, no
/// unions, no null and no formats. Objects more than `depth` levels down are left open, and only
/// the arguments themselves and their keys are described, to keep the schema small.
pub fn tool_schema(message: &MessageDescriptor, depth: usize) -> Map<String, Value> {
    let mut walk = Walk { dialect: Dialect::Tool { depth }, definitions: Map::new() };
    let shape = Shape::of(message);
    if shape.rules.tag.is_empty() { walk.object(message, 0) } else { walk.union(shape, 0) }
}

/// The exact schema of a message, in Draft 7, with nested messages under `$defs`.
pub fn draft7_schema(message: &MessageDescriptor) -> Value {
    let mut walk = Walk { dialect: Dialect::Draft7, definitions: Map::new() };
    let mut schema = walk.object(message, 0);
    schema.insert("$schema".into(), "http://json-schema.org/draft-07/schema#".into());
    schema.insert("$defs".into(), walk.definitions.into());
    schema.into()
}

/// Each key of a message with its type in a few words, such as `array[Section] | null`.
pub fn compact_schema(message: &MessageDescriptor) -> Map<String, Value> {
    let describe = |field: &FieldDescriptor, rules: &FieldRules| {
        let mut words = type_name(field);
        if let (Some(least), Some(most)) = (rules.minimum, rules.maximum) {
            words += &format!(" ({least}-{most})");
        }
        if rules.nullable { words + " | null" } else { words }
    };
    (Shape::of(message).fields.iter())
        .map(|(field, rules)| (field.name().to_owned(), describe(field, rules).into()))
        .collect()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Dialect {
    Tool { depth: usize },
    Draft7,
}

struct Walk {
    dialect: Dialect,
    definitions: Map<String, Value>,
}

impl Walk {
    fn object(&mut self, message: &MessageDescriptor, level: usize) -> Map<String, Value> {
        let shape = Shape::of(message);
        let mut properties = Map::new();
        let mut required = Vec::new();
        for (field, rules) in &shape.fields {
            properties.insert(field.name().to_owned(), self.property(field, rules, level));
            required.extend(rules.required.then(|| field.name()));
        }
        let mut schema = Map::new();
        schema.insert("type".into(), "object".into());
        schema.insert("properties".into(), properties.into());
        if !required.is_empty() {
            schema.insert("required".into(), required.into());
        }
        if self.dialect == Dialect::Draft7 {
            schema.insert("title".into(), message.name().into());
            schema.insert("description".into(), comment(&message.parent_file(), message.path()));
            schema.insert("additionalProperties".into(), false.into());
        }
        schema
    }

    fn property(&mut self, field: &FieldDescriptor, rules: &FieldRules, level: usize) -> Value {
        let mut schema = self.field(field, level);
        for (key, limit) in [("minimum", rules.minimum), ("maximum", rules.maximum)] {
            if let Some(limit) = limit {
                schema[key] = limit.into();
            }
        }
        if self.dialect == Dialect::Draft7 && !rules.required {
            schema = json!({"anyOf": [schema, {"type": "null"}], "default": null});
        }
        if self.dialect == Dialect::Draft7 || level < 2 {
            schema["description"] = comment(&field.parent_file(), field.path());
        }
        schema
    }

    fn field(&mut self, field: &FieldDescriptor, level: usize) -> Value {
        match field.kind() {
            Kind::Message(entry) if field.is_map() => {
                let values = self.kind(&entry.map_entry_value_field().kind(), level);
                json!({"type": "object", "additionalProperties": values})
            }
            kind if field.is_list() => json!({"type": "array", "items": self.kind(&kind, level)}),
            kind => self.kind(&kind, level),
        }
    }

    fn kind(&mut self, kind: &Kind, level: usize) -> Value {
        let is_exact = self.dialect == Dialect::Draft7;
        match kind {
            Kind::Message(message) => self.message(message, level),
            Kind::Enum(values) => {
                let names: Vec<String> = enum_values(values).into_iter().map(|it| it.0).collect();
                json!({"type": "string", "enum": names})
            }
            Kind::String | Kind::Bytes => json!({"type": "string"}),
            Kind::Bool => json!({"type": "boolean"}),
            Kind::Double | Kind::Float => json!({"type": "number"}),
            Kind::Int32 if is_exact => {
                json!({"type": "integer", "minimum": i32::MIN, "maximum": i32::MAX})
            }
            _ => json!({"type": "integer"}),
        }
    }

    fn message(&mut self, message: &MessageDescriptor, level: usize) -> Value {
        match (WellKnown::of(message), self.dialect) {
            (Some(WellKnown::Timestamp), Dialect::Draft7) => {
                json!({"type": "string", "format": "date-time"})
            }
            (Some(WellKnown::Value), Dialect::Draft7) => json!({}),
            (Some(WellKnown::Timestamp | WellKnown::Value), _) => json!({"type": "string"}),
            (Some(WellKnown::Struct), _) => json!({"type": "object"}),
            (None, Dialect::Draft7) => self.exact(message),
            (None, Dialect::Tool { depth }) => self.portable(message, level, depth),
        }
    }

    fn exact(&mut self, message: &MessageDescriptor) -> Value {
        let shape = Shape::of(message);
        if shape.rules.unwrap || !shape.rules.tag.is_empty() {
            let mut forms: Vec<Value> = Vec::new();
            for (field, _) in &shape.fields {
                forms.push(match field.kind() {
                    Kind::Message(variant) if !shape.rules.unwrap => {
                        let form = self.object(&variant, 0);
                        tagged(form, &shape.rules.tag, json!({"const": field.name()})).into()
                    }
                    _ => self.field(field, 0),
                });
            }
            return if forms.len() == 1 { forms.remove(0) } else { json!({"anyOf": forms}) };
        }
        let name = message.name();
        if !self.definitions.contains_key(name) {
            self.definitions.insert(name.to_owned(), Value::Null);
            self.definitions[name] = self.object(message, 0).into();
        }
        let reference = json!({"$ref": format!("#/$defs/{name}")});
        match shape.field(&shape.rules.shorthand) {
            Some((field, _)) => json!({"anyOf": [reference, self.field(field, 0)]}),
            None => reference,
        }
    }

    /// Where several forms are read, a client is shown the simplest one.
    fn portable(&mut self, message: &MessageDescriptor, level: usize, depth: usize) -> Value {
        let shape = Shape::of(message);
        let first = shape.fields.first().filter(|_| shape.rules.unwrap);
        if let Some((field, _)) = first.or(shape.field(&shape.rules.shorthand)) {
            return self.field(field, level);
        }
        if level >= depth {
            return json!({"type": "object"});
        }
        if shape.rules.tag.is_empty() {
            return self.object(message, level + 1).into();
        }
        self.union(shape, level + 2).into()
    }

    /// One object with the keys of every variant. It requires those that all of them do.
    fn union(&mut self, shape: &Shape, level: usize) -> Map<String, Value> {
        let variants = shape.fields.iter().filter_map(|it| it.0.kind().as_message().cloned());
        let variants: Vec<Value> = variants.map(|it| self.object(&it, level).into()).collect();
        let mut properties = Map::new();
        for (key, schema) in variants.iter().filter_map(|it| it["properties"].as_object()).flatten()
        {
            properties.entry(key).or_insert_with(|| schema.clone());
        }
        let requires = |variant: &Value, key: &String| {
            variant["required"].as_array().is_some_and(|keys| keys.iter().any(|it| it == key))
        };
        let required = properties.keys().filter(|key| variants.iter().all(|it| requires(it, key)));
        let union = [
            ("type".into(), "object".into()),
            ("required".into(), required.cloned().collect()),
            ("properties".into(), properties.into()),
        ];
        let tag = json!({"type": "string", "enum": shape.names()});
        tagged(Map::from_iter(union), &shape.rules.tag, tag)
    }
}

/// Adds a required key to an object's schema, before its other keys.
fn tagged(mut schema: Map<String, Value>, key: &str, tag: Value) -> Map<String, Value> {
    if let Value::Object(properties) = &mut schema["properties"] {
        properties.shift_insert(0, key.to_owned(), tag);
    }
    if let Value::Array(required) = schema.entry("required").or_insert(json!([])) {
        required.push(key.into());
    }
    schema
}

fn type_name(field: &FieldDescriptor) -> String {
    let name = match field.kind() {
        _ if field.is_map() => "object".to_owned(),
        Kind::Message(message) => match WellKnown::of(&message) {
            Some(WellKnown::Timestamp) => "string (ISO 8601)".to_owned(),
            Some(WellKnown::Struct) => "object".to_owned(),
            Some(WellKnown::Value) => "any".to_owned(),
            None if Shape::of(&message).rules.unwrap => {
                let forms = Shape::of(&message).fields.iter().map(|(field, _)| type_name(field));
                forms.collect::<Vec<_>>().join(" | ")
            }
            None => message.name().to_owned(),
        },
        Kind::String | Kind::Bytes | Kind::Enum(_) => "string".to_owned(),
        Kind::Bool => "bool".to_owned(),
        Kind::Double | Kind::Float => "number".to_owned(),
        _ => "int".to_owned(),
    };
    if field.is_list() { format!("array[{name}]") } else { name }
}

/// The comment above the declaration at `path`, on one line.
fn comment(file: &FileDescriptor, path: &[i32]) -> Value {
    let locations =
        file.file_descriptor_proto().source_code_info.iter().flat_map(|it| &it.location);
    let text = locations.filter(|location| location.path == path).map(|it| it.leading_comments());
    text.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ").into()
}
