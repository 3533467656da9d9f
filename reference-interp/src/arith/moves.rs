//! What loads, stores, copies and other bit-preserving instructions may do to a float.

use super::{
    Rules, Scalar,
    floats::{Floats, NAN, ZEROS},
    format::Grid,
    history::History,
    integer::{limits, widened},
    scalar::Set,
};
use assay_ir::{
    Decorations, FloatFormat, Module, ScalarType, ValueId,
    spirv::{Decoration, FPFastMathMode as Flags},
};

/// No instruction promises the payload or sign of a NaN (SPIR-V 3.2.5). Under the fast-math flags,
/// which VK-prec sets by default even on a load, NaN and infinity go unchecked and a zero may have
/// either sign.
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
    /// `RelaxedPrecision`, under which only an integer that fits 16 bits is sure (SPIR-V 2.14).
    Relaxed(ScalarType),
}

impl Move {
    /// For the scalars of type `ty` that `instruction` moves. `None` if they stay as they are.
    pub fn prepare(
        module: &Module,
        instruction: ValueId,
        ty: ScalarType,
        rules: &Rules,
    ) -> Option<Self> {
        let kind = match ty {
            _ if rules.as_device => return None,
            _ if is_relaxed(module, instruction, ty) => MovedAs::Relaxed(ty),
            ScalarType::Float(format) => MovedAs::Float {
                format,
                flags: rules.flags(module, instruction, &[format], true),
                may_flush: false,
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
        let may_flush = unpacks && rules.must_flush(format);
        Some(Self { instruction, kind: MovedAs::Float { format, flags, may_flush } })
    }

    /// For the result of an operation, if it has `RelaxedPrecision`.
    pub(super) fn of_relaxed(
        module: &Module,
        instruction: ValueId,
        ty: ScalarType,
    ) -> Option<Self> {
        is_relaxed(module, instruction, ty)
            .then_some(Self { instruction, kind: MovedAs::Relaxed(ty) })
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
            Set::Exact | Set::Computed(_) => {
                let all_ones = (1 << format.exponent_bits()) - 1;
                (1..all_ones).contains(&(value.bits >> format.fraction_bits() & all_ones))
            }
            _ => false,
        }
    }

    fn apply_to_unusual(&self, value: Scalar) -> Scalar {
        let unchecked = Scalar::any(value.bits).caused_by(self.instruction);
        match self.kind {
            _ if value.is_unbounded() => value,
            MovedAs::Relaxed(ScalarType::Int { bits, signed }) if value.is_exact() => {
                let (least, greatest) = limits(16, signed);
                if (least..=greatest).contains(&widened(value.bits, bits, signed)) {
                    value
                } else {
                    unchecked
                }
            }
            MovedAs::Relaxed(_) => unchecked,
            MovedAs::Float { format, flags, may_flush } => {
                let (mut set, history) = value.floats(format);
                if flags.contains(Flags::NOT_NAN) && set.has(NAN)
                    || flags.contains(Flags::NOT_INF) && set.has_infinity()
                {
                    return unchecked;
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

/// The decoration counts on the instruction, or on the variable that it reads or writes.
fn is_relaxed(module: &Module, instruction: ValueId, ty: ScalarType) -> bool {
    let is_pointer = |&value: &ValueId| module.types.storage_class(module[value].ty).is_some();
    let pointer = |&value: &ValueId| module[value].inst()?.args.first().copied().filter(is_pointer);
    let mut chain = std::iter::successors(Some(instruction), pointer);
    ty.bits() == 32
        && chain.any(|value| module[value].decorations.has(Decoration::RelaxedPrecision))
}
