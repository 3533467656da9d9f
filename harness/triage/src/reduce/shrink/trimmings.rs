//! Passes over what a module declares besides its code.

use super::{Edit, Subject, edit};
use crate::reduce::draft::{instructions, is_float_control};
use assay_ir::{
    Decoration, Decorations, ExecutionMode, Feature, LocalSize, Merge, Op, ValueId,
    spirv::{self, FunctionControl, LoopControl, SelectionControl},
};
use std::collections::BTreeSet;

/// Execution modes, other entry points, requests of the launch, and the optimiser's passes.
pub fn options<'a>(subject: &Subject<'a>) -> Vec<Edit<'a>> {
    let (module, case) = (subject.observed.module(), &subject.draft.case);
    let kind = |mode: &ExecutionMode| match mode {
        ExecutionMode::Plain(kind, _) => *kind,
        ExecutionMode::FastMathDefault(..) => spirv::ExecutionMode::FPFastMathDefault,
    };
    let modes = subject.observed.entry().into_iter().flat_map(|entry| &entry.modes);
    let has_depth = || {
        let mut listed = module.varyings.values().flatten();
        listed.any(|&it| module[it].decorations.built_in() == Some(spirv::BuiltIn::FragDepth))
    };
    // Most modes of a graphics stage are part of what it is.
    let modes = modes.filter(|mode| {
        subject.draft.run.draw().is_none()
            || is_float_control(mode)
            || kind(mode) == spirv::ExecutionMode::DepthReplacing && !has_depth()
    });
    let kinds: BTreeSet<_> = modes.map(kind).collect();
    // A device may need the same mode at every width, so each goes at all widths or at none.
    let mut edits: Vec<_> = kinds
        .into_iter()
        .map(|dropped| edit(move |draft| draft.entry().modes.retain(|mode| kind(mode) != dropped)))
        .collect();
    edits.push(edit(|draft| draft.stage_mut().subgroups.size = None));
    edits.push(edit(|draft| draft.case.schedule = 0));
    if !instructions(module).into_iter().any(|value| {
        module[value].op().is_some_and(|op| op.row().family == assay_ir::Family::Matrix)
    }) {
        edits.push(edit(|draft| draft.stage_mut().subgroups = Default::default()));
    }
    if case.runs().count() == 1 {
        edits.push(edit(|draft| {
            let own = draft.stage().module;
            let stages = || draft.run.pipeline.stages().filter(|stage| stage.module == own);
            draft
                .module
                .entry_points
                .retain(|entry| stages().any(|stage| stage.entry == entry.name))
        }));
    }
    edits.push(edit(|draft| {
        let id = |value| draft.module[value].decorations.number(spirv::Decoration::SpecId);
        let declared: BTreeSet<_> =
            draft.module.reachable_values().into_iter().filter_map(id).collect();
        draft.stage_mut().specializations.retain(|id, _| declared.contains(id));
    }));
    if subject.takes_passes {
        // With no passes at all a case would get the target's default ones.
        edits.extend(case.passes.iter().collect::<BTreeSet<_>>().into_iter().map(|pass| {
            edit(move |draft| {
                if draft.case.passes.iter().any(|other| other != pass) {
                    draft.case.passes.retain(|other| other != pass);
                }
            })
        }));
    } else {
        edits.push(edit(|draft| draft.case.passes.clear()));
    }
    edits
}

/// Those that say what a variable is. Without any other a module is still whole.
fn is_structural(decoration: &Decoration) -> bool {
    use spirv::Decoration::*;
    match decoration {
        Decoration::Number(kind, _) => {
            matches!(kind, Binding | DescriptorSet | SpecId | Location | Component | Index)
        }
        Decoration::Flag(kind) => matches!(
            kind,
            Aliased
                | AliasedPointer
                | RestrictPointer
                | Coherent
                | Volatile
                | Constant
                | NonUniform
                | Flat
                | Patch
                | PerVertexKHR
                | PerPrimitiveEXT
        ),
        other => matches!(other, Decoration::BuiltIn(_) | Decoration::Linkage(..)),
    }
}

/// Decorations, hints and line information.
pub fn decorations<'a>(subject: &Subject<'a>) -> Vec<Edit<'a>> {
    let module = subject.observed.module();
    let mut edits = vec![
        edit(|draft| draft.module.has_debug_info = false),
        edit(|draft| {
            draft.module.values.handles().for_each(|value| draft.module[value].line = None)
        }),
        edit(|draft| {
            for function in draft.module.functions.handles() {
                let function = &mut draft.module.functions[function];
                function.control = FunctionControl::NONE;
                for block in function.blocks.handles() {
                    match &mut function.blocks[block].merge {
                        Some(Merge::Selection { control, .. }) => *control = SelectionControl::NONE,
                        Some(Merge::Loop { control, parameters, .. }) => {
                            (*control, *parameters) = (LoopControl::NONE, Vec::new())
                        }
                        None => {}
                    }
                }
            }
        }),
    ];
    // Without `Aliased`, several blocks in workgroup memory would no longer be the same memory.
    let is_shared = |&value: &ValueId| {
        module.is_global_variable(value)
            && module.types.storage_class(module[value].ty) == Some(spirv::StorageClass::Workgroup)
    };
    if let [only] = module.reachable_values().into_iter().filter(is_shared).collect::<Vec<_>>()[..]
    {
        edits.push(edit(move |draft| {
            draft.module[only]
                .decorations
                .retain(|decoration| *decoration != Decoration::Flag(spirv::Decoration::Aliased))
        }));
    }
    for value in module.reachable_values() {
        let optional =
            module[value].decorations.iter().filter(|decoration| !is_structural(decoration));
        edits.extend(optional.map(|dropped| {
            edit(move |draft| {
                draft.module[value].decorations.retain(|decoration| decoration != dropped)
            })
        }));
    }
    edits
}

/// Capabilities, extensions and features that nothing left in the module asks for.
pub fn requirements<'a>(subject: &Subject<'a>) -> Vec<Edit<'a>> {
    let module = subject.observed.module();
    let mut least = module.clone();
    least.declare_requirements();
    let mut edits = Vec::new();
    // A spare capability may be what implied a needed one.
    for &capability in module.capabilities.difference(&least.capabilities) {
        let needed = least.capabilities.clone();
        edits.push(edit(move |draft| {
            draft.module.capabilities.remove(&capability);
            draft.module.capabilities.extend(&needed);
        }));
    }
    let spare = module.extensions.iter().filter(|extension| !least.extensions.contains(*extension));
    edits.extend(spare.map(|extension| {
        edit(move |draft| draft.module.extensions.retain(|other| other != extension))
    }));
    use Op::*;
    let is_bit_operation = |value| {
        matches!(
            module[value].op(),
            Some(BitCount | BitReverse | BitFieldInsert | BitFieldSExtract | BitFieldUExtract)
        )
    };
    let is_needed = |feature: &Feature| match feature {
        Feature::Maintenance4 => {
            module.entry_points.iter().any(|entry| matches!(entry.local_size, LocalSize::Ids(_)))
        }
        Feature::Maintenance9 => instructions(module).into_iter().any(is_bit_operation),
        // The oracle follows these, and so says whether they are needed.
        Feature::Maintenance8 | Feature::DepthClampZeroOne => false,
        _ if Feature::ROBUSTNESS.contains(feature) => false,
        _ => true,
    };
    if subject.draft.case.modules.len() == 1 {
        let spare = subject.draft.case.requires.iter().filter(|feature| !is_needed(feature));
        edits.extend(spare.map(|feature| {
            edit(move |draft| draft.case.requires.retain(|other| other != feature))
        }));
    }
    // A finding states the assumptions that are left, so they must be those that it rests on.
    edits.extend(subject.draft.case.assumes.iter().map(|assumption| {
        edit(move |draft| draft.case.assumes.retain(|other| other != assumption))
    }));
    edits
}
