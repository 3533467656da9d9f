//! The device addresses that inputs hold, each with a drawn buffer to point to.

use super::{
    influence::{ANY, Graph, Path, Source},
    interface::{Input, Role},
    slots::Slots,
    subject::Subject,
};
use assay_ir::{
    DeviceAddress, FunctionId, Length, Module, Op, ScalarType, Type, TypeId, ValueId,
    spirv::{AddressingModel, StorageClass},
};
use std::collections::{BTreeMap, BTreeSet};

/// Further addresses are null, and so are those that lead to one type more often than this.
const MOST_LINKS: usize = 64;
const MOST_NODES: usize = 3;
/// The parts of one block that are looked at.
const MOST_PARTS: usize = 4096;

/// An address, or one in each element of a runtime array.
pub(super) struct Link {
    pub holder: Holder,
    at: u64,
    /// 0 for one alone.
    every: u64,
    /// The slot that it points to.
    pub target: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Holder {
    /// A buffer that the user gave.
    Given(usize),
    Slot(usize),
}

/// Eight bytes of a block that are a pointer, or could be made one.
struct Candidate {
    path: Path,
    at: u64,
    every: u64,
    ty: TypeId,
}

impl Link {
    /// Where the addresses are in a holder of this size.
    pub fn places(&self, size: usize) -> impl Iterator<Item = usize> {
        let count = if self.every == 0 { 1 } else { usize::MAX };
        let starts = (self.at as usize..size).step_by(self.every.max(1) as usize).take(count);
        starts.filter(move |at| at + DeviceAddress::BYTES <= size)
    }

    pub fn covers(&self, offset: u64) -> bool {
        (self.at..self.at + DeviceAddress::BYTES as u64).contains(&offset)
    }

    pub fn repeats(&self) -> bool {
        self.every > 0
    }
}

pub(super) fn are_possible(module: &Module) -> bool {
    module.addressing == AddressingModel::PhysicalStorageBuffer64
}

/// Adds a slot for each address in the inputs, and in what those point to.
pub(super) fn link(slots: &mut Slots, subject: &Subject, functions: &BTreeSet<FunctionId>) {
    let (module, defaults) = (slots.module, BTreeMap::new());
    let graph = Graph::new(module, functions, &defaults);
    let code = || functions.iter().flat_map(|&id| module.functions[id].instructions());
    let pointee = |value: ValueId| {
        let is_address = module.types.storage_class(module[value].ty)
            == Some(StorageClass::PhysicalStorageBuffer);
        module.types.pointee(module[value].ty).filter(|_| is_address)
    };
    let is_cast = |&value: &ValueId| {
        let inst =
            module[value].inst().filter(|it| matches!(it.op, Op::ConvertUToPtr | Op::Bitcast));
        pointee(value).is_some() && inst.is_some_and(|inst| pointee(inst.args[0]).is_none())
    };
    let mut casts: Vec<_> = code().filter(is_cast).collect();
    let given = subject.bound.iter().map(|(buffer, input)| (Holder::Given(*buffer), input.clone()));
    let drawn = (slots.list.iter().enumerate()).flat_map(|(index, slot)| {
        slot.views.first().map(|view| (Holder::Slot(index), view.clone()))
    });
    let mut holders: Vec<_> =
        given.chain(drawn).map(|(holder, input)| (holder, input, Vec::new())).collect();
    let mut next = 0;
    while let Some((holder, input, trail)) = holders.get(next).cloned() {
        next += 1;
        let found = candidates(slots, input.data);
        let mut targets: Vec<_> = found.iter().map(|it| module.types.pointee(it.ty)).collect();
        // Of the integers that flow into one cast, the nearest is the address and the rest are offsets.
        let reach = |it: &Candidate| {
            let is_integer = !casts.is_empty() && module.types.pointee(it.ty).is_none();
            is_integer
                .then(|| graph.follow(input.holders.iter().map(|holder| holder.below(&it.path))))
        };
        let reaches: Vec<_> = found.iter().map(reach).collect();
        casts.retain(|&cast| {
            let distances = reaches
                .iter()
                .zip(0..)
                .filter_map(|(it, at)| Some((it.as_ref()?.distance(cast)?, at)));
            let nearest: Option<(u8, usize)> = distances.min();
            nearest.iter().for_each(|&(_, at)| targets[at] = targets[at].or(pointee(cast)));
            nearest.is_none()
        });
        for (Candidate { at, every, .. }, data) in found.into_iter().zip(targets) {
            let is_open =
                |data: &TypeId| trail.iter().filter(|&it| it == data).count() < MOST_NODES;
            let Some(data) = data.filter(|data| is_open(data) && slots.links.len() < MOST_LINKS)
            else {
                continue;
            };
            let pointers = code().filter(|&value| pointee(value) == Some(data));
            let target = Input {
                name: format!("{} at {at}", input.name),
                role: Role::Addressed,
                data,
                holders: pointers
                    .map(|value| Source { value, indirections: 1, path: Path::new() })
                    .collect(),
            };
            slots.links.push(Link { holder, at, every, target: slots.list.len() });
            holders.push((
                Holder::Slot(slots.list.len()),
                target.clone(),
                [&trail[..], &[data]].concat(),
            ));
            slots.add(&[target], 1);
        }
    }
}

/// In the order of their offsets.
fn candidates(slots: &Slots, block: TypeId) -> Vec<Candidate> {
    let (types, layouts) = (&slots.module.types, &slots.layouts);
    let mut found = Vec::new();
    let mut pending = vec![Candidate { path: Path::new(), at: 0, every: 0, ty: block }];
    for _ in 0..MOST_PARTS {
        let Some(part) = pending.pop() else { break };
        let down = |index: u32, offset: u64, ty| Candidate {
            path: part.path.iter().copied().chain([index]).collect(),
            at: part.at.saturating_add(offset),
            every: part.every,
            ty,
        };
        match types[part.ty] {
            Type::Pointer { .. }
            | Type::Scalar(ScalarType::Int { bits: 64, .. })
            | Type::Vector { component: ScalarType::Int { bits: 32, .. }, count: 2 } => {
                found.push(part)
            }
            Type::Struct { ref members, .. } => {
                let members = members.iter().zip(layouts.offsets(part.ty)).enumerate().rev();
                pending.extend(
                    members.map(|(at, (member, &offset))| down(at as u32, offset, member.ty)),
                );
            }
            Type::Array { element, length: Length::Runtime, .. } => {
                pending.push(Candidate { every: layouts.stride(part.ty), ..down(ANY, 0, element) });
            }
            Type::Array { element, .. } => {
                let stride = layouts.stride(part.ty).max(1);
                let count = (layouts.size(part.ty) / stride).min(MOST_LINKS as u64) as u32;
                pending
                    .extend((0..count).rev().map(|at| down(at, u64::from(at) * stride, element)));
            }
            _ => {}
        }
    }
    found
}
