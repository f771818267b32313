//! `Find`: filter, score by each method, fuse, and describe the best.

mod context;
mod excerpt;
mod filter;
mod fuse;
mod hits;
mod keyword;
mod query;
mod recency;
mod scores;
mod semantic;
mod substring;
mod terms;

use std::{sync::Arc, time::Duration};

use dossier_proto::{
    Error, ErrorKind, Result,
    search::{FindResponse, Hit},
};

pub use filter::Selection;
pub use query::{Method, Query};
pub use recency::Recency;

use self::{fuse::Ranked, scores::Scores, substring::Needle, terms::Terms};
use crate::{Search, blocking, embed::Vector, index::Snapshot};

const POSITION_PATIENCE: Duration = Duration::from_secs(10);

/// What a query's text matched, before meaning is considered.
struct Literal {
    selection: Selection,
    matcher: Matcher,
    scores: Option<Scores>,
}

enum Matcher {
    Terms(Terms),
    Needle(Needle),
}

impl Search {
    pub async fn rank(&self, query: Query) -> Result<FindResponse> {
        self.wait_for_position(query.min_position).await?;
        self.started().await;
        let (query, snapshot) = (Arc::new(query), self.index.snapshot());
        self.check_source(&query, &snapshot)?;

        let literal = blocking({
            let (query, snapshot) = (query.clone(), snapshot.clone());
            move || match_literally(&query, &snapshot)
        });
        let (vector, literal) = tokio::join!(self.embed(&query), literal);
        let (vector, literal) = (vector?, literal?);

        let mut warnings = Vec::from_iter(self.unindexed(&snapshot));
        let vector = vector.unwrap_or_else(|reason| {
            warnings.push(format!("Partial result, from keywords only. {reason}."));
            None
        });
        if let Some(source) = query.source.as_ref().filter(|it| !snapshot.sources.contains(*it)) {
            warnings.push(format!("The source '{source}' is empty: nothing is indexed for it."));
        }
        let search = self.clone();
        blocking(move || {
            let hits = search.hits(&query, &snapshot, literal, vector, &mut warnings)?;
            Ok(FindResponse { hits, warnings, funnel: None })
        })
        .await
    }

    fn hits(
        &self,
        query: &Query,
        snapshot: &Snapshot,
        mut literal: Literal,
        vector: Option<Vector>,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<Hit>> {
        let vectors = self.vectors.read();
        let mut dense = None;
        if let Some(vector) = vector {
            let (scores, pending) =
                semantic::score(snapshot, &literal.selection, &vectors, &vector);
            if pending > 0 {
                warnings.push(format!(
                    "Partial result: {pending} passages are still being embedded, and are found \
                     only by keyword until then."
                ));
            }
            dense = Some(scores);
        }
        if query.method == Method::Semantic && dense.is_some() {
            literal.scores = None;
        }
        let ranked = Ranked::new(query, snapshot, &vectors, literal.scores, dense);
        drop(vectors);
        hits::describe(query, snapshot, &ranked, &literal.matcher)
    }

    /// The query's vector if its method needs one, or why the model cannot give it.
    async fn embed(&self, query: &Arc<Query>) -> Result<Result<Option<Vector>, String>> {
        if !matches!(query.method, Method::Semantic | Method::Hybrid) {
            return Ok(Ok(None));
        }
        let query = query.clone();
        match self.embedder.model().await {
            Ok(model) => Ok(Ok(Some(blocking(move || model.embed_query(&query.text)).await?))),
            Err(reason) => Ok(Err(reason)),
        }
    }

    async fn wait_for_position(&self, position: i64) -> Result<()> {
        tokio::time::timeout(POSITION_PATIENCE, self.index.reach(position)).await.map_err(|_| {
            Error::new(ErrorKind::Unavailable, format!("Position {position} is not indexed yet"))
                .hint("Try again, and check that min_position came from a write to this store")
        })?
    }

    fn check_source(&self, query: &Query, snapshot: &Snapshot) -> Result<()> {
        let Some(source) = &query.source else { return Ok(()) };
        let mut known: Vec<&str> = crate::built_in_sources().collect();
        known.extend(
            snapshot.sources.iter().map(String::as_str).filter(|it| !crate::is_built_in(it)),
        );
        known.retain(|name| query.caller.may_see(name));
        match known.contains(&source.as_str()) {
            true => Ok(()),
            false => Err(Error::unknown("source", source, &known)),
        }
    }

    fn unindexed(&self, snapshot: &Snapshot) -> Option<String> {
        let is_behind = self.index.head() > snapshot.position || self.roots.progress().is_some();
        is_behind
            .then(|| "Partial result: new or changed documents are still being indexed.".into())
    }
}

/// Semantic search scores keywords too, to have an answer when the model fails it.
fn match_literally(query: &Query, snapshot: &Snapshot) -> Result<Literal> {
    let selection = Selection::new(query, snapshot)?;
    let (scores, matcher) = if query.method == Method::Substring {
        let needle = Needle::new(&query.text)?;
        (needle.score(snapshot, &selection)?, Matcher::Needle(needle))
    } else {
        let terms = Terms::new(&query.text);
        (keyword::score(snapshot, &selection, &terms)?, Matcher::Terms(terms))
    };
    Ok(Literal { selection, matcher, scores: Some(scores) })
}
