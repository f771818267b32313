//! A search service on a loopback port, with a folder `notes` as its one root.

use std::{fs, path::PathBuf, time::Duration};

use dossier_proto::{
    Connection, MAX_MESSAGE_BYTES,
    json::{self, UnknownKeys},
    search::{
        search_service_client::SearchServiceClient, search_service_server::SearchServiceServer, *,
    },
};
use dossier_search::{DEFAULT_MODEL, Search, Settings};
use dossier_sources::Root;
use dossier_sql::testing::TestDatabase;
use serde_json::{Value, json};
use tonic::transport::{Server, server::TcpIncoming};

pub const NO_MODEL: &str = "./no-model";

pub struct Service {
    search: Search,
    server: tokio::task::JoinHandle<()>,
    connection: Connection,
    pub database: TestDatabase,
}

impl Service {
    pub async fn with_model() -> Self {
        Self::start(TestDatabase::new().await, DEFAULT_MODEL, "index").await
    }

    pub async fn without_model() -> Self {
        Self::start(TestDatabase::new().await, NO_MODEL, "index").await
    }

    /// A service that is stopping may hold its index a moment longer, so each run names its own.
    pub async fn start(database: TestDatabase, model: &str, index: &str) -> Self {
        let path = database.folder.path().join("notes");
        fs::create_dir_all(&path).unwrap();
        let root = Root {
            name: String::new(),
            path,
            source: "docs".into(),
            globs: vec![],
            excludes: vec![],
        };
        let settings = || Settings {
            model: model.into(),
            roots: Box::new({
                let root = root.clone();
                move || Ok(vec![root.clone()])
            }),
            ..Settings::new(database.location.clone(), database.folder.path().join(index))
        };
        let search = loop {
            match Search::open(settings()).await {
                Err(error) if error.facts.contains_key("locked") => {
                    tokio::time::sleep(Duration::from_millis(20)).await
                }
                opened => break opened.unwrap(),
            }
        };
        let incoming =
            TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap().with_nodelay(Some(true));
        let connection =
            Connection::lazy(&incoming.local_addr().unwrap().to_string(), "none").unwrap();
        let service =
            SearchServiceServer::new(search.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
        let server = tokio::spawn(async {
            Server::builder().serve_with_incoming(service, incoming).await.unwrap()
        });
        Self { search, server, connection, database }
    }

    pub async fn stop(self) -> TestDatabase {
        self.server.abort();
        self.search.close().await;
        self.database
    }

    pub fn client(&self) -> SearchServiceClient<Connection> {
        SearchServiceClient::new(self.connection.clone())
    }

    pub fn note(&self, name: &str) -> PathBuf {
        self.database.folder.path().join("notes").join(name)
    }

    /// Writes the files and scans the root.
    pub async fn index(&self, files: &[(&str, &str)]) -> RefreshResponse {
        for (name, text) in files {
            fs::create_dir_all(self.note(name).parent().unwrap()).unwrap();
            fs::write(self.note(name), text).unwrap();
        }
        self.client().refresh(RefreshRequest::default()).await.unwrap().into_inner()
    }

    /// Stores rows in the source `t`.
    pub async fn ingest(&self, rows: impl IntoIterator<Item = Value>) -> IngestResponse {
        self.send(batch(rows)).await
    }

    /// Stores `(id, text)` pairs in the source `t`.
    pub async fn texts(&self, texts: &[(&str, &str)]) -> IngestResponse {
        self.ingest(texts.iter().map(|(id, text)| json!({"id": id, "text": text}))).await
    }

    pub async fn send(&self, batch: IngestRequest) -> IngestResponse {
        self.client().ingest(tokio_stream::once(batch)).await.unwrap().into_inner()
    }

    pub async fn status(&self) -> GetStatusResponse {
        self.client().get_status(GetStatusRequest {}).await.unwrap().into_inner()
    }

    pub async fn embedded(&self) {
        loop {
            let status = self.status().await;
            let model = status.model.unwrap();
            assert_eq!(model.error, "");
            if model.state() == ModelState::Ready
                && status.sources.values().all(|it| it.backlog == 0)
            {
                return;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    pub async fn find(&self, request: Value) -> FindResponse {
        let request: FindRequest = json::read(&request, UnknownKeys::Reject).unwrap();
        self.client().find(request).await.unwrap().into_inner()
    }

    pub async fn ids(&self, request: Value) -> Vec<String> {
        self.find(request).await.hits.into_iter().map(|hit| hit.doc_id).collect()
    }

    pub async fn keyword(&self, query: &str) -> Vec<String> {
        self.ids(json!({"query": query, "method": "keyword", "top_k": 200})).await
    }
}

pub fn batch(rows: impl IntoIterator<Item = Value>) -> IngestRequest {
    let rows = rows.into_iter().map(|row| json::read(&row, UnknownKeys::Reject).unwrap());
    IngestRequest { source: "t".into(), rows: rows.collect(), ..Default::default() }
}

/// Prose with no word that a test looks for.
pub fn filler(sentences: usize) -> String {
    (0..sentences)
        .map(|number| format!("The committee met again and noted point {number} without comment. "))
        .collect()
}
