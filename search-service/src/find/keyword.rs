//! BM25 over tantivy's postings, one term at a time.
//!
//! A document scores partly as a whole, so that words in different passages add up, and partly by
//! its best piece, so that one good passage of a long document is not drowned.

use std::{ops::Range, sync::Arc};

use dossier_proto::Result;
use tantivy::{
    DocSet, InvertedIndexReader, Term,
    postings::{Postings, TermInfo},
    schema::IndexRecordOption,
};

use super::{
    filter::Selection,
    scores::{Scores, SegmentScores},
    terms::{Pair, Terms},
};
use crate::index::{Catalog, FIELDS, Segment, Snapshot};

/// How soon repeats of a word stop adding to a score.
const K1: f32 = 1.2;
/// How much a long text is marked down, among long texts. The length of a short one says little,
/// so this is halved where the mean is `HALF_B_WORDS`.
const B: f32 = 0.75;
const HALF_B_WORDS: f32 = 50.0;
/// The share of a document's score that comes from it as a whole.
const WHOLE: f32 = 0.7;
/// What two words count for when they stand as in the query, beyond their own scores.
const PAIR_WEIGHT: f32 = 0.25;

/// Positions are dear to read, so ordinary pairs of words are looked for only in the best documents.
const DOCS_SEARCHED_FOR_PAIRS: usize = 300;

/// A piece, and how often something occurs in it.
type Occurrence = (u32, u32);

pub fn score(snapshot: &Snapshot, selection: &Selection, terms: &Terms) -> Result<Scores> {
    let scorers = selection
        .segments(snapshot)
        .map(|(segment, selected)| Scorer::new(snapshot, segment, selected, terms));
    let mut scorers = scorers.collect::<Result<Vec<_>>>()?;
    let rarities: Vec<f32> = (0..terms.terms.len())
        .map(|term| scorers.iter().flat_map(|it| &it.infos[term]).map(|info| info.doc_freq).sum())
        .map(|count| rarity(count, snapshot.totals.passages))
        .collect();
    let pair_rarity = |pair: &Pair| pair.terms.iter().map(|&term| rarities[term]).sum::<f32>();
    let (identifiers, phrases): (Vec<&Pair>, Vec<&Pair>) =
        terms.pairs.iter().partition(|pair| pair.is_identifier);

    let mut scores = Scores(snapshot.segments.iter().map(|it| SegmentScores::zero(it)).collect());
    for (scorer, scores) in
        scorers.iter_mut().zip(&mut scores.0).filter(|it| it.0.selected.contains(&true))
    {
        for (term, &rarity) in rarities.iter().enumerate() {
            scorer.read_term(term)?;
            scorer.add(rarity, scores);
        }
        let everywhere = 0..scorer.catalog.pieces.len() as u32;
        for pair in &identifiers {
            scorer.read_pair(pair, std::slice::from_ref(&everywhere))?;
            scorer.add(pair_rarity(pair), scores);
        }
        scorer.add_best_pieces(scores);
    }
    if phrases.is_empty() {
        return Ok(scores);
    }

    let mut best = scores.best(snapshot, DOCS_SEARCHED_FOR_PAIRS, false);
    best.sort_unstable_by_key(|address| (address.segment, address.doc));
    for docs in best.chunk_by(|a, b| a.segment == b.segment) {
        let (scorer, scores) = (&mut scorers[docs[0].segment], &mut scores.0[docs[0].segment]);
        let ranges: Vec<Range<u32>> =
            docs.iter().map(|&doc| snapshot.doc(doc).pieces.clone()).collect();
        let best_before: Vec<f32> =
            ranges.iter().map(|pieces| best_piece(scores, pieces)).collect();
        for pair in &phrases {
            scorer.read_pair(pair, &ranges)?;
            scorer.add(PAIR_WEIGHT * pair_rarity(pair), scores);
        }
        for ((address, pieces), before) in docs.iter().zip(&ranges).zip(best_before) {
            scores.docs[address.doc] += (1.0 - WHOLE) * (best_piece(scores, pieces) - before);
        }
    }
    Ok(scores)
}

/// Over the whole index, whatever the filters, and always above zero.
fn rarity(pieces_with_term: u32, passages: f32) -> f32 {
    let count = (pieces_with_term as f32).min(passages);
    (1.0 + (passages - count + 0.5) / (count + 0.5)).ln()
}

fn best_piece(scores: &SegmentScores, pieces: &Range<u32>) -> f32 {
    pieces.clone().map(|piece| scores.pieces[piece as usize]).fold(0.0, f32::max)
}

struct Scorer<'a> {
    catalog: &'a Catalog,
    selected: &'a [bool],
    index: Arc<InvertedIndexReader>,
    /// For each term of the query, where its postings are.
    infos: Vec<Option<TermInfo>>,
    mean_doc_length: f32,
    mean_piece_length: f32,
    /// What was read last, in the selected documents.
    occurrences: Vec<Occurrence>,
}

impl<'a> Scorer<'a> {
    fn new(
        snapshot: &Snapshot,
        segment: &'a Segment,
        selected: &'a [bool],
        terms: &Terms,
    ) -> Result<Self> {
        let index = segment.reader.inverted_index(FIELDS.words)?;
        let info = |term: &String| index.get_term_info(&Term::from_field_text(FIELDS.words, term));
        Ok(Self {
            catalog: &segment.catalog,
            selected,
            infos: terms.terms.iter().map(info).collect::<Result<_, _>>()?,
            index,
            mean_doc_length: snapshot.totals.words / snapshot.totals.docs,
            mean_piece_length: snapshot.totals.words / snapshot.totals.passages,
            occurrences: Vec::new(),
        })
    }

    fn read_term(&mut self, term: usize) -> Result<()> {
        self.occurrences.clear();
        let Some(info) = &self.infos[term] else { return Ok(()) };
        let (pieces, selected) = (&self.catalog.pieces, self.selected);
        let mut blocks =
            self.index.read_block_postings_from_terminfo(info, IndexRecordOption::WithFreqs)?;
        while !blocks.docs().is_empty() {
            let block = blocks.docs().iter().copied().zip(blocks.freqs().iter().copied());
            self.occurrences
                .extend(block.filter(|&(piece, _)| selected[pieces[piece as usize].doc as usize]));
            blocks.advance();
        }
        Ok(())
    }

    /// `within` are ranges of pieces, in order.
    fn read_pair(&mut self, pair: &Pair, within: &[Range<u32>]) -> Result<()> {
        self.occurrences.clear();
        let [Some(first), Some(second)] = pair.terms.map(|term| &self.infos[term]) else {
            return Ok(());
        };
        // Each with the offset that lines its positions up with the other's. The rarer leads.
        let mut sides = [(first, pair.distance), (second, 0)];
        sides.sort_by_key(|(info, _)| info.doc_freq);
        let read = |info| {
            self.index.read_postings_from_terminfo(info, IndexRecordOption::WithFreqsAndPositions)
        };
        let (mut rare, mut common) = (read(sides[0].0)?, read(sides[1].0)?);
        let (mut expected, mut actual) = (Vec::new(), Vec::new());
        for range in within {
            let mut piece = rare.seek(range.start.max(rare.doc()));
            while piece < range.end {
                let is_selected = self.selected[self.catalog.pieces[piece as usize].doc as usize];
                if is_selected && common.seek(piece.max(common.doc())) == piece {
                    rare.positions_with_offset(sides[0].1, &mut expected);
                    common.positions_with_offset(sides[1].1, &mut actual);
                    let count =
                        expected.iter().filter(|it| actual.binary_search(it).is_ok()).count();
                    self.occurrences.extend((count > 0).then_some((piece, count as u32)));
                }
                piece = rare.advance();
            }
        }
        Ok(())
    }

    fn add(&self, weight: f32, scores: &mut SegmentScores) {
        let bm25 = |mean_length: f32| {
            let b = B * mean_length / (mean_length + HALF_B_WORDS);
            let per_word = K1 * b / mean_length;
            move |count: f32, length: f32| {
                weight * (K1 + 1.0) * count / (count + K1 * (1.0 - b) + per_word * length)
            }
        };
        let (of_piece, of_doc) = (bm25(self.mean_piece_length), bm25(self.mean_doc_length));
        let piece = |&(at, _): &Occurrence| &self.catalog.pieces[at as usize];
        for in_doc in self.occurrences.chunk_by(|a, b| piece(a).doc == piece(b).doc) {
            let mut total = 0.0;
            for occurrence in in_doc {
                let count = occurrence.1 as f32 * piece(occurrence).boost;
                scores.pieces[occurrence.0 as usize] += of_piece(count, piece(occurrence).length);
                total += count;
            }
            let first = piece(&in_doc[0]);
            scores.docs[first.doc as usize] += WHOLE * of_doc(total, first.doc_length);
        }
    }

    fn add_best_pieces(&self, scores: &mut SegmentScores) {
        let (mut doc, mut best) = (0, 0.0);
        for (piece, &score) in self.catalog.pieces.iter().zip(&scores.pieces) {
            let before = if piece.doc == doc { best } else { 0.0 };
            (doc, best) = (piece.doc, if score > before { score } else { before });
            scores.docs[doc as usize] += (1.0 - WHOLE) * (best - before);
        }
    }
}
