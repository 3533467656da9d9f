//! Whether a target claims to handle a run. Drivers do not validate, so what fails here never
//! reaches one.

use super::{construct_name, draws, images};
use crate::signs::Typing;
use assay_ir::{
    Argument, Checked, Construct, Decoration, Decorations, Def, Descriptor, DescriptorArrays,
    DescriptorKind, EntryPoint, Environment, ExecutionMode, Feature, Features, Length, LocalSize,
    Module, Run, ScalarType, Signature, Stage, SubgroupSize, Type, Value, ValueId,
    layout::Layouts,
    spirv::{self, GroupOperation, StorageClass},
};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// Drivers size tables by the highest binding.
pub(super) const LAST_BINDING: u32 = 65_535;

/// What the target lacks, in words.
pub type Lack = String;

/// What a driver's API must be told of a stage, and only its module knows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub model: spirv::ExecutionModel,
    /// Unknown if it comes from an operation on specialization constants.
    pub local: Option<[u32; 3]>,
    pub workgroup_bytes: u64,
    pub constants: Vec<Constant>,
    pub subgroup_size: Option<u32>,
    pub shape: draws::Shape,
}

/// The value of a specialization constant, in as many bytes as the API wants.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Constant {
    pub id: u32,
    pub bytes: Vec<u8>,
}

/// How many bytes of a buffer of this length the shader sees, if it sees any and all are there.
pub fn range(descriptor: &Descriptor, length: usize) -> Option<u64> {
    let start = descriptor.offset.checked_add(descriptor.dynamic_offset.unwrap_or(0).into())?;
    let rest = (length as u64).checked_sub(start)?;
    Some(descriptor.range.unwrap_or(rest)).filter(|range| (1..=rest).contains(range))
}

pub fn require(holds: bool, lack: impl FnOnce() -> Lack) -> Result<(), Lack> {
    if holds { Ok(()) } else { Err(lack()) }
}

/// What any target, tool or driver, must offer to be given the module.
pub fn module(
    features: &Features,
    module: &Module,
    requires: &BTreeSet<Feature>,
) -> Result<(), Lack> {
    let required = requires.iter().find(|&&feature| !features.has(feature));
    let lack = (features.lacks(module))
        .or_else(|| required.map(Feature::to_string))
        .or_else(|| refused_construct(features, module).as_ref().map(construct_name));
    lack.map_or(Ok(()), Err)
}

fn refused_construct(features: &Features, module: &Module) -> Option<Construct> {
    if features.refused.is_empty() {
        return None;
    }
    let values = module.reachable_values().into_iter();
    values.flat_map(|value| constructs(module, &module[value])).find(|&each| !features.takes(each))
}

fn constructs(module: &Module, value: &Value) -> Vec<Construct> {
    let mut found: Vec<_> = (value.decorations.iter())
        .filter_map(|decoration| match *decoration {
            Decoration::Flag(kind) | Decoration::Number(kind, _) | Decoration::Id(kind, _) => {
                Some(Construct::Decoration(kind))
            }
            Decoration::Rounding(_) => {
                Some(Construct::Decoration(spirv::Decoration::FPRoundingMode))
            }
            Decoration::FastMath(_) => {
                Some(Construct::Decoration(spirv::Decoration::FPFastMathMode))
            }
            Decoration::BuiltIn(built_in) => Some(Construct::BuiltIn(built_in)),
            Decoration::Text(..) | Decoration::Linkage(..) => None,
        })
        .collect();
    match (&value.def, module.types.component(value.ty)) {
        (Def::SpecOp(_), _) => found.push(Construct::SpecConstantOp),
        (&Def::Variable { data: Some(data), .. }, _)
            if matches!(module.types.handle(data), Some(Type::SampledImage(_))) =>
        {
            found.push(Construct::CombinedSampler);
        }
        (Def::Inst(inst), _) => {
            found.push(Construct::Op(inst.op));
            let scans =
                [GroupOperation::InclusiveScan as u32, GroupOperation::ExclusiveScan as u32];
            if matches!(inst.op.row().signature, Signature::Scan(_))
                && inst.literals.first().is_some_and(|operation| scans.contains(operation))
            {
                found.push(Construct::Scan(inst.op));
            }
        }
        // Every bit of the exponent is set.
        (Def::Constant(bits) | Def::SpecConstant(bits), Some(ScalarType::Float(format)))
            if format.is_ieee()
                && !*bits >> format.fraction_bits() << (64 - format.exponent_bits()) == 0 =>
        {
            found.push(Construct::NonFiniteConstant);
        }
        _ => {}
    }
    if Typing::of(module, value).is_some_and(|typing| typing.is_mixed()) {
        found.push(Construct::MixedSignedness);
    }
    found.extend(crate::packing::is_typed(module, value).then_some(Construct::TypedPacking));
    found
}

/// What a driver must offer besides, for the run over buffers of these lengths. There is a module
/// and a plan for each stage.
pub fn stages(
    features: &Features,
    modules: &[&Checked],
    run: &Run,
    lengths: &[usize],
) -> Result<Vec<Plan>, Lack> {
    run.unsupported().map_or(Ok(()), Err)?;
    run.draw().map_or(Ok(()), |draw| draws::check(features, draw))?;
    let stages = modules.iter().zip(run.pipeline.stages());
    stages.map(|(module, each)| stage(features, module, each, run, lengths)).collect()
}

fn stage(
    features: &Features,
    module: &Module,
    stage: &Stage,
    run: &Run,
    lengths: &[usize],
) -> Result<Plan, Lack> {
    let entry = (module.entry_point(&stage.entry))
        .ok_or_else(|| format!("an entry point named {:?}", stage.entry))?;
    if run.draw().is_some() {
        draws::check_stage(features, module, entry, stage)?;
    }
    let admission = Admission { features, module, run, stage, entry, lengths };
    let globals = module.interface(entry);
    let local = admission.local_size();
    let workgroup_bytes = admission.check_workgroup(local, &globals)?;
    match features.environment {
        Environment::Vulkan => admission.check_descriptors(&globals)?,
        Environment::OpenCl => admission.check_arguments(local)?,
    }
    let (model, subgroup_size) = (entry.stage.model(), admission.subgroup_size(local)?);
    let (constants, shape) = (constants(module, stage), draws::Shape::of(module, entry, &globals));
    Ok(Plan { model, local, workgroup_bytes, constants, subgroup_size, shape })
}

fn given(stage: &Stage, value: &Value) -> Option<(u32, u64)> {
    let id = value.decorations.number(spirv::Decoration::SpecId)?;
    Some((id, *stage.specializations.get(&id)?))
}

/// The stage's values for those constants that the module has.
pub fn constants(module: &Module, stage: &Stage) -> Vec<Constant> {
    let by_id: BTreeMap<_, _> = (module.values.iter())
        .filter_map(|(_, value)| {
            let (id, bits) = given(stage, value)?;
            let truth = u64::from(bits != 0);
            let (bits, size) = match (module.types.component(value.ty)?, module.environment()) {
                (ScalarType::Bool, Environment::Vulkan) => (truth, 4),
                (ScalarType::Bool, Environment::OpenCl) => (truth, 1),
                (scalar, _) => (bits, scalar.bytes()),
            };
            Some((id, bits.to_le_bytes()[..size].to_vec()))
        })
        .collect();
    by_id.into_iter().map(|(id, bytes)| Constant { id, bytes }).collect()
}

struct Admission<'a> {
    features: &'a Features,
    module: &'a Module,
    run: &'a Run,
    stage: &'a Stage,
    entry: &'a EntryPoint,
    lengths: &'a [usize],
}

impl Admission<'_> {
    fn length(&self, buffer: usize) -> usize {
        self.lengths.get(buffer).copied().unwrap_or(0)
    }

    fn specialized(&self, constant: ValueId) -> Option<u64> {
        let value = &self.module[constant];
        match value.def {
            Def::SpecConstant(default) => {
                Some(given(self.stage, value).map_or(default, |(_, bits)| bits))
            }
            _ => self.module.constant_bits(constant),
        }
    }

    fn local_size(&self) -> Option<[u32; 3]> {
        let of = |ids: &[ValueId]| {
            let sizes = ids.iter().map(|&id| self.specialized(id)?.try_into().ok());
            sizes.collect::<Option<Vec<u32>>>()?.try_into().ok()
        };
        match self.entry.local_size {
            LocalSize::Fixed(size) => Some(size),
            LocalSize::Ids(ids) => of(&ids),
            LocalSize::BuiltIn(vector) => match &self.module[vector].def {
                Def::Composite(parts) => of(parts),
                _ => None,
            },
            LocalSize::AtLaunch => Some(self.run.local().unwrap_or([1; 3])),
        }
    }

    fn class(&self, variable: ValueId) -> Option<StorageClass> {
        self.module.types.storage_class(self.module[variable].ty)
    }

    fn data(&self, variable: ValueId) -> Option<assay_ir::TypeId> {
        match self.module[variable].def {
            Def::Variable { data, .. } => data,
            _ => None,
        }
    }

    /// Gives the bytes of workgroup memory.
    fn check_workgroup(
        &self,
        local: Option<[u32; 3]>,
        globals: &BTreeSet<ValueId>,
    ) -> Result<u64, Lack> {
        let limits = &self.features.limits;
        if let Some(size @ [x, y, z]) = local {
            let fits = size.iter().zip(limits.workgroup_size).all(|(n, max)| (1..=max).contains(n))
                && invocations(size) <= limits.workgroup_invocations.into();
            require(fits, || format!("a workgroup of {x} by {y} by {z} invocations"))?;
        }
        let layouts = Layouts::new(self.module, |length| self.specialized(length).unwrap_or(1));
        let (mut separate, mut overlaid) = (0u64, 0u64);
        for &variable in globals.iter().filter(|&&v| self.class(v) == Some(StorageClass::Workgroup))
        {
            let size = self.data(variable).map_or(0, |ty| layouts.size(ty));
            if self.module[variable].decorations.has(spirv::Decoration::Aliased) {
                overlaid = overlaid.max(size);
            } else {
                separate = separate.saturating_add(size);
            }
        }
        let passed = self.run.bindings.arguments.iter().map(|argument| match argument {
            Argument::Local(bytes) => *bytes,
            _ => 0,
        });
        let total = passed.chain([overlaid]).fold(separate, u64::saturating_add);
        require(total <= limits.workgroup_memory_bytes.into(), || {
            format!("{total} bytes of workgroup memory")
        })?;
        Ok(total)
    }

    fn check_arguments(&self, local: Option<[u32; 3]>) -> Result<(), Lack> {
        require(local.is_some(), || "a workgroup size that specialization computes".into())?;
        require(self.module.addressing == spirv::AddressingModel::Physical64, || {
            "32-bit addresses".into()
        })?;
        require(!self.run.groups().contains(&0), || "a launch of no workgroups".into())?;
        let (wanted, given) = (
            self.module.functions[self.entry.function].parameters.len(),
            self.run.bindings.arguments.len(),
        );
        require(wanted == given, || format!("a launch with {given} of the {wanted} arguments"))?;
        self.run.bindings.arguments.iter().try_for_each(|argument| {
            let is_empty = match *argument {
                Argument::Buffer(buffer) | Argument::Value(buffer) => self.length(buffer) == 0,
                Argument::Local(bytes) => bytes == 0,
                other => return Err(format!("the argument {other:?}")),
            };
            require(!is_empty, || "an empty argument".into())
        })
    }

    fn check_descriptors(&self, globals: &BTreeSet<ValueId>) -> Result<(), Lack> {
        images::check(self.features, &self.run.bindings)?;
        let bindings = self.run.bindings.descriptor_arrays();
        for (&(set, binding), array) in &bindings {
            let place = format!("set {set}, binding {binding}");
            require(binding <= LAST_BINDING, || format!("a binding as high as {place}"))?;
            let kind = |each: &Descriptor| (each.kind, each.dynamic_offset.is_some());
            let regular = (array.iter().zip(0..))
                .all(|(each, element)| each.element == element && kind(each) == kind(array[0]));
            require(regular, || format!("an array with holes or of mixed kinds at {place}"))?;
            let inside = array.iter().all(|each| range(each, self.length(each.buffer)).is_some());
            require(inside, || format!("a range that is empty or outside its buffer at {place}"))?;
        }
        globals.iter().try_for_each(|&variable| self.check_bound(variable, &bindings))?;
        let has_addresses =
            self.features.has_capability(spirv::Capability::PhysicalStorageBufferAddresses);
        require(has_addresses || self.run.bindings.addresses.is_empty(), || {
            "buffer device addresses".into()
        })?;
        let pushed = self.run.bindings.push_constants.map_or(0, |buffer| self.length(buffer));
        require(pushed <= self.features.limits.push_constant_bytes as usize, || {
            format!("{pushed} bytes of push constants")
        })
    }

    /// Vulkan wants a descriptor for every resource that the code mentions, used or not.
    fn check_bound(&self, variable: ValueId, bindings: &DescriptorArrays) -> Result<(), Lack> {
        let class = self.class(variable);
        if class == Some(StorageClass::PushConstant) {
            return require(self.run.bindings.push_constants.is_some(), || {
                "a launch that gives no push constants".into()
            });
        }
        let decorations = &self.module[variable].decorations;
        let Some(binding) = decorations.number(spirv::Decoration::Binding) else { return Ok(()) };
        let set = decorations.number(spirv::Decoration::DescriptorSet).unwrap_or(0);
        let types = &self.module.types;
        let (block, count) = match self.data(variable).map(|ty| &types[ty]) {
            Some(&Type::Array { element, length, .. }) => match length {
                Length::Fixed(count) => (Some(&types[element]), count),
                Length::Specialized(id) => {
                    (Some(&types[element]), self.specialized(id).unwrap_or(1))
                }
                Length::Runtime => (Some(&types[element]), 1),
            },
            block => (block, 1),
        };
        if let Some(handle) = block.filter(|block| block.is_handle()) {
            return images::check_bound(&self.run.bindings, (set, binding), handle, count);
        }
        let is_buffer_block = matches!(block, Some(Type::Struct { decorations, .. })
            if decorations.has(spirv::Decoration::BufferBlock));
        let (kind, name) = match class {
            Some(StorageClass::Uniform) if !is_buffer_block => (DescriptorKind::Uniform, "uniform"),
            _ => (DescriptorKind::Storage, "storage"),
        };
        let bound = bindings.get(&(set, binding));
        require(
            bound.is_some_and(|array| array.len() as u64 >= count && array[0].kind == kind),
            || {
                format!(
                    "a launch that leaves the {name} buffer at set {set}, binding {binding} unbound"
                )
            },
        )
    }

    fn subgroup_size(&self, local: Option<[u32; 3]>) -> Result<Option<u32>, Lack> {
        let (request, offered) = (self.stage.subgroups, &self.features.subgroups);
        let declared = self.entry.modes.iter().find_map(|mode| match mode {
            ExecutionMode::Plain(spirv::ExecutionMode::SubgroupSize, size) => size.first().copied(),
            _ => None,
        });
        let size = declared.or(request.size.map(|size| match size {
            SubgroupSize::Exactly(size) => size,
            SubgroupSize::Smallest => offered.min,
            SubgroupSize::Largest => offered.max,
        }));
        if let Some(size) = size {
            require(offered.requirable.contains(&size), || format!("a subgroup size of {size}"))?;
            require(!request.varying, || "a subgroup size both required and varying".into())?;
        }
        for (asked, feature) in [
            (request.full, Feature::FullSubgroups),
            (request.varying, Feature::VaryingSubgroupSize),
        ] {
            require(!asked || self.features.has(feature), || feature.to_string())?;
        }
        if let (true, Some([width, ..])) = (request.full, local) {
            let lanes = size.or(offered.usual.filter(|_| !request.varying)).unwrap_or(offered.max);
            require(width.is_multiple_of(lanes), || {
                format!("full subgroups of {lanes} in a workgroup that is {width} wide")
            })?;
        }
        Ok(size)
    }
}

pub fn invocations(size: [u32; 3]) -> u64 {
    size.into_iter().map(u64::from).fold(1, u64::saturating_mul)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_constant_is_given_in_the_bytes_of_its_type_and_a_boolean_in_four_only_on_vulkan() {
        for (environment, truth) in [(Environment::Vulkan, 4), (Environment::OpenCl, 1)] {
            let mut module = Module::new(environment, assay_ir::Version::LATEST);
            let mut stage = Stage::new(0, "main");
            let [byte, long] = [8, 64].map(ScalarType::unsigned);
            for (id, scalar) in (0..).zip([ScalarType::Bool, byte, long]) {
                let ty = module.types.scalar(scalar);
                let value = module.add(ty, Def::SpecConstant(0));
                module[value].decorations.push(Decoration::Number(spirv::Decoration::SpecId, id));
                stage.specializations.insert(id, 0x0102);
            }
            let bytes = constants(&module, &stage).into_iter().map(|constant| constant.bytes);
            let expected: [&[u8]; 3] = [&[1, 0, 0, 0][..truth], &[2], &[2, 1, 0, 0, 0, 0, 0, 0]];
            assert_eq!(Vec::from_iter(bytes), expected);
        }
    }
}
