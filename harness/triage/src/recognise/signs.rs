//! Signs: the facts about a failure by which it is named and recognised.

use super::handover::Handover;
use crate::reduce::{Observed, Quality, Slice, Slicer, Usage, format_marks, kin};
use assay_ir::{
    Block, Decorations, Def, Effect, ExecutionMode, Family, LocalSize, Merge, Module, Op,
    ScalarType, Signature, Terminator, Type, ValueId,
    spirv::{self, BuiltIn, StorageClass},
};
use assay_oracle::judge::is_boolean_as_integer;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// The operation in each is the one that stands for its kin, except in [`Sign::Exactly`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Sign {
    Kin(Op),
    Exactly(Op),
    /// The type of its first data operand, and of its result. Integers count as unsigned.
    Types(Op, Option<ScalarType>, Option<ScalarType>),
    Vector(Op),
    Rounded(Op),
    Rounding(Op, spirv::FPRoundingMode),
    Saturated(Op),
    GroupOperation(Op, u32),
    /// One of its operands is a constant.
    ConstantOperand(Op),
    /// All are.
    Folded(Op),
    Specialized(Op),
    /// The operand at this position has this quality.
    Operand(Op, u8, Quality),
    /// The result of the first is an operand of the second.
    Feeds(Op, Op),
    /// Its value reaches the output.
    BuiltIn(BuiltIn),
    /// Its value only says where the output goes.
    Addressing(BuiltIn),
    Memory(StorageClass),
    AliasedMemory,
    PointerArithmetic,
    Branch,
    Switch,
    Loop,
    Call,
    Mode(spirv::ExecutionMode),
    SizeAtLaunch,
    /// The workgroup is more than a row.
    SeveralRows,
    /// The output still holds what it held before.
    Unwritten,
    /// The repro needs operations that do not feed its wrong value.
    #[serde(rename = "Company")]
    NeedsOtherCode,
    /// The code is in this stage of a draw.
    Stage(spirv::ExecutionModel),
    /// A varying is interpolated or indexed in this way, which is not the usual one.
    Varying(spirv::Decoration),
    /// The stage has libraries.
    Linked,
    /// A conversion of `printf` has this flag or letter. `w` stands for a width.
    Format(char),
    /// The value comes from the stage before.
    Handed(Handover),
}

pub type Signs = BTreeSet<Sign>;

impl Sign {
    /// Whether reduction may bring this sign in where the first sighting did not have it.
    pub fn is_incidental(self) -> bool {
        use Sign::*;
        matches!(
            self,
            Exactly(_)
                | Types(..)
                | Rounding(..)
                | GroupOperation(..)
                | Feeds(..)
                | ConstantOperand(_)
                | Addressing(_)
                | Unwritten
                | NeedsOtherCode
        )
    }
}

/// The code behind some writes.
pub struct Trail<'a> {
    pub observed: &'a Observed,
    /// All of it, but for what only says where a value lies.
    pub values: BTreeSet<ValueId>,
    /// The operations that say something, in the order of the listing.
    pub operations: Vec<ValueId>,
    /// The signs that are the same in every invocation.
    pub signs: Signs,
    /// Those of the code in other stages. They help to recognise a bug, and do not name it.
    pub elsewhere: Signs,
}

impl<'a> Trail<'a> {
    pub fn new(observed: &'a Observed, slicer: &Slicer, roots: &[ValueId]) -> Self {
        let module = observed.module();
        let data = slicer.without_addresses(roots.iter().copied());
        let mut operations: Vec<_> =
            data.values.iter().copied().filter(|&value| is_telling(module, value)).collect();
        operations.sort_by_key(|&value| module[value].origin.map(|origin| origin.word_offset));
        let mut signs = Signs::new();
        operations.iter().for_each(|&value| operation_signs(module, value, &mut signs));
        structure_signs(module, &data, &mut signs);
        let addressing = slicer.slice(roots.iter().copied()).values;
        signs.extend(
            addressing
                .into_iter()
                .filter_map(|value| module[value].decorations.built_in())
                .map(Sign::Addressing),
        );
        if let Some(entry) = observed.entry() {
            // The modes that only make special values checkable stand in for each other.
            use spirv::ExecutionMode::{
                ContractionOff, DepthReplacing, OriginUpperLeft, SignedZeroInfNanPreserve,
            };
            signs.extend(entry.modes.iter().filter_map(|mode| match mode {
                ExecutionMode::Plain(
                    ContractionOff | DepthReplacing | OriginUpperLeft | SignedZeroInfNanPreserve,
                    _,
                )
                | ExecutionMode::FastMathDefault(..) => None,
                ExecutionMode::Plain(mode, _) => Some(Sign::Mode(*mode)),
            }));
            signs.extend(match entry.stage.is_graphics() {
                true => Some(Sign::Stage(entry.stage.model())),
                false => (entry.local_size == LocalSize::AtLaunch).then_some(Sign::SizeAtLaunch),
            });
        }
        signs.extend(
            (observed.replay.completion.workgroup_size[1..] != [1, 1]).then_some(Sign::SeveralRows),
        );
        signs.extend((!observed.stage().libraries.is_empty()).then_some(Sign::Linked));
        Self { observed, values: data.values, operations, signs, elsewhere: Signs::new() }
    }

    /// The code behind these writes, and the code that no write needs, which can still upset a compiler.
    pub fn with_dead_code(observed: &'a Observed, slicer: &Slicer, writes: &[ValueId]) -> Self {
        let (module, live) = (observed.module(), slicer.slice(slicer.writes()));
        let functions = module.reachable_functions();
        let all = functions.iter().flat_map(|&function| module.functions[function].instructions());
        let dead = all.filter(|value| !live.values.contains(value));
        let roots: Vec<_> = writes.iter().copied().chain(dead).collect();
        let mut trail = Self::new(observed, slicer, &roots);
        for function in functions.iter().map(|&function| &module.functions[function]) {
            let blocks = function.order.iter().map(|&block| &function.blocks[block]);
            trail.signs.extend(blocks.filter(|block| block.merge.is_some()).map(flow_sign));
        }
        trail
    }

    /// The classes of the operands that one invocation's result depends on.
    pub fn operand_signs(&self, invocation: [u32; 3]) -> Signs {
        let module = self.observed.module();
        let mut signs = Signs::new();
        // What feeds a subgroup operation matters in every lane.
        let last_shared = self.operations.iter().rposition(|&value| {
            module[value].op().is_some_and(|op| op.row().effect == Effect::Convergent)
        });
        for (place, &value) in self.operations.iter().enumerate() {
            let Some(inst) = module[value].inst() else { continue };
            for position in data_operands(module, value) {
                let operand = inst.args[position];
                let Some(ty) = module.types.component(module[operand].ty) else { continue };
                let usage =
                    Usage { ty, op: inst.op, result: module.types.component(module[value].ty) };
                let seen = self.observed.instances_of(value).filter(|instance| {
                    instance.invocation == invocation || Some(place) <= last_shared
                });
                let traced = seen
                    .filter_map(|instance| instance.operands.get(position))
                    .flatten()
                    .map(|scalar| scalar.bits());
                let distinct: BTreeSet<_> =
                    traced.chain(self.observed.constant(operand).unwrap_or_default()).collect();
                let position = if inst.op.row().commutative { 0 } else { position as u8 };
                let qualities = distinct.into_iter().flat_map(|bits| usage.qualities(bits));
                signs.extend(
                    qualities.map(|quality| Sign::Operand(kin(inst.op), position, quality)),
                );
            }
        }
        signs
    }
}

/// Whether an instruction does more than fetch an operand or put a result away.
pub fn is_telling(module: &Module, value: ValueId) -> bool {
    let Some(inst) = module[value].inst() else { return false };
    let is_loaded = |value: ValueId| module[value].op() == Some(Op::Load);
    match inst.op {
        Op::CopyObject => false,
        Op::CompositeExtract => !is_loaded(inst.args[0]),
        Op::Select if module[value].def.is_constant() => true,
        Op::Select => !is_boolean_as_integer(module, inst),
        // This is how a Boolean comes out of a buffer.
        Op::INotEqual => {
            !(is_loaded(inst.args[0]) && module.constant_bits(inst.args[1]) == Some(0))
        }
        Op::CopyMemory
        | Op::CopyMemorySized
        | Op::ArrayLength
        | Op::ClVloadn
        | Op::ClVstoren
        | Op::ClPrintf
        | Op::PtrDiff
        | Op::PtrEqual => true,
        op => op.row().family != Family::Memory,
    }
}

/// The positions of the operands that are data, and not scopes, pointers or indices.
pub fn data_operands(module: &Module, value: ValueId) -> std::ops::Range<usize> {
    let Some(inst) = module[value].inst() else { return 0..0 };
    match inst.op.row().family {
        Family::Subgroup if inst.args.len() > 1 => 1..2,
        Family::Integer | Family::Floating | Family::Logic | Family::Derivative => {
            0..inst.args.len()
        }
        Family::Conversion if inst.op.row().effect != Effect::Reads => 0..1,
        _ => 0..0,
    }
}

/// The scalar type of an operation's first data operand, and that of its result.
pub fn types(module: &Module, value: ValueId) -> (Option<ScalarType>, Option<ScalarType>) {
    let first = module[value]
        .inst()
        .zip(data_operands(module, value).next())
        .map(|(inst, position)| inst.args[position]);
    (
        first.and_then(|operand| module.types.component(module[operand].ty)),
        module.types.component(module[value].ty),
    )
}

fn operation_signs(module: &Module, value: ValueId, signs: &mut Signs) {
    let Some(inst) = module[value].inst() else { return };
    let (own, kin) = (&module[value], kin(inst.op));
    let unsigned = |ty| match ty {
        ScalarType::Int { bits, .. } => ScalarType::unsigned(bits),
        other => other,
    };
    let (operand, result) = types(module, value);
    signs.extend([
        Sign::Kin(kin),
        Sign::Exactly(inst.op),
        Sign::Types(kin, operand.map(unsigned), result.map(unsigned)),
    ]);
    signs.extend(
        own.decorations
            .rounding()
            .into_iter()
            .flat_map(|mode| [Sign::Rounded(kin), Sign::Rounding(kin, mode)]),
    );
    let operands: Vec<_> =
        data_operands(module, value).map(|position| inst.args[position]).collect();
    let is_constant = |&operand: &ValueId| module[operand].def.is_constant();
    let facts = [
        (own.decorations.has(spirv::Decoration::SaturatedConversion), Sign::Saturated(kin)),
        (
            operands
                .iter()
                .any(|&operand| module.shape(operand).is_some_and(|(_, count)| count > 1)),
            Sign::Vector(kin),
        ),
        (operands.iter().any(is_constant), Sign::ConstantOperand(kin)),
        (!operands.is_empty() && operands.iter().all(is_constant), Sign::Folded(kin)),
        (matches!(own.def, Def::SpecOp(_)), Sign::Specialized(kin)),
    ];
    signs.extend(facts.into_iter().filter_map(|(holds, sign)| holds.then_some(sign)));
    if let (Signature::Scan(_), Some(&operation)) = (inst.op.row().signature, inst.literals.first())
    {
        signs.insert(Sign::GroupOperation(kin, operation));
    }
    if inst.op == Op::ClPrintf {
        signs.extend(format_marks(module, value).into_iter().map(|mark| Sign::Format(mark.into())));
    }
    let feeders = inst
        .args
        .iter()
        .filter(|&&arg| is_telling(module, arg))
        .filter_map(|&arg| module[arg].op());
    signs.extend(feeders.map(|feeder| Sign::Feeds(crate::reduce::kin(feeder), kin)));
}

fn structure_signs(module: &Module, slice: &Slice, signs: &mut Signs) {
    use StorageClass::{Function, Private, Workgroup};
    use spirv::Decoration::{Centroid, NoPerspective, PerPrimitiveEXT, PerVertexKHR, Sample};
    for &value in &slice.values {
        let own = &module[value];
        // A built-in that is written is only where a result goes.
        let built_in = own.decorations.built_in().filter(|_| !module.is_output_variable(value));
        signs.extend(built_in.map(Sign::BuiltIn));
        let ways = [NoPerspective, Centroid, Sample, PerVertexKHR, PerPrimitiveEXT];
        signs.extend(ways.into_iter().filter(|&way| own.decorations.has(way)).map(Sign::Varying));
        if let Type::Pointer { class: class @ (Function | Private | Workgroup), .. } =
            module.types[own.ty]
        {
            signs.insert(Sign::Memory(class));
            signs.extend(
                (class == Workgroup && own.decorations.has(spirv::Decoration::Aliased))
                    .then_some(Sign::AliasedMemory),
            );
            let steps = |inst: &assay_ir::Inst| {
                matches!(
                    inst.op,
                    Op::PtrAccessChain | Op::InBoundsPtrAccessChain | Op::UntypedPtrAccessChainKHR
                ) && module.constant_bits(inst.args[1]) != Some(0)
            };
            signs.extend(own.inst().is_some_and(steps).then_some(Sign::PointerArithmetic));
        }
        signs.extend(matches!(own.def, Def::Call(..)).then_some(Sign::Call));
    }
    for &(function, block) in &slice.branches {
        signs.insert(flow_sign(&module.functions[function].blocks[block]));
    }
}

fn flow_sign(block: &Block) -> Sign {
    match (&block.merge, &block.terminator) {
        (Some(Merge::Loop { .. }), _) => Sign::Loop,
        (_, Terminator::Switch { .. }) => Sign::Switch,
        _ => Sign::Branch,
    }
}
