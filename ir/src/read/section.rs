//! The logical layout of a module (SPIR-V 2.4).

use crate::{
    binary::Instruction,
    grammar::{self, Set},
};
use spirv::Op;
use std::fmt;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Section {
    Capabilities,
    Extensions,
    Imports,
    MemoryModel,
    EntryPoints,
    Modes,
    Sources,
    Names,
    Processes,
    Decorations,
    Globals,
    Functions,
}

impl Section {
    pub fn of(instruction: &Instruction, current: Self) -> Self {
        let either = current.max(Self::Globals);
        match instruction.opcode {
            Op::Capability => Self::Capabilities,
            Op::Extension => Self::Extensions,
            Op::ExtInstImport => Self::Imports,
            Op::MemoryModel => Self::MemoryModel,
            Op::EntryPoint => Self::EntryPoints,
            Op::ExecutionMode | Op::ExecutionModeId => Self::Modes,
            Op::String | Op::Source | Op::SourceContinued | Op::SourceExtension => Self::Sources,
            Op::Name | Op::MemberName => Self::Names,
            Op::ModuleProcessed => Self::Processes,
            Op::Decorate
            | Op::DecorateId
            | Op::DecorateString
            | Op::MemberDecorate
            | Op::MemberDecorateString
            | Op::DecorationGroup
            | Op::GroupDecorate
            | Op::GroupMemberDecorate => Self::Decorations,
            Op::Function => Self::Functions,
            _ if instruction.set.is_some_and(Set::is_inert) => either,
            opcode if is_declaration(opcode) => Self::Globals,
            // Whatever else is out of place is refused where it is read.
            _ => either,
        }
    }
}

fn is_declaration(opcode: Op) -> bool {
    ["Type", "Constant", "SpecConstant"]
        .iter()
        .any(|prefix| grammar::of(opcode).opname.starts_with(prefix))
}

impl fmt::Display for Section {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Capabilities => "the capabilities",
            Self::Extensions => "the extensions",
            Self::Imports => "the imported instruction sets",
            Self::MemoryModel => "the memory model",
            Self::EntryPoints => "the entry points",
            Self::Modes => "the execution modes",
            Self::Sources => "the strings and sources",
            Self::Names => "the names",
            Self::Processes => "OpModuleProcessed",
            Self::Decorations => "the decorations",
            Self::Globals => "the types, constants and global variables",
            Self::Functions => "the functions",
        })
    }
}
