//! Values that any stage of a draw can compute alike, from constants and uniforms, and their copying.

use super::accesses::is_chain;
use crate::{passes::builder::Builder, shapes::length};
use assay_ir::{
    Decorations, Def, Inst, Length, Module, Op,
    Op::*,
    Type, TypeId, ValueId,
    spirv::{Decoration, StorageClass},
};

/// The instructions of one copy.
const MOST_COPIED: u32 = 24;

/// It is defined for all operands and the same in every stage, so it may run where it did not.
pub fn is_total(op: Op) -> bool {
    matches!(op, IAdd | ISub | IMul | SNegate | Not | BitwiseAnd | BitwiseOr | BitwiseXor)
}

/// Whether it is a variable that nothing can write during a draw.
pub fn is_uniform_variable(module: &Module, value: ValueId) -> bool {
    let types = &module.types;
    let is_block = |ty| matches!(&types[ty], Type::Struct { decorations, .. } if decorations.has(Decoration::Block));
    module.is_global_variable(value)
        && matches!(
            types.storage_class(module[value].ty),
            Some(StorageClass::Uniform | StorageClass::PushConstant)
        )
        && types.pointee(module[value].ty).is_some_and(is_block)
}

pub fn is_portable(module: &Module, value: ValueId) -> bool {
    let (mut work, mut copied) = (vec![value], 0);
    while let Some(value) = work.pop() {
        let is_plain = module[value].decorations.is_empty();
        let is_fit = match &module[value].def {
            Def::Constant(_) | Def::Composite(_) | Def::Null => true,
            Def::Inst(inst) if is_chain(inst.op) => {
                is_plain && inst.args[1..].iter().all(|&it| module.constant_bits(it).is_some())
            }
            Def::Inst(inst) => {
                let moves =
                    matches!(inst.op, Load | Bitcast | CompositeExtract | CompositeConstruct);
                is_plain && (moves || is_total(inst.op))
            }
            _ => is_uniform_variable(module, value),
        };
        copied += u32::from(module[value].inst().is_some());
        if !is_fit || copied > MOST_COPIED {
            return false;
        }
        work.extend(module[value].def.operands());
    }
    true
}

/// Computes a portable value in another module. If that cannot take it, dead code may be left.
pub fn copy(from: &Module, value: ValueId, builder: &mut Builder) -> Option<ValueId> {
    let (ty, mut def) = (copy_type(from, from[value].ty, builder.module)?, from[value].def.clone());
    let operands = def.operands().into_iter().map(|operand| copy(from, operand, builder));
    let operands = operands.collect::<Option<Vec<_>>>()?;
    let mut copies = operands.iter();
    def.for_each_operand_mut(|operand| *operand = copies.next().copied().unwrap_or(*operand));
    match def {
        Def::Variable { .. } => variable(from, value, ty, builder.module),
        // No access to memory that cannot change needs its memory operands.
        Def::Inst(Inst { op: Load, .. }) => Some(builder.emit(ty, Load, &operands[..1])),
        Def::Inst(inst) => Some(builder.place(ty, inst)),
        constant => Some(builder.module.add(ty, constant)),
    }
}

/// Every stage sees every descriptor. None may have two blocks of push constants.
fn variable(from: &Module, original: ValueId, ty: TypeId, to: &mut Module) -> Option<ValueId> {
    let (class, decorations) = (to.types.storage_class(ty), &from[original].decorations);
    let is_rival =
        |&it: &ValueId| to.is_global_variable(it) && to.types.storage_class(to[it].ty) == class;
    let rivals = Vec::from_iter(to.values.handles().filter(is_rival));
    let is_same = |&it: &ValueId| to[it].ty == ty && to[it].decorations == *decorations;
    let found = rivals.iter().copied().find(is_same);
    if class == Some(StorageClass::PushConstant) && rivals.len() > usize::from(found.is_some()) {
        return None;
    }
    found.or_else(|| {
        let added = to.add(ty, Def::Variable { data: to.types.pointee(ty), initializer: None });
        to[added].decorations.clone_from(decorations);
        Some(added)
    })
}

fn copy_type(from: &Module, ty: TypeId, to: &mut Module) -> Option<TypeId> {
    let mut copy = from.types[ty].clone();
    match &mut copy {
        Type::Scalar(_) | Type::Vector { .. } | Type::Matrix { .. } => {}
        Type::Array {
            element,
            length: count @ (Length::Fixed(_) | Length::Specialized(_)),
            ..
        } => {
            (*element, *count) =
                (copy_type(from, *element, to)?, Length::Fixed(length(from, *count)));
        }
        Type::Struct { members, .. } => {
            for member in members {
                member.ty = copy_type(from, member.ty, to)?;
            }
        }
        Type::Pointer {
            class: StorageClass::Uniform | StorageClass::PushConstant,
            pointee: Some(pointee),
            ..
        } => {
            *pointee = copy_type(from, *pointee, to)?;
        }
        _ => return None,
    }
    Some(to.types.intern(copy))
}
