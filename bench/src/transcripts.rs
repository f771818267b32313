//! Conversations: how often the right session comes first, and what a large backlog costs.

use std::{
    collections::HashSet,
    fs,
    ops::Range,
    path::{Path, PathBuf},
    thread::sleep,
    time::Duration,
};

use anyhow::{Context, Result};
use clap::Args;
use serde_json::{Value, json};

use crate::{
    instance::Instance,
    mcp::Mcp,
    timing::{Timings, timed},
};

#[derive(Args)]
pub struct Sessions {
    /// A judged set of dialogue turns, with ids `conversation:session:turn`
    set: PathBuf,
    /// The same as Claude Code transcripts, named `{conversation}-s{session:02}.jsonl`
    transcripts: PathBuf,
}

#[derive(Args)]
pub struct Bulk {
    /// A large folder of transcripts
    transcripts: PathBuf,
}

impl Sessions {
    pub fn run(self, binary: &Path) -> Result<()> {
        let dossier = Instance::new(binary)?;
        index(&dossier, &self.transcripts, &[])?;
        let judgements = fs::read_to_string(self.set.join("qrels.tsv"))?;
        let evidence: HashSet<(&str, String)> = judgements.lines().filter_map(evidence).collect();
        let (mut mcp, mut right, mut asked) = (dossier.mcp()?, 0, 0);
        for line in fs::read_to_string(self.set.join("queries.jsonl"))?.lines() {
            let query: Value = serde_json::from_str(line)?;
            let scope = query["scope"].as_str().unwrap_or_default().replace(':', "-");
            let result = mcp.call("find", json!({"query": query["text"], "scope": scope}))?;
            let session = &result["structuredContent"]["result"][0]["metadata"]["session_id"];
            let pair = (
                query["_id"].as_str().unwrap_or_default(),
                session.as_str().unwrap_or_default().to_owned(),
            );
            right += u32::from(evidence.contains(&pair));
            asked += 1;
        }
        println!(
            "Right session first: {:.1}% of {asked} questions",
            100.0 * f64::from(right) / f64::from(asked)
        );
        Ok(())
    }
}

/// A question, and a session that holds its answer.
fn evidence(judgement: &str) -> Option<(&str, String)> {
    let (question, rest) = judgement.split_once('\t')?;
    let mut turn = rest.split(':');
    Some((question, format!("{}-s{:02}", turn.next()?, turn.next()?.parse::<u32>().ok()?)))
}

impl Bulk {
    pub fn run(self, binary: &Path) -> Result<()> {
        let dossier = Instance::new(binary)?;
        let (daemon, mut mcp) = (dossier.daemon()?, dossier.mcp()?);
        println!("| measure | result |\n|---|---|");
        // On next to nothing, so the ratio to the busy time counts the larger index against us.
        for number in 0..50 {
            mcp.call("put_document", json!({"id": number, "text": question(number)["query"]}))?;
        }
        dossier.run(&["index"])?;
        println!(
            "| hybrid `find` when idle, p50 / p95 | {} ms |",
            spaced_searches(&mut mcp, 0..200)?
        );
        let before = daemon.cpu_time()?;
        sleep(Duration::from_secs(20));
        println!("| CPU time of the idle daemon in 20 s | {:?} |", daemon.cpu_time()? - before);

        let before = daemon.cpu_time()?;
        let (seconds, scanned) = timed(|| index(&dossier, &self.transcripts, &["--no-wait"]))?;
        let (files, cpu) =
            (&scanned["items_discovered"], (daemon.cpu_time()? - before).as_secs_f64());
        println!(
            "| {files} transcripts searchable by keyword | {seconds:.1} s, {cpu:.1} s of CPU |"
        );
        let busy = spaced_searches(&mut mcp, 200..600)?;
        println!(
            "| hybrid `find` while {} passages wait to be embedded | {busy} ms |",
            scanned["backlog"]
        );
        println!("| the daemon's peak memory | {:.0} MB |", daemon.peak_megabytes()?);
        Ok(())
    }
}

/// With pauses, as an agent asks, in which the background threads take both cores again.
fn spaced_searches(mcp: &mut Mcp, numbers: Range<usize>) -> Result<Timings> {
    let search = |number| {
        sleep(Duration::from_millis(30));
        Ok(timed(|| mcp.call("find", question(number)))?.0 * 1e3)
    };
    Timings::from_milliseconds(numbers.map(search).collect::<Result<_>>()?)
}

fn question(number: usize) -> Value {
    let things = [
        "export",
        "cell growth",
        "boundary layer",
        "test failure",
        "adoption",
        "protein",
        "pressure",
    ];
    json!({"query": format!("what did we find about the {} in run {number}", things[number % things.len()])})
}

fn index(dossier: &Instance, transcripts: &Path, flags: &[&str]) -> Result<Value> {
    let path = transcripts.canonicalize()?;
    let path = path.to_str().context("the path is not Unicode")?;
    dossier.run(&[&["index", path, "--source", "conversation"], flags].concat())
}
