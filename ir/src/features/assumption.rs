//! What drivers do and Vulkan does not promise. Real programs rely on it.

use serde::{Deserialize, Serialize};
use std::fmt;

/// Narrows the results that are allowed, for a case that asks for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Assumption {
    InfinitiesSurvive,
    LanesStayTogether,
    PreciseMatrices,
}

impl Assumption {
    pub const ALL: &[Self] =
        &[Self::InfinitiesSurvive, Self::LanesStayTogether, Self::PreciseMatrices];

    /// As `--assume` and a case file spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::InfinitiesSurvive => "infinities-survive",
            Self::LanesStayTogether => "lanes-stay-together",
            Self::PreciseMatrices => "precise-matrices",
        }
    }

    /// What is taken for granted, as a clause.
    pub fn claim(self) -> &'static str {
        match self {
            Self::InfinitiesSurvive => {
                "an infinity behaves as in IEEE 754 unless the module itself asks for NotInf"
            }
            Self::LanesStayTogether => {
                "lanes that take one path stay together, and rejoin at its merge blocks"
            }
            Self::PreciseMatrices => {
                "a cooperative matrix product is as precise as its accumulator"
            }
        }
    }
}

impl fmt::Display for Assumption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
