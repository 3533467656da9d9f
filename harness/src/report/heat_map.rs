//! The coverage table as the page draws it.

use super::{
    coverage::{self, Cell, TableRow},
    digest::Digest,
};
use assay_ir::Family;
use assay_oracle::verdict::Outputs;
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Serialize)]
pub struct HeatMap {
    target: usize,
    label: String,
    families: Vec<FamilyMap>,
}

#[derive(Serialize)]
struct FamilyMap {
    /// The sum of the operations, named after their family.
    total: MapRow,
    /// How many of them fed a checked output.
    checked: usize,
    operations: Vec<MapRow>,
}

#[derive(Serialize)]
struct MapRow {
    name: String,
    cells: Vec<Option<MapCell>>,
}

#[derive(Serialize)]
struct MapCell {
    /// A letter for how most of the checked outputs were checked, and a depth for their number.
    class: String,
    title: String,
}

pub fn heat_map(digest: &Digest, target: usize) -> HeatMap {
    let info = &digest.run.manifest.targets[target].info;
    let mut families: BTreeMap<Family, Vec<TableRow>> = BTreeMap::new();
    for row in coverage::table(info, &digest.targets[target].totals.coverage) {
        families.entry(row.op.row().family).or_default().push(row);
    }
    let families = families.iter().map(|(&family, rows)| family_map(family, rows)).collect();
    HeatMap { target, label: info.label.clone(), families }
}

fn family_map(family: Family, rows: &[TableRow]) -> FamilyMap {
    let column = |index: usize| rows.iter().filter_map(|row| row.cells[index]).reduce(sum);
    let totals: Vec<_> = (0..coverage::columns().count()).map(column).collect();
    let is_checked =
        |cell: &Option<Cell>| matches!(cell, Some(Cell::Fed(outputs)) if outputs.checked() > 0);
    FamilyMap {
        total: map_row(format!("{family:?}"), &totals),
        checked: rows.iter().filter(|row| row.cells.iter().any(is_checked)).count(),
        operations: rows.iter().map(|row| map_row(row.name(), &row.cells)).collect(),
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
    MapRow {
        name,
        cells: cells
            .iter()
            .map(|cell| cell.filter(|&cell| cell != Cell::NotRun).map(map_cell))
            .collect(),
    }
}

fn map_cell(cell: Cell) -> MapCell {
    let Cell::Fed(Outputs { exact, bounded, unchecked }) = cell else {
        return MapCell { class: "x".to_owned(), title: String::new() };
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
    MapCell { class: format!("{letter} d{depth}"), title: parts.join(", ") }
}
