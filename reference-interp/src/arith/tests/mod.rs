//! Each rule in both directions: an allowed result is accepted, and the nearest other is refused.

mod assumptions;
mod bounds;
mod conversions;
mod doubles;
mod formulas;
mod groups;
mod integers;
mod long_sums;
mod modes;
mod opencl;
mod opengl;
mod quick;
mod relaxed;
mod rounding;
mod soundness;
mod vulkan;

use super::*;
use assay_ir::{
    Decoration, Def, EntryPoint, Environment, ExecutionMode, Feature, Features, FloatFormat,
    Function, Inst, LocalSize, Module, Op, PipelineStage, ScalarType, ValueId,
    spirv::{self, ExecutionMode as Mode, FPFastMathMode as Flags},
};
use proptest::test_runner::{Config, RngSeed};

const F16: ScalarType = ScalarType::Float(FloatFormat::F16);
const BF16: ScalarType = ScalarType::Float(FloatFormat::Bf16);
const F32: ScalarType = ScalarType::F32;
const F64: ScalarType = ScalarType::Float(FloatFormat::F64);
const U8: ScalarType = ScalarType::unsigned(8);
const U16: ScalarType = ScalarType::unsigned(16);
const U32: ScalarType = ScalarType::U32;
const U64: ScalarType = ScalarType::unsigned(64);
const BOOL: ScalarType = ScalarType::Bool;

const NAN: f32 = f32::NAN;
const INF: f32 = f32::INFINITY;
const SUBNORMAL: f32 = 1e-40;

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// A device and an entry point, and what decorates each instruction.
#[derive(Clone)]
struct Bench {
    features: Features,
    modes: Vec<ExecutionMode>,
    decorations: Vec<Decoration>,
    literals: Vec<u32>,
    choices: Choices,
}

/// A type and a number of components.
type Shape = (ScalarType, usize);

impl Bench {
    fn new(environment: Environment) -> Self {
        let features = Features::everything(environment);
        Self {
            features,
            modes: Vec::new(),
            decorations: Vec::new(),
            literals: Vec::new(),
            choices: Choices::default(),
        }
    }

    fn vulkan() -> Self {
        Self::new(Environment::Vulkan)
    }

    fn opencl() -> Self {
        Self::new(Environment::OpenCl)
    }

    /// Vulkan with no fast-math flag.
    fn strict() -> Self {
        Self::vulkan().flags(Flags::NONE)
    }

    fn flags(self, flags: Flags) -> Self {
        Self { decorations: vec![Decoration::FastMath(flags)], ..self }
    }

    fn mode(mut self, mode: Mode, widths: &[u32]) -> Self {
        self.modes.extend(widths.iter().map(|&width| ExecutionMode::Plain(mode, vec![width])));
        self.modes.extend(widths.is_empty().then(|| ExecutionMode::Plain(mode, Vec::new())));
        self
    }

    fn decorated(mut self, decoration: Decoration) -> Self {
        self.decorations.push(decoration);
        self
    }

    fn flagged(self, flag: spirv::Decoration) -> Self {
        self.decorated(Decoration::Flag(flag))
    }

    fn assuming(mut self, assumption: assay_ir::Assumption) -> Self {
        self.features.assumed.insert(assumption);
        self
    }

    fn without(mut self, feature: Feature) -> Self {
        self.features.features.remove(&feature);
        self
    }

    fn prepare<T>(
        &self,
        op: Op,
        result: Shape,
        operands: &[Shape],
        prepare: impl Fn(&Module, ValueId, &Rules) -> T,
    ) -> T {
        let mut module = Module::new(self.features.environment, self.features.version);
        let mut add = |(ty, count): Shape, def| {
            let ty = module.types.vector(ty, count as u32);
            module.add(ty, def)
        };
        let args: Vec<_> = operands.iter().map(|&shape| add(shape, Def::Undef)).collect();
        let value = add(result, Def::Inst(Inst::with_literals(op, &args, &self.literals)));
        module[value].decorations = self.decorations.clone();
        let function = module.functions.push(Function::new(module.types.void()));
        let entry = EntryPoint {
            name: "main".into(),
            stage: PipelineStage::dispatched_in(module.environment()),
            function,
            local_size: LocalSize::AtLaunch,
            modes: self.modes.clone(),
        };
        prepare(&module, value, &Rules::new(&module, &entry, &self.features, self.choices))
    }

    fn evaluate(
        &self,
        op: Op,
        result: Shape,
        operands: &[(ScalarType, &[Scalar])],
    ) -> Result<Vec<Scalar>, Trap> {
        let shapes: Vec<_> = operands.iter().map(|(ty, values)| (*ty, values.len())).collect();
        let values: Vec<_> = operands.iter().map(|operand| operand.1).collect();
        let mut out = vec![Scalar::POISON; result.1];
        self.prepare(op, result, &shapes, Operation::prepare)
            .evaluate(&values, &mut out)
            .map(|()| out)
    }

    fn try_scalar(
        &self,
        op: Op,
        result: ScalarType,
        ty: ScalarType,
        operands: &[Scalar],
    ) -> Result<Scalar, Trap> {
        let operands: Vec<_> =
            operands.iter().map(|operand| (ty, std::slice::from_ref(operand))).collect();
        Ok(self.evaluate(op, (result, 1), &operands)?[0])
    }

    fn scalar(&self, op: Op, result: ScalarType, ty: ScalarType, operands: &[Scalar]) -> Scalar {
        self.try_scalar(op, result, ty, operands).unwrap()
    }

    fn with_integer(&self, op: Op, ty: ScalarType, x: Scalar, n: i32) -> Scalar {
        let n = Scalar::exact(n.cast_unsigned().into());
        self.evaluate(op, (ty, 1), &[(ty, &[x]), (U32, &[n])]).unwrap()[0]
    }

    /// An operation on sets of f32.
    fn chain(&self, op: Op, operands: &[Scalar]) -> Scalar {
        self.scalar(op, F32, F32, operands)
    }

    fn f32(&self, op: Op, operands: &[f32]) -> Scalar {
        self.chain(op, &floats(operands))
    }

    fn moved(&self, value: Scalar) -> Scalar {
        let rule = self.prepare(Op::CopyObject, (F32, 1), &[(F32, 1)], |module, value, rules| {
            Move::prepare(module, value, F32, rules)
        });
        rule.unwrap().apply(value)
    }
}

fn float(value: f32) -> Scalar {
    Scalar::exact(value.to_bits().into())
}

fn floats(values: &[f32]) -> Vec<Scalar> {
    values.iter().copied().map(float).collect()
}

/// The f32 that is `steps` further from zero.
fn step(value: f32, steps: i32) -> f32 {
    f32::from_bits(value.to_bits().wrapping_add_signed(steps))
}

#[track_caller]
fn assert_members(result: Scalar, ty: ScalarType, expected: &[u64]) {
    let sorted = |mut members: Vec<u64>| {
        members.sort_unstable();
        members
    };
    let members = result.members(ty, 64).map(|members| sorted(members.to_vec()));
    assert!(
        !result.is_poison() && members == Some(sorted(expected.to_vec())),
        "{}",
        result.describe(ty)
    );
}

/// These values are allowed, and no other.
#[track_caller]
fn assert_only(result: Scalar, expected: &[f32]) {
    assert_members(
        result,
        F32,
        &expected.iter().map(|value| value.to_bits().into()).collect::<Vec<_>>(),
    );
}

#[track_caller]
fn assert_splits(result: Scalar, accepted: &[f32], refused: &[f32]) {
    for (values, wanted) in [(accepted, true), (refused, false)] {
        for value in values {
            assert_eq!(
                result.admits(F32, value.to_bits().into()),
                wanted,
                "{value:e} against {}",
                result.describe(F32)
            );
        }
    }
}

/// From `below` steps under a positive value to `above` steps over it.
#[track_caller]
fn assert_steps(result: Scalar, value: f32, below: i32, above: i32) {
    assert_splits(
        result,
        &[step(value, -below), step(value, above)],
        &[step(value, -below - 1), step(value, above + 1)],
    );
}

#[track_caller]
fn assert_nan(result: Scalar) {
    assert_splits(result, &[NAN, -NAN, f32::from_bits(0x7f80_0001)], &[INF, 0.0]);
    assert_eq!(result.tightness(F32), Tightness::Exact);
}

/// A device that keeps so many fraction bits, and rounds every step with `whole`.
#[derive(Clone, Copy)]
struct Device {
    bits: i32,
    whole: fn(f64) -> f64,
}

impl Device {
    fn all(bits: i32) -> [Self; 4] {
        [f64::round_ties_even, f64::trunc, f64::floor, f64::ceil].map(|whole| Self { bits, whole })
    }

    fn round(self, real: f64) -> f64 {
        let (fraction, exponent) = libm::frexp(real);
        libm::ldexp((self.whole)(libm::ldexp(fraction, self.bits + 1)), exponent - self.bits - 1)
    }
}

fn is_any(result: Scalar) -> bool {
    result.is_unbounded() && !result.is_poison()
}
