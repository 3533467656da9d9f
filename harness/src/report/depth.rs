//! How deeply a user's file was tested, in words.

use super::tally::counted;
use crate::run_folder::Row;
use assay_oracle::verdict::Verdict;

/// A pass is thin below this share of the instructions, or of the outputs.
const THIN_PERCENT: u64 = 50;
/// Likewise with no more outputs checked than this.
const THIN_OUTPUTS: u64 = 4;

/// Why a pass says little, if it does.
pub fn thinness(row: &Row) -> Option<String> {
    let (checked, total) = (row.outputs.checked(), row.outputs.total());
    if row.verdict != Verdict::Pass || row.executed.total == 0 {
        None
    } else if row.executed.percent() < THIN_PERCENT {
        Some("most of the module never ran".into())
    } else if checked * 100 < total * THIN_PERCENT {
        Some("most of the outputs are unchecked".into())
    } else {
        (checked <= THIN_OUTPUTS).then(|| format!("it rests on {}", counted(checked, "output")))
    }
}

/// No lines for a file that never ran.
pub fn lines(row: &Row) -> impl Iterator<Item = String> {
    let ran = (row.executed.total > 0).then(|| {
        format!(
            "{}% of {} ran, and {} of {} checked",
            row.executed.percent(),
            counted(row.executed.total, "instruction"),
            row.outputs.checked(),
            counted(row.outputs.total(), "output")
                + if row.outputs.checked() == 1 { " was" } else { " were" },
        )
    });
    ran.into_iter().chain(thinness(row).map(|why| format!("warning: a thin pass: {why}")))
}
