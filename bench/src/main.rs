//! Dossier's benchmarks. Each drives the built binary as its users do, and prints a table.

mod instance;
mod mcp;
mod plot;
mod reports;
mod search;
mod timing;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, Subcommand};

#[derive(Parser)]
struct Arguments {
    /// The binary to measure
    #[arg(long, global = true, default_value = "target/release/dossier")]
    binary: PathBuf,
    #[command(subcommand)]
    benchmark: Benchmark,
}

#[derive(Subcommand)]
enum Benchmark {
    /// Ranking, indexing speed and latency, beside LanceDB and ripgrep
    Search(search::Search),
    /// Search, read and edit reports through MCP, and weigh a long history
    Reports(reports::Reports),
}

fn main() -> Result<()> {
    let Arguments { binary, benchmark } = Arguments::parse();
    let binary = binary.canonicalize()?;
    match benchmark {
        Benchmark::Search(benchmark) => benchmark.run(&binary),
        Benchmark::Reports(benchmark) => benchmark.run(&binary),
    }
}
