//! The life of the model: fetched, loaded, and then kept busy with the backlog.

use std::{sync::Arc, time::Duration};

use dossier_proto::{
    Result,
    search::{ModelState, ModelStatus},
};
use tokio::sync::watch;

use super::{Embedding, Supply, Vector, backlog::Backlog, model::Model};

const FIRST_RETRY: Duration = Duration::from_secs(5);
const LAST_RETRY: Duration = Duration::from_secs(600);
/// A search waits this long for a model that is on disk, and not at all for a download.
const LOAD_PATIENCE: Duration = Duration::from_secs(20);

#[derive(Clone)]
struct State {
    status: ModelStatus,
    model: Option<Arc<Model>>,
}

pub struct Embedder {
    settings: Embedding,
    state: watch::Sender<State>,
}

impl Embedder {
    pub fn new(name: &str, settings: Embedding) -> Self {
        let (name, state) = (name.to_owned(), ModelState::Loading.into());
        let status = ModelStatus { name, state, ..Default::default() };
        Self { settings, state: watch::Sender::new(State { status, model: None }) }
    }

    pub fn status(&self) -> ModelStatus {
        self.state.borrow().status.clone()
    }

    /// Returns once the model is no longer being read from disk.
    pub async fn settled(&self) {
        let mut states = self.state.subscribe();
        let settled = states.wait_for(|state| state.status.state() != ModelState::Loading);
        let _ = tokio::time::timeout(LOAD_PATIENCE, settled).await;
    }

    /// Returns once the model is in use, or known to be unavailable.
    pub async fn decided(&self) {
        let is_decided = |state: &State| {
            matches!(state.status.state(), ModelState::Ready | ModelState::Unavailable)
        };
        let _ = self.state.subscribe().wait_for(is_decided).await;
    }

    /// The query's vector, or why there is none.
    pub async fn embed_query(&self, query: &str) -> Result<Vector, String> {
        let vector = self.model().await?.embed_query(query).await;
        vector.map_err(|error| format!("The query could not be embedded: {error}"))
    }

    /// The model, or why there is none.
    pub async fn model(&self) -> Result<Arc<Model>, String> {
        self.settled().await;
        let state = self.state.borrow();
        state.model.clone().ok_or_else(|| match state.status.state() {
            ModelState::Unavailable => state.status.error.clone(),
            _ => format!("The model {} is still being fetched", state.status.name),
        })
    }

    pub async fn run(self: Arc<Self>, supply: Supply) {
        let mut pause = FIRST_RETRY;
        let mut backlog = loop {
            match self.load(&supply).await {
                Ok(backlog) => break backlog,
                Err(error) => self.state.send_modify(|State { status, .. }| {
                    status.set_state(ModelState::Unavailable);
                    status.error = format!("The model {} cannot be loaded: {error}", status.name);
                    tracing::warn!("{}", status.error);
                }),
            }
            tokio::time::sleep(pause).await;
            pause = LAST_RETRY.min(pause * 2);
        };
        loop {
            let outcome = backlog.work().await;
            let error = outcome.as_ref().err().map(|error| format!("Embedding failed: {error}"));
            self.state.send_modify(|state| state.status.error = error.clone().unwrap_or_default());
            if let Some(error) = error {
                tracing::error!("{error}");
                tokio::time::sleep(FIRST_RETRY).await;
            }
        }
    }

    async fn load(&self, supply: &Supply) -> Result<Backlog> {
        let state = self.state.clone();
        let on_download = Arc::new(move |arrived, total| {
            state.send_modify(|State { status, .. }| {
                // A retry that has reached nothing yet leaves the last failure on show.
                if total > 0 || status.state() == ModelState::Loading {
                    status.set_state(ModelState::Downloading);
                }
                (status.downloaded_bytes, status.download_bytes) = (arrived as i64, total as i64);
            });
        });
        let name = self.status().name;
        let model = Arc::new(Model::load(&name, &self.settings, on_download).await?);
        let dimensions = model.dimensions as i32;
        let mut backlog = Backlog::new(model.clone(), supply.clone());
        backlog.load_stored().await?;
        let state = ModelState::Ready.into();
        let status = ModelStatus { name, state, dimensions, ..Default::default() };
        self.state.send_replace(State { status, model: Some(model) });
        Ok(backlog)
    }
}
