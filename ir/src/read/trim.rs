//! Modules without what they do not use: for our reader, and for a target that would refuse it.

use super::{
    Checked,
    entry::stage_of,
    read, read_part,
    used::{Extras, Parsed},
};
use crate::{
    Error, Features, Type,
    binary::{self, HEADER_WORDS, Instruction},
    requirements,
};
use spirv::{AddressingModel, Capability, Op, StorageClass};

/// Each entry point that is tried alone costs a reading of the module.
const MOST_TRIED_ALONE: usize = 64;

/// Those that a dispatch runs, or if there are none, those that a draw does.
fn modelled<'p, 'w>(parsed: &'p Parsed<'w>) -> Vec<&'p Instruction<'w>> {
    let known = parsed.entry_points().filter_map(|entry| Some((entry, stage_of(entry.words[0])?)));
    let (drawn, dispatched): (Vec<_>, Vec<_>) = known.partition(|(_, stage)| stage.is_graphics());
    if dispatched.is_empty() { drawn } else { dispatched }
        .into_iter()
        .map(|(entry, _)| entry)
        .collect()
}

/// Reads what the entry points use, of a module that met with this `refusal` as a whole.
pub(super) fn read_used(words: &[u32], refusal: Error) -> Result<Checked, Error> {
    let Ok(parsed) = Parsed::new(words) else { return Err(refusal) };
    let entries = modelled(&parsed);
    if entries.is_empty() && parsed.entry_points().next().is_some() {
        return Err(refusal);
    }
    let read = |entries: &[_]| read_part(words, Some(&parsed.used_by(entries, Extras::Kept)));
    let refusal = match read(&entries) {
        Err(error) if error.is_unsupported() && (2..=MOST_TRIED_ALONE).contains(&entries.len()) => {
            error
        }
        done => return done,
    };
    let (mut taken, mut passed_over) = (Vec::new(), Vec::new());
    for entry in entries {
        match read(&[entry]) {
            Ok(_) => taken.push(entry),
            Err(error) if error.is_unsupported() => {
                passed_over.push((entry.operands[2].string(), error))
            }
            Err(error) => return Err(error),
        }
    }
    if taken.is_empty() {
        return Err(refusal);
    }
    Ok(Checked { passed_over, ..read(&taken)? })
}

/// The module with only what its entry points use, and no debug information but names and lines.
pub fn without_unused(words: &[u32]) -> Result<Vec<u32>, Error> {
    let parsed = Parsed::new(words)?;
    let used = parsed.used_by(&Vec::from_iter(parsed.entry_points()), Extras::Kept);
    Ok(parsed.write(parsed.part(&used)))
}

/// The module with only what these entry points use, with no lines, and without the
/// capabilities and extensions that a target lacks. `None` if it needs one of those.
pub fn trimmed_for(words: &[u32], entries: &[&str], target: &Features) -> Option<Vec<u32>> {
    let parsed = Parsed::new(words).ok()?;
    let is_named = |entry: &&Instruction| entries.contains(&entry.operands[2].string().as_str());
    let entries = Vec::from_iter(modelled(&parsed).into_iter().filter(is_named));
    let used = parsed.used_by(&entries, Extras::Dropped);
    let mut module = read_part(words, Some(&used)).ok()?.into_module();

    let offered = requirements::implied(&target.capabilities);
    // A capability that goes may have declared others.
    let mut capabilities = requirements::implied(&module.capabilities);
    capabilities.retain(|each| offered.contains(each));
    let has_addresses = module.types.iter().any(|(_, ty)| {
        matches!(ty, Type::Pointer { class: StorageClass::PhysicalStorageBuffer, .. })
    });
    if module.addressing == AddressingModel::PhysicalStorageBuffer64 && !has_addresses {
        module.addressing = AddressingModel::Logical;
    }
    let addressing = [module.addressing as u32];
    // The reader lets a module go without some capabilities that the specifications ask of it.
    let declared = module.capabilities.clone();
    module.declare_requirements();
    if module.capabilities.intersection(&declared).any(|each| !capabilities.contains(each)) {
        return None;
    }
    let stays = |instruction: &Instruction| match instruction.opcode {
        Op::Capability => false,
        Op::Extension => target.allows_extension(&instruction.operands[0].string(), target.version),
        _ => true,
    };
    let mut words = parsed.write(parsed.part(&used).filter(stays).map(|instruction| {
        let mut operands: Vec<_> = instruction.operands.into_vec();
        if instruction.opcode == Op::MemoryModel {
            operands[0].words = &addressing;
        }
        Instruction { operands: operands.into(), ..instruction }
    }));
    let declaration = |each: Capability| [binary::first_word(Op::Capability, 2), each as u32];
    words.splice(HEADER_WORDS..HEADER_WORDS, capabilities.into_iter().flat_map(declaration));
    read(&words).is_ok_and(|module| target.lacks(&module).is_none()).then_some(words)
}

/// The module without the offsets and strides of types that no buffer holds. Some front ends give
/// them to every type, which Vulkan forbids in workgroup and private memory.
pub fn without_idle_layouts(words: &[u32]) -> Result<Vec<u32>, Error> {
    use StorageClass::{PhysicalStorageBuffer, PushConstant, StorageBuffer, Uniform};
    use spirv::Decoration::{ArrayStride, ColMajor, MatrixStride, Offset, RowMajor};
    let parsed = Parsed::new(words)?;
    let points_into_a_buffer = |it: &&Instruction| {
        it.opcode == Op::TypePointer
            && matches!(
                StorageClass::from_u32(it.words[0]),
                Some(StorageBuffer | Uniform | PushConstant | PhysicalStorageBuffer)
            )
    };
    let pointers = parsed.instructions.iter().filter(points_into_a_buffer);
    let held = parsed.reached_from(pointers.filter_map(|it| it.result).collect(), Extras::Kept);
    let is_idle = |it: &Instruction| {
        let kind = match it.opcode {
            Op::Decorate => it.words[1],
            Op::MemberDecorate => it.words[2],
            _ => return false,
        };
        let kind = spirv::Decoration::from_u32(kind);
        matches!(kind, Some(ArrayStride | Offset | MatrixStride | RowMajor | ColMajor))
            && !held.has(it.words[0])
    };
    Ok(parsed.write(parsed.instructions.iter().filter(|it| !is_idle(it)).cloned()))
}
