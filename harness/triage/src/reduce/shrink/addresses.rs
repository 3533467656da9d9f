//! Passes that drop the device addresses, and the memory behind them, that the program no longer uses.

use super::{Edit, Subject, buffers::cut_short, edit};
use assay_ir::{
    Region, Type,
    spirv::{AddressingModel, Capability, StorageClass},
};
use std::collections::BTreeSet;

/// A trace has where each access starts, and not how many bytes it takes.
const ACCESS_SIZES: [usize; 3] = [1, 64, 256];

/// Those at which no access starts go together. The others may have been loaded with an aggregate.
pub fn drop_unread<'a>(subject: &Subject<'a>) -> Vec<Edit<'a>> {
    let addresses = &subject.draft.run.bindings.addresses;
    if addresses.is_empty() {
        return Vec::new();
    }
    let starts = BTreeSet::from_iter(subject.observed.instances().iter().flat_map(|it| it.address));
    let unread = addresses.iter().filter(|it| !starts.contains(&(it.holder, it.at)));
    unread
        .map(|unread| edit(move |draft| draft.run.bindings.addresses.retain(|it| it != unread)))
        .collect()
}

/// Cuts a buffer that only addresses lead to after the last byte that they or an access reach.
pub fn shorten<'a>(subject: &Subject<'a>) -> Vec<Edit<'a>> {
    let (case, bindings) = (&subject.draft.case, &subject.draft.run.bindings);
    let mut buffers = BTreeSet::from_iter(bindings.addresses.iter().map(|it| it.buffer));
    buffers.retain(|&buffer| {
        case.steps.len() == 1 && bindings.descriptors.iter().all(|it| it.buffer != buffer)
    });
    let shorten = |buffer: usize| {
        let accessed = subject.observed.instances().iter().flat_map(|it| it.address);
        let named = (bindings.addresses.iter())
            .flat_map(|it| [(it.buffer, it.offset as usize), (it.holder, it.at)]);
        let last = accessed.chain(named).filter(|it| it.0 == buffer).map(|it| it.1).max();
        let whole = Region { buffer, offset: 0, length: case.buffers[buffer].bytes.len() };
        let cut = move |size| edit(move |draft| cut_short(draft, whole, last.unwrap_or(0) + size));
        ACCESS_SIZES.map(cut)
    };
    buffers.into_iter().flat_map(shorten).collect()
}

/// A module that has no such pointer left needs no addressing model for them.
pub fn logical<'a>(subject: &Subject<'a>) -> Vec<Edit<'a>> {
    let module = subject.observed.module();
    let is_address =
        |ty: &Type| matches!(ty, Type::Pointer { class: StorageClass::PhysicalStorageBuffer, .. });
    let is_spare = module.addressing == AddressingModel::PhysicalStorageBuffer64
        && !module.types.iter().any(|(_, ty)| is_address(ty));
    Vec::from_iter(is_spare.then(|| {
        edit(|draft| {
            draft.module.addressing = AddressingModel::Logical;
            draft.module.capabilities.remove(&Capability::PhysicalStorageBufferAddresses);
        })
    }))
}
