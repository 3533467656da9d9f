//! What loads, stores, copies and other bit-preserving instructions may do to a float.

use super::{
    Rules, Scalar,
    convert::Whole,
    floats::{Floats, NAN, ZEROS},
    format::Grid,
    history::History,
    integer::limits,
    relaxed::{moves_relaxed, narrowed},
    scalar::Set,
};
use crate::{Cause, Reason};
use assay_ir::{FloatFormat, Module, ScalarType, ValueId, spirv::FPFastMathMode as Flags};

/// No instruction promises the payload or sign of a NaN (SPIR-V 3.2.5). Under the fast-math flags,
/// which VK-prec sets by default even on a load, NaN and infinity go unchecked and a zero may have
/// either sign. On OpenGL "any instruction" may flush a subnormal (OpenGL 4.6, C.5).
#[derive(Clone, Copy, Debug)]
pub struct Move {
    instruction: ValueId,
    kind: MovedAs,
}

#[derive(Clone, Copy, Debug)]
enum MovedAs {
    Float {
        format: FloatFormat,
        flags: Flags,
        may_flush: bool,
    },
    /// `RelaxedPrecision`, under which only an integer that fits so many bits is sure (SPIR-V 2.14).
    RelaxedInteger {
        bits: u32,
        signed: bool,
    },
    RelaxedFloat {
        keeps_infinities: bool,
    },
}

impl Move {
    /// For the scalars of type `ty` that `instruction` moves. `None` if they stay as they are.
    pub fn prepare(
        module: &Module,
        instruction: ValueId,
        ty: ScalarType,
        rules: &Rules,
    ) -> Option<Self> {
        let relaxed = Self::of_relaxed(module, instruction, ty, rules);
        let kind = match ty {
            _ if rules.as_device => return None,
            _ if relaxed.is_some() => return relaxed,
            ScalarType::Float(format) => MovedAs::Float {
                format,
                flags: rules.flags(module, instruction, &[format], true),
                may_flush: rules.is_opengl,
            },
            _ => return None,
        };
        Some(Self { instruction, kind })
    }

    /// For either side of an `OpBitcast`, which `SignedZeroInfNanPreserve` does not list.
    /// `unpacks` says that it is the result, and narrower than the operand's components.
    pub(super) fn of_bitcast(
        module: &Module,
        instruction: ValueId,
        ty: ScalarType,
        rules: &Rules,
        unpacks: bool,
    ) -> Option<Self> {
        let ScalarType::Float(format) = ty else { return None };
        let mut flags = rules.flags(module, instruction, &[format], false);
        flags.set(
            Flags::NSZ,
            rules.flags(module, instruction, &[format], true).contains(Flags::NSZ),
        );
        let may_flush = unpacks && rules.must_flush(format) || rules.is_opengl;
        Some(Self { instruction, kind: MovedAs::Float { format, flags, may_flush } })
    }

    /// For the result of an operation, if it has `RelaxedPrecision`.
    pub(super) fn of_relaxed(
        module: &Module,
        instruction: ValueId,
        ty: ScalarType,
        rules: &Rules,
    ) -> Option<Self> {
        let kind = match ty {
            ScalarType::Int { bits: 32, signed } => MovedAs::RelaxedInteger { bits: 16, signed },
            ScalarType::F32 => MovedAs::RelaxedFloat { keeps_infinities: rules.keeps_infinities },
            _ => return None,
        };
        moves_relaxed(module, instruction).then_some(Self { instruction, kind })
    }

    /// For an operand of a relaxed operation, which must fit so many bits.
    pub(super) fn of_relaxed_operand(instruction: ValueId, bits: u32, signed: bool) -> Self {
        Self { instruction, kind: MovedAs::RelaxedInteger { bits, signed } }
    }

    /// For the old value that an arithmetic atomic returns. VK-prec neither calls such an atomic
    /// bit-preserving nor binds it by `DenormPreserve`.
    pub(crate) fn flushing(mut self) -> Self {
        if let MovedAs::Float { may_flush, .. } = &mut self.kind {
            *may_flush = true;
        }
        self
    }

    /// Whether the value may be a subnormal that this may turn into zero.
    pub(crate) fn may_flush(&self, value: Scalar) -> bool {
        let MovedAs::Float { format, may_flush: true, .. } = self.kind else { return false };
        !value.is_unbounded() && value.floats(format).0.has_subnormals(Grid::of(format))
    }

    /// Adds every zero and subnormal to a value that may be one of them.
    pub(crate) fn blur_tiny(&self, value: Scalar) -> Scalar {
        let MovedAs::Float { format, .. } = self.kind else { return value };
        let (set, grid) = (value.floats(format).0, Grid::of(format));
        if value.is_unbounded() || !set.has(ZEROS) && !set.has_subnormals(grid) {
            return value;
        }
        let largest = grid.min_normal - grid.tiny;
        let set = set.union(Floats::between(-largest, largest));
        Scalar::of_floats(value.bits, format, set, History::NONE)
    }

    #[inline]
    pub fn apply(&self, value: Scalar) -> Scalar {
        if self.surely_keeps(&value) { value } else { self.apply_to_unusual(value) }
    }

    #[inline]
    pub(crate) fn surely_keeps(&self, value: &Scalar) -> bool {
        let MovedAs::Float { format, .. } = self.kind else { return false };
        match value.set {
            Set::Floats { format: own, extras: 0, lo, hi, .. } if own == format => {
                lo.is_finite() && hi.is_finite()
            }
            Set::Exact | Set::Computed(..) => {
                let all_ones = (1 << format.exponent_bits()) - 1;
                (1..all_ones).contains(&(value.bits >> format.fraction_bits() & all_ones))
            }
            _ => false,
        }
    }

    fn apply_to_unusual(&self, value: Scalar) -> Scalar {
        let unchecked = |reason| {
            Scalar::any(value.bits).because(Cause { instruction: self.instruction, reason })
        };
        match self.kind {
            _ if value.is_unbounded() => value,
            MovedAs::RelaxedInteger { bits, signed } => {
                let (least, greatest) = limits(bits, signed);
                let (lo, hi) = Whole { width: 32, signed }.hull(&value);
                if least <= lo && hi <= greatest { value } else { unchecked(Reason::Relaxed) }
            }
            MovedAs::RelaxedFloat { keeps_infinities } => {
                let (set, history) = value.floats(FloatFormat::F32);
                match narrowed(set, history, keeps_infinities) {
                    Some((set, history)) => {
                        Scalar::of_floats(value.bits, FloatFormat::F32, set, history)
                    }
                    None if set.is_infinity() => unchecked(Reason::Infinity),
                    None => unchecked(Reason::Relaxed),
                }
            }
            MovedAs::Float { format, flags, may_flush } => {
                let (mut set, history) = value.floats(format);
                if flags.contains(Flags::NOT_NAN) && set.has(NAN) {
                    return unchecked(Reason::Nan);
                } else if flags.contains(Flags::NOT_INF) && set.has_infinity() {
                    return unchecked(Reason::Infinity);
                }
                if flags.contains(Flags::NSZ) && set.has(ZEROS)
                    || may_flush && set.has_subnormals(Grid::of(format))
                {
                    set.extras |= ZEROS;
                } else if !set.has(NAN) {
                    return value;
                }
                Scalar::of_floats(value.bits, format, set, history)
            }
        }
    }
}
