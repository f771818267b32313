//! Evidence from around a document: its neighbours, its author and its date.

use foldhash::{HashMap, HashSet};
use jiff::{Timestamp, tz::TimeZone};

use super::{Query, VectorSearch, fuse::Candidate};
use crate::{index::Snapshot, tune};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

pub fn adjust(
    candidates: &mut [Candidate],
    query: &Query,
    snapshot: &Snapshot,
    vectors: Option<&dyn VectorSearch>,
) {
    candidates.sort_by(|a, b| {
        (b.relevance.total_cmp(&a.relevance))
            .then_with(|| snapshot.id(a.address).cmp(snapshot.id(b.address)))
    });
    if !query.is_identifier() {
        if let Some(vectors) = vectors {
            lift_by_similar_documents(candidates, snapshot, vectors);
        }
        lift_by_neighbouring_parts(candidates, snapshot);
    }
    let words: Vec<&str> = words(&query.text).collect();
    lift_named_authors(candidates, &words, snapshot);
    lift_named_months(candidates, &words, snapshot);
}

/// Relevant documents resemble each other, so one among strong hits moves towards their score.
/// None moves down, and none can pass the best hit.
fn lift_by_similar_documents(
    sorted: &mut [Candidate],
    snapshot: &Snapshot,
    vectors: &dyn VectorSearch,
) {
    let (top, nearest, share) =
        (tune("TOP", 50.0) as usize, tune("NEAR", 5.0) as usize, tune("SIM", 0.4));
    let (places, docs): (Vec<_>, Vec<_>) = (sorted.iter().take(top).enumerate())
        .filter(|(_, candidate)| snapshot.doc(candidate.address).item == 0)
        .map(|(at, candidate)| (at, candidate.address))
        .unzip();
    // Only a refinement, so a search goes on without it.
    let vectors = vectors.first_vectors(snapshot, &docs).unwrap_or_default();
    let top: Vec<_> = (places.into_iter().zip(&vectors))
        .filter_map(|(at, vector)| Some((at, vector.as_ref()?.view(), sorted[at].relevance)))
        .collect();
    if top.len() <= 4 * nearest {
        return;
    }
    let down = tune("DOWN", 0.0) > 0.0;
    for &(at, vector, own) in &top {
        let mut others: Vec<(f32, f32)> = (top.iter().filter(|other| other.0 != at))
            .map(|&(_, other, relevance)| (vector.cosine(other), relevance))
            .collect();
        others.select_nth_unstable_by(nearest, |a, b| b.0.total_cmp(&a.0));
        let mean = others[..nearest].iter().map(|other| other.1).sum::<f32>() / nearest as f32;
        sorted[at].relevance += share * if down { mean - own } else { (mean - own).max(0.0) };
    }
}

/// In a conversation the answer follows the question, and a topic spans several turns.
fn lift_by_neighbouring_parts(candidates: &mut [Candidate], snapshot: &Snapshot) {
    let neighbours =
        [(-2, tune("N2", 0.2)), (-1, tune("NP", 0.3)), (1, tune("NN", 0.1)), (2, tune("N2", 0.2))];
    let item_share = tune("ITEM", 0.5);
    let place = |candidate: &Candidate| {
        let doc = snapshot.doc(candidate.address);
        (doc.item != 0).then_some((doc.item, i64::from(doc.ordinal)))
    };
    let (mut parts, mut items) = (HashMap::default(), HashMap::<u64, f32>::default());
    for candidate in candidates.iter() {
        let Some((item, ordinal)) = place(candidate) else { continue };
        parts.insert((item, ordinal), candidate.relevance);
        let best = items.entry(item).or_default();
        *best = best.max(candidate.relevance);
    }
    for candidate in candidates {
        let Some((item, ordinal)) = place(candidate) else { continue };
        let near = neighbours
            .iter()
            .filter_map(|(offset, share)| Some(share * parts.get(&(item, ordinal + offset))?));
        // Divided so that a part with no support keeps its score, and competes fairly with
        // documents that have no parts.
        let lifted = candidate.relevance + near.sum::<f32>() + item_share * items[&item];
        candidate.relevance = lifted / (1.0 + item_share);
    }
}

fn lift_named_authors(candidates: &mut [Candidate], query: &[&str], snapshot: &Snapshot) {
    let query: HashSet<String> = query.iter().map(|word| word.to_lowercase()).collect();
    let factor = tune("AUTHOR", 1.5);
    for candidate in candidates.iter_mut().filter(|it| snapshot.doc(it.address).item != 0) {
        let authors = &snapshot.segments[candidate.address.segment].catalog.authors;
        let author = &authors[snapshot.doc(candidate.address).author as usize];
        // Role names are not people, and initials are not names.
        let is_name = |word: &&str| word.len() > 1 && !["user", "assistant", "the"].contains(word);
        if words(&author.to_lowercase()).filter(is_name).any(|name| query.contains(name)) {
            candidate.relevance *= factor;
        }
    }
}

/// Only for parts of an item: a turn's time says what it is about, and a file's does not.
fn lift_named_months(candidates: &mut [Candidate], query: &[&str], snapshot: &Snapshot) {
    let is_number = |at: usize| query.get(at).is_some_and(|it| it.starts_with(char::is_numeric));
    let month = |(at, word): (usize, &&str)| {
        let month = MONTHS.iter().position(|name| name.eq_ignore_ascii_case(word))?;
        let is_verb = matches!(MONTHS[month], "may" | "march")
            && (at == 0 || word.starts_with(char::is_lowercase))
            && !is_number(at + 1);
        (!is_verb).then_some(month as i8 + 1)
    };
    let months: Vec<i8> = query.iter().enumerate().filter_map(month).collect();
    if months.is_empty() {
        return;
    }
    let years: Vec<i16> = query
        .iter()
        .filter_map(|word| word.parse().ok())
        .filter(|it| (1970..2200).contains(it))
        .collect();
    for candidate in candidates {
        let doc = snapshot.doc(candidate.address);
        let time =
            doc.time.filter(|_| doc.item != 0).and_then(|it| Timestamp::from_second(it).ok());
        let Some(date) = time.map(|time| TimeZone::UTC.to_datetime(time)) else { continue };
        if months.contains(&date.month()) && (years.is_empty() || years.contains(&date.year())) {
            candidate.relevance *= tune("MONTH", 2.0);
        }
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}
