//! The buffers of a dispatch, one after another in a file that both processes have open.
//!
//! A worker reads them straight into the driver's memory, with no socket in between.

use std::{fs::File, io, os::unix::fs::FileExt};

pub(crate) struct Exchange<'a> {
    file: &'a File,
    offsets: Vec<u64>,
}

impl<'a> Exchange<'a> {
    pub fn new(file: &'a File, lengths: impl IntoIterator<Item = usize>) -> Self {
        let offsets = lengths.into_iter().scan(0, |end, length| {
            *end += length as u64;
            Some(*end - length as u64)
        });
        Self { file, offsets: offsets.collect() }
    }

    pub fn read(&self, buffer: usize, bytes: &mut [u8]) -> io::Result<()> {
        self.file.read_exact_at(bytes, self.offsets[buffer])
    }

    pub fn read_to_vec(&self, buffer: usize, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.read(buffer, &mut bytes).map(|()| bytes)
    }

    pub fn write(&self, buffer: usize, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all_at(bytes, self.offsets[buffer])
    }
}
