//! Finds a sheet's separator, its header and the columns that are read.

use crate::table::{self, MOST_ROWS_ABOVE, Row, SEPARATORS};
use anyhow::{bail, ensure};
use assay_ir::ScalarType;

pub const COLUMNS: [&str; 5] = ["src", "dst", "rounding", "saturate", "input"];
pub const EXPECTED: &str = "expected";

pub struct Layout {
    pub separator: u8,
    /// Where each of `COLUMNS` is.
    pub places: [usize; 5],
    pub expected: Option<usize>,
    pub header: Option<Row>,
    /// The header, and the rows above it.
    pub skipped: usize,
}

fn is_type(cell: &str) -> bool {
    cell.parse::<ScalarType>().is_ok()
}

impl Layout {
    /// A header names the columns, in any order. Without one they are the first five.
    pub fn of(text: &[u8]) -> anyhow::Result<Self> {
        let top =
            |separator| table::rows(text, separator).map_while(Result::ok).take(MOST_ROWS_ABOVE);
        let is_data = |row: &Row| is_type(row.cell(0));
        let above_data = || {
            SEPARATORS.into_iter().flat_map(|separator| {
                let rows = top(separator).take_while(|row| !is_data(row)).zip(1..);
                rows.map(move |(row, number)| (separator, row, number))
            })
        };
        for (separator, row, number) in above_data() {
            if let Some(places) = row.places_of(COLUMNS) {
                return Self::under(row, separator, places, number);
            }
        }
        let all = COLUMNS.join(",");
        ensure!(!text.trim_ascii().is_empty(), "it is empty: start it with the line `{all}`");
        let places = [0, 1, 2, 3, 4];
        for (_, row, _) in above_data().filter(|(_, row, _)| !row.is_comment) {
            let found = COLUMNS.map(|name| row.places_of([name]).map(|[place]| place));
            let is_elsewhere =
                found.iter().zip(places).any(|(at, usual)| at.is_some_and(|at| at != usual));
            if let Some(missing) = found.iter().position(Option::is_none)
                && found.iter().any(Option::is_some)
                && (is_elsewhere || row.cells().len() < COLUMNS.len())
            {
                let (line, name) = (row.line(text), COLUMNS[missing]);
                bail!("line {line}: the header has no column `{name}`: it needs {all}");
            }
        }
        let separator =
            SEPARATORS.into_iter().find(|&separator| top(separator).any(|row| is_data(&row)));
        let separator = separator.unwrap_or(b',');
        // A first row with five cells and no value in any is a header in the user's own words.
        let is_value =
            |cell: &str| is_type(cell) || cell.starts_with(|first: char| first.is_ascii_digit());
        match top(separator).next() {
            Some(row) if row.cells().len() >= COLUMNS.len() && !row.cells().any(is_value) => {
                Self::under(row, separator, places, 1)
            }
            _ => Ok(Self { separator, places, expected: None, header: None, skipped: 0 }),
        }
    }

    fn under(
        header: Row,
        separator: u8,
        places: [usize; 5],
        skipped: usize,
    ) -> anyhow::Result<Self> {
        for name in COLUMNS.into_iter().chain([EXPECTED]) {
            let count = header.cells().filter(|cell| cell.eq_ignore_ascii_case(name)).count();
            ensure!(count < 2, "the header has {count} columns `{name}`: rename all but one");
        }
        let expected = header.places_of([EXPECTED]).map(|[place]| place);
        Ok(Self { separator, places, expected, header: Some(header), skipped })
    }

    /// Blank rows, comments and repeats of the header hold none. A row's own id may start with `#`.
    pub fn holds_conversion(&self, row: &Row) -> bool {
        let [src, dst, ..] = self.places;
        let is_remark = row.is_comment
            && (self.places.contains(&0) || !is_type(row.cell(src)) && !is_type(row.cell(dst)));
        !(row.is_blank() || is_remark || row.places_of(COLUMNS) == Some(self.places))
    }

    /// A row's cells, with the user's own ones as they stand. If the header has a blank after each
    /// separator, blanks are only there to lay the sheet out.
    pub fn texts<'a>(&self, row: &'a Row) -> impl Iterator<Item = &'a [u8]> {
        let is_spaced = |header: &Row| header.texts().skip(1).all(|text| text.starts_with(b" "));
        let is_spaced = self.header.as_ref().is_some_and(is_spaced);
        row.texts().zip(row.cells()).enumerate().map(move |(place, (text, cell))| {
            match self.places.contains(&place) || self.expected == Some(place) {
                true => cell.as_bytes(),
                false if is_spaced => text.trim_ascii(),
                false => text,
            }
        })
    }
}
