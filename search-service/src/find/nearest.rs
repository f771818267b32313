//! Searching the embedded vector index: exactly where that is quick, and else by sketches first.

use dossier_proto::Result;
use foldhash::HashSet;
use pulp::{Arch, Simd, WithSimd};

use super::{DEPTH, Probe, Scores, SegmentScores, VectorSearch};
use crate::{
    embed::{QuerySketch, Vector, VectorIndex, Vectors},
    index::{DocAddress, Snapshot},
};

/// Up to this many selected passages are all compared exactly.
const EXACT_PASSAGES: usize = 5_000;
/// Beyond that, this many are, and one more for every `PASSAGES_PER_CANDIDATE`.
const CANDIDATES: usize = 1_500;
const PASSAGES_PER_CANDIDATE: usize = 500;

/// A distance, a segment, and a piece of it.
type Candidate = (u32, u32, u32);

impl VectorSearch for VectorIndex {
    fn score(&self, probe: &Probe, _: &mut Vec<String>) -> Result<Scores> {
        let (vectors, snapshot) = (self.read(), probe.snapshot);
        let mut scores: Vec<_> =
            snapshot.segments.iter().map(|it| SegmentScores::zero(it)).collect();
        let mut compare = |segment: usize, piece: usize| {
            let catalog = &snapshot.segments[segment].catalog;
            if let Some(vector) = vectors.get(catalog.slots[piece]) {
                let doc = catalog.pieces[piece].doc as usize;
                scores[segment].add_cosine(doc, piece, probe.vector.view().cosine(vector));
            }
        };
        if let Some(candidates) = shortlist(probe, &vectors) {
            candidates
                .iter()
                .for_each(|&(_, segment, piece)| compare(segment as usize, piece as usize));
            for &doc in probe.keywords {
                snapshot.doc(doc).passages().for_each(|piece| compare(doc.segment, piece));
            }
        } else {
            for (at, (segment, selected)) in probe.selection.segments(snapshot).enumerate() {
                segment
                    .docs(selected)
                    .flat_map(|(_, doc)| doc.passages())
                    .for_each(|piece| compare(at, piece));
            }
        }
        Ok(Scores(scores))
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

/// The selected passages with the nearest sketches. `None` if there are few enough to compare them
/// all, or if the nearest crowd into too few documents to fill a list.
fn shortlist(probe: &Probe, vectors: &Vectors) -> Option<Vec<Candidate>> {
    let passages = probe.selection.estimated_passages(probe.snapshot);
    if passages <= EXACT_PASSAGES {
        return None;
    }
    let count = CANDIDATES + passages / PASSAGES_PER_CANDIDATE;
    let query = QuerySketch::new(&probe.vector.values);
    let mut nearest = Arch::new().dispatch(SketchScan { probe, vectors, query: &query, count });
    nearest.sort_unstable_by_key(|&(_, segment, piece)| (segment, piece));
    let doc = |&(_, segment, piece): &Candidate| {
        (segment, probe.snapshot.segments[segment as usize].catalog.pieces[piece as usize].doc)
    };
    let docs: HashSet<_> = nearest.iter().map(doc).collect();
    (docs.len() >= DEPTH).then_some(nearest)
}

/// Compiled once for each kind of processor, to count bits with its own instructions.
struct SketchScan<'a> {
    probe: &'a Probe<'a>,
    vectors: &'a Vectors,
    query: &'a QuerySketch,
    count: usize,
}

impl WithSimd for SketchScan<'_> {
    type Output = Vec<Candidate>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) -> Vec<Candidate> {
        let Self { probe, vectors, query, count } = self;
        let (mut nearest, mut limit) = (Vec::with_capacity(2 * count), u32::MAX);
        for (at, (segment, selected)) in (0..).zip(probe.selection.segments(probe.snapshot)) {
            if !selected.contains(&true) {
                continue;
            }
            for (piece, &slot) in segment.catalog.slots.iter().enumerate() {
                let Some(sketch) = vectors.sketch(slot) else { continue };
                let distance = query.distance(sketch);
                // The filter comes second: it is the dearer test, and few pass the first.
                if distance <= limit
                    && selected[segment.catalog.pieces[piece].doc as usize]
                    && !vectors.is_pending(slot)
                {
                    nearest.push((distance, at, piece as u32));
                    if nearest.len() == 2 * count {
                        limit = nearest.select_nth_unstable(count).1.0;
                        nearest.truncate(count);
                    }
                }
            }
        }
        if nearest.len() > count {
            nearest.select_nth_unstable(count);
            nearest.truncate(count);
        }
        nearest
    }
}
