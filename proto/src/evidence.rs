//! What the services and the pages that show evidence must agree on.

use crate::report::{Evidence, EvidenceOrigin, EvidenceState};

pub const MAX_QUOTE_CHARS: usize = 4_000;
pub const MAX_QUOTES_A_CALL: usize = 1_000;

/// How evidence is marked for people.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Badge {
    /// One lower-case word, for a style sheet.
    pub name: &'static str,
    pub label: &'static str,
}

impl Evidence {
    /// The source no longer bears the citation out.
    pub fn is_stale(&self) -> bool {
        matches!(self.state(), EvidenceState::Changed | EvidenceState::Missing)
    }

    /// An agent cannot vouch for itself, so its own words are never marked as verified.
    pub fn badge(&self) -> Badge {
        let (name, label) = match (self.state(), self.origin()) {
            (EvidenceState::Changed, _) => ("changed", "Source changed"),
            (EvidenceState::Missing, _) => ("missing", "Source missing"),
            (EvidenceState::Verified, EvidenceOrigin::Agent) => ("agent", "From an agent"),
            (EvidenceState::Verified, _) => ("verified", "Verified"),
            (EvidenceState::Unchecked | EvidenceState::Unspecified, _) => {
                ("unchecked", "Unchecked")
            }
        };
        Badge { name, label }
    }
}
