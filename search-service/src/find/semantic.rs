//! Cosine similarity. A document scores as its best passage.

use dossier_proto::Result;

use super::{
    Query,
    filter::Selection,
    scores::{Scores, SegmentScores},
};
use crate::{
    embed::{Vector, VectorIndex},
    index::{DocAddress, Snapshot},
};

/// One search by meaning.
pub struct Probe<'a> {
    pub vector: &'a Vector,
    pub query: &'a Query,
    pub snapshot: &'a Snapshot,
    /// The documents that pass the query's filters.
    pub selection: &'a Selection,
    /// The best documents by keyword, which these scores will be fused with.
    pub keywords: &'a [DocAddress],
}

/// Where vectors are searched: in this process, or in Qdrant. Its methods may block.
pub trait VectorSearch: Send + Sync {
    /// Scores at least the `DEPTH` nearest selected documents and the best by keyword, and
    /// only text that the snapshot holds. Adds a warning if it is behind the store.
    fn score(&self, probe: &Probe, warnings: &mut Vec<String>) -> Result<Scores>;

    /// The vector of each document's first passage, where it has one.
    fn first_vectors(
        &self,
        snapshot: &Snapshot,
        docs: &[DocAddress],
    ) -> Result<Vec<Option<Vector>>>;
}

impl SegmentScores {
    pub fn add_cosine(&mut self, doc: usize, piece: usize, cosine: f32) {
        // However unlike the query, an embedded passage can fill a narrow scope's list.
        self.pieces[piece] = cosine.max(1e-6);
        self.docs[doc] = self.docs[doc].max(self.pieces[piece]);
    }
}

/// How many selected passages have no vector yet.
pub fn pending(probe: &Probe, vectors: &VectorIndex) -> usize {
    let vectors = vectors.read();
    let unfinished =
        probe.selection.segments(probe.snapshot).filter(|it| !it.0.is_embedded(&vectors));
    unfinished.map(|(segment, selected)| segment.pending(selected, &vectors)).sum()
}
