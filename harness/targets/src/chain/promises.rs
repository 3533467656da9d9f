//! What a module says that narrows its allowed results, and that a language may have no words for.

use super::interface::Listing;
use assay_ir::spirv::{Decoration, ExecutionMode, FPEncoding, MemoryModel, Op};
use std::collections::BTreeSet;

const MODES: [ExecutionMode; 10] = [
    ExecutionMode::DenormPreserve,
    ExecutionMode::DenormFlushToZero,
    ExecutionMode::SignedZeroInfNanPreserve,
    ExecutionMode::RoundingModeRTE,
    ExecutionMode::RoundingModeRTZ,
    ExecutionMode::FPFastMathDefault,
    ExecutionMode::MaximallyReconvergesKHR,
    ExecutionMode::SubgroupUniformControlFlowKHR,
    ExecutionMode::DerivativeGroupLinearKHR,
    ExecutionMode::DerivativeGroupQuadsKHR,
];

const DECORATIONS: [Decoration; 2] = [Decoration::NoContraction, Decoration::FPRoundingMode];

/// The first that the input makes and the output does not.
pub(super) fn dropped(input: &Listing, output: &Listing) -> Option<String> {
    promises(input).difference(&promises(output)).next().cloned()
}

fn promises(module: &Listing) -> BTreeSet<String> {
    // The literal of a float control is its width. Ids differ between modules.
    let literal = module.all(Op::ExecutionMode).map(|it| (it.get(1), it.get(2)));
    let by_id = module.all(Op::ExecutionModeId).map(|it| (it.get(1), None));
    let modes = literal.chain(by_id).filter_map(|(mode, width)| {
        let mode = MODES.into_iter().find(|&it| mode == Some(&(it as u32)))?;
        Some(width.map_or(format!("{mode:?}"), |width| format!("{mode:?} {width}")))
    });
    let decorations = DECORATIONS.into_iter().filter(|&it| module.decorated(it).next().is_some());
    let is_vulkan = |operands: &[u32]| operands.get(1) == Some(&(MemoryModel::Vulkan as u32));
    let model =
        module.all(Op::MemoryModel).any(is_vulkan).then(|| "the Vulkan memory model".into());
    // A tool that ignores the encoding takes bf16 for f16.
    let encoded = module.all(Op::TypeFloat).filter_map(|it| FPEncoding::from_u32(*it.get(2)?));
    let modes = modes.chain(encoded.map(|it| format!("{it:?}")));
    modes.chain(decorations.map(|it| format!("{it:?}"))).chain(model).collect()
}
