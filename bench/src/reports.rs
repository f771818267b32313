//! Reports through MCP: search, read and edit as the store grows, and the size of a long history.

use std::{fs, path::Path, process::Command};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use dossier_proto::{
    json::{self, UnknownKeys},
    report::{
        ArchivePart, ImportReportRequest, archive_part::Part, import_report_request::Item,
        report_service_client::ReportServiceClient,
    },
};
use serde_json::{Value, json};

use crate::{
    instance::{Instance, Process},
    mcp::Mcp,
    timing::Timings,
};

/// The peer reads every report on every call.
const PEER_MAX_REPORTS: usize = 5_000;
const PEER_CALLS: usize = 10;
const SEEDERS: usize = 4;
const TOPICS: [&str; 7] = ["Churn", "Revenue", "Latency", "Hiring", "Pricing", "Supply", "Support"];

/// A name, a tool, and its arguments for the report with this number.
type Operation = (&'static str, &'static str, fn(usize) -> Value);

const OPERATIONS: [Operation; 5] = [
    ("search, one match", "search_report", |number| json!({"title": title(number)})),
    (
        "search, many matches",
        "search_report",
        |number| json!({"title": TOPICS[number % TOPICS.len()]}),
    ),
    ("get summary", "get_report", |number| json!({"report_selector": id(number, 0)})),
    (
        "get sections",
        "get_report",
        |number| json!({"report_selector": id(number, 0), "mode": "sections", "include_content": true}),
    ),
    ("evolve", "evolve_report", |number| {
        // The clock makes every edit a real change.
        let content = format!("{} {:?}", prose(number, 1_000), std::time::Instant::now());
        let change = json!({"section_id": id(number, 1), "content": content});
        json!({
            "report_selector": id(number, 0),
            "instruction": "Bring the figures up to date",
            "proposed_changes": {"sections_to_modify": [change]},
        })
    }),
];

#[derive(Args)]
pub struct Reports {
    /// Numbers of reports, of about 9 KB each, in rising order
    #[arg(long, value_delimiter = ',', default_value = "100,5000,100000")]
    sizes: Vec<usize>,
    /// Calls of each kind at each size
    #[arg(long, default_value_t = 500)]
    calls: usize,
    /// Edits to the report whose history is weighed
    #[arg(long, default_value_t = 1_000)]
    edits: usize,
    /// A command that serves igloo-mcp's tools over stdio, on the store in IGLOO_MCP_REPORTS_ROOT
    #[arg(last = true, value_name = "PEER")]
    peer: Vec<String>,
}

impl Reports {
    pub fn run(self, binary: &Path) -> Result<()> {
        let dossier = Instance::new(binary)?;
        // Reports are indexed by keyword as usual. Embedding so many would take hours.
        dossier.configure("model = './none'")?;
        println!(
            "| reports | call | ms, p50 / p95 | CPU ms | peer ms, p50 / p95 | peer CPU ms | times faster, p50 |"
        );
        println!("|---|---|---|---|---|---|---|");
        let mut seeded = 0;
        for &size in &self.sizes {
            ensure!(size > seeded, "--sizes must rise");
            let mut mcp = dossier.mcp()?;
            mcp.call("search_report", json!({}))?;
            seed(&dossier, seeded..size, outline)?;
            seeded = size;
            let processes = [Process(mcp.server.id()), dossier.daemon()?];
            processes[1].wait_until_idle()?;
            let has_peer = !self.peer.is_empty() && size <= PEER_MAX_REPORTS;
            let mut peer =
                has_peer.then(|| self.start_peer(dossier.folder.path(), size)).transpose()?;
            for operation in OPERATIONS {
                let (own, cpu) = measure(&mut mcp, &processes, operation, size, self.calls)?;
                let mut beside = "| |".to_owned();
                if let Some(peer) = &mut peer {
                    let process = [Process(peer.server.id())];
                    let (theirs, cpu) = measure(peer, &process, operation, size, PEER_CALLS)?;
                    beside = format!("{theirs} | {cpu:.0} | {:.0}", theirs.median() / own.median());
                }
                println!("| {size} | {} | {own} | {cpu:.2} | {beside} |", operation.0);
            }
        }
        self.weigh_history(binary)
    }

    /// On the same reports, and with a home folder of its own, so it finds no real settings.
    fn start_peer(&self, scratch: &Path, size: usize) -> Result<Mcp> {
        let home = scratch.join(format!("peer-{size}"));
        for number in 0..size {
            let folder = home.join("reports/by_id").join(id(number, 0));
            fs::create_dir_all(&folder)?;
            fs::write(folder.join("outline.json"), format!("{:#}", outline(number)))?;
        }
        let mut command = Command::new(&self.peer[0]);
        command.args(&self.peer[1..]).current_dir(&home);
        command.env("HOME", &home).env("IGLOO_MCP_REPORTS_ROOT", home.join("reports"));
        Mcp::start(command).context("the peer did not start")
    }

    fn weigh_history(&self, binary: &Path) -> Result<()> {
        let dossier = Instance::new(binary)?;
        let mut mcp = dossier.mcp()?;
        let section = |at| json!({"title": format!("Part {at}"), "content": format!("Total: 0. {}", prose(at, 10_000))});
        let sections: Value = (0..20).map(section).collect();
        call(&mut mcp, "create_report", json!({"title": "Long", "initial_sections": sections}))?;
        let timings = Timings::of(0..self.edits, |edit| {
            let [old, new] = [edit / 20, edit / 20 + 1].map(|total| format!("Total: {total}."));
            let change = json!({"section_id": format!("Part {}", edit % 20), "replace_text": {"old": old, "new": new}});
            let changes = json!({"sections_to_modify": [change]});
            call(
                &mut mcp,
                "evolve_report",
                json!({"report_selector": "Long", "instruction": "Correct a total", "proposed_changes": changes}),
            )
        })?;
        drop(mcp);
        dossier.run(&["stop"])?;
        let mut bytes = 0;
        for file in fs::read_dir(dossier.data_dir())? {
            let file = file?;
            if file.file_name().to_string_lossy().starts_with("reports.sqlite") {
                bytes += file.metadata()?.len();
            }
        }
        let (edits, megabytes) = (self.edits, bytes as f64 / 1e6);
        println!(
            "\nA 200 KB report after {edits} edits ({timings} ms each) takes {megabytes:.2} MB on disk."
        );
        Ok(())
    }
}

/// The timings, and the CPU milliseconds a call. Calls are spread over all the reports.
fn measure(
    mcp: &mut Mcp,
    processes: &[Process],
    (_, tool, arguments): Operation,
    size: usize,
    calls: usize,
) -> Result<(Timings, f64)> {
    let cpu = || processes.iter().map(|it| Ok(it.cpu_time()?.as_secs_f64())).sum::<Result<f64>>();
    call(mcp, tool, arguments(0))?;
    let inputs: Vec<Value> = (1..=calls).map(|at| arguments(at * 7_919 % size)).collect();
    let before = cpu()?;
    let timings = Timings::of(inputs, |arguments| call(mcp, tool, arguments))?;
    Ok((timings, (cpu()? - before) * 1e3 / calls as f64))
}

/// A quick refusal must not pass for a quick answer.
fn call(mcp: &mut Mcp, tool: &str, arguments: Value) -> Result<()> {
    let result = mcp.call(tool, arguments)?;
    let reply = &result["structuredContent"];
    ensure!(reply["status"] == "success" && reply["matches_found"] != 0, "{tool}: {result}");
    Ok(())
}

pub fn seed(
    dossier: &Instance,
    numbers: std::ops::Range<usize>,
    outline: impl Fn(usize) -> Value,
) -> Result<()> {
    tokio::runtime::Runtime::new()?.block_on(async {
        let client = ReportServiceClient::new(dossier.connection()?);
        let seeders = (0..SEEDERS).map(|first| {
            let (mut client, numbers, outline) = (client.clone(), numbers.clone(), &outline);
            async move {
                for number in numbers.skip(first).step_by(SEEDERS) {
                    let outline = json::read(&outline(number), UnknownKeys::Reject)
                        .map_err(|it| anyhow!("{it:?}"))?;
                    let items = [
                        Item::Part(ArchivePart { part: Some(Part::Outline(outline)) }),
                        Item::Complete(true),
                    ];
                    client
                        .import_report(tokio_stream::iter(
                            items.map(|it| ImportReportRequest { item: Some(it) }),
                        ))
                        .await?;
                }
                anyhow::Ok(())
            }
        });
        futures::future::try_join_all(seeders).await.map(drop)
    })
}

/// Five sections with prose, and a cited insight in each.
pub fn outline(number: usize) -> Value {
    let time = dossier_proto::time::format(dossier_proto::time::from_micros(
        (1_750_000_000 + number as i64) * 1_000_000,
    ));
    let section = |at: usize| {
        json!({
            "section_id": id(number, at),
            "title": format!("Part {at}"),
            "order": at,
            "content": prose(number * 10 + at, 1_000),
            "insight_ids": [id(number, 10 + at)],
        })
    };
    let insight = |at: usize| {
        let run = format!("run_{number}_{at}");
        json!({
            "insight_id": id(number, 10 + at),
            "summary": prose(number + at, 120),
            "importance": at + 3,
            "citations": [{"source": "query", "provider": "snowflake", "execution_id": run}],
            "supporting_queries": [{"execution_id": run}],
        })
    };
    json!({
        "report_id": id(number, 0),
        "title": title(number),
        "created_at": time,
        "updated_at": time,
        "outline_version": 1,
        "sections": (1..=5).map(section).collect::<Value>(),
        "insights": (1..=5).map(insight).collect::<Value>(),
        "metadata": {"tags": [TOPICS[number % TOPICS.len()], "quarterly"]},
    })
}

fn title(number: usize) -> String {
    format!("{} review for region {number:06}", TOPICS[number % TOPICS.len()])
}

/// A UUID, as the peer requires, and as scattered as a random one.
pub fn id(number: usize, part: usize) -> String {
    format!("{:08x}-0000-4000-8000-{part:012x}", (number as u32).wrapping_mul(2_654_435_761))
}

/// Made-up words and figures, which compress about as well as real prose.
fn prose(seed: usize, bytes: usize) -> String {
    const SYLLABLES: [&str; 16] = [
        "ra", "te", "mon", "th", "ly", "sal", "es", "in", "cost", "re", "ven", "ue", "or", "der",
        "al", "ing",
    ];
    let (mut state, mut text) = (seed as u64, String::new());
    while text.len() < bytes {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        match state >> 61 {
            0 => text += &format!("{}. ", (state >> 32) % 10_000),
            _ => text.extend(
                [32, 36, 40]
                    .map(|shift| SYLLABLES[(state >> shift) as usize % 16])
                    .into_iter()
                    .chain([" "]),
            ),
        }
    }
    text
}
