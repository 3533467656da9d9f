//! The file of a baseline: its entries, and where each lies among the bytes that a team wrote.

use super::Status;
use crate::table::{self, MOST_ROWS_ABOVE, Row, SEPARATORS};
use anyhow::{Context, bail, ensure};
use assay_targets::secrets;
use encoding_rs::{Encoding, UTF_8, UTF_16BE};
use std::{collections::BTreeMap, ops::Range, path::Path};

const HEADER: [&str; 2] = ["name", "Status"];

#[derive(Clone, Debug)]
pub(super) struct Sheet {
    encoding: &'static Encoding,
    byte_order_mark: Vec<u8>,
    /// UTF-8, but for bytes of another code page, which stay as they are.
    text: Vec<u8>,
    layout: Layout,
    pub entries: Vec<Entry>,
    /// Only its entries tell the title above them from a mistake.
    has_bare_title: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub name: String,
    pub status: Status,
    pub url: Option<String>,
    span: Range<usize>,
}

#[derive(Clone, Copy, Debug)]
struct Layout {
    separator: u8,
    /// The columns of the name and the status.
    places: [usize; 2],
    /// Where the header or the first entry starts.
    start: usize,
}

impl Sheet {
    pub fn parse(path: &Path, bytes: &[u8]) -> anyhow::Result<Self> {
        let (encoding, marked) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
        let (mark, mut text) = (&bytes[..marked], bytes[marked..].to_vec());
        if encoding != UTF_8 {
            let decoded = encoding.decode_without_bom_handling_and_without_replacement(&text);
            let damaged = || format!("{} is damaged: it is not whole UTF-16", path.display());
            text = decoded.with_context(damaged)?.into_owned().into_bytes();
        }
        let layout = Layout::of(&text);
        let (mut entries, mut statuses) = (Vec::new(), BTreeMap::new());
        let (mut has_title, mut has_header) = (false, false);
        for row in table::rows(&text, layout.separator) {
            let row = row?;
            let place = || format!("{}:{}", path.display(), row.line(&text));
            if row.is_comment || row.cell(0).starts_with('#') {
                continue;
            }
            row.check_quotes(&text).with_context(place)?;
            if layout.is_header(&row) {
                has_header = true;
            } else if row.span.start < layout.start && !is_row_name(row.cell(layout.places[0])) {
                has_title |= !row.is_blank();
            } else if let Some(entry) = layout.entry(&row).with_context(place)? {
                let Entry { name, status, .. } = &entry;
                if let Some(earlier) = statuses.insert(name.clone(), *status)
                    && earlier != *status
                {
                    bail!("{}: {name} is listed as both {earlier} and {status}; keep one", place());
                }
                entries.push(entry);
            }
        }
        let has_bare_title = has_title && !has_header;
        Ok(Self { encoding, byte_order_mark: mark.to_vec(), text, layout, entries, has_bare_title })
    }

    /// The file with these entries set, added or (for `None`) dropped, and every other byte as it was.
    pub fn changed(&self, changes: &BTreeMap<String, Option<Status>>) -> anyhow::Result<Vec<u8>> {
        let (mut text, mut copied, mut is_empty) = (Vec::new(), 0, true);
        let mut added = changes.clone();
        for entry in &self.entries {
            added.remove(&entry.name);
            text.extend(&self.text[copied..entry.span.start]);
            copied = entry.span.end;
            match changes.get(&entry.name) {
                Some(None) => continue,
                Some(&Some(status)) if !entry.status.includes(status) => {
                    text.extend(self.with_status(entry, status)?);
                }
                _ => text.extend(&self.text[entry.span.clone()]),
            }
            is_empty = false;
        }
        text.extend(&self.text[copied..]);
        for (name, status) in added {
            if let Some(status) = status {
                self.append(&mut text, [&name, &status.to_string()])?;
                is_empty = false;
            }
        }
        if is_empty && self.has_bare_title {
            self.append(&mut text, HEADER)?;
        }
        Ok(self.encode(text))
    }

    /// The entry's row with one word changed. The name or a note may hold that word too, so the
    /// reader says which it is.
    fn with_status(&self, entry: &Entry, status: Status) -> anyhow::Result<Vec<u8>> {
        let (row, new) = (&self.text[entry.span.clone()], status.to_string());
        let read = |row: &[u8]| table::rows(row, self.layout.separator).next()?.ok();
        let parsed = read(row).context("an entry has no row")?;
        let old = self.layout.status_in(&parsed).as_bytes();
        let starts = (0..row.len()).filter(|&at| row[at..].starts_with(old));
        let mut edits =
            starts.map(|at| [&row[..at], new.as_bytes(), &row[at + old.len()..]].concat());
        edits
            .find(|edit| read(edit).is_some_and(|row| self.layout.status_in(&row) == new))
            .with_context(|| format!("cannot change the status of {}: make it {new}", entry.name))
    }

    fn append(&self, text: &mut Vec<u8>, cells: [&str; 2]) -> anyhow::Result<()> {
        let line_end: &[u8] = match self.text.iter().rposition(|byte| b"\r\n".contains(byte)) {
            Some(last) if self.text[..=last].ends_with(b"\r\n") => b"\r\n",
            Some(last) => &self.text[last..=last],
            None => b"\n",
        };
        if text.last().is_some_and(|byte| !b"\r\n".contains(byte)) {
            text.extend(line_end);
        }
        let Layout { separator, places: [name, status], .. } = self.layout;
        let mut row = vec![""; name.max(status) + 1];
        [row[name], row[status]] = cells;
        let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new());
        writer.write_record(row)?;
        let written = writer.into_inner()?;
        text.extend([written.strip_suffix(b"\n").unwrap_or(&written), line_end].concat());
        Ok(())
    }

    /// `encoding_rs` reads UTF-16, and does not write it.
    fn encode(&self, text: Vec<u8>) -> Vec<u8> {
        let mut bytes = self.byte_order_mark.clone();
        if self.encoding == UTF_8 {
            bytes.extend(text);
        } else {
            let order = if self.encoding == UTF_16BE { u16::to_be_bytes } else { u16::to_le_bytes };
            bytes.extend(String::from_utf8_lossy(&text).encode_utf16().flat_map(order));
        }
        bytes
    }
}

/// Whether it starts as `LABEL/` does. Such a row is meant as an entry, and is never a title.
fn is_row_name(cell: &str) -> bool {
    cell.split_once('/').is_some_and(|(label, _)| !label.contains(char::is_whitespace))
}

/// The first web address in a note. Reports link it, so it holds nothing that could end a link.
pub fn url_in(note: &str) -> Option<String> {
    let start = ["https://", "http://"].iter().filter_map(|scheme| note.find(scheme)).min()?;
    let is_end = |c: char| c.is_whitespace() || c.is_control() || "\"<>`\\".contains(c);
    let url = note[start..].split(is_end).next()?.trim_end_matches(['.', ',', ';', ')', '\'']);
    let (scheme, rest) = url.split_once("://")?;
    // Reports are passed around, so a name and a password stay in the baseline.
    let host_ends = rest.find(['/', '?', '#']).unwrap_or(rest.len());
    let rest = &rest[rest[..host_ends].rfind('@').map_or(0, |at| at + 1)..];
    (!rest.is_empty()).then(|| format!("{scheme}://{rest}"))
}

impl Layout {
    /// That of the first row which is a header or an entry, with any separator.
    fn of(text: &[u8]) -> Self {
        let first = |separator| {
            let rows = table::rows(text, separator).map_while(Result::ok);
            let mut top =
                rows.filter(|row| !row.is_comment && !row.is_blank()).take(MOST_ROWS_ABOVE);
            top.find_map(|row| {
                let is_status_first =
                    row.cell(0).parse::<Status>().is_ok() && is_row_name(row.cell(1));
                let places =
                    row.places_of(HEADER).unwrap_or(if is_status_first { [1, 0] } else { [0, 1] });
                let layout = Self { separator, places, start: row.span.start };
                // In a name these are percent-encoded, so here they are the real separator.
                let is_split = !row.cell(places[0]).contains([',', ';', '\t']);
                let is_entry = matches!(layout.entry(&row), Ok(Some(_)));
                (is_split && (is_entry || layout.is_header(&row))).then_some(layout)
            })
        };
        let found = SEPARATORS.into_iter().filter_map(first).min_by_key(|layout| layout.start);
        found.unwrap_or(Self { separator: b',', places: [0, 1], start: 0 })
    }

    /// The status, without a comment after it.
    fn status_in(self, row: &Row) -> &str {
        let cell = row.cell(self.places[1]);
        cell.split('#').next().unwrap_or_default().trim_end().trim_end_matches('"')
    }

    fn is_header(self, row: &Row) -> bool {
        let is_heading = |word: &str| word.eq_ignore_ascii_case(self.status_in(row));
        ["status", "result", "expected"].into_iter().any(is_heading)
            && !is_row_name(row.cell(self.places[0]))
    }

    fn entry(self, row: &Row) -> anyhow::Result<Option<Entry>> {
        let (name, status) = (row.cell(self.places[0]), self.status_in(row));
        if name.is_empty() && status.is_empty() {
            return Ok(None);
        }
        let separator = char::from(self.separator).escape_default();
        ensure!(
            !name.is_empty() && !status.is_empty(),
            "expected `name{separator}Status`, such as `vulkan/some-id{separator}Fail`"
        );
        // A file that is named by its whole path has `$HOME` in its row, whichever the entry has.
        Ok(Some(Entry {
            name: secrets::conceal_home(name),
            status: status.parse()?,
            url: row.cells().filter(|&cell| cell != name).find_map(url_in),
            span: row.span.clone(),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(bytes: impl AsRef<[u8]>) -> anyhow::Result<Sheet> {
        Sheet::parse(Path::new("fails.txt"), bytes.as_ref())
    }

    /// Makes `b/Fail` a crash, drops `b/y`, keeps `c/z` a failure, and adds `a/w`.
    fn updated(bytes: impl AsRef<[u8]>) -> Vec<u8> {
        let (fail, crash) = (Some(Status::Fail), Some(Status::Crash));
        let changes = [("b/Fail", crash), ("b/y", None), ("c/z", fail), ("a/w", fail)];
        parse(bytes)
            .unwrap()
            .changed(&changes.map(|(name, status)| (name.into(), status)).into())
            .unwrap()
    }

    #[test]
    fn reads_what_people_and_spreadsheets_write() {
        for text in [
            "name,Status\r\n# a,\"b\r\n\r\n,\r\n \"gpu/a\" ,\tfail # why\r\ngpu/b,Crash,0.5",
            "sep=;\nKnown failures, 3/2026;;\n;;\nTest;Result;Bug\ngpu/a;Fail;no, crash\ngpu/b;Crash;\n",
            "gpu/a;Fail;no, crash\rgpu/b;Crash\r",
            "Our GPU\ngpu/a\tFail\t\"two\nlines\"\ngpu/b\tCrash\n",
            "Fail,gpu/a\nCrash,gpu/b\n",
            "\u{feff}gpu/a,Fail\n\u{feff}gpu/b,Crash\n",
            "Bug,Status,Name\n12,Fail,gpu/a\n,Crash,gpu/b\n",
        ] {
            let entries = parse(text).unwrap().entries;
            let read: Vec<_> = entries.iter().map(|entry| (&*entry.name, entry.status)).collect();
            assert_eq!(read, [("gpu/a", Status::Fail), ("gpu/b", Status::Crash)], "{text:?}");
        }
    }

    #[test]
    fn an_entry_links_the_first_web_address_after_its_name() {
        for (notes, url) in [
            (",https://bugs.example/1#note_2", Some("https://bugs.example/1#note_2")),
            (" # since May (http://bugs.example/?id=3).", Some("http://bugs.example/?id=3")),
            (",0.5,https://me:word@bugs.example/@4<b>", Some("https://bugs.example/@4")),
            (",javascript:alert(1),https://", None),
        ] {
            let entries = parse(format!("gpu/a,Fail{notes}")).unwrap().entries;
            assert_eq!(entries[0].url.as_deref(), url);
        }
    }

    #[test]
    fn a_bad_line_is_named_and_never_taken_for_a_title() {
        for (text, cause) in [
            ("\ngpu/a Fail\ngpu/b,Fail", "name,Status"),
            ("\ngpu/a,Broken\ngpu/b,Fail", "not a status"),
            ("gpu/a;Fail\ngpu/b,Fail", "name;Status"),
            ("\nsome other file", "name,Status"),
            ("gpu/a,Fail\ngpu/a,Crash", "both"),
            ("\ngpu/a,Fail,\"why\ngpu/b,Fail\n", "never closed"),
        ] {
            let error = format!("{:#}", parse(text).unwrap_err());
            assert!(error.contains("fails.txt:2") && error.contains(cause), "{error}");
        }
    }

    #[test]
    fn an_update_keeps_every_byte_that_it_has_no_reason_to_change() {
        let before = "Night é\n# bug 12\n\n\"b/Fail\", Fail # why,Fail\nb/y,Fail,gone\n c/z ,fail,\"a\nb\"  \n# end";
        let after = "Night é\n# bug 12\n\n\"b/Fail\", Crash # why,Fail\n c/z ,fail,\"a\nb\"  \n# end\na/w,Fail\n";
        let encodings: [fn(&str) -> Vec<u8>; 5] = [
            |text| text.into(),
            |text| format!("\u{feff}{text}").into(),
            |text| encoding_rs::WINDOWS_1252.encode(text).0.into(),
            |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
            |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
        ];
        for encode in encodings {
            for (separator, end) in [(",", "\n"), (";", "\r\n"), ("\t", "\r"), ("|", "\n")] {
                let saved = |text: &str| encode(&text.replace(',', separator).replace('\n', end));
                assert_eq!(updated(saved(before)), saved(after), "{separator:?} {end:?}");
            }
        }
    }

    #[test]
    fn an_update_keeps_wider_statuses_and_the_order_of_columns() {
        assert_eq!(
            updated("b/Fail,ExpectedFail\nc/z,Flake\n"),
            b"b/Fail,ExpectedFail\nc/z,Flake\na/w,Fail\n"
        );
        assert_eq!(
            updated("bug,status,name\n"),
            b"bug,status,name\n,Fail,a/w\n,Crash,b/Fail\n,Fail,c/z\n"
        );
    }

    #[test]
    fn a_title_that_loses_its_last_entry_can_still_be_read() {
        let emptied = parse("Our GPU\na/b;Fail\n").unwrap().changed(&[("a/b".into(), None)].into());
        assert!(parse(emptied.unwrap()).unwrap().entries.is_empty());
    }
}
