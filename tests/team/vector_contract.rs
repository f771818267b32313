//! What search by meaning promises, whether the vectors are embedded or in Qdrant.

use dossier_proto::{
    Caller,
    search::{DeleteDocumentsRequest, FindRequest, Row},
    time,
};

use crate::{harness::Served, qdrant::Qdrant, support::*};

macro_rules! on_both {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[tokio::test]
            async fn embedded() {
                let team = super::Team::new().await;
                super::$test(&team.start("a", &[]).await).await;
            }

            #[tokio::test]
            async fn qdrant() {
                let qdrant = super::Qdrant::new().await;
                let team = super::Team::with_config(&qdrant.config).await;
                super::$test(&team.start("a", &[]).await).await;
            }
        }
    )*};
}

on_both!(
    replaced_and_deleted_text_is_never_found,
    filters_apply_before_the_nearest_are_chosen,
    long_documents_do_not_crowd_out_the_rest,
);

async fn replaced_and_deleted_text_is_never_found(server: &Served) {
    let rows = ["red pear", "blue plum", "red pear"].iter().zip(["a", "b", "twin"]);
    ingest(server, "t", rows.map(|(text, id)| row(id, text)).collect()).await;
    settled(server).await;
    assert_eq!(ids(&find(server, query("red pear", "semantic")).await), ["t:a", "t:twin", "t:b"]);

    let twin = DeleteDocumentsRequest { doc_ids: vec!["t:twin".into()], ..Default::default() };
    client(server).delete_documents(twin).await.unwrap();
    ingest(server, "t", vec![row("a", "green fig"), row("b", "red pear")]).await;
    settled(server).await;
    let found = find(server, query("red pear", "semantic")).await;
    assert_eq!((ids(&found), &found.warnings[..]), (vec!["t:b", "t:a"], &[][..]));
    assert!(found.hits[1].score < 0.5);
}

async fn filters_apply_before_the_nearest_are_chosen(server: &Served) {
    let day = |day: i64| Some(time::from_micros(day * 86_400_000_000));
    ingest(server, "near", (0..900).map(|id| row(id, "ripe pear")).collect()).await;
    let far = |id: &str| row(id, format!("invoice {id}"));
    let rows = vec![
        Row { project: "Big Barn".into(), time: day(10), ..far("guides/graft") },
        Row { tags: vec!["a b".into(), "c".into()], time: day(20), ..far("guides/prune") },
        Row { tags: vec!["c".into()], ..far("guidelines") },
        far("gu"),
    ];
    ingest(server, "far", rows).await;
    settled(server).await;

    let all = || query("ripe pear", "semantic");
    let scope = |scope: &str| FindRequest { scope: scope.into(), ..all() };
    let without = |excluded: &str| FindRequest { exclude_scope: excluded.into(), ..scope("f") };
    let cases = [
        (FindRequest { source: "far".into(), ..all() }, "gu guidelines guides/graft guides/prune"),
        (scope("far:guides/"), "guides/graft guides/prune"),
        (scope("far:guide"), "guidelines guides/graft guides/prune"),
        (scope("far:guides/g"), "guides/graft"),
        (scope("far:nothing"), ""),
        (
            FindRequest { exclude_scope: "ne".into(), ..all() },
            "gu guidelines guides/graft guides/prune",
        ),
        (without("far:guides"), "gu guidelines"),
        (without("far:nothing"), "gu guidelines guides/graft guides/prune"),
        (FindRequest { project: "big barn".into(), ..all() }, "guides/graft"),
        (FindRequest { tags: vec!["C".into(), "a b".into()], ..all() }, "guides/prune"),
        (FindRequest { after: day(20), ..all() }, "guides/prune"),
        (FindRequest { before: day(20), ..all() }, "guides/graft"),
    ];
    for (request, expected) in cases {
        let found = find(server, request.clone()).await;
        let mut found: Vec<&str> =
            ids(&found).iter().map(|id| id.trim_start_matches("far:")).collect();
        found.sort_unstable();
        assert_eq!(found.join(" "), expected, "{request:?}");
    }

    let mut request = tonic::Request::new(all());
    Caller { sources: vec!["far".into()], ..Default::default() }.introduce(request.metadata_mut());
    assert_eq!(client(server).find(request).await.unwrap().into_inner().hits.len(), 4);
}

async fn long_documents_do_not_crowd_out_the_rest(server: &Served) {
    let part = |part| format!("# Part {part}\n\n{}\n", "ripe pear ".repeat(70));
    let mut rows = vec![row("book", (0..450).map(part).collect::<Vec<_>>().join("\n"))];
    rows.extend((0..20).map(|id| row(id, format!("invoice {id}"))));
    ingest(server, "t", rows).await;
    settled(server).await;
    assert!(status(server).await.sources["t"].passages > 420);
    let found = find(server, query("ripe pear", "semantic")).await;
    assert_eq!((ids(&found)[0], found.hits.len()), ("t:book", 21));
}

#[tokio::test]
async fn both_rank_alike() {
    let words = |seed: u64, count: u64| {
        Vec::from_iter((0..count).map(|at| format!("w{}", random((seed, at)) % 150))).join(" ")
    };
    let text =
        |id: u64| Vec::from_iter((0..=id % 3).map(|it| words(id * 9 + it, 120))).join("\n\n");
    let qdrant = Qdrant::new().await;
    let mut answers = Vec::new();
    for config in ["", &qdrant.config] {
        let team = Team::with_config(config).await;
        let server = team.start("a", &[]).await;
        ingest(&server, "t", (0..500).map(|id| row(id, text(id))).collect()).await;
        settled(&server).await;
        let mut hits = Vec::new();
        for (seed, method) in (10_000..).zip(["semantic", "keyword,semantic"].repeat(3)) {
            let request = FindRequest { top_k: Some(20), ..query(&words(seed, 4), method) };
            hits.extend(find(&server, request).await.hits);
        }
        answers.push(hits);
    }
    assert_eq!((answers[0].len(), answers[1].len()), (120, 120));
    for (own, shared) in answers[0].iter().zip(&answers[1]) {
        assert_eq!((&own.doc_id, &own.passage), (&shared.doc_id, &shared.passage));
        assert!((own.score - shared.score).abs() < 2e-4, "{own:?} {shared:?}");
    }
}
