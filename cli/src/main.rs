//! The `dossier` binary: its commands, its settings, and the wiring of the services.

mod client;
mod commands;
mod config;
mod daemon;
mod data_dir;
mod progress;
mod roots;
mod server;
mod terminal;

use std::process::ExitCode;

use clap::Parser;
use dossier_proto::{ErrorKind, Result};
use tokio::runtime;
use tracing_subscriber::EnvFilter;

use self::{client::Client, commands::Command, config::Flags, terminal::Terminal};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const DEFAULT_LOG_FILTER: &str = "warn,rmcp=error,hf_hub=error,tantivy=error";

/// The memory and notebook of AI agents: search and living reports, over MCP and gRPC.
#[derive(Parser)]
#[command(name = "dossier", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print only JSON on stdout
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    #[command(flatten)]
    flags: Flags,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let filter = EnvFilter::try_from_env("DOSSIER_LOG").unwrap_or(DEFAULT_LOG_FILTER.into());
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
    logs.with_ansi(console::colors_enabled_stderr()).init();

    let terminal = Terminal { json: arguments.json };
    match run(arguments, terminal) {
        Ok(code) => code,
        Err(error) => {
            terminal.error(&error);
            ExitCode::from(if error.kind == ErrorKind::Validation { 2 } else { 1 })
        }
    }
}

fn run(Arguments { command, flags, .. }: Arguments, terminal: Terminal) -> Result<ExitCode> {
    let mut builder = match command {
        Command::Serve(_) => runtime::Builder::new_multi_thread(),
        _ => runtime::Builder::new_current_thread(),
    };
    let runtime = builder.enable_all().build()?;
    let outcome = runtime.block_on(async { command.run(Client::new(flags, terminal)?).await });
    // A thread may be blocked reading stdin, or on work that is safe to abandon.
    runtime.shutdown_background();
    outcome
}
