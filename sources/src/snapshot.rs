//! Reads another program's SQLite database through a private copy, since the program may hold a
//! lock on it and must never meet one of ours.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use dossier_proto::{Error, Result};
use sqlx::{
    Connection, FromRow, SqliteConnection,
    sqlite::{SqliteConnectOptions, SqliteRow},
};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

use crate::files;

const ATTEMPTS: usize = 3;
const SUFFIXES: [&str; 3] = ["", "-wal", "-journal"];

/// The database file and the logs that may stand beside it.
pub fn files_of(database: &Path) -> Vec<PathBuf> {
    let with = |suffix| {
        let mut name = database.as_os_str().to_owned();
        name.push(suffix);
        PathBuf::from(name)
    };
    SUFFIXES.map(with).into()
}

pub struct Snapshot {
    connection: SqliteConnection,
    runtime: Runtime,
}

impl Snapshot {
    pub fn rows<T>(&mut self, query: &'static str, values: &[&str]) -> Result<Vec<T>>
    where
        T: for<'r> FromRow<'r, SqliteRow> + Send + Unpin,
    {
        let query = values.iter().fold(sqlx::query_as(query), |query, value| query.bind(*value));
        Ok(self.runtime.block_on(query.fetch_all(&mut self.connection))?)
    }
}

/// Runs `query` on a copy of `database`. A copy that a write may have torn is made again.
pub fn read<T>(database: &Path, query: impl FnOnce(&mut Snapshot) -> Result<T>) -> Result<T> {
    let fingerprint =
        || files::joint_input(String::new(), database, files_of(database)).map(|it| it.fingerprint);
    let mut attempt = 1;
    loop {
        let before = fingerprint();
        let folder = copy(database)?;
        let is_whole = fingerprint() == before;
        if is_whole || attempt == ATTEMPTS {
            return run(&folder, query).map_err(|error: Error| {
                let name = database.file_name().unwrap_or_default().display();
                error.context(format_args!("cannot read the database {name}"))
            });
        }
        attempt += 1;
    }
}

fn copy_in(folder: &TempDir) -> PathBuf {
    folder.path().join("copy")
}

fn copy(database: &Path) -> Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let folder = builder.prefix("dossier-").tempdir()?;
    for (from, to) in files_of(database).iter().zip(files_of(&copy_in(&folder))) {
        // A new file, unlike `fs::copy`, is writable even if the original is not.
        match fs::File::open(from) {
            Ok(mut original) => drop(io::copy(&mut original, &mut fs::File::create(to)?)?),
            Err(error) if error.kind() == io::ErrorKind::NotFound && from != database => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(folder)
}

fn run<T>(folder: &TempDir, query: impl FnOnce(&mut Snapshot) -> Result<T>) -> Result<T> {
    let runtime = Builder::new_current_thread().enable_time().build()?;
    let options = SqliteConnectOptions::new().filename(copy_in(folder));
    let connection = runtime.block_on(SqliteConnection::connect_with(&options))?;
    let mut snapshot = Snapshot { connection, runtime };
    let result = query(&mut snapshot);
    snapshot.runtime.block_on(snapshot.connection.close())?;
    result
}
