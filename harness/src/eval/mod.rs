//! Answers a sheet of conversions, each rounded once from the real value, and gives the sheet back.

mod decimal;
mod layout;
mod number;
mod sheet;

pub use sheet::{Entry, Sheet, numeric_type};

use crate::{report::counted, sweep::Answer};
use assay_oracle::{case::numbers::hexadecimal, show};
use assay_reference::Converted;
use layout::{COLUMNS, EXPECTED};

/// Only a sheet that we have answered before has this column.
const RESULT_VALUE: &str = "result_value";
const RESULT_COLUMNS: [&str; 4] = ["result", RESULT_VALUE, "input_bits", "input_value"];
const EXPECTED_COLUMN: &str = "as_expected";
const TARGET_COLUMNS: [&str; 6] = [
    "target_verdict",
    "target_result",
    "target_value",
    "target_allowed",
    "target_form",
    "target_reason",
];

/// Of the rows that fail in one way. The table has them all.
const ROWS_TOLD: usize = 5;

impl Sheet {
    /// The sheet as CSV, with our columns after its own. `answers` has one for each entry.
    pub fn answered(&self, answers: Option<&[Answer]>) -> anyhow::Result<Vec<u8>> {
        let mut header = self.header();
        let mut names = RESULT_COLUMNS.to_vec();
        names.extend(self.layout.expected.map(|_| EXPECTED_COLUMN));
        names.extend(answers.iter().flat_map(|_| TARGET_COLUMNS));
        let (own_width, places) = (header.len(), self.place(&names, &mut header));
        let mut table = csv::Writer::from_writer(Vec::new());
        table.write_record(&header)?;
        for (index, entry) in self.entries.iter().enumerate() {
            let mut added = Vec::from(entry.result_cells());
            added.extend(self.layout.expected.map(|_| entry.expected_cell().to_owned()));
            added.extend(answers.iter().flat_map(|all| entry.target_cells(&all[index])));
            let mut cells = Vec::from_iter(self.layout.texts(&entry.row).take(own_width));
            cells.resize(header.len(), b"");
            for (&place, text) in places.iter().zip(&added) {
                cells[place] = text.as_bytes();
            }
            table.write_record(cells)?;
        }
        Ok(table.into_inner()?)
    }

    /// A name, which may be empty, for each column up to the last that holds anything.
    fn header(&self) -> Vec<Vec<u8>> {
        let rows = self.entries.iter().map(|entry| &entry.row).chain(&self.layout.header);
        let filled = rows.filter_map(|row| row.cells().rposition(|cell| !cell.is_empty())).max();
        let mut header: Vec<_> = match &self.layout.header {
            Some(row) => self.layout.texts(row).map(|text| text.trim_ascii().to_vec()).collect(),
            None => COLUMNS.map(Vec::from).into(),
        };
        header.resize(filled.map_or(0, |last| last + 1).max(COLUMNS.len()), Vec::new());
        header
    }

    /// Where each of our columns goes. Those of an earlier answer, and empty ones of their names,
    /// are filled again. Where a name is the user's own, all of ours get a number.
    fn place(&self, names: &[&str], header: &mut Vec<Vec<u8>>) -> Vec<usize> {
        let find = |header: &[Vec<u8>], name: &str, suffix: &str| {
            let name = format!("{name}{suffix}");
            header.iter().position(|own| own.eq_ignore_ascii_case(name.as_bytes()))
        };
        let is_empty = |place| self.entries.iter().all(|entry| entry.row.cell(place).is_empty());
        let is_free = |suffix: &String| {
            find(header, RESULT_VALUE, suffix).is_some()
                || names.iter().all(|name| find(header, name, suffix).is_none_or(is_empty))
        };
        let numbered = (2..).map(|number| format!("_{number}"));
        let suffix = [String::new()].into_iter().chain(numbered).find(is_free).unwrap_or_default();
        let place = |name: &&str| {
            find(header, name, &suffix).unwrap_or_else(|| {
                header.push(format!("{name}{suffix}").into());
                header.len() - 1
            })
        };
        names.iter().map(place).collect()
    }

    /// What a reader of the table could overlook.
    pub fn notes(&self) -> Vec<String> {
        let mut rounded = self.entries.iter().filter(|entry| entry.input.is_rounded);
        let rounding = rounded.next().map(|first| {
            format!(
                "rounded {} to the nearest value of `src`, first on line {}: see `input_value`",
                counted(1 + rounded.count() as u64, "input"),
                self.line_of(first)
            )
        });
        let mut names = self.layout.header.iter().flat_map(|header| header.cells());
        let like_expected = names.find(|name| name.to_lowercase().contains("expect"));
        let unread = like_expected.filter(|_| self.layout.expected.is_none()).map(|name| {
            format!(
                "the column {} is not checked, unless it is named `{EXPECTED}`",
                show::quote(name)
            )
        });
        rounding.into_iter().chain(unread).collect()
    }

    /// A few lines on the rows whose `expected` is not the result. None if all are.
    pub fn differences(&self) -> Vec<String> {
        let place = self.layout.expected.unwrap_or_default();
        let wrong = self.entries.iter().filter(|entry| entry.is_as_expected == Some(false));
        let mut lines = Vec::from_iter(wrong.clone().take(ROWS_TOLD).map(|entry| {
            let result = match entry.result {
                Converted::Bits(bits) => show::show(bits, entry.conversion.to),
                _ => entry.result_cells()[0].clone(),
            };
            let (line, expected) = (self.line_of(entry), entry.row.cell(place));
            format!("line {line}: the result is {result}, and `{EXPECTED}` is {expected}")
        }));
        if let count @ 1.. = wrong.count() {
            let all = counted(self.entries.len() as u64, "row");
            lines.push(format!("`{EXPECTED}` differs in {count} of {all}"));
        }
        lines
    }

    /// A line for each of the first few rows that a target fails.
    pub fn failures(&self, answers: &[Answer]) -> Vec<String> {
        let failed = self.entries.iter().zip(answers).filter(|(_, it)| it.verdict.is_finding());
        let line = |(entry, answer): (_, &Answer)| {
            format!("line {}: {}: {}", self.line_of(entry), answer.form, answer.reason)
        };
        failed.take(ROWS_TOLD).map(line).collect()
    }
}

impl Entry {
    fn result_cells(&self) -> [String; 4] {
        let (input, from, to) = (self.input.bits, self.conversion.from, self.conversion.to);
        let (bits, value) = match self.result {
            Converted::Bits(bits) => (hexadecimal(bits, to), show::number(bits, to)),
            Converted::Nan => ("nan".into(), f64::NAN.to_string()),
            Converted::Undefined => ("undef".into(), "undef".into()),
        };
        [bits, value, hexadecimal(input, from), show::number(input, from)]
    }

    fn expected_cell(&self) -> &'static str {
        self.is_as_expected.map_or("", |is_so| if is_so { "yes" } else { "no" })
    }

    fn target_cells(&self, answer: &Answer) -> [String; 6] {
        let shown = |show: fn(u64, _) -> String| {
            answer.actual.map(|bits| show(bits, self.conversion.to)).unwrap_or_default()
        };
        [
            answer.verdict.to_string(),
            shown(hexadecimal),
            shown(show::number),
            answer.allowed.clone(),
            answer.form.clone(),
            answer.reason.clone(),
        ]
    }
}
