//! Kernels around the exported functions of a library.
//!
//! Each kernel has the function's name. It takes a buffer for each parameter and one for the
//! result, and each invocation calls the function on its own element of each.

use assay_ir::{
    Build, Builder, Decoration, Decorations, Def, EntryPoint, Environment, FunctionId, LocalSize,
    Module, Op, PipelineStage, ScalarType, Type, TypeId, ValueId,
    spirv::{BuiltIn, LinkageType, StorageClass},
};
use assay_oracle::unsupported::unsupported;

pub(super) fn exports(mut module: Module) -> anyhow::Result<Vec<u32>> {
    if module.environment() != Environment::OpenCl {
        return Err(unsupported("libraries of shader functions"));
    }
    let global_id = global_id(&mut module);
    for handle in module.functions.handles() {
        // The kernel takes the name over, so the function gives it up.
        let function = &mut module.functions[handle];
        let mut exports = function.decorations.extract_if(
            ..,
            |found| matches!(found, Decoration::Linkage(_, kind) if *kind != LinkageType::Import),
        );
        let Some(Decoration::Linkage(name, _)) = exports.next() else { continue };
        drop(exports);
        function.name = None;
        let function = Wrapper::around(&mut module, handle, global_id);
        module.entry_points.push(EntryPoint {
            name,
            stage: PipelineStage::Kernel,
            function,
            local_size: LocalSize::AtLaunch,
            modes: Vec::new(),
        });
    }
    if module.entry_points.is_empty() {
        return Err(unsupported("a module with no entry point and no exported function"));
    }
    module.declare_requirements();
    Ok(assay_ir::write(&module))
}

fn global_id(module: &mut Module) -> ValueId {
    let declared = module
        .values
        .handles()
        .find(|&value| module[value].decorations.built_in() == Some(BuiltIn::GlobalInvocationId));
    declared.unwrap_or_else(|| {
        let data = module.types.vector(ScalarType::unsigned(64), 3);
        let variable = module.add_built_in(BuiltIn::GlobalInvocationId, data);
        module[variable].decorations.push(Decoration::built_in_import(BuiltIn::GlobalInvocationId));
        variable
    })
}

struct Wrapper<'a> {
    kernel: Builder<'a>,
    /// Each private variable that the function gets a pointer to, and where it is copied back to.
    copies: Vec<(ValueId, ValueId)>,
}

impl<'a> Wrapper<'a> {
    fn around(module: &'a mut Module, callee: FunctionId, global_id: ValueId) -> FunctionId {
        let (parameters, result) =
            (module.functions[callee].parameters.clone(), module.functions[callee].result);
        let mut wrapper = Self { kernel: Builder::new(module), copies: Vec::new() };
        let ids = wrapper.kernel.load(global_id);
        let index = wrapper.kernel.extract(ids, 0);
        let arguments: Vec<_> = parameters
            .iter()
            .map(|&parameter| wrapper.argument(wrapper.kernel.module[parameter].ty, index))
            .collect();
        let returned = wrapper.kernel.call(callee, &arguments);
        // An address means nothing once the kernel has ended.
        if !matches!(wrapper.kernel.module.types[result], Type::Void | Type::Pointer { .. }) {
            let place = wrapper.element(StorageClass::CrossWorkgroup, result, index);
            wrapper.write(place, returned);
        }
        for (variable, place) in std::mem::take(&mut wrapper.copies) {
            let left = wrapper.kernel.load(variable);
            wrapper.write(place, left);
        }
        wrapper.kernel.finish()
    }

    /// Booleans have no size, so buffers hold them as bytes.
    fn bytes_for_truths(&mut self, ty: TypeId) -> Option<TypeId> {
        let (_, count) =
            self.kernel.module.types.shape(ty).filter(|&(scalar, _)| scalar == ScalarType::Bool)?;
        Some(self.kernel.module.types.vector(ScalarType::unsigned(8), count))
    }

    /// A 1 in each byte.
    fn ones(&mut self, bytes: TypeId) -> ValueId {
        let count = self.kernel.module.types.shape(bytes).map_or(1, |(_, count)| count);
        self.kernel.module.splat(ScalarType::unsigned(8), count, 1)
    }

    fn read(&mut self, place: ValueId, ty: TypeId) -> ValueId {
        let stored = self.kernel.load(place);
        let Some(bytes) = self.bytes_for_truths(ty) else { return stored };
        let ones = self.ones(bytes);
        let low = self.kernel.inst(bytes, Op::BitwiseAnd, &[stored, ones], &[]);
        self.kernel.inst(ty, Op::IEqual, &[low, ones], &[])
    }

    fn write(&mut self, place: ValueId, mut value: ValueId) {
        if let Some(bytes) = self.bytes_for_truths(self.kernel.module[value].ty) {
            let (ones, zeros) = (self.ones(bytes), self.kernel.module.add(bytes, Def::Null));
            value = self.kernel.inst(bytes, Op::Select, &[value, ones, zeros], &[]);
        }
        self.kernel.store(place, value);
    }

    /// A pointer to this invocation's element of a new parameter.
    fn element(&mut self, class: StorageClass, ty: TypeId, index: ValueId) -> ValueId {
        let stored = self.bytes_for_truths(ty).unwrap_or(ty);
        let pointer = self.kernel.module.types.pointer(class, stored);
        self.stepped(pointer, index)
    }

    fn stepped(&mut self, pointer: TypeId, index: ValueId) -> ValueId {
        let parameter = self.kernel.parameter(pointer);
        match self
            .kernel
            .module
            .types
            .pointee(pointer)
            .map(|pointee| &self.kernel.module.types[pointee])
        {
            Some(Type::Opaque(_) | Type::Void) => parameter,
            _ => self.kernel.inst(pointer, Op::InBoundsPtrAccessChain, &[parameter, index], &[]),
        }
    }

    fn argument(&mut self, ty: TypeId, index: ValueId) -> ValueId {
        match self.kernel.module.types[ty] {
            Type::Pointer { class: StorageClass::Function, pointee: Some(data), .. } => {
                let place = self.element(StorageClass::CrossWorkgroup, data, index);
                let variable = self.kernel.variable(StorageClass::Function, data, None);
                // The parameter's type may have a stride.
                self.kernel.module[variable].ty = ty;
                let first = self.read(place, data);
                self.kernel.store(variable, first);
                self.copies.push((variable, place));
                variable
            }
            Type::Pointer { class: StorageClass::Generic, pointee: Some(data), .. } => {
                let pointer = self.kernel.module.types.pointer(StorageClass::CrossWorkgroup, data);
                let place = self.stepped(pointer, index);
                self.kernel.inst(ty, Op::PtrCastToGeneric, &[place], &[])
            }
            Type::Pointer { .. } => self.stepped(ty, index),
            _ => {
                let place = self.element(StorageClass::CrossWorkgroup, ty, index);
                self.read(place, ty)
            }
        }
    }
}
