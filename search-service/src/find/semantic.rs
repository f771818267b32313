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
    /// The scores that these will be fused with.
    pub keywords: Option<&'a Scores>,
}

/// Where vectors are searched: in this process, or in Qdrant. Its methods may block.
pub trait VectorSearch: Send + Sync {
    /// Scores at least the `DEPTH` nearest selected documents and the `DEPTH` best by keyword, and
    /// only text that the snapshot holds. Adds a warning if it is behind the store.
    fn score(&self, probe: &Probe, warnings: &mut Vec<String>) -> Result<Scores>;

    /// The vector of each document's first passage, where it has one.
    fn first_vectors(
        &self,
        snapshot: &Snapshot,
        docs: &[DocAddress],
    ) -> Result<Vec<Option<Vector>>>;
}

impl VectorSearch for VectorIndex {
    fn score(&self, probe: &Probe, _: &mut Vec<String>) -> Result<Scores> {
        let (vectors, segments) = (self.read(), || probe.selection.segments(probe.snapshot));
        let slots = segments().flat_map(|(segment, selected)| {
            segment
                .docs(selected)
                .flat_map(|(_, doc)| segment.catalog.slots[doc.passages()].iter().copied())
        });
        let similarities = vectors.compare(probe.vector, slots);

        let mut all = Vec::new();
        for (segment, selected) in segments() {
            let mut scores = SegmentScores::zero(segment);
            for (index, doc) in segment.docs(selected) {
                for piece in doc.passages() {
                    if let Some(cosine) = similarities.of(segment.catalog.slots[piece]) {
                        scores.add_cosine(index, piece, cosine);
                    }
                }
            }
            all.push(scores);
        }
        Ok(Scores(all))
    }

    fn first_vectors(
        &self,
        snapshot: &Snapshot,
        docs: &[DocAddress],
    ) -> Result<Vec<Option<Vector>>> {
        let vectors = self.read();
        let first = |&doc: &DocAddress| {
            let slots = &snapshot.segments[doc.segment].catalog.slots;
            let vector = vectors.get(slots[snapshot.doc(doc).passages().start])?;
            Some(Vector { scale: vector.scale, values: vector.values.to_vec() })
        };
        Ok(docs.iter().map(first).collect())
    }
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
    let slots = probe.selection.segments(probe.snapshot).flat_map(|(segment, selected)| {
        segment.docs(selected).flat_map(|(_, doc)| &segment.catalog.slots[doc.passages()])
    });
    slots.filter(|&&slot| vectors.is_pending(slot)).count()
}
