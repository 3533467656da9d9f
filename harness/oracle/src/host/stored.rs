//! The format numbers of files that outlive the release which wrote them.

use anyhow::ensure;
use serde::{Deserialize, de::DeserializeOwned};
use std::fmt::Display;

/// What one kind of file holds. Each kind has its own number, so that a change to one leaves the
/// others readable by earlier releases.
///
/// A new field with a default needs no new number. Any other change does, and `Deserialize` must
/// then go on taking every earlier form.
pub trait Stored: DeserializeOwned {
    /// The format that is written, and the latest that is read.
    const FORMAT: u32;
}

/// Read first and alone, so that a later file is refused for its format, and not taken for damaged.
#[derive(Deserialize)]
pub struct Header {
    format: u32,
}

impl Header {
    /// Refuses a format that is later than `T`'s.
    pub fn admit<T: Stored>(&self, file: impl Display) -> anyhow::Result<()> {
        ensure!(
            self.format <= T::FORMAT,
            "{file} has format {}, and this version of spirv-assay reads format {} or earlier: use a later version",
            self.format,
            T::FORMAT
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_later_format_is_refused() {
        #[derive(Deserialize)]
        struct Third;
        impl Stored for Third {
            const FORMAT: u32 = 3;
        }
        let admitted = [1, 2, 3, 4].map(|format| Header { format }.admit::<Third>("it").is_ok());
        assert_eq!(admitted, [true, true, true, false]);
    }
}
