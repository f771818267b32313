//! Describing the JSON form of reports, from the same descriptors that parse it.

use std::collections::BTreeMap;

use dossier_proto::{
    Result, json,
    report::{
        GetReportSchemaRequest, GetReportSchemaResponse, Insight, Names, Outline, ProposedChanges,
        SchemaExample, SchemaFormat, SchemaType, Section, SectionTemplate, SectionTemplates,
    },
};
use serde_json::{Map, Value};

use crate::{edit::templates, text::enum_name};

const SCHEMA_VERSION: &str = "1.0.0";
const TEMPLATES_GUIDE: &str = "In sections_to_add or sections_to_modify, give `template` (a name \
     below) and `template_data`. They become the section's Markdown content, and are not kept.";

pub fn describe(request: GetReportSchemaRequest) -> Result<GetReportSchemaResponse> {
    let asked = match request.schema_type() {
        SchemaType::Unspecified => SchemaType::ProposedChanges,
        asked => asked,
    };
    let is_compact = request.format() == SchemaFormat::Compact;
    let mut reply = GetReportSchemaResponse {
        schema_type: asked.into(),
        schema_version: SCHEMA_VERSION.to_owned(),
        ..GetReportSchemaResponse::default()
    };
    if asked == SchemaType::SectionTemplates {
        reply.templates = Some(SectionTemplates {
            description: TEMPLATES_GUIDE.to_owned(),
            available_names: texts(&templates::names()),
            templates: section_templates(is_compact)?,
        });
        return Ok(reply);
    }
    if asked == SchemaType::All {
        reply.section_templates = section_templates(is_compact)?;
    }
    if request.format() == SchemaFormat::Examples {
        reply.examples = examples(asked)?;
        return Ok(reply);
    }
    let messages = [
        (SchemaType::ProposedChanges, json::descriptor::<ProposedChanges>()),
        (SchemaType::Insight, json::descriptor::<Insight>()),
        (SchemaType::Section, json::descriptor::<Section>()),
        (SchemaType::Outline, json::descriptor::<Outline>()),
    ];
    let by_type: Value = (messages.iter())
        .filter(|(kind, _)| asked == SchemaType::All || asked == *kind)
        .map(|(kind, message)| {
            let schema = if is_compact {
                json::compact_schema(message).into()
            } else {
                json::draft7_schema(message)
            };
            (enum_name("SchemaType", *kind as i32), schema)
        })
        .collect();
    let own = by_type.get(enum_name("SchemaType", asked.into())).unwrap_or(&by_type);
    let (own, by_type) = (Some(json::to_struct(own)), Some(json::to_struct(&by_type)));
    if is_compact {
        (reply.quick_reference, reply.compact_schemas) = (own, by_type);
    } else {
        (reply.json_schema, reply.schemas) = (own, by_type.filter(|_| asked == SchemaType::All));
    }
    Ok(reply)
}

fn examples(asked: SchemaType) -> Result<BTreeMap<String, SchemaExample>> {
    let prefix = match asked {
        SchemaType::Insight => "insights_",
        SchemaType::Section => "sections_",
        _ => "",
    };
    let examples: Map<String, Value> = serde_json::from_str(include_str!("examples.json"))?;
    let examples = examples.into_iter().filter_map(|(name, example)| {
        let payload = json::to_struct(&example["payload"]);
        payload.fields.keys().find(|key| key.starts_with(prefix))?;
        let description = example["description"].as_str()?.to_owned();
        let (payload, proposed_changes) = (Some(payload.clone()), Some(payload));
        Some((name, SchemaExample { description, payload, proposed_changes }))
    });
    Ok(examples.collect())
}

fn section_templates(is_compact: bool) -> Result<BTreeMap<String, SectionTemplate>> {
    let describe = |template: &templates::Template| {
        let description = SectionTemplate {
            description: template.description.to_owned(),
            aliases: texts(template.aliases),
            required_fields: texts(template.required),
            optional_fields: texts(template.optional),
            example_template_data: Some(json::to_struct(&serde_json::from_str(template.example)?)),
            required: is_compact.then(|| Names { items: texts(template.required) }),
        };
        Ok((template.name.to_owned(), description))
    };
    templates::TEMPLATES.iter().map(describe).collect()
}

fn texts(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.to_owned()).collect()
}
