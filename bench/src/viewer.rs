//! The viewer's pages, and checking quotes, over many passages and reports.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::{
    instance::Instance,
    mcp::Mcp,
    reports,
    search::{SOURCE, corpus::Corpus, judged},
    timing::Timings,
};

/// The reports share this many texts, so that few passages have to be embedded.
const REPORT_TEXTS: usize = 21;
const CITATIONS: usize = 500;
/// The long report quotes files of this many paragraphs, about 4 KB.
const PARAGRAPHS: usize = 5;
const QUOTED_WORDS: usize = 20;
const EDITS: usize = 20;
const IDLE: Duration = Duration::from_secs(10);

#[derive(Args)]
pub struct Viewer {
    /// A folder of judged sets in the BEIR layout. The first gives the prose and the queries
    data: PathBuf,
    #[arg(long, default_value_t = 100_000)]
    passages: usize,
    /// Each has five quotes, of which one in a hundred is stale
    #[arg(long, default_value_t = 5_000)]
    reports: usize,
    /// Requests of each kind
    #[arg(long, default_value_t = 100)]
    calls: usize,
}

impl Viewer {
    pub fn run(self, binary: &Path) -> Result<()> {
        let sets = judged::sets_in(&self.data)?;
        let set = sets.iter().find(|set| !set.is_dialogue()).context("no set holds prose")?;
        let corpus = Corpus::embed(binary, std::slice::from_ref(set), &["a query"])?;
        let dossier = Instance::new(binary)?;
        corpus.load(&dossier, self.passages)?;
        reports::seed(&dossier, 0..self.reports, |number| self.outline(&corpus, number))?;
        let mut mcp = dossier.mcp()?;
        let long = long_report(&dossier, &mut mcp, &corpus)?;
        wait_until_found(&mut mcp, "Finding number 0.")?;
        dossier.run(&["index"])?;

        println!(
            "| {} passages, {} reports | ms, p50 / p95 |\n|---|---|",
            self.passages, self.reports
        );
        let checks = Timings::of(0..self.calls, |_| {
            let result = mcp.call("validate_report", json!({"report_selector": long}))?;
            ensure!(
                result["structuredContent"]["checks"]["evidence"]["status"] == "pass",
                "{result}"
            );
            Ok(())
        })?;
        println!("| check {CITATIONS} citations in as many files, over MCP | {checks} |");
        println!("| from an edit until `find` has it | {} |", self.edit_delays(&mut mcp)?);
        let queries: Vec<&str> = set.questions.iter().map(|it| it.text.as_str()).collect();
        self.time_pages(&dossier, &queries, &long)?;

        let daemon = dossier.daemon()?;
        let before = daemon.cpu_time()?;
        std::thread::sleep(IDLE);
        println!("\nIdle for {IDLE:?}, the daemon used {:?} of CPU.", daemon.cpu_time()? - before);
        Ok(())
    }

    fn outline(&self, corpus: &Corpus, number: usize) -> Value {
        let mut outline = reports::outline(number % REPORT_TEXTS);
        outline["report_id"] = reports::id(number, 0).into();
        for (insight, at) in
            outline["insights"].as_array_mut().into_iter().flatten().zip(number * 5..)
        {
            let passage = at % self.passages;
            let quote =
                quote(&corpus.text(passage)) + if at % 100 == 0 { " no longer" } else { "" };
            insight["citations"] = json!([{"doc_id": doc_id(passage), "quote": quote}]);
        }
        outline
    }

    fn edit_delays(&self, mcp: &mut Mcp) -> Result<Timings> {
        Timings::of(0..EDITS, |edit| {
            let content = format!("Revision number {edit}.");
            let change = json!({"section_id": "Part 1", "content": content});
            let changes = json!({"sections_to_modify": [change]});
            mcp.call(
                "evolve_report",
                json!({"report_selector": reports::id(0, 0), "proposed_changes": changes}),
            )?;
            wait_until_found(mcp, &content)
        })
    }

    fn time_pages(&self, dossier: &Instance, queries: &[&str], long: &str) -> Result<()> {
        let link = dossier.run(&["open"])?;
        let home = reqwest::Url::parse(link["url"].as_str().context("no link")?)?;
        let token = fs::read_to_string(dossier.data_dir().join("token"))?;
        let report = |at: usize| format!("/reports/{}", reports::id(at * 7_919 % self.reports, 0));
        let pages: [(&str, &dyn Fn(usize) -> String); 10] = [
            ("front", &|_| "/".into()),
            ("search", &|at| {
                format!("/?q={}", queries[at % queries.len()].replace(['&', '#'], " "))
            }),
            ("document", &|at| format!("/document?id={}", doc_id(at * 7_919 % self.passages))),
            ("report list", &|at| format!("/reports?offset={}", at * 7_919 % self.reports)),
            ("report", &report),
            ("report with 500 citations", &|_| format!("/reports/{long}")),
            ("history", &|_| report(0) + "/history"),
            ("changes", &|at| format!("{}/changes?from=1&to={}", report(0), 2 + at % EDITS)),
            ("stale evidence", &|_| "/evidence".into()),
            ("status", &|_| "/status".into()),
        ];
        let (runtime, client) = (Runtime::new()?, reqwest::Client::builder().no_proxy().build()?);
        for (name, path) in pages {
            let timings = Timings::of(0..self.calls, |at| {
                let request = client.get(home.join(&path(at))?).bearer_auth(&token);
                runtime.block_on(async {
                    Ok(request.send().await?.error_for_status()?.bytes().await?)
                })
            })?;
            println!("| page: {name} | {timings} |");
        }
        Ok(())
    }
}

/// Returns its id. Every other quote differs from its source in white space, and so costs more.
fn long_report(dossier: &Instance, mcp: &mut Mcp, corpus: &Corpus) -> Result<String> {
    let (folder, mut insights) = (dossier.folder.path().join("files"), Vec::new());
    fs::create_dir(&folder)?;
    for at in 0..CITATIONS {
        let paragraphs: Vec<String> = (at..at + PARAGRAPHS).map(|it| corpus.text(it)).collect();
        fs::write(folder.join(format!("{at}.md")), paragraphs.join("\n\n"))?;
        let quote = quote(&paragraphs[at % PARAGRAPHS]).replacen(' ', "\n", at % 2);
        let citation = json!({"doc_id": format!("docs:files/{at}"), "quote": quote});
        insights.push(json!({"summary": format!("Finding number {at}."), "importance": 5, "citations": [citation]}));
    }
    dossier.run(&["index", "files"])?;
    let sections = json!([{"title": "Findings", "insights": insights}]);
    let made = mcp.call("create_report", json!({"title": "Long", "initial_sections": sections}))?;
    Ok(made["structuredContent"]["report_id"].as_str().context("no report")?.to_owned())
}

fn wait_until_found(mcp: &mut Mcp, text: &str) -> Result<()> {
    let query = json!({"query": text, "source": "report", "method": "substring"});
    while mcp.call("find", query.clone())?["structuredContent"]["result"][0].is_null() {
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(())
}

fn doc_id(passage: usize) -> String {
    format!("{SOURCE}:{}", Corpus::id(passage))
}

fn quote(text: &str) -> String {
    text.split(' ').skip(QUOTED_WORDS).take(QUOTED_WORDS).collect::<Vec<_>>().join(" ")
}
