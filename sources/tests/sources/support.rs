use std::{
    fs,
    io::{Cursor, Write},
    path::{Path, PathBuf},
};

use dossier_proto::{json::from_struct, search::Document, time};
use dossier_sources::{Root, list, read};
use serde_json::{Value, json};
use sqlx::{Connection, SqliteConnection, sqlite::SqliteConnectOptions};
use tempfile::TempDir;

/// A scratch folder that is the root of one source.
pub struct Folder {
    pub root: Root,
    scratch: TempDir,
}

/// All that a root yields. A problem reads `file name: reason`.
pub struct Yield {
    pub documents: Vec<Document>,
    pub problems: Vec<String>,
}

impl Folder {
    pub fn new(source: &str) -> Self {
        let scratch = TempDir::new().unwrap();
        let (name, path) = (String::new(), scratch.path().to_owned());
        Self {
            root: Root { name, path, source: source.into(), globs: vec![], excludes: vec![] },
            scratch,
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        let path = self.scratch.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn fingerprints(&self) -> Vec<String> {
        list(&self.root).unwrap().inputs.into_iter().map(|input| input.fingerprint).collect()
    }

    pub fn read(&self) -> Yield {
        let named = |path: &Path, reason: &str| {
            format!("{}: {reason}", path.file_name().unwrap().display())
        };
        let listing = list(&self.root).unwrap();
        let (mut documents, mut problems, mut failures) = (vec![], listing.problems, vec![]);
        for input in &listing.inputs {
            match read(&self.root, input) {
                Ok(reading) => {
                    documents.extend(reading.documents);
                    problems.extend(reading.problems);
                }
                Err(error) => failures.push(named(&input.path, &error.message)),
            }
        }
        assert!(documents.iter().all(|document| !document.parts.is_empty()));
        let problems = problems.iter().map(|it| named(Path::new(&it.path), &it.reason));
        Yield { documents, problems: problems.chain(failures).collect() }
    }
}

impl Yield {
    pub fn ids(&self) -> Vec<&str> {
        let read = self.documents.iter().filter(|document| document.source != "summary");
        read.map(|document| document.doc_id.as_str()).collect()
    }

    pub fn get(&self, doc_id: &str) -> &Document {
        let found = self.documents.iter().find(|document| document.doc_id == doc_id);
        found.unwrap_or_else(|| panic!("no {doc_id} in {:?}; {:?}", self.ids(), self.problems))
    }

    /// A session as `caption text`, an entry for each part.
    pub fn transcript(&self, session: &str) -> Vec<String> {
        let spans = self.documents.iter().filter(|document| document.item_id == session);
        let parts = spans.flat_map(|span| &span.parts);
        parts.map(|part| format!("{} {}", part.caption, part.text).trim().to_owned()).collect()
    }

    pub fn mentions(&self, word: &str) -> bool {
        format!("{:?}{:?}", self.documents, self.problems).contains(word)
    }
}

pub fn text(document: &Document) -> String {
    document.parts.iter().map(|part| part.text.as_str()).collect::<Vec<_>>().join("\n")
}

pub fn metadata(document: &Document) -> Value {
    from_struct(document.metadata.as_ref().unwrap()).into()
}

pub fn time_of(document: &Document) -> String {
    time::format(document.time.unwrap())
}

pub fn lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

/// A message line of Claude Code.
pub fn line(role: &str, content: Value) -> Value {
    json!({
        "type": role,
        "sessionId": "s1",
        "cwd": "/srv/tide_tables",
        "timestamp": "2026-05-04T08:00:00.000Z",
        "message": {"role": role, "content": content},
    })
}

pub fn zipped(entries: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in entries {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(content.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// Runs `script` on a database, and keeps the connection, with any lock, until it is dropped.
pub fn database(path: &Path, script: &'static str) -> SqliteConnection {
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let options = SqliteConnectOptions::new().filename(path).create_if_missing(true);
        let mut connection = SqliteConnection::connect_with(&options).await.unwrap();
        sqlx::raw_sql(script).execute(&mut connection).await.unwrap();
        connection
    })
}
