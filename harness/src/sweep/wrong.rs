//! Wrong inputs, sorted into kinds and gathered into ranges.

use super::variant::Variant;
use assay_ir::ScalarType;
use assay_oracle::show::show;
use assay_reference::{Conversion, Converted, Rounding, Scalar, decode_float};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// For one kind of one conversion. Wrong inputs past the last range stretch it.
const MOST_RANGES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum InputClass {
    Nan,
    Infinity,
    Zero,
    Subnormal,
    OutOfRange,
    /// The result is below the normal range.
    Underflow,
    Inexact,
    Exact,
}

impl InputClass {
    pub fn of(variant: &Variant, input: u64) -> Self {
        let is_small = |format: assay_ir::FloatFormat, bits: u64| {
            bits & (ScalarType::Float(format).mask() >> 1) < 1 << format.fraction_bits()
        };
        if let ScalarType::Float(format) = variant.from {
            match decode_float(format, input) {
                value if value.is_nan() => return Self::Nan,
                value if value.is_infinite() => return Self::Infinity,
                0.0 => return Self::Zero,
                _ if is_small(format, input) => return Self::Subnormal,
                _ => {}
            }
        }
        let convert =
            |rounding, saturates| Conversion { saturates, ..variant.ieee(rounding) }.apply(input);
        let [down, up] = [Rounding::Down, Rounding::Up].map(|rounding| convert(rounding, false));
        match (variant.ieee(Rounding::TowardZero).to, convert(Rounding::TowardZero, true)) {
            _ if down != convert(Rounding::Down, true) || up != convert(Rounding::Up, true) => {
                Self::OutOfRange
            }
            (ScalarType::Float(format), Converted::Bits(bits))
                if is_small(format, bits) && input != 0 =>
            {
                Self::Underflow
            }
            _ if down == up => Self::Exact,
            _ => Self::Inexact,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Nan => "nan",
            Self::Infinity => "infinity",
            Self::Zero => "zero",
            Self::Subnormal => "subnormal",
            Self::OutOfRange => "out-of-range",
            Self::Underflow => "underflow",
            Self::Inexact => "inexact",
            Self::Exact => "exact",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WrongRange {
    pub first: u64,
    pub last: u64,
    /// How many inputs in it are wrong.
    pub count: u64,
    /// What the target gave for `first`, and what is allowed there.
    pub actual: String,
    pub allowed: String,
    /// Runs of the first release have none.
    #[serde(default)]
    pub bits: Option<Bits>,
}

/// The same as values of the destination.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bits {
    pub actual: u64,
    /// Of those allowed. A NaN only if nothing else is.
    pub least: u64,
    pub greatest: u64,
}

impl WrongRange {
    /// One input alone.
    pub fn of(variant: &Variant, input: u64, actual: u64, allowed: Option<Scalar>) -> Self {
        let (ty, to) = (variant.shown(), variant.to);
        let bits = allowed.and_then(|allowed| {
            let ranges = allowed.allowed(ty).into_iter().next()?.ranges;
            let ends = ranges.iter().flat_map(|range| [*range.start(), *range.end()]);
            let mut ends = Vec::from_iter(ends.map(|bits| bits & to.mask()));
            // An integer has one allowed result.
            if let ScalarType::Float(format) = to {
                let value = |bits: &u64| decode_float(format, *bits);
                if ends.iter().any(|bits| !value(bits).is_nan()) {
                    ends.retain(|bits| !value(bits).is_nan());
                }
                ends.sort_by(|a, b| value(a).total_cmp(&value(b)));
            }
            Some(Bits {
                actual: actual & to.mask(),
                least: *ends.first()?,
                greatest: *ends.last()?,
            })
        });
        let allowed = allowed.map(|allowed| allowed.describe(ty)).unwrap_or_default();
        Self { first: input, last: input, count: 1, actual: show(actual, ty), allowed, bits }
    }
}

/// What one part of a sweep found. It is kept in the run's journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wrong {
    pub conversion: String,
    pub kinds: BTreeMap<InputClass, Vec<WrongRange>>,
}

impl Wrong {
    pub fn new(variant: &Variant) -> Self {
        Self { conversion: variant.to_string(), kinds: BTreeMap::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.kinds.is_empty()
    }

    pub fn count(&self) -> u64 {
        self.kinds.values().flatten().map(|range| range.count).sum()
    }

    pub fn kinds(&self) -> impl Iterator<Item = (InputClass, &[WrongRange])> {
        self.kinds.iter().map(|(&kind, ranges)| (kind, &ranges[..]))
    }

    /// Inputs come in rising order. `before` is the one that was tried before `input`, and
    /// `alone` gives its range, should it start one.
    pub fn add(
        &mut self,
        kind: InputClass,
        input: u64,
        before: u64,
        alone: impl FnOnce() -> WrongRange,
    ) {
        let ranges = self.kinds.entry(kind).or_default();
        if !extend_last(ranges, before, input, 1) {
            ranges.push(alone());
        }
    }
}

/// Stretches the last range, if it ends at `before` or there is no room for another.
pub fn extend_last(ranges: &mut [WrongRange], before: u64, last: u64, count: u64) -> bool {
    let full = ranges.len() >= MOST_RANGES;
    let Some(range) = ranges.last_mut().filter(|range| full || range.last == before) else {
        return false;
    };
    (range.last, range.count) = (last, range.count + count);
    true
}
