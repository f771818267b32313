//! The descriptor pool, and the JSON options of its messages.

use std::{collections::HashMap, sync::LazyLock};

use prost_reflect::{DescriptorPool, DynamicMessage, FieldDescriptor, MessageDescriptor};

pub use options::{FieldRules, MessageRules};

mod options {
    tonic::include_proto!("dossier.json.v1");
}

pub fn pool() -> &'static DescriptorPool {
    static POOL: LazyLock<DescriptorPool> = LazyLock::new(|| {
        DescriptorPool::decode(crate::DESCRIPTORS).expect("the build wrote a valid set")
    });
    &POOL
}

/// A message's options, and its JSON-visible fields in the order of the `.proto` file.
pub struct Shape {
    pub rules: MessageRules,
    pub fields: Vec<(FieldDescriptor, FieldRules)>,
}

impl Shape {
    pub fn of(message: &MessageDescriptor) -> &'static Self {
        static SHAPES: LazyLock<HashMap<String, Shape>> = LazyLock::new(|| {
            (pool().all_messages())
                .filter(|message| message.package_name().starts_with("dossier."))
                .map(|message| (message.full_name().to_owned(), Shape::new(&message)))
                .collect()
        });
        &SHAPES[message.full_name()]
    }

    fn new(message: &MessageDescriptor) -> Self {
        let fields = (message.descriptor_proto().field.iter())
            .filter_map(|field| message.get_field_by_name(field.name()))
            .map(|field| {
                let rules: FieldRules = option(&field.options(), "dossier.json.v1.field");
                (field, rules)
            })
            .filter(|(_, rules)| !rules.hidden)
            .collect();
        Self { rules: option(&message.options(), "dossier.json.v1.message"), fields }
    }

    pub fn field(&self, key: &str) -> Option<&(FieldDescriptor, FieldRules)> {
        (self.fields.iter())
            .find(|(field, rules)| field.name() == key || rules.aliases.iter().any(|it| it == key))
    }

    pub fn names(&self) -> Vec<&str> {
        self.fields.iter().map(|(field, _)| field.name()).collect()
    }
}

fn option<R: prost::Message + Default>(options: &DynamicMessage, name: &str) -> R {
    (options.extensions())
        .find(|(extension, _)| extension.full_name() == name)
        .and_then(|(_, value)| value.as_message()?.transcode_to().ok())
        .unwrap_or_default()
}

/// The types that have a JSON form of their own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WellKnown {
    Timestamp,
    Struct,
    Value,
}

impl WellKnown {
    pub fn of(message: &MessageDescriptor) -> Option<Self> {
        match message.full_name() {
            "google.protobuf.Timestamp" => Some(Self::Timestamp),
            "google.protobuf.Struct" => Some(Self::Struct),
            "google.protobuf.Value" => Some(Self::Value),
            _ => None,
        }
    }
}

/// The JSON names of an enum's values with their numbers, less the unspecified one.
pub fn enum_values(kind: &prost_reflect::EnumDescriptor) -> Vec<(String, i32)> {
    let unspecified = kind.default_value();
    let prefix = unspecified.name().trim_end_matches("UNSPECIFIED");
    (kind.values())
        .filter(|value| value.number() != 0)
        .map(|value| {
            let name = value.name().strip_prefix(prefix).unwrap_or(value.name());
            (name.to_lowercase(), value.number())
        })
        .collect()
}
