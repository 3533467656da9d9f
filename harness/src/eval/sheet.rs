//! Reads a sheet's rows as conversions, and keeps their text.

use super::{
    layout::{COLUMNS, EXPECTED, Layout},
    number::{self, DecimalMark, Input},
};
use crate::table::{self, Row};
use anyhow::{Context, anyhow};
use assay_ir::ScalarType;
use assay_oracle::show::quote;
use assay_reference::{Conversion, Converted, Rounding};
use encoding_rs::{Encoding, UTF_8};

pub struct Sheet {
    /// In UTF-8 if it had a byte-order mark, and else as it came, so that no letter is lost.
    text: Vec<u8>,
    pub layout: Layout,
    pub entries: Vec<Entry>,
}

pub struct Entry {
    pub row: Row,
    pub conversion: Conversion,
    pub input: Input,
    pub result: Converted,
    /// `None` if the row expects nothing.
    pub is_as_expected: Option<bool>,
}

impl Sheet {
    /// An error starts with its line and column.
    pub fn read(bytes: Vec<u8>) -> anyhow::Result<Self> {
        let text = match Encoding::for_bom(&bytes) {
            Some(_) => UTF_8.decode(&bytes).0.into_owned().into_bytes(),
            None => bytes,
        };
        let layout = Layout::of(&text)?;
        let mut rows = Vec::new();
        for row in table::rows(&text, layout.separator).skip(layout.skipped) {
            rows.extend(Some(row?).filter(|row| layout.holds_conversion(row)));
        }
        let numeric = || [layout.places[4]].into_iter().chain(layout.expected);
        let mark =
            DecimalMark::of(rows.iter().flat_map(|row| numeric().map(|place| row.cell(place))));
        let reader = Reader { text: &text, layout: &layout, mark };
        let entries = rows.into_iter().map(|row| reader.entry(row)).collect::<Result<_, _>>()?;
        Ok(Self { text, layout, entries })
    }

    pub fn line_of(&self, entry: &Entry) -> usize {
        entry.row.line(&self.text)
    }
}

struct Reader<'a> {
    text: &'a [u8],
    layout: &'a Layout,
    mark: DecimalMark,
}

impl Reader<'_> {
    fn entry(&self, row: Row) -> anyhow::Result<Entry> {
        row.check_quotes(self.text).with_context(|| format!("line {}", row.line(self.text)))?;
        let column = |index: usize| (self.layout.places[index], COLUMNS[index]);
        let from = self.cell(&row, column(0), numeric_type)?;
        let to = self.cell(&row, column(1), numeric_type)?;
        let rounding = self.cell(&row, column(2), rounding)?;
        let saturates = self.cell(&row, column(3), |text| saturates(text, to))?;
        let input = self.cell(&row, column(4), |text| {
            self.check_whole(&row, column(4).0)?;
            number::input(text, from, self.mark)
        })?;
        let conversion = Conversion { from, to, rounding, saturates };
        let result = conversion.apply(input.bits);
        let expected = self.layout.expected.filter(|&place| !row.cell(place).is_empty());
        let compare = |place| {
            self.cell(&row, (place, EXPECTED), |text| {
                self.check_whole(&row, place)?;
                number::names(text, result, to, self.mark)
            })
        };
        let is_as_expected = expected.map(compare).transpose()?;
        Ok(Entry { row, conversion, input, result, is_as_expected })
    }

    fn cell<T>(
        &self,
        row: &Row,
        (place, name): (usize, &str),
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> anyhow::Result<T> {
        let parsed = match row.cell(place) {
            "" => Err("the cell is empty or missing".into()),
            text => parse(text),
        };
        parsed.map_err(|problem| {
            anyhow!("line {}, column {} ({name}): {problem}", row.line(self.text), place + 1)
        })
    }

    /// A comma with no quotes around it cuts a number in two, and so makes the row too long.
    fn check_whole(&self, row: &Row, place: usize) -> Result<(), String> {
        let width = self.layout.header.as_ref().map_or(COLUMNS.len(), |it| it.cells().len());
        let (first, second) = (row.cell(place), row.cell(place + 1));
        let may_be_cut = self.layout.separator == b','
            && row.cells().len() > width
            && first.parse::<i128>().is_ok()
            && second.starts_with(|c: char| c.is_ascii_digit())
            && second.parse::<f64>().is_ok();
        match may_be_cut {
            true => Err(format!(
                "the row has more cells than the header, so `{first},{second}` may be one number: \
                 write it with no comma, or give each column a name"
            )),
            false => Ok(()),
        }
    }
}

pub fn numeric_type(text: &str) -> Result<ScalarType, String> {
    match text.parse()? {
        ScalarType::Bool => Err("a Boolean cannot be converted".into()),
        ty => Ok(ty),
    }
}

fn rounding(text: &str) -> Result<Rounding, String> {
    let found = Rounding::ALL.into_iter().find(|mode| mode.name().eq_ignore_ascii_case(text));
    found.ok_or_else(|| format!("{} is not a rounding mode: use rte, rtz, rtp or rtn", quote(text)))
}

fn saturates(text: &str, to: ScalarType) -> Result<bool, String> {
    let saturates = match text.to_ascii_lowercase().replace(',', ".").as_str() {
        "true" => true,
        "false" => false,
        number => match number.parse() {
            Ok(1.0) => true,
            Ok(0.0) => false,
            _ => return Err(format!("{} is neither 0 nor 1", quote(text))),
        },
    };
    if saturates && matches!(to, ScalarType::Float(format) if format.bits() > 8) {
        return Err(format!("only integers, e4m3 and e5m2 saturate, and {to} does not"));
    }
    Ok(saturates)
}
