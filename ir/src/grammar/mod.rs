//! The grammar of SPIR-V: which operands follow an opcode, and what they are called.

pub(crate) mod debug_names;
pub(crate) mod enumerants;

pub(crate) use rspirv::grammar::OperandKind;

use rspirv::grammar::{
    self as tables, ExtInstOp, ExtendedInstruction, InstructionTable, LogicalOperand,
    OperandQuantifier,
};
use smallvec::SmallVec;
use std::{collections::HashMap, sync::LazyLock};

pub(crate) type Core = &'static tables::Instruction<'static>;
pub(crate) type Extended = &'static ExtendedInstruction<'static>;

/// Older spellings that assemblers still take, by the suffix that they carried.
const PROMOTED_SUFFIXES: [&str; 3] = ["KHR", "EXT", "GOOGLE"];

pub(crate) fn by_opcode(opcode: u32) -> Option<Core> {
    static BY_OPCODE: LazyLock<Vec<Option<Core>>> = LazyLock::new(|| {
        let last = tables::INSTRUCTION_TABLE.iter().map(|row| row.opcode as usize).max();
        let mut rows = vec![None; last.unwrap_or(0) + 1];
        tables::INSTRUCTION_TABLE.iter().for_each(|row| rows[row.opcode as usize] = Some(row));
        rows
    });
    BY_OPCODE.get(opcode as usize).copied().flatten()
}

pub(crate) fn of(opcode: spirv::Op) -> Core {
    by_opcode(opcode as u32).expect("the table has a row for each opcode")
}

/// `name` is without `Op`.
pub(crate) fn by_name(name: &str) -> Option<Core> {
    static BY_NAME: LazyLock<HashMap<&str, Core>> =
        LazyLock::new(|| tables::INSTRUCTION_TABLE.iter().map(|row| (row.opname, row)).collect());
    let promoted = PROMOTED_SUFFIXES.iter().filter_map(|suffix| name.strip_suffix(suffix));
    std::iter::once(name).chain(promoted).find_map(|name| BY_NAME.get(name).copied())
}

/// An extended instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Set {
    Glsl,
    OpenCl,
    TrinaryMinMax,
    ShaderDebugInfo,
    OpenClDebugInfo,
    DebugInfo,
    DebugPrintf,
    OtherNonSemantic,
    Unknown,
}

impl Set {
    pub const GLSL_NAME: &str = "GLSL.std.450";
    pub const OPENCL_NAME: &str = "OpenCL.std";
    pub const TRINARY_NAME: &str = "SPV_AMD_shader_trinary_minmax";

    pub fn named(name: &str) -> Self {
        match name {
            Self::GLSL_NAME => Self::Glsl,
            Self::OPENCL_NAME => Self::OpenCl,
            Self::TRINARY_NAME => Self::TrinaryMinMax,
            // Later versions only add instructions, and operands at the end.
            _ if name.starts_with("NonSemantic.Shader.DebugInfo.") => Self::ShaderDebugInfo,
            "OpenCL.DebugInfo.100" => Self::OpenClDebugInfo,
            "DebugInfo" => Self::DebugInfo,
            "NonSemantic.DebugPrintf" => Self::DebugPrintf,
            _ if name.starts_with("NonSemantic.") => Self::OtherNonSemantic,
            _ => Self::Unknown,
        }
    }

    /// Whether its instructions can be dropped without changing what the module does.
    pub fn is_inert(self) -> bool {
        !matches!(self, Self::Glsl | Self::OpenCl | Self::TrinaryMinMax | Self::Unknown)
    }

    fn table(self) -> Option<&'static InstructionTable<ExtInstOp>> {
        Some(match self {
            Self::Glsl => &tables::GLSL_STD_450_INSTRUCTION_TABLE,
            Self::OpenCl => &tables::OPENCL_STD_100_INSTRUCTION_TABLE,
            Self::TrinaryMinMax => &tables::SPV_AMD_SHADER_TRINARY_MINMAX_INSTRUCTION_TABLE,
            Self::ShaderDebugInfo => &tables::NONSEMANTIC_SHADER_DEBUGINFO_100_INSTRUCTION_TABLE,
            Self::OpenClDebugInfo => &tables::OPENCL_DEBUGINFO_100_INSTRUCTION_TABLE,
            Self::DebugInfo => &tables::DEBUGINFO_INSTRUCTION_TABLE,
            Self::DebugPrintf => &tables::NONSEMANTIC_DEBUGPRINTF_INSTRUCTION_TABLE,
            Self::OtherNonSemantic | Self::Unknown => return None,
        })
    }

    pub fn by_number(self, number: u32) -> Option<Extended> {
        self.table()?.lookup_opcode(number)
    }

    /// The number of the instruction that assembly spells so.
    pub fn number_of(self, name: &str) -> Option<u32> {
        let find = |table: &InstructionTable<ExtInstOp>| {
            table.iter().find(|row| row.opname == name).map(|row| row.opcode.into())
        };
        self.table().and_then(find).or_else(|| match self {
            Self::ShaderDebugInfo => debug_names::later_instruction(name),
            Self::OtherNonSemantic => [
                &tables::NONSEMANTIC_CLSPVREFLECTION_INSTRUCTION_TABLE,
                &tables::NONSEMANTIC_DEBUGBREAK_INSTRUCTION_TABLE,
                &tables::NONSEMANTIC_VKSPREFLECTION_INSTRUCTION_TABLE,
            ]
            .into_iter()
            .find_map(find),
            _ => None,
        })
    }
}

pub(crate) fn is_id(kind: OperandKind) -> bool {
    matches!(
        kind,
        OperandKind::IdResultType
            | OperandKind::IdResult
            | OperandKind::IdRef
            | OperandKind::IdScope
            | OperandKind::IdMemorySemantics
    )
}

/// The operands that an instruction has yet to give. Some bring others, so the list grows as it is read.
#[derive(Default)]
pub(crate) struct Expected {
    /// The next operand is last.
    stack: SmallVec<[(OperandKind, OperandQuantifier); 8]>,
}

impl Expected {
    pub fn new(operands: &[LogicalOperand]) -> Self {
        let mut expected = Self::default();
        expected.push(operands);
        expected
    }

    /// The operands of an operation of the IR, without its result and result type.
    pub fn of(op: crate::Op) -> Self {
        let extended = |set: Set, number| set.by_number(number).map_or(&[][..], |row| row.operands);
        Self::new(after_result(match op.row().encoding {
            crate::Encoding::Core(opcode) => of(opcode).operands,
            crate::Encoding::Glsl(number) => extended(Set::Glsl, number as u32),
            crate::Encoding::OpenCl(number) => extended(Set::OpenCl, number as u32),
        }))
    }

    fn push(&mut self, operands: &[LogicalOperand]) {
        self.stack.extend(operands.iter().rev().map(|operand| (operand.kind, operand.quantifier)));
    }

    /// The kind of the next operand, skipping optional ones for which nothing is `available`.
    /// The error is the kind of a required operand that is missing.
    pub fn next(
        &mut self,
        available: impl Fn(OperandKind) -> bool,
    ) -> Result<Option<OperandKind>, OperandKind> {
        while let Some((kind, quantifier)) = self.stack.pop() {
            match (available(kind), quantifier) {
                (false, OperandQuantifier::One) => return Err(kind),
                (false, _) => continue,
                (true, OperandQuantifier::ZeroOrMore) => self.stack.push((kind, quantifier)),
                (true, _) => {}
            }
            let (first, second) = match kind {
                OperandKind::PairLiteralIntegerIdRef => {
                    (OperandKind::LiteralContextDependentNumber, OperandKind::IdRef)
                }
                OperandKind::PairIdRefLiteralInteger => {
                    (OperandKind::IdRef, OperandKind::LiteralInteger)
                }
                OperandKind::PairIdRefIdRef => (OperandKind::IdRef, OperandKind::IdRef),
                _ => return Ok(Some(kind)),
            };
            self.stack.push((second, OperandQuantifier::One));
            return Ok(Some(first));
        }
        Ok(None)
    }

    /// Expects the parameters of an enumerant, or of each bit of a mask from the lowest up.
    pub fn follow(&mut self, kind: OperandKind, word: u32) {
        let mut push_parameters = |word| {
            if let Some(operand) = enumerants::operand(kind, word) {
                self.push(&operand.additional_operands());
            }
        };
        if enumerants::is_mask(kind) {
            (0..u32::BITS)
                .rev()
                .map(|bit| word & 1 << bit)
                .filter(|&bit| bit != 0)
                .for_each(push_parameters);
        } else {
            push_parameters(word);
        }
    }

    /// Expects the operands of the instruction that `OpSpecConstantOp` names.
    pub fn follow_core(&mut self, instruction: Core) {
        self.push(after_result(instruction.operands));
    }

    /// Expects the operands of an extended instruction in place of any number of ids.
    pub fn follow_extended(&mut self, set: Set, number: u32) {
        let all_ids = matches!(set, Set::ShaderDebugInfo | Set::DebugPrintf);
        if let Some(instruction) = set.by_number(number).filter(|_| !all_ids) {
            *self = Self::new(instruction.operands);
        }
    }
}

fn after_result(operands: &[LogicalOperand]) -> &[LogicalOperand] {
    let is_result = |operand: &&LogicalOperand| {
        matches!(operand.kind, OperandKind::IdResultType | OperandKind::IdResult)
    };
    &operands[operands.iter().take_while(is_result).count()..]
}

pub(crate) fn has_result(instruction: Core) -> bool {
    instruction.operands.iter().take(2).any(|operand| operand.kind == OperandKind::IdResult)
}
