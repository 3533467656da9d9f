//! Writing new code into a module: instructions, structured control flow and functions.
//!
//! Nothing is checked here. Code that is ill-typed is written so, and `read` refuses it.

mod declare;
mod images;

pub use images::BuildImages;

use crate::{
    Block, BlockId, Decoration, Def, Environment, Function, FunctionId, Inst, Length, Member,
    Merge, Module, Op, ScalarType, Terminator, Type, TypeId, Value, ValueId,
};
use spirv::{BuiltIn, FunctionControl, LoopControl, SelectionControl, StorageClass};

/// The block at whose end the next instruction goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cursor {
    pub function: FunctionId,
    pub block: BlockId,
}

impl Cursor {
    /// The first block of a new function, which as yet takes and returns nothing.
    pub fn in_new_function(module: &mut Module) -> Self {
        let mut function = Function::new(module.types.void());
        let block = function.blocks.push(Block::default());
        function.order.push(block);
        Self { function: module.functions.push(function), block }
    }
}

/// Writes one new function, with no hints.
pub struct Builder<'a> {
    pub module: &'a mut Module,
    cursor: Cursor,
}

impl<'a> Builder<'a> {
    pub fn new(module: &'a mut Module) -> Self {
        Self { cursor: Cursor::in_new_function(module), module }
    }

    pub fn finish(mut self) -> FunctionId {
        self.end(Terminator::Return(None));
        self.cursor.function
    }
}

impl Build for Builder<'_> {
    fn parts(&mut self) -> (&mut Module, &mut Cursor) {
        (self.module, &mut self.cursor)
    }
}

/// A writer of code. It gives [`parts`](Self::parts), and may override the six methods after that to
/// dress what is written.
pub trait Build: Sized {
    fn parts(&mut self) -> (&mut Module, &mut Cursor);

    /// Sees each phi, call and instruction before it is placed.
    fn on_value(&mut self, _value: &mut Value) {}

    fn on_terminator(&mut self) {}

    /// The literals of a load or store through this pointer.
    fn memory_operands(&mut self, _pointer: ValueId) -> Vec<u32> {
        Vec::new()
    }

    /// `None` leaves a selection without its annotation, as only a kernel may.
    fn selection_control(&mut self) -> Option<SelectionControl> {
        (self.module().environment() == Environment::Vulkan).then_some(SelectionControl::NONE)
    }

    /// Likewise for a loop.
    fn loop_control(&mut self) -> Option<LoopControl> {
        (self.module().environment() == Environment::Vulkan).then_some(LoopControl::NONE)
    }

    fn function_control(&mut self) -> FunctionControl {
        FunctionControl::NONE
    }

    fn module(&mut self) -> &mut Module {
        self.parts().0
    }

    fn function(&mut self) -> &mut Function {
        let (module, cursor) = self.parts();
        &mut module.functions[cursor.function]
    }

    fn current(&mut self) -> &mut Block {
        let block = self.parts().1.block;
        &mut self.function().blocks[block]
    }

    /// Appends a phi, call or instruction to the current block.
    fn place(&mut self, mut value: Value) -> ValueId {
        self.on_value(&mut value);
        let value = self.module().values.push(value);
        self.current().body.push(value);
        value
    }

    fn inst(&mut self, ty: TypeId, op: Op, args: &[ValueId], literals: &[u32]) -> ValueId {
        self.place(Value::new(ty, Def::Inst(Inst::with_literals(op, args, literals))))
    }

    /// An instruction with no result.
    fn effect(&mut self, op: Op, args: &[ValueId], literals: &[u32]) -> ValueId {
        let void = self.module().types.void();
        self.inst(void, op, args, literals)
    }

    /// `value op constant`, in the scalar or vector type of `value`.
    fn with_constant(&mut self, op: Op, value: ValueId, bits: u64) -> ValueId {
        let (ty, constant) = (self.module()[value].ty, self.module().splat_like(value, bits));
        self.inst(ty, op, &[value, constant], &[])
    }

    fn compare_with(&mut self, op: Op, value: ValueId, bits: u64) -> ValueId {
        let module = self.module();
        let constant = module.splat_like(value, bits);
        let count = module.shape(value).map_or(1, |(_, count)| count);
        let ty = module.types.vector(ScalarType::Bool, count);
        self.inst(ty, op, &[value, constant], &[])
    }

    /// One part of a composite.
    fn extract(&mut self, composite: ValueId, index: u32) -> ValueId {
        let module = self.module();
        let part = module.types.part(module[composite].ty, index.into());
        let ty = part.unwrap_or_else(|| module.types.void());
        self.inst(ty, Op::CompositeExtract, &[composite], &[index])
    }

    fn parameter(&mut self, ty: TypeId) -> ValueId {
        let parameter = self.module().add(ty, Def::Parameter);
        self.function().parameters.push(parameter);
        parameter
    }

    /// A global variable, or in the `Function` class one of the current function.
    fn variable(
        &mut self,
        class: StorageClass,
        data: TypeId,
        initializer: Option<ValueId>,
    ) -> ValueId {
        let variable = self.module().add_variable(class, data, initializer);
        if class == StorageClass::Function {
            self.function().variables.push(variable);
        }
        variable
    }

    fn load(&mut self, pointer: ValueId) -> ValueId {
        let module = self.module();
        let ty = module.types.pointee(module[pointer].ty).unwrap_or_else(|| module.types.void());
        self.load_as(ty, pointer)
    }

    fn load_as(&mut self, ty: TypeId, pointer: ValueId) -> ValueId {
        let operands = self.memory_operands(pointer);
        self.inst(ty, Op::Load, &[pointer], &operands)
    }

    fn store(&mut self, pointer: ValueId, value: ValueId) {
        let operands = self.memory_operands(pointer);
        self.effect(Op::Store, &[pointer, value], &operands);
    }

    /// Declares a built-in of this type, and loads it.
    fn load_built_in(&mut self, built_in: BuiltIn, ty: TypeId) -> ValueId {
        let variable = self.module().add_built_in(built_in, ty);
        self.load(variable)
    }

    /// A buffer of scalars: a shader's storage buffer at this binding, or a kernel's next parameter.
    fn array_buffer(&mut self, binding: u32, scalar: ScalarType) -> ValueId {
        let module = self.module();
        let (class, element) = (module.buffer_class(), module.types.scalar(scalar));
        if module.environment() == Environment::OpenCl {
            let ty = module.types.pointer(class, element);
            return self.parameter(ty);
        }
        let stride = Some(scalar.bytes() as u32);
        let ty = module.types.intern(Type::Array { element, length: Length::Runtime, stride });
        let block = module.block_type(vec![Member::new(ty, Some(0))]);
        let variable = module.add_variable(class, block, None);
        module[variable].decorations = Decoration::descriptor(0, binding);
        variable
    }

    /// A pointer into an [`array_buffer`](Self::array_buffer).
    fn array_element(&mut self, buffer: ValueId, element: TypeId, index: ValueId) -> ValueId {
        let module = self.module();
        let ty = module.types.pointer(module.buffer_class(), element);
        if module.environment() == Environment::OpenCl {
            return self.inst(ty, Op::InBoundsPtrAccessChain, &[buffer, index], &[]);
        }
        let member = module.constant(ScalarType::U32, 0);
        self.inst(ty, Op::AccessChain, &[buffer, member, index], &[])
    }

    fn new_block(&mut self) -> BlockId {
        self.function().blocks.push(Block::default())
    }

    /// Goes on in a block. Blocks are written in the order in which they are entered.
    fn enter(&mut self, block: BlockId) {
        self.function().order.push(block);
        self.parts().1.block = block;
    }

    fn end(&mut self, terminator: Terminator) {
        self.on_terminator();
        self.current().terminator = terminator;
    }

    /// Ends the block as the head of a selection.
    fn select(&mut self, merge: BlockId, terminator: Terminator) {
        let control = self.selection_control();
        self.current().merge = control.map(|control| Merge::Selection { merge, control });
        self.end(terminator);
    }

    /// Marks the block as the header of a loop.
    fn head_loop(&mut self, merge: BlockId, continuing: BlockId) {
        let header = |control| Merge::Loop { merge, continuing, control, parameters: Vec::new() };
        self.current().merge = self.loop_control().map(header);
    }

    /// There must be an incoming value, which gives the type.
    fn phi(&mut self, incoming: Vec<(BlockId, ValueId)>) -> ValueId {
        let ty = self.module()[incoming[0].1].ty;
        self.place(Value::new(ty, Def::Phi(incoming)))
    }

    fn add_incoming(&mut self, phi: ValueId, from: BlockId, value: ValueId) {
        if let Def::Phi(incoming) = &mut self.module()[phi].def {
            incoming.push((from, value));
        }
    }

    /// Writes `body` to run only where `condition` holds.
    fn when<T>(&mut self, condition: ValueId, body: impl FnOnce(&mut Self) -> T) -> T {
        let (accept, merge) = (self.new_block(), self.new_block());
        self.select(merge, Terminator::Conditional { condition, accept, reject: merge });
        self.enter(accept);
        let result = body(self);
        self.end(Terminator::Branch(merge));
        self.enter(merge);
        result
    }

    /// The value of `body` where `condition` holds, and `otherwise` elsewhere.
    fn either(
        &mut self,
        condition: ValueId,
        otherwise: ValueId,
        body: impl FnOnce(&mut Self) -> ValueId,
    ) -> ValueId {
        let head = self.parts().1.block;
        let taken = self.when(condition, |this| {
            let value = body(this);
            (this.parts().1.block, value)
        });
        self.phi(vec![(head, otherwise), taken])
    }

    /// Writes a loop that runs `body` up to `rounds` times. `body` gets the round, and may give a
    /// condition on which to stop.
    fn repeat(&mut self, rounds: u32, body: impl FnOnce(&mut Self, ValueId) -> Option<ValueId>) {
        let [header, first, continuing, merge] = [(); 4].map(|()| self.new_block());
        let start = (self.parts().1.block, self.module().constant(ScalarType::U32, 0));
        self.end(Terminator::Branch(header));
        self.enter(header);
        let round = self.phi(vec![start]);
        let condition = self.compare_with(Op::ULessThan, round, rounds.into());
        self.head_loop(merge, continuing);
        self.end(Terminator::Conditional { condition, accept: first, reject: merge });
        self.enter(first);
        match body(self, round) {
            Some(condition) => {
                self.end(Terminator::Conditional { condition, accept: merge, reject: continuing });
            }
            None => self.end(Terminator::Branch(continuing)),
        }
        self.enter(continuing);
        let next = self.with_constant(Op::IAdd, round, 1);
        self.add_incoming(round, continuing, next);
        self.end(Terminator::Branch(header));
        self.enter(merge);
    }

    /// Writes a function whose parameters are typed like `args`. `body` gives what it returns at its end.
    fn define(
        &mut self,
        args: &[ValueId],
        body: impl FnOnce(&mut Self, &[ValueId]) -> Option<ValueId>,
    ) -> FunctionId {
        let (module, cursor) = self.parts();
        let types: Vec<_> = args.iter().map(|&arg| module[arg].ty).collect();
        let caller = std::mem::replace(cursor, Cursor::in_new_function(module));
        let parameters: Vec<_> = types.into_iter().map(|ty| self.parameter(ty)).collect();
        self.function().control = self.function_control();
        let result = body(self, &parameters);
        self.end(Terminator::Return(result));
        if let Some(result) = result {
            self.function().result = self.module()[result].ty;
        }
        std::mem::replace(self.parts().1, caller).function
    }

    fn call(&mut self, callee: FunctionId, args: &[ValueId]) -> ValueId {
        let ty = self.module().functions[callee].result;
        self.place(Value::new(ty, Def::Call(callee, args.into())))
    }

    /// Writes a function and calls it once.
    fn outline(
        &mut self,
        args: &[ValueId],
        body: impl FnOnce(&mut Self, &[ValueId]) -> Option<ValueId>,
    ) -> ValueId {
        let callee = self.define(args, body);
        self.call(callee, args)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{EntryPoint, LocalSize, PipelineStage, Version, read, write};

    /// A loop around a selection around a call, which stores to a buffer.
    fn nested(environment: Environment) -> Module {
        let mut module = Module::new(environment, Version::v1(3));
        let mut builder = Builder::new(&mut module);
        let buffer = builder.array_buffer(0, ScalarType::U32);
        let word = builder.module.types.scalar(ScalarType::U32);
        builder.repeat(4, |builder, round| {
            let is_late = builder.compare_with(Op::UGreaterThan, round, 1);
            let value = builder.either(is_late, round, |builder| {
                builder.outline(&[round], |callee, args| {
                    Some(callee.with_constant(Op::IMul, args[0], 3))
                })
            });
            let place = builder.array_element(buffer, word, round);
            builder.store(place, value);
            Some(is_late)
        });
        let function = builder.finish();
        module.entry_points.push(EntryPoint {
            name: "main".into(),
            stage: PipelineStage::dispatched_in(environment),
            function,
            local_size: LocalSize::Fixed([1; 3]),
            modes: Vec::new(),
        });
        module.declare_requirements();
        module
    }

    #[test]
    fn nested_constructs_are_valid_and_annotated_only_in_a_shader() {
        for (environment, stage, headers) in [
            (Environment::Vulkan, PipelineStage::Compute, 2),
            (Environment::OpenCl, PipelineStage::Kernel, 0),
        ] {
            let module = read(&write(&nested(environment))).unwrap();
            module.check_strictly().unwrap();
            let entry = &module.entry_points[0];
            let blocks = &module.functions[entry.function].blocks;
            let annotated = blocks.iter().filter(|(_, block)| block.merge.is_some()).count();
            assert_eq!((entry.stage, annotated), (stage, headers));
        }
    }
}
