use proptest::{prelude::*, strategy::ValueTree, test_runner::TestRunner};
use serde_json::json;

use crate::service::Service;

async fn scores(service: &Service, needle: &str) -> Vec<(String, f64)> {
    let reply = service
        .find(json!({"query": needle, "method": "substring", "recency": false, "top_k": 200}))
        .await;
    reply.hits.into_iter().map(|hit| (hit.doc_id, hit.score)).collect()
}

#[tokio::test]
async fn f16_a_match_lies_within_one_field_and_counts_once() {
    let service = Service::without_model().await;
    service
        .index(&[
            ("one.md", "# Pool.rs\n\nNothing more."),
            ("two.md", "See src/pool.rs and SPOOL.RSX."),
        ])
        .await;
    service.ingest([json!({"id": "split", "title": "red", "text": "herring"})]).await;
    assert_eq!(
        scores(&service, "pool.rs").await,
        [("docs:two".into(), 1.0), ("docs:one".into(), 0.5)]
    );
    for across_fields in ["red herring", "redherring", "herring red", "herringred"] {
        assert!(scores(&service, across_fields).await.is_empty());
    }
    assert_eq!(scores(&service, "red").await, [("t:split".into(), 1.0)]);
    let hit = service.find(json!({"query": "ol.", "method": "substring"})).await.hits.remove(0);
    assert_eq!((hit.bm25_score, hit.dense_score), (None, None));
}

#[tokio::test]
async fn case_and_unicode_form_do_not_matter() {
    let service = Service::without_model().await;
    service.texts(&[("greek", "ΟΔΟΣ 5"), ("french", "re\u{301}sume\u{301}")]).await;
    assert_eq!(scores(&service, "οδος").await[0].0, "t:greek");
    assert_eq!(scores(&service, "RÉSUMÉ").await[0].0, "t:french");
}

#[tokio::test]
async fn scores_equal_a_plain_count_wherever_passages_are_cut() {
    let mut runner = TestRunner::deterministic();
    let piece =
        prop::sample::select(vec!["ab", "aB", "c", "数", "据", " ", ". ", "\n", "\n\n", "\n# "]);
    let text =
        prop::collection::vec(piece, 1..1_500).prop_map(|pieces| format!("c{}", pieces.concat()));
    let texts = prop::collection::vec(text, 8).new_tree(&mut runner).unwrap().current();
    let service = Service::without_model().await;
    service
        .ingest(texts.iter().enumerate().map(|(id, text)| json!({"id": id, "text": text})))
        .await;

    let place = (
        0..texts.len(),
        any::<prop::sample::Index>(),
        prop_oneof![1..6_usize, 6..40_usize, 300..700_usize],
    );
    for _ in 0..150 {
        let (text, start, length) = place.new_tree(&mut runner).unwrap().current();
        let characters: Vec<char> = texts[text].chars().collect();
        let needle: String =
            characters[start.index(characters.len())..].iter().take(length).collect();
        if needle.trim().is_empty() {
            continue;
        }
        let counts: Vec<usize> = texts
            .iter()
            .map(|it| it.to_lowercase().matches(&needle.to_lowercase()).count())
            .collect();
        let most = *counts.iter().max().unwrap() as f64;
        let found = scores(&service, &needle).await;
        for (id, count) in counts.into_iter().enumerate() {
            let score = found
                .iter()
                .find(|(doc_id, _)| *doc_id == format!("t:{id}"))
                .map_or(0.0, |it| it.1);
            assert_eq!((score * most).round() as usize, count, "{needle:?} in text {id}");
        }
    }
}
