//! An operation at a type: what coverage counts, and what a campaign can be aimed at.

use assay_ir::{
    Family, FloatFormat, Inst, Module, Op, ScalarType, Signature, ValueId, spirv::GroupOperation,
};
use std::fmt;

const HALF: ScalarType = ScalarType::Float(FloatFormat::F16);
const BRAIN: ScalarType = ScalarType::Float(FloatFormat::Bf16);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Usage {
    pub op: Op,
    pub variant: Variant,
    /// The type that it works on, or that it converts to.
    pub ty: ScalarType,
}

/// What tells the uses of one operation apart, besides that type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Variant {
    Plain,
    /// A reduction, or one of the scans.
    Group(GroupOperation),
    /// The type that is converted, or whose products or bits are summed.
    From(ScalarType),
}

impl Usage {
    /// `None` if the value is no operation.
    pub fn of(module: &Module, value: ValueId) -> Option<Self> {
        let inst = module[value].inst()?;
        let (op, row) = (inst.op, inst.op.row());
        let component = |value: ValueId| {
            let ty = module[value].ty;
            module.types.component(module.types.pointee(ty).unwrap_or(ty))
        };
        let skipped_scope = usize::from(row.family == Family::Subgroup && inst.args.len() > 1);
        let operand = inst.args.iter().skip(skipped_scope).find_map(|&arg| component(arg));
        let result = component(value);
        if has_source(op) {
            let (from, ty) = converted_types(inst, operand, result)?;
            return Some(Self { op, variant: Variant::From(from), ty });
        }
        let ty = match row.signature {
            _ if is_typeless(op) => ScalarType::U32,
            _ if op == Op::ImageWrite => component(inst.args[2])?,
            Signature::Compare(_) | Signature::Classify => operand?,
            _ if row.family == Family::Subgroup || op == Op::ClIlogb => operand?,
            _ => result.or(operand).unwrap_or(ScalarType::U32),
        };
        let operation = inst.literals.first().filter(|_| has_group_operation(op));
        let operation = operation.and_then(|&word| GroupOperation::from_u32(word));
        Some(Self { op, variant: operation.map_or(Variant::Plain, Variant::Group), ty })
    }

    pub fn source(self) -> Option<ScalarType> {
        match self.variant {
            Variant::From(from) => Some(from),
            _ => None,
        }
    }

    /// Its type, and its source's if that is another.
    pub fn types(self) -> impl Iterator<Item = ScalarType> {
        self.source().filter(|&from| from != self.ty).into_iter().chain([self.ty])
    }

    pub fn signless(self) -> Self {
        let variant = self.source().map_or(self.variant, |from| Variant::From(signless(from)));
        Self { op: self.op, variant, ty: signless(self.ty) }
    }

    /// Its name among the uses of its operation: `i32`, `f64:f16` or `ExclusiveScan i32`.
    pub fn key(self) -> String {
        match self.variant {
            Variant::Plain => self.ty.to_string(),
            Variant::Group(operation) => format!("{operation:?} {}", self.ty),
            Variant::From(from) => format!("{from}:{}", self.ty),
        }
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match is_typeless(self.op) {
            true => write!(f, "{}", self.op),
            false => write!(f, "{} {}", self.op, self.key()),
        }
    }
}

/// The opcode and not the type decides how an integer is read, so one type stands for each width.
pub fn signless(ty: ScalarType) -> ScalarType {
    match ty {
        ScalarType::Int { bits, .. } => ScalarType::signed(bits),
        other => other,
    }
}

/// Whether the type of its operand is chosen apart from that of its result.
pub fn has_source(op: Op) -> bool {
    op.row().family == Family::Conversion || op == Op::BitCount || is_integer_dot(op)
}

pub fn is_integer_dot(op: Op) -> bool {
    use Op::*;
    matches!(op, SDot | UDot | SUDot | SDotAccSat | UDotAccSat | SUDotAccSat)
}

pub fn has_group_operation(op: Op) -> bool {
    matches!(op.row().signature, Signature::Scan(_)) || op == Op::GroupNonUniformBallotBitCount
}

/// Whether it works on no number, or on whole aggregates. It counts under 32-bit integers.
pub fn is_typeless(op: Op) -> bool {
    use Op::*;
    match op.row().family {
        Family::Barrier => true,
        Family::Memory => !matches!(
            op,
            Load | Store
                | AccessChain
                | InBoundsAccessChain
                | PtrAccessChain
                | InBoundsPtrAccessChain
                | ClVloadn
                | ClVstoren
        ),
        _ => matches!(
            op,
            CopyLogical
                | SampledImage
                | Image
                | ImageQuerySize
                | ImageQuerySizeLod
                | ImageQueryLevels
                | GroupNonUniformElect
                | CooperativeMatrixLengthKHR
                | AtomicFlagTestAndSet
                | AtomicFlagClear
        ),
    }
}

/// A narrow value that travels in a word or behind a pointer goes by its own type.
fn converted_types(
    inst: &Inst,
    operand: Option<ScalarType>,
    result: Option<ScalarType>,
) -> Option<(ScalarType, ScalarType)> {
    use Op::*;
    Some(match inst.op {
        ClVloadHalf | ClVloadHalfn | ClVloadaHalfn | GlslUnpackHalf2x16 => (HALF, result?),
        ClVstoreHalf | ClVstoreHalfR | ClVstoreHalfn | ClVstoreHalfnR | ClVstoreaHalfn
        | ClVstoreaHalfnR | GlslPackHalf2x16 => (operand?, HALF),
        ConvertFToBF16INTEL => (operand?, BRAIN),
        ConvertBF16ToFINTEL => (BRAIN, result?),
        op if is_integer_dot(op) && !inst.literals.is_empty() => (ScalarType::unsigned(8), result?),
        // A cast between pointers may have an aggregate on either side.
        _ => (operand.or(result)?, result.or(operand)?),
    })
}
