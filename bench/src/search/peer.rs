//! Running `bench/peer/lance_peer.py`.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::{Question, Series};

const SCRIPT: &str = include_str!("../../peer/lance_peer.py");

pub struct Peer {
    python: PathBuf,
}

#[derive(Serialize)]
pub struct Job<'a> {
    /// The file that Dossier ingests.
    pub rows: &'a Path,
    /// One `f32` vector a row. Without them the peer embeds the rows.
    pub vectors: Option<&'a Path>,
    /// Build its fastest accurate vector index, in place of scanning.
    pub approximate: bool,
    pub series: &'a [Vec<Question>],
    /// Asked by sixteen threads.
    pub concurrent: &'a [Question],
}

#[derive(Deserialize)]
pub struct Outcome {
    pub index_seconds: f64,
    pub series: Vec<Series>,
    pub per_second: f64,
}

impl Peer {
    pub fn new(python: PathBuf) -> Self {
        Self { python }
    }

    pub fn run(&self, job: &Job) -> Result<Outcome> {
        let folder = TempDir::new()?;
        let mut job = serde_json::to_value(job)?;
        job["folder"] = serde_json::to_value(folder.path())?;
        let mut command = Command::new(&self.python);
        command
            .args(["-c", SCRIPT])
            .env("HF_HUB_DISABLE_TELEMETRY", "1")
            .env("ORT_DISABLE_TELEMETRY", "1");
        let mut process =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        serde_json::to_writer(process.stdin.take().context("no stdin")?, &job)?;
        let output = process.wait_with_output()?;
        ensure!(
            output.status.success(),
            "the peer failed: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(serde_json::from_slice(&output.stdout)?)
    }
}
