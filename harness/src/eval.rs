//! Answers a table of conversions, each rounded once from the real value.

use crate::case::numbers::hexadecimal;
use anyhow::{anyhow, bail};
use assay_ir::ScalarType;
use assay_reference::{Conversion, Converted, Rounding};
use csv::StringRecord;
use std::fmt::Write;

const COLUMNS: [&str; 5] = ["src", "dst", "rounding", "saturate", "input"];
const SEPARATORS: [u8; 4] = *b",;\t|";

/// The header may follow a title and notes, in up to this many rows.
const MOST_ROWS_ABOVE_HEADER: usize = 20;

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
    for record in records(table, layout.separator).skip(layout.skipped) {
        let record = record?;
        if record.iter().all(str::is_empty) || header_places(&record) == Some(layout.places) {
            continue;
        }
        let cells = layout.places.map(|place| record.get(place).unwrap_or_default());
        let (conversion, input) = parse_row(cells).map_err(|(column, problem)| {
            let (line, number) = (line_of(table, &record), layout.places[column] + 1);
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

fn records(table: &str, separator: u8) -> impl Iterator<Item = csv::Result<StringRecord>> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true).trim(csv::Trim::All);
    builder.from_reader(table.as_bytes()).into_records()
}

impl Layout {
    /// A header names the columns, in any order. Without one they are the first five.
    fn of(table: &str) -> anyhow::Result<Self> {
        let top = |separator| {
            records(table, separator).map_while(Result::ok).take(MOST_ROWS_ABOVE_HEADER)
        };
        let is_data = |record: &StringRecord| {
            record.get(0).is_some_and(|cell| cell.parse::<ScalarType>().is_ok())
        };
        for separator in SEPARATORS {
            let mut above_data = top(separator).take_while(|record| !is_data(record)).zip(1..);
            if let Some((places, skipped)) =
                above_data.find_map(|(record, row)| Some((header_places(&record)?, row)))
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
        let is_value = |cell: &str| {
            cell.parse::<ScalarType>().is_ok()
                || cell.starts_with(|first: char| first.is_ascii_digit())
        };
        let is_header =
            |record: StringRecord| record.len() >= COLUMNS.len() && !record.iter().any(is_value);
        let skipped = usize::from(top(separator).next().is_some_and(is_header));
        Ok(Self { separator, places: [0, 1, 2, 3, 4], skipped })
    }
}

fn header_places(record: &StringRecord) -> Option<[usize; 5]> {
    let mut places = [0; 5];
    for (place, name) in places.iter_mut().zip(COLUMNS) {
        *place = record.iter().position(|cell| cell.eq_ignore_ascii_case(name))?;
    }
    Some(places)
}

/// The reader's own position may lie in the line break or the blank lines before a record.
fn line_of(table: &str, record: &StringRecord) -> usize {
    let start = record.position().map_or(0, |position| position.byte() as usize);
    let rest = table.get(start..).unwrap_or_default().trim_start_matches(['\r', '\n']);
    1 + table[..table.len() - rest.len()].replace("\r\n", "\n").matches(['\r', '\n']).count()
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
