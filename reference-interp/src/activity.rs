//! What a dispatch did, whether or not it came to its end.

use assay_ir::{BlockId, FunctionId};

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Activity {
    /// The fuel spent.
    pub executed: u64,
    /// How often each block was entered, for those that were.
    pub entries: Vec<((FunctionId, BlockId), u64)>,
    /// For each buffer, the end of the furthest access, even one that was out of bounds.
    pub extents: Vec<u64>,
    pub workgroup_size: [u32; 3],
    /// After specialization, and with room for the widest alignment.
    pub workgroup_bytes: u64,
}
