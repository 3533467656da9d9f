//! What is declared outside functions: types, constants and variables.

use crate::{
    Decoration, Def, Environment, Member, Module, ScalarType, Type, TypeId, Types, ValueId,
};
use spirv::{AddressingModel, BuiltIn, LinkageType, StorageClass};

impl Member {
    pub fn new(ty: TypeId, offset: Option<u32>) -> Self {
        Self { ty, offset, decorations: Vec::new() }
    }
}

impl Decoration {
    /// Where a shader's variable is bound.
    pub fn descriptor(set: u32, binding: u32) -> Vec<Self> {
        vec![
            Self::Number(spirv::Decoration::DescriptorSet, set),
            Self::Number(spirv::Decoration::Binding, binding),
        ]
    }

    /// The name under which a kernel imports a built-in variable.
    pub fn built_in_import(built_in: BuiltIn) -> Self {
        Self::Linkage(format!("__spirv_BuiltIn{built_in:?}"), LinkageType::Import)
    }
}

impl Types {
    /// A struct with no layout.
    pub fn plain_struct(&mut self, members: &[TypeId]) -> TypeId {
        let members = members.iter().map(|&ty| Member::new(ty, None)).collect();
        self.intern(Type::Struct { members, decorations: Vec::new() })
    }
}

impl Module {
    /// The class of the buffers that hold inputs and outputs.
    pub fn buffer_class(&self) -> StorageClass {
        match self.environment() {
            Environment::Vulkan => StorageClass::StorageBuffer,
            Environment::OpenCl => StorageClass::CrossWorkgroup,
        }
    }

    /// The type of invocation ids and sizes.
    pub fn size_type(&self) -> ScalarType {
        ScalarType::unsigned(if self.addressing == AddressingModel::Physical64 { 64 } else { 32 })
    }

    /// A struct that a buffer or an explicitly laid out workgroup variable can be.
    pub fn block_type(&mut self, members: Vec<Member>) -> TypeId {
        let is_shader = self.environment() == Environment::Vulkan;
        let block = is_shader.then_some(Decoration::Flag(spirv::Decoration::Block));
        self.types.intern(Type::Struct { members, decorations: block.into_iter().collect() })
    }

    /// A scalar or vector constant whose components all have these bits.
    pub fn splat(&mut self, scalar: ScalarType, count: u32, bits: u64) -> ValueId {
        let part = self.constant(scalar, bits);
        if count == 1 {
            return part;
        }
        let ty = self.types.vector(scalar, count);
        self.add(ty, Def::Composite(std::iter::repeat_n(part, count as usize).collect()))
    }

    pub(super) fn splat_like(&mut self, value: ValueId, bits: u64) -> ValueId {
        let (scalar, count) = self.shape(value).unwrap_or((ScalarType::U32, 1));
        self.splat(scalar, count, bits)
    }

    /// A scalar that a launch can specialize under this id.
    pub fn add_spec_constant(&mut self, scalar: ScalarType, id: u32, default: u64) -> ValueId {
        let ty = self.types.scalar(scalar);
        let value = self.add(ty, Def::SpecConstant(default));
        self[value].decorations.push(Decoration::Number(spirv::Decoration::SpecId, id));
        value
    }

    pub(super) fn add_variable(
        &mut self,
        class: StorageClass,
        data: TypeId,
        initializer: Option<ValueId>,
    ) -> ValueId {
        let ty = self.types.pointer(class, data);
        self.add(ty, Def::Variable { data: Some(data), initializer })
    }

    pub fn add_built_in(&mut self, built_in: BuiltIn, data: TypeId) -> ValueId {
        let variable = self.add_variable(StorageClass::Input, data, None);
        self[variable].decorations.push(Decoration::BuiltIn(built_in));
        variable
    }
}
