//! Writes constants, instructions, blocks and functions.

use super::{config::code as config, dice::Dice, program::Generator, shape::Shape, swarm::Quirk};
use assay_ir::{
    Block, BlockId, Decoration, Def, Function, FunctionId, Inst, Length, Member, Merge, Op,
    ScalarType, SourceLine, Terminator, Type, TypeId, Types, Value, ValueId,
    spirv::{self, FunctionControl, LoopControl, MemoryAccess, SelectionControl, StorageClass},
};

/// A struct with no layout.
pub fn plain_struct(types: &mut Types, members: &[TypeId]) -> TypeId {
    let member = |&ty| Member { ty, offset: None, decorations: Vec::new() };
    types.intern(Type::Struct {
        members: members.iter().map(member).collect(),
        decorations: Vec::new(),
    })
}

impl Generator<'_> {
    pub fn ty(&mut self, shape: Shape) -> TypeId {
        shape.intern(&mut self.module.types)
    }

    pub fn array(&mut self, element: TypeId, length: u32, stride: Option<usize>) -> TypeId {
        let (length, stride) = (Length::Fixed(length.into()), stride.map(|bytes| bytes as u32));
        self.module.types.intern(Type::Array { element, length, stride })
    }

    pub fn shape_of(&self, value: ValueId) -> Shape {
        let (scalar, count) = self.module.shape(value).expect("a scalar or a vector");
        Shape::vector(scalar, count)
    }

    pub fn word(&mut self, word: u32) -> ValueId {
        self.module.constant(ScalarType::U32, word.into())
    }

    pub fn splat(&mut self, shape: Shape, bits: u64) -> ValueId {
        self.constant(shape, &vec![bits; shape.components()])
    }

    pub fn constant(&mut self, shape: Shape, bits: &[u64]) -> ValueId {
        let parts: Vec<_> =
            bits.iter().map(|&bits| self.module.constant(shape.scalar, bits)).collect();
        self.composite(shape, &parts)
    }

    /// The constant of these scalar constants.
    pub fn composite(&mut self, shape: Shape, parts: &[ValueId]) -> ValueId {
        if let [scalar] = parts {
            return *scalar;
        }
        let ty = self.ty(shape);
        self.module.add(ty, Def::Composite(parts.into()))
    }

    /// A specialization constant that ends up as `bits`. If the launch overrides it, its default
    /// is `decoy`.
    pub fn spec_constant(&mut self, scalar: ScalarType, bits: u64, decoy: u64) -> ValueId {
        let overridden = self.support.overrides_constants() && self.dice.chance(config::OVERRIDE);
        let ty = self.module.types.scalar(scalar);
        let value = self.module.add(ty, Def::SpecConstant(if overridden { decoy } else { bits }));
        self.module[value]
            .decorations
            .push(Decoration::Number(spirv::Decoration::SpecId, self.spec_ids));
        if overridden {
            self.dispatch.launch.specializations.insert(self.spec_ids, bits);
        }
        self.spec_ids += 1;
        value
    }

    /// Appends a phi, call or instruction to the current block.
    pub fn place(&mut self, mut value: Value) -> ValueId {
        self.size += 1;
        if self.swarm.is(Quirk::Lines) && self.dice.chance(config::LINE) {
            let (line, column) = (self.size as u32, self.dice.within(0..=80));
            value.line = Some(SourceLine { file: "generated".into(), line, column });
        }
        let has_result = self.module.types[value.ty] != Type::Void;
        if self.swarm.is(Quirk::Names) && has_result && self.dice.chance(config::NAME) {
            value.name = Some(format!("v{}", self.size).into());
        }
        let value = self.module.values.push(value);
        self.current().body.push(value);
        value
    }

    pub fn inst(&mut self, ty: TypeId, op: Op, args: &[ValueId], literals: &[u32]) -> ValueId {
        self.place(Value::new(ty, Def::Inst(Inst::with_literals(op, args, literals))))
    }

    pub fn op(&mut self, op: Op, shape: Shape, args: &[ValueId]) -> ValueId {
        let ty = self.ty(shape);
        self.inst(ty, op, args, &[])
    }

    /// An instruction with no result.
    pub fn effect(&mut self, op: Op, args: &[ValueId], literals: &[u32]) -> ValueId {
        let void = self.module.types.void();
        self.inst(void, op, args, literals)
    }

    /// `value op constant`, in the type of `value`.
    pub fn with_constant(&mut self, op: Op, value: ValueId, bits: u64) -> ValueId {
        let shape = self.shape_of(value);
        let constant = self.splat(shape, bits);
        self.op(op, shape, &[value, constant])
    }

    pub fn compare_with(&mut self, op: Op, value: ValueId, bits: u64) -> ValueId {
        let shape = self.shape_of(value);
        let constant = self.splat(shape, bits);
        self.op(op, shape.of(ScalarType::Bool), &[value, constant])
    }

    /// One component of a vector.
    pub fn extract(&mut self, vector: ValueId, index: u32) -> ValueId {
        let ty = self.ty(self.shape_of(vector).component());
        self.inst(ty, Op::CompositeExtract, &[vector], &[index])
    }

    /// An integer that is not negative, as another type of integer.
    pub fn resize(&mut self, value: ValueId, to: Shape) -> ValueId {
        match self.shape_of(value) {
            from if from == to => value,
            from if from.bits() == to.bits() => self.op(Op::Bitcast, to, &[value]),
            _ => self.op(if to.is_signed() { Op::SConvert } else { Op::UConvert }, to, &[value]),
        }
    }

    pub fn variable(
        &mut self,
        class: StorageClass,
        data: TypeId,
        initializer: Option<ValueId>,
    ) -> ValueId {
        let ty = self.module.types.pointer(class, data);
        let variable = self.module.add(ty, Def::Variable { data: Some(data), initializer });
        if class == StorageClass::Function {
            self.module.functions[self.function].variables.push(variable);
        }
        variable
    }

    /// A class whose variables each invocation has to itself.
    pub fn private_class(&mut self) -> StorageClass {
        let global = self.support.is_vulkan() && self.dice.chance(config::PRIVATE);
        if global { StorageClass::Private } else { StorageClass::Function }
    }

    pub fn class_of(&self, pointer: ValueId) -> StorageClass {
        self.module.types.storage_class(self.module[pointer].ty).expect("a pointer")
    }

    /// A pointer to the part of `*base` that the indices lead to, whose type is `part`.
    pub fn chain(&mut self, base: ValueId, indices: &[ValueId], part: TypeId) -> ValueId {
        if indices.is_empty() {
            return base;
        }
        let op = self.interface.chain;
        let mut args = vec![base];
        if matches!(op, Op::PtrAccessChain | Op::InBoundsPtrAccessChain) {
            args.push(self.word(0));
        }
        args.extend(indices);
        let class = self.class_of(base);
        let ty = self.module.types.pointer(class, part);
        self.inst(ty, op, &args, &[])
    }

    pub fn load(&mut self, pointer: ValueId) -> ValueId {
        let ty = self.module.types.pointee(self.module[pointer].ty).expect("a typed pointer");
        self.load_as(ty, pointer)
    }

    pub fn load_as(&mut self, ty: TypeId, pointer: ValueId) -> ValueId {
        let access = self.access(pointer);
        self.inst(ty, Op::Load, &[pointer], &access)
    }

    pub fn store(&mut self, pointer: ValueId, value: ValueId) {
        let access = self.access(pointer);
        self.effect(Op::Store, &[pointer, value], &access);
    }

    /// The memory operands of a load or store, if it has any.
    fn access(&mut self, pointer: ValueId) -> Vec<u32> {
        let class = self.class_of(pointer);
        let shared = class == StorageClass::Workgroup
            || class == StorageClass::StorageBuffer && self.interface.exchanging;
        let mut access = MemoryAccess::NONE;
        access.set(MemoryAccess::NON_PRIVATE_POINTER, self.swarm.vulkan_memory_model && shared);
        if class != StorageClass::Input && self.hinted() {
            access |= self.dice.pick(&[MemoryAccess::VOLATILE, MemoryAccess::NONTEMPORAL]);
        }
        let pointee = self.module.types.pointee(self.module[pointer].ty);
        let alignment = (pointee.and_then(|ty| self.module.types.shape(ty)))
            .filter(|_| !self.support.is_vulkan() && self.dice.chance(config::ALIGNED))
            // A boolean has no size in memory, so no alignment can be promised for it.
            .filter(|&(scalar, _)| scalar != ScalarType::Bool)
            .map(|(scalar, count)| Shape::vector(scalar, count).stride() as u32);
        access.set(MemoryAccess::ALIGNED, alignment.is_some());
        (!access.is_empty()).then_some(access.bits()).into_iter().chain(alignment).collect()
    }

    /// Whether to give the next thing a hint that must change nothing.
    pub fn hinted(&mut self) -> bool {
        self.swarm.is(Quirk::Hints) && self.dice.chance(config::HINT)
    }

    pub fn current(&mut self) -> &mut Block {
        &mut self.module.functions[self.function].blocks[self.block]
    }

    pub fn new_block(&mut self) -> BlockId {
        self.module.functions[self.function].blocks.push(Block::default())
    }

    /// Goes on in a block. Blocks are written in the order in which they are entered.
    pub fn enter(&mut self, block: BlockId) {
        self.module.functions[self.function].order.push(block);
        self.block = block;
    }

    pub fn end(&mut self, terminator: Terminator) {
        self.size += 1;
        self.current().terminator = terminator;
    }

    /// Ends the block as the head of a selection.
    pub fn select(&mut self, merge: BlockId, terminator: Terminator) {
        let hints = [SelectionControl::FLATTEN, SelectionControl::DONT_FLATTEN];
        let control = if self.hinted() { self.dice.pick(&hints) } else { SelectionControl::NONE };
        self.current().merge = self.swarm.structured.then_some(Merge::Selection { merge, control });
        self.end(terminator);
    }

    /// Marks the block as the header of a loop.
    pub fn head_loop(&mut self, merge: BlockId, continuing: BlockId) {
        let hints = [LoopControl::UNROLL, LoopControl::DONT_UNROLL];
        let hinted = self.swarm.is(Quirk::Hints) && self.dice.coin();
        let control = if hinted { self.dice.pick(&hints) } else { LoopControl::NONE };
        let header = Merge::Loop { merge, continuing, control, parameters: Vec::new() };
        self.current().merge = self.swarm.structured.then_some(header);
    }

    pub fn phi(&mut self, incoming: Vec<(BlockId, ValueId)>) -> ValueId {
        let ty = self.module[incoming[0].1].ty;
        self.place(Value::new(ty, Def::Phi(incoming)))
    }

    pub fn add_incoming(&mut self, phi: ValueId, from: BlockId, value: ValueId) {
        if let Def::Phi(incoming) = &mut self.module[phi].def {
            incoming.push((from, value));
        }
    }

    /// Writes `body` to run only where `condition` holds.
    pub fn when<T>(&mut self, condition: ValueId, body: impl FnOnce(&mut Self) -> T) -> T {
        let (accept, merge) = (self.new_block(), self.new_block());
        self.select(merge, Terminator::Conditional { condition, accept, reject: merge });
        self.enter(accept);
        let result = body(self);
        self.end(Terminator::Branch(merge));
        self.enter(merge);
        result
    }

    /// The value of `body` where `condition` holds, and `otherwise` elsewhere.
    pub fn either(
        &mut self,
        condition: ValueId,
        otherwise: ValueId,
        body: impl FnOnce(&mut Self) -> ValueId,
    ) -> ValueId {
        let head = self.block;
        let taken = self.when(condition, |g| {
            let value = body(g);
            (g.block, value)
        });
        self.phi(vec![(head, otherwise), taken])
    }

    /// Writes a loop that runs `body` up to `rounds` times. `body` gets the round, and may give a
    /// condition on which to stop.
    pub fn repeat(
        &mut self,
        rounds: u32,
        body: impl FnOnce(&mut Self, ValueId) -> Option<ValueId>,
    ) {
        let [header, first, continuing, merge] = [(); 4].map(|()| self.new_block());
        let start = (self.block, self.word(0));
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
    pub fn define(
        &mut self,
        args: &[ValueId],
        body: impl FnOnce(&mut Self, &[ValueId]) -> Option<ValueId>,
    ) -> FunctionId {
        let parameters: Vec<_> =
            args.iter().map(|&arg| self.module.add(self.module[arg].ty, Def::Parameter)).collect();
        let mut function = Function::new(self.module.types.void());
        function.parameters.clone_from(&parameters);
        if self.swarm.is(Quirk::Hints) {
            let controls =
                [FunctionControl::NONE, FunctionControl::INLINE, FunctionControl::DONT_INLINE];
            function.control = self.dice.pick(&controls);
        }
        let (caller, block) = (self.function, self.block);
        let callee = self.module.functions.push(function);
        self.function = callee;
        let entry = self.new_block();
        self.enter(entry);
        let result = body(self, &parameters);
        self.end(Terminator::Return(result));
        if let Some(result) = result {
            self.module.functions[callee].result = self.module[result].ty;
        }
        (self.function, self.block) = (caller, block);
        callee
    }

    pub fn call(&mut self, callee: FunctionId, args: &[ValueId]) -> ValueId {
        self.place(Value::new(self.module.functions[callee].result, Def::Call(callee, args.into())))
    }

    /// Writes a function and calls it once.
    pub fn outline(
        &mut self,
        args: &[ValueId],
        body: impl FnOnce(&mut Self, &[ValueId]) -> Option<ValueId>,
    ) -> ValueId {
        let callee = self.define(args, body);
        self.call(callee, args)
    }
}
