//! Kernels around the exported functions of a library.
//!
//! Each kernel has the function's name. It takes a buffer for each parameter and one for the
//! result, and each invocation calls the function on its own element of each.

use crate::import::unsupported;
use assay_ir::Decorations;
use assay_ir::{
    Block, Decoration, Def, EntryPoint, Environment, Function, FunctionId, Inst, LocalSize, Module,
    Op, ScalarType, Terminator, Type, TypeId, ValueId,
    spirv::{BuiltIn, LinkageType, StorageClass},
};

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
        let pointer = module.types.pointer(StorageClass::Input, data);
        let variable = module.add(pointer, Def::Variable { data: Some(data), initializer: None });
        module[variable].decorations = vec![
            Decoration::BuiltIn(BuiltIn::GlobalInvocationId),
            Decoration::Linkage("__spirv_BuiltInGlobalInvocationId".into(), LinkageType::Import),
        ];
        variable
    })
}

struct Wrapper<'a> {
    module: &'a mut Module,
    kernel: Function,
    body: Vec<ValueId>,
    /// Each private variable that the function gets a pointer to, and where it is copied back to.
    copies: Vec<(ValueId, ValueId)>,
}

impl<'a> Wrapper<'a> {
    fn around(module: &'a mut Module, callee: FunctionId, global_id: ValueId) -> FunctionId {
        let (parameters, result) =
            (module.functions[callee].parameters.clone(), module.functions[callee].result);
        let kernel = Function::new(module.types.void());
        let mut wrapper = Self { module, kernel, body: Vec::new(), copies: Vec::new() };
        let ids = wrapper.load(global_id);
        let id_type = wrapper.module.types.part(wrapper.module[ids].ty, 0).unwrap_or(result);
        let index = wrapper
            .add(id_type, Def::Inst(Inst::with_literals(Op::CompositeExtract, &[ids], &[0])));
        let arguments = parameters
            .iter()
            .map(|&parameter| wrapper.argument(wrapper.module[parameter].ty, index))
            .collect();
        let returned = wrapper.add(result, Def::Call(callee, arguments));
        // An address means nothing once the kernel has ended.
        if !matches!(wrapper.module.types[result], Type::Void | Type::Pointer { .. }) {
            let place = wrapper.element(StorageClass::CrossWorkgroup, result, index);
            wrapper.write(place, returned);
        }
        for (variable, place) in std::mem::take(&mut wrapper.copies) {
            let left = wrapper.load(variable);
            wrapper.write(place, left);
        }
        let Self { module, mut kernel, body, .. } = wrapper;
        kernel.order.push(kernel.blocks.push(Block {
            body,
            merge: None,
            terminator: Terminator::Return(None),
        }));
        module.functions.push(kernel)
    }

    fn add(&mut self, ty: TypeId, def: Def) -> ValueId {
        let value = self.module.add(ty, def);
        self.body.push(value);
        value
    }

    fn inst(&mut self, ty: TypeId, op: Op, operands: &[ValueId]) -> ValueId {
        self.add(ty, Def::Inst(Inst::new(op, operands)))
    }

    fn load(&mut self, pointer: ValueId) -> ValueId {
        let pointee =
            self.module.types.pointee(self.module[pointer].ty).unwrap_or(self.kernel.result);
        self.inst(pointee, Op::Load, &[pointer])
    }

    /// Booleans have no size, so buffers hold them as bytes.
    fn bytes_for_truths(&mut self, ty: TypeId) -> Option<TypeId> {
        let (_, count) =
            self.module.types.shape(ty).filter(|&(scalar, _)| scalar == ScalarType::Bool)?;
        Some(self.module.types.vector(ScalarType::unsigned(8), count))
    }

    /// A 1 in each byte.
    fn ones(&mut self, bytes: TypeId) -> ValueId {
        let one = self.module.constant(ScalarType::unsigned(8), 1);
        match self.module.types[bytes] {
            Type::Vector { count, .. } => self
                .module
                .add(bytes, Def::Composite(std::iter::repeat_n(one, count as usize).collect())),
            _ => one,
        }
    }

    fn read(&mut self, place: ValueId, ty: TypeId) -> ValueId {
        let stored = self.load(place);
        let Some(bytes) = self.bytes_for_truths(ty) else { return stored };
        let ones = self.ones(bytes);
        let low = self.inst(bytes, Op::BitwiseAnd, &[stored, ones]);
        self.inst(ty, Op::IEqual, &[low, ones])
    }

    fn write(&mut self, place: ValueId, mut value: ValueId) {
        if let Some(bytes) = self.bytes_for_truths(self.module[value].ty) {
            let (ones, zeros) = (self.ones(bytes), self.module.add(bytes, Def::Null));
            value = self.inst(bytes, Op::Select, &[value, ones, zeros]);
        }
        self.inst(self.kernel.result, Op::Store, &[place, value]);
    }

    /// A pointer to this invocation's element of a new parameter.
    fn element(&mut self, class: StorageClass, ty: TypeId, index: ValueId) -> ValueId {
        let stored = self.bytes_for_truths(ty).unwrap_or(ty);
        let pointer = self.module.types.pointer(class, stored);
        self.stepped(pointer, index)
    }

    fn stepped(&mut self, pointer: TypeId, index: ValueId) -> ValueId {
        let parameter = self.module.add(pointer, Def::Parameter);
        self.kernel.parameters.push(parameter);
        match self.module.types.pointee(pointer).map(|pointee| &self.module.types[pointee]) {
            Some(Type::Opaque(_) | Type::Void) => parameter,
            _ => self.inst(pointer, Op::InBoundsPtrAccessChain, &[parameter, index]),
        }
    }

    fn argument(&mut self, ty: TypeId, index: ValueId) -> ValueId {
        match self.module.types[ty] {
            Type::Pointer { class: StorageClass::Function, pointee: Some(data), .. } => {
                let place = self.element(StorageClass::CrossWorkgroup, data, index);
                let variable =
                    self.module.add(ty, Def::Variable { data: Some(data), initializer: None });
                self.kernel.variables.push(variable);
                let first = self.read(place, data);
                self.inst(self.kernel.result, Op::Store, &[variable, first]);
                self.copies.push((variable, place));
                variable
            }
            Type::Pointer { class: StorageClass::Generic, pointee: Some(data), .. } => {
                let pointer = self.module.types.pointer(StorageClass::CrossWorkgroup, data);
                let place = self.stepped(pointer, index);
                self.inst(ty, Op::PtrCastToGeneric, &[place])
            }
            Type::Pointer { .. } => self.stepped(ty, index),
            _ => {
                let place = self.element(StorageClass::CrossWorkgroup, ty, index);
                self.read(place, ty)
            }
        }
    }
}
