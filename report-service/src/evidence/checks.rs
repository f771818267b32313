//! The outcome of checking some quotes, and how much of it a caller may know.

use std::collections::BTreeMap;

use dossier_proto::{
    Caller, Error, Result, Scope,
    evidence::MAX_QUOTE_CHARS,
    report::{Citation, Evidence, EvidenceOrigin, EvidenceState},
    search::{QuoteCheck, QuoteState},
};
use prost_types::Timestamp;
use sqlx::AnyConnection;

use crate::store::evidence::{self, Learned, quote_key};

/// Ids that show a source to be public, even before search has said so.
const PUBLIC_PREFIXES: [&str; 3] = ["docs:", "clip:", "report:"];

#[derive(Default)]
pub struct Checks {
    /// By the quote's key, each with whether it differs from what is stored.
    learned: BTreeMap<String, (Learned, bool)>,
    /// Why search did not answer.
    pub failure: Option<Error>,
}

/// Only an import can bring a quote that is too long. Its document is still looked for.
pub(super) fn checkable(quote: &str) -> &str {
    if quote.chars().count() > MAX_QUOTE_CHARS { "" } else { quote }
}

impl Checks {
    /// `found` is `None` if search did not answer.
    pub(super) fn add(
        &mut self,
        key: String,
        known: Option<Learned>,
        found: Option<QuoteCheck>,
        checked_at: Option<Timestamp>,
    ) {
        let mut known = known.unwrap_or_default();
        let Some(found) = found else {
            // That a quote once held says nothing of today. That it failed still does.
            if !known.evidence.is_stale() {
                known.evidence.set_state(EvidenceState::Unchecked);
            }
            self.learned.insert(key, (known, false));
            return;
        };
        let now = updated(known.clone(), found, checked_at);
        let essence = |Learned { evidence: it, fingerprint }: &Learned| {
            (it.state, it.origin, it.source.clone(), it.moved_to.clone(), *fingerprint)
        };
        let is_news = essence(&now) != essence(&known);
        self.learned.insert(key, (now, is_news));
    }

    pub(super) fn has_news(&self) -> bool {
        self.learned.values().any(|(_, is_news)| *is_news)
    }

    pub async fn record(&self, connection: &mut AnyConnection) -> Result<()> {
        let news = self.learned.iter().filter(|(_, (_, is_news))| *is_news);
        evidence::record(connection, news.map(|(key, (it, _))| (key, it)).collect()).await
    }

    /// For a citation that is being read. To a caller who may not see its source, it is unchecked.
    pub fn evidence(&self, citation: &Citation, caller: &Caller) -> Option<Evidence> {
        if citation.doc_id.is_empty() && citation.quote.is_empty() {
            return None;
        }
        let visible = self.of(citation).filter(|evidence| caller.may_see(&evidence.source));
        let mut evidence = visible.cloned().unwrap_or_else(unchecked);
        if evidence.source.is_empty() {
            let id = &citation.doc_id;
            evidence.is_private =
                !id.is_empty() && !PUBLIC_PREFIXES.iter().any(|prefix| id.starts_with(prefix));
        }
        Some(evidence)
    }

    /// For a citation that is being written. A document that the caller may not see does not exist.
    pub fn verdict(&self, citation: &Citation, caller: &Caller) -> Evidence {
        match self.of(citation).filter(|_| self.failure.is_none() && caller.may(Scope::Read)) {
            Some(evidence) if caller.may_see(&evidence.source) => evidence.clone(),
            Some(_) => Evidence { state: EvidenceState::Missing.into(), ..Evidence::default() },
            None => unchecked(),
        }
    }

    fn of(&self, citation: &Citation) -> Option<&Evidence> {
        self.learned.get(&quote_key(citation)).map(|(learned, _)| &learned.evidence)
    }
}

fn unchecked() -> Evidence {
    Evidence { state: EvidenceState::Unchecked.into(), ..Evidence::default() }
}

fn updated(mut known: Learned, found: QuoteCheck, checked_at: Option<Timestamp>) -> Learned {
    let state = match found.state() {
        QuoteState::Found => EvidenceState::Verified,
        QuoteState::Absent => EvidenceState::Changed,
        QuoteState::Unspecified => EvidenceState::Unchecked,
        QuoteState::NoDocument => {
            // The rest is kept, to know the file if it turns up under another name.
            known.evidence.set_state(EvidenceState::Missing);
            known.evidence.checked_at = checked_at;
            return known;
        }
    };
    let origin = match (known.evidence.origin(), found.by_agent) {
        (was, _) if was != EvidenceOrigin::Unspecified && state == EvidenceState::Changed => was,
        (_, true) => EvidenceOrigin::Agent,
        (_, false) => EvidenceOrigin::Source,
    };
    let passage = found.passage.unwrap_or_default();
    let evidence = Evidence {
        state: state.into(),
        checked_at,
        origin: origin.into(),
        current_text: passage.text,
        moved_to: found.moved_to,
        source: found.source,
        is_private: found.is_private,
        title: found.title,
        start_line: passage.start_line,
        end_line: passage.end_line,
    };
    Learned { evidence, fingerprint: found.fingerprint }
}
