//! Reports as plain files, on the caller's machine: `export` writes them, and `import` reads them
//! back, or reads the store of igloo-mcp. Both have one folder for each report:
//!
//! ```text
//! by_id/ID/outline.json      the current state
//!          report_files/     its charts
//!          history.jsonl     ours: one event a line, and in versions/ the state after each
//!          audit.jsonl       igloo's: the same, with backups/
//! ```

mod igloo;
mod read;
mod write;

use std::{
    fs,
    path::{Path, PathBuf},
};

use dossier_proto::{
    Error, Result,
    report::{ArchivePart, ImportReportRequest, ImportReportResponse, import_report_request::Item},
};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Response, Status};

pub use self::write::export;

const REPORTS: &str = "by_id";
const TRASH: &str = ".trash";
const OUTLINE: &str = "outline.json";
const HISTORY: &str = "history.jsonl";

/// The folders of the reports under `root`, which is a store, its `by_id`, or one report.
pub fn report_folders(root: &Path) -> Result<Vec<PathBuf>> {
    let root = fs::canonicalize(root).map_err(about(root))?;
    if root.join(OUTLINE).is_file() {
        return Ok(vec![root]);
    }
    let parents = if root.ends_with(REPORTS) {
        vec![root.clone()]
    } else {
        vec![root.join(REPORTS), root.join(TRASH)]
    };
    if !parents.iter().any(|parent| parent.is_dir()) {
        return Err(Error::invalid(format!("{} holds no reports", root.display()))
            .hint("Name a folder that has by_id in it: an export, or ~/.igloo_mcp/reports"));
    }
    let mut folders = Vec::new();
    for parent in parents {
        // A mistyped selector makes igloo-mcp create a folder that never gets a report.
        let has_report =
            |folder: &PathBuf| [OUTLINE, igloo::AUDIT].iter().any(|it| folder.join(it).exists());
        folders.extend(entries(&parent)?.into_iter().filter(has_report));
    }
    Ok(folders)
}

/// Streams the report in `folder` to `call`, which is `ImportReport`. It changes no file.
pub async fn import<F>(
    folder: PathBuf,
    call: impl FnOnce(ReceiverStream<ImportReportRequest>) -> F,
) -> Result<ImportReportResponse>
where
    F: Future<Output = Result<Response<ImportReportResponse>, Status>>,
{
    let (sender, receiver) = mpsc::channel(2);
    let reading = tokio::task::spawn_blocking(move || {
        // A send fails only if the call has ended, and then the call says why.
        let send = |item| drop(sender.blocking_send(ImportReportRequest { item: Some(item) }));
        let notes =
            read::report(&folder, &mut |part| send(Item::Part(ArchivePart { part: Some(part) })))?;
        send(Item::Complete(true));
        Ok::<_, Error>(notes)
    });
    let reply = call(receiver.into()).await;
    let notes = reading.await??;
    let mut reply = reply?.into_inner();
    if reply.imported {
        reply.warnings.extend(notes);
    }
    Ok(reply)
}

/// Sorted. A folder that does not exist is empty.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let paths = fs::read_dir(folder).and_then(|entries| entries.map(|it| Ok(it?.path())).collect());
    let mut paths: Vec<PathBuf> = paths.map_err(about(folder))?;
    paths.sort();
    Ok(paths)
}

/// Names the file that an error is about.
fn about<E: Into<Error>>(path: &Path) -> impl Fn(E) -> Error {
    move |error| error.into().context(path.display())
}
