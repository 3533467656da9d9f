//! The arithmetic of instructions that combine the values of several invocations: reductions and
//! scans, atomics, derivatives and cooperative multiply-adds.

use super::{
    Move, Rules, Scalar,
    blame::blamed,
    float::{Extreme, Flush, NanRule, Number, Policy, Running, Truth},
    floats::NAN,
    format::{decode_float, encode_float},
    integer::{DotProduct, Integer},
    prepare::Site,
    scalar::Loss,
};
use crate::Reason;
use assay_ir::{
    Family, FloatFormat, Module, Op, ScalarType, Signature, ValueId,
    spirv::{CooperativeMatrixOperands as MatrixOperands, FPFastMathMode as Flags, GroupOperation},
};

#[derive(Clone, Debug)]
pub struct Combiner {
    pub(super) op: Op,
    instruction: ValueId,
    pub(super) kind: CombiningRule,
    /// For the values and the results of a reduction or scan.
    relaxed: Option<Move>,
    as_device: bool,
}

#[derive(Clone, Debug)]
pub(super) enum CombiningRule {
    /// With the identity.
    Integer(Integer, u64),
    Float(Policy),
    IntegerMatrix(DotProduct),
    /// The formats of the three operands and of the result.
    FloatMatrix([FloatFormat; 4]),
    /// The same under `Assumption::PreciseMatrices`.
    PreciseMatrix(Box<[Policy; 4]>),
    Malformed,
}

impl Combiner {
    pub fn handles(op: Op) -> bool {
        use Op::*;
        matches!(op.row().signature, Signature::Scan(_))
            || op.row().family == Family::Derivative
            || integer_step(op).is_some()
            || matches!(
                op,
                AtomicFAddEXT | AtomicFMinEXT | AtomicFMaxEXT | CooperativeMatrixMulAddKHR
            )
    }

    pub fn prepare(module: &Module, instruction: ValueId, rules: &Rules) -> Self {
        let site =
            module[instruction].inst().map(|inst| Site { module, value: instruction, inst, rules });
        let op = site.as_ref().map_or(Op::CopyObject, |site| site.inst.op);
        Self {
            op,
            instruction,
            kind: site.as_ref().and_then(kind).unwrap_or(CombiningRule::Malformed),
            relaxed: site.as_ref().and_then(Site::relaxed).filter(|_| !rules.as_device),
            as_device: rules.as_device,
        }
    }

    /// What an atomic read-modify-write stores. Increment and decrement ignore `operand`.
    pub fn update(&self, old: Scalar, operand: Scalar) -> Scalar {
        let counts = matches!(self.op, Op::AtomicIIncrement | Op::AtomicIDecrement);
        let operand = if counts { Scalar::exact(1) } else { operand };
        let result = match &self.kind {
            CombiningRule::Integer(integer, _) => integer.combine(old, operand),
            CombiningRule::Float(policy) => {
                let (a, b) = (&policy.read(&old.settled()), &policy.read(&operand).leaf());
                policy.write(match self.extreme() {
                    Some(which) => policy.extreme(which, NanRule::SkippedZerosUnordered, a, b),
                    None => policy.add(a, b),
                })
            }
            _ => Scalar::POISON,
        };
        if self.as_device {
            return result.on_device([&old, &operand]);
        }
        self.blamed(result.settled(), [&old, &operand])
    }

    /// The operand with which an atomic changes nothing, if it has one.
    pub(crate) fn identity(&self) -> Option<Scalar> {
        match (&self.kind, self.op) {
            (_, Op::AtomicIIncrement | Op::AtomicIDecrement) => None,
            (CombiningRule::Integer(_, identity), _) => Some(Scalar::exact(*identity)),
            (CombiningRule::Float(policy), Op::AtomicFAddEXT) => {
                Some(Scalar::exact(encode_float(policy.format, -0.0)))
            }
            _ => None,
        }
    }

    /// A reduction or scan of the active lanes' values, in lane order, with a result for each.
    pub fn scan(&self, operation: GroupOperation, values: &[Scalar], out: &mut [Scalar]) {
        let mut total = Total::new(self);
        let narrowed = |value| self.relaxed.map_or(value, |rule| rule.apply(value));
        let result = |total: &Total, used: usize| match narrowed(total.result()) {
            result if self.as_device => result.on_device(&values[..used]),
            result if result.is_unbounded() => self.blamed(result, &values[..used]),
            result => result,
        };
        for (index, (value, out)) in values.iter().zip(out.iter_mut()).enumerate() {
            if operation == GroupOperation::ExclusiveScan {
                *out = self.despite(value, result(&total, index));
            }
            total.push(&narrowed(value.handed_over()));
            if operation == GroupOperation::InclusiveScan {
                *out = result(&total, index + 1);
            }
        }
        if !matches!(operation, GroupOperation::InclusiveScan | GroupOperation::ExclusiveScan) {
            out.fill(result(&total, values.len()));
        }
    }

    /// An exclusive scan leaves a lane's own value out, but that is still its operand, of which
    /// `NotNaN` and `NotInf` speak (SPIR-V 3.2.14). Mesa multiplies a uniform one by the lane's number.
    fn despite(&self, own: &Scalar, result: Scalar) -> Scalar {
        let CombiningRule::Float(policy) = &self.kind else { return result };
        let assumes = policy.flags.intersects(Flags::NOT_NAN | Flags::NOT_INF);
        if result.is_poison() || !assumes || policy.read(own).loss.is_none() {
            return result;
        }
        self.blamed(Scalar::lost(result.bits, Loss::MaybePoison), [own])
    }

    /// Whether one component is equal in all active lanes. Floats compare as ordered.
    pub fn all_equal(&self, values: &[Scalar]) -> Scalar {
        let Some((first, rest)) = values.split_first() else { return Scalar::exact(1) };
        let equal = |other: &Scalar| match &self.kind {
            CombiningRule::Integer(integer, _) => {
                Integer { result_width: 1, ..*integer }.combine(*first, *other)
            }
            CombiningRule::Float(policy) => {
                policy.compare(Op::FOrdEqual, &policy.read(first), &policy.read(other)).into()
            }
            _ => Scalar::POISON,
        };
        let result = match &self.kind {
            // SPIR-V 3.3.24 does not say whether a lone NaN is compared with itself.
            CombiningRule::Float(policy) if rest.is_empty() => {
                let Number { set, loss, .. } = policy.read(first);
                Truth { value: true, may_hold: true, may_fail: set.has(NAN), loss }.into()
            }
            _ if rest.is_empty() && first.is_poison() => Scalar { bits: 1, set: first.set },
            _ => rest
                .iter()
                .map(equal)
                .fold(Scalar::exact(1), |a, b| Integer::plain(Op::LogicalAnd, 1).combine(a, b)),
        };
        if self.as_device {
            return result.on_device(values);
        }
        let reason = || match &self.kind {
            CombiningRule::Float(policy) => policy.reason_in(values).unwrap_or(Reason::Borderline),
            _ => Reason::Opcode,
        };
        blamed(result, values, self.instruction, reason)
    }

    /// The derivative at `position` of a quad. A coarse one may use either row or column (Vulkan,
    /// "Derivative Operations").
    pub fn derivative(&self, quad: &[Scalar; 4], position: usize) -> Scalar {
        use Op::*;
        let CombiningRule::Float(policy) = &self.kind else { return Scalar::POISON };
        let values = quad.each_ref().map(|value| policy.read(value));
        // `step` is 1 along a row and 2 along a column.
        let along = |step: usize| {
            let from = |at: usize| policy.subtract(&values[at & 3 | step], &values[at & 3 & !step]);
            match self.op {
                DPdxFine | DPdyFine | FwidthFine => from(position),
                DPdxCoarse | DPdyCoarse | FwidthCoarse => from(0).or(from(3)),
                _ => from(position).or(from(position ^ 3)),
            }
        };
        let result = match self.op {
            DPdx | DPdxFine | DPdxCoarse => along(1),
            DPdy | DPdyFine | DPdyCoarse => along(2),
            _ => policy.add(&policy.absolute(&along(1)).leaf(), &policy.absolute(&along(2)).leaf()),
        };
        self.blamed(policy.write(result), quad)
    }

    /// One element of `A * B + C`. For floats, both order and precision are the implementation's
    /// (SPV_KHR_cooperative_matrix).
    pub fn multiply_add(&self, row: &[Scalar], column: &[Scalar], addend: Scalar) -> Scalar {
        let operands = || row.iter().chain(column).chain([&addend]);
        let result = match self.kind {
            CombiningRule::IntegerMatrix(dot) => dot.apply(row, column, addend),
            CombiningRule::PreciseMatrix(ref policies) => {
                let [a, b, c, result] = &**policies;
                let [row, column] = [(a, row), (b, column)].map(|(policy, side)| {
                    side.iter().map(|x| policy.read(x).leaf()).collect::<Vec<_>>()
                });
                let addend = c.read(&addend);
                let addend = if c.format == result.format { addend } else { addend.leaf() };
                let coarser = if c.grid.epsilon > result.grid.epsilon { c } else { result };
                let steps = Policy { grid: coarser.grid, ..*result };
                result.write(steps.dot_onto(Some(addend), row.iter().zip(&column)))
            }
            CombiningRule::FloatMatrix([a, b, c, result]) => {
                let products = row
                    .iter()
                    .zip(column)
                    .map(|(x, y)| decode_float(a, x.bits) * decode_float(b, y.bits));
                let bits =
                    encode_float(result, products.sum::<f64>() + decode_float(c, addend.bits));
                Scalar::lost(bits, operands().filter_map(Scalar::loss).fold(Loss::Any, Loss::max))
            }
            _ => Scalar::POISON,
        };
        self.blamed(result, operands())
    }

    fn blamed<'a>(
        &self,
        result: Scalar,
        operands: impl IntoIterator<Item = &'a Scalar> + Clone,
    ) -> Scalar {
        blamed(result, operands.clone(), self.instruction, || match &self.kind {
            CombiningRule::Float(policy) => policy.reason(self.op, operands, &result),
            CombiningRule::FloatMatrix(_) => Reason::MatrixPrecision,
            _ => Reason::Opcode,
        })
    }

    /// Whether this element of `A * B` may overflow in a saturating multiply-add, which leaves the
    /// result of the whole instruction undefined (SPV_KHR_cooperative_matrix).
    pub fn may_overflow(&self, row: &[Scalar], column: &[Scalar]) -> bool {
        matches!(self.kind, CombiningRule::IntegerMatrix(dot)
            if dot.saturates && dot.apply(row, column, Scalar::exact(0)).is_poison())
    }

    /// What becomes of an element if any [may overflow](Self::may_overflow).
    pub fn after_overflow(&self, element: Scalar) -> Scalar {
        if element.is_poison() {
            return element;
        }
        Scalar::lost(element.bits, Loss::MaybePoison).caused_by(self.instruction)
    }

    fn extreme(&self) -> Option<Extreme> {
        match self.op {
            Op::GroupNonUniformFMin | Op::GroupFMin | Op::AtomicFMinEXT => Some(Extreme::Min),
            Op::GroupNonUniformFMax | Op::GroupFMax | Op::AtomicFMaxEXT => Some(Extreme::Max),
            _ => None,
        }
    }
}

/// The values of the lanes so far, combined.
enum Total<'a> {
    Integer(&'a Integer, Scalar),
    Float(&'a Policy, Running),
    /// NaNs are skipped, and the result is undefined if every value used is NaN (SPIR-V 3.3.24).
    /// The identity is not one of the values: it does not rescue such a lane.
    Extreme {
        policy: &'a Policy,
        which: Extreme,
        best: Option<Number>,
        all_may_be_nan: bool,
        skips_nan: bool,
    },
    Malformed,
}

impl<'a> Total<'a> {
    fn new(combiner: &'a Combiner) -> Self {
        match (&combiner.kind, combiner.extreme()) {
            (CombiningRule::Integer(integer, identity), _) => {
                Self::Integer(integer, Scalar::exact(*identity))
            }
            (CombiningRule::Float(policy), None) => {
                Self::Float(policy, Running::new(policy, combiner.op == Op::GroupNonUniformFMul))
            }
            (CombiningRule::Float(policy), Some(which)) => {
                // SPIR-V 3.3.21 has no rule for NaN in these two.
                let skips_nan = !matches!(combiner.op, Op::GroupFMin | Op::GroupFMax);
                Self::Extreme { policy, which, best: None, all_may_be_nan: true, skips_nan }
            }
            _ => Self::Malformed,
        }
    }

    fn push(&mut self, value: &Scalar) {
        match self {
            Self::Integer(integer, total) => *total = integer.combine(*total, *value),
            Self::Float(policy, running) => running.push(policy.read(value)),
            Self::Extreme { policy, which, best, all_may_be_nan, skips_nan } => {
                let number = policy.read(value);
                *all_may_be_nan &= number.set.has(NAN);
                let number = number
                    .losing((!*skips_nan && number.set.has(NAN)).then_some(Loss::MaybePoison));
                let next = |best: Number| {
                    policy.extreme(*which, NanRule::SkippedZerosUnordered, &best, &number)
                };
                *best = Some(best.map_or_else(|| policy.passed(&number), next));
            }
            Self::Malformed => {}
        }
    }

    fn result(&self) -> Scalar {
        match self {
            Self::Integer(_, total) => *total,
            Self::Float(policy, running) => policy.write(running.result()),
            Self::Extreme { policy, which, best: None, .. } => {
                policy.write(Number::exact(if *which == Extreme::Min {
                    f64::INFINITY
                } else {
                    f64::NEG_INFINITY
                }))
            }
            Self::Extreme { policy, best: Some(best), all_may_be_nan, skips_nan, .. } => {
                let sure = *skips_nan && !best.set.has_numbers() && best.loss.is_none();
                policy.write(best.losing(all_may_be_nan.then_some(if sure {
                    Loss::Poison
                } else {
                    Loss::MaybePoison
                })))
            }
            Self::Malformed => Scalar::POISON,
        }
    }
}

fn integer_step(op: Op) -> Option<Op> {
    use Op::*;
    Some(match op {
        GroupNonUniformIAdd | GroupIAdd | AtomicIAdd | AtomicIIncrement => IAdd,
        AtomicISub | AtomicIDecrement => ISub,
        GroupNonUniformIMul => IMul,
        GroupNonUniformSMin | GroupSMin | AtomicSMin => GlslSMin,
        GroupNonUniformUMin | GroupUMin | AtomicUMin => GlslUMin,
        GroupNonUniformSMax | GroupSMax | AtomicSMax => GlslSMax,
        GroupNonUniformUMax | GroupUMax | AtomicUMax => GlslUMax,
        GroupNonUniformBitwiseAnd | GroupNonUniformLogicalAnd | AtomicAnd => BitwiseAnd,
        GroupNonUniformBitwiseOr | GroupNonUniformLogicalOr | AtomicOr => BitwiseOr,
        GroupNonUniformBitwiseXor | GroupNonUniformLogicalXor | AtomicXor => BitwiseXor,
        GroupNonUniformAllEqual => IEqual,
        _ => return None,
    })
}

fn kind(site: &Site) -> Option<CombiningRule> {
    let op = site.inst.op;
    if op == Op::CooperativeMatrixMulAddKHR {
        return matrix_kind(site);
    }
    let ty = if op == Op::GroupNonUniformAllEqual { site.operand(1)? } else { site.result()? };
    if let Some(mut policy) = site.policy(ty) {
        if op.row().family == Family::Atomic && !site.rules.as_device {
            // Atomics are often done by a unit of their own, which the shader's modes do not reach.
            policy.flush = Flush::May;
            policy = if policy.vulkan { policy.rounding_either_way() } else { policy };
        }
        return Some(CombiningRule::Float(policy));
    }
    let step = integer_step(op)?;
    let identity = match step {
        Op::IMul => 1,
        Op::BitwiseAnd | Op::GlslUMin => ty.mask(),
        Op::GlslSMin => ty.mask() >> 1,
        Op::GlslSMax => 1 << (ty.bits() - 1),
        _ => 0,
    };
    Some(CombiningRule::Integer(Integer::plain(step, ty.bits()), identity))
}

fn matrix_kind(site: &Site) -> Option<CombiningRule> {
    let types = [site.operand(0)?, site.operand(1)?, site.operand(2)?, site.result()?];
    if let [
        ScalarType::Float(a),
        ScalarType::Float(b),
        ScalarType::Float(c),
        ScalarType::Float(result),
    ] = types
    {
        if !site.rules.has_precise_matrices {
            return Some(CombiningRule::FloatMatrix([a, b, c, result]));
        }
        let [a, b, c, result] = types.map(|ty| site.policy(ty));
        return Some(CombiningRule::PreciseMatrix(Box::new([a?, b?, c?, result?])));
    }
    // The instruction says which matrices are signed, and not their types
    // (SPV_KHR_cooperative_matrix).
    let flags =
        MatrixOperands::from_bits_truncate(site.inst.literals.first().copied().unwrap_or(0));
    let signs = [
        MatrixOperands::MATRIX_A_SIGNED_COMPONENTS_KHR,
        MatrixOperands::MATRIX_B_SIGNED_COMPONENTS_KHR,
        MatrixOperands::MATRIX_C_SIGNED_COMPONENTS_KHR,
        MatrixOperands::MATRIX_RESULT_SIGNED_COMPONENTS_KHR,
    ];
    let [a, b, c, result] =
        std::array::from_fn(|index| (types[index].bits(), flags.contains(signs[index])));
    let saturates = flags.contains(MatrixOperands::SATURATING_ACCUMULATION_KHR);
    Some(CombiningRule::IntegerMatrix(DotProduct { operands: [a, b, c], result, saturates }))
}
