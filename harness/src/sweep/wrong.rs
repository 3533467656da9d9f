//! Wrong inputs, sorted into kinds and gathered into ranges.

use super::variant::Variant;
use crate::run_folder::StoredRun;
use assay_ir::ScalarType;
use assay_oracle::{case::numbers::hexadecimal, host::files};
use assay_reference::{Conversion, Converted, Rounding, decode_float};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

pub const FILE: &str = "sweep.csv";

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
}

/// What one part of a sweep found. It is kept in the run's journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wrong {
    conversion: String,
    source: ScalarType,
    kinds: BTreeMap<InputClass, Vec<WrongRange>>,
}

impl Wrong {
    pub fn new(variant: &Variant) -> Self {
        Self { conversion: variant.to_string(), source: variant.from, kinds: BTreeMap::new() }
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
    /// `describe` gives the actual and the allowed result.
    pub fn add(
        &mut self,
        kind: InputClass,
        input: u64,
        before: u64,
        describe: impl FnOnce() -> (String, String),
    ) {
        let ranges = self.kinds.entry(kind).or_default();
        if !extend_last(ranges, before, input, 1) {
            let (actual, allowed) = describe();
            ranges.push(WrongRange { first: input, last: input, count: 1, actual, allowed });
        }
    }
}

/// Stretches the last range, if it ends at `before` or there is no room for another.
fn extend_last(ranges: &mut [WrongRange], before: u64, last: u64, count: u64) -> bool {
    let full = ranges.len() >= MOST_RANGES;
    let Some(range) = ranges.last_mut().filter(|range| full || range.last == before) else {
        return false;
    };
    (range.last, range.count) = (last, range.count + count);
    true
}

/// Writes the ranges of a whole run to its folder, and tells how many there are.
pub fn write(run: &StoredRun) -> anyhow::Result<usize> {
    let mut found: BTreeMap<_, Vec<WrongRange>> = BTreeMap::new();
    run.rows(|row| {
        let Some(detail) = row.detail else { return Ok(()) };
        let Wrong { conversion, source, kinds } = serde_json::from_value(detail)?;
        let label = run.manifest.targets.get(row.task.target).map(|target| &target.info.label);
        for (kind, ranges) in kinds {
            found.entry((label, conversion.clone(), kind, source)).or_default().extend(ranges);
        }
        Ok(())
    })?;
    let mut table = csv::Writer::from_writer(Vec::new());
    table.write_record([
        "target",
        "conversion",
        "kind",
        "first",
        "last",
        "wrong",
        "actual",
        "allowed",
    ])?;
    let mut written = 0;
    for ((label, conversion, kind, source), mut ranges) in found {
        ranges.sort_by_key(|range| range.first);
        let mut merged = Vec::new();
        for range in ranges {
            if !extend_last(&mut merged, range.first.wrapping_sub(1), range.last, range.count) {
                merged.push(range);
            }
        }
        written += merged.len();
        for WrongRange { first, last, count, actual, allowed } in merged {
            let [first, last] = [first, last].map(|input| hexadecimal(input, source));
            let label = label.map_or("", String::as_str);
            table.write_record([
                label,
                &conversion,
                kind.name(),
                &first,
                &last,
                &count.to_string(),
                &actual,
                &allowed,
            ])?;
        }
    }
    files::write(&run.path.join(FILE), table.into_inner()?)?;
    Ok(written)
}
