//! `dossier get`

use std::io::IsTerminal;

use clap::Args;
use dossier_proto::{
    Result, json,
    search::{GetDocumentRequest, GetDocumentResponse},
};

use crate::{client::Client, terminal::printable};

#[derive(Args)]
#[command(after_help = "Example:\n  dossier get docs:handbook/guides/grafting --start-line 40")]
pub struct Get {
    /// The doc_id of a hit
    doc_id: String,
    /// The first line to print, from 1
    #[arg(long, value_name = "LINE")]
    start_line: Option<i32>,
    /// The last line to print
    #[arg(long, value_name = "LINE")]
    end_line: Option<i32>,
}

impl Get {
    pub async fn run(self, client: Client) -> Result<()> {
        let Self { doc_id, start_line, end_line } = self;
        let request =
            GetDocumentRequest { doc_id, start_line, end_line, whole: true, ..Default::default() };
        let reply: GetDocumentResponse = client.call().send(&request).await?;
        let text = || {
            if std::io::stdout().is_terminal() {
                printable(&reply.text)
            } else {
                reply.text.clone()
            }
        };
        client.terminal.result(|| json::write(&reply), text);
        Ok(())
    }
}
