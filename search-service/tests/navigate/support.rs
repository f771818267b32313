use std::{fs, path::PathBuf};

use dossier_proto::{
    Caller, Error, Reply, Result,
    json::{self, UnknownKeys},
    search::{RefreshRequest, search_service_server::SearchService},
};
use dossier_search::{Recency, Search, Settings};
use dossier_sources::Root;
use dossier_sql::testing::TestDatabase;
use prost::Name;
use serde_json::{Value, json};
use tonic::Request;

/// A service with no model, and a root for each of these folders.
const ROOTS: [(&str, &str); 4] =
    [("port", "docs"), ("chats", "conversation"), ("vault", "task_note"), ("browser", "chrome")];

pub struct Library {
    search: Search,
    folder: PathBuf,
    /// The only sources that calls ask to see.
    pub sources: Vec<String>,
    _database: TestDatabase,
}

impl Library {
    pub async fn of(files: &[(&str, &str)]) -> Self {
        let database = TestDatabase::new().await;
        let folder = database.folder.path().to_owned();
        let roots = ROOTS.map(|(name, source)| {
            fs::create_dir(folder.join(name)).unwrap();
            serde_json::from_value::<Root>(
                json!({"name": name, "source": source, "path": folder.join(name)}),
            )
            .unwrap()
        });
        let settings = Settings {
            database: database.location.clone(),
            index_folder: folder.join("index"),
            model: folder.join("no-model").display().to_string(),
            recency: Recency::default(),
            keep_expired: true,
            roots: Box::new(move || Ok(roots.to_vec())),
            qdrant: None,
            embedding: Default::default(),
        };
        let search = Search::open(settings).await.unwrap();
        let library = Self { search, folder, sources: Vec::new(), _database: database };
        library.save(files).await;
        library
    }

    pub async fn save(&self, files: &[(&str, &str)]) {
        for (name, content) in files {
            let path = self.folder.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        let request = RefreshRequest { force: true, ..Default::default() };
        self.search.refresh(Request::new(request)).await.unwrap();
    }

    pub async fn attempt<'a, Q, A, F>(
        &'a self,
        rpc: impl Fn(&'a Search, Request<Q>) -> F,
        request: Value,
    ) -> Result<Value>
    where
        Q: Name + Default,
        A: Name,
        F: Future<Output = Reply<A>>,
    {
        let mut request = Request::new(json::read(&request, UnknownKeys::Reject)?);
        Caller { sources: self.sources.clone(), ..Default::default() }
            .introduce(request.metadata_mut());
        let reply = rpc(&self.search, request).await.map_err(Error::from)?;
        Ok(json::write(reply.get_ref()))
    }
}

/// `attempt!(library, walk, {"node_id": ...})` is the reply as JSON, or the error.
macro_rules! attempt {
    ($library:expr, $rpc:ident, $request:tt) => {{
        #[allow(unused_imports)]
        use dossier_proto::search::{
            navigation_service_server::NavigationService, search_service_server::SearchService,
        };
        $library.attempt(dossier_search::Search::$rpc, serde_json::json!($request)).await
    }};
}

/// The reply of a call that must succeed.
macro_rules! call {
    ($($call:tt)*) => {
        $crate::support::attempt!($($call)*).unwrap()
    };
}

pub(crate) use {attempt, call};

/// A Claude Code transcript, with a turn every 25 minutes. `$ command` is a tool call.
pub fn transcript(turns: &[&str]) -> String {
    let lines = turns.iter().zip(0..).map(|(words, number): (_, i64)| {
        let content = match words.strip_prefix("$ ") {
            Some(command) => json!([{"type": "tool_use", "name": "Bash", "input": {"command": command}}]),
            None => json!(words),
        };
        let role = if number % 2 == 0 { "user" } else { "assistant" };
        let time = 1_777_881_600 + number * 1_500;
        format!("{}\n", json!({"type": role, "cwd": "/srv/ferry", "timestamp": time, "message": {"content": content}}))
    });
    lines.collect()
}

/// The value of `key` in each item of `list`.
pub fn each(list: &Value, key: &str) -> Value {
    list.as_array()
        .unwrap_or_else(|| panic!("not a list: {list}"))
        .iter()
        .map(|item| item[key].clone())
        .collect()
}
