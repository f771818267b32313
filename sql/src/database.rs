//! Opening a database, migrating it, and starting transactions.

use std::{
    fmt,
    path::{Path, PathBuf},
    time::Duration,
};

use dossier_proto::{Error, Result};
use sqlx::{
    Any, AnyPool, AssertSqlSafe, ConnectOptions, Connection, Executor, SqlSafeStr,
    any::{AnyConnectOptions, AnyPoolOptions},
    migrate::{Migration, MigrationType, Migrator},
};
use url::Url;

pub type Transaction = sqlx::Transaction<'static, Any>;

/// How long a writer queues, or a reader waits for a connection, before it gives up.
const QUEUE_TIMEOUT: Duration = Duration::from_secs(60);

const SQLITE_SETTINGS: &str = "PRAGMA busy_timeout = 60000; PRAGMA journal_mode = WAL; \
     PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON; \
     PRAGMA journal_size_limit = 16777216;";

/// Where a store keeps its tables.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// A folder, which gets one SQLite file for each store.
    Sqlite(PathBuf),
    /// A PostgreSQL database, which gets one schema for each store.
    Postgres(Url),
}

impl Location {
    pub fn postgres(url: &str) -> Result<Self> {
        match Url::parse(url) {
            Ok(url) if matches!(url.scheme(), "postgres" | "postgresql") => Ok(Self::Postgres(url)),
            _ => Err(Error::invalid("The database URL is not a PostgreSQL URL").hint(
                "Write it as postgres://user:password@host/database, or unset it for SQLite",
            )),
        }
    }
}

/// Shows no credentials.
impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(folder) => folder.display().fmt(formatter),
            Self::Postgres(url) => {
                let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
                let host = url.host_str().unwrap_or_default();
                write!(formatter, "postgres://{host}{port}{}", url.path())
            }
        }
    }
}

/// A store's name and its migrations, oldest first. A released migration never changes.
pub struct Schema {
    pub name: &'static str,
    pub migrations: &'static [&'static str],
}

#[derive(Clone)]
pub struct Database {
    readers: AnyPool,
    writers: AnyPool,
    is_postgres: bool,
}

impl Database {
    /// Opens the store, creating and migrating it as needed.
    pub async fn open(location: &Location, schema: &Schema) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let opened = async {
            let database = match location {
                Location::Sqlite(folder) => Self::open_sqlite(folder, schema).await?,
                Location::Postgres(url) => Self::open_postgres(url, schema).await?,
            };
            database.migrate(schema).await?;
            Ok(database)
        };
        opened.await.map_err(|error: Error| {
            error.context(format!("Cannot open the {} store in {location}", schema.name))
        })
    }

    async fn open_sqlite(folder: &Path, schema: &Schema) -> Result<Self> {
        let file = std::path::absolute(folder.join(format!("{}.sqlite", schema.name)))?;
        let file = Url::from_file_path(&file).map_err(|()| Error::invalid("Not a usable path"))?;
        let path = if cfg!(windows) { &file.path()[1..] } else { file.path() };
        let url = Url::parse(&format!("sqlite:{path}?mode=rwc"))?;
        // A pool retries a failing connection until it times out; one connection says why at once.
        let mut first = AnyConnectOptions::from_url(&url)?.connect().await?;
        first.execute(SQLITE_SETTINGS).await?;
        first.close().await?;
        // One connection, so that writers queue in order instead of polling the file lock.
        let writers = pool(&url, 1, false, SQLITE_SETTINGS.to_owned())?;
        let readers = pool(&url, 4, false, format!("{SQLITE_SETTINGS} PRAGMA query_only = ON;"))?;
        Ok(Self { readers, writers, is_postgres: false })
    }

    async fn open_postgres(url: &Url, schema: &Schema) -> Result<Self> {
        let name = format!("dossier_{}", schema.name);
        let mut first = AnyConnectOptions::from_url(url)?.connect().await?;
        let create = format!(
            "BEGIN; SELECT 1 FROM pg_advisory_xact_lock(7410); \
             CREATE SCHEMA IF NOT EXISTS {name}; COMMIT;"
        );
        first.execute(AssertSqlSafe(create)).await?;
        let pool = pool(url, 16, true, format!("SET search_path = {name}"))?;
        Ok(Self { readers: pool.clone(), writers: pool, is_postgres: true })
    }

    async fn migrate(&self, schema: &Schema) -> Result<()> {
        let migrations = schema.migrations.iter().zip(1..).map(|(&sql, version)| {
            let sql = match self.is_postgres {
                true => sql.replace(" BLOB", " BYTEA").replace(" TEXT", " TEXT COLLATE \"C\""),
                false => sql.to_owned(),
            };
            let sql = AssertSqlSafe(sql).into_sql_str();
            Migration::new(version, schema.name.into(), MigrationType::Simple, sql, false)
        });
        Ok(Migrator::with_migrations(migrations.collect()).run(&self.writers).await?)
    }

    /// For queries that write nothing.
    pub fn reader(&self) -> &AnyPool {
        &self.readers
    }

    /// Starts a write. Its commit is on disk when it returns.
    pub async fn begin(&self) -> Result<Transaction> {
        let statement = if self.is_postgres { "BEGIN" } else { "BEGIN IMMEDIATE" };
        Ok(self.writers.begin_with(statement).await?)
    }

    /// Ends a `SELECT` whose rows no other writer may change before this transaction ends.
    /// SQLite has one writer at a time, and needs nothing.
    pub fn for_update(&self) -> &'static str {
        if self.is_postgres { "FOR UPDATE" } else { "" }
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.writers.close().await;
    }
}

fn pool(url: &Url, size: u32, is_remote: bool, settings: String) -> Result<AnyPool> {
    let options = AnyConnectOptions::from_url(url)?.disable_statement_logging();
    Ok(AnyPoolOptions::new()
        .max_connections(size)
        .acquire_timeout(QUEUE_TIMEOUT)
        .test_before_acquire(is_remote)
        .after_connect(move |connection, _| {
            let settings = AssertSqlSafe(settings.clone());
            Box::pin(async move { connection.execute(settings).await.map(drop) })
        })
        .connect_lazy_with(options))
}

/// `($1, $2), ($3, $4)` for two rows of two columns: the `VALUES` of an insert or, with one row,
/// the list after `IN`. The numbers start after the `bound` values that come before them.
pub fn placeholders(bound: usize, rows: usize, columns: usize) -> String {
    let row = |row: usize| {
        let numbers = (1..=columns).map(|column| format!("${}", bound + row * columns + column));
        format!("({})", numbers.collect::<Vec<_>>().join(", "))
    };
    (0..rows).map(row).collect::<Vec<_>>().join(", ")
}
