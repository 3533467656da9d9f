//! A map from ids whose cost does not depend on how large they are.

use std::collections::BTreeMap;

/// Dense for the ids that a module of its size would use, and sparse beyond them.
pub(crate) struct IdMap<T> {
    dense: Vec<Option<T>>,
    dense_limit: usize,
    sparse: BTreeMap<u32, T>,
}

impl<T> IdMap<T> {
    /// `size` is that of the module, in any unit of which each id takes at least one.
    pub fn new(size: usize) -> Self {
        Self { dense: Vec::new(), dense_limit: size, sparse: BTreeMap::new() }
    }

    pub fn get(&self, id: u32) -> Option<&T> {
        match self.dense.get(id as usize) {
            Some(slot) => slot.as_ref(),
            None => self.sparse.get(&id),
        }
    }

    pub fn insert(&mut self, id: u32, value: T) -> Option<T> {
        let index = id as usize;
        if index >= self.dense_limit {
            return self.sparse.insert(id, value);
        }
        if index >= self.dense.len() {
            self.dense.resize_with(index + 1, || None);
        }
        self.dense[index].replace(value)
    }
}
