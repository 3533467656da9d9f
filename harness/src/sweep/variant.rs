//! The conversions that a sweep can try: each pair of types, in each way that SPIR-V spells it.

use assay_ir::{Class, Environment, FloatFormat, Op, ScalarType};
use assay_oracle::usage::{self, Usage};
use assay_reference::{Conversion, Rounding};
use std::fmt;

const HALF: ScalarType = ScalarType::Float(FloatFormat::F16);
const BRAIN: ScalarType = ScalarType::Float(FloatFormat::Bf16);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variant {
    pub environment: Environment,
    pub from: ScalarType,
    pub to: ScalarType,
    pub op: Op,
    /// An `FPRoundingMode` decoration, or the operand of `vstore_half_r`.
    pub rounding: Option<Rounding>,
    /// The rounding is an execution mode instead.
    pub by_mode: bool,
    pub saturates: bool,
    /// A shader declares unsigned types for a signed conversion, as a kernel must.
    pub is_signless: bool,
}

impl Variant {
    /// Every one that is legal in the environment.
    pub fn all(environment: Environment) -> Vec<Self> {
        let pairs =
            ScalarType::numeric().flat_map(|from| ScalarType::numeric().map(move |to| (from, to)));
        let of_pair = |(from, to)| {
            let plain = Self {
                environment,
                from,
                to,
                op: opcode(from, to),
                rounding: None,
                by_mode: false,
                saturates: false,
                is_signless: false,
            };
            let mut variants = match environment {
                Environment::Vulkan => plain.on_vulkan(),
                Environment::OpenCl => plain.on_opencl(),
            };
            variants.retain(|variant| !variant.keeps_its_type());
            variants
        };
        pairs.flat_map(of_pair).collect()
    }

    pub fn everywhere() -> Vec<Self> {
        [Environment::Vulkan, Environment::OpenCl].into_iter().flat_map(Self::all).collect()
    }

    /// It is how a front end writes the conversion of its pair.
    pub fn is_ordinary(&self) -> bool {
        !self.is_signless && self.instruction().is_none()
    }

    /// The core conversions must change the width or the encoding.
    fn keeps_its_type(&self) -> bool {
        match self.op {
            Op::FConvert => self.from == self.to,
            Op::SConvert | Op::UConvert => self.from.bits() == self.to.bits(),
            _ => false,
        }
    }

    fn rounded(self, rounding: Rounding) -> Self {
        Self { rounding: Some(rounding), ..self }
    }

    fn may_round(&self) -> bool {
        match (self.from, self.to) {
            (ScalarType::Float(from), ScalarType::Float(to)) => {
                from.fraction_bits() > to.fraction_bits()
            }
            (from, ScalarType::Float(to)) => from.bits() > to.fraction_bits(),
            (from, _) => from.class() == Class::Float,
        }
    }

    fn on_vulkan(self) -> Vec<Self> {
        let mut variants = vec![self];
        let modes = [Rounding::NearestEven, Rounding::TowardZero].map(|mode| self.rounded(mode));
        if self.may_round()
            && self.to.class() == Class::Float
            && self.formats().all(FloatFormat::is_ieee)
        {
            variants.extend(modes.map(|variant| Self { by_mode: true, ..variant }));
            variants
                .extend(modes.into_iter().filter(|_| self.op == Op::FConvert && self.to == HALF));
        }
        let signless = Self { is_signless: true, ..self };
        variants.extend((signless.stored() != self.stored()).then_some(signless));
        if self.op == Op::FConvert && self.to.bits() == 8 {
            variants.push(Self { saturates: true, ..self });
        }
        match (self.from, self.to) {
            (ScalarType::F32, HALF) => variants.push(Self { op: Op::GlslPackHalf2x16, ..self }),
            (HALF, ScalarType::F32) => variants.push(Self { op: Op::GlslUnpackHalf2x16, ..self }),
            (ScalarType::F32, ScalarType::F32) => {
                variants.push(Self { op: Op::QuantizeToF16, ..self })
            }
            _ => {}
        }
        variants
    }

    fn on_opencl(self) -> Vec<Self> {
        match (self.from, self.to) {
            (ScalarType::F32, BRAIN) => return vec![Self { op: Op::ConvertFToBF16INTEL, ..self }],
            (BRAIN, ScalarType::F32) => return vec![Self { op: Op::ConvertBF16ToFINTEL, ..self }],
            _ if !self.formats().all(FloatFormat::is_ieee) => return Vec::new(),
            _ => {}
        }
        let modes = Rounding::ALL.map(|mode| self.rounded(mode));
        let mut variants = vec![self];
        variants.extend(modes.into_iter().filter(|_| self.may_round()));
        if self.to.class() == Class::Int {
            let op = match (self.from, self.to) {
                (ScalarType::Int { signed: true, .. }, ScalarType::Int { signed: false, .. }) => {
                    Op::SatConvertSToU
                }
                (ScalarType::Int { signed: false, .. }, ScalarType::Int { signed: true, .. }) => {
                    Op::SatConvertUToS
                }
                _ => self.op,
            };
            variants.extend(variants.clone().into_iter().map(|variant| Self {
                op,
                saturates: true,
                ..variant
            }));
        } else if self.op == Op::FConvert && self.to == HALF && self.may_round() {
            variants.push(Self { op: Op::ClVstoreHalf, ..self });
            variants.extend(modes.map(|variant| Self { op: Op::ClVstoreHalfR, ..variant }));
        } else if (self.from, self.to) == (HALF, ScalarType::F32) {
            variants.push(Self { op: Op::ClVloadHalf, ..self });
        }
        variants
    }

    /// The float formats among its two types.
    pub fn formats(&self) -> impl Iterator<Item = FloatFormat> + use<> {
        let types = [Some(self.from), (self.to != self.from).then_some(self.to)];
        types.into_iter().filter_map(|ty| match ty? {
            ScalarType::Float(format) => Some(format),
            _ => None,
        })
    }

    /// The types that the input and the output have in memory. `OpUConvert` must give an unsigned one.
    pub fn stored(&self) -> [ScalarType; 2] {
        let has_signs = self.environment == Environment::Vulkan && !self.is_signless;
        [self.from, self.to].map(|ty| match (self.op, ty) {
            (Op::GlslPackHalf2x16 | Op::GlslUnpackHalf2x16, HALF) => ScalarType::U32,
            _ if has_signs && self.op != Op::UConvert => ty,
            (Op::ConvertFToBF16INTEL | Op::ConvertBF16ToFINTEL, BRAIN)
            | (_, ScalarType::Int { .. }) => ScalarType::unsigned(ty.bits()),
            _ => ty,
        })
    }

    /// The type in which a result is shown: as it is stored, and signed if the destination is.
    pub fn shown(&self) -> ScalarType {
        if self.to.class() == Class::Int { self.to } else { self.stored()[1] }
    }

    pub fn usage(&self) -> Usage {
        Usage { op: self.op, variant: usage::Variant::From(self.from), ty: self.to }
    }

    /// What IEEE 754 makes of it in the given direction. Quantizing narrows to f16.
    pub fn ieee(&self, rounding: Rounding) -> Conversion {
        let to = if self.op == Op::QuantizeToF16 { HALF } else { self.to };
        Conversion { from: self.from, to, rounding, saturates: self.saturates }
    }

    /// The word for an instruction that is not the usual one of its pair.
    fn instruction(&self) -> Option<&'static str> {
        match self.op {
            Op::GlslPackHalf2x16 => Some("pack"),
            Op::GlslUnpackHalf2x16 => Some("unpack"),
            Op::QuantizeToF16 => Some("quantize"),
            Op::ClVstoreHalf | Op::ClVstoreHalfR => Some("vstore"),
            Op::ClVloadHalf => Some("vload"),
            _ => None,
        }
    }

    /// What sets it apart from the other variants of its pair.
    pub fn form(&self) -> String {
        let words = [
            self.instruction(),
            self.is_signless.then_some("signless"),
            self.by_mode.then_some("mode"),
            self.saturates.then_some("sat"),
            self.rounding.map(Rounding::name),
        ];
        match words.into_iter().flatten().collect::<Vec<_>>() {
            words if words.is_empty() => "default".into(),
            words => words.join("-"),
        }
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}-{}-{}", self.environment, self.from, self.to, self.form())
    }
}

fn opcode(from: ScalarType, to: ScalarType) -> Op {
    use ScalarType::{Float, Int};
    match (from, to) {
        (Float(_), Float(_)) => Op::FConvert,
        (Float(_), Int { signed: true, .. }) => Op::ConvertFToS,
        (Float(_), _) => Op::ConvertFToU,
        (Int { signed: true, .. }, Float(_)) => Op::ConvertSToF,
        (_, Float(_)) => Op::ConvertUToF,
        (Int { signed: true, .. }, _) => Op::SConvert,
        _ => Op::UConvert,
    }
}
