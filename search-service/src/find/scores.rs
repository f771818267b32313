//! What one method made of every document and piece.

use std::cmp::Ordering;

use crate::index::{DocAddress, Segment, Snapshot};

/// The scores in one segment. Zero means no match.
pub struct SegmentScores {
    pub docs: Vec<f32>,
    pub pieces: Vec<f32>,
}

impl SegmentScores {
    pub fn zero(segment: &Segment) -> Self {
        let catalog = &segment.catalog;
        Self { docs: vec![0.0; catalog.docs.len()], pieces: vec![0.0; catalog.pieces.len()] }
    }
}

pub struct Scores(pub Vec<SegmentScores>);

impl Scores {
    pub fn doc(&self, address: DocAddress) -> f32 {
        self.0[address.segment].docs[address.doc]
    }

    pub fn piece(&self, address: DocAddress, piece: usize) -> f32 {
        self.0[address.segment].pieces[piece]
    }

    /// The best `count` matches, in order. Ties go to the newer if asked, then to the lesser id.
    pub fn best(&self, snapshot: &Snapshot, count: usize, prefer_new: bool) -> Vec<DocAddress> {
        let order = |&(a_score, a): &(f32, DocAddress), &(b_score, b): &(f32, DocAddress)| {
            let by_age = || match prefer_new {
                true => snapshot.doc(b).time.cmp(&snapshot.doc(a).time),
                false => Ordering::Equal,
            };
            let by_id = || snapshot.id(a).cmp(snapshot.id(b));
            b_score.total_cmp(&a_score).then_with(by_age).then_with(by_id)
        };
        let (mut best, mut threshold) = (Vec::with_capacity(2 * count), f32::MIN_POSITIVE);
        for (segment, scores) in self.0.iter().enumerate() {
            for (doc, &score) in scores.docs.iter().enumerate() {
                if score < threshold {
                    continue;
                }
                best.push((score, DocAddress { segment, doc }));
                if best.len() == 2 * count {
                    threshold = best.select_nth_unstable_by(count - 1, order).1.0;
                    best.truncate(count);
                }
            }
        }
        best.sort_unstable_by(order);
        best.into_iter().take(count).map(|(_, address)| address).collect()
    }
}
