//! BM25 over tantivy's postings, one term at a time.
//!
//! A document scores partly as a whole, so that words in different passages add up, and partly by
//! its best piece, so that one good passage of a long document is not drowned.

use dossier_proto::Result;
use tantivy::{
    DocSet, InvertedIndexReader, TERMINATED, Term,
    postings::{Postings, TermInfo},
    schema::IndexRecordOption,
};

use super::{
    filter::Selection,
    scores::{Scores, SegmentScores},
    terms::{Pair, Terms},
};
use crate::{
    index::{Catalog, FIELDS, Snapshot},
    tune,
};

/// A piece, and how often something occurs in it.
type Occurrence = (u32, u32);

pub fn score(snapshot: &Snapshot, selection: &Selection, terms: &Terms) -> Result<Scores> {
    let (mut indexes, mut infos) = (Vec::new(), Vec::new());
    for segment in &snapshot.segments {
        let index = segment.reader.inverted_index(FIELDS.words)?;
        let info = |term: &String| index.get_term_info(&Term::from_field_text(FIELDS.words, term));
        infos.push(terms.terms.iter().map(info).collect::<Result<Vec<_>, _>>()?);
        indexes.push(index);
    }
    let rarities: Vec<f32> = (0..terms.terms.len())
        .map(|term| infos.iter().flat_map(|infos| &infos[term]).map(|info| info.doc_freq).sum())
        .map(|count| rarity(count, snapshot.totals.passages))
        .collect();

    let mut scores = Vec::new();
    let mut occurrences = Vec::new();
    for (((segment, selected), index), infos) in
        selection.segments(snapshot).zip(indexes).zip(infos)
    {
        let mut scorer = Scorer {
            catalog: &segment.catalog,
            selected,
            mean_doc_length: snapshot.totals.words / snapshot.totals.docs,
            mean_piece_length: snapshot.totals.words / snapshot.totals.passages,
            scores: SegmentScores::zero(segment),
            k1: tune("K1", 1.0),
            b: tune("B", 0.5),
        };
        if selected.contains(&true) {
            for (info, &rarity) in infos.iter().zip(&rarities) {
                let Some(info) = info else { continue };
                scorer.read_term(&index, info, &mut occurrences)?;
                scorer.add(&occurrences, rarity);
            }
            for pair in &terms.pairs {
                let [Some(first), Some(second)] = pair.terms.map(|term| &infos[term]) else {
                    continue;
                };
                scorer.read_pair(&index, [first, second], pair, &mut occurrences)?;
                let weight = if pair.is_identifier { tune("IDW", 1.0) } else { tune("PAIR", 0.2) };
                scorer.add(
                    &occurrences,
                    weight * pair.terms.map(|it| rarities[it]).iter().sum::<f32>(),
                );
            }
        }
        scores.push(scorer.finish());
    }
    Ok(Scores(scores))
}

/// Over the whole index, whatever the filters, and always above zero.
fn rarity(pieces_with_term: u32, passages: f32) -> f32 {
    let count = (pieces_with_term as f32).min(passages);
    (1.0 + (passages - count + 0.5) / (count + 0.5)).ln()
}

struct Scorer<'a> {
    catalog: &'a Catalog,
    selected: &'a [bool],
    mean_doc_length: f32,
    mean_piece_length: f32,
    scores: SegmentScores,
    k1: f32,
    b: f32,
}

impl Scorer<'_> {
    fn doc_of(&self, piece: u32) -> usize {
        self.catalog.pieces[piece as usize].doc as usize
    }

    fn read_term(
        &self,
        index: &InvertedIndexReader,
        info: &TermInfo,
        into: &mut Vec<Occurrence>,
    ) -> Result<()> {
        into.clear();
        let mut blocks =
            index.read_block_postings_from_terminfo(info, IndexRecordOption::WithFreqs)?;
        while !blocks.docs().is_empty() {
            let block = blocks.docs().iter().copied().zip(blocks.freqs().iter().copied());
            into.extend(block.filter(|&(piece, _)| self.selected[self.doc_of(piece)]));
            blocks.advance();
        }
        Ok(())
    }

    fn read_pair(
        &self,
        index: &InvertedIndexReader,
        infos: [&TermInfo; 2],
        pair: &Pair,
        into: &mut Vec<Occurrence>,
    ) -> Result<()> {
        into.clear();
        let read = |info| {
            index.read_postings_from_terminfo(info, IndexRecordOption::WithFreqsAndPositions)
        };
        let (mut first, mut second) = (read(infos[0])?, read(infos[1])?);
        let (mut expected, mut actual) = (Vec::new(), Vec::new());
        while first.doc() != TERMINATED && second.doc() != TERMINATED {
            let piece = first.doc().max(second.doc());
            if first.seek(piece) != second.seek(piece) || first.doc() == TERMINATED {
                continue;
            }
            let piece = first.doc();
            if self.selected[self.doc_of(piece)] {
                first.positions_with_offset(pair.distance, &mut expected);
                second.positions(&mut actual);
                let count = expected.iter().filter(|it| actual.binary_search(it).is_ok()).count();
                into.extend((count > 0).then_some((piece, count as u32)));
            }
            first.advance();
        }
        Ok(())
    }

    fn add(&mut self, occurrences: &[Occurrence], weight: f32) {
        let (k1, b) = (self.k1, self.b);
        let bm25 = |count: f32, relative_length: f32| {
            weight * count * (k1 + 1.0) / (count + k1 * (1.0 - b + b * relative_length))
        };
        let Catalog { pieces, docs, .. } = self.catalog;
        let doc_of = |&(piece, _): &Occurrence| pieces[piece as usize].doc as usize;
        for in_doc in occurrences.chunk_by(|a, b| doc_of(a) == doc_of(b)) {
            let mut total = 0.0;
            for &(at, count) in in_doc {
                let piece = &pieces[at as usize];
                let count = count as f32 * piece.boost;
                self.scores.pieces[at as usize] +=
                    bm25(count, piece.length / self.mean_piece_length);
                total += count;
            }
            let doc = doc_of(&in_doc[0]);
            self.scores.docs[doc] += bm25(total, docs[doc].length / self.mean_doc_length);
        }
    }

    fn finish(mut self) -> SegmentScores {
        let whole = tune("WHOLE", 0.6);
        let SegmentScores { docs, pieces } = &mut self.scores;
        for (score, doc) in
            docs.iter_mut().zip(&self.catalog.docs).filter(|(score, _)| **score > 0.0)
        {
            let best = doc.pieces.clone().map(|piece| pieces[piece as usize]).fold(0.0, f32::max);
            *score = whole * *score + (1.0 - whole) * best;
        }
        self.scores
    }
}
