//! Constants, variables, calls and decorations; instructions are passed on by family.

use super::{modes, rounding::converts_floats, site::Site, types::Facts};
use crate::{
    Decoration, Decorations, Def, Encoding, Environment, Error, Family, FunctionId, Inst, Length,
    Module, Op, ScalarType, Type, TypeId, Value, ValueId, Version,
    error::{invalid, require},
};
use spirv::{BuiltIn, Decoration as DecorationKind, StorageClass};

pub(super) struct Values<'a> {
    module: &'a Module,
    facts: &'a Facts,
    /// By value: whether it is an operand of another.
    used: Vec<bool>,
    /// By value, so far: whether it points into a uniform buffer.
    read_only: Vec<bool>,
}

impl<'a> Values<'a> {
    pub fn new(module: &'a Module, facts: &'a Facts) -> Self {
        let mut used = vec![false; module.values.len()];
        module
            .values
            .iter()
            .flat_map(|(_, value)| value.def.operands())
            .for_each(|operand| used[operand.index()] = true);
        Self { module, facts, used, read_only: Vec::new() }
    }

    fn is_vulkan(&self) -> bool {
        self.module.environment() == Environment::Vulkan
    }

    /// To be called for each value in turn.
    pub fn check(&mut self, handle: ValueId) -> Result<(), Error> {
        let module = self.module;
        let value = &module[handle];
        let operands = value.def.operands();
        self.read_only.push(self.points_into_uniform_buffer(value));
        require!(
            operands.iter().all(|&operand| module.types[module[operand].ty] != Type::Void),
            "an operand has no value"
        );
        self.decorations(value)?;
        let is_sized = !self.facts[value.ty].is_unsized;
        match &value.def {
            Def::Constant(_) | Def::SpecConstant(_) => {}
            Def::Null => {
                require!(is_sized, "its type has no null value");
                self.chosen_pointer(value.ty)?;
            }
            Def::Undef | Def::Parameter => {
                require!(module.types[value.ty] != Type::Void, "it is void")
            }
            Def::Composite(parts) => {
                require!(
                    parts.iter().all(|&part| module[part].def.is_constant()),
                    "its parts must be constants"
                );
                self.site(value.ty, &Inst::new(Op::CompositeConstruct, parts)).constituents()?;
            }
            Def::Variable { data, initializer } => self.variable(handle, *data, *initializer)?,
            Def::Phi(_) => {
                require!(
                    is_sized && operands.iter().all(|&operand| module[operand].ty == value.ty),
                    "its operands must have its type"
                );
                self.chosen_pointer(value.ty)?;
            }
            Def::Call(callee, arguments) => self.call(value.ty, *callee, arguments)?,
            Def::SpecOp(inst) => {
                require!(self.specializes(inst.op), "a specialization constant cannot use it");
                require!(
                    operands
                        .iter()
                        .all(|&operand| module[operand].def.is_constant() || !self.is_vulkan()),
                    "its operands must be constants"
                );
                self.instruction(value.ty, inst)?;
            }
            Def::Inst(inst) => self.instruction(value.ty, inst)?,
        }
        Ok(())
    }

    fn site<'s>(&'s self, result: TypeId, inst: &'s Inst) -> Site<'s> {
        Site { module: self.module, facts: self.facts, read_only: &self.read_only, inst, result }
    }

    fn instruction(&self, result: TypeId, inst: &Inst) -> Result<(), Error> {
        let environment = self.module.environment();
        if !inst.op.is_legal_in(environment) {
            return Err(match inst.op.row().encoding {
                Encoding::Core(_) => {
                    Error::unsupported(format_args!("{} on {environment}", inst.op))
                }
                _ => invalid!("{environment} does not have this instruction set"),
            });
        }
        if inst.op == Op::Select {
            self.chosen_pointer(result)?;
        }
        let site = self.site(result, inst);
        site.narrow_floats()?;
        match inst.op.row().family {
            Family::Composite => site.composite(),
            Family::Memory => site.memory(),
            Family::Atomic | Family::Barrier => site.synchronization(),
            Family::Subgroup => site.group(),
            Family::Matrix => site.cooperative_matrix(),
            Family::Image => site.image(),
            Family::Stage => site.stage_operation(),
            _ => site.arithmetic(),
        }
    }

    fn specializes(&self, op: Op) -> bool {
        use Op::*;
        match op {
            UConvert
            | SConvert
            | FConvert
            | SNegate
            | Not
            | IAdd
            | ISub
            | IMul
            | UDiv
            | SDiv
            | UMod
            | SRem
            | SMod
            | ShiftRightLogical
            | ShiftRightArithmetic
            | ShiftLeftLogical
            | BitwiseOr
            | BitwiseXor
            | BitwiseAnd
            | VectorShuffle
            | CompositeExtract
            | CompositeInsert
            | LogicalOr
            | LogicalAnd
            | LogicalNot
            | LogicalEqual
            | LogicalNotEqual
            | Select
            | IEqual
            | INotEqual
            | ULessThan
            | SLessThan
            | UGreaterThan
            | SGreaterThan
            | ULessThanEqual
            | SLessThanEqual
            | UGreaterThanEqual
            | SGreaterThanEqual
            | QuantizeToF16
            | CooperativeMatrixLengthKHR => true,
            ConvertFToS
            | ConvertSToF
            | ConvertFToU
            | ConvertUToF
            | ConvertPtrToU
            | ConvertUToPtr
            | GenericCastToPtr
            | PtrCastToGeneric
            | Bitcast
            | FNegate
            | FAdd
            | FSub
            | FMul
            | FDiv
            | FRem
            | FMod
            | AccessChain
            | InBoundsAccessChain
            | PtrAccessChain
            | InBoundsPtrAccessChain => !self.is_vulkan(),
            _ => false,
        }
    }

    /// A pointer that is not known until the shader runs.
    fn chosen_pointer(&self, ty: TypeId) -> Result<(), Error> {
        use StorageClass::*;
        let class = self.module.types.storage_class(ty).filter(|_| self.is_vulkan());
        require!(
            matches!(class, None | Some(StorageBuffer | Workgroup | PhysicalStorageBuffer)),
            "a variable pointer must be to a storage buffer or to workgroup memory"
        );
        Ok(())
    }

    fn call(&self, result: TypeId, callee: FunctionId, arguments: &[ValueId]) -> Result<(), Error> {
        let module = self.module;
        let callee = &module.functions[callee];
        let type_of = |&value: &ValueId| module[value].ty;
        require!(result == callee.result, "its type is not the function's result type");
        require!(
            arguments.iter().map(type_of).eq(callee.parameters.iter().map(type_of)),
            "its arguments do not have the types of the parameters"
        );
        for &argument in arguments {
            let pointee = module.types.pointee(module[argument].ty);
            let is_handle = pointee.is_some_and(|pointee| module.types[pointee].is_handle());
            if !is_handle && !matches!(module[argument].def, Def::Variable { .. } | Def::Parameter)
            {
                self.chosen_pointer(module[argument].ty)?;
            }
        }
        self.chosen_pointer(result)
    }

    /// The decorations of the struct that a variable holds, alone or in an array of descriptors.
    fn block(&self, data: TypeId) -> (TypeId, &[Decoration]) {
        let types = &self.module.types;
        let block = if let Type::Array { element, .. } = types[data] { element } else { data };
        (
            block,
            if let Type::Struct { decorations, .. } = &types[block] { decorations } else { &[] },
        )
    }

    fn points_into_uniform_buffer(&self, value: &Value) -> bool {
        match &value.def {
            _ if self.module.types.storage_class(value.ty) != Some(StorageClass::Uniform) => false,
            Def::Variable { data: Some(data), .. } => {
                self.block(*data).1.has(DecorationKind::Block)
            }
            Def::Inst(inst) => inst.args.first().is_some_and(|base| self.read_only[base.index()]),
            _ => false,
        }
    }

    fn variable(
        &self,
        handle: ValueId,
        data: Option<TypeId>,
        initializer: Option<ValueId>,
    ) -> Result<(), Error> {
        use StorageClass::*;
        let module = self.module;
        let class = module.types.storage_class(module[handle].ty).unwrap_or(Function);
        require!(
            !matches!(class, Generic | PhysicalStorageBuffer | Image),
            "no variable can have {class:?} storage"
        );
        let Some(data) = data else {
            require!(
                !self.is_vulkan() && !matches!(class, Function | Workgroup),
                "it needs a data type"
            );
            return Ok(());
        };
        if let Some(initializer) = initializer {
            let def = &module[initializer].def;
            require!(
                def.is_constant() && *def != Def::Undef || module.is_global_variable(initializer),
                "its initializer is no constant"
            );
            require!(module[initializer].ty == data, "its initializer has the wrong type");
            let is_allowed = matches!(class, Function | Private | Output)
                || class == Workgroup && *def == Def::Null;
            require!(
                if self.is_vulkan() { is_allowed } else { class != Input },
                "it cannot have this initializer in {class:?} storage"
            );
        }
        if class == UniformConstant && module.types.handle(data).is_some() {
            return is_bound(&module[handle]);
        }
        let is_buffer = matches!(class, Uniform | StorageBuffer | PushConstant);
        let is_overlay = class == Workgroup && self.block(data).1.has(DecorationKind::Block);
        require!(
            !self.facts[data].is_unsized || is_buffer || is_overlay || !self.is_vulkan(),
            "what it holds has no size"
        );
        require!(module.types[data] != Type::Void, "it holds void");
        require!(
            !self.facts[data].has_logical_pointer || matches!(class, Function | Private),
            "it cannot hold a pointer in {class:?} storage"
        );
        if !self.is_vulkan() {
            return Ok(());
        }
        let as_buffer = || {
            if is_buffer || is_overlay { self.buffer(&module[handle], class, data) } else { Ok(()) }
        };
        if !self.used[handle.index()] {
            return as_buffer()
                .or_else(|error| if error.is_unsupported() { Ok(()) } else { Err(error) });
        }
        if module.is_graphics() && matches!(class, Input | Output) {
            return Ok(());
        }
        require!(
            !matches!(class, Output | UniformConstant),
            "a compute shader cannot use this in {class:?} storage"
        );
        if class == Input && module[handle].decorations.built_in().is_none() {
            return Err(Error::unsupported("inputs that are not built-ins"));
        }
        as_buffer()
    }

    fn buffer(&self, variable: &Value, class: StorageClass, data: TypeId) -> Result<(), Error> {
        let (block, decorations) = self.block(data);
        let is_old_storage =
            class == StorageClass::Uniform && decorations.has(DecorationKind::BufferBlock);
        require!(
            decorations.has(DecorationKind::Block) || is_old_storage,
            "it must hold a struct that is decorated as a Block"
        );
        require!(
            !is_old_storage || self.module.version < Version::v1(4),
            "BufferBlock ended with SPIR-V 1.3"
        );
        if let Some(fault) = self.facts[block].layout_fault {
            return Err(invalid!("{fault}"));
        }
        let may_be_unsized = is_old_storage
            || matches!(class, StorageClass::StorageBuffer | StorageClass::Workgroup);
        if self.facts[block].is_unsized && !may_be_unsized {
            require!(
                class == StorageClass::Uniform,
                "push constants cannot end in a runtime array"
            );
            return Err(Error::unsupported("uniform buffers with no size"));
        }
        match class {
            StorageClass::PushConstant => {
                require!(block == data, "push constants cannot be an array")
            }
            StorageClass::Workgroup => require!(
                !matches!(self.module.types[data], Type::Array { length: Length::Runtime, .. }),
                "it has no size"
            ),
            _ => is_bound(variable)?,
        }
        Ok(())
    }

    fn decorations(&self, value: &Value) -> Result<(), Error> {
        use Op::*;
        let op = value.op();
        let is_variable = matches!(value.def, Def::Variable { .. });
        for decoration in &value.decorations {
            let kind = decoration.kind();
            let is_in_place = match kind {
                DecorationKind::SpecId => matches!(value.def, Def::SpecConstant(_)),
                DecorationKind::Binding | DecorationKind::DescriptorSet => is_variable,
                DecorationKind::Coherent
                | DecorationKind::Volatile
                | DecorationKind::Restrict
                | DecorationKind::Aliased
                | DecorationKind::NonReadable
                | DecorationKind::NonWritable
                | DecorationKind::Constant => {
                    is_variable
                        || value.def == Def::Parameter
                        || op.is_some_and(|op| op.row().family == Family::Memory)
                }
                DecorationKind::Block
                | DecorationKind::BufferBlock
                | DecorationKind::ArrayStride
                | DecorationKind::MatrixStride
                | DecorationKind::RowMajor
                | DecorationKind::ColMajor
                | DecorationKind::CPacked => false,
                DecorationKind::FPRoundingMode if self.is_vulkan() => op == Some(FConvert),
                DecorationKind::FPRoundingMode => op.is_some_and(|op| {
                    converts_floats(op) || !matches!(op.row().encoding, Encoding::Core(_))
                }),
                DecorationKind::NoSignedWrap | DecorationKind::NoUnsignedWrap => {
                    op.is_some_and(|op| {
                        matches!(op, IAdd | ISub | IMul | ShiftLeftLogical | SNegate)
                            || !matches!(op.row().encoding, Encoding::Core(_))
                    })
                }
                _ => true,
            };
            require!(is_in_place, "it cannot be decorated with {kind:?}");
            match *decoration {
                // Those of a graphics stage are checked with its entry point.
                Decoration::BuiltIn(_) if is_variable && self.module.is_graphics() => {}
                Decoration::BuiltIn(built_in) => self.built_in(value, built_in)?,
                Decoration::FastMath(flags) => modes::fast_math(flags)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn built_in(&self, value: &Value, built_in: BuiltIn) -> Result<(), Error> {
        use BuiltIn::*;
        let types = &self.module.types;
        let count = match built_in {
            NumWorkgroups
            | WorkgroupSize
            | WorkgroupId
            | LocalInvocationId
            | GlobalInvocationId
            | GlobalSize
            | EnqueuedWorkgroupSize
            | GlobalOffset => 3,
            SubgroupEqMask | SubgroupGeMask | SubgroupGtMask | SubgroupLeMask | SubgroupLtMask => 4,
            LocalInvocationIndex
            | WorkDim
            | GlobalLinearId
            | SubgroupSize
            | SubgroupMaxSize
            | NumSubgroups
            | NumEnqueuedSubgroups
            | SubgroupId
            | SubgroupLocalInvocationId
            | DeviceIndex => 1,
            _ => return Err(Error::unsupported(format_args!("the {built_in:?} built-in"))),
        };
        let held = match value.def {
            Def::Variable { data, .. }
                if !self.is_vulkan()
                    || types.storage_class(value.ty) == Some(StorageClass::Input) =>
            {
                data
            }
            _ => (built_in == WorkgroupSize && value.def.is_constant()).then_some(value.ty),
        };
        let is_typed = |(scalar, found)| {
            found == count
                && matches!(scalar, ScalarType::Int { bits, .. } if bits == 32 || !self.is_vulkan())
        };
        require!(
            held.and_then(|ty| types.shape(ty)).is_some_and(is_typed),
            "the {built_in:?} built-in must be an input of {count} integers"
        );
        Ok(())
    }
}

fn is_bound(variable: &Value) -> Result<(), Error> {
    let places = [DecorationKind::DescriptorSet, DecorationKind::Binding];
    require!(
        places.iter().all(|&kind| variable.decorations.number(kind).is_some()),
        "it needs a DescriptorSet and a Binding"
    );
    Ok(())
}
