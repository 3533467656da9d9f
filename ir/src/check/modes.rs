//! What execution modes ask of each other, and of the functions that their entry point calls.

use super::at_value;
use crate::{
    Decorations, Def, EntryPoint, Error, ExecutionMode, Family, Function, LocalSize, Merge, Module,
    Terminator, ValueId, cfg::Cfg, error::require,
};
use spirv::{Decoration, ExecutionMode::*, FPFastMathMode};
use std::collections::BTreeSet;

pub(super) fn entry_point(entry: &EntryPoint) -> Result<(), Error> {
    for bits in [16, 32, 64] {
        for pair in [[RoundingModeRTE, RoundingModeRTZ], [DenormPreserve, DenormFlushToZero]] {
            require!(
                !pair.iter().all(|&mode| entry.has_mode(mode, &[bits])),
                "it has both {:?} and {:?} at {bits} bits",
                pair[0],
                pair[1]
            );
        }
    }
    let has_defaults = has_default_flags(entry);
    for mode in &entry.modes {
        match *mode {
            ExecutionMode::FastMathDefault(_, flags) => {
                require!(!flags.contains(FPFastMathMode::FAST), "its default flags include Fast");
                fast_math(flags)?;
            }
            ExecutionMode::Plain(older @ (ContractionOff | SignedZeroInfNanPreserve), _) => {
                require!(!has_defaults, "it has both FPFastMathDefault and {older:?}")
            }
            ExecutionMode::Plain(..) => {}
        }
    }
    // The interpreter checks a size that is specialized.
    match entry.local_size {
        LocalSize::Fixed(size) => derivative_groups(entry, size),
        _ => Ok(()),
    }
}

fn derivative_groups(entry: &EntryPoint, [x, y, z]: [u32; 3]) -> Result<(), Error> {
    let fills_squares = x.is_multiple_of(2) && y.is_multiple_of(2);
    let fills_rows = x.wrapping_mul(y).wrapping_mul(z).is_multiple_of(4);
    require!(
        (fills_squares || !entry.has_mode(DerivativeGroupQuadsKHR, &[]))
            && (fills_rows || !entry.has_mode(DerivativeGroupLinearKHR, &[])),
        "its workgroup does not fill its derivative groups"
    );
    Ok(())
}

/// Refuses the modes of other stages, and a workgroup of constant size that cannot be.
pub(super) fn compute_stage(module: &Module, entry: &EntryPoint) -> Result<(), Error> {
    for mode in &entry.modes {
        let ExecutionMode::Plain(mode, _) = *mode else { continue };
        require!(
            !is_for_graphics(mode),
            "entry point {:?}: {mode:?} is no mode of a compute stage",
            entry.name
        );
        require!(mode != TileShadingRateQCOM, "{mode:?} cannot go with a workgroup size");
    }
    let sides = match entry.local_size {
        LocalSize::Ids(sides) => sides.into_iter().collect(),
        LocalSize::BuiltIn(vector) if module[vector].def == Def::Null => {
            [vector; 3].into_iter().collect()
        }
        LocalSize::BuiltIn(vector) => module[vector].def.operands(),
        LocalSize::Fixed(_) | LocalSize::AtLaunch => return Ok(()),
    };
    let side = |&side: &ValueId| match module[side].def {
        Def::Null => Some(0),
        _ => module.constant_bits(side).map(|bits| bits as u32),
    };
    let size: Option<Vec<_>> = sides.iter().map(side).collect();
    let Some(&[x, y, z]) = size.as_deref() else { return Ok(()) };
    require!(![x, y, z].contains(&0), "entry point {:?}: its workgroup size is 0", entry.name);
    derivative_groups(entry, [x, y, z])
}

fn is_for_graphics(mode: spirv::ExecutionMode) -> bool {
    // The modes of SPIR-V 1.0 for graphics are numbered below those for kernels.
    let is_original = mode < VecTypeHint && !matches!(mode, LocalSizeHint | Xfb);
    let name = format!("{mode:?}");
    is_original
        || matches!(mode, PostDepthCoverage | EarlyAndLateFragmentTestsAMD | RequireFullQuadsKHR)
        || ["Stencil", "Interlock", "NonCoherent", "Output"].iter().any(|word| name.contains(word))
}

pub(super) fn fast_math(flags: FPFastMathMode) -> Result<(), Error> {
    require!(
        !flags.contains(FPFastMathMode::ALLOW_TRANSFORM)
            || flags.contains(FPFastMathMode::ALLOW_CONTRACT | FPFastMathMode::ALLOW_REASSOC),
        "AllowTransform needs both AllowContract and AllowReassoc"
    );
    Ok(())
}

pub(super) fn called_functions(module: &Module) -> Result<(), Error> {
    let each_instruction = |applies, rule: fn(&Module, ValueId) -> Result<(), Error>| {
        called_from(module, applies).flat_map(Function::instructions).try_for_each(|value| {
            rule(module, value).map_err(|error| at_value(module, value, error))
        })
    };
    each_instruction(has_default_flags, under_default_flags)?;
    each_instruction(lacks_derivative_groups, with_no_derivative_groups)?;
    called_from(module, |entry| entry.has_mode(MaximallyReconvergesKHR, &[]))
        .try_for_each(reconverges_maximally)
}

fn has_default_flags(entry: &EntryPoint) -> bool {
    entry.modes.iter().any(|mode| matches!(mode, ExecutionMode::FastMathDefault(..)))
}

fn lacks_derivative_groups(entry: &EntryPoint) -> bool {
    entry.stage != crate::PipelineStage::Fragment
        && !entry.has_mode(DerivativeGroupQuadsKHR, &[])
        && !entry.has_mode(DerivativeGroupLinearKHR, &[])
}

/// The functions of the entry points that a rule applies to, and all that those call.
fn called_from(
    module: &Module,
    applies: fn(&EntryPoint) -> bool,
) -> impl Iterator<Item = &Function> {
    called_by(module, module.entry_points.iter().filter(move |entry| applies(entry)))
}

pub(super) fn called_by<'m>(
    module: &'m Module,
    entries: impl IntoIterator<Item = &'m EntryPoint>,
) -> impl Iterator<Item = &'m Function> {
    let mut pending = Vec::from_iter(entries.into_iter().map(|entry| entry.function));
    let mut seen = BTreeSet::new();
    while let Some(function) = pending.pop() {
        if seen.insert(function) {
            for value in module.functions[function].instructions() {
                if let Def::Call(callee, _) = module[value].def {
                    pending.push(callee);
                }
            }
        }
    }
    seen.into_iter().map(|function| &module.functions[function])
}

fn under_default_flags(module: &Module, value: ValueId) -> Result<(), Error> {
    let decorations = &module[value].decorations;
    require!(
        !decorations.has(Decoration::NoContraction)
            && !decorations.fast_math().is_some_and(|flags| flags.contains(FPFastMathMode::FAST)),
        "under FPFastMathDefault it can have neither NoContraction nor the Fast flag"
    );
    Ok(())
}

fn with_no_derivative_groups(module: &Module, value: ValueId) -> Result<(), Error> {
    require!(
        module[value].op().is_none_or(|op| op.row().family != Family::Derivative),
        "its entry point declares no derivative groups"
    );
    Ok(())
}

fn reconverges_maximally(function: &Function) -> Result<(), Error> {
    let mut meeting_places = BTreeSet::new();
    for &handle in &function.order {
        let block = &function.blocks[handle];
        meeting_places.extend(block.merge.as_ref().map(Merge::merge_block));
        if let Some(Merge::Loop { continuing, .. }) = block.merge {
            meeting_places.extend([handle, continuing]);
        }
        if let Terminator::Switch { .. } = block.terminator {
            meeting_places.extend(block.terminator.successors());
        }
    }
    let cfg = Cfg::new(function);
    require!(
        (function.order.iter())
            .all(|block| cfg.predecessors(*block).len() < 2 || meeting_places.contains(block)),
        "under maximal reconvergence only a loop header, a merge block, a continue target or a \
         switch's target can have several predecessors"
    );
    require!(
        !function.blocks.iter().any(|(_, block)| matches!(block.terminator, Terminator::Conditional { accept, reject, .. } if accept == reject)),
        "under maximal reconvergence a conditional branch needs two targets"
    );
    Ok(())
}
