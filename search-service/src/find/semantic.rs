//! Cosine similarity. A document scores as its best passage.

use super::{
    filter::Selection,
    scores::{Scores, SegmentScores},
};
use crate::{
    embed::{Vector, Vectors},
    index::Snapshot,
};

/// The scores, and how many selected passages have no vector yet.
pub fn score(
    snapshot: &Snapshot,
    selection: &Selection,
    vectors: &Vectors,
    query: &Vector,
) -> (Scores, usize) {
    let slots = selection.segments(snapshot).flat_map(|(segment, selected)| {
        segment
            .docs(selected)
            .flat_map(|(_, doc)| segment.catalog.slots[doc.passages()].iter().copied())
    });
    let similarities = vectors.compare(query, slots);

    let (mut all, mut pending) = (Vec::new(), 0);
    for (segment, selected) in selection.segments(snapshot) {
        let mut scores = SegmentScores::zero(segment);
        for (index, doc) in segment.docs(selected) {
            for piece in doc.passages() {
                let slot = segment.catalog.slots[piece];
                pending += usize::from(vectors.is_pending(slot));
                // However unlike the query, an embedded passage can fill a narrow scope's list.
                scores.pieces[piece] = similarities.of(slot).map_or(0.0, |it| it.max(1e-6));
                scores.docs[index] = scores.docs[index].max(scores.pieces[piece]);
            }
        }
        all.push(scores);
    }
    (Scores(all), pending)
}
