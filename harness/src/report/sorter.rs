//! Sorts any number of CSV lines by their first field in fixed memory, through temporary files.

use std::{
    cmp::Reverse,
    collections::BinaryHeap,
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Seek, Write},
    path::Path,
};

pub struct Sorter<'a> {
    /// Where the temporary files go, since `/tmp` may be memory.
    folder: &'a Path,
    batch_size: usize,
    batch: Vec<Line>,
    sorted_batches: Vec<File>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Line {
    name: String,
    rest: String,
}

impl Line {
    fn new(text: &str) -> Self {
        let (name, rest) = text.split_once(',').unwrap_or((text, ""));
        Self { name: name.to_owned(), rest: rest.to_owned() }
    }

    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "{},{}", self.name, self.rest)
    }
}

impl<'a> Sorter<'a> {
    /// More sorted batches than this are merged into one, to stay under the limit on open files.
    const MOST_FILES: usize = 256;

    pub fn new(folder: &'a Path, batch_size: usize) -> Self {
        Self { folder, batch_size, batch: Vec::new(), sorted_batches: Vec::new() }
    }

    pub fn push(&mut self, line: &str) -> io::Result<()> {
        self.batch.push(Line::new(line));
        if self.batch.len() == self.batch_size {
            let mut file = BufWriter::new(tempfile::tempfile_in(self.folder)?);
            if self.sorted_batches.len() == Self::MOST_FILES {
                self.drain(&mut file)?;
            }
            self.batch.sort_unstable();
            self.batch.drain(..).try_for_each(|line| line.write(&mut file))?;
            self.sorted_batches.push(file.into_inner()?);
        }
        Ok(())
    }

    /// Writes every line pushed so far, in order.
    pub fn drain(&mut self, out: &mut impl Write) -> io::Result<()> {
        self.batch.sort_unstable();
        let mut sources: Vec<Box<dyn Iterator<Item = io::Result<Line>>>> =
            vec![Box::new(std::mem::take(&mut self.batch).into_iter().map(Ok))];
        for mut file in self.sorted_batches.drain(..) {
            file.rewind()?;
            sources.push(Box::new(BufReader::new(file).lines().map(|text| Ok(Line::new(&text?)))));
        }
        let mut heads = BinaryHeap::new();
        for (source, lines) in sources.iter_mut().enumerate() {
            heads.extend(lines.next().transpose()?.map(|line| Reverse((line, source))));
        }
        while let Some(Reverse((line, source))) = heads.pop() {
            line.write(out)?;
            heads.extend(sources[source].next().transpose()?.map(|line| Reverse((line, source))));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sorts_by_name_whatever_the_batch_size() {
        let folder = tempfile::tempdir().unwrap();
        let names: Vec<_> =
            (0..700).map(|n| format!("t/{}", n * 37 % 700)).chain(["t/1 b".into()]).collect();
        let mut expected = names.clone();
        expected.sort();
        for batch_size in [1, 7, 1000] {
            let mut sorter = Sorter::new(folder.path(), batch_size);
            names.iter().for_each(|name| sorter.push(&format!("{name},Pass,0")).unwrap());
            let mut out = Vec::new();
            sorter.drain(&mut out).unwrap();
            let out = String::from_utf8(out).unwrap();
            assert!(out.lines().map(|line| line.strip_suffix(",Pass,0").unwrap()).eq(&expected));
        }
    }
}
