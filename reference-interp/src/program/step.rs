//! The steps that a decoded program is made of. Types, layouts and rules are settled beforehand.

use super::{Banks, Plan, Registers, Slot, Span};
use crate::{
    Combiner, Move, Operation, QuickInteger, Reason, Scalar, Shortcut,
    memory::Address,
    ordering::{Reach, Semantics},
    print::Conversion,
};
use assay_ir::{
    ImageType, Op, ScalarType, ValueId,
    spirv::{BuiltIn, GroupOperation, StorageClass},
};
use smallvec::{SmallVec, smallvec};
use std::sync::Arc;

pub struct Step {
    pub action: Action,
    /// The instruction that it stands for. For a branch, the value that decides.
    pub value: ValueId,
    /// The innermost loop around it.
    pub nest: Option<u32>,
}

/// An index into the program's labels.
#[derive(Clone, Copy, Debug)]
pub struct Label(pub u32);

/// Its tag is a plain byte, which is quicker to dispatch on than a niche.
#[repr(u8)]
pub enum Action {
    Copy {
        from: Slot,
        to: Slot,
    },
    /// A copy of one float, which need not keep every special value.
    Move {
        from: Slot,
        to: Slot,
        rule: Move,
    },
    /// Applies the rule for each type to the scalars of a composite that was just moved.
    Moved {
        value: Span,
        plan: Arc<Plan>,
        rules: Box<[(ScalarType, Move)]>,
    },
    Gather {
        parts: Box<[Span]>,
        to: Slot,
    },
    Fill {
        from: Slot,
        to: Span,
    },
    /// An operation on one or two scalars. A lone operand is both `a` and `b`.
    Simple {
        operation: Box<Operation>,
        a: Slot,
        b: Slot,
        to: Slot,
    },
    /// Likewise, with a short cut for exact integers.
    Integer {
        quick: QuickInteger,
        operation: Box<Operation>,
        a: Slot,
        b: Slot,
        to: Slot,
    },
    /// Likewise, for ordinary floats.
    Float {
        quick: Shortcut,
        operation: Box<Operation>,
        a: Slot,
        b: Slot,
        to: Slot,
    },
    /// Likewise, where they may be regrouped.
    Regrouping {
        operation: Box<Operation>,
        a: Slot,
        b: Slot,
        to: Slot,
    },
    Compute {
        operation: Box<Operation>,
        args: Box<[Span]>,
        to: Span,
    },
    /// `OpSelect` between two scalars, on a device.
    Pick {
        condition: Slot,
        accept: Slot,
        reject: Slot,
        to: Slot,
    },
    /// `OpSelect` between two aggregates.
    Choose {
        condition: Slot,
        arms: Box<[Span; 2]>,
        plan: Arc<Plan>,
        to: Span,
    },
    Extract {
        vector: Span,
        index: Slot,
        to: Slot,
    },
    /// Overwrites one component of `vector` in place.
    Insert {
        vector: Span,
        component: Slot,
        index: Slot,
    },
    /// OpenCL's `shuffle`, in which only the low bits of each index count.
    Shuffle {
        source: Span,
        indices: Span,
        to: Span,
    },
    BuiltIn {
        which: BuiltIn,
        ty: ScalarType,
        to: Span,
    },
    Chain(Box<Chain>),
    Pointer {
        op: PointerOp,
        args: Box<[Span]>,
        to: Span,
    },
    Load {
        pointer: Slot,
        plan: Arc<Plan>,
        memory_operands: MemoryOperands,
        to: Span,
    },
    Store {
        pointer: Slot,
        plan: Arc<Plan>,
        memory_operands: MemoryOperands,
        from: Span,
    },
    CopyBytes {
        target: Slot,
        source: Slot,
        size: Slot,
        manners: [MemoryOperands; 2],
    },
    /// Makes this many bytes of a variable poison.
    Forget {
        pointer: Slot,
        bytes: u64,
    },
    Atomic(Arc<Atomic>),
    Image(Box<ImageStep>),
    /// With its format taken apart, or else the rule that it breaks.
    Print(Box<Result<Vec<Piece>, String>>),
    Fence(Semantics),
    /// Waits for other invocations.
    Meet(Box<Collective>),
    /// Reads a ballot, which needs no other invocation.
    ReadBallot(Box<Collective>),
    /// Checks a value that is decorated as uniform.
    Uniform {
        value: Span,
        scope: Reach,
    },
    TouchMatrixElement,
    /// Counts an iteration of a loop.
    Count(Slot),
    /// Folds the outcome of a branch into the fingerprint of the path taken.
    Decide {
        selector: Slot,
        path: Slot,
    },
    Trace(Box<TracePoint>),
    Jump(Label),
    Branch {
        condition: Slot,
        accept: Label,
        reject: Label,
    },
    /// The cases are sorted.
    Switch {
        selector: Slot,
        default: Label,
        cases: Box<[(u64, Label)]>,
    },
    Call(Label),
    Return,
    /// Leaves every call, and goes on there.
    Exit(Label),
    /// Tells the pipeline of a vertex, a primitive or some counts.
    Signal {
        op: Op,
        values: Span,
    },
    /// Makes each any value.
    Blur(Span, Reason),
    Unreachable,
}

/// Part of what one call of `printf` writes.
pub enum Piece {
    Text(Vec<u8>),
    Numbers(Conversion, Typed),
    /// Only the device can tell it.
    Open,
}

/// What the memory operands of an access say.
#[derive(Clone, Copy, Debug)]
pub struct MemoryOperands {
    /// 0 if none is stated.
    pub alignment: u32,
    /// It lacks `NonPrivatePointer` under the Vulkan memory model, so nothing orders it.
    pub private: bool,
    /// It needs no barrier to make it available or visible.
    pub coherent: bool,
}

/// Pointer arithmetic, with its constant indices folded into `offset`.
pub struct Chain {
    pub base: Slot,
    pub offset: i64,
    pub indices: Vec<ChainIndex>,
    pub confinement: Confinement,
    pub to: Slot,
}

pub struct ChainIndex {
    pub slot: Slot,
    pub bits: u32,
    pub stride: Stride,
    /// The index must be below this, and not negative.
    pub bound: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub enum Stride {
    Bytes(u64),
    /// The next element is the next object.
    Descriptor,
}

/// Where the result of an access chain must lie, besides what its indices' bounds say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Confinement {
    Free,
    /// Inside the object, or the behaviour is undefined.
    Inside,
    /// Inside the object or just past it, or the result is poison.
    InBounds,
}

pub enum PointerOp {
    Select,
    Compare {
        equal: bool,
    },
    Difference {
        stride: u64,
        ty: ScalarType,
    },
    ArrayLength {
        offset: u64,
        stride: u64,
    },
    /// The integer may be a vector of such components.
    ToInteger(ScalarType),
    FromInteger(ScalarType),
    /// From a generic pointer. If it points elsewhere, a checked cast gives null.
    Narrow {
        class: StorageClass,
        checked: bool,
    },
}

#[derive(Clone)]
pub struct Atomic {
    pub instruction: ValueId,
    pub op: Op,
    pub ty: ScalarType,
    pub pointer: Slot,
    pub operand: Slot,
    pub comparator: Slot,
    pub to: Option<Slot>,
    pub is_used: bool,
    pub semantics: Semantics,
    /// For a compare-exchange that fails.
    pub unequal: Semantics,
    pub combiner: Option<Combiner>,
    pub rule: Option<Move>,
    /// The pointer through which the same block stores the result.
    pub record: Option<Slot>,
}

/// An image instruction. The operands that it lacks are empty.
pub struct ImageStep {
    pub op: Op,
    pub declared: ImageType,
    /// What texels are read and written as, with the sign that the instruction gives it.
    pub component: ScalarType,
    pub handle: Slot,
    /// The coordinate, the level of a query, or a sampler.
    pub second: Typed,
    /// The texel of a write, or the component of a gather.
    pub third: Typed,
    pub lod: Typed,
    /// One for each axis, or four pairs.
    pub offsets: Typed,
    pub has_gradients: bool,
    pub slopes: Slopes,
    pub memory_operands: MemoryOperands,
    pub to: Typed,
}

/// How a coordinate changes from pixel to pixel, which gives the concrete run of a draw its level.
#[derive(Clone, Copy)]
pub enum Slopes {
    Unknown,
    Given([Span; 2]),
    /// See [`Detail::Corners`].
    Corners(Span),
}

/// Some registers, and the type of each.
#[derive(Clone, Copy)]
pub struct Typed {
    pub span: Span,
    pub ty: ScalarType,
}

impl Typed {
    pub fn none() -> Self {
        Self { span: Span::default(), ty: ScalarType::U32 }
    }
}

/// An instruction that invocations run together.
pub struct Collective {
    pub op: Op,
    pub scope: Reach,
    /// Without the scope.
    pub args: Box<[Span]>,
    pub to: Span,
    /// The component type of the result.
    pub ty: ScalarType,
    pub detail: Detail,
}

pub enum Detail {
    None,
    Barrier(Semantics),
    BitCount(GroupOperation),
    AllEqual(Combiner),
    Scan(Combiner, GroupOperation),
    Derivative(Combiner),
    /// The operand as the first three fragments of a quad have it, one after another.
    Corners,
    Transfer(MatrixTransfer),
    MultiplyAdd(Combiner, [usize; 3]),
}

/// A load or store of a cooperative matrix.
pub struct MatrixTransfer {
    pub rows: u64,
    pub columns: u64,
    pub row_major: bool,
    /// The bytes that one unit of the stride stands for.
    pub unit: u64,
    /// For one element.
    pub plan: Plan,
    pub memory_operands: MemoryOperands,
    pub pointer: Slot,
    pub stride: Slot,
    /// The lane's share of the matrix.
    pub share: Span,
}

/// Where to find what a trace shows of an instruction.
pub struct TracePoint {
    pub operands: Box<[Span]>,
    pub result: Span,
    pub pointer: Option<Slot>,
}

impl Action {
    pub fn ends_block(&self) -> bool {
        matches!(self, Self::Branch { .. } | Self::Switch { .. } | Self::Unreachable)
    }

    /// Where a branch or a switch on this value may lead. The concrete value leads to the first.
    pub fn labels_for(&self, deciding: &Scalar) -> SmallVec<[Label; 4]> {
        const WIDEST: ScalarType = ScalarType::unsigned(64);
        match self {
            &Self::Branch { accept, reject, .. } => {
                let labels = if deciding.bits() != 0 { [accept, reject] } else { [reject, accept] };
                labels[..if deciding.is_exact() { 1 } else { 2 }].into()
            }
            Self::Switch { default, cases, .. } => {
                let label = |bits| {
                    let case = cases.binary_search_by_key(&bits, |case| case.0);
                    case.map_or(*default, |case| cases[case].1)
                };
                let mut labels = smallvec![label(deciding.bits())];
                match deciding.members(WIDEST, cases.len()) {
                    _ if deciding.is_exact() => {}
                    Some(members) => labels.extend(members.into_iter().map(label)),
                    None => labels.extend(cases.iter().map(|case| case.1).chain([*default])),
                }
                labels
            }
            _ => SmallVec::new(),
        }
    }

    /// The fuel that it takes beyond its instruction's, for the data that it moves.
    pub fn cost(&self) -> u64 {
        let scalars = |spans: &[Span]| spans.iter().map(|span| u64::from(span.len)).sum::<u64>();
        match self {
            Self::Load { plan, .. } | Self::Store { plan, .. } => plan.cost(),
            Self::Gather { parts, .. } => scalars(parts) / 16,
            Self::Fill { to, .. } | Self::Moved { value: to, .. } | Self::Choose { to, .. } => {
                u64::from(to.len) / 16
            }
            Self::Compute { args, .. } => scalars(args) / 4,
            Self::Chain(chain) => chain.indices.len() as u64 / 4,
            Self::Forget { bytes, .. } => bytes / 256,
            _ => 0,
        }
    }
}

impl Collective {
    pub fn reads_quad(&self) -> bool {
        matches!(self.op, Op::GroupNonUniformQuadBroadcast | Op::GroupNonUniformQuadSwap)
    }
}

impl MemoryOperands {
    pub const PLAIN: Self = Self { alignment: 0, private: false, coherent: true };
}

impl Chain {
    /// The bits of the result, if everything is exact, in bounds and need not be confined.
    #[inline(always)]
    pub fn easy_result(&self, registers: &Banks) -> Option<u64> {
        let base = &registers[self.base];
        if self.confinement != Confinement::Free || !base.is_exact() {
            return None;
        }
        let mut offset = self.offset;
        for index in &self.indices {
            let (value, Stride::Bytes(bytes)) = (&registers[index.slot], index.stride) else {
                return None;
            };
            let count = index.checked(value.bits()).filter(|_| value.is_exact())?;
            offset = offset.checked_add(count.checked_mul(i64::try_from(bytes).ok()?)?)?;
        }
        Some(Address::from_bits(base.bits()).moved(offset)?.bits())
    }

    #[inline]
    pub fn open_index(&self, registers: &Registers) -> Option<&ChainIndex> {
        self.indices.iter().find(|index| !registers[index.slot].is_exact())
    }
}

impl ChainIndex {
    /// The index as a signed number, if it is within its bound.
    #[inline]
    pub fn checked(&self, bits: u64) -> Option<i64> {
        let index = (bits << (64 - self.bits)) as i64 >> (64 - self.bits);
        self.bound
            .is_none_or(|bound| u64::try_from(index).is_ok_and(|index| index < bound))
            .then_some(index)
    }
}

impl Atomic {
    pub fn reads(&self) -> bool {
        !matches!(self.op, Op::AtomicStore | Op::AtomicFlagClear)
    }

    pub fn writes(&self) -> bool {
        self.op != Op::AtomicLoad
    }

    pub fn compares(&self) -> bool {
        matches!(self.op, Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak)
    }

    /// Whether what it writes is its operand, whatever was there.
    pub fn overwrites(&self) -> bool {
        self.writes() && !self.compares() && self.combiner.is_none()
    }

    /// What a float may become by passing through this instruction.
    pub fn moved(&self, value: Scalar) -> Scalar {
        self.rule.as_ref().map_or(value, |rule| rule.apply(value))
    }

    /// Whether it may find this value and return zero in its place.
    pub fn may_flush(&self, value: Scalar) -> bool {
        self.rule.as_ref().is_some_and(|rule| rule.may_flush(value))
    }

    /// What the location holds afterwards.
    pub fn update(&self, old: Scalar, operand: Scalar, comparator: Scalar) -> Scalar {
        match &self.combiner {
            Some(combiner) => combiner.update(old, operand),
            None if self.compares() => {
                let equal = old.bits() == comparator.bits();
                let (taken, other) = if equal { (operand, old) } else { (old, operand) };
                if old.is_exact() && comparator.is_exact() {
                    taken
                } else if comparator.is_poison() {
                    Scalar::poison(taken.bits())
                } else {
                    taken.join(other, self.ty)
                }
            }
            None if self.writes() => self.moved(operand),
            None => old,
        }
    }
}
