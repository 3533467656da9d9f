//! Gives specialization constants their values, and works out the operations on them.

use super::{Context, fold::Folder};
use crate::{Error, Fault};
use assay_ir::{
    Decoration, Decorations, Def, Inst, Module, Op, ScalarType, Signature, Stage, Value, ValueId,
    spirv,
};

pub fn run(module: &mut Module, stage: &Stage, context: &Context) -> Result<bool, Error> {
    let is_open = |value: &Value| matches!(value.def, Def::SpecConstant(_) | Def::SpecOp(_));
    if !module.values.iter().any(|(_, value)| is_open(value)) {
        return Ok(false);
    }
    let folder = Folder::new(module, context);
    // Operands come before their users.
    for value in module.values.handles() {
        module[value].def = match &module[value].def {
            &Def::SpecConstant(default) => {
                Def::Constant(given(module, stage, value).unwrap_or(default))
            }
            Def::SpecOp(inst) => {
                let inst = at_working_width(module, context, value, inst.clone());
                let operation = Value { def: Def::Inst(inst.clone()), ..module[value].clone() };
                let unsupported =
                    || Error::Unsupported(format!("{} on specialization constants", inst.op));
                let result = folder.fold(module, &operation).ok_or_else(unsupported)?;
                module[result].def.clone()
            }
            _ => continue,
        };
        module[value].decorations.retain(|decoration| matches!(decoration, Decoration::BuiltIn(_)));
    }
    Ok(true)
}

fn given(module: &Module, stage: &Stage, value: ValueId) -> Option<u64> {
    let bits = *stage
        .specializations
        .get(&module[value].decorations.number(spirv::Decoration::SpecId)?)?;
    Some(match module.shape(value)?.0 {
        ScalarType::Bool => u64::from(bits != 0),
        scalar => bits & scalar.mask(),
    })
}

/// Comparisons and conversions work at the width of their operands, which is not that of their result.
fn at_working_width(
    module: &mut Module,
    context: &Context,
    value: ValueId,
    mut inst: Inst,
) -> Inst {
    let has = |fault| context.faults.has(fault);
    let other = match inst.op.row().signature {
        Signature::Compare(_) if has(Fault::SpecCompareWrongWidth) => Some(ScalarType::U32),
        _ if matches!(inst.op, Op::SConvert | Op::UConvert | Op::FConvert)
            && has(Fault::SpecConvertWrongWidth) =>
        {
            module.types.component(module[value].ty)
        }
        _ => None,
    };
    if let Some(scalar) = other {
        inst.args.iter_mut().for_each(|arg| *arg = reread(module, *arg, scalar));
    }
    inst
}

/// A constant whose components have the same low bits, as another scalar type.
fn reread(module: &mut Module, constant: ValueId, scalar: ScalarType) -> ValueId {
    match module[constant].def.clone() {
        Def::Constant(bits) => module.constant(scalar, bits),
        Def::Composite(parts) => {
            let ty = module.types.vector(scalar, parts.len() as u32);
            let parts = parts.into_iter().map(|part| reread(module, part, scalar)).collect();
            module.add(ty, Def::Composite(parts))
        }
        _ => constant,
    }
}
