//! The roots that other machines push, and whose they are.

use dossier_proto::{Result, search::RootStatus, time};

use super::Store;

impl Store {
    /// Gives a root that is new to `owner`.
    pub async fn add_pushed_root(&self, root: &str, owner: &str) -> Result<()> {
        let mut tx = self.database.begin().await?;
        let add =
            sqlx::query("INSERT INTO pushed_roots VALUES ($1, $2, 0, 0) ON CONFLICT DO NOTHING");
        add.bind(root).bind(owner).execute(&mut *tx).await?;
        Ok(tx.commit().await?)
    }

    pub async fn root_owner(&self, root: &str) -> Result<Option<String>> {
        let select = sqlx::query_scalar("SELECT owner FROM pushed_roots WHERE root = $1");
        Ok(select.bind(root).fetch_optional(self.database.reader()).await?)
    }

    pub async fn record_push(&self, root: &str, files: usize) -> Result<()> {
        let mut tx = self.database.begin().await?;
        let record = sqlx::query("UPDATE pushed_roots SET files = $1, time = $2 WHERE root = $3");
        record.bind(files as i64).bind(time::now().seconds).bind(root).execute(&mut *tx).await?;
        Ok(tx.commit().await?)
    }

    pub async fn delete_pushed_root(&self, root: &str) -> Result<()> {
        let mut tx = self.database.begin().await?;
        sqlx::query("DELETE FROM pushed_roots WHERE root = $1")
            .bind(root)
            .execute(&mut *tx)
            .await?;
        Ok(tx.commit().await?)
    }

    pub async fn pushed_roots(&self) -> Result<Vec<RootStatus>> {
        let select = "SELECT root, owner, files, time FROM pushed_roots ORDER BY root";
        let rows: Vec<(String, String, i64, i64)> =
            sqlx::query_as(select).fetch_all(self.database.reader()).await?;
        let status = |(root, owner, files, seconds): (String, String, i64, i64)| {
            let (source, name) = root.split_once(':').unwrap_or_default();
            RootStatus {
                source: source.to_owned(),
                name: name.to_owned(),
                files: files as i32,
                last_scan: (seconds > 0).then(|| time::from_micros(seconds * 1_000_000)),
                owner,
                ..Default::default()
            }
        };
        Ok(rows.into_iter().map(status).collect())
    }
}
