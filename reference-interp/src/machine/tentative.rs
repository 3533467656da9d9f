//! The stores to shared memory of a way that may not be taken.
//!
//! Memory gets both the old value and the new one, which holds whichever way is taken. A place that
//! turns out to be written on every way loses its old value when they are joined.

use super::Space;
use crate::{
    Cause, Scalar,
    memory::{Contents, Writer},
};
use assay_ir::ScalarType;
use std::collections::BTreeMap;

const WIDEST_BYTES: usize = 8;

#[derive(Clone)]
pub struct Tentative {
    /// The concrete run takes this way.
    pub is_real: bool,
    /// What left the way open.
    pub cause: Cause,
    /// By space and offset: what is surely there if this way is taken.
    stores: BTreeMap<(usize, usize), Store>,
}

#[derive(Clone, Copy)]
struct Store {
    ty: ScalarType,
    value: Scalar,
    writer: Writer,
}

impl Tentative {
    pub fn new(cause: Cause) -> Self {
        Self { is_real: true, cause, stores: BTreeMap::new() }
    }

    /// A value that is `taken` on this way, and `otherwise` on others.
    pub fn perhaps(&self, taken: Scalar, otherwise: Scalar, ty: ScalarType) -> Scalar {
        let (concrete, other) = if self.is_real { (taken, otherwise) } else { (otherwise, taken) };
        concrete.either(other, Some(ty), self.cause)
    }

    pub fn read(&self, space: usize, offset: usize, size: usize) -> Option<Scalar> {
        let store = self.stores.get(&(space, offset))?;
        (store.ty.bytes() == size).then_some(store.value)
    }

    /// `contents` are those of `space`.
    pub fn write(
        &mut self,
        (space, contents): (usize, &mut Contents),
        offset: usize,
        ty: ScalarType,
        value: Scalar,
        writer: Writer,
    ) {
        let near = (space, offset.saturating_sub(WIDEST_BYTES))..(space, offset + ty.bytes());
        let overlaps = |&(_, start): &_, store: &mut Store| start + store.ty.bytes() > offset;
        self.stores.extract_if(near, overlaps).for_each(drop);
        self.stores.insert((space, offset), Store { ty, value, writer });
        let old = contents.read(offset, ty.bytes());
        contents.write(offset, ty, self.perhaps(value, old, ty), writer);
    }

    /// After a write that it did not see.
    pub fn forget(&mut self) {
        self.stores.clear();
    }

    /// Keeps the concrete values of `self`.
    pub fn join(&mut self, other: &Self) {
        self.stores.retain(|place, store| {
            let also = other.stores.get(place).filter(|it| it.ty.bytes() == store.ty.bytes());
            also.map(|it| store.value = store.value.either(it.value, Some(store.ty), self.cause))
                .is_some()
        });
    }

    /// For the one way that all others have joined.
    pub(super) fn commit(&self, spaces: &mut [Space]) {
        for (&(space, offset), store) in &self.stores {
            spaces[space].contents.write(offset, store.ty, store.value, store.writer);
        }
    }

    pub fn footprint(&self) -> usize {
        self.stores.len() * 2 * size_of::<Store>()
    }
}
