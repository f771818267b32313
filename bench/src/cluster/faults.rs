//! Steady reads and writes through two bridges, while one thing after another breaks.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Result, ensure};
use dossier_proto::search::FindRequest;
use serde_json::{Value, json};
use tokio::{task::JoinSet, time::sleep};

use super::rig::{Address, Node, Rig, connect};

const OUTAGE: Duration = Duration::from_secs(4);
const PAUSE: Duration = Duration::from_millis(60);

#[derive(Default)]
struct Ledger {
    /// The clips and reports that were sent, by number.
    attempts: usize,
    /// Those that were acknowledged; a clip with its log position.
    clips: Vec<(usize, Value)>,
    reports: Vec<Value>,
    phase: Tally,
}

#[derive(Default)]
struct Tally {
    reads: usize,
    by_keyword_only: usize,
    failed_reads: Vec<String>,
    writes: usize,
    failed_writes: usize,
}

#[derive(Clone)]
struct Load {
    bridges: Vec<Address>,
    ledger: Arc<Mutex<Ledger>>,
}

pub async fn run(mut rig: Rig) -> Result<()> {
    let (mut reports, mut searches) = (rig.nodes("report", 2)?, rig.nodes("search", 4)?);
    let mut bridges = rig.nodes("bridge", 2)?;
    connect(&mut bridges, "report", &reports);
    connect(&mut bridges, "search", &searches);
    connect(&mut reports, "search", &searches);
    let first = reports.iter_mut().chain(&mut searches[..3]).chain(&mut bridges);
    futures::future::try_join_all(first.map(Node::start_ready)).await?;
    let load =
        Load { bridges: bridges.iter().map(|it| it.address).collect(), ledger: Arc::default() };
    let mut workers = JoinSet::new();
    for worker in 0..2 {
        workers.spawn(load.clone().write(worker));
        workers.spawn(load.clone().read(worker));
    }

    println!(
        "| phase | reads | failed | by keyword only | writes | not acknowledged |\n|---|--:|--:|--:|--:|--:|"
    );
    load.end_phase("no fault", true).await?;
    // Every search replica has its turn, so that one of them is Qdrant's writer.
    let kinds = [
        ("search replica", &mut searches[..3]),
        ("report replica", &mut reports[..1]),
        ("bridge", &mut bridges[..1]),
    ];
    for (kind, nodes) in kinds {
        for node in nodes {
            node.kill()?;
            sleep(OUTAGE).await;
            node.start_ready().await?;
            load.end_phase(&format!("kill -9 a {kind}, and restart it"), true).await?;
        }
    }
    searches[0].end_by("TERM")?;
    searches[0].start_ready().await?;
    load.end_phase("SIGTERM a search replica, and restart it", true).await?;
    // Reading a report needs PostgreSQL, which has no second replica here.
    let stores =
        [("PostgreSQL", Some(&mut rig.postgres), false), ("Qdrant", rig.qdrant.as_mut(), true)];
    for (name, node, reads_survive) in stores {
        let Some(node) = node else { continue };
        node.kill()?;
        sleep(OUTAGE).await;
        node.start()?;
        sleep(OUTAGE).await;
        load.end_phase(&format!("crash {name}, and restart it"), reads_survive).await?;
    }
    searches[3].start_ready().await?;
    load.end_phase("add a search replica with an empty disk", true).await?;
    workers.shutdown().await;

    let ledger = std::mem::take(&mut *load.ledger());
    audit(&ledger, &searches, bridges[0].address).await
}

async fn audit(ledger: &Ledger, searches: &[Node], bridge: Address) -> Result<()> {
    for id in &ledger.reports {
        bridge.tool("get_report", &json!({"report_selector": id})).await?;
    }
    let mut holdings = BTreeSet::new();
    for node in searches {
        let documents = node.address.settled().await?.sources["clip"].documents;
        let (mut search, mut held) = (node.address.search()?, BTreeSet::new());
        for (number, method) in
            (0..ledger.attempts).flat_map(|it| [(it, "keyword"), (it, "semantic")])
        {
            let scope = format!("clip:{number}.");
            let request = FindRequest {
                query: text(number),
                method: method.into(),
                scope,
                ..Default::default()
            };
            let found = search.find(request).await?.into_inner();
            ensure!(found.warnings.is_empty(), "{:?}", found.warnings);
            held.extend(found.hits.iter().map(|_| (number, method)));
        }
        for (number, _) in &ledger.clips {
            let is_held =
                ["keyword", "semantic"].iter().all(|method| held.contains(&(*number, method)));
            ensure!(is_held, "the acknowledged clip {number} is lost");
        }
        holdings.insert((documents, held));
    }
    ensure!(holdings.len() == 1, "the replicas hold different documents");
    println!(
        "\nAll {} acknowledged reports can be read. All {} acknowledged clips are found by keyword and \
         by meaning on each of {} replicas, which hold the same documents.",
        ledger.reports.len(),
        ledger.clips.len(),
        searches.len(),
    );
    Ok(())
}

fn text(number: usize) -> String {
    format!("Crate lot{number} of pears reached the store.")
}

impl Load {
    fn ledger(&self) -> std::sync::MutexGuard<'_, Ledger> {
        self.ledger.lock().expect("no worker panics")
    }

    async fn end_phase(&self, name: &str, reads_survive: bool) -> Result<()> {
        sleep(OUTAGE).await;
        let Tally { reads, by_keyword_only, failed_reads, writes, failed_writes } =
            std::mem::take(&mut self.ledger().phase);
        println!(
            "| {name} | {reads} | {} | {by_keyword_only} | {writes} | {failed_writes} |",
            failed_reads.len()
        );
        ensure!(reads > 0 && writes > failed_writes, "nothing got through");
        ensure!(!reads_survive || failed_reads.is_empty(), "a read failed: {}", failed_reads[0]);
        Ok(())
    }

    /// Tries the other bridge when one gives no answer, as the balancer before them would. A write
    /// is sent again only if it never left.
    async fn call(
        &self,
        turn: usize,
        tool: &str,
        arguments: Value,
        is_read: bool,
    ) -> Result<Value> {
        let bridge = |turn: usize| self.bridges[turn % self.bridges.len()];
        match bridge(turn).tool(tool, &arguments).await {
            Err(error)
                if error
                    .downcast_ref()
                    .is_some_and(|it: &reqwest::Error| is_read || it.is_connect()) =>
            {
                bridge(turn + 1).tool(tool, &arguments).await
            }
            outcome => outcome,
        }
    }

    async fn write(self, worker: usize) {
        for turn in 0.. {
            let number = {
                let mut ledger = self.ledger();
                ledger.attempts += usize::from(worker == 0);
                ledger.attempts.saturating_sub(1)
            };
            let (tool, arguments) = match worker {
                0 => ("put_document", json!({"id": format!("{number}."), "text": text(number)})),
                _ => ("create_report", json!({"title": format!("Harvest {turn}")})),
            };
            let outcome = self.call(turn, tool, arguments, false).await;
            {
                let mut ledger = self.ledger();
                ledger.phase.writes += 1;
                match outcome {
                    Ok(mut reply) if worker == 0 => {
                        ledger.clips.push((number, reply["position"].take()))
                    }
                    Ok(mut reply) => ledger.reports.push(reply["report_id"].take()),
                    Err(_) => ledger.phase.failed_writes += 1,
                }
            }
            sleep(PAUSE * 2).await;
        }
    }

    /// Each read is of the latest write, so a stale answer counts as a failure.
    async fn read(self, worker: usize) {
        for turn in 0.. {
            sleep(PAUSE).await;
            let (clip, report) = {
                let ledger = self.ledger();
                (ledger.clips.last().cloned(), ledger.reports.last().cloned())
            };
            let Some(((number, position), report)) = clip.zip(report) else { continue };
            let (tool, arguments, expected) = match worker {
                0 => (
                    "find",
                    json!({"query": format!("lot{number}"), "min_position": position}),
                    json!(format!("clip:{number}.")),
                ),
                _ => ("get_report", json!({"report_selector": report}), report),
            };
            let outcome = self.call(turn, tool, arguments, true).await;
            let phase = &mut self.ledger().phase;
            phase.reads += 1;
            match outcome.map(|reply| reply.to_string()) {
                Ok(reply) if reply.contains(&expected.to_string()) => {
                    phase.by_keyword_only += usize::from(reply.contains("from keywords only"));
                }
                Ok(reply) => phase.failed_reads.push(format!("{expected} is not in {reply}")),
                Err(error) => phase.failed_reads.push(format!("{error:#}")),
            }
        }
    }
}
