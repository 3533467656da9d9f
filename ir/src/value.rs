//! Values: constants, variables, parameters and instructions, with or without a result.

use crate::{BlockId, Decoration, FunctionId, Handle, Op, TypeId};
use smallvec::SmallVec;
use std::sync::Arc;

pub type ValueId = Handle<Value>;
pub type Operands = SmallVec<[ValueId; 4]>;

#[derive(Clone, Debug, PartialEq)]
pub struct Value {
    /// `Void` for an instruction with no result.
    pub ty: TypeId,
    pub def: Def,
    pub decorations: Vec<Decoration>,
    /// From `OpName`.
    pub name: Option<Arc<str>>,
    /// From `OpLine`.
    pub line: Option<SourceLine>,
    /// Where it was read from, if it was read.
    pub origin: Option<Origin>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine {
    pub file: Arc<str>,
    pub line: u32,
    pub column: u32,
}

/// A place in a binary, which diagnostics and listings refer to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    pub word_offset: u32,
    pub result_id: Option<u32>,
}

/// A constant with a `SpecId` decoration can be specialized; so can a composite that holds one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Def {
    /// The bits of a scalar, zero-extended whatever its type's sign.
    Constant(u64),
    /// The default of an `OpSpecConstant`, `OpSpecConstantTrue` or `OpSpecConstantFalse`.
    SpecConstant(u64),
    /// `OpConstantComposite`, or `OpSpecConstantComposite` if any part can be specialized.
    Composite(Operands),
    Null,
    Undef,
    /// `OpSpecConstantOp`.
    SpecOp(Inst),
    /// `data` is what the variable holds, which an untyped pointer does not say.
    Variable {
        data: Option<TypeId>,
        initializer: Option<ValueId>,
    },
    Parameter,
    Phi(Vec<(BlockId, ValueId)>),
    Call(FunctionId, Operands),
    Inst(Inst),
}

/// An operation with its operands sorted by kind, each kind in the order of the specification.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Inst {
    pub op: Op,
    /// Every operand that is a value, scopes and memory semantics included.
    pub args: Operands,
    /// Indices, group operations, rounding modes and masks, with the literals that a mask brings.
    pub literals: SmallVec<[u32; 2]>,
    /// The operand that is a type, in untyped access chains and length queries.
    pub type_operand: Option<TypeId>,
}

impl Inst {
    pub fn new(op: Op, args: &[ValueId]) -> Self {
        Self::with_literals(op, args, &[])
    }

    pub fn with_literals(op: Op, args: &[ValueId], literals: &[u32]) -> Self {
        Self { op, args: args.into(), literals: literals.into(), type_operand: None }
    }
}

impl Value {
    pub fn new(ty: TypeId, def: Def) -> Self {
        Self { ty, def, decorations: Vec::new(), name: None, line: None, origin: None }
    }

    /// The instruction, whether it runs in a function or at specialization.
    pub fn inst(&self) -> Option<&Inst> {
        match &self.def {
            Def::Inst(inst) | Def::SpecOp(inst) => Some(inst),
            _ => None,
        }
    }

    pub fn op(&self) -> Option<Op> {
        self.inst().map(|inst| inst.op)
    }
}

impl Def {
    /// Whether the value is known before the module runs, at the latest after specialization.
    pub fn is_constant(&self) -> bool {
        matches!(
            self,
            Self::Constant(_)
                | Self::SpecConstant(_)
                | Self::Composite(_)
                | Self::Null
                | Self::Undef
                | Self::SpecOp(_)
        )
    }

    pub fn operands(&self) -> Operands {
        match self {
            Self::Inst(Inst { args, .. })
            | Self::SpecOp(Inst { args, .. })
            | Self::Composite(args)
            | Self::Call(_, args) => args.clone(),
            Self::Phi(incoming) => incoming.iter().map(|&(_, value)| value).collect(),
            Self::Variable { initializer, .. } => initializer.iter().copied().collect(),
            Self::Constant(_)
            | Self::SpecConstant(_)
            | Self::Null
            | Self::Undef
            | Self::Parameter => Operands::new(),
        }
    }

    pub fn for_each_operand_mut(&mut self, mut visit: impl FnMut(&mut ValueId)) {
        match self {
            Self::Inst(Inst { args, .. })
            | Self::SpecOp(Inst { args, .. })
            | Self::Composite(args)
            | Self::Call(_, args) => args.iter_mut().for_each(visit),
            Self::Phi(incoming) => incoming.iter_mut().for_each(|(_, value)| visit(value)),
            Self::Variable { initializer, .. } => initializer.iter_mut().for_each(visit),
            Self::Constant(_)
            | Self::SpecConstant(_)
            | Self::Null
            | Self::Undef
            | Self::Parameter => {}
        }
    }
}
