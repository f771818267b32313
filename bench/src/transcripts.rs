//! Conversations: how often the right session comes first, and what a large backlog costs.

use std::{
    collections::HashSet,
    fs,
    ops::Range,
    path::{Path, PathBuf},
    thread::sleep,
    time::{Duration, Instant},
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
        let daemon = dossier.daemon()?;
        let began = Instant::now();
        let (seconds, scanned) = timed(|| index(&dossier, &self.transcripts, &["--no-wait"]))?;
        println!("| measure | result |\n|---|---|");
        println!(
            "| {} transcripts searchable by keyword | {seconds:.1} s |",
            scanned["items_discovered"]
        );
        println!(
            "| the daemon's CPU time until then | {:.1} s |",
            daemon.cpu_time()?.as_secs_f64()
        );

        // Merges end first, so that both series search the same segments.
        sleep(Duration::from_secs(20));
        let mut mcp = dossier.mcp()?;
        let busy = spaced_searches(&mut mcp, 0..200)?;
        println!("| the daemon's peak memory | {:.0} MB |", daemon.peak_megabytes()?);
        println!("| hybrid `find` while embedding, p50 / p95 | {busy} ms |");

        dossier.run(&["index"])?;
        println!("| all is embedded after | {:.0} s |", began.elapsed().as_secs_f64());
        println!("| the same when idle | {} ms |", spaced_searches(&mut mcp, 200..400)?);
        let before = daemon.cpu_time()?;
        sleep(Duration::from_secs(30));
        println!("| CPU time of the idle daemon in 30 s | {:?} |", daemon.cpu_time()? - before);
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
