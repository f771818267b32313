//! Writing one report to a folder.

use std::{fs, path::Path};

use dossier_proto::{
    Error, Result, json,
    report::{ExportReportResponse, Outline, archive_part::Part},
};
use tonic::Streaming;

use super::{HISTORY, OUTLINE, REPORTS, about, igloo, read::STATE_KEY};
use crate::{outline::charts, text::is_report_id};

/// Writes what `ExportReport` sends into the store at `root`, in place of an earlier export of
/// that report. A failure leaves the earlier one.
pub async fn export(root: &Path, mut stream: Streaming<ExportReportResponse>) -> Result<()> {
    let parent = root.join(REPORTS);
    fs::create_dir_all(&parent).map_err(about(&parent))?;
    let staging = tempfile::tempdir_in(root).map_err(about(root))?;
    let folder = staging.path().join("new");
    let (mut id, mut history, mut events) = (String::new(), String::new(), 0);
    while let Some(reply) = stream.message().await? {
        match reply.part.and_then(|it| it.part) {
            Some(Part::Outline(outline)) if is_report_id(&outline.report_id) => {
                write_outline(&folder.join(OUTLINE), &outline)?;
                id = outline.report_id;
            }
            Some(Part::Event(event)) => {
                events += 1;
                let mut line = json::write(&event.entry.unwrap_or_default());
                if let Some(state) = event.state {
                    let name = format!("versions/{events:06}.json");
                    write_outline(&folder.join(&name), &state)?;
                    line[STATE_KEY] = name.into();
                }
                history += &format!("{line}\n");
            }
            Some(Part::File(file)) if charts::is_stored_path(&file.path) => {
                write(&folder.join(&file.path), &file.data)?;
            }
            _ => return Err(Error::failed("The server sent a part that cannot be saved")),
        }
    }
    write(&folder.join(HISTORY), history.as_bytes())?;

    let target = parent.join(id);
    if target.exists() {
        if !target.join(HISTORY).exists() || target.join(igloo::AUDIT).exists() {
            return Err(Error::invalid(format!(
                "{} exists, and is not an export",
                target.display()
            ))
            .hint("Export to a new folder"));
        }
        fs::rename(&target, staging.path().join("old")).map_err(about(&target))?;
    }
    fs::rename(&folder, &target).map_err(about(&target))
}

fn write_outline(path: &Path, outline: &Outline) -> Result<()> {
    write(path, format!("{:#}\n", json::write(outline)).as_bytes())
}

fn write(path: &Path, data: &[u8]) -> Result<()> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder.and_then(|()| fs::write(path, data)).map_err(about(path))
}
