//! Entry points and execution modes, read once everything that they name is known.

use super::{Reader, at};
use crate::{
    Decorations, EntryPoint, Error, ExecutionMode, FunctionId, LocalSize, PipelineStage,
    ScalarType, ValueId, Version,
    binary::Instruction,
    error::{invalid, require},
    grammar,
    reach::Interfaces,
};
use spirv::{BuiltIn, ExecutionMode as Mode, ExecutionModel, FPFastMathMode, Op, StorageClass};
use std::collections::{BTreeMap, BTreeSet};

/// Each entry point's interface takes a walk over the call graph.
const MOST_ENTRY_POINTS: usize = 4096;

/// More than there are modes and widths, so one of them is there twice.
const MOST_MODES: usize = 256;

#[derive(Clone, Default)]
struct Modes {
    local_size: Option<LocalSize>,
    others: Vec<ExecutionMode>,
}

pub(super) fn stage_of(model: u32) -> Option<PipelineStage> {
    ExecutionModel::from_u32(model).and_then(PipelineStage::from_model)
}

impl<'a> Reader<'a> {
    pub(super) fn defer(&mut self, instruction: &Instruction<'a>) -> Result<(), Error> {
        if instruction.opcode == Op::EntryPoint {
            if self.deferred.len() == MOST_ENTRY_POINTS {
                return Err(Error::unsupported(format_args!(
                    "more than {MOST_ENTRY_POINTS} entry points"
                )));
            }
            self.stage(instruction)?;
        }
        self.deferred.push(instruction.clone());
        Ok(())
    }

    fn stage(&self, entry_point: &Instruction) -> Result<PipelineStage, Error> {
        let foreign = || invalid!("its execution model does not go with the memory model");
        let model = ExecutionModel::from_u32(entry_point.words[0]).ok_or_else(foreign)?;
        match PipelineStage::from_model(model).filter(|it| self.is_graphics || !it.is_graphics()) {
            Some(stage) if stage.environment() == self.module.environment() => Ok(stage),
            Some(_) => Err(foreign()),
            None => Err(Error::unsupported(format_args!("the {model:?} stage"))),
        }
    }

    pub(super) fn entry_points(&mut self) -> Result<(), Error> {
        let (entries, declared): (Vec<_>, Vec<_>) = std::mem::take(&mut self.deferred)
            .into_iter()
            .partition(|instruction| instruction.opcode == Op::EntryPoint);
        let mut modes = BTreeMap::new();
        for entry in &entries {
            modes.insert(
                self.function(entry.words[1]).map_err(|error| at(entry, error))?,
                Modes::default(),
            );
        }
        for instruction in &declared {
            self.mode(instruction, &mut modes).map_err(|error| at(instruction, error))?;
        }
        let mut values = self.module.values.iter();
        let size = values.find(|(_, value)| {
            value.def.is_constant() && value.decorations.built_in() == Some(BuiltIn::WorkgroupSize)
        });
        if let Some((size, _)) = size {
            modes.values_mut().for_each(|modes| modes.local_size = Some(LocalSize::BuiltIn(size)));
        }
        let interfaces = Interfaces::new(&self.module);
        for instruction in &entries {
            let (entry, varyings) = self
                .entry_point(instruction, &modes, &interfaces)
                .map_err(|error| at(instruction, error))?;
            if entry.stage.is_graphics() {
                self.module.varyings.insert(entry.function, varyings);
            }
            self.module.entry_points.push(entry);
        }
        Ok(())
    }

    fn mode(
        &self,
        instruction: &Instruction,
        all: &mut BTreeMap<FunctionId, Modes>,
    ) -> Result<(), Error> {
        let modes = all
            .get_mut(&self.function(instruction.words[0])?)
            .ok_or_else(|| invalid!("its function is no entry point"))?;
        let mode = Mode::from_u32(instruction.words[1]).ok_or_else(|| invalid!("no such mode"))?;
        let takes_ids =
            instruction.operands.get(2).is_some_and(|operand| grammar::is_id(operand.kind));
        require!(
            takes_ids == (instruction.opcode == Op::ExecutionModeId),
            "OpExecutionModeId is for the modes that take ids, and only for them"
        );
        let size = match (mode, &instruction.words[2..]) {
            (Mode::LocalSize, &[x, y, z]) => LocalSize::Fixed([x, y, z]),
            (Mode::LocalSizeId, &[x, y, z]) => {
                LocalSize::Ids([self.value(x)?, self.value(y)?, self.value(z)?])
            }
            (Mode::LocalSizeHintId, _) => return Ok(()),
            (Mode::FPFastMathDefault, &[ty, flags]) => {
                let Some((scalar @ ScalarType::Float(_), 1)) =
                    self.module.types.shape(self.ty(ty)?)
                else {
                    return Err(invalid!("FPFastMathDefault needs a float type"));
                };
                let flags = FPFastMathMode::from_bits(self.constant(flags)? as u32)
                    .ok_or_else(|| invalid!("no such fast-math flags"))?;
                modes.others.push(ExecutionMode::FastMathDefault(scalar, flags));
                return Ok(());
            }
            _ if takes_ids => {
                return Err(Error::unsupported(format_args!("the {mode:?} execution mode")));
            }
            (_, literals) => {
                let mode = ExecutionMode::Plain(mode, literals.into());
                require!(
                    modes.others.len() < MOST_MODES && !modes.others.contains(&mode),
                    "the entry point has this mode already"
                );
                modes.others.push(mode);
                return Ok(());
            }
        };
        require!(
            modes.local_size.replace(size).is_none(),
            "the entry point has a workgroup size already"
        );
        Ok(())
    }

    /// With the inputs and outputs that it lists.
    fn entry_point(
        &self,
        instruction: &Instruction,
        modes: &BTreeMap<FunctionId, Modes>,
        interfaces: &Interfaces,
    ) -> Result<(EntryPoint, Vec<ValueId>), Error> {
        let module = &self.module;
        let function = self.function(instruction.words[1])?;
        let stage = self.stage(instruction)?;
        let Modes { local_size, others } = modes[&function].clone();
        require!(
            local_size.is_some() || stage == PipelineStage::Kernel || !stage.has_workgroups(),
            "a compute shader needs a workgroup size"
        );
        let name = instruction.operands[2].string();
        if module.entry_point(&name).is_some_and(|other| other.stage != stage) {
            return Err(Error::unsupported("entry points of two stages that have one name"));
        }
        require!(module.entry_point(&name).is_none(), "two entry points are named {name:?}");
        let entry = EntryPoint {
            name,
            stage,
            function,
            local_size: local_size
                .filter(|_| stage.has_workgroups())
                .unwrap_or(LocalSize::AtLaunch),
            modes: others,
        };

        let mut listed = BTreeSet::new();
        for operand in &instruction.operands[3..] {
            let (id, variable) = (operand.word(), self.value(operand.word())?);
            require!(module.is_global_variable(variable), "the id {id} is no global variable");
            if !module.belongs_in_interface(variable) {
                return Err(invalid!(
                    "before SPIR-V 1.4, an interface lists only inputs and outputs"
                )
                .until_later_version());
            }
            require!(
                listed.insert(variable) || module.version < Version::v1(4),
                "the id {id} is listed twice"
            );
        }
        let mut used = interfaces
            .of(&entry)
            .into_iter()
            .filter(|&variable| module.belongs_in_interface(variable));
        if let Some(missing) = used.find(|variable| !listed.contains(variable)) {
            return Err(invalid!(
                "its interface does not list {}, which it uses",
                module.describe(missing)
            ));
        }
        let is_varying = |&variable: &ValueId| {
            matches!(
                module.types.storage_class(module[variable].ty),
                Some(StorageClass::Input | StorageClass::Output)
            )
        };
        Ok((entry, listed.into_iter().filter(is_varying).collect()))
    }
}
