//! Which types a shader may keep in which storage class.

use super::{
    each_value,
    types::{Facts, holders, is_block},
};
use crate::{
    Decorations, Def, Error, Length, Module, Op, ScalarType, Type, TypeId, ValueId,
    error::{invalid, require},
    requirements,
};
use spirv::{Capability, Decoration, Scope, StorageClass, StorageClass::*};
use std::collections::BTreeSet;

struct Storage<'a> {
    module: &'a Module,
    facts: &'a Facts,
    capabilities: BTreeSet<Capability>,
    // By type: whether it holds one of these.
    blocks: Vec<bool>,
    booleans: Vec<bool>,
    cooperative_matrices: Vec<bool>,
    addresses: Vec<bool>,
    /// Pointers that no capability lets a variable hold.
    fixed_pointers: Vec<bool>,
}

pub(super) fn check(module: &Module, facts: &Facts) -> Result<(), Error> {
    let capabilities = requirements::implied(&module.capabilities);
    let can_vary = |class| match class {
        StorageBuffer => capabilities.contains(&Capability::VariablePointersStorageBuffer),
        Workgroup => capabilities.contains(&Capability::VariablePointers),
        _ => class == PhysicalStorageBuffer,
    };
    for (_, function) in module.functions.iter() {
        require!(
            module.types.storage_class(function.result).is_none_or(can_vary),
            "a function cannot return a pointer to this storage class"
        );
    }
    let storage = Storage {
        module,
        facts,
        blocks: holders(module, Type::is_block),
        booleans: holders(module, |ty| {
            matches!(
                ty,
                Type::Scalar(ScalarType::Bool) | Type::Vector { component: ScalarType::Bool, .. }
            )
        }),
        cooperative_matrices: holders(module, |ty| matches!(ty, Type::CooperativeMatrix { .. })),
        addresses: holders(module, |ty| {
            matches!(ty, Type::Pointer { class: PhysicalStorageBuffer, .. })
        }),
        fixed_pointers: holders(
            module,
            |ty| matches!(*ty, Type::Pointer { class, .. } if !can_vary(class)),
        ),
        capabilities,
    };
    module.types.iter().try_for_each(|(_, ty)| storage.ty(ty))?;
    each_value(module, |value| storage.value(value))
}

impl Storage<'_> {
    fn ty(&self, ty: &Type) -> Result<(), Error> {
        let module = self.module;
        match *ty {
            Type::Array { element, stride: Some(_), .. } => {
                require!(!is_block(module, element), "an array of blocks cannot have a stride")
            }
            Type::Struct { ref members, .. } => {
                require!(
                    !ty.is_block() || !members.iter().any(|member| self.blocks[member.ty.index()]),
                    "a block cannot hold another block"
                );
                require!(
                    ty.is_block() || !members.iter().any(|member| self.is_runtime(member.ty)),
                    "only a block can end in a runtime array"
                );
            }
            Type::Pointer { class, pointee: None, .. } => require!(
                matches!(class, StorageBuffer | PhysicalStorageBuffer | Uniform | PushConstant)
                    || class == Workgroup
                        && self
                            .capabilities
                            .contains(&Capability::WorkgroupMemoryExplicitLayoutKHR),
                "an untyped pointer must be to memory with an explicit layout"
            ),
            Type::CooperativeMatrix { scope, .. } => require!(
                matches!(scope, Scope::Workgroup | Scope::Subgroup),
                "the scope of a cooperative matrix must be Workgroup or Subgroup"
            ),
            _ => {}
        }
        Ok(())
    }

    fn is_runtime(&self, ty: TypeId) -> bool {
        matches!(self.module.types[ty], Type::Array { length: Length::Runtime, .. })
    }

    fn value(&self, handle: ValueId) -> Result<(), Error> {
        let (module, types) = (self.module, &self.module.types);
        let value = &module[handle];
        let is_untyped = |at: ValueId| types.pointee(module[at].ty).is_none();
        let laid_out = match (&value.def, &types[value.ty]) {
            (&Def::Variable { data: Some(data), .. }, &Type::Pointer { class, .. }) => {
                return self.variable(handle, class, data);
            }
            (Def::Null, _) if self.addresses[value.ty.index()] => {
                return Err(invalid!("a buffer address has no null value"));
            }
            (_, &Type::Pointer { class: PhysicalStorageBuffer, pointee: Some(data), .. }) => data,
            (Def::Inst(inst), _) => match (inst.op, inst.type_operand) {
                (Op::Load, _) if self.fixed_pointers[value.ty.index()] => {
                    return Err(invalid!("a pointer to this storage class cannot be loaded"));
                }
                (Op::Load, _) if is_untyped(inst.args[0]) => value.ty,
                (Op::Store, _) if is_untyped(inst.args[0]) => module[inst.args[1]].ty,
                (Op::CooperativeMatrixLengthKHR, _) | (_, None) => return Ok(()),
                (_, Some(base)) => match types[base] {
                    Type::Array { element, .. } if is_block(module, element) => element,
                    Type::Pointer { .. } => return Err(invalid!("its base type is a pointer")),
                    _ => base,
                },
            },
            _ => return Ok(()),
        };
        self.facts[laid_out].layout_fault.map_or(Ok(()), |fault| Err(invalid!("{fault}")))
    }

    fn variable(&self, variable: ValueId, class: StorageClass, data: TypeId) -> Result<(), Error> {
        let module = self.module;
        let is_own = matches!(class, Function | Private);
        let is_varying = matches!(class, Input | Output);
        if class == UniformConstant && module.types.handle(data).is_some() {
            return Ok(());
        }
        require!(class != UniformConstant, "only images and samplers can be in {class:?} storage");
        let is_misplaced = !is_own && self.cooperative_matrices[data.index()]
            || is_varying && self.booleans[data.index()] && !module.is_graphics()
            || self.fixed_pointers[data.index()]
            || self.facts[data].is_unsized && !matches!(class, Uniform | StorageBuffer);
        require!(!is_misplaced, "it cannot hold this type in {class:?} storage");
        require!(
            class != Workgroup
                || module.types.pointee(module[variable].ty).is_some()
                || is_block(module, data),
            "an untyped variable in workgroup memory must hold a block"
        );
        if let Type::Struct { members, .. } = &module.types[data] {
            require!(
                is_varying
                    || !members.iter().any(|each| each.decorations.has(Decoration::Invariant)),
                "only an input or an output can be Invariant"
            );
        }
        Ok(())
    }
}
