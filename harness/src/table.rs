//! Tables as people and spreadsheets write them: the one reader behind `eval` and baselines.

use std::{io::Cursor, ops::Range};

pub const SEPARATORS: [u8; 4] = *b",;\t|";

/// A table may follow a title and notes, in up to this many rows.
pub const MOST_ROWS_ABOVE: usize = 20;

pub struct Row {
    /// Without their quotes, and the blanks around them.
    cells: Vec<String>,
    /// The same cells, with only the quotes of the format taken off.
    texts: Vec<Vec<u8>>,
    /// Its bytes in the text, with its line end.
    pub span: Range<usize>,
    /// It starts with `#`. Such a row is one line, whatever quotes it holds.
    pub is_comment: bool,
}

/// The rows of a text in UTF-8, without its empty lines.
pub fn rows(text: &[u8], separator: u8) -> impl Iterator<Item = csv::Result<Row>> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true);
    let mut reader = builder.from_reader(Cursor::new(text));
    let mut record = csv::ByteRecord::new();
    let mut read = move || {
        let before = reader.position().byte() as usize;
        if !reader.read_byte_record(&mut record)? {
            return Ok(None);
        }
        // The reader's position may lie in the line break or the empty lines before a row.
        let start = before + text[before..].iter().take_while(|byte| is_break(byte)).count();
        let mut end = line_end(text, (reader.position().byte() as usize - 1).max(start));
        let is_comment = text[start..line_end(text, start)].trim_ascii_start().starts_with(b"#");
        if is_comment && line_end(text, start) < end {
            end = line_end(text, start);
            let mut position = csv::Position::new();
            position.set_byte(end as u64);
            reader.seek(position)?;
        }
        let texts = texts(&record, separator);
        let cells = texts
            .iter()
            .map(|text| trim(trim(&String::from_utf8_lossy(text)).trim_matches('"')).to_owned());
        Ok(Some(Row { cells: cells.collect(), texts, span: start..end, is_comment }))
    };
    std::iter::from_fn(move || read().transpose())
}

/// A quote that follows a blank is no quote to the reader, which cuts such a cell at its separators.
fn texts(record: &csv::ByteRecord, separator: u8) -> Vec<Vec<u8>> {
    let (parts, mut texts, mut at) = (Vec::from_iter(record), Vec::new(), 0);
    let has_odd_quotes = |part: &[u8]| part.iter().filter(|&&byte| byte == b'"').count() % 2 == 1;
    while let Some(&part) = parts.get(at) {
        let opens = part.starts_with(b" ") && part.trim_ascii_start().starts_with(b"\"");
        let closing = || (at + 1..parts.len()).find(|&next| has_odd_quotes(parts[next]));
        let last = if opens && has_odd_quotes(part) { closing().unwrap_or(at) } else { at };
        let whole = parts[at..=last].join(&separator);
        let quoted = whole.trim_ascii();
        let inside = quoted.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\""));
        let undoubled = |inside: &[u8]| {
            let runs = inside.chunk_by(|&a, &b| a == b'"' && b == b'"');
            runs.flat_map(|run| &run[..run.len().div_ceil(2)]).copied().collect()
        };
        texts.push(inside.filter(|_| opens).map(undoubled).unwrap_or(whole));
        at = last + 1;
    }
    texts
}

/// Files that were joined have a byte-order mark at each seam.
pub fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
}

fn is_break(byte: &u8) -> bool {
    matches!(byte, b'\r' | b'\n')
}

/// Where the line that holds this byte ends, with its break.
fn line_end(text: &[u8], at: usize) -> usize {
    match text[at..].iter().position(is_break).map(|length| at + length) {
        Some(end) if text[end..].starts_with(b"\r\n") => end + 2,
        Some(end) => end + 1,
        None => text.len(),
    }
}

impl Row {
    pub fn cells(&self) -> impl DoubleEndedIterator<Item = &str> + ExactSizeIterator {
        self.cells.iter().map(String::as_str)
    }

    pub fn texts(&self) -> impl Iterator<Item = &[u8]> {
        self.texts.iter().map(Vec::as_slice)
    }

    /// Empty, if the row is too short.
    pub fn cell(&self, place: usize) -> &str {
        self.cells.get(place).map_or("", String::as_str)
    }

    pub fn is_blank(&self) -> bool {
        self.cells().all(str::is_empty)
    }

    /// Where each of these columns is, if this is their header.
    pub fn places_of<const N: usize>(&self, names: [&str; N]) -> Option<[usize; N]> {
        let mut places = [0; N];
        for (place, name) in places.iter_mut().zip(names) {
            *place = self.cells().position(|cell| cell.eq_ignore_ascii_case(name))?;
        }
        Some(places)
    }

    /// The number of its first line, from 1.
    pub fn line(&self, text: &[u8]) -> usize {
        let above = String::from_utf8_lossy(&text[..self.span.start]);
        1 + above.replace("\r\n", "\n").matches(['\r', '\n']).count()
    }

    /// A quote that is never closed takes the lines below it into its cell.
    pub fn check_quotes(&self, text: &[u8]) -> anyhow::Result<()> {
        let bytes = &text[self.span.clone()];
        let is_open = bytes.trim_ascii_end().iter().any(is_break)
            && bytes.iter().filter(|&&byte| byte == b'"').count() % 2 == 1;
        anyhow::ensure!(!is_open, "a quote is never closed: close it, or take it out");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_row_knows_its_bytes_and_its_line() {
        for end in ["\n", "\r\n", "\r"] {
            let lines =
                ["a, \"b\" |", "# c,\"d|", "e,\"f|g\"|", "h"].map(|line| line.replace('|', end));
            let text = format!("{end}{}{end}{}", lines[0], lines[1..].concat());
            let rows: Vec<_> = rows(text.as_bytes(), b',').map(Result::unwrap).collect();
            assert_eq!(rows.iter().map(|row| &text[row.span.clone()]).collect::<Vec<_>>(), lines);
            assert_eq!(
                rows.iter().map(|row| row.line(text.as_bytes())).collect::<Vec<_>>(),
                [2, 4, 5, 7]
            );
            assert_eq!([rows[0].cell(1), rows[2].cell(1)], ["b", &format!("f{end}g")]);
        }
    }
}
