//! The coverage table as the page draws it.

use super::{
    coverage::{self, Cell, TableRow},
    digest::Digest,
};
use assay_ir::Family;
use assay_oracle::verdict::Outputs;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Serialize)]
pub struct HeatMap {
    label: String,
    /// How many of its operations fed a checked output.
    checked: usize,
    operations: usize,
    families: Vec<FamilyMap>,
}

#[derive(Serialize)]
struct FamilyMap {
    /// The sum of the operations, named after their family.
    total: MapRow,
    /// How many of them fed a checked output.
    checked: usize,
    operations: usize,
    /// A scan, and a conversion from each type, has its own.
    rows: Vec<MapRow>,
}

#[derive(Serialize)]
struct MapRow {
    name: String,
    /// `None` where there is no such form.
    cells: Vec<Option<MapCell>>,
}

#[derive(Default, Serialize)]
struct MapCell {
    /// A letter for how most of the checked outputs were checked, and a depth for their number.
    class: String,
    /// Of the checked outputs, in a few characters.
    count: String,
    title: String,
}

pub fn heat_map(digest: &Digest, target: usize) -> HeatMap {
    let info = &digest.run.manifest.targets[target].info;
    let mut families: BTreeMap<Family, Vec<TableRow>> = BTreeMap::new();
    for row in coverage::table(info, &digest.targets[target].totals.coverage) {
        families.entry(row.op.row().family).or_default().push(row);
    }
    let families: Vec<_> =
        families.iter().map(|(&family, rows)| family_map(family, rows)).collect();
    HeatMap {
        label: info.label.clone(),
        checked: families.iter().map(|family| family.checked).sum(),
        operations: families.iter().map(|family| family.operations).sum(),
        families,
    }
}

fn family_map(family: Family, rows: &[TableRow]) -> FamilyMap {
    let column = |index: usize| rows.iter().filter_map(|row| row.cells[index]).reduce(sum);
    let totals: Vec<_> = (0..coverage::columns().count()).map(column).collect();
    let is_checked =
        |cell: &Option<Cell>| matches!(cell, Some(Cell::Fed(outputs)) if outputs.checked() > 0);
    let checked = rows.iter().filter(|row| row.cells.iter().any(is_checked));
    FamilyMap {
        total: map_row(format!("{family:?}"), &totals),
        checked: BTreeSet::from_iter(checked.map(|row| row.op)).len(),
        operations: BTreeSet::from_iter(rows.iter().map(|row| row.op)).len(),
        rows: rows.iter().map(|row| map_row(row.name(), &row.cells)).collect(),
    }
}

fn sum(a: Cell, b: Cell) -> Cell {
    match (a, b) {
        (Cell::Fed(mut a), Cell::Fed(b)) => {
            a += b;
            Cell::Fed(a)
        }
        (Cell::Unsupported, other) | (other, Cell::Unsupported) => other,
        (Cell::NotRun, other) | (other, Cell::NotRun) => other,
    }
}

fn map_row(name: String, cells: &[Option<Cell>]) -> MapRow {
    MapRow { name, cells: cells.iter().map(|cell| cell.map(map_cell)).collect() }
}

fn map_cell(cell: Cell) -> MapCell {
    let empty = |class: &str| MapCell { class: class.to_owned(), ..MapCell::default() };
    let Outputs { exact, bounded, unchecked } = match cell {
        Cell::Unsupported => return empty("x"),
        Cell::NotRun => return empty("n"),
        Cell::Fed(outputs) => outputs,
    };
    let kinds = [(exact, 'e', "exact"), (bounded, 'b', "bounded"), (unchecked, 'u', "unchecked")];
    let present = || kinds.iter().filter(|(count, ..)| *count > 0);

    let (count, letter, _) =
        if exact + bounded == 0 { kinds[2] } else { kinds[usize::from(bounded > exact)] };
    let depth = match count {
        ..100 => 1,
        100..10_000 => 2,
        _ => 3,
    };
    let parts: Vec<_> = present().map(|(count, _, word)| format!("{count} {word}")).collect();
    MapCell {
        class: format!("{letter} d{depth}"),
        count: abbreviated(exact + bounded),
        title: parts.join(", "),
    }
}

/// At most four characters, rounded down.
fn abbreviated(count: u64) -> String {
    let thousands = count.checked_ilog(1000).unwrap_or(0);
    let suffix = ["", "k", "M", "G", "T", "P", "E"][thousands as usize];
    format!("{}{suffix}", count / 1000u64.pow(thousands))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_count_fits_its_cell() {
        let counts = [0, 999, 1999, 999_999, 1_000_000, u64::MAX].map(super::abbreviated);
        assert_eq!(counts, ["0", "999", "1k", "999k", "1M", "18E"]);
    }
}
