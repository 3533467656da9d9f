//! A case with the module of one stage of a run open for editing.

use super::Observed;
use assay_ir::{
    Checked, Def, EntryPoint, ExecutionMode, Function, FunctionId, Module, Stage, Type, TypeId,
    ValueId, spirv,
};
use assay_oracle::{
    case::{Case, Run, Step},
    linking::Layout,
};

#[derive(Clone)]
pub struct Draft {
    pub case: Case,
    /// Its handles are those of the run that was observed, and stay good through every edit.
    pub module: Module,
    /// If the stage has libraries, `module` is all that they link to, and this says what goes where.
    pub layout: Option<Layout>,
    pub run: Run,
    step: usize,
    stage: usize,
}

impl Draft {
    pub fn new(case: &Case, observed: &Observed) -> Self {
        let (mut module, stage) = (observed.module().clone(), observed.stage());
        let layout = (!stage.libraries.is_empty()).then(|| {
            let read = |index: usize| assay_ir::read(&case.modules[index].words).ok();
            let parts = Vec::from_iter(stage.modules().filter_map(read));
            Layout::take(&mut module, &Vec::from_iter(parts.iter().map(|part| &**part)))
        });
        Self {
            case: case.clone(),
            module,
            layout,
            run: observed.run.clone(),
            step: observed.step,
            stage: observed.stage,
        }
    }

    pub fn to_case(&self) -> Case {
        let mut case = self.case.clone();
        match &self.layout {
            None => case.modules[self.stage().module].words = assay_ir::write(&self.module),
            Some(layout) => {
                for (index, part) in self.stage().modules().zip(layout.split(&self.module)) {
                    case.modules[index].words = assay_ir::write(&part);
                }
            }
        }
        case.steps[self.step] = Step::Run(self.run.clone());
        case
    }

    pub fn stage(&self) -> &Stage {
        self.run.pipeline.stage(self.stage)
    }

    pub fn stage_mut(&mut self) -> &mut Stage {
        self.run.pipeline.stages_mut().nth(self.stage).expect("the interpreter ran this stage")
    }

    /// The modules of the other stages of the run, as far as they can be read.
    pub fn other_modules(&self) -> Vec<Checked> {
        let others =
            self.run.pipeline.modules().filter(|&it| self.stage().modules().all(|own| own != it));
        others.filter_map(|module| assay_ir::read(&self.case.modules[module].words).ok()).collect()
    }

    pub fn entry(&mut self) -> &mut EntryPoint {
        let name = &self.run.pipeline.stage(self.stage).entry;
        let found = self.module.entry_points.iter_mut().find(|entry| entry.name == *name);
        found.expect("the interpreter ran this entry point")
    }

    pub fn main(&mut self) -> &mut Function {
        let function = self.entry().function;
        &mut self.module.functions[function]
    }
}

/// Whether the mode has a meaning in any stage, and no stage needs it.
pub fn is_float_control(mode: &ExecutionMode) -> bool {
    use spirv::ExecutionMode::*;
    matches!(
        mode,
        ExecutionMode::FastMathDefault(..)
            | ExecutionMode::Plain(
                DenormPreserve
                    | DenormFlushToZero
                    | SignedZeroInfNanPreserve
                    | RoundingModeRTE
                    | RoundingModeRTZ,
                _
            )
    )
}

/// Every phi, call and instruction that would be written, in the order of the listing.
pub fn instructions(module: &Module) -> Vec<ValueId> {
    let functions = module.reachable_functions();
    functions.into_iter().flat_map(|function| module.functions[function].instructions()).collect()
}

/// Makes every user of `old` use `new`.
pub fn replace_uses(module: &mut Module, old: ValueId, new: ValueId) {
    let swap = |value: &mut ValueId| {
        if *value == old {
            *value = new;
        }
    };
    for value in module.values.handles().filter(|&value| value != new) {
        module[value].def.for_each_operand_mut(swap);
    }
    for function in module.functions.handles() {
        let blocks = &mut module.functions[function].blocks;
        for block in blocks.handles() {
            blocks[block].terminator.operand_mut().map(swap);
        }
    }
}

/// Takes out of their blocks the instructions that `keep` does not want.
pub fn retain(module: &mut Module, function: FunctionId, keep: impl Fn(ValueId) -> bool) {
    let function = &mut module.functions[function];
    for &block in &function.order {
        function.blocks[block].body.retain(|&value| keep(value));
    }
}

pub fn remove(module: &mut Module, instruction: ValueId) {
    for function in module.functions.handles() {
        retain(module, function, |value| value != instruction);
    }
}

/// A scalar or vector constant, if the type is one and there are as many scalars.
pub fn constant(module: &mut Module, ty: TypeId, bits: &[u64]) -> Option<ValueId> {
    match (&module.types[ty], bits) {
        (&Type::Scalar(scalar), &[bits]) => Some(module.constant(scalar, bits)),
        (&Type::Vector { component, count }, _) if bits.len() == count as usize => {
            let parts = bits.iter().map(|&bits| module.constant(component, bits)).collect();
            Some(module.add(ty, Def::Composite(parts)))
        }
        _ => None,
    }
}

pub fn zero(module: &mut Module, ty: TypeId) -> ValueId {
    let count = module.types.shape(ty).map_or(0, |(_, count)| count);
    constant(module, ty, &vec![0; count as usize]).unwrap_or_else(|| module.add(ty, Def::Null))
}
