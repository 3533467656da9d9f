//! The float controls of an entry point and a device, and what they mean for one instruction.

use super::{
    float::{Contraction, Directions, Flush, Policy},
    format::{COARSE_F64, Grid, RELAXED, Rounding},
    relaxed::computes_relaxed,
};
use assay_ir::{
    Assumption, Decorations, Encoding, EntryPoint, Environment, ExecutionMode, Feature, Features,
    FloatFormat, Module, Op, ScalarType, Type, TypeId, ValueId,
    spirv::{self, ExecutionMode as Mode, FPFastMathMode as Flags},
};

/// How the concrete value is picked where several are allowed. It never changes what is allowed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Choices {
    pub(super) rounding: Rounding,
    pub(super) fuse: bool,
    pub(super) flush: bool,
}

impl Choices {
    /// The default, which is IEEE arithmetic to nearest even, and three other legal devices.
    pub const ALL: [Self; 4] = [
        Self { rounding: Rounding::NearestEven, fuse: false, flush: false },
        Self { rounding: Rounding::Up, fuse: false, flush: false },
        Self { rounding: Rounding::Down, fuse: false, flush: false },
        Self { rounding: Rounding::NearestEven, fuse: true, flush: true },
    ];
}

/// Everything outside an instruction that decides which results it may give.
#[derive(Clone, Debug)]
pub struct Rules {
    pub(super) environment: Environment,
    pub(super) is_opengl: bool,
    pub(super) negative_remainders: bool,
    pub(super) keeps_infinities: bool,
    pub(super) has_precise_matrices: bool,
    formats: [Controls; 6],
    has_defaults: bool,
    contraction_off: bool,
    choices: Choices,
    pub(crate) as_device: bool,
}

/// The execution modes or device properties of one format.
#[derive(Clone, Copy, Debug)]
struct Controls {
    rounding: Option<Rounding>,
    flush: Flush,
    preserves_specials: bool,
    default_flags: Flags,
}

const VALUE_FLAGS: Flags = Flags::NOT_NAN.union(Flags::NOT_INF).union(Flags::NSZ);
const REWRITING_FLAGS: Flags = Flags::ALLOW_RECIP
    .union(Flags::ALLOW_CONTRACT)
    .union(Flags::ALLOW_REASSOC)
    .union(Flags::ALLOW_TRANSFORM);

impl Rules {
    pub fn new(module: &Module, entry: &EntryPoint, features: &Features, choices: Choices) -> Self {
        let environment = module.environment();
        let controls = |format| match environment {
            Environment::Vulkan => Controls::vulkan(entry, format),
            Environment::OpenCl => Controls::opencl(entry, features, format),
        };
        Self {
            environment,
            is_opengl: features.has(Feature::Opengl),
            negative_remainders: environment == Environment::OpenCl
                || features.has(Feature::Maintenance8),
            keeps_infinities: environment == Environment::Vulkan
                && features.assumed.contains(&Assumption::InfinitiesSurvive),
            has_precise_matrices: features.assumed.contains(&Assumption::PreciseMatrices),
            formats: FloatFormat::ALL.map(controls),
            has_defaults: entry
                .modes
                .iter()
                .any(|mode| matches!(mode, ExecutionMode::FastMathDefault(..))),
            contraction_off: entry.has_mode(Mode::ContractionOff, &[]),
            choices,
            as_device: false,
        }
    }

    /// The rules of [`Settings::device`](crate::Settings::device), in which a mode binds every
    /// instruction, and flushes operands too.
    pub(crate) fn of_device(entry: &EntryPoint) -> Self {
        let controls = |format| {
            let declared = Controls::vulkan(entry, format);
            let flush = if declared.flush == Flush::Must { Flush::Must } else { Flush::Never };
            Controls { flush, ..declared }
        };
        Self {
            environment: Environment::OpenCl,
            is_opengl: false,
            negative_remainders: true,
            keeps_infinities: false,
            has_precise_matrices: false,
            formats: FloatFormat::ALL.map(controls),
            has_defaults: false,
            contraction_off: true,
            choices: Choices { flush: true, ..Choices::default() },
            as_device: true,
        }
    }

    pub(super) fn is_vulkan(&self) -> bool {
        self.environment == Environment::Vulkan
    }

    pub(super) fn must_flush(&self, format: FloatFormat) -> bool {
        self.formats[format as usize].flush == Flush::Must
    }

    /// The fast-math flags of an instruction that takes or gives these formats (VK-prec).
    /// `covered` says that `SignedZeroInfNanPreserve` reaches its opcode.
    pub(super) fn flags(
        &self,
        module: &Module,
        value: ValueId,
        formats: &[FloatFormat],
        covered: bool,
    ) -> Flags {
        let decorations = &module[value].decorations;
        let controls = || formats.iter().map(|&format| self.formats[format as usize]);
        let flags = if let Some(flags) = decorations.fast_math() {
            flags
        } else if self.has_defaults {
            controls().map(|controls| controls.default_flags).collect()
        } else if self.is_vulkan() {
            // Vulkan is fast by default: `NoContraction` alone forbids rewriting, and only
            // `SignedZeroInfNanPreserve` keeps the special values (VK-prec).
            let mut flags = Flags::NONE;
            flags.set(REWRITING_FLAGS, !decorations.has(spirv::Decoration::NoContraction));
            flags.set(
                VALUE_FLAGS,
                !(covered && controls().all(|controls| controls.preserves_specials)),
            );
            if self.keeps_infinities { flags - Flags::NOT_INF } else { flags }
        } else {
            Flags::NONE
        };
        if flags.contains(Flags::FAST) { VALUE_FLAGS | REWRITING_FLAGS } else { flags }
    }

    /// How the instruction `value` treats floats of `format`.
    pub(super) fn policy(
        &self,
        module: &Module,
        value: ValueId,
        op: Op,
        format: FloatFormat,
    ) -> Policy {
        let mut formats = vec![format];
        let operands = module[value].def.operands();
        for &typed in operands.iter().chain([&value]) {
            formats.extend(float_format(module, module[typed].ty));
        }
        let flags = self.flags(module, value, &formats, preserve_mode_covers(op));
        if matches!(op, Op::GlslPackHalf2x16 | Op::GlslUnpackHalf2x16) {
            formats.push(FloatFormat::F16);
        }
        let own = self.formats[format as usize];
        let mut policy = Policy {
            format,
            grid: Grid::of(format),
            directions: Directions::One(own.rounding.unwrap_or_default()),
            flush: own.flush,
            flags,
            contraction: Contraction::Never,
            vulkan: self.is_vulkan(),
            opengl: self.is_opengl,
            relaxed: self.is_vulkan()
                && format == FloatFormat::F32
                && computes_relaxed(module, value),
            keeps_infinities: self.keeps_infinities && !flags.contains(Flags::NOT_INF),
            ideal: false,
            choices: self.choices,
        };
        if flags.intersects(Flags::ALLOW_CONTRACT | Flags::ALLOW_REASSOC | Flags::ALLOW_TRANSFORM) {
            policy.contraction = Contraction::Always;
        } else if !self.is_vulkan() && !self.contraction_off && matches!(op, Op::FAdd | Op::FSub) {
            // A kernel may fuse a product into a sum unless it has `ContractionOff` (SPIR-V 3.2.5).
            policy.contraction = Contraction::OfProducts;
        }
        if self.is_vulkan() {
            self.loosen_for_vulkan(&mut policy, op, &formats);
        } else if own.rounding.is_some() && is_conversion(op) && !self.as_device {
            // CLenv ("Rounding Modes for Conversions") makes nearest even the default, even on a
            // device whose f16 rounds toward zero.
            policy.directions = Directions::NearestOrTowardZero;
        }
        if let Some(mode) = module[value].decorations.rounding().filter(|_| format.is_ieee()) {
            policy.directions = Directions::One(mode.into());
        }
        policy
    }

    /// A mode binds only the opcodes that VK-prec lists for it. It does not say which width governs
    /// a conversion, so a mode counts only if every format of the instruction has it.
    fn loosen_for_vulkan(&self, policy: &mut Policy, op: Op, formats: &[FloatFormat]) {
        let own = self.formats[policy.format as usize];
        let all = || formats.iter().map(|&format| self.formats[format as usize]);
        // With no rounding mode, "correctly rounded" allows both neighbours (VK-prec).
        if own.rounding.is_none() || all().any(|other| other.rounding != own.rounding) {
            policy.directions = Directions::Either;
        }
        let binding = match own.flush {
            Flush::Never => preserve_denormals_covers(op),
            _ => flush_mode_covers(op),
        };
        if !binding || all().any(|other| other.flush != own.flush) {
            policy.flush = Flush::May;
        }
        // f64 need only be as precise as f32 (VK-prec).
        if policy.format == FloatFormat::F64 && !is_conversion(op) {
            (policy.grid, policy.directions) = (&COARSE_F64, Directions::Either);
        }
        // Whatever lies between 16 and 32 bits rounds to between the neighbours that 16 have.
        if policy.relaxed {
            (policy.grid, policy.directions) = (&RELAXED, Directions::Either);
            policy.flush = Flush::May;
        }
    }
}

impl Controls {
    fn vulkan(entry: &EntryPoint, format: FloatFormat) -> Self {
        let has = |mode| format.is_ieee() && entry.has_mode(mode, &[format.bits()]);
        let rounding = [
            (Mode::RoundingModeRTE, Rounding::NearestEven),
            (Mode::RoundingModeRTZ, Rounding::TowardZero),
        ];
        let flush = [(Mode::DenormPreserve, Flush::Never), (Mode::DenormFlushToZero, Flush::Must)];
        Self {
            rounding: rounding.into_iter().find(|&(mode, _)| has(mode)).map(|found| found.1),
            flush: flush
                .into_iter()
                .find(|&(mode, _)| has(mode))
                .map_or(Flush::May, |found| found.1),
            preserves_specials: has(Mode::SignedZeroInfNanPreserve),
            default_flags: default_flags(entry, format),
        }
    }

    fn opencl(entry: &EntryPoint, features: &Features, format: FloatFormat) -> Self {
        let toward_zero = format == FloatFormat::F16 && features.has(Feature::HalfRoundsTowardZero);
        // Only f64 must keep subnormals (CLenv, "OpenCL Numerical Compliance").
        let keeps = format == FloatFormat::F64 || features.has(Feature::KeepsSubnormals(format));
        Self {
            rounding: toward_zero.then_some(Rounding::TowardZero),
            flush: if keeps { Flush::Never } else { Flush::May },
            preserves_specials: true,
            default_flags: default_flags(entry, format),
        }
    }
}

fn default_flags(entry: &EntryPoint, format: FloatFormat) -> Flags {
    let of_format = |mode: &ExecutionMode| match *mode {
        ExecutionMode::FastMathDefault(ty, flags) if ty == ScalarType::Float(format) => Some(flags),
        _ => None,
    };
    entry.modes.iter().filter_map(of_format).collect()
}

/// The component of a type, or of the first member if it is a struct of results.
pub(super) fn component(module: &Module, ty: TypeId) -> Option<ScalarType> {
    match &module.types[ty] {
        Type::Struct { members, .. } => module.types.component(members.first()?.ty),
        _ => module.types.component(ty),
    }
}

pub(super) fn float_format(module: &Module, ty: TypeId) -> Option<FloatFormat> {
    match component(module, ty)? {
        ScalarType::Float(format) => Some(format),
        _ => None,
    }
}

fn is_conversion(op: Op) -> bool {
    op.row().family == assay_ir::Family::Conversion
}

fn is_product(op: Op) -> bool {
    use Op::*;
    matches!(op, Dot | VectorTimesScalar | MatrixTimesScalar | VectorTimesMatrix)
        || matches!(op, MatrixTimesVector | MatrixTimesMatrix | OuterProduct)
}

/// What all three lists of VK-prec have in common.
fn obeys_every_mode(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        FConvert | FNegate | FAdd | FSub | FMul | GroupNonUniformFMin | GroupNonUniformFMax
    ) || is_product(op)
        || op.row().family == assay_ir::Family::Derivative
}

fn is_comparison(op: Op) -> bool {
    matches!(op.row().signature, assay_ir::Signature::Compare(_))
        || op == Op::GroupNonUniformAllEqual
}

fn preserve_mode_covers(op: Op) -> bool {
    obeys_every_mode(op) || is_comparison(op) || matches!(op, Op::FDiv | Op::IsNan | Op::IsInf)
}

fn preserve_denormals_covers(op: Op) -> bool {
    use Op::*;
    obeys_every_mode(op)
        || is_comparison(op)
        || matches!(op, GlslFAbs | GlslFSign | GlslRadians | GlslDegrees | GlslFMix | GlslFma)
        || matches!(op, GlslFMin | GlslFMax | GlslFClamp | GlslNMin | GlslNMax | GlslNClamp)
        || matches!(op, GlslPackHalf2x16 | GlslUnpackHalf2x16)
}

fn flush_mode_covers(op: Op) -> bool {
    use Op::*;
    let unlisted = is_conversion(op) || matches!(op, GlslLdexp | GlslFrexp | GlslFrexpStruct);
    obeys_every_mode(op)
        || matches!(op, FDiv | FRem | FMod)
        || matches!(op.row().encoding, Encoding::Glsl(_)) && !unlisted
}
