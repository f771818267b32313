//! A mild preference for newer documents.

use serde::Deserialize;

const SECONDS_PER_DAY: f64 = 86_400.0;

/// The share of a score that rests on age. So little that age only decides between hits of
/// similar relevance, and a clearly better old hit stays on top.
const SHARE: f64 = 0.1;

/// The `[recency]` table of `config.toml`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Recency {
    pub enabled: bool,
    /// Zero or less turns recency off.
    pub half_life_days: f64,
    /// The weight of a very old document, from 0 to 1.
    pub floor: f64,
}

impl Default for Recency {
    fn default() -> Self {
        Self { enabled: true, half_life_days: 14.0, floor: 0.15 }
    }
}

impl Recency {
    /// These settings, unless they or the request turn recency off.
    pub(super) fn applied(self, requested: Option<bool>) -> Option<Self> {
        (requested.unwrap_or(self.enabled) && self.half_life_days > 0.0).then_some(self)
    }

    /// 1 for a new or undated document, falling to the floor. Times are in Unix seconds.
    pub(super) fn weight(&self, time: Option<i64>, now: i64) -> f64 {
        let age_days = now.saturating_sub(time.unwrap_or(now)).max(0) as f64 / SECONDS_PER_DAY;
        self.floor + (1.0 - self.floor) * (-age_days / self.half_life_days).exp2()
    }

    pub(super) fn discount(score: f64, weight: f64) -> f64 {
        score * (1.0 - SHARE * (1.0 - weight))
    }
}
