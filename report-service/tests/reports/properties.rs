//! What holds for any run of edits, and for any input that the schema accepts.

use dossier_proto::{
    json::{self, UnknownKeys},
    report::{Insight, Outline, ProposedChanges, Section},
};
use proptest::{
    prelude::*,
    sample::select,
    strategy::{Union, ValueTree},
    test_runner::TestRunner,
};
use serde_json::{Map, Value, json};

use crate::support::*;

/// The same values on every run.
fn samples<T>(strategy: impl Strategy<Value = T>, count: usize) -> Vec<T> {
    let mut runner = TestRunner::deterministic();
    (0..count).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}

/// Over so few ids that steps often meet, and often fail.
fn batch() -> impl Strategy<Value = Value> {
    let id = || select(&["p", "q", "r", "s"][..]);
    let step = (0..12, id(), id(), "\\PC{0,30}", -1..12).prop_map(|(kind, id, other, text, number)| match kind {
        0 | 1 => json!({"type": "add_section", "section_id": id, "title": format!("On {other}"), "content": text}),
        2 | 3 => json!({"type": "add_insight", "insight_id": id, "summary": text, "importance": number, "citations": [{"execution_id": other}]}),
        4 => json!({"type": "modify_section", "section_id": id, "content": text, "content_merge_mode": "append", "order": number}),
        5 => json!({"type": "modify_section", "section_id": id, "insight_ids_to_add": [other]}),
        6 => json!({"type": "modify_insight", "insight_id": id, "supporting_queries": [{"execution_id": other}, {"sql_sha256": text}]}),
        7 => json!({"type": "remove_insight", "insight_id": id}),
        8 => json!({"type": "remove_section", "section_id": id}),
        9 => json!({"type": "reorder_sections", "section_order": [id, other]}),
        10 => json!({"type": "update_title", "title": text}),
        _ => json!({"type": "update_metadata", "metadata": {id: [text, number]}}),
    });
    prop::collection::vec(step, 1..3).prop_map(Value::from)
}

#[tokio::test]
async fn a_dry_run_predicts_the_call_a_rejection_stores_nothing_and_every_version_is_rebuilt() {
    let service = Service::new().await;
    let report = service.report("Random", json!({})).await;
    let (mut versions, mut rejections) = (vec![report.outline().await], 0);
    for steps in samples(batch(), 400) {
        let dry = report.attempt(steps.clone(), json!({"dry_run": true})).await;
        let real = report.attempt(steps.clone(), json!({})).await;
        let now = report.outline().await;
        match (dry, real) {
            (Err(dry), Err(real)) => {
                assert_eq!(dry.violations, real.violations);
                rejections += 1;
            }
            (Ok(dry), Ok(real)) => {
                assert_eq!(dry["preview"]["estimated_outline_version"], now["outline_version"]);
                assert_eq!(
                    (&dry["warnings"], &dry["formatting_feedback"]),
                    (&real["warnings"], &real["formatting_feedback"])
                );
                for noun in ["sections", "insights"] {
                    for (to, done) in
                        [("add", "added"), ("modify", "modified"), ("remove", "removed")]
                    {
                        assert_eq!(
                            dry["preview"][format!("{noun}_to_{to}")],
                            real["summary"][format!("{noun}_{done}")]
                        );
                    }
                }
                if now["outline_version"] != versions.len() {
                    versions.push(now.clone());
                }
            }
            (dry, real) => panic!("{steps}: the dry run gave {dry:?}, the call {real:?}"),
        }
        assert_eq!(
            (&now, &now["outline_version"]),
            (versions.last().unwrap(), &json!(versions.len())),
            "{steps}"
        );

        let cited = column(&now["insights"], "citations");
        let cited: Value = cited
            .as_array()
            .unwrap()
            .iter()
            .flat_map(|it| it.as_array().unwrap().clone())
            .collect();
        assert_eq!(
            column(&service.citations(json!({})).await.unwrap()["citations"], "citation"),
            cited
        );
    }
    assert!(
        rejections > 50 && versions.len() > 130,
        "{rejections} rejections, {} versions",
        versions.len()
    );
    for (version, outline) in (1..).zip(&versions) {
        assert_eq!(report.outline_at(version).await, *outline);
    }
    assert_eq!(service.history(report.with(json!({}))).await.unwrap()["total"], versions.len());
}

/// Values that `schema` accepts.
fn instances(schema: &Value, root: &Value) -> BoxedStrategy<Value> {
    if let Some(reference) = schema["$ref"].as_str() {
        return instances(root.pointer(&reference[1..]).unwrap(), root);
    }
    if let Some(forms) = schema["anyOf"].as_array() {
        return Union::new(forms.iter().map(|form| instances(form, root))).boxed();
    }
    if let Some(names) = schema["enum"].as_array() {
        return select(names.clone()).boxed();
    }
    match schema["type"].as_str().unwrap() {
        "null" => Just(Value::Null).boxed(),
        "boolean" => any::<bool>().prop_map(Value::from).boxed(),
        "integer" => {
            let range = schema["minimum"].as_i64().unwrap()..=schema["maximum"].as_i64().unwrap();
            (range, any::<bool>())
                .prop_map(|(it, float)| if float { json!(it as f64) } else { json!(it) })
                .boxed()
        }
        "string" if schema["format"] == "date-time" => {
            select(vec![json!("2026-02-28T23:59:59.5+05:30"), json!("1999-01-01t00:00:00z")])
                .boxed()
        }
        "string" => "(|null|\\[1|\\{\\}|\\x00|\\PC{1,8})".prop_map(Value::from).boxed(),
        "array" => prop::collection::vec(instances(&schema["items"], root), 0..3)
            .prop_map(Value::from)
            .boxed(),
        _ if schema["properties"].is_null() => {
            select(vec![json!({}), json!({"": [null, {"n": u64::MAX}, -0.5]})]).boxed()
        }
        _ => {
            let keys = schema["properties"].as_object().unwrap().iter().map(|(key, property)| {
                let is_required =
                    schema["required"].as_array().is_some_and(|keys| keys.contains(&json!(key)));
                let key = key.clone();
                (instances(property, root), any::<bool>()).prop_map(move |(value, is_given)| {
                    (is_given || is_required).then(|| (key.clone(), value))
                })
            });
            Vec::from_iter(keys)
                .prop_map(|keys| Map::from_iter(keys.into_iter().flatten()).into())
                .boxed()
        }
    }
}

async fn parses_all_that_its_schema_accepts<M: prost::Name + Default>(
    service: &Service,
    name: &str,
) {
    let schema = service.schema(json!({"schema_type": name})).await.unwrap()["json_schema"].take();
    assert!(jsonschema::draft7::meta::is_valid(&schema));
    let validator = jsonschema::draft7::new(&schema).unwrap();
    for instance in samples(instances(&schema, &schema), 150) {
        assert!(validator.is_valid(&instance), "{instance}");
        json::read::<M>(&instance, UnknownKeys::Reject).unwrap_or_else(|it| panic!("{it:?}"));
    }
}

#[tokio::test]
async fn c9_whatever_the_draft_7_schemas_accept_is_parsed() {
    let service = Service::new().await;
    parses_all_that_its_schema_accepts::<ProposedChanges>(&service, "proposed_changes").await;
    parses_all_that_its_schema_accepts::<Insight>(&service, "insight").await;
    parses_all_that_its_schema_accepts::<Section>(&service, "section").await;
    parses_all_that_its_schema_accepts::<Outline>(&service, "outline").await;
}

#[tokio::test]
async fn what_is_read_back_passes_the_outline_schema() {
    let service = Service::new().await;
    let schema =
        service.schema(json!({"schema_type": "outline"})).await.unwrap()["json_schema"].take();
    jsonschema::draft7::new(&schema)
        .unwrap()
        .validate(&service.sample().await.outline().await)
        .unwrap();
}
