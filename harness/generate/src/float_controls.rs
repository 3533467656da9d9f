//! The float controls of an entry point, and of single instructions.

use super::{config::float as config, dice::Dice, support::Support};
use assay_ir::{
    Decoration, ExecutionMode, Family, Feature, FloatFormat, Op, ScalarType,
    spirv::{self, Capability, FPFastMathMode},
};

/// How an entry point says which liberties a compiler may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FastMathStatement {
    /// It says nothing: on Vulkan every liberty, on OpenCL only contraction.
    Unstated,
    /// `SignedZeroInfNanPreserve` on Vulkan, `ContractionOff` on OpenCL.
    Preserve,
    /// `FPFastMathDefault`.
    FastMathDefault,
}

pub struct FloatControls {
    pub modes: Vec<ExecutionMode>,
    regime: FastMathStatement,
    /// The formats whose NaNs and infinities survive a load and a store.
    with_specials: Vec<FloatFormat>,
    /// Instructions may carry `FPFastMathMode`.
    decorated: bool,
}

type Control = (fn(FloatFormat) -> Feature, spirv::ExecutionMode, Capability);

impl FloatControls {
    /// `formats` are those that the program may use.
    pub fn draw(dice: &mut impl Dice, support: Support, formats: &[FloatFormat]) -> Self {
        if !support.is_vulkan() {
            return Self::for_kernel(dice);
        }
        let ieee: Vec<_> = formats.iter().copied().filter(|format| format.is_ieee()).collect();
        let preserved: Vec<_> = (formats.iter().copied())
            .filter(|&format| {
                !format.is_ieee() || support.has(Feature::SignedZeroInfNanPreserve(format))
            })
            .collect();
        // Clearing a flag is invalid for a width that the device cannot preserve.
        let controls2 = support.can(Capability::FloatControls2) && preserved.len() == formats.len();
        let regime = dice.weighted_where(config::REGIMES, |regime| match regime {
            FastMathStatement::Unstated => true,
            FastMathStatement::Preserve => support.can(Capability::SignedZeroInfNanPreserve),
            FastMathStatement::FastMathDefault => controls2,
        });
        let regime = regime.unwrap_or(FastMathStatement::Unstated);
        let decorated = controls2 && dice.chance(config::DECORATED_PROGRAM);
        let mut controls = Self { modes: Vec::new(), regime, with_specials: Vec::new(), decorated };
        match regime {
            FastMathStatement::Unstated => {}
            FastMathStatement::Preserve => controls.preserve(&preserved),
            FastMathStatement::FastMathDefault => controls.set_defaults(dice, formats),
        }
        use spirv::ExecutionMode as Mode;
        if support.has_extension("SPV_KHR_float_controls") {
            let rounding: [Control; 2] = [
                (Feature::RoundingModeRte, Mode::RoundingModeRTE, Capability::RoundingModeRTE),
                (Feature::RoundingModeRtz, Mode::RoundingModeRTZ, Capability::RoundingModeRTZ),
            ];
            let subnormals: [Control; 2] = [
                (Feature::DenormPreserve, Mode::DenormPreserve, Capability::DenormPreserve),
                (
                    Feature::DenormFlushToZero,
                    Mode::DenormFlushToZero,
                    Capability::DenormFlushToZero,
                ),
            ];
            controls.choose(dice, support, &ieee, rounding, Feature::IndependentRoundingModes);
            controls.choose(dice, support, &ieee, subnormals, Feature::IndependentDenormModes);
        }
        controls
    }

    /// A shader that asks nothing of floats.
    pub fn none() -> Self {
        let regime = FastMathStatement::Unstated;
        Self { modes: Vec::new(), regime, with_specials: Vec::new(), decorated: false }
    }

    fn for_kernel(dice: &mut impl Dice) -> Self {
        let strict = dice.chance(config::CONTRACTION_OFF);
        let off = ExecutionMode::Plain(spirv::ExecutionMode::ContractionOff, Vec::new());
        Self {
            modes: strict.then_some(off).into_iter().collect(),
            regime: if strict { FastMathStatement::Preserve } else { FastMathStatement::Unstated },
            with_specials: FloatFormat::ALL.to_vec(),
            decorated: dice.chance(config::DECORATED_PROGRAM),
        }
    }

    fn preserve(&mut self, formats: &[FloatFormat]) {
        for &format in formats.iter().filter(|format| format.is_ieee()) {
            let mode = spirv::ExecutionMode::SignedZeroInfNanPreserve;
            self.modes.push(ExecutionMode::Plain(mode, vec![format.bits()]));
            self.with_specials.push(format);
        }
    }

    fn set_defaults(&mut self, dice: &mut impl Dice, formats: &[FloatFormat]) {
        let loose = dice.chance(config::LOOSE_DEFAULTS);
        for &format in formats {
            let flags = if loose { some_flags(dice, true) } else { FPFastMathMode::NONE };
            self.modes.push(ExecutionMode::FastMathDefault(ScalarType::Float(format), flags));
            if !flags.intersects(FPFastMathMode::NOT_NAN | FPFastMathMode::NOT_INF) {
                self.with_specials.push(format);
            }
        }
    }

    /// Gives the widths one of two rival modes, or neither.
    fn choose(
        &mut self,
        dice: &mut impl Dice,
        support: Support,
        formats: &[FloatFormat],
        rivals: [Control; 2],
        independent: Feature,
    ) {
        if !dice.chance(config::WIDTH_MODE) {
            return;
        }
        let apart = support.has(independent) && dice.chance(config::WIDTHS_APART);
        let groups = formats.chunks(if apart { 1 } else { formats.len().max(1) });
        for group in groups {
            let offered = |(feature, _, capability): Control| {
                support.can(capability) && group.iter().all(|&f| support.has(feature(f)))
            };
            if let Some((_, mode, _)) = dice.pick_where(&rivals, offered) {
                let modes =
                    group.iter().map(|format| ExecutionMode::Plain(mode, vec![format.bits()]));
                self.modes.extend(modes);
            }
        }
    }

    /// Whether they also survive operations that `SignedZeroInfNanPreserve` does not cover.
    pub fn always_keeps_specials(&self, support: Support, format: FloatFormat) -> bool {
        self.keeps_specials(format)
            && (!support.is_vulkan() || self.regime == FastMathStatement::FastMathDefault)
    }

    pub fn keeps_specials(&self, format: FloatFormat) -> bool {
        self.with_specials.contains(&format)
    }

    /// What to put on an instruction that takes or gives floats. `strict` asks for no liberties.
    pub fn decoration(
        &self,
        dice: &mut impl Dice,
        support: Support,
        op: Op,
        strict: bool,
    ) -> Option<Decoration> {
        use Op::*;
        let vulkan = support.is_vulkan();
        let basic = matches!(op, FAdd | FSub | FMul | FDiv | FRem | FMod);
        let computes = op.row().family == Family::Floating;
        if self.decorated && (basic || vulkan && computes) {
            if strict && vulkan {
                return Some(Decoration::FastMath(FPFastMathMode::NONE));
            } else if dice.chance(config::DECORATED) {
                return Some(Decoration::FastMath(some_flags(dice, vulkan)));
            }
        }
        let product = matches!(op, Dot | VectorTimesScalar | MatrixTimesScalar | VectorTimesMatrix)
            || matches!(
                op,
                MatrixTimesVector | MatrixTimesMatrix | OuterProduct | GlslFma | FmaKHR
            );
        let flag = spirv::Decoration::NoContraction;
        let legal = vulkan
            && self.regime != FastMathStatement::FastMathDefault
            && support.takes_decoration(flag);
        (legal && strict && (basic || product || op == FNegate)).then_some(Decoration::Flag(flag))
    }
}

/// Flags that leave a result with a bound.
fn some_flags(dice: &mut impl Dice, controls2: bool) -> FPFastMathMode {
    use FPFastMathMode as Flag;
    let flags = [Flag::NOT_NAN, Flag::NOT_INF, Flag::NSZ, Flag::ALLOW_RECIP, Flag::ALLOW_CONTRACT];
    let legal = if controls2 { &flags[..] } else { &flags[..4] };
    dice.subset(legal, config::FLAG).into_iter().collect()
}
