//! An instruction that computes a value from values, prepared once and evaluated many times.

use super::{
    Move, Rules, Scalar,
    blame::blamed,
    convert::{Converter, Packer, Whole},
    float::{Number, Policy},
    integer::{DotProduct, Integer, QuickInteger, signed},
    prepare::Site,
    quick::{self, Interval, Shortcut},
    scalar::Loss,
};
use assay_ir::{Family, Module, Op, ScalarType, ValueId};
use smallvec::SmallVec;

const FALSE_ASSUMPTION: &str =
    "the condition of OpAssumeTrueKHR must be true (SPV_KHR_expect_assume)";
const MALFORMED: &str = "the operands must have the types that the instruction takes";

/// Undefined behaviour. The results are filled in even so.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trap {
    pub rule: &'static str,
    /// Every allowed value of the operands breaks the rule, and not only some.
    pub certain: bool,
    /// It is undefined only under the lenient reading of texts that are silent or disagree.
    pub ambiguous: bool,
}

impl Trap {
    pub(super) fn new(rule: &'static str, certain: bool) -> Self {
        Self { rule, certain, ambiguous: false }
    }

    pub(super) fn certain(rule: &'static str) -> Self {
        Self::new(rule, true)
    }
}

#[derive(Clone, Debug)]
pub struct Operation {
    pub(super) op: Op,
    pub(super) kind: Evaluation,
    instruction: ValueId,
    arity: usize,
    simple: bool,
    /// Nothing but the operands' values decides an ordinary result.
    undecorated: bool,
    relaxed: Option<Move>,
    relaxed_operands: Box<[Option<Move>]>,
    as_device: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Evaluation {
    Integer(Integer),
    Extended(Integer),
    /// An integer operation on the bits of any type.
    Bitwise(Integer, Option<Move>),
    Fold(Integer),
    Dot(DotProduct),
    /// A struct or array has no one type.
    Select {
        ty: Option<ScalarType>,
        moved: Option<Move>,
    },
    SelectByInteger {
        ty: ScalarType,
        by_top_bit: bool,
        moved: Option<Move>,
    },
    Copy,
    Assume,
    /// For the operand, then for the result.
    Bitcast {
        widths: [u32; 2],
        moves: [Option<Move>; 2],
    },
    Convert(Converter),
    Pack(Packer),
    Float(Policy),
    Compare(Policy),
    Classify(Policy),
    WithInteger(Policy, Whole),
    TwoFloats(Policy),
    /// With the width of the integer result.
    FloatAndInteger(Policy, u32),
    Exponent(Policy, u32),
    Nan(Policy),
    Vector {
        policy: Policy,
        rows: usize,
    },
    Malformed,
}

impl Operation {
    /// `Select` and `Bitcast` are handled for anything but pointers.
    pub fn handles(op: Op) -> bool {
        matches!(
            op.row().family,
            Family::Integer | Family::Logic | Family::Floating | Family::Conversion
        )
    }

    pub fn prepare(module: &Module, instruction: ValueId, rules: &Rules) -> Self {
        let site =
            module[instruction].inst().map(|inst| Site { module, value: instruction, inst, rules });
        let site = site.as_ref();
        let kind = site.and_then(Site::kind).unwrap_or(Evaluation::Malformed);
        let relaxed = site.and_then(Site::relaxed);
        let relaxed_operands = site.map(Site::relaxed_operands).unwrap_or_default();
        let forbids_wrapping =
            matches!(&kind, Evaluation::Integer(integer) if integer.forbids_wrapping());
        let op = site.map_or(Op::CopyObject, |site| site.inst.op);
        Self {
            op,
            kind,
            instruction,
            arity: site.map_or(0, Site::arity),
            simple: site.is_some_and(Site::is_simple),
            undecorated: relaxed.is_none() && relaxed_operands.is_empty() && !forbids_wrapping,
            relaxed,
            relaxed_operands,
            as_device: rules.as_device,
        }
    }

    /// Whether it takes one or two scalars and gives one, so that `apply` can evaluate it.
    pub fn is_simple(&self) -> bool {
        self.simple
    }

    /// Evaluates a simple operation. With one operand, `b` must be that operand too.
    #[inline(always)]
    pub fn apply(&self, a: &Scalar, b: &Scalar, out: &mut Scalar) -> Result<(), Trap> {
        if let Some(quick) = self.quick_integer().filter(|_| a.is_exact() && b.is_exact())
            && let Some(bits) = quick.apply(a.bits, b.bits)
        {
            *out = Scalar::exact(bits);
            return Ok(());
        }
        self.apply_slowly(a, b, out)
    }

    /// For a simple integer operation that nothing but exact operands decide.
    #[inline(always)]
    pub(crate) fn quick_integer(&self) -> Option<QuickInteger> {
        match &self.kind {
            Evaluation::Integer(integer) if self.undecorated => Some(integer.quick()),
            _ => None,
        }
    }

    /// For a simple float operation that may not be regrouped.
    pub(crate) fn quick_float(&self) -> Option<Shortcut> {
        Shortcut::of(self.op, &self.kind).filter(|_| self.relaxed.is_none())
    }

    /// The result of one that [`Self::may_be_regrouped_quickly`], if it is easy.
    #[inline(always)]
    pub(crate) fn quick_regrouping(&self, a: &Scalar, b: &Scalar) -> Option<Interval> {
        quick::regrouping(self.op, &self.kind, a, b)
    }

    pub(crate) fn may_be_regrouped_quickly(&self) -> bool {
        self.relaxed.is_none() && Shortcut::regroups(self.op, &self.kind)
    }

    fn apply_slowly(&self, a: &Scalar, b: &Scalar, out: &mut Scalar) -> Result<(), Trap> {
        let mut outcome = Ok(());
        match (&self.kind, self.op) {
            (Evaluation::Float(policy), Op::FAdd) => {
                *out = policy.write(policy.add(&policy.read(a), &policy.read(b)))
            }
            (Evaluation::Float(policy), Op::FMul) => {
                *out = policy.write(policy.multiply(&policy.read(a), &policy.read(b)))
            }
            (Evaluation::Convert(converter), _) if self.relaxed_operands.is_empty() => {
                outcome = converter.apply(a, out)
            }
            _ => {
                return self.evaluate(&[a, b].map(std::slice::from_ref), std::slice::from_mut(out));
            }
        }
        self.finish(out, [a, b]);
        outcome
    }

    /// Operands and results are flattened, matrices by column. An operation with two results gives
    /// one after the other, and ignores its pointer. Loads and stores of halves only convert the
    /// first operand, which is the data.
    pub fn evaluate(&self, operands: &[&[Scalar]], out: &mut [Scalar]) -> Result<(), Trap> {
        let operands = match operands.get(..self.arity) {
            Some(operands)
                if !operands.is_empty() && operands.iter().all(|operand| !operand.is_empty()) =>
            {
                operands
            }
            _ => return Err(Trap::certain(MALFORMED)),
        };
        match &self.kind {
            Evaluation::Assume => return assume(&operands[0][0]),
            Evaluation::Fold(integer) => out.fill(integer.fold(operands[0])),
            Evaluation::Dot(dot) => out.fill(dot_product(dot, operands)),
            Evaluation::Bitcast { widths, moves } => bitcast(*widths, moves, operands[0], out),
            Evaluation::Pack(packer) => packer.apply(operands[0], out),
            Evaluation::Vector { policy, rows } => {
                policy.compute_vector(self.op, operands, *rows, out)
            }
            _ => return self.each_component(operands, out),
        }
        out.iter_mut().for_each(|out| self.finish(out, operands.iter().copied().flatten()));
        Ok(())
    }

    fn each_component(&self, operands: &[&[Scalar]], out: &mut [Scalar]) -> Result<(), Trap> {
        let two_results = matches!(
            self.kind,
            Evaluation::Extended(_) | Evaluation::TwoFloats(_) | Evaluation::FloatAndInteger(..)
        );
        let count = if two_results { out.len().div_ceil(2) } else { out.len() };
        let mut worst: Option<Trap> = None;
        let mut components = [Scalar::POISON; 4];
        for (index, out) in out.iter_mut().enumerate() {
            let second = index >= count;
            let index = if second { index - count } else { index };
            for (component, operand) in components.iter_mut().zip(operands) {
                *component = *operand.get(index).unwrap_or(&operand[0]);
            }
            for (component, rule) in components.iter_mut().zip(&self.relaxed_operands) {
                *component = rule.map_or(*component, |rule| rule.apply(*component));
            }
            let components = &components[..operands.len().min(4)];
            if let Err(trap) = self.component(components, second, out) {
                worst = worst.filter(|worst| worst.certain).or(Some(trap));
            }
            self.finish(out, components);
        }
        worst.map_or(Ok(()), Err)
    }

    fn component(&self, operands: &[Scalar], second: bool, out: &mut Scalar) -> Result<(), Trap> {
        let moved = |rule: &Option<Move>, value| rule.map_or(value, |rule| rule.apply(value));
        *out = match (&self.kind, operands) {
            (Evaluation::Integer(integer), _) => return integer.apply(operands, out),
            (Evaluation::Extended(integer), _) => {
                return Integer { second, ..*integer }.apply(operands, out);
            }
            (Evaluation::Convert(converter), [operand]) => return converter.apply(operand, out),
            (Evaluation::Bitwise(integer, rule), _) => {
                integer.apply(operands, out)?;
                moved(rule, *out)
            }
            (Evaluation::Select { ty, moved: rule }, [condition, accept, reject]) => {
                moved(rule, select(condition, *accept, *reject, *ty))
            }
            (
                Evaluation::SelectByInteger { ty, by_top_bit, moved: rule },
                [reject, accept, selector],
            ) => {
                let test = Integer::plain(
                    if *by_top_bit { Op::SLessThan } else { Op::INotEqual },
                    ty.bits(),
                );
                Integer { result_width: 1, ..test }.apply(&[*selector, Scalar::exact(0)], out)?;
                moved(rule, select(out, *accept, *reject, Some(*ty)))
            }
            (Evaluation::Copy, [value, ..]) => *value,
            (Evaluation::FloatAndInteger(policy, width), _) if second => {
                policy.integer_result(self.op, operands, *width)
            }
            (Evaluation::Exponent(policy, width), _) => {
                policy.integer_result(self.op, operands, *width)
            }
            (
                Evaluation::Float(policy)
                | Evaluation::TwoFloats(policy)
                | Evaluation::FloatAndInteger(policy, _),
                _,
            ) => policy.compute(self.op, operands, second),
            (Evaluation::Compare(policy), [a, b]) => {
                policy.compare(self.op, &policy.read(a), &policy.read(b)).into()
            }
            (Evaluation::Classify(policy), [a]) => policy.classify(self.op, &policy.read(a)).into(),
            (Evaluation::WithInteger(policy, whole), [a, b]) => {
                policy.write(self.with_integer(policy, &policy.read(a), b, *whole))
            }
            (Evaluation::Nan(policy), [code]) => policy
                .write(Number::exact(f64::NAN).losing(code.loss().filter(|_| code.is_poison()))),
            _ => return Err(Trap::certain(MALFORMED)),
        };
        Ok(())
    }

    /// `ldexp`, `pown` and `rootn`.
    fn with_integer(&self, policy: &Policy, x: &Number, integer: &Scalar, whole: Whole) -> Number {
        const MOST_EXPONENTS: usize = 4;
        let at = |bits| {
            let n = signed(bits, whole.width).clamp(i32::MIN.into(), i32::MAX.into()) as i32;
            match self.op {
                Op::GlslLdexp | Op::ClLdexp => policy.scale(x, n),
                op => policy.opencl_function(op, [x, &Number::exact(n.into()), x], false),
            }
        };
        match integer.members(ScalarType::unsigned(whole.width), MOST_EXPONENTS) {
            _ if integer.is_exact() => at(integer.bits),
            Some(members) => members.into_iter().map(at).fold(at(integer.bits), Number::or),
            None => at(integer.bits).losing(integer.loss().max(Some(Loss::Any))),
        }
    }

    /// Applies `RelaxedPrecision`, and names what made the result unbounded.
    #[inline]
    fn finish<'a>(&self, out: &mut Scalar, operands: impl IntoIterator<Item = &'a Scalar> + Clone) {
        // An integer is poison only if its instruction is undefined, and so stays open.
        if self.as_device && !(out.is_poison() && matches!(self.kind, Evaluation::Integer(_))) {
            *out = out.on_device(operands).caused_by(self.instruction);
            return;
        }
        if let Some(relaxed) = &self.relaxed {
            *out = relaxed.apply(*out);
        }
        if out.is_unbounded() {
            let reason = || self.kind.reason(self.op, operands.clone(), out);
            *out = blamed(*out, operands.clone(), self.instruction, reason);
        }
    }
}

impl Integer {
    /// For operations that are never undefined.
    pub(super) fn combine(&self, a: Scalar, b: Scalar) -> Scalar {
        let mut result = Scalar::POISON;
        self.apply(&[a, b], &mut result).map_or(Scalar::POISON, |()| result)
    }

    fn fold(&self, values: &[Scalar]) -> Scalar {
        values.iter().copied().reduce(|a, b| self.combine(a, b)).unwrap_or(Scalar::POISON)
    }
}

fn assume(condition: &Scalar) -> Result<(), Trap> {
    if !condition.admits(ScalarType::Bool, 0) {
        return Ok(());
    }
    Err(Trap::new(FALSE_ASSUMPTION, condition.is_exact() || condition.is_surely_poison()))
}

fn select(condition: &Scalar, accept: Scalar, reject: Scalar, ty: Option<ScalarType>) -> Scalar {
    let (taken, other) = if condition.bits != 0 { (accept, reject) } else { (reject, accept) };
    match ty {
        _ if condition.is_exact() => taken,
        _ if condition.is_poison() => Scalar { bits: taken.bits, set: condition.set },
        Some(ScalarType::Int { bits: 32, .. })
            if condition.is_carry() && [reject, accept] == [0, 1].map(Scalar::exact) =>
        {
            *condition
        }
        Some(ty) => taken.join(other, ty),
        None if taken == other || taken.is_unbounded() || other.is_unbounded() => {
            taken.join(other, ScalarType::unsigned(64))
        }
        None => Scalar::any(taken.bits),
    }
}

fn dot_product(dot: &DotProduct, operands: &[&[Scalar]]) -> Scalar {
    let [a, b] = [0, 1].map(|index| match operands.get(index).copied().unwrap_or_default() {
        [packed] => (0..4).map(|lane| packed.part(32, 8 * lane, 8)).collect(),
        vector => SmallVec::<[Scalar; 4]>::from_slice(vector),
    });
    dot.apply(&a, &b, operands.get(2).map_or(Scalar::exact(0), |accumulator| accumulator[0]))
}

/// Component 0 sits in the lowest bits.
fn bitcast(
    [from, to]: [u32; 2],
    moves: &[Option<Move>; 2],
    operand: &[Scalar],
    out: &mut [Scalar],
) {
    let moved = |side: usize, value| moves[side].map_or(value, |rule| rule.apply(value)).settled();
    let operand: SmallVec<[_; 4]> = operand.iter().map(|&value| moved(0, value)).collect();
    if from <= to {
        let groups = operand.chunks((to / from) as usize);
        out.iter_mut()
            .zip(groups)
            .for_each(|(out, parts)| *out = moved(1, Scalar::concat(parts, from)));
    } else {
        let parts = operand
            .iter()
            .flat_map(|whole| (0..from / to).map(|index| whole.part(from, index * to, to)));
        out.iter_mut().zip(parts).for_each(|(out, part)| *out = moved(1, part));
    }
}
