//! Passes that drop the buffers, and the parts of buffers, that the program no longer touches.

use super::{Edit, Subject, edit};
use crate::reduce::{Draft, Observed, draft::instructions, slice::member_operand};
use assay_ir::{
    Argument, Decorations, Def, Length, Module, ScalarType, Type, ValueId,
    layout::Layouts,
    spirv::{Decoration, StorageClass},
};
use assay_oracle::case::Region;
use std::collections::{BTreeMap, BTreeSet};

/// No type is aligned to more, and a member that moves keeps its alignment up to this.
const MOST_ALIGNMENT: usize = 32;

fn users(module: &Module, base: ValueId) -> Vec<ValueId> {
    instructions(module)
        .into_iter()
        .filter(|&value| module[value].def.operands().contains(&base))
        .collect()
}

fn variables_at(module: &Module, set: u32, binding: u32) -> impl Iterator<Item = ValueId> {
    module.reachable_values().into_iter().filter(move |&value| {
        let number = |kind| module[value].decorations.number(kind);
        (number(Decoration::DescriptorSet), number(Decoration::Binding))
            == (Some(set), Some(binding))
    })
}

fn push_constants(module: &Module) -> Option<ValueId> {
    let is_pushed = |&value: &ValueId| {
        module.is_global_variable(value)
            && module.types.storage_class(module[value].ty) == Some(StorageClass::PushConstant)
    };
    module.reachable_values().into_iter().find(is_pushed)
}

/// Drops the descriptors and arguments that nothing uses, and then the buffers that nothing is given.
pub fn unbind<'a>(subject: &Subject<'a>) -> Vec<Edit<'a>> {
    if subject.draft.case.steps.len() > 1 {
        return Vec::new();
    }
    let module = subject.observed.module();
    let entry = subject.observed.entry();
    let parameters =
        entry.into_iter().flat_map(|entry| &module.functions[entry.function].parameters);
    let mut edits: Vec<_> = (parameters.filter(|&&parameter| users(module, parameter).is_empty()))
        .map(|parameter| {
            edit(move |draft| {
                if let Some(place) =
                    draft.main().parameters.iter().position(|other| other == parameter)
                {
                    draft.main().parameters.remove(place);
                    draft.run.bindings.arguments.remove(place);
                }
            })
        })
        .collect();
    // One at a time, since a failure may need some other binding to be there.
    let bindings = &subject.draft.run.bindings;
    let buffers = bindings.descriptors.iter().map(|each| (each.set, each.binding));
    let images = bindings.images.iter().map(|each| (each.set, each.binding));
    edits.extend(BTreeSet::from_iter(buffers.chain(images)).into_iter().map(|(set, binding)| {
        edit(move |draft| {
            if !in_any_stage(draft, |module| variables_at(module, set, binding).next().is_some()) {
                let bindings = &mut draft.run.bindings;
                bindings.descriptors.retain(|each| (each.set, each.binding) != (set, binding));
                bindings.images.retain(|each| (each.set, each.binding) != (set, binding));
            }
        })
    }));
    edits.push(edit(|draft| {
        if !in_any_stage(draft, |module| push_constants(module).is_some()) {
            draft.run.bindings.push_constants = None;
        }
        drop_unbound(draft);
    }));
    edits
}

fn in_any_stage(draft: &Draft, holds: impl Fn(&Module) -> bool) -> bool {
    holds(&draft.module) || draft.other_modules().iter().any(|other| holds(other))
}

fn drop_unbound(draft: &mut Draft) {
    let bound: Vec<_> = draft.run.buffers_mut().collect();
    let kept: BTreeSet<usize> = bound.iter().map(|buffer| **buffer).collect();
    let moved: BTreeMap<usize, usize> = kept.iter().copied().zip(0..).collect();
    bound.into_iter().for_each(|buffer| *buffer = moved[buffer]);
    draft.case.buffers = kept.iter().map(|&buffer| draft.case.buffers[buffer].clone()).collect();
    move_regions(draft, |region| Some(Region { buffer: *moved.get(&region.buffer)?, ..region }));
}

fn move_regions(draft: &mut Draft, moved: impl Fn(Region) -> Option<Region>) {
    let lists = draft
        .case
        .checks
        .iter_mut()
        .map(|check| &mut check.outputs)
        .chain([&mut draft.run.atomic_records]);
    lists.for_each(|regions| *regions = regions.iter().copied().filter_map(&moved).collect());
    draft.run.lane_record = draft.run.lane_record.and_then(moved);
}

/// Cuts each buffer down to the members that are used, and to the elements that were touched.
pub fn repack<'a>(subject: &Subject<'a>) -> Vec<Edit<'a>> {
    let (observed, module, run) = (subject.observed, subject.observed.module(), &subject.draft.run);
    let mut bases = Vec::new();
    for descriptor in &run.bindings.descriptors {
        let is_whole =
            (descriptor.offset, descriptor.range, descriptor.dynamic_offset) == (0, None, None);
        bases.extend(
            variables_at(module, descriptor.set, descriptor.binding)
                .map(|variable| (descriptor.buffer, is_whole.then_some(variable))),
        );
    }
    let parameters =
        observed.entry().into_iter().flat_map(|entry| &module.functions[entry.function].parameters);
    for (&parameter, argument) in parameters.zip(&run.bindings.arguments) {
        if let Argument::Buffer(buffer) = *argument {
            bases.push((buffer, Some(parameter)));
        }
    }
    bases.extend(run.bindings.addresses.iter().map(|address| (address.buffer, None)));
    bases.extend(run.bindings.push_constants.map(|buffer| (buffer, push_constants(module))));
    bases.extend(run.bindings.bound_images().map(|image| (image.buffer, None)));
    let is_only_view = |buffer| {
        subject.draft.case.steps.len() == 1
            && bases.iter().filter(|(other, _)| *other == buffer).count() == 1
    };
    let plain = bases
        .iter()
        .filter_map(|&(buffer, base)| Some((buffer, base.filter(|_| is_only_view(buffer))?)));
    plain
        .map(|(buffer, base)| edit(move |draft| _ = repack_one(draft, observed, buffer, base)))
        .collect()
}

/// How far into a region the accesses start, at most.
fn last_touched(observed: &Observed, region: Region) -> usize {
    let addresses = observed.instances().iter().filter_map(|instance| instance.address);
    addresses
        .filter(|&(buffer, offset)| region.contains(buffer, offset))
        .map(|(_, offset)| offset - region.offset)
        .max()
        .unwrap_or(0)
}

/// Keeps at least this many bytes of a whole buffer.
pub fn cut_short(draft: &mut Draft, whole: Region, length: usize) {
    let length = length.next_multiple_of(MOST_ALIGNMENT).min(whole.length);
    draft.case.buffers[whole.buffer].bytes.truncate(length);
    move_regions(draft, |region| match region.buffer == whole.buffer {
        true => shifted(region, whole, Region { length, ..whole }),
        false => Some(region),
    });
}

fn repack_one(draft: &mut Draft, observed: &Observed, buffer: usize, base: ValueId) -> Option<()> {
    let module = &mut draft.module;
    let (old_type, layouts) =
        (module.types.pointee(module[base].ty)?, Layouts::unspecialized(module));
    let old_bytes = draft.case.buffers[buffer].bytes.clone();
    let Type::Struct { members: old_members, decorations } = module.types[old_type].clone() else {
        let size = layouts.size(old_type).max(1) as usize;
        let whole = Region { buffer, offset: 0, length: old_bytes.len() };
        cut_short(draft, whole, (last_touched(observed, whole) / size + 1) * size);
        return Some(());
    };
    // For each member that is used, its access chains and whether they all go on into it.
    let mut used: BTreeMap<usize, (Vec<(ValueId, usize)>, bool)> = BTreeMap::new();
    for user in users(module, base) {
        let inst = module[user].inst()?;
        let place = member_operand(inst.op).filter(|_| inst.type_operand.is_none())?;
        inst.args[1..place]
            .iter()
            .all(|&element| module.constant_bits(element) == Some(0))
            .then_some(())?;
        let (chains, goes_on) = used
            .entry(module.constant_bits(*inst.args.get(place)?)? as usize)
            .or_insert((Vec::new(), true));
        chains.push((user, place));
        *goes_on &= inst.args.len() > place + 1;
    }
    let (mut members, mut moves, mut end) = (Vec::new(), Vec::new(), 0_usize);
    for (&index, (chains, goes_on)) in &used {
        let mut member = old_members.get(index)?.clone();
        let offset = layouts.offsets(old_type)[index] as usize;
        let is_open =
            matches!(module.types[member.ty], Type::Array { length: Length::Runtime, .. });
        let length = if is_open {
            old_bytes.len().checked_sub(offset)?
        } else {
            layouts.member_size(module, &member) as usize
        };
        let from = Region { buffer, offset, length };
        let mut kept = length;
        if let (true, Type::Array { element, length: Length::Fixed(_) | Length::Runtime, stride }) =
            (goes_on, module.types[member.ty].clone())
        {
            let step = layouts.stride(member.ty).max(1) as usize;
            let count = last_touched(observed, from) / step + 1;
            kept = length.min(count * step);
            if !is_open {
                member.ty = module.types.intern(Type::Array {
                    element,
                    length: Length::Fixed(count as u64),
                    stride,
                });
            }
        }
        let alignment = match member.offset {
            Some(_) => 1 << (offset | MOST_ALIGNMENT).trailing_zeros(),
            None => layouts.alignment(old_members[index].ty).max(1) as usize,
        };
        let to = Region { buffer, offset: end.next_multiple_of(alignment), length: kept };
        end = to.offset + kept;
        member.offset = member.offset.map(|_| to.offset as u32);
        let new_index = module.constant(ScalarType::U32, members.len() as u64);
        for &(chain, place) in chains.iter().filter(|_| members.len() != index) {
            if let Def::Inst(inst) = &mut module[chain].def {
                inst.args[place] = new_index;
            }
        }
        members.push(member);
        moves.push((from, to));
    }
    (!members.is_empty()).then_some(())?;
    let (class, new_type) = (
        module.types.storage_class(module[base].ty)?,
        module.types.intern(Type::Struct { members, decorations }),
    );
    module[base].ty = module.types.pointer(class, new_type);
    if let Def::Variable { data, .. } = &mut module[base].def {
        *data = Some(new_type);
    }
    let mut bytes =
        vec![0; end.next_multiple_of(draft.case.buffers[buffer].element.bytes().max(4))];
    for (from, to) in &moves {
        bytes[to.offset..][..to.length]
            .copy_from_slice(old_bytes.get(from.offset..)?.get(..to.length)?);
    }
    draft.case.buffers[buffer].bytes = bytes;
    draft.run.bindings.addresses.retain_mut(|address| {
        let place = address.place();
        let moved = moves.iter().find_map(|&(from, to)| shifted(place, from, to));
        let kept = if place.buffer == buffer { moved } else { Some(place) };
        kept.filter(|it| it.length == place.length).inspect(|it| address.at = it.offset).is_some()
    });
    move_regions(draft, |region| {
        if region.buffer == buffer {
            moves.iter().find_map(|&(from, to)| shifted(region, from, to))
        } else {
            Some(region)
        }
    });
    Some(())
}

/// What is left of a region once the bytes `from` have moved, and been cut short, to `to`.
fn shifted(region: Region, from: Region, to: Region) -> Option<Region> {
    let start = region.offset.max(from.offset) - from.offset;
    let end = (region.offset + region.length).checked_sub(from.offset)?.min(to.length);
    (start < end).then(|| Region {
        buffer: to.buffer,
        offset: to.offset + start,
        length: end - start,
    })
}
