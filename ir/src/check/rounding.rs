//! Where `FPRoundingMode` may be, and what may use its result.

use super::each_value;
use crate::{Decorations, Environment, Error, Module, Op, ValueId, error::require};
use spirv::{FPRoundingMode, StorageClass::*};

pub(super) fn check(module: &Module) -> Result<(), Error> {
    let is_rounded = |value: &ValueId| module[*value].decorations.rounding().is_some();
    if module.environment() == Environment::OpenCl {
        // The OpenCL environment's "Rounding Modes for Conversions".
        return each_value(module, |value| {
            require!(
                !is_rounded(&value) || module[value].op().is_some_and(converts_floats),
                "it cannot be decorated with FPRoundingMode"
            );
            Ok(())
        });
    }
    let blocks = module.functions.iter().flat_map(|(_, function)| function.blocks.iter());
    require!(
        !blocks.filter_map(|(_, block)| block.terminator.operand()).any(|used| is_rounded(&used)),
        "{ONLY_STORED}"
    );
    // SPIR-V 2.16.2, and VUID-StandaloneSpirv-FPRoundingMode-04675.
    each_value(module, |value| {
        require!(
            matches!(
                module[value].decorations.rounding(),
                None | Some(FPRoundingMode::RTE | FPRoundingMode::RTZ)
            ),
            "its rounding mode must be RTE or RTZ"
        );
        let operands = module[value].def.operands();
        if !operands.iter().any(is_rounded) || module[value].op() == Some(Op::FConvert) {
            return Ok(());
        }
        require!(
            module[value].op() == Some(Op::Store)
                && matches!(
                    module.types.storage_class(module[operands[0]].ty),
                    Some(StorageBuffer | PhysicalStorageBuffer | Uniform | Output)
                ),
            "{ONLY_STORED}"
        );
        narrow(module, operands[1])
    })
}

pub(super) const ONLY_STORED: &str = "a result with a rounding mode can only be stored to a buffer";

pub(super) fn narrow(module: &Module, rounded: ValueId) -> Result<(), Error> {
    require!(
        module.shape(rounded).is_some_and(|(scalar, _)| scalar.bits() == 16),
        "only a 16-bit result can have a rounding mode"
    );
    Ok(())
}

pub(super) fn converts_floats(op: Op) -> bool {
    use Op::*;
    matches!(op, ConvertFToU | ConvertFToS | ConvertSToF | ConvertUToF | FConvert)
}
