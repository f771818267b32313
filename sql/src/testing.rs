//! Empty databases for tests.

use sqlx::{AssertSqlSafe, ConnectOptions, Executor, any::AnyConnectOptions};
use tempfile::TempDir;

use crate::Location;

/// A PostgreSQL server on which tests may create databases.
const SERVER_VARIABLE: &str = "DOSSIER_TEST_DATABASE_URL";

/// An empty database, and a scratch folder that lives as long as it does.
pub struct TestDatabase {
    pub location: Location,
    pub folder: TempDir,
}

impl TestDatabase {
    /// On PostgreSQL if `DOSSIER_TEST_DATABASE_URL` is set, and else on SQLite, so the same tests
    /// run on both.
    pub async fn new() -> Self {
        let folder = TempDir::new().expect("a scratch folder");
        let Ok(server) = std::env::var(SERVER_VARIABLE) else {
            return Self { location: Location::Sqlite(folder.path().to_owned()), folder };
        };
        sqlx::any::install_default_drivers();
        let mut url: url::Url = server.parse().expect("a PostgreSQL URL");
        let options = AnyConnectOptions::from_url(&url).expect("a PostgreSQL URL");
        let mut connection = options.connect().await.expect("a running PostgreSQL server");
        let name = format!("dossier_test_{}", uuid::Uuid::new_v4().simple());
        let create = AssertSqlSafe(format!("CREATE DATABASE {name}"));
        connection.execute(create).await.expect("the right to create databases");
        url.set_path(&name);
        Self { location: Location::Postgres(url), folder }
    }
}
