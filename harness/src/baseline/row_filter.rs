//! Skip and flake lists: one regular expression a line, matched anywhere in a row's name.

use crate::table;
use anyhow::Context;
use assay_oracle::host::files;
use regex::Regex;
use serde::{Deserialize, Serialize};
use std::path::Path;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct RowFilter(Vec<Regex>);

impl RowFilter {
    pub fn load(paths: &[impl AsRef<Path>]) -> anyhow::Result<Self> {
        let mut patterns = Vec::new();
        for path in paths.iter().map(AsRef::as_ref) {
            let text = files::read_text(path)?.replace("\r\n", "\n");
            for (number, line) in (1..).zip(text.split(['\r', '\n']).map(table::trim)) {
                if !line.is_empty() && !line.starts_with('#') {
                    let place = || format!("{}:{number}: not a regular expression", path.display());
                    patterns.push(Regex::new(line).with_context(place)?);
                }
            }
        }
        Ok(Self(patterns))
    }

    pub fn matches(&self, row_name: &str) -> bool {
        self.0.iter().any(|pattern| pattern.is_match(row_name))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl TryFrom<Vec<String>> for RowFilter {
    type Error = regex::Error;

    fn try_from(lines: Vec<String>) -> Result<Self, regex::Error> {
        lines.iter().map(|line| Regex::new(line)).collect::<Result<_, _>>().map(Self)
    }
}

impl From<RowFilter> for Vec<String> {
    fn from(patterns: RowFilter) -> Self {
        patterns.0.iter().map(Regex::to_string).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_line_end_will_do_and_lists_can_be_joined() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "\u{feff}# ours\ra$\r\n\u{feff}^b\nc").unwrap();
        assert_eq!(Vec::from(RowFilter::load(&[file]).unwrap()), ["a$", "^b", "c"]);
    }
}
