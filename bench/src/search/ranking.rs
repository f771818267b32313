//! nDCG@10, indexing time and latency on each judged set.

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::{Context, Result};
use serde_json::json;

use super::{
    SOURCE, Series, ask,
    judged::{JudgedSet, write_rows},
    peer::{Job, Peer},
};
use crate::{
    instance::Instance,
    timing::{Timings, timed},
};

pub fn run(binary: &Path, sets: &[JudgedSet], peer: Option<&Peer>) -> Result<()> {
    println!("| set | engine | nDCG@10 | documents indexed a second | p50 / p95 ms | peak MB |");
    println!("|---|---|---|---|---|---|");
    let mut sums = BTreeMap::<&str, f64>::new();
    for set in sets {
        let dossier = Instance::new(binary)?;
        let rows = dossier.folder.path().join("rows.jsonl");
        write_rows(&rows, &set.rows)?;
        let mut report = |engine, seconds: f64, series: Series, memory: String| {
            let ndcg = score(&dossier, set, &series)?;
            *sums.entry(engine).or_default() += ndcg;
            let (rate, timings) =
                (set.rows.len() as f64 / seconds, Timings::from_milliseconds(series.milliseconds)?);
            println!("| {} | {engine} | {ndcg:.3} | {rate:.0} | {timings} | {memory} |", set.name);
            anyhow::Ok(())
        };

        // As for the peer, the clock starts with the model loaded.
        let daemon = dossier.daemon()?;
        let (seconds, _) = timed(|| dossier.run(&["ingest", "rows.jsonl", "--source", SOURCE]))?;
        let series = ask(&mut dossier.mcp()?, &set.questions, "")?;
        report("Dossier", seconds, series, format!("{:.0}", daemon.peak_megabytes()?))?;
        dossier.run(&["stop"])?;
        if let Some(peer) = peer {
            let series = std::slice::from_ref(&set.questions);
            let mut outcome = peer.run(&Job {
                rows: &rows,
                vectors: None,
                approximate: false,
                series,
                concurrent: &[],
            })?;
            report("LanceDB", outcome.index_seconds, outcome.series.remove(0), String::new())?;
        }
    }
    let mut listings = Vec::new();
    for _ in 0..10 {
        let dossier = Instance::new(binary)?;
        listings.push(timed(|| dossier.mcp()?.request("tools/list", json!({})))?.0 * 1e3);
        dossier.daemon()?;
    }
    for (engine, sum) in sums {
        println!("| mean | {engine} | {:.3} | | | |", sum / sets.len() as f64);
    }
    println!(
        "\n`tools/list` from a cold start, p50 / p95: {} ms",
        Timings::from_milliseconds(listings)?
    );
    Ok(())
}

/// Both engines' rankings are scored by `dossier eval`.
fn score(dossier: &Instance, set: &JudgedSet, series: &Series) -> Result<f64> {
    let run: BTreeMap<_, _> = set.question_ids.iter().zip(&series.rankings).collect();
    fs::write(dossier.folder.path().join("run.json"), serde_json::to_string(&run)?)?;
    let [queries, qrels] =
        ["queries.jsonl", "qrels.tsv"].map(|name| set.folder.join(name).display().to_string());
    dossier.run(&["eval", &queries, &qrels, "--run", "run.json"])?["ndcg"]
        .as_f64()
        .context("no score")
}
