//! Replacing instructions by others.

use super::Context;
use crate::{Fault, alu::soft, float_modes::FloatModes};
use assay_ir::{
    BlockId, Def, FloatFormat, FunctionId, Inst, Module, Op, ScalarType, SourceLine, TypeId,
    ValueId, spirv::FPRoundingMode,
};
use std::{collections::HashMap, mem};

/// How far back a rule looks in its block.
const WINDOW: usize = 64;

/// Writes instructions in front of the one that a rule is looking at.
pub struct Builder<'a> {
    pub module: &'a mut Module,
    pub block: BlockId,
    context: &'a Context,
    body: Vec<ValueId>,
    line: Option<SourceLine>,
}

/// The values that others have taken the place of.
#[derive(Default)]
pub struct Replacements(HashMap<ValueId, ValueId>);

impl Replacements {
    pub fn insert(&mut self, old: ValueId, new: ValueId) {
        self.0.insert(old, new);
    }

    pub fn resolve(&self, value: &mut ValueId) {
        while let Some(&new) = self.0.get(value) {
            *value = new;
        }
    }

    /// Says whether there was anything to replace.
    pub fn apply(&self, module: &mut Module, function: FunctionId) -> bool {
        let Module { functions, values, .. } = module;
        let function = &mut functions[function];
        for &block in function.order.iter().filter(|_| !self.0.is_empty()) {
            let block = &mut function.blocks[block];
            block.body.retain(|value| !self.0.contains_key(value));
            block
                .body
                .iter()
                .for_each(|&v| values[v].def.for_each_operand_mut(|operand| self.resolve(operand)));
            block.terminator.operand_mut().into_iter().for_each(|operand| self.resolve(operand));
        }
        !self.0.is_empty()
    }
}

/// Offers a rule each instruction. What it gives takes the instruction's place, and has its type.
pub fn rewrite(
    module: &mut Module,
    context: &Context,
    mut rule: impl FnMut(&mut Builder, ValueId, &Inst) -> Option<ValueId>,
) -> bool {
    let mut on_instructions = |builder: &mut Builder, value: ValueId| {
        let inst = builder.module[value].inst()?.clone();
        rule(builder, value, &inst)
    };
    let functions = context.functions.iter();
    functions.fold(false, |changed, &f| {
        rewrite_function(module, context, f, &mut on_instructions) | changed
    })
}

/// As `rewrite`, for one function, and with its phis and calls too.
pub fn rewrite_function(
    module: &mut Module,
    context: &Context,
    function: FunctionId,
    rule: &mut dyn FnMut(&mut Builder, ValueId) -> Option<ValueId>,
) -> bool {
    let mut replacements = Replacements::default();
    for block in module.functions[function].order.clone() {
        let old = mem::take(&mut module.functions[function].blocks[block].body);
        let mut builder =
            Builder { module, block, context, body: Vec::with_capacity(old.len()), line: None };
        for value in old {
            builder.module[value].def.for_each_operand_mut(|operand| replacements.resolve(operand));
            builder.line.clone_from(&builder.module[value].line);
            match rule(&mut builder, value) {
                Some(new) => replacements.insert(value, new),
                None => builder.body.push(value),
            }
        }
        module.functions[function].blocks[block].body = builder.body;
    }
    replacements.apply(module, function)
}

/// Writes instructions at the end of a block.
pub fn append<T>(
    module: &mut Module,
    context: &Context,
    (function, block): (FunctionId, BlockId),
    write: impl FnOnce(&mut Builder) -> T,
) -> T {
    let body = mem::take(&mut module.functions[function].blocks[block].body);
    let mut builder = Builder { module, block, context, body, line: None };
    let result = write(&mut builder);
    module.functions[function].blocks[block].body = builder.body;
    result
}

impl Builder<'_> {
    pub fn has(&self, fault: Fault) -> bool {
        self.context.faults.has(fault)
    }

    pub fn modes(&self) -> &FloatModes {
        &self.context.modes
    }

    pub fn ty(&self, value: ValueId) -> TypeId {
        self.module[value].ty
    }

    /// The component of a scalar or vector.
    pub fn scalar(&self, value: ValueId) -> Option<ScalarType> {
        Some(self.module.shape(value)?.0)
    }

    pub fn format(&self, value: ValueId) -> Option<FloatFormat> {
        match self.scalar(value)? {
            ScalarType::Float(format) => Some(format),
            _ => None,
        }
    }

    /// Whether an instruction has to be right when this operand is NaN.
    pub fn honours_nan(&self, instruction: ValueId, operand: ValueId) -> bool {
        self.format(operand)
            .is_some_and(|format| self.modes().honours_nan(&self.module[instruction], format))
    }

    /// The type with as many components as a value, of another scalar.
    pub fn reshaped(&mut self, like: ValueId, scalar: ScalarType) -> TypeId {
        let count = self.module.shape(like).map_or(1, |shape| shape.1);
        self.module.types.vector(scalar, count)
    }

    /// The instruction that gives a value, if it is one of these.
    pub fn made_by(&self, value: ValueId, ops: &[Op]) -> Option<Inst> {
        self.module[value].inst().filter(|inst| ops.contains(&inst.op)).cloned()
    }

    /// Whether a value is among the last few of this block.
    pub fn is_just_before(&self, value: ValueId) -> bool {
        self.body.iter().rev().take(WINDOW).any(|&earlier| earlier == value)
    }

    /// The bits of a constant whose components are all alike.
    pub fn splat_bits(&self, value: ValueId) -> Option<u64> {
        self.scalar(value)?;
        match &self.module[value].def {
            &Def::Constant(bits) => Some(bits),
            Def::Null => Some(0),
            Def::Composite(parts) => {
                let mut bits = parts.iter().map(|&part| self.module.constant_bits(part));
                bits.next()?.filter(|&first| bits.all(|other| other == Some(first)))
            }
            _ => None,
        }
    }

    pub fn splat_float(&self, value: ValueId) -> Option<f64> {
        Some(soft::widen(self.format(value)?, self.splat_bits(value)?))
    }

    /// A scalar or vector constant with these bits in every component.
    pub fn splat(&mut self, ty: TypeId, bits: u64) -> ValueId {
        let (scalar, count) = self.module.types.shape(ty).unwrap_or((ScalarType::U32, 1));
        let part = self.module.constant(scalar, bits);
        match count {
            1 => part,
            _ => self.module.add(ty, Def::Composite(vec![part; count as usize].into())),
        }
    }

    /// The float nearest to `x`, in the type of another.
    pub fn float(&mut self, like: ValueId, x: f64) -> ValueId {
        let bits =
            self.format(like).map_or(0, |format| soft::narrow(x, format, FPRoundingMode::RTE));
        self.splat(self.ty(like), bits)
    }

    pub fn place(&mut self, ty: TypeId, inst: Inst) -> ValueId {
        let value = self.module.add(ty, Def::Inst(inst));
        self.module[value].line.clone_from(&self.line);
        self.body.push(value);
        value
    }

    pub fn emit(&mut self, ty: TypeId, op: Op, args: &[ValueId]) -> ValueId {
        self.place(ty, Inst::new(op, args))
    }

    /// An instruction with the type and the decorations of the one that it is to replace.
    pub fn instead_of(&mut self, old: ValueId, inst: Inst) -> ValueId {
        let new = self.place(self.ty(old), inst);
        self.inherit(new, old)
    }

    pub fn inherit(&mut self, new: ValueId, old: ValueId) -> ValueId {
        self.module[new].decorations = self.module[old].decorations.clone();
        new
    }

    /// An instruction whose result has the type of its first operand.
    pub fn op(&mut self, op: Op, args: &[ValueId]) -> ValueId {
        self.emit(self.ty(args[0]), op, args)
    }

    pub fn with_constant(&mut self, op: Op, value: ValueId, bits: u64) -> ValueId {
        let constant = self.splat(self.ty(value), bits);
        self.op(op, &[value, constant])
    }

    /// An instruction of one operand, whose result has as many components of another scalar.
    pub fn convert(&mut self, op: Op, value: ValueId, to: ScalarType) -> ValueId {
        let ty = self.reshaped(value, to);
        self.emit(ty, op, &[value])
    }

    pub fn compare(&mut self, op: Op, a: ValueId, b: ValueId) -> ValueId {
        let ty = self.reshaped(a, ScalarType::Bool);
        self.emit(ty, op, &[a, b])
    }

    pub fn select(&mut self, condition: ValueId, accept: ValueId, reject: ValueId) -> ValueId {
        self.emit(self.ty(accept), Op::Select, &[condition, accept, reject])
    }

    /// The same bits as another type of the same size.
    pub fn cast(&mut self, value: ValueId, ty: TypeId) -> ValueId {
        if self.ty(value) == ty { value } else { self.emit(ty, Op::Bitcast, &[value]) }
    }

    /// An integer at another width, truncated or zero-extended.
    pub fn resize(&mut self, value: ValueId, ty: TypeId) -> ValueId {
        let (Some(from), Some(to)) = (self.scalar(value), self.module.types.component(ty)) else {
            return value;
        };
        let resized = match from.bits() == to.bits() {
            true => value,
            false => self.convert(Op::UConvert, value, ScalarType::unsigned(to.bits())),
        };
        self.cast(resized, ty)
    }
}
