//! Reads the fields of a serialized shader.

use crate::{Result, Unliftable};

#[derive(Clone, Copy)]
pub struct Blob<'a>(pub &'a [u8]);

impl<'a> Blob<'a> {
    pub fn bytes(self, offset: usize, length: usize) -> Result<&'a [u8]> {
        let bytes = self.0.get(offset..).and_then(|rest| rest.get(..length));
        bytes.ok_or(Unliftable::Binary("it is too short"))
    }

    pub fn from(self, offset: usize) -> Result<Self> {
        self.bytes(offset, self.0.len().saturating_sub(offset)).map(Self)
    }

    /// An unsigned number of `length` bytes, the lowest first.
    pub fn number(self, offset: usize, length: usize) -> Result<u64> {
        Ok(little_endian(self.bytes(offset, length)?))
    }

    pub fn u8(self, offset: usize) -> Result<usize> {
        Ok(self.number(offset, 1)? as usize)
    }

    pub fn u32(self, offset: usize) -> Result<usize> {
        Ok(self.number(offset, 4)? as usize)
    }
}

pub fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// A field that repeats something known shows whether the layout is still the one that we read.
pub fn require(holds: bool, otherwise: &'static str) -> Result<()> {
    if holds { Ok(()) } else { Err(Unliftable::Binary(otherwise)) }
}
