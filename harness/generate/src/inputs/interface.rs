//! What an entry point must be given.

use super::influence::{ANY, Path, Source};
use assay_ir::{
    Bindings, Decorations, Def, Descriptor, DescriptorKind, EntryPoint, Length, Module, Type,
    TypeId,
    spirv::{Decoration, FunctionParameterAttribute, StorageClass},
};

#[derive(Clone)]
pub(super) struct Input {
    pub name: String,
    pub role: Role,
    /// What one buffer holds, or what a kernel's pointer points to.
    pub data: TypeId,
    /// Where the code finds that.
    pub holders: Vec<Source>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// `count` is 1 unless it is an array of descriptors.
    Descriptor {
        set: u32,
        binding: u32,
        kind: DescriptorKind,
        count: Length,
    },
    /// An image, a texel buffer or a sampler.
    Handle {
        set: u32,
        binding: u32,
        count: Length,
    },
    /// What a device address in another input points to.
    Addressed,
    Push,
    Pointer,
    Value,
    Local,
}

/// A shader's resources by set and binding, or a kernel's parameters in order.
pub(super) fn inputs(module: &Module, entry: &EntryPoint) -> Vec<Input> {
    let types = &module.types;
    let mut inputs = Vec::new();
    for (value, variable) in module.interface(entry).into_iter().map(|it| (it, &module[it])) {
        let Def::Variable { data: Some(whole), .. } = variable.def else { continue };
        let (data, count) = match types[whole] {
            Type::Array { element, length, .. } => (element, length),
            _ => (whole, Length::Fixed(1)),
        };
        let is_old_storage = matches!(&types[data], Type::Struct { decorations, .. } if decorations.has(Decoration::BufferBlock));
        let [set, binding] = [Decoration::DescriptorSet, Decoration::Binding]
            .map(|kind| variable.decorations.number(kind).unwrap_or(0));
        let descriptor =
            |kind| (format!("{set}:{binding}"), Role::Descriptor { set, binding, kind, count });
        let (name, role) = match types.storage_class(variable.ty) {
            Some(StorageClass::Uniform) if !is_old_storage => descriptor(DescriptorKind::Uniform),
            Some(StorageClass::Uniform | StorageClass::StorageBuffer) => {
                descriptor(DescriptorKind::Storage)
            }
            Some(StorageClass::PushConstant) => ("push".to_owned(), Role::Push),
            _ if types[data].is_handle() => {
                (format!("{set}:{binding}"), Role::Handle { set, binding, count })
            }
            _ => continue,
        };
        let path = Path::from_iter((data != whole).then_some(ANY));
        let holders = vec![Source { value, indirections: 1, path }];
        inputs.push(Input { name, role, data, holders });
    }
    inputs.sort_by_key(|input| input.role.binding().ok_or(()));
    for (index, &value) in module.functions[entry.function].parameters.iter().enumerate() {
        let parameter = &module[value];
        let by_value = assay_ir::Decoration::Number(
            Decoration::FuncParamAttr,
            FunctionParameterAttribute::ByVal as u32,
        );
        let role = match types.storage_class(parameter.ty) {
            _ if parameter.decorations.contains(&by_value) => Role::Value,
            None | Some(StorageClass::Function) => Role::Value,
            Some(StorageClass::Workgroup) => Role::Local,
            Some(_) => Role::Pointer,
        };
        let name = format!("{index} {}", parameter.name.as_deref().unwrap_or("argument"));
        let indirections = types.pointee(parameter.ty).is_some().into();
        inputs.push(Input {
            holders: vec![Source { value, indirections, path: Path::new() }],
            name,
            role,
            data: types.pointee(parameter.ty).unwrap_or(parameter.ty),
        });
    }
    inputs
}

impl Input {
    /// The first buffer that is bound to a shader's input.
    pub fn buffer(&self, bindings: &Bindings) -> Option<usize> {
        let is_here = |it: &&Descriptor| Some((it.set, it.binding)) == self.role.binding();
        match self.role {
            Role::Push => bindings.push_constants,
            _ => bindings.descriptors.iter().find(is_here).map(|it| it.buffer),
        }
    }

    pub fn is_bound(&self, bindings: &Bindings) -> bool {
        self.buffer(bindings).is_some() || !bindings.arguments.is_empty()
    }
}

impl Role {
    pub fn binding(self) -> Option<(u32, u32)> {
        match self {
            Self::Descriptor { set, binding, .. } | Self::Handle { set, binding, .. } => {
                Some((set, binding))
            }
            _ => None,
        }
    }

    /// The elements of an array of descriptors, or 1.
    pub fn count(self) -> Length {
        match self {
            Self::Descriptor { count, .. } | Self::Handle { count, .. } => count,
            _ => Length::Fixed(1),
        }
    }
}

/// The first scalar of a type, to spell its bytes in.
pub(super) fn first_scalar(module: &Module, mut ty: TypeId, size: usize) -> assay_ir::ScalarType {
    while let Some(part) = module.types.part(ty, 0) {
        ty = part;
    }
    let scalar = module
        .types
        .component(ty)
        .filter(|scalar| scalar.bits() > 1 && size.is_multiple_of(scalar.bytes()));
    scalar.unwrap_or(assay_ir::ScalarType::unsigned(8))
}
