//! Reading and writing a stopped instance's vectors, since embedding a million passages takes hours.

use std::collections::HashMap;

use anyhow::{Context, Result};
use sqlx::{Connection, SqliteConnection, sqlite::SqliteConnectOptions};
use tokio::runtime::Runtime;

use crate::instance::Instance;

pub struct StoredVectors {
    pub model: String,
    by_key: HashMap<i64, Vec<f32>>,
}

impl StoredVectors {
    pub fn read(instance: &Instance) -> Result<Self> {
        let rows: Vec<(String, i64, Vec<u8>)> = Runtime::new()?.block_on(async {
            let select = sqlx::query_as("SELECT model, text_key, vector FROM vectors");
            anyhow::Ok(select.fetch_all(&mut connect(instance).await?).await?)
        })?;
        let model = rows.first().context("nothing was embedded")?.0.clone();
        let values = |bytes: &[u8]| {
            unit(bytes[4..].iter().map(|byte| f32::from(byte.cast_signed())).collect())
        };
        Ok(Self {
            model,
            by_key: rows.iter().map(|(_, key, bytes)| (*key, values(bytes))).collect(),
        })
    }

    /// `None` for a text that was split into several passages.
    pub fn of(&self, text: &str) -> Option<&[f32]> {
        self.by_key.get(&key(text)).map(Vec::as_slice)
    }
}

pub fn write(
    instance: &Instance,
    model: &str,
    passages: impl Iterator<Item = (String, Vec<f32>)>,
) -> Result<()> {
    Runtime::new()?.block_on(async {
        let mut connection = connect(instance).await?;
        let mut tx = connection.begin().await?;
        let mut passages = passages.zip(1_i64..).peekable();
        while passages.peek().is_some() {
            let mut insert = sqlx::QueryBuilder::new(
                "INSERT OR IGNORE INTO vectors (model, text_key, position, vector) ",
            );
            insert.push_values(
                passages.by_ref().take(500),
                |mut row, ((text, vector), position)| {
                    row.push_bind(model)
                        .push_bind(key(&text))
                        .push_bind(position)
                        .push_bind(quantized(&vector));
                },
            );
            insert.build().execute(&mut *tx).await?;
        }
        let advance = "UPDATE head SET vector_position = (SELECT MAX(position) FROM vectors)";
        sqlx::query(advance).execute(&mut *tx).await?;
        tx.commit().await?;
        Ok(connection.close().await?)
    })
}

async fn connect(instance: &Instance) -> Result<SqliteConnection> {
    let options = SqliteConnectOptions::new().filename(instance.data_dir().join("search.sqlite"));
    Ok(SqliteConnection::connect_with(&options).await?)
}

fn key(text: &str) -> i64 {
    i64::from_le_bytes(
        blake3::hash(text.as_bytes()).as_bytes().first_chunk().copied().unwrap_or_default(),
    )
}

fn quantized(vector: &[f32]) -> Vec<u8> {
    let scale = vector.iter().fold(0.0, |most: f32, value| most.max(value.abs())) / 127.0;
    let values = vector.iter().map(|value| ((value / scale).round() as i8).cast_unsigned());
    scale.to_le_bytes().into_iter().chain(values).collect()
}

pub fn unit(mut vector: Vec<f32>) -> Vec<f32> {
    let length = dot(&vector, &vector).sqrt();
    vector.iter_mut().for_each(|value| *value /= length);
    vector
}

pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    let mut lanes = [0.0; 16];
    for (a, b) in a.chunks_exact(16).zip(b.chunks_exact(16)) {
        (0..16).for_each(|lane| lanes[lane] += a[lane] * b[lane]);
    }
    lanes.iter().sum()
}
