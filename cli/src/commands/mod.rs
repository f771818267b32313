//! The commands, one a module.

mod eval;
mod find;
mod funnel;
mod get;
mod index;
mod ingest;
mod mcp;
mod open;
mod report;
mod serve;
mod status;
mod stop;

use std::process::ExitCode;

use clap::Subcommand;
use dossier_proto::Result;

use crate::client::Client;

#[derive(Subcommand)]
pub enum Command {
    /// Run the services, MCP over HTTP and the viewer in the foreground
    Serve(serve::Serve),
    /// Serve MCP over stdio, for a client to launch
    Mcp(mcp::Mcp),
    /// Register folders or files, and index them
    Index(index::Index),
    /// Load JSON Lines into a source of your naming
    Ingest(ingest::Ingest),
    /// Search
    Find(find::Find),
    /// Print a document
    Get(get::Get),
    /// Read, edit, render and move living reports
    #[command(subcommand)]
    Report(report::Report),
    /// Search and read reports in a browser
    Open(open::Open),
    /// Measure ranking on your own judged queries
    Eval(eval::Eval),
    /// Show what is indexed, and what is left to do
    Status,
    /// Stop the local daemon
    Stop,
}

impl Command {
    pub async fn run(self, client: Client) -> Result<ExitCode> {
        match self {
            Self::Serve(command) => command.run(client).await?,
            Self::Mcp(command) => command.run(client).await?,
            Self::Index(command) => command.run(client).await?,
            Self::Ingest(command) => command.run(client).await?,
            Self::Find(command) => command.run(client).await?,
            Self::Get(command) => command.run(client).await?,
            Self::Report(command) => return command.run(client).await,
            Self::Open(command) => command.run(client).await?,
            Self::Eval(command) => command.run(client).await?,
            Self::Status => status::run(client).await?,
            Self::Stop => stop::run(client).await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
