//! Answers a table of conversions, each rounded once from the real value.

use crate::table::{self, MOST_ROWS_ABOVE, Row, SEPARATORS};
use anyhow::{Context, anyhow, bail};
use assay_ir::ScalarType;
use assay_oracle::case::numbers::hexadecimal;
use assay_reference::{Conversion, Converted, Rounding};
use std::fmt::Write;

const COLUMNS: [&str; 5] = ["src", "dst", "rounding", "saturate", "input"];

/// How a table is laid out.
struct Layout {
    separator: u8,
    /// Where each of `COLUMNS` is.
    places: [usize; 5],
    /// The header, and the rows above it.
    skipped: usize,
}

/// The index into `COLUMNS` of a bad cell, and what is wrong with it.
type BadCell = (usize, String);

/// The five columns of every row, and `result`. An error starts with its line and column.
pub fn answer(table: &str) -> anyhow::Result<String> {
    let layout = Layout::of(table)?;
    let mut answers = format!("{},result\n", COLUMNS.join(","));
    let text = table.as_bytes();
    for row in table::rows(text, layout.separator).skip(layout.skipped) {
        let row = row?;
        let is_remark = row.is_comment && !is_type(row.cell(layout.places[0]));
        if row.is_blank() || is_remark || row.places_of(COLUMNS) == Some(layout.places) {
            continue;
        }
        row.check_quotes(text).with_context(|| format!("line {}", row.line(text)))?;
        let cells = layout.places.map(|place| row.cell(place));
        let (conversion, input) = parse_row(cells).map_err(|(column, problem)| {
            let (line, number) = (row.line(text), layout.places[column] + 1);
            anyhow!("line {line}, column {number} ({}): {problem}", COLUMNS[column])
        })?;
        let Conversion { from, to, rounding, saturates } = conversion;
        let result = match conversion.apply(input) {
            Converted::Bits(bits) => hexadecimal(bits, to),
            Converted::Nan => "nan".into(),
            Converted::Undefined => "undef".into(),
        };
        let (rounding, saturates, input) =
            (rounding.name(), u8::from(saturates), hexadecimal(input, from));
        writeln!(answers, "{from},{to},{rounding},{saturates},{input},{result}")?;
    }
    Ok(answers)
}

fn is_type(cell: &str) -> bool {
    cell.parse::<ScalarType>().is_ok()
}

impl Layout {
    /// A header names the columns, in any order. Without one they are the first five.
    fn of(table: &str) -> anyhow::Result<Self> {
        let top = |separator| {
            table::rows(table.as_bytes(), separator).map_while(Result::ok).take(MOST_ROWS_ABOVE)
        };
        let is_data = |record: &Row| is_type(record.cell(0));
        for separator in SEPARATORS {
            let mut above_data = top(separator).take_while(|record| !is_data(record)).zip(1..);
            if let Some((places, skipped)) =
                above_data.find_map(|(record, row)| Some((record.places_of(COLUMNS)?, row)))
            {
                return Ok(Self { separator, places, skipped });
            }
        }
        if table.trim().is_empty() {
            bail!("it is empty: start it with the line `{}`", COLUMNS.join(","));
        }
        let separator =
            SEPARATORS.into_iter().find(|&separator| top(separator).any(|record| is_data(&record)));
        let separator = separator.unwrap_or(b',');
        // A first row with five cells and no value in any is a header in the user's own words.
        let is_value =
            |cell: &str| is_type(cell) || cell.starts_with(|first: char| first.is_ascii_digit());
        let is_header =
            |record: Row| record.cells().len() >= COLUMNS.len() && !record.cells().any(is_value);
        let skipped = usize::from(top(separator).next().is_some_and(is_header));
        Ok(Self { separator, places: [0, 1, 2, 3, 4], skipped })
    }
}

fn parse_row(cells: [&str; 5]) -> Result<(Conversion, u64), BadCell> {
    fn cell<T>(
        cells: [&str; 5],
        column: usize,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<T, BadCell> {
        match cells[column] {
            "" => Err((column, "the cell is empty or missing".into())),
            text => parse(text).map_err(|problem| (column, problem)),
        }
    }
    let (from, to) = (cell(cells, 0, numeric_type)?, cell(cells, 1, numeric_type)?);
    let rounding = cell(cells, 2, rounding)?;
    let saturates = cell(cells, 3, |text| saturates(text, to))?;
    Ok((Conversion { from, to, rounding, saturates }, cell(cells, 4, |text| input(text, from))?))
}

pub(crate) fn numeric_type(text: &str) -> Result<ScalarType, String> {
    match text.parse()? {
        ScalarType::Bool => Err("a Boolean cannot be converted".into()),
        ty => Ok(ty),
    }
}

fn rounding(text: &str) -> Result<Rounding, String> {
    let found = Rounding::ALL.into_iter().find(|mode| mode.name().eq_ignore_ascii_case(text));
    found.ok_or_else(|| format!("{text:?} is not a rounding mode: use rte, rtz, rtp or rtn"))
}

fn saturates(text: &str, to: ScalarType) -> Result<bool, String> {
    let saturates = match text.to_ascii_lowercase().replace(',', ".").as_str() {
        "true" => true,
        "false" => false,
        number => match number.parse() {
            Ok(1.0) => true,
            Ok(0.0) => false,
            _ => return Err(format!("{text:?} is neither 0 nor 1")),
        },
    };
    if saturates && matches!(to, ScalarType::Float(format) if format.bits() > 8) {
        return Err(format!("only integers, e4m3 and e5m2 saturate, and {to} does not"));
    }
    Ok(saturates)
}

fn input(text: &str, from: ScalarType) -> Result<u64, String> {
    let digits = text.strip_prefix("0x").or_else(|| text.strip_prefix("0X"));
    let Some(digits) = digits.filter(|digits| {
        !digits.is_empty() && digits.bytes().all(|digit| digit.is_ascii_hexdigit())
    }) else {
        return Err(format!(
            "{text:?} is not a bit pattern: write 0x and hexadecimal digits, as in {}",
            hexadecimal(0x3c, from)
        ));
    };
    let bits = u64::from_str_radix(digits, 16).ok().filter(|&bits| bits <= from.mask());
    bits.ok_or_else(|| format!("{text} does not fit the {} bits of {from}", from.bits()))
}
