//! What orders the accesses of different invocations, and what follows for races and atomics.
//!
//! The model is happens-before (Vulkan, "Memory Model"; OpenCL API, "Memory Ordering Rules"), kept
//! as vector clocks for each kind of memory. It does not know the scope of an acquiring fence, and
//! takes availability and visibility operations to cover the whole module if it has any.

mod clock;
mod explain;
mod history;
mod races;
mod search;

pub use clock::{Clock, Joiner, View};
pub use explain::{Refusal, explain};
pub use history::{Event, History};
pub use races::{Access, AccessKind, AtomicShape, Conflict, Shadow};

use assay_ir::spirv::MemorySemantics;

/// A scope. Every scope beyond the workgroup takes in the whole dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Invocation,
    Subgroup,
    Workgroup,
    Device,
}

/// The kinds of memory that semantics can order apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Buffer,
    Workgroup,
    Image,
}

impl Class {
    pub const COUNT: usize = 3;
}

#[derive(Clone, Copy, Debug)]
pub struct Semantics {
    pub reach: Reach,
    pub acquires: bool,
    pub releases: bool,
    /// By `Class`.
    pub classes: [bool; Class::COUNT],
}

impl Semantics {
    pub fn new(reach: Reach, mask: MemorySemantics) -> Self {
        let both = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::SEQUENTIALLY_CONSISTENT;
        let buffers = MemorySemantics::UNIFORM_MEMORY | MemorySemantics::CROSS_WORKGROUP_MEMORY;
        Self {
            reach,
            acquires: mask.intersects(both | MemorySemantics::ACQUIRE),
            releases: mask.intersects(both | MemorySemantics::RELEASE),
            classes: [
                mask.intersects(buffers),
                mask.contains(MemorySemantics::WORKGROUP_MEMORY),
                mask.contains(MemorySemantics::IMAGE_MEMORY),
            ],
        }
    }

    pub fn orders(self) -> bool {
        self.acquires || self.releases
    }
}
