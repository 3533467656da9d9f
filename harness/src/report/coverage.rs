//! What was tested on a target, as a table of operations against types.

use crate::run_folder::Coverage;
use assay_generate::Availability;
use assay_ir::Op;
use assay_oracle::{
    target::TargetInfo,
    usage::{Usage, Variant},
    verdict::Outputs,
};
use serde::Serialize;
use std::collections::BTreeMap;

pub use assay_generate::usage_types as columns;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Cell {
    /// SPIR-V has the form, and the target does not offer it.
    Unsupported,
    /// The target offers it, and it fed no output.
    NotRun,
    #[serde(untagged)]
    Fed(Outputs),
}

/// An operation, one of its scans, or its conversions from one type.
pub struct TableRow {
    pub op: Op,
    pub variant: Variant,
    /// One for each of [`columns`]. `None` where there is no such form.
    pub cells: Vec<Option<Cell>>,
}

impl TableRow {
    fn new(target: &TargetInfo, coverage: &Coverage, op: Op, variant: Variant) -> Self {
        let cell = |ty| {
            let usage = Usage { op, variant, ty };
            coverage.of(usage).map(Cell::Fed).or_else(|| {
                match Availability::of(usage, &target.features) {
                    Availability::NoSuchForm => None,
                    Availability::Unsupported => Some(Cell::Unsupported),
                    Availability::Offered => Some(Cell::NotRun),
                }
            })
        };
        Self { op, variant, cells: columns().map(cell).collect() }
    }

    pub fn name(&self) -> String {
        match self.variant {
            Variant::Plain => self.op.to_string(),
            Variant::Group(operation) => format!("{} {operation:?}", self.op),
            Variant::From(from) => format!("{} from {from}", self.op),
        }
    }

    fn was_fed(&self) -> bool {
        self.cells.iter().any(|cell| matches!(cell, Some(Cell::Fed(_))))
    }
}

/// Leaves out the rows that no kind of module of the target can hold.
pub fn table(target: &TargetInfo, coverage: &Coverage) -> Vec<TableRow> {
    let rows_of = |&op: &Op| {
        let row = |variant| TableRow::new(target, coverage, op, variant);
        let rows: Vec<_> = assay_generate::variants(op).into_iter().map(row).collect();
        // A run of the first release has only each operation's sums.
        let sums = (!rows.iter().any(TableRow::was_fed)).then(|| row(Variant::Plain));
        sums.filter(TableRow::was_fed).map_or(rows, |sums| vec![sums])
    };
    Op::ALL.iter().flat_map(rows_of).filter(|row| row.cells.iter().any(Option::is_some)).collect()
}

/// What fed outputs and what is unsupported, under the keys of [`Coverage`].
pub fn by_name(
    target: &TargetInfo,
    coverage: &Coverage,
) -> BTreeMap<String, BTreeMap<String, Cell>> {
    let mut named: BTreeMap<String, BTreeMap<_, _>> = BTreeMap::new();
    for TableRow { op, variant, cells } in table(target, coverage) {
        for (ty, _) in columns().zip(cells).filter(|(_, cell)| *cell == Some(Cell::Unsupported)) {
            let key = Usage { op, variant, ty }.key();
            named.entry(op.to_string()).or_default().insert(key, Cell::Unsupported);
        }
    }
    for (op, fed) in &coverage.0 {
        for (key, &outputs) in fed.iter().filter(|(_, outputs)| outputs.total() > 0) {
            named.entry(op.clone()).or_default().insert(key.clone(), Cell::Fed(outputs));
        }
    }
    named
}
