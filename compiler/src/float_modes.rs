//! What an entry point asks of floats.

use assay_ir::{
    Decorations, Environment, ExecutionMode, FloatFormat, Module, ScalarType, Value,
    spirv::{ExecutionMode as Mode, FPFastMathMode, FPRoundingMode as Rounding},
};

pub struct FloatModes {
    environment: Environment,
    modes: Vec<ExecutionMode>,
}

impl FloatModes {
    pub fn new(module: &Module) -> Self {
        let modes = module.entry_points.iter().flat_map(|entry| entry.modes.clone()).collect();
        Self { environment: module.environment(), modes }
    }

    fn has(&self, wanted: Mode, format: FloatFormat) -> bool {
        format.is_ieee()
            && self.modes.iter().any(|mode| {
                matches!(mode, ExecutionMode::Plain(mode, width) if *mode == wanted && *width == [format.bits()])
            })
    }

    /// Whether another entry point asks the same of floats.
    pub fn agree_with(&self, other: &Self) -> bool {
        use Mode::*;
        let is_for_floats = |mode: &&ExecutionMode| match mode {
            ExecutionMode::FastMathDefault(..) => true,
            ExecutionMode::Plain(mode, _) => matches!(
                mode,
                DenormPreserve
                    | DenormFlushToZero
                    | SignedZeroInfNanPreserve
                    | RoundingModeRTE
                    | RoundingModeRTZ
            ),
        };
        self.modes.iter().filter(is_for_floats).eq(other.modes.iter().filter(is_for_floats))
    }

    /// Whether a shader's undecorated instructions may be regrouped, with no care for special values.
    pub fn take_every_liberty(&self, format: FloatFormat) -> bool {
        let has_defaults =
            self.modes.iter().any(|it| matches!(it, ExecutionMode::FastMathDefault(..)));
        !has_defaults && !self.has(Mode::SignedZeroInfNanPreserve, format) && !self.flushes(format)
    }

    pub fn rounding(&self, format: FloatFormat) -> Rounding {
        if self.has(Mode::RoundingModeRTZ, format) { Rounding::RTZ } else { Rounding::RTE }
    }

    /// Whether nearest is asked for, and is not just this device's choice.
    pub fn demands_nearest(&self, format: FloatFormat) -> bool {
        self.has(Mode::RoundingModeRTE, format)
    }

    pub fn flushes(&self, format: FloatFormat) -> bool {
        self.has(Mode::DenormFlushToZero, format)
    }

    /// Whether an instruction on this format has to be right for NaNs.
    pub fn honours_nan(&self, instruction: &Value, format: FloatFormat) -> bool {
        let mut defaults = (self.modes.iter())
            .filter_map(|mode| match *mode {
                ExecutionMode::FastMathDefault(ty, flags) => Some((ty, flags)),
                ExecutionMode::Plain(..) => None,
            })
            .peekable();
        let flags = match instruction.decorations.fast_math() {
            Some(flags) => flags,
            None if defaults.peek().is_some() || self.environment == Environment::OpenCl => {
                let own = defaults.find(|&(ty, _)| ty == ScalarType::Float(format));
                own.map_or(FPFastMathMode::NONE, |(_, flags)| flags)
            }
            None => return self.has(Mode::SignedZeroInfNanPreserve, format),
        };
        !flags.contains(FPFastMathMode::NOT_NAN)
    }
}
