//! Instruction selection for the operations that depend on their operands alone.
//!
//! Every value is taken apart into scalars. With constant operands nothing is emitted and the result
//! is constant, which is how constants are folded.

mod composite;
pub mod convert;
mod emitter;
mod float;
mod integer;
mod linear;

pub use emitter::{Emitter, Floats, Ints};
pub use integer::reads_signed;

use crate::{
    Error, Faults,
    alu::Alu,
    float_modes::FloatModes,
    machine::Operand,
    shapes::{Shapes, scalar_of},
};
use assay_ir::{Def, Family, FloatFormat, Inst, Module, Op, ScalarType, Value, ValueId};
use smallvec::{SmallVec, smallvec};

/// The scalars of a value. A matrix goes column by column.
pub type Parts = SmallVec<[Operand; 4]>;

/// One instruction, with its operands taken apart.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub emitter: &'a Emitter,
    pub module: &'a Module,
    pub shapes: &'a Shapes,
    pub modes: &'a FloatModes,
    pub faults: Faults,
    pub value: &'a Value,
    pub inst: &'a Inst,
    pub args: &'a [Parts],
}

impl<'a> Site<'a> {
    /// An operation that gives a second result through a pointer has it after its first.
    pub fn select(self) -> Result<Parts, Error> {
        let parts = match self.inst.op.row().family {
            // Of a cooperative matrix, which may hold integers.
            _ if self.op() == Op::MatrixTimesScalar && self.floats_of(0).is_none() => {
                integer::select(self)
            }
            Family::Integer => integer::select(self),
            Family::Logic => integer::select_logic(self),
            Family::Composite => composite::select(self)?,
            Family::Conversion => convert::select(self),
            Family::Floating => float::select(self).or_else(|| linear::select(self)),
            _ => None,
        };
        parts.ok_or_else(|| self.unsupported())
    }

    pub fn unsupported(self) -> Error {
        Error::Unsupported(self.inst.op.to_string())
    }

    pub fn op(self) -> Op {
        self.inst.op
    }

    /// The scalar type of an operand.
    pub fn scalar(self, index: usize) -> ScalarType {
        scalar_of(self.module, self.module[self.inst.args[index]].ty)
    }

    pub fn result_scalar(self) -> ScalarType {
        scalar_of(self.module, self.value.ty)
    }

    pub fn floats(self, format: FloatFormat) -> Floats<'a> {
        self.emitter.floats(format, self.modes.rounding(format))
    }

    /// Arithmetic on the type of an operand, if that is made of floats.
    pub fn floats_of(self, index: usize) -> Option<Floats<'a>> {
        match self.scalar(index) {
            ScalarType::Float(format) => Some(self.floats(format)),
            _ => None,
        }
    }

    /// Flushes subnormal results, if the entry point asks for that.
    pub fn flush(self, format: FloatFormat, parts: Parts) -> Parts {
        match self.modes.flushes(format) {
            true => {
                parts.iter().map(|&x| self.emitter.alu(Alu::FlushSubnormal(format), &[x])).collect()
            }
            false => parts,
        }
    }

    /// The operands of each component in turn. A scalar operand serves them all.
    fn components(self) -> impl Iterator<Item = [Operand; 4]> {
        let count = self.args.iter().map(Parts::len).max().unwrap_or(0);
        (0..count).map(move |component| {
            std::array::from_fn(|index| {
                let part = |arg: &Parts| arg.get(component).or(arg.first()).copied();
                self.args.get(index).and_then(part).unwrap_or(Operand::ZERO)
            })
        })
    }

    fn each(self, compute: impl Fn([Operand; 4]) -> Operand) -> Parts {
        self.components().map(compute).collect()
    }

    fn try_each(self, compute: impl Fn([Operand; 4]) -> Option<Operand>) -> Option<Parts> {
        self.components().map(compute).collect()
    }

    /// For an operation with two results: all components of the first, then all of the second.
    fn each_pair(
        self,
        compute: impl Fn([Operand; 4]) -> Option<[Operand; 2]>,
    ) -> Option<[Parts; 2]> {
        let pairs: Vec<_> = self.components().map(compute).collect::<Option<_>>()?;
        Some([0, 1].map(|index| pairs.iter().map(|pair| pair[index]).collect()))
    }
}

/// The scalars of a constant. `other` gives those of anything else.
pub fn constant_parts(
    module: &Module,
    shapes: &Shapes,
    value: ValueId,
    other: &dyn Fn(ValueId) -> Result<Parts, Error>,
) -> Result<Parts, Error> {
    let ty = module[value].ty;
    match &module[value].def {
        &Def::Constant(bits) => Ok(smallvec![bits.into()]),
        Def::Null | Def::Undef => Ok(smallvec![Operand::ZERO; shapes.leaves(ty)?]),
        Def::Composite(members) => {
            // A cooperative matrix has one member, for all its elements.
            let leaves =
                if module.types.shape(ty).is_some() { members.len() } else { shapes.leaves(ty)? };
            let mut parts = Parts::new();
            for &member in members {
                parts.extend(constant_parts(module, shapes, member, other)?);
            }
            parts.resize(leaves, parts.first().copied().unwrap_or(Operand::ZERO));
            Ok(parts)
        }
        _ => other(value),
    }
}

fn joined([mut first, second]: [Parts; 2]) -> Parts {
    first.extend(second);
    first
}
