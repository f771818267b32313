//! Search beside its peers: ranking, indexing speed, and latency from ten thousand passages up.

pub mod corpus;
pub mod judged;
mod peer;
mod ranking;
mod scale;
mod stored_vectors;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::peer::Peer;
use crate::{mcp::Mcp, timing::timed};

/// The source that benchmark rows are ingested into.
pub const SOURCE: &str = "bench";

#[derive(Args)]
pub struct Search {
    /// A folder of judged sets in the BEIR layout, one a subfolder
    data: PathBuf,
    /// A Python that has bench/peer/requirements.txt installed. Without it, only Dossier is measured
    #[arg(long)]
    python: Option<PathBuf>,
    /// The numbers of passages to measure latency at
    #[arg(long, value_delimiter = ',', default_value = "10000,100000,1000000")]
    sizes: Vec<usize>,
    /// Measure only ranking, or only scale
    #[arg(long, value_parser = ["ranking", "scale"])]
    only: Option<String>,
    /// Where to write a plot of latency against size, as SVG
    #[arg(long)]
    plot: Option<PathBuf>,
}

#[derive(Clone, Serialize)]
pub struct Question {
    pub text: String,
    /// A prefix of the rows' own ids, or empty.
    scope: String,
}

/// The answers to questions that were asked one after another.
#[derive(Default, Deserialize)]
struct Series {
    milliseconds: Vec<f64>,
    rankings: Vec<Vec<String>>,
}

impl Search {
    pub fn run(self, binary: &Path) -> Result<()> {
        let sets = judged::sets_in(&self.data)?;
        let peer = self.python.map(Peer::new);
        if self.only.as_deref() != Some("scale") {
            ranking::run(binary, &sets, peer.as_ref())?;
        }
        if self.only.as_deref() != Some("ranking") {
            scale::run(binary, &sets, &self.sizes, peer.as_ref(), self.plot.as_deref())?;
        }
        Ok(())
    }
}

/// Asks through MCP with default settings, but for `method` if it is not empty.
fn ask(mcp: &mut Mcp, questions: &[Question], method: &str) -> Result<Series> {
    let mut series = Series::default();
    for Question { text, scope } in questions {
        let scope = if scope.is_empty() { String::new() } else { format!("{SOURCE}:{scope}") };
        let (seconds, result) =
            timed(|| mcp.call("find", json!({"query": text, "scope": scope, "method": method})))?;
        let reply = &result["structuredContent"];
        ensure!(reply["warnings"].is_null(), "a partial result: {}", reply["warnings"]);
        let hits = reply["result"].as_array().context("no hits")?;
        let ids = hits
            .iter()
            .filter_map(|hit| Some(hit["doc_id"].as_str()?.split_once(':')?.1.to_owned()));
        series.rankings.push(ids.collect());
        series.milliseconds.push(seconds * 1e3);
    }
    Ok(series)
}
