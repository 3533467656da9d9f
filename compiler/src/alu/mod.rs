//! The arithmetic of the machine. Constant folding, the scalar unit and the vector unit all use it.

mod float;
mod integer;
pub mod math;
pub mod soft;

pub use float::{Conversion, FloatOp, Number, Relation};
pub use integer::{Integer, IntegerOp, Width};

use assay_ir::{FloatFormat, spirv::FPRoundingMode as Rounding};
use soft::Encoding;

/// An operation on up to three 64-bit registers. Booleans are 0 and 1.
#[derive(Clone, Copy, Debug)]
pub enum Alu {
    Copy,
    /// The second operand if the first is 1, or else the third.
    Select,
    And,
    Or,
    Xor,
    Add(Width),
    Subtract(Width),
    Multiply(Width),
    ShiftLeft(Width),
    ShiftRight,
    ShiftRightSigned(Width),
    /// To 64 bits.
    SignExtend(Width),
    Equal,
    NotEqual,
    Less(Integer),
    LessOrEqual(Integer),
    Min(Integer),
    Max(Integer),
    Integer(IntegerOp, Integer),
    Float(FloatOp, FloatFormat, Rounding),
    Compare(Relation, FloatFormat),
    FlushSubnormal(FloatFormat),
    Convert(Conversion),
    /// On f64 operands.
    Math(math::Function),
}

/// Something that applies an operation to its operands: one set of them, or a whole subgroup's.
pub trait Unit {
    type Output;

    /// For operations without branches, which may run on inactive lanes and so can be vectorised.
    fn packed(self, operation: impl Fn(u64, u64, u64) -> u64) -> Self::Output;

    fn lane_by_lane(self, operation: &dyn Fn([u64; 3]) -> u64) -> Self::Output;
}

impl Unit for [u64; 3] {
    type Output = u64;

    #[inline]
    fn packed(self, operation: impl Fn(u64, u64, u64) -> u64) -> u64 {
        operation(self[0], self[1], self[2])
    }

    #[inline]
    fn lane_by_lane(self, operation: &dyn Fn([u64; 3]) -> u64) -> u64 {
        operation(self)
    }
}

impl Alu {
    /// On one set of operands.
    pub fn evaluate(&self, operands: [u64; 3]) -> u64 {
        self.apply(operands)
    }

    #[inline(always)]
    pub fn apply<U: Unit>(self, unit: U) -> U::Output {
        match self {
            Self::Copy => unit.packed(|a, _, _| a),
            Self::Select => unit.packed(|a, b, c| c ^ ((b ^ c) & (a & 1).wrapping_neg())),
            Self::And => unit.packed(|a, b, _| a & b),
            Self::Or => unit.packed(|a, b, _| a | b),
            Self::Xor => unit.packed(|a, b, _| a ^ b),
            Self::Add(width) => unit.packed(|a, b, _| a.wrapping_add(b) & width.mask()),
            Self::Subtract(width) => unit.packed(|a, b, _| a.wrapping_sub(b) & width.mask()),
            Self::Multiply(width) => unit.packed(|a, b, _| a.wrapping_mul(b) & width.mask()),
            Self::ShiftLeft(width) => unit.packed(|a, b, _| a << (b & 63) & width.mask()),
            Self::ShiftRight => unit.packed(|a, b, _| a >> (b & 63)),
            Self::ShiftRightSigned(width) => unit
                .packed(|a, b, _| (width.sign_extend(a) as i64 >> (b & 63)) as u64 & width.mask()),
            Self::SignExtend(width) => unit.packed(|a, _, _| width.sign_extend(a)),
            Self::Equal => unit.packed(|a, b, _| (a == b).into()),
            Self::NotEqual => unit.packed(|a, b, _| (a != b).into()),
            Self::Less(ty) => unit.packed(|a, b, _| (rank(ty, a) < rank(ty, b)).into()),
            Self::LessOrEqual(ty) => unit.packed(|a, b, _| (rank(ty, a) <= rank(ty, b)).into()),
            Self::Min(ty) => unit.packed(|a, b, _| rank(ty, rank(ty, a).min(rank(ty, b)))),
            Self::Max(ty) => unit.packed(|a, b, _| rank(ty, rank(ty, a).max(rank(ty, b)))),
            Self::Integer(op, ty) => unit.lane_by_lane(&|bits| op.apply(ty, bits)),
            Self::Float(op, format, rounding) => float(op, format, rounding, unit),
            Self::Compare(relation, format) => unit.lane_by_lane(&|[a, b, _]| {
                relation.holds(soft::widen(format, a), soft::widen(format, b)).into()
            }),
            Self::FlushSubnormal(format) => {
                let (sign, normal) = (format.sign_bit(), format.smallest_normal());
                unit.packed(|a, _, _| if a & !sign < normal { a & sign } else { a })
            }
            Self::Convert(conversion) => convert(conversion, unit),
            Self::Math(function) => unit.lane_by_lane(&|[a, b, _]| {
                function(f64::from_bits(a), f64::from_bits(b)).to_bits()
            }),
        }
    }
}

/// Maps integers to unsigned ones in the same order, and back again.
#[inline]
fn rank(ty: Integer, bits: u64) -> u64 {
    bits ^ u64::from(ty.signed) << (ty.width.0 - 1)
}

/// The host has instructions for the commonest cases.
#[inline(always)]
fn float<U: Unit>(op: FloatOp, format: FloatFormat, rounding: Rounding, unit: U) -> U::Output {
    use {FloatFormat::F32, Rounding::RTE};
    let single = |bits: u64| f32::from_bits(bits as u32);
    match (op, format, rounding) {
        (FloatOp::Add, F32, RTE) => unit.packed(|a, b, _| (single(a) + single(b)).to_bits().into()),
        (FloatOp::Subtract, F32, RTE) => {
            unit.packed(|a, b, _| (single(a) - single(b)).to_bits().into())
        }
        (FloatOp::Multiply, F32, RTE) => {
            unit.packed(|a, b, _| (single(a) * single(b)).to_bits().into())
        }
        (FloatOp::Divide, F32, RTE) => {
            unit.packed(|a, b, _| (single(a) / single(b)).to_bits().into())
        }
        _ => unit.lane_by_lane(&|bits| op.apply(format, rounding, bits)),
    }
}

#[inline(always)]
fn convert<U: Unit>(conversion: Conversion, unit: U) -> U::Output {
    match conversion {
        Conversion {
            from: Number::Integer(Integer { width: Width::W32, signed }),
            to: Number::Float(FloatFormat::F32),
            rounding: Rounding::RTE,
            ..
        } => match signed {
            true => unit.packed(|a, _, _| (a as i32 as f32).to_bits().into()),
            false => unit.packed(|a, _, _| (a as u32 as f32).to_bits().into()),
        },
        _ => unit.lane_by_lane(&|[a, ..]| conversion.apply(a)),
    }
}
