//! Finding a model's files: in a folder, in the hub's cache, or on the hub.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use dossier_proto::{Error, Result};
use hf_hub::{
    HFClient, HFError,
    progress::{DownloadEvent, ProgressEvent, ProgressHandler},
};
use sha2::{Digest, Sha256};

use crate::blocking;

pub const DEFAULT_MODEL: &str = "Xenova/all-MiniLM-L6-v2";
const DEFAULT_MODEL_SHA256: &str =
    "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1";

const TOKENIZER: &[&str] = &["tokenizer.json"];
/// The first that exists is used.
const WEIGHTS: &[&str] =
    &["onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx"];

pub struct ModelFiles {
    pub weights: Vec<u8>,
    /// Of the weights, in hex. It names the model in the store, wherever the files came from.
    pub sha256: String,
    pub tokenizer: PathBuf,
}

/// Told the bytes that have arrived and the size of the file, whenever the network is in use.
pub type OnDownload = Arc<dyn Fn(u64, u64) + Send + Sync>;

impl ModelFiles {
    /// `name` is a folder, or `owner/model` on the hub.
    pub async fn find(name: &str, on_download: OnDownload) -> Result<Self> {
        let folder = Path::new(name);
        if folder.is_dir() || folder.is_absolute() || name.starts_with('.') {
            let find = |files: &[&str]| {
                let found = files.iter().map(|file| folder.join(file)).find(|path| path.is_file());
                found.ok_or_else(|| Error::failed(format!("that folder has no {}", files[0])))
            };
            return Self::read(find(WEIGHTS)?, find(TOKENIZER)?).await;
        }
        let hub =
            Hub { client: HFClient::builder().retry_max_attempts(2).build()?, name, on_download };
        let tokenizer = hub.file(TOKENIZER).await?;
        let weights = hub.file(WEIGHTS).await?;
        let files = Self::read(weights.clone(), tokenizer).await?;
        if name == DEFAULT_MODEL && files.sha256 != DEFAULT_MODEL_SHA256 {
            // The next attempt fetches it again.
            fs::remove_file(fs::canonicalize(&weights)?)?;
            return Err(Error::failed("the downloaded file does not have its known checksum"));
        }
        Ok(files)
    }

    async fn read(weights: PathBuf, tokenizer: PathBuf) -> Result<Self> {
        blocking(move || {
            let weights = fs::read(weights)?;
            let sha256 =
                Sha256::digest(&weights).iter().map(|byte| format!("{byte:02x}")).collect();
            Ok(Self { weights, sha256, tokenizer })
        })
        .await
    }
}

struct Hub<'a> {
    client: HFClient,
    name: &'a str,
    on_download: OnDownload,
}

impl Hub<'_> {
    /// The first of `files` that is cached, else the first that the hub has.
    async fn file(&self, files: &[&str]) -> Result<PathBuf> {
        let (owner, model) = hf_hub::split_id(self.name);
        let repository = self.client.model(owner, model);
        for &file in files {
            let cached = repository.download_file().filename(file).local_files_only(true);
            if let Ok(path) = cached.send().await {
                return Ok(path);
            }
        }
        // The hub's client does not read this variable itself.
        if std::env::var("HF_HUB_OFFLINE").is_ok_and(|value| !matches!(&*value, "" | "0")) {
            return Err(Error::failed("it is not cached, and HF_HUB_OFFLINE is set"));
        }
        for &file in files {
            (self.on_download)(0, 0);
            let progress = Progress(self.on_download.clone());
            match repository.download_file().filename(file).progress(progress).send().await {
                Err(HFError::EntryNotFound { .. }) => {}
                outcome => return Ok(outcome?),
            }
        }
        Err(Error::failed(format!("the hub has no {} for it", files.join(" or "))))
    }
}

struct Progress(OnDownload);

impl ProgressHandler for Progress {
    fn on_progress(&self, event: &ProgressEvent) {
        match event {
            ProgressEvent::Download(DownloadEvent::Progress { files }) => {
                files.iter().for_each(|file| (self.0)(file.bytes_completed, file.total_bytes));
            }
            ProgressEvent::Download(DownloadEvent::AggregateProgress {
                bytes_completed,
                total_bytes,
                ..
            }) => (self.0)(*bytes_completed, *total_bytes),
            _ => {}
        }
    }
}
