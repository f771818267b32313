//! Sending a folder to a server: read here, and only what has changed.

use std::{collections::BTreeMap, sync::Arc};

use dossier_mcp::Call;
use dossier_proto::{
    Error, Result,
    search::{
        BeginPushRequest, BeginPushResponse, Document, FinishPushRequest, FinishPushResponse,
        Problem, PushFilesRequest, PushFilesResponse, PushedFile, PushedRoot, RefreshResponse,
    },
};
use dossier_sources::{Input, Listing, Root};
use futures::{StreamExt, TryStreamExt, stream};
use prost::Message;

const BATCH_FILES: usize = 1_000;
const BATCH_BYTES: usize = 2 << 20;
/// Leaves room for the rest of a batch in one message.
const MAX_FILE_BYTES: usize = dossier_proto::MAX_MESSAGE_BYTES - 2 * BATCH_BYTES;

/// What reading a file gave.
#[derive(Default)]
struct Read {
    /// `None` if the server has it, or if it could not be read; the server's copy stays either way.
    file: Option<PushedFile>,
    problems: Vec<Problem>,
}

/// Adds what it did to `total`, and returns the log position that covers it.
pub async fn push(
    call: &Call,
    root: Root,
    force: bool,
    total: &mut RefreshResponse,
) -> Result<i64> {
    let Listing { inputs, problems } = dossier_sources::list(&root)?;
    if inputs.is_empty() {
        let path = root.path.display();
        return Err(Error::failed(format!("{path} has no files to index, so nothing is pushed"))
            .hint("Check the path, its mount, --glob and .gitignore")
            .hint("To empty the root on the server, use --remove"));
    }
    let name = Some(PushedRoot { source: root.source.clone(), name: root.name.clone() });
    let begun: BeginPushResponse = call.send(&BeginPushRequest { root: name.clone() }).await?;
    let known = begun.fingerprints;
    let hidden = known.keys().filter(|key| dossier_sources::is_hidden(&root, key, &problems));
    let keys = inputs.iter().map(|input| &input.key).chain(hidden).cloned().collect();
    total.items_discovered += inputs.len() as i32;
    total.problems.extend(problems);

    let root = Arc::new(root);
    let mut readings = stream::iter(inputs)
        .map(|input| {
            let (root, stored) = (root.clone(), known.get(&input.key).filter(|_| !force).cloned());
            tokio::task::spawn_blocking(move || read(&root, input, &stored.unwrap_or_default()))
        })
        .buffered(std::thread::available_parallelism().map_or(1, usize::from));
    let (mut batch, mut bytes) = (PushFilesRequest { root: name.clone(), files: Vec::new() }, 0);
    while let Some(Read { file, problems }) = readings.try_next().await? {
        total.problems.extend(problems);
        *count_for(&file, &known, total) += 1;
        bytes += file.as_ref().map_or(0, Message::encoded_len);
        batch.files.extend(file);
        if batch.files.len() >= BATCH_FILES || bytes >= BATCH_BYTES {
            send(call, &mut batch, total).await?;
            bytes = 0;
        }
    }
    send(call, &mut batch, total).await?;
    let finished: FinishPushResponse = call.send(&FinishPushRequest { root: name, keys }).await?;
    total.docs_deleted += finished.docs_deleted;
    Ok(finished.position)
}

fn count_for<'a>(
    file: &Option<PushedFile>,
    known: &BTreeMap<String, String>,
    total: &'a mut RefreshResponse,
) -> &'a mut i32 {
    match file {
        None => &mut total.items_skipped,
        Some(file) if known.contains_key(&file.key) => &mut total.items_changed,
        Some(_) => &mut total.items_new,
    }
}

async fn send(
    call: &Call,
    batch: &mut PushFilesRequest,
    total: &mut RefreshResponse,
) -> Result<()> {
    if !batch.files.is_empty() {
        let stored: PushFilesResponse = call.send(batch).await?;
        total.docs_inserted += stored.docs_inserted;
        total.docs_deleted += stored.docs_deleted;
        total.problems.extend(stored.problems);
        batch.files.clear();
    }
    Ok(())
}

/// A fingerprint is a hash of the content, then the file's stamp. The same stamp saves reading the
/// file; the same content, as in a fresh checkout, saves sending it.
fn read(root: &Root, input: Input, stored: &str) -> Read {
    let (stored_content, stored_stamp) = stored.split_once(' ').unwrap_or_default();
    if stored_stamp == input.fingerprint {
        return Read::default();
    }
    let problem = |reason| Problem { path: input.path.display().to_string(), reason };
    let (mut documents, mut problems) = match dossier_sources::read(root, &input) {
        Ok(reading) => (reading.documents, reading.problems),
        Err(error) => return Read { file: None, problems: vec![problem(error.to_string())] },
    };
    let mut content = blake3::Hasher::new();
    for document in &mut documents {
        // A path on this machine means nothing to others.
        document.metadata.iter_mut().for_each(|it| drop(it.fields.remove("file_path")));
        let timeless = Document { time: None, ..document.clone() };
        content.update(&timeless.encode_length_delimited_to_vec());
    }
    let content = &content.finalize().to_hex()[..32];
    let fingerprint = format!("{content} {}", input.fingerprint);
    let file = PushedFile { key: input.key.clone(), fingerprint, documents };
    let fits = file.encoded_len() <= MAX_FILE_BYTES;
    if !fits {
        problems.push(problem(format!("its text is over {} MiB; split it", MAX_FILE_BYTES >> 20)));
    }
    Read { file: (fits && content != stored_content).then_some(file), problems }
}
