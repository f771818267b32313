//! Showing the server's progress: reading files, fetching the model, and embedding.

use std::time::Duration;

use dossier_mcp::Call;
use dossier_proto::{
    Result,
    search::{GetStatusRequest, GetStatusResponse, ModelState, RefreshRequest, RefreshResponse},
};
use indicatif::{ProgressBar, ProgressStyle};

use crate::terminal::{Terminal, counted};

const POLL: Duration = Duration::from_millis(150);

const READING: &str = "Reading files    {bar:30} {human_pos}/{human_len}, {eta} left";
const DOWNLOADING: &str = "Fetching model   {bar:30} {bytes}/{total_bytes}, {eta} left";
const EMBEDDING: &str = "Embedding        {bar:30} {human_pos}/{human_len} passages, {eta} left";

/// One bar on stderr that goes from stage to stage. It is hidden unless that is a terminal.
#[derive(Default)]
struct Bar(Option<(&'static str, ProgressBar)>);

impl Bar {
    fn show(&mut self, stage: &'static str, done: i64, total: i64) -> Result<()> {
        if self.0.as_ref().is_none_or(|(shown, _)| *shown != stage) {
            let bar = ProgressBar::no_length().with_style(ProgressStyle::with_template(stage)?);
            let bar =
                bar.with_position(done as u64).with_finish(indicatif::ProgressFinish::AndClear);
            bar.reset_eta();
            self.0 = Some((stage, bar));
        }
        if let Some((_, bar)) = &self.0 {
            bar.set_length(total as u64);
            bar.set_position(done as u64);
        }
        Ok(())
    }
}

/// Scans roots, and returns once keyword search sees them.
pub async fn refresh(call: &Call, request: &RefreshRequest) -> Result<RefreshResponse> {
    let show_progress = async {
        let mut bar = Bar::default();
        loop {
            tokio::time::sleep(POLL).await;
            if let Some(scan) = status(call).await?.scan {
                bar.show(READING, scan.files_read.into(), scan.files_to_read.into())?;
            }
        }
    };
    tokio::select! {
        reply = call.send(request) => reply,
        failure = show_progress => failure,
    }
}

/// Returns once all is embedded, or with a warning if it cannot be. Gives the passages left.
pub async fn embedding(call: &Call, terminal: Terminal) -> Result<i32> {
    let (mut bar, mut most, mut polls) = (Bar::default(), 0, 0);
    loop {
        let status = status(call).await?;
        let backlog = backlog(&status);
        let model = status.model.unwrap_or_default();
        most = most.max(backlog);
        let qdrant = status.qdrant.unwrap_or_default();
        if !qdrant.error.is_empty() {
            drop(bar);
            terminal.warn(format!("{}. Search by meaning follows once it is back.", qdrant.error));
            return Ok(backlog.max(qdrant.lag.try_into()?));
        }
        if backlog == 0 && (qdrant.lag == 0 || model.state() == ModelState::Unavailable) {
            return Ok(0);
        }
        if !model.error.is_empty() {
            drop(bar);
            terminal.warn(format!(
                "{}. Keyword search works; search by meaning follows once the model does.",
                model.error
            ));
            return Ok(backlog);
        }
        match model.state() {
            ModelState::Downloading => {
                bar.show(DOWNLOADING, model.downloaded_bytes, model.download_bytes)?
            }
            _ => bar.show(EMBEDDING, (most - backlog).into(), most.into())?,
        }
        // A log gets a line every half minute in place of the bar.
        polls += 1;
        if let Some((EMBEDDING, bar)) = &bar.0
            && bar.is_hidden()
            && polls % 200 == 20
            && bar.position() > 0
        {
            let left = indicatif::HumanDuration(bar.eta());
            terminal.note(format!(
                "Embedding: {} to go, about {left} left",
                counted(backlog, "passage")
            ));
        }
        tokio::time::sleep(POLL).await;
    }
}

pub async fn status(call: &Call) -> Result<GetStatusResponse> {
    call.send(&GetStatusRequest {}).await
}

pub fn backlog(status: &GetStatusResponse) -> i32 {
    status.sources.values().map(|source| source.backlog).sum()
}

/// The end of `index` and `ingest`. Gives the passages that are left to the server.
pub async fn finish(call: &Call, terminal: Terminal, no_wait: bool) -> Result<i32> {
    let left = tokio::select! {
        biased;
        left = embedding(call, terminal), if !no_wait => left?,
        _ = tokio::signal::ctrl_c(), if !no_wait => backlog(&status(call).await?),
        else => backlog(&status(call).await?),
    };
    terminal.note(match left {
        0 => "All is embedded: search by meaning works too.".to_owned(),
        left => format!(
            "{} left to embed in the background; see `dossier status`.",
            counted(left, "passage")
        ),
    });
    Ok(left)
}
