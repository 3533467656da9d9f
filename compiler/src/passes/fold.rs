//! Constant folding, with the arithmetic of the machine.

use super::{Context, builder::rewrite};
use crate::{
    Error, Fault, Faults,
    alu::soft::{self, Encoding},
    device::WIDEST,
    machine::Operand,
    select::{Emitter, Parts, Site, constant_parts},
    shapes::{Shapes, part_types},
};
use assay_ir::{
    Def, Effect,
    FloatFormat::{Bf16, F16, F32},
    Module, Op, ScalarType, Type, TypeId, Value, ValueId,
};

/// Larger composites are cheaper to build when the program runs than to spell out.
const MOST_FOLDED_LEAVES: usize = 64;

pub fn run(module: &mut Module, context: &Context) -> bool {
    let folder = Folder::new(module, context);
    rewrite(module, context, |builder, value, inst| {
        let module = &mut *builder.module;
        let is_small = |value: ValueId| {
            folder.shapes.leaves(module[value].ty).is_ok_and(|n| n <= MOST_FOLDED_LEAVES)
        };
        let is_known = |&arg: &ValueId| module[arg].def.is_constant() && is_small(arg);
        if inst.op.row().effect != Effect::Pure
            || !inst.args.iter().all(is_known)
            || !is_small(value)
        {
            return None;
        }
        folder.fold(module, &module[value].clone())
    })
}

pub struct Folder<'a> {
    context: &'a Context,
    shapes: Shapes,
}

impl<'a> Folder<'a> {
    pub fn new(module: &Module, context: &'a Context) -> Self {
        Self { context, shapes: Shapes::new(module, WIDEST) }
    }

    /// The constant that an instruction gives, if its operands are constants.
    pub fn fold(&self, module: &mut Module, value: &Value) -> Option<ValueId> {
        let (inst, shapes) = (value.inst()?, &self.shapes);
        // What a lane holds of a cooperative matrix is for the back end to say.
        let is_opaque =
            |ty| module.types.shape(ty).is_none() && shapes.holds_cooperative_matrix(ty);
        if is_opaque(value.ty) || inst.args.iter().any(|&arg| is_opaque(module[arg].ty)) {
            return None;
        }
        let not_constant = |_| Err(Error::Unsupported(String::new()));
        let args =
            inst.args.iter().map(|&arg| constant_parts(module, shapes, arg, &not_constant).ok());
        let args = &args.collect::<Option<Vec<_>>>()?;
        let (emitter, modes) = (&Emitter::default(), &self.context.modes);
        let site =
            Site { emitter, module, shapes, modes, faults: Faults::default(), value, inst, args };
        let mut parts = site.select().ok()?;
        if inst.op == Op::FConvert {
            self.narrowing_shortcuts(site, &mut parts)?;
        }
        build(module, value.ty, &mut parts.into_iter())
    }

    fn narrowing_shortcuts(&self, site: Site, results: &mut Parts) -> Option<()> {
        let has = |fault| self.context.faults.has(fault);
        let (ScalarType::Float(from), ScalarType::Float(to)) =
            (site.scalar(0), site.result_scalar())
        else {
            return None;
        };
        for (result, source) in results.iter_mut().zip(&site.args[0]) {
            let bits = source.constant()?;
            if (from, to) == (F32, Bf16) && has(Fault::FoldBf16NanToInf) {
                *result = (bits >> 16).into();
            } else if to == F16 && soft::is_nan(from, bits) && has(Fault::FoldF16NanSignals) {
                *result = (F16.infinity() | 1).into();
            }
        }
        Some(())
    }
}

/// The constant of a type with these leaves.
fn build(
    module: &mut Module,
    ty: TypeId,
    leaves: &mut dyn Iterator<Item = Operand>,
) -> Option<ValueId> {
    let members = match module.types[ty] {
        Type::Scalar(scalar) => return Some(module.constant(scalar, leaves.next()?.constant()?)),
        Type::Vector { .. } | Type::Matrix { .. } | Type::Array { .. } | Type::Struct { .. } => {
            part_types(module, ty)
        }
        _ => return None,
    };
    let parts =
        members.into_iter().map(|member| build(module, member, leaves)).collect::<Option<_>>()?;
    Some(module.add(ty, Def::Composite(parts)))
}
