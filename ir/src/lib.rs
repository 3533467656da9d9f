//! The IR of spirv-assay, its checker, and SPIR-V binary and text in both directions.

mod arena;
mod decoration;
mod features;
mod function;
mod launch;
mod module;
mod op;
mod types;
mod value;

pub use arena::{Arena, Handle};
pub use decoration::{Decoration, Decorations};
pub use features::{
    AtomicKind, AtomicMemory, Construct, Environment, Feature, Features, Limits, MatrixShape,
    Subgroups, Version,
};
pub use function::{Block, BlockId, Function, FunctionId, Merge, Terminator};
pub use launch::{Argument, Descriptor, DescriptorKind, Launch, SubgroupRequest, SubgroupSize};
pub use module::{EntryPoint, ExecutionMode, LocalSize, Module};
pub use op::{Class, Effect, Encoding, Family, Hazard, Legal, Op, Row, Signature};
pub use spirv;
pub use types::{FloatFormat, Length, Member, ScalarType, Type, TypeId, Types};
pub use value::{Def, Inst, Operands, Origin, SourceLine, Value, ValueId};
