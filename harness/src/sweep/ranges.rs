//! `sweep.csv`: the ranges of wrong inputs in a whole run.

use super::{
    variant::Variant,
    wrong::{Bits, InputClass, Wrong, WrongRange, extend_last},
};
use crate::run_folder::StoredRun;
use anyhow::Context;
use assay_oracle::{case::numbers::hexadecimal, host::files, show::number};
use assay_reference::Rounding;
use std::collections::BTreeMap;

pub const FILE: &str = "sweep.csv";

const COLUMNS: [&str; 20] = [
    "target",
    "conversion",
    "kind",
    "first",
    "last",
    "wrong",
    "actual",
    "allowed",
    "environment",
    "src",
    "dst",
    "form",
    "rounding",
    "saturate",
    "first_value",
    "last_value",
    "actual_bits",
    "actual_value",
    "allowed_min",
    "allowed_max",
];

/// Writes them to the run's folder, and tells how many there are.
pub fn write(run: &StoredRun) -> anyhow::Result<usize> {
    let mut found: BTreeMap<_, Vec<WrongRange>> = BTreeMap::new();
    run.rows(|row| {
        let Some(detail) = row.detail else { return Ok(()) };
        let Wrong { conversion, kinds } = serde_json::from_value(detail)?;
        let label = run.manifest.targets.get(row.task.target).map(|target| &target.info.label);
        for (kind, ranges) in kinds {
            found.entry((label, conversion.clone(), kind)).or_default().extend(ranges);
        }
        Ok(())
    })?;
    let named = Variant::everywhere().into_iter().map(|variant| (variant.to_string(), variant));
    let variants = BTreeMap::from_iter(named);
    let mut table = csv::Writer::from_writer(Vec::new());
    table.write_record(COLUMNS)?;
    let mut written = 0;
    for ((label, conversion, kind), mut ranges) in found {
        let unknown = || format!("the run names an unknown conversion, {conversion:?}");
        let variant = variants.get(&conversion).with_context(unknown)?;
        ranges.sort_by_key(|range| range.first);
        let mut merged = Vec::new();
        for range in ranges {
            if !extend_last(&mut merged, range.first.wrapping_sub(1), range.last, range.count) {
                merged.push(range);
            }
        }
        written += merged.len();
        for range in merged {
            table.write_record(cells(label.map_or("", String::as_str), variant, kind, range))?;
        }
    }
    files::write(&run.path.join(FILE), table.into_inner()?)?;
    Ok(written)
}

fn cells(
    label: &str,
    variant: &Variant,
    kind: InputClass,
    range: WrongRange,
) -> [String; COLUMNS.len()] {
    let Variant { environment, from, to, .. } = *variant;
    let result = |show: &dyn Fn(Bits) -> String| range.bits.map(show).unwrap_or_default();
    [
        label.to_owned(),
        variant.to_string(),
        kind.name().to_owned(),
        hexadecimal(range.first, from),
        hexadecimal(range.last, from),
        range.count.to_string(),
        range.actual.clone(),
        range.allowed.clone(),
        environment.to_string(),
        from.to_string(),
        to.to_string(),
        variant.form(),
        variant.rounding.map_or("default", Rounding::name).to_owned(),
        u8::from(variant.saturates).to_string(),
        number(range.first, from),
        number(range.last, from),
        result(&|bits| hexadecimal(bits.actual, to)),
        result(&|bits| number(bits.actual, to)),
        result(&|bits| number(bits.least, to)),
        result(&|bits| number(bits.greatest, to)),
    ]
}
