//! One instruction under check, and the questions that its rules ask about types.

use super::types::Facts;
use crate::{
    Class, Def, Environment, Error, Inst, Module, ScalarType, Type, TypeId, ValueId,
    error::{invalid, require},
};
use spirv::{Scope, StorageClass};

pub(super) struct Site<'a> {
    pub module: &'a Module,
    pub facts: &'a Facts,
    /// By value: whether it points into a uniform buffer.
    pub read_only: &'a [bool],
    pub inst: &'a Inst,
    pub result: TypeId,
}

/// A scalar or a vector.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Shape {
    pub scalar: ScalarType,
    pub count: u32,
}

impl Shape {
    pub fn bits(self) -> u32 {
        self.scalar.bits()
    }

    pub fn is_signed(self) -> bool {
        matches!(self.scalar, ScalarType::Int { signed: true, .. })
    }

    /// Equal but for the sign of integers.
    pub fn is_like(self, other: Self) -> bool {
        self.count == other.count
            && self.bits() == other.bits()
            && (self.scalar.class(), self.scalar == other.scalar) != (Class::Float, false)
    }
}

/// Holds a rule about types whose breach needs no more words than this.
pub(super) fn fits(holds: bool) -> Result<(), Error> {
    require!(holds, "the types of its operands and result do not go together");
    Ok(())
}

impl Site<'_> {
    pub fn is_vulkan(&self) -> bool {
        self.module.environment() == Environment::Vulkan
    }

    pub fn value(&self, index: usize) -> Result<ValueId, Error> {
        self.inst.args.get(index).copied().ok_or_else(|| invalid!("it has too few operands"))
    }

    /// The type of an operand.
    pub fn arg(&self, index: usize) -> Result<TypeId, Error> {
        Ok(self.module[self.value(index)?].ty)
    }

    pub fn literal(&self, index: usize) -> Result<u32, Error> {
        self.inst.literals.get(index).copied().ok_or_else(|| invalid!("it has too few operands"))
    }

    pub fn types(&self) -> impl Iterator<Item = TypeId> {
        self.inst.args.iter().map(|&value| self.module[value].ty)
    }

    pub fn any_shape(&self, ty: TypeId) -> Result<Shape, Error> {
        let shape = self.module.types.shape(ty).map(|(scalar, count)| Shape { scalar, count });
        shape.ok_or_else(|| invalid!("expected a scalar or a vector"))
    }

    pub fn shape(&self, ty: TypeId, class: Class) -> Result<Shape, Error> {
        let shape = self.any_shape(ty).ok().filter(|shape| shape.scalar.class() == class);
        shape.ok_or_else(|| invalid!("expected a scalar or vector of {class:?} type"))
    }

    pub fn vector(&self, ty: TypeId, class: Class) -> Result<Shape, Error> {
        self.shape(ty, class)
            .ok()
            .filter(|shape| shape.count > 1)
            .ok_or_else(|| invalid!("expected a vector of {class:?} type"))
    }

    pub fn scalar(&self, ty: TypeId, class: Class) -> Result<Shape, Error> {
        self.shape(ty, class)
            .ok()
            .filter(|shape| shape.count == 1)
            .ok_or_else(|| invalid!("expected a scalar of {class:?} type"))
    }

    pub fn integer(&self, index: usize) -> Result<Shape, Error> {
        self.scalar(self.arg(index)?, Class::Int)
    }

    /// Requires exactly this many components of this width.
    pub fn sized(&self, ty: TypeId, class: Class, bits: u32, count: u32) -> Result<(), Error> {
        let is_sized =
            self.shape(ty, class).is_ok_and(|shape| shape.bits() == bits && shape.count == count);
        require!(is_sized, "expected {count} of {class:?} type with {bits} bits");
        Ok(())
    }

    /// The storage class and the pointee, which an untyped pointer lacks.
    pub fn pointer(&self, ty: TypeId) -> Result<(StorageClass, Option<TypeId>), Error> {
        match self.module.types[ty] {
            Type::Pointer { class, pointee, .. } => Ok((class, pointee)),
            _ => Err(invalid!("expected a pointer")),
        }
    }

    /// The pointee of an operand that is written through.
    pub fn written(&self, index: usize) -> Result<Option<TypeId>, Error> {
        let (class, pointee) = self.pointer(self.arg(index)?)?;
        let is_read_only = matches!(
            class,
            StorageClass::Input | StorageClass::UniformConstant | StorageClass::PushConstant
        );
        require!(
            !is_read_only && !self.read_only[self.value(index)?.index()],
            "it writes to memory that can only be read"
        );
        Ok(pointee)
    }

    /// A scope or memory semantics. `None` if it is not known yet, which only a kernel may leave so.
    pub fn control_word(&self, index: usize) -> Result<Option<u32>, Error> {
        self.sized(self.arg(index)?, Class::Int, 32, 1)?;
        let value = self.value(index)?;
        let bits = self.module.constant_bits(value).map(|bits| bits as u32);
        if bits.is_none() && self.is_vulkan() {
            let may_specialize =
                self.module.capabilities.contains(&spirv::Capability::CooperativeMatrixKHR);
            require!(
                may_specialize
                    && matches!(self.module[value].def, Def::SpecConstant(_) | Def::SpecOp(_)),
                "scopes and memory semantics must be constants"
            );
        }
        Ok(bits)
    }

    pub fn scope(&self, index: usize) -> Result<Option<Scope>, Error> {
        let scope = |word| Scope::from_u32(word).ok_or_else(|| invalid!("{word} is not a scope"));
        let scope = self.control_word(index)?.map(scope).transpose()?;
        require!(
            !self.is_vulkan() || !matches!(scope, Some(Scope::CrossDevice | Scope::ShaderCallKHR)),
            "a compute shader does not have this scope"
        );
        Ok(scope)
    }

    pub fn execution_scope(&self, index: usize) -> Result<Option<Scope>, Error> {
        let scope = self.scope(index)?;
        let is_group = matches!(scope, None | Some(Scope::Workgroup | Scope::Subgroup));
        require!(
            is_group || !self.is_vulkan(),
            "the execution scope must be Workgroup or Subgroup"
        );
        Ok(scope)
    }
}
