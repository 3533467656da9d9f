//! How a run ends. Reasons are structured data, and become text only when displayed.

use crate::{Printout, Scalar, Unchecked};
use assay_ir::{
    BlockId, Decorations, Def, FunctionId, Module, ScalarType, SourceLine, ValueId,
    spirv::Decoration,
};
use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

/// A run that met no certain undefined behaviour. Its results are in the memory.
#[derive(Clone, Debug, Default)]
pub struct Completion {
    /// Why the allowed results cannot be trusted. The concrete values are still those of a legal run.
    pub doubt: Option<Doubt>,
    /// Set if undefined behaviour after the doubt ended the run early, so that not even the
    /// concrete values are complete.
    pub cut_short: bool,
    /// The fuel spent.
    pub executed: u64,
    pub workgroup_size: [u32; 3],
    pub trace: Trace,
    /// The blocks that some invocation entered.
    pub reached: BTreeSet<(FunctionId, BlockId)>,
    /// Whether the entry point has subgroup operations or built-ins, so that the lanes mattered.
    pub used_lanes: bool,
    /// Whether the program used the result of an open atomic, which other atomics contend with.
    pub depends_on_order: bool,
    /// For a draw: those of the stages before the last, whose trace and blocks are the ones here.
    pub earlier: Vec<Completion>,
    /// Present if the entry point can reach a `printf`.
    pub printout: Option<Printout>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Stop {
    #[error("{0}")]
    Undefined(Box<UndefinedBehaviour>),
    /// Names the feature, or the limit that was passed.
    #[error("the interpreter does not support {0}")]
    Unsupported(String),
    /// The launch does not fit the module: a binding is missing, or the arguments are wrong.
    #[error("{0}")]
    BadRun(String),
    #[error("the run did not end within its fuel of {0} instructions; --fuel raises it")]
    OutOfFuel(u64),
    /// Says nothing of the module.
    #[error("interrupted")]
    Interrupted,
    #[error("{0}")]
    IllegalRecord(Box<IllegalRecord>),
    #[error("a fault in the interpreter: {0}")]
    Internal(String),
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct UndefinedBehaviour {
    pub site: Site,
    /// The operands of the instruction, in words.
    pub operands: Vec<String>,
    pub rule: String,
    /// The earlier access of a race, or the instruction that made an operand poison.
    pub other: Option<Site>,
    pub is_race: bool,
    /// It is undefined only under the lenient reading of texts that are silent or disagree.
    pub ambiguous: bool,
}

/// No legal run explains what the program recorded.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{explanation}")]
pub struct IllegalRecord {
    /// The atomic that shows it best.
    pub about: Option<ValueId>,
    pub kind: RecordFault,
    pub explanation: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RecordFault {
    SubgroupSize,
    LaneMapping,
    /// An atomic returned a value that nothing wrote.
    TornValue,
    /// More read-modify-writes replaced a value than wrote it.
    RepeatedTicket,
    /// The returned values have an order, but none that ends in the final value.
    LostUpdate,
    NoOrder,
}

#[derive(Clone, Debug)]
pub struct Doubt {
    pub site: Site,
    pub kind: DoubtKind,
    /// What made the deciding value unchecked.
    pub cause: Option<Unchecked>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DoubtKind {
    Branch,
    Index,
    /// Some allowed operand would break this rule.
    PossiblyUndefined(String),
    SearchBudget,
    /// No order of the atomics was found that gives the target's results, yet there may be one.
    Unexplained(Gap),
    RecordSlotReused,
    MatrixElement,
    RobustStore,
    /// This, which decides what is drawn, is too loose to follow.
    Drawing(&'static str),
}

/// What a search for an order of atomics has not tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Gap {
    #[error("the search spent its budget; --fuel raises it, and fewer invocations need less")]
    Budget,
    #[error("a relaxed write may overtake an earlier read, which the search does not try")]
    LoadBuffering,
    #[error(
        "subgroup operations run in divergent code, whose branches the search tries in one order"
    )]
    PartedLanes,
    #[error("a fence acquires from another workgroup with too narrow a scope")]
    NarrowAcquire,
    #[error("one with stale reads is undefined, which sequential consistency may rule out")]
    SequentialConsistency,
}

/// An instruction and who ran it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Site {
    /// For a branch, the value that decides it.
    pub instruction: Option<ValueId>,
    /// Such as `%12 = OpUDiv`.
    pub name: String,
    pub line: Option<SourceLine>,
    /// The global id. `None` during specialization, and where no one invocation is meant.
    pub invocation: Option<[u32; 3]>,
}

/// The values of the traced invocations.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// In the order in which they ended, so a call follows its body.
    pub instances: Vec<Instance>,
    /// The trace grew too long, and from some point holds only the last instance of each instruction.
    pub abridged: bool,
    /// Every constant, after specialization.
    pub constants: BTreeMap<ValueId, Vec<Scalar>>,
    pub histories: Vec<AtomicHistory>,
}

/// The atomics on one location, from one plain write to the next.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AtomicHistory {
    /// `None` in workgroup memory.
    pub buffer: Option<usize>,
    pub offset: usize,
    pub ty: ScalarType,
    pub start: Scalar,
    /// Nothing writes the location afterwards.
    pub is_last: bool,
    pub accesses: Vec<AtomicAccess>,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AtomicAccess {
    pub instruction: ValueId,
    /// Its index in the dispatch.
    pub invocation: u32,
    /// All the accesses of one phase happen before all of the next.
    pub phase: usize,
    pub operand: Scalar,
    pub comparator: Scalar,
    /// The buffer and the offset at which its block stores its result.
    pub stored_at: Option<(usize, usize)>,
}

/// One execution of an instruction, phi or parameter. Composites are flattened, matrices by column.
#[derive(Clone, Debug)]
pub struct Instance {
    pub instruction: ValueId,
    /// The global id.
    pub invocation: [u32; 3],
    /// As `Def::operands` lists them. Empty for pointers and for very large values; a phi has none.
    pub operands: Vec<Vec<Scalar>>,
    pub result: Vec<Scalar>,
    /// The buffer and the byte offset that a load, store or atomic touched.
    pub address: Option<(usize, usize)>,
}

impl Stop {
    pub(crate) fn limit(what: &str, limit: impl fmt::Display) -> Self {
        Self::Unsupported(format!("more than {limit} {what}"))
    }
}

impl From<UndefinedBehaviour> for Stop {
    fn from(behaviour: UndefinedBehaviour) -> Self {
        Self::Undefined(Box::new(behaviour))
    }
}

impl From<IllegalRecord> for Stop {
    fn from(record: IllegalRecord) -> Self {
        Self::IllegalRecord(Box::new(record))
    }
}

impl Site {
    #[doc(hidden)]
    pub fn new(module: &Module, instruction: ValueId, invocation: Option<[u32; 3]>) -> Self {
        let Some(value) = module.values.get(instruction) else {
            return Self { name: "the entry point".into(), invocation, ..Self::default() };
        };
        let what = match &value.def {
            Def::Inst(inst) => inst.op.to_string(),
            Def::SpecOp(inst) => format!("OpSpecConstantOp {}", inst.op.row().name),
            Def::Variable { .. } => "OpVariable".into(),
            Def::Parameter => "OpFunctionParameter".into(),
            Def::Phi(_) => "OpPhi".into(),
            Def::Call(..) => "OpFunctionCall".into(),
            Def::Undef => "OpUndef".into(),
            Def::Constant(_) | Def::SpecConstant(_) | Def::Composite(_) | Def::Null => {
                "a constant".into()
            }
        };
        let name = match value.origin {
            Some(origin) => match origin.result_id {
                Some(id) => format!("%{id} = {what}"),
                None => format!("{what} at word {}", origin.word_offset),
            },
            None => what,
        };
        Self { instruction: Some(instruction), name, line: value.line.clone(), invocation }
    }
}

/// An operand as a diagnostic shows it.
pub(crate) fn in_words(
    module: &Module,
    user: ValueId,
    position: usize,
    scalars: &[Scalar],
) -> String {
    const MOST_SHOWN: usize = 16;
    let Some(inst) = module[user].inst() else { return "a value".into() };
    let has = |decoration| module[user].decorations.has(decoration);
    let (signed, unsigned) = (has(Decoration::NoSignedWrap), has(Decoration::NoUnsignedWrap));
    let is_signed = inst.op.operand_is_signed(position).or((signed != unsigned).then_some(signed));
    let operand = inst.args[position];
    match (module.types.component(module[operand].ty).map(|ty| ty.read_as(is_signed)), scalars) {
        (Some(ty), [scalar]) => scalar.describe(ty),
        (Some(ty), _) if scalars.len() <= MOST_SHOWN => {
            let parts: Vec<_> = scalars.iter().map(|scalar| scalar.describe(ty)).collect();
            format!("<{}>", parts.join(", "))
        }
        _ if module.types.storage_class(module[operand].ty).is_some() => "a pointer".into(),
        _ if module.types[module[operand].ty].is_handle() => "an image".into(),
        _ => "a composite".into(),
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        if let Some(SourceLine { file, line, .. }) = &self.line {
            write!(f, " ({file}:{line})")?;
        }
        match self.invocation {
            Some([x, y, z]) => write!(f, " in invocation ({x}, {y}, {z})"),
            None => Ok(()),
        }
    }
}

impl fmt::Display for UndefinedBehaviour {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.site)?;
        if !self.operands.is_empty() {
            write!(f, ", with operands {}", self.operands.join(", "))?;
        }
        write!(f, ": {}", self.rule)?;
        match &self.other {
            Some(other) if self.is_race => write!(f, "; the other access is {other}"),
            Some(other) => write!(f, "; the poison comes from {other}"),
            None => Ok(()),
        }
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let site = &self.site;
        match &self.kind {
            DoubtKind::Branch => write!(f, "a branch on {site} may go either way"),
            DoubtKind::Index => write!(f, "{site} has an index or address that is not exact"),
            DoubtKind::PossiblyUndefined(rule) => write!(f, "{site} may be undefined: {rule}"),
            DoubtKind::SearchBudget => {
                write!(f, "the search for an order of the atomics around {site} spent its budget")
            }
            DoubtKind::Unexplained(gap) => write!(
                f,
                "no order was found that explains the results of the atomics around {site}, but {gap}"
            ),
            DoubtKind::RecordSlotReused => write!(f, "{site} records its result in a used place"),
            DoubtKind::MatrixElement => {
                write!(
                    f,
                    "{site} picks an element of a cooperative matrix, which the target lays out"
                )
            }
            DoubtKind::Drawing(what) => write!(f, "{site} leaves {what} open"),
            DoubtKind::RobustStore => {
                write!(f, "{site} writes out of bounds, which may change any part of the buffer")
            }
        }?;
        match &self.cause {
            Some(cause) if cause.site.instruction == site.instruction => {
                f.write_str(": ")?;
                cause.tell_rule(f)
            }
            Some(cause) => write!(f, ", because {cause}"),
            None => Ok(()),
        }
    }
}

impl fmt::Display for RecordFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::SubgroupSize => "subgroup-size",
            Self::LaneMapping => "lane-mapping",
            Self::TornValue => "torn-value",
            Self::RepeatedTicket => "repeated-ticket",
            Self::LostUpdate => "lost-update",
            Self::NoOrder => "no-order",
        })
    }
}
