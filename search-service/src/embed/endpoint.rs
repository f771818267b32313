//! A model behind an OpenAI-compatible `/embeddings` endpoint.

use std::time::Duration;

use dossier_proto::{Error, ErrorKind, Result};
use reqwest::{StatusCode, Url, header::RETRY_AFTER};
use serde::Deserialize;
use serde_json::json;

use crate::text::first_chars;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const MAX_PAUSE: Duration = Duration::from_secs(60);
/// A text this short is not refused for its length.
const MIN_SPLIT_BYTES: usize = 64;

/// How long to keep trying: a search cannot wait, and the backlog can.
#[derive(Clone, Copy)]
pub struct Patience {
    retries: u32,
    timeout: Duration,
}

impl Patience {
    pub const QUERY: Self = Self { retries: 1, timeout: Duration::from_secs(5) };
    pub const BACKLOG: Self = Self { retries: 6, timeout: Duration::from_secs(60) };
}

pub struct Endpoint {
    client: reqwest::Client,
    url: Url,
    model: String,
    api_key: Option<String>,
}

#[derive(Deserialize)]
struct Reply {
    data: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

impl Endpoint {
    /// `url` is the API's base, such as `http://host/v1`, or the whole path.
    pub fn new(url: &str, model: &str, api_key: Option<String>) -> Result<Self> {
        let url = Url::parse(url).ok().filter(|url| url.scheme().starts_with("http"));
        let mut url = url.ok_or_else(|| {
            Error::invalid("the embedding URL must start with http:// or https://")
        })?;
        let base = url.path().trim_end_matches('/').trim_end_matches("/embeddings").to_owned();
        url.set_path(&format!("{base}/embeddings"));
        Ok(Self {
            client: reqwest::Client::builder().build()?,
            url,
            model: model.to_owned(),
            api_key,
        })
    }

    /// A batch that is refused is sent in halves, and so is a text, whose vector is then their sum.
    pub async fn embed(&self, texts: &[String], patience: Patience) -> Result<Vec<Vec<f32>>> {
        let refusal = match self.request(texts, patience).await {
            Err(error) if error.kind == ErrorKind::Validation => error,
            outcome => return outcome,
        };
        if let [text] = texts {
            if text.len() < MIN_SPLIT_BYTES {
                return Err(Error::failed(refusal.to_string()));
            }
            let (start, end) = text.split_at(text.floor_char_boundary(text.len() / 2));
            let halves =
                Box::pin(self.embed(&[start.to_owned(), end.to_owned()], patience)).await?;
            return Ok(vec![halves[0].iter().zip(&halves[1]).map(|(a, b)| a + b).collect()]);
        }
        let mut vectors = Vec::new();
        for half in texts.chunks(texts.len().div_ceil(2)) {
            vectors.extend(Box::pin(self.embed(half, patience)).await?);
        }
        Ok(vectors)
    }

    async fn request(&self, texts: &[String], patience: Patience) -> Result<Vec<Vec<f32>>> {
        let mut attempt = 0;
        let reply = loop {
            let body = json!({"model": self.model, "input": texts, "encoding_format": "float"});
            let mut request =
                self.client.post(self.url.clone()).timeout(patience.timeout).json(&body);
            if let Some(key) = &self.api_key {
                request = request.bearer_auth(key);
            }
            // The URL may hold credentials.
            let reply = request.send().await.map_err(reqwest::Error::without_url);
            let is_passing = |status: StatusCode| {
                status.is_server_error() || matches!(status.as_u16(), 408 | 429)
            };
            let asked = reply
                .as_ref()
                .ok()
                .and_then(|it| it.headers().get(RETRY_AFTER)?.to_str().ok()?.parse().ok());
            let pause =
                asked.map_or(FIRST_PAUSE * 2_u32.pow(attempt), Duration::from_secs).min(MAX_PAUSE);
            let is_final = reply.as_ref().is_ok_and(|reply| !is_passing(reply.status()));
            if is_final || attempt == patience.retries || pause > patience.timeout {
                break reply?;
            }
            tokio::time::sleep(pause).await;
            attempt += 1;
        };

        let status = reply.status();
        if !status.is_success() {
            let body = reply.text().await.unwrap_or_default();
            let message = format!("the endpoint answered {status}: {}", first_chars(&body, 200));
            let blames_input = matches!(status.as_u16(), 400 | 413 | 422);
            return Err(if blames_input {
                Error::invalid(message)
            } else {
                Error::failed(message)
            });
        }
        let Reply { mut data } = reply.json().await.map_err(reqwest::Error::without_url)?;
        if data.len() != texts.len() {
            return Err(Error::failed(format!(
                "the endpoint gave {} vectors for {} texts",
                data.len(),
                texts.len()
            )));
        }
        data.sort_by_key(|entry| entry.index);
        Ok(data.into_iter().map(|entry| entry.embedding).collect())
    }
}
