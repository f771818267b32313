//! What a query and a replica cost, as replicas are added.
//!
//! The passages are made-up words with the frequencies of real ones, and their vectors are random
//! and written straight to the store. Queries go through the real model.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use dossier_proto::search::{IngestRequest, Row};
use fastrand::Rng;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;

use super::rig::{Address, Node, Rig, connect};

const WORDS_PER_PASSAGE: usize = 100;
const VOCABULARY: f64 = 50_000.0;
const DIMENSIONS: usize = 384;
const BATCH: usize = 1_000;

pub async fn run(rig: Rig, passages: usize, queries: usize) -> Result<()> {
    let mut searches = rig.nodes("search", 3)?;
    searches[0].start_ready().await?;
    let text_bytes = fill(&rig, searches[0].address, passages).await?;
    searches[0].kill()?;
    std::fs::remove_dir_all(&searches[0].folder)?;
    sqlx::raw_sql("VACUUM ANALYZE").execute(&mut rig.sql().await?).await?;

    println!(
        "{passages} passages of {} bytes; {queries} hybrid queries through a bridge.\n",
        text_bytes / passages
    );
    println!(
        "| replicas | ready from an empty disk, s | queries on each | replica CPU a query, ms | PostgreSQL, ms | its share | bridge, ms | Qdrant, ms |"
    );
    println!("|--:|--:|---|--:|--:|--:|--:|--:|");
    for count in 1..=searches.len() {
        let ready = searches[count - 1].start_ready().await?;
        measure(&rig, &searches[..count], queries, ready).await?;
    }

    let replica = &mut searches[2];
    let (peak, disk) =
        (replica.process()?.peak_megabytes()?, megabytes(&replica.folder.join("index"))?);
    replica.kill()?;
    let ready = replica.start_ready().await?;
    ask(replica.address, queries / 10).await?;
    let serving = replica.process()?.peak_megabytes()?;
    let size = "SELECT pg_database_size('postgres')";
    let database: i64 = sqlx::query_scalar(size).fetch_one(&mut rig.sql().await?).await?;
    println!(
        "\nA replica that kept its disk is ready in {ready:.2} s, and peaks at {serving:.0} MB; one \
         that built its index peaked at {peak:.0} MB. The index takes {disk:.0} MB, and PostgreSQL {} MB.",
        database / 1_000_000
    );
    Ok(())
}

async fn measure(rig: &Rig, searches: &[Node], queries: usize, ready: f64) -> Result<()> {
    let mut bridge = rig.nodes("bridge", 1)?.remove(0);
    connect(std::slice::from_mut(&mut bridge), "search", searches);
    bridge.start_ready().await?;
    let run = async |queries: usize| {
        let query = |seed| json!({"query": words(&mut Rng::with_seed(seed), 6)});
        let address = bridge.address;
        let calls = stream::iter(0..queries as u64)
            .map(|seed| async move { address.tool("find", &query(seed)).await });
        let check = async |reply: serde_json::Value| {
            ensure!(reply["warnings"].is_null() && !reply["result"][0].is_null(), "{reply}");
            Ok(())
        };
        calls.buffer_unordered(2).try_for_each(check).await
    };
    // The new replica's merges must not be counted as the cost of queries.
    let newest = searches.last().context("no replica")?;
    let mut cpu = Duration::ZERO;
    while newest.cpu_time()? - std::mem::replace(&mut cpu, newest.cpu_time()?)
        > Duration::from_millis(50)
    {
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    run(queries / 10).await?;

    let groups = [
        searches,
        std::slice::from_ref(&rig.postgres),
        std::slice::from_ref(&bridge),
        rig.qdrant.as_slice(),
    ];
    let reading = async || -> Result<(Vec<Duration>, Vec<usize>)> {
        let cpu = groups.iter().map(|nodes| nodes.iter().map(Node::cpu_time).sum());
        let counts = futures::future::try_join_all(searches.iter().map(|it| finds(it.address)));
        Ok((cpu.collect::<Result<_>>()?, counts.await?))
    };
    let before = reading().await?;
    run(queries).await?;
    let after = reading().await?;
    let [replicas, postgres, bridge, qdrant] = std::array::from_fn(|at| {
        after.0[at].saturating_sub(before.0[at]).as_secs_f64() * 1e3 / queries as f64
    });
    let spread = Vec::from_iter(
        after.1.iter().zip(before.1).map(|(after, before)| (after - before).to_string()),
    );
    println!(
        "| {} | {ready:.1} | {} | {replicas:.2} | {postgres:.3} | {:.1}% | {bridge:.2} | {qdrant:.1} |",
        searches.len(),
        spread.join(", "),
        100.0 * postgres / replicas
    );
    Ok(())
}

async fn ask(replica: Address, queries: usize) -> Result<()> {
    let (mut search, mut random) = (replica.search()?, Rng::with_seed(1));
    for _ in 0..queries {
        let query = words(&mut random, 6);
        search.find(dossier_proto::search::FindRequest { query, ..Default::default() }).await?;
    }
    Ok(())
}

async fn finds(replica: Address) -> Result<usize> {
    let metrics = replica.page("metrics").await?;
    let series = r#"dossier_calls_total{method="Find",code="Ok"} "#;
    Ok(metrics.lines().find_map(|line| line.strip_prefix(series)).unwrap_or("0").parse()?)
}

/// Returns the bytes of text.
async fn fill(rig: &Rig, replica: Address, passages: usize) -> Result<usize> {
    let batch = |first: usize, texts: &[String]| {
        let row = |(id, text): (usize, &String)| Row {
            id: id.to_string(),
            text: text.clone(),
            ..Default::default()
        };
        IngestRequest {
            source: "made-up".into(),
            rows: (first..).zip(texts).map(row).collect(),
            ..Default::default()
        }
    };
    let mut random = Rng::with_seed(7);
    let texts = Vec::from_iter((0..passages).map(|_| words(&mut random, WORDS_PER_PASSAGE)));
    // The first is embedded for real, which puts the model's id in the store.
    replica.search()?.ingest(tokio_stream::once(batch(0, &texts[..1]))).await?;
    replica.settled().await?;

    let mut sql = rig.sql().await?;
    for texts in texts[1..].chunks(BATCH) {
        let key = |text: &String| {
            blake3::hash(text.as_bytes())
                .as_bytes()
                .first_chunk()
                .map_or(0, |it| i64::from_le_bytes(*it))
        };
        sqlx::query(
            "WITH head AS (UPDATE dossier_search.head SET vector_position = vector_position + $3 RETURNING vector_position - $3 AS last) \
             INSERT INTO dossier_search.vectors SELECT (SELECT model FROM dossier_search.vectors LIMIT 1), key, last + number, vector \
             FROM head, unnest($1, $2) WITH ORDINALITY AS new (key, vector, number)",
        )
        .bind(Vec::from_iter(texts.iter().map(key)))
        .bind(Vec::from_iter(texts.iter().map(|_| vector(&mut random))))
        .bind(texts.len() as i64)
        .execute(&mut sql)
        .await?;
    }
    let batches = Vec::from_iter(
        (0..).step_by(BATCH).zip(texts.chunks(BATCH)).map(|(first, texts)| batch(first, texts)),
    );
    replica.search()?.ingest(tokio_stream::iter(batches)).await?;
    let counts = replica.settled().await?.sources["made-up"];
    ensure!(counts.passages as usize == passages, "{counts:?}");
    Ok(texts.iter().map(String::len).sum())
}

/// A word's chance falls with its rank, and its length grows.
fn words(random: &mut Rng, count: usize) -> String {
    let word = |_| {
        let rank = VOCABULARY.powf(random.f64());
        let mut letters = Rng::with_seed(rank as u64);
        (0..2 + (rank.log2() / 2.0) as usize).map(|_| letters.lowercase()).collect::<String>()
    };
    Vec::from_iter((0..count).map(word)).join(" ")
}

/// As the store keeps one: a scale, then a signed byte a dimension.
fn vector(random: &mut Rng) -> Vec<u8> {
    let values = Vec::from_iter((0..DIMENSIONS).map(|_| random.i8(-127..=127)));
    let length = values.iter().map(|&value| f32::from(value).powi(2)).sum::<f32>().sqrt();
    length
        .recip()
        .to_le_bytes()
        .into_iter()
        .chain(values.into_iter().map(i8::cast_unsigned))
        .collect()
}

fn megabytes(folder: &std::path::Path) -> Result<f64> {
    let sizes = std::fs::read_dir(folder)?.map(|entry| Ok(entry?.metadata()?.len()));
    Ok(sizes.sum::<Result<u64>>()? as f64 / 1e6)
}
