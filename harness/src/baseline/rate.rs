//! How often cases fail, and whether that has risen by more than chance explains.

use serde::{Deserialize, Serialize};
use std::fmt;

/// A rise must be by this factor, and be less likely than this if nothing changed.
const LEAST_FACTOR: f64 = 3.0;
const SIGNIFICANCE: f64 = 0.001;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rate {
    pub failed: u64,
    pub cases: u64,
}

impl Rate {
    pub fn share(self) -> f64 {
        self.failed as f64 / self.cases.max(1) as f64
    }

    /// The one that rests on more cases.
    pub fn or_surer(self, other: Self) -> Self {
        if other.cases > self.cases { other } else { self }
    }

    pub fn is_sharply_above(self, earlier: Self) -> bool {
        self.failed > 0
            && earlier.cases > 0
            && self.share() >= LEAST_FACTOR * earlier.share()
            && self.chance_beside(earlier) < SIGNIFICANCE
    }

    /// At one rate in both runs, each failure falls into this run with the chance of its share of
    /// all cases. This is the chance that so many or more do: the upper tail of a binomial.
    fn chance_beside(self, earlier: Self) -> f64 {
        let (ours, theirs) = (self.cases as f64, earlier.cases as f64);
        let failures = self.failed as f64 + earlier.failed as f64;
        let mut log_term = failures * (ours / (ours + theirs)).ln();
        let mut chance = log_term.exp();
        for moved in 0..earlier.failed.min(earlier.cases) {
            let moved = moved as f64;
            log_term += ((failures - moved) / (moved + 1.0) * theirs / ours).ln();
            chance += log_term.exp();
        }
        chance
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} cases", self.failed, self.cases)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rate(failed: u64, cases: u64) -> Rate {
        Rate { failed, cases }
    }

    #[test]
    fn the_chance_is_that_of_a_binomial() {
        // 16 or more heads in 18 tosses: (153 + 18 + 1) / 2^18.
        let chance = rate(16, 1500).chance_beside(rate(2, 1500));
        assert!((chance - 172.0 / 262_144.0).abs() < 1e-12, "{chance}");
    }

    #[test]
    fn a_rise_must_be_both_large_and_unlikely() {
        assert!(rate(16, 1500).is_sharply_above(rate(2, 1500)));
        assert!(!rate(8, 1500).is_sharply_above(rate(2, 1500)));
        assert!(!rate(2000, 10_000).is_sharply_above(rate(1000, 10_000)));
        assert!(!rate(50, 1000).is_sharply_above(rate(0, 10)));
    }
}
