//! Dossier's benchmarks. Each drives the built binary as its users do, and prints a table.

mod instance;
mod mcp;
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
enum Benchmark {}

fn main() -> Result<()> {
    let Arguments { binary, benchmark } = Arguments::parse();
    let _binary = binary.canonicalize()?;
    match benchmark {}
}
