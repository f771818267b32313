//! Timing an action many times.

use std::{fmt, time::Instant};

use anyhow::{Result, ensure};

/// Milliseconds, in rising order.
pub struct Timings(Vec<f64>);

impl Timings {
    /// Runs `action` once for each input.
    pub fn of<I, T>(
        inputs: impl IntoIterator<Item = I>,
        mut action: impl FnMut(I) -> Result<T>,
    ) -> Result<Self> {
        let mut times = Vec::new();
        for input in inputs {
            times.push(timed(|| action(input))?.0 * 1e3);
        }
        Self::from_milliseconds(times)
    }

    pub fn from_milliseconds(mut times: Vec<f64>) -> Result<Self> {
        ensure!(!times.is_empty(), "nothing was timed");
        times.sort_by(f64::total_cmp);
        Ok(Self(times))
    }

    pub fn percentile(&self, percent: usize) -> f64 {
        self.0[(self.0.len() * percent / 100).min(self.0.len() - 1)]
    }

    pub fn median(&self) -> f64 {
        self.percentile(50)
    }
}

/// `p50 / p95`.
impl fmt::Display for Timings {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:.2} / {:.2}", self.median(), self.percentile(95))
    }
}

/// The seconds that `action` took, and its result.
pub fn timed<T>(action: impl FnOnce() -> Result<T>) -> Result<(f64, T)> {
    let began = Instant::now();
    let result = action()?;
    Ok((began.elapsed().as_secs_f64(), result))
}
