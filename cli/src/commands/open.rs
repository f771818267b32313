//! `dossier open`

use clap::Args;
use dossier_mcp::Api;
use dossier_proto::{
    Error, Result,
    report::{GetReportRequest, GetReportResponse},
};
use serde_json::json;
use url::Url;

use crate::{client::Client, server::browser};

#[derive(Args)]
#[command(after_help = "Example:\n  dossier open 'Q3 churn'")]
pub struct Open {
    /// A report to start at: its id, title, part of its title, or tag:NAME
    report: Option<String>,
    /// A team's viewer, which accepts your DOSSIER_TOKEN [default: this machine's]
    #[arg(long, env = "DOSSIER_VIEWER_URL")]
    url: Option<Url>,
    /// Print the link, which works once within five minutes, and start no browser
    #[arg(long)]
    print: bool,
}

impl Open {
    pub async fn run(self, client: Client) -> Result<()> {
        let (home, token) = match self.url {
            Some(url) => (url, client.token()?),
            None => local_viewer(&client).await?,
        };
        let mut link = home.join(browser::SIGN_IN)?;
        link.query_pairs_mut().append_pair("ticket", &browser::ticket(&token));
        if let Some(report_selector) = self.report {
            let request = GetReportRequest { report_selector, ..Default::default() };
            let report: GetReportResponse = client.call().send(&request).await?;
            link.query_pairs_mut().append_pair("to", &format!("/reports/{}", report.report_id));
        }
        if !self.print && !client.terminal.json {
            if webbrowser::open(link.as_str()).is_ok() {
                client.terminal.note(format!("The viewer is at {home}"));
                return Ok(());
            }
            client.terminal.note("No browser could be started. Open this link in one:");
        }
        client.terminal.result(|| json!({"url": link.as_str()}), || link.to_string());
        Ok(())
    }
}

async fn local_viewer(client: &Client) -> Result<(Url, String)> {
    if client.remote_url(Api::Search).is_some() || client.remote_url(Api::Reports).is_some() {
        return Err(Error::invalid("This client uses a server, whose viewer it cannot locate")
            .hint("Give its address with --url or DOSSIER_VIEWER_URL"));
    }
    let (record, _) = client.daemon().await?;
    let home = record.viewer_url.ok_or_else(|| {
        Error::failed("The running `dossier serve` has no viewer").hint("Add viewer to its --roles")
    })?;
    Ok((home.parse()?, record.token))
}
