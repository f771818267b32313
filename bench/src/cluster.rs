//! A team's deployment as processes on loopback: how it bears faults, and how search scales.

mod faults;
mod rig;
mod scaling;

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, Subcommand};

use self::rig::Rig;

#[derive(Args)]
pub struct Cluster {
    /// A Qdrant server binary to run and use, in place of the embedded vector index
    #[arg(long, global = true)]
    qdrant: Option<PathBuf>,
    #[command(subcommand)]
    run: Run,
}

#[derive(Subcommand)]
enum Run {
    /// Kill each kind of process under steady reads and writes, and check what survives
    Faults,
    /// Load, CPU and start-up time with one, two and three search replicas
    Scaling {
        #[arg(long, default_value_t = 100_000)]
        passages: usize,
        #[arg(long, default_value_t = 1_500)]
        queries: usize,
    },
}

impl Cluster {
    pub fn run(self, binary: &Path) -> Result<()> {
        tokio::runtime::Runtime::new()?.block_on(async {
            let rig = Rig::start(binary, self.qdrant.as_deref()).await?;
            match self.run {
                Run::Faults => faults::run(rig).await,
                Run::Scaling { passages, queries } => scaling::run(rig, passages, queries).await,
            }
        })
    }
}
