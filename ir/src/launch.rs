//! Everything that one dispatch needs besides the module and the buffers' bytes.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Launch {
    pub entry: String,
    /// Counts workgroups, not invocations.
    pub groups: [u32; 3],
    /// The workgroup size of a kernel that declares none.
    pub local: Option<[u32; 3]>,
    /// Bits by `SpecId`. The module gives each its width.
    pub specializations: BTreeMap<u32, u64>,
    /// Vulkan only.
    pub descriptors: Vec<Descriptor>,
    /// Vulkan only: the index of the buffer whose bytes are pushed.
    pub push_constants: Option<usize>,
    /// OpenCL only, in the order of the kernel's parameters.
    pub arguments: Vec<Argument>,
    /// Vulkan only. A kernel asks for a size with an execution mode.
    pub subgroups: SubgroupRequest,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Descriptor {
    pub set: u32,
    pub binding: u32,
    /// The place in a descriptor array, or 0.
    pub element: u32,
    pub kind: DescriptorKind,
    /// An index into the run's buffers. One buffer may be bound several times.
    pub buffer: usize,
    pub offset: u64,
    /// `None` reaches to the end of the buffer.
    pub range: Option<u64>,
    /// Makes the descriptor a dynamic one, and is added to `offset`.
    pub dynamic_offset: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DescriptorKind {
    Storage,
    Uniform,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Argument {
    /// A pointer to the buffer with this index.
    Buffer(usize),
    /// The bytes of the buffer with this index, passed by value.
    Value(usize),
    /// A pointer to this many bytes of local memory.
    Local(u64),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SubgroupRequest {
    pub size: Option<SubgroupSize>,
    pub full: bool,
    pub varying: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum SubgroupSize {
    Exactly(u32),
    Smallest,
    Largest,
}

impl Launch {
    pub fn new(entry: impl Into<String>, groups: [u32; 3]) -> Self {
        Self {
            entry: entry.into(),
            groups,
            local: None,
            specializations: BTreeMap::new(),
            descriptors: Vec::new(),
            push_constants: None,
            arguments: Vec::new(),
            subgroups: SubgroupRequest::default(),
        }
    }
}

impl Descriptor {
    /// A whole buffer, bound for storage in set 0.
    pub fn storage(binding: u32, buffer: usize) -> Self {
        Self {
            set: 0,
            binding,
            element: 0,
            kind: DescriptorKind::Storage,
            buffer,
            offset: 0,
            range: None,
            dynamic_offset: None,
        }
    }
}
