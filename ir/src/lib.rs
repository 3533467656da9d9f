//! The IR of spirv-assay, its checker, and SPIR-V binary and text in both directions.

mod arena;
pub mod binary;
mod build;
pub mod cfg;
mod check;
mod decoration;
mod draw;
mod error;
mod features;
mod function;
mod grammar;
mod image;
pub mod layout;
mod module;
mod op;
mod reach;
mod read;
mod requirements;
mod run;
mod strings;
pub mod text;
mod types;
mod value;
mod write;

pub use arena::{Arena, Handle};
pub use build::{Build, BuildImages, Builder, Cursor};
pub use decoration::{Decoration, Decorations};
pub use draw::{
    Attribute, ColourAttachment, Compare, DepthAttachment, Draw, Indices, Primitives, Provoking,
    Topology, Vertices, Viewport,
};
pub use error::{Error, Place};
pub use features::{
    Assumption, AtomicKind, AtomicMemory, Construct, Environment, Feature, Features, Limits,
    MatrixShape, Subgroups, Version,
};
pub use function::{Block, BlockId, Function, FunctionId, Merge, Terminator};
pub use image::{
    AddressMode, Border, Channel, Filter, Image, ImageBinding, ImageDescriptor, ImageDim,
    ImageSupport, ImageType, ImageUse, Numeric, Sampler, TexelAccess, TexelFormat,
};
pub use module::{EntryPoint, ExecutionMode, LocalSize, Module, PipelineStage};
pub use op::{Class, Effect, Encoding, Family, Hazard, Legal, Op, Row, Signature};
pub use read::{Checked, read, trimmed_for, without_idle_layouts, without_unused};
pub use requirements::storage_capability;
pub use run::{
    Argument, Bindings, Descriptor, DescriptorArrays, DescriptorKind, DeviceAddress, Dispatch,
    Pipeline, Region, Resources, Run, Stage, SubgroupRequest, SubgroupSize, Work,
};
pub use spirv;
pub use types::{FloatFormat, Length, Member, ScalarType, Type, TypeId, Types};
pub use value::{Def, Inst, Operands, Origin, SourceLine, Value, ValueId};
pub use write::write;
