//! Judged sets in the BEIR layout.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, BufWriter, Read, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use flate2::read::GzDecoder;
use serde_json::{Value, json};

use super::Question;

pub struct JudgedSet {
    pub name: String,
    pub folder: PathBuf,
    /// As `dossier ingest` takes them.
    pub rows: Vec<Value>,
    pub question_ids: Vec<String>,
    pub questions: Vec<Question>,
}

pub fn sets_in(data: &Path) -> Result<Vec<JudgedSet>> {
    let entries = fs::read_dir(data).with_context(|| format!("cannot read {}", data.display()))?;
    let mut folders: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
    folders.retain(|folder| folder.join("qrels.tsv").exists());
    folders.sort();
    ensure!(!folders.is_empty(), "no folder in {} has a qrels.tsv", data.display());
    folders.iter().map(|folder| JudgedSet::read(&folder.canonicalize()?)).collect()
}

impl JudgedSet {
    fn read(folder: &Path) -> Result<Self> {
        let corpus = match File::open(folder.join("corpus.jsonl.gz")) {
            Ok(packed) => json_lines(GzDecoder::new(packed))?,
            Err(_) => json_lines(File::open(folder.join("corpus.jsonl"))?)?,
        };
        let queries = json_lines(File::open(folder.join("queries.jsonl"))?)?;
        Ok(Self {
            name: folder.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            folder: folder.to_owned(),
            rows: corpus.iter().map(row).collect(),
            question_ids: queries.iter().map(|query| text(query, "_id").to_owned()).collect(),
            questions: (queries.iter())
                .map(|query| Question {
                    text: text(query, "text").into(),
                    scope: text(query, "scope").into(),
                })
                .collect(),
        })
    }

    pub fn is_dialogue(&self) -> bool {
        self.rows.iter().any(|row| row["author"].is_string())
    }
}

/// A turn's id is `conversation:session:turn`.
fn row(document: &Value) -> Value {
    let (id, body) = (text(document, "_id"), text(document, "text"));
    match document["speaker"].as_str().zip(id.rsplit_once(':')) {
        Some((speaker, (session, _))) => json!({
            "id": id,
            "text": format!("{speaker}: {body}"),
            "item": session,
            "author": speaker,
            "time": document["timestamp"],
        }),
        None => json!({"id": id, "title": text(document, "title"), "text": body}),
    }
}

pub fn text<'a>(object: &'a Value, key: &str) -> &'a str {
    object[key].as_str().unwrap_or_default()
}

fn json_lines(file: impl Read) -> Result<Vec<Value>> {
    BufReader::new(file).lines().map(|line| Ok(serde_json::from_str(&line?)?)).collect()
}

pub fn write_rows(
    path: &Path,
    rows: impl IntoIterator<Item = impl std::fmt::Display>,
) -> Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    rows.into_iter().try_for_each(|row| writeln!(file, "{row}"))?;
    Ok(file.flush()?)
}
