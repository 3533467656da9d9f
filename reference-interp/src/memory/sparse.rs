//! A map from places in memory to small indices, which costs next to nothing where it is empty.

const PAGE: usize = 256;

/// Zero stands for "nothing here".
#[derive(Clone, Debug, Default)]
pub struct Sparse {
    /// For each page of places, one more than its position in `pages`.
    directory: Vec<u32>,
    pages: Vec<[u32; PAGE]>,
}

impl Sparse {
    #[inline]
    pub fn get(&self, place: usize) -> u32 {
        self.page(place).map_or(0, |page| page[place % PAGE])
    }

    #[inline]
    pub fn get_mut(&mut self, place: usize) -> &mut u32 {
        let number = match self.directory.get(place / PAGE) {
            Some(&number) if number != 0 => number,
            _ => self.add_page(place / PAGE),
        };
        &mut self.pages[number as usize - 1][place % PAGE]
    }

    /// The first place in `start..end` that holds something.
    #[inline]
    pub fn first_in(&self, mut start: usize, end: usize) -> Option<usize> {
        let end = end.min(self.directory.len() * PAGE);
        while start < end {
            let count = (PAGE - start % PAGE).min(end - start);
            if let Some(page) = self.page(start)
                && let Some(found) =
                    page[start % PAGE..][..count].iter().position(|&cell| cell != 0)
            {
                return Some(start + found);
            }
            start += count;
        }
        None
    }

    pub fn clear(&mut self) {
        self.directory.clear();
        self.pages.clear();
    }

    #[inline]
    pub fn footprint(&self) -> usize {
        (self.directory.capacity() + self.pages.capacity() * PAGE) * size_of::<u32>()
    }

    #[inline]
    fn page(&self, place: usize) -> Option<&[u32; PAGE]> {
        let number = *self.directory.get(place / PAGE)?;
        self.pages.get((number as usize).wrapping_sub(1))
    }

    #[cold]
    fn add_page(&mut self, index: usize) -> u32 {
        if self.directory.len() <= index {
            self.directory.resize(index + 1, 0);
        }
        self.pages.push([0; PAGE]);
        self.directory[index] = self.pages.len() as u32;
        self.directory[index]
    }
}
