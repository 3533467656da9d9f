//! The form that the back end emits and the executor runs: scalar instructions on whole subgroups.

use crate::{alu::Alu, device::Geometry};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Register {
    /// One value for the whole subgroup.
    Uniform(u32),
    /// One value for each lane.
    Vector(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Constant(u64),
    Register(Register),
}

impl Operand {
    pub const ZERO: Self = Self::Constant(0);
    pub const ONE: Self = Self::Constant(1);

    pub fn is_vector(self) -> bool {
        matches!(self, Self::Register(Register::Vector(_)))
    }

    pub fn register(self) -> Option<Register> {
        match self {
            Self::Register(register) => Some(register),
            Self::Constant(_) => None,
        }
    }

    pub fn constant(self) -> Option<u64> {
        match self {
            Self::Constant(bits) => Some(bits),
            Self::Register(_) => None,
        }
    }
}

/// An instruction with a uniform result runs once, and reads vectors at the first active lane.
#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub action: Action,
    pub result: Option<Register>,
    pub operands: [Operand; 3],
}

#[derive(Clone, Copy, Debug)]
pub enum Action {
    Alu(Alu),
    System(SystemValue),
    /// Operands: an address.
    Load(Field),
    /// Operands: an address and a value.
    Store(Field),
    /// Operands: the target, the source and a count of bytes.
    CopyBytes,
    /// The bytes from an address to the end of its region.
    BytesLeft,
    /// Operands: an address, a value and a comparator. Gives what the memory held before.
    Atomic {
        update: Update,
        bytes: u8,
        first_lane_only: bool,
    },
    /// Combines 8-byte slots. Operands: the address of the first, their count, and what none give.
    Gather(Alu),
    /// A bit for each active lane where the operand is true.
    Ballot,
    /// Operands: a value, the lane to take it from, and the mask of its width. A lane that is not
    /// active gives rubbish.
    Shuffle,
    /// Operands: a value, and what no values give.
    Scan(Alu, Span),
    /// Operands: a handle, and what the request says.
    Texture(Texture),
    /// Operands: a handle, the address of a texel, and the value of this component.
    StoreTexel {
        component: usize,
    },
    /// Adds the operand to the lane's next `Print`. A float goes in as an f64.
    PrintArgument(Option<assay_ir::FloatFormat>),
    /// Stores the operand, which is an index into the program's strings, with the lane's arguments.
    Print,
    /// Makes the subgroup's stores visible to others.
    Fence,
    /// Waits for the rest of the workgroup.
    Wait,
    /// Makes the active lanes helpers, which change no memory but their own.
    Demote,
}

/// A request to the texture unit. Two words share an operand with the first in the low half.
#[derive(Clone, Copy, Debug)]
pub enum Texture {
    /// The texels along an axis, at a level.
    Side {
        axis: usize,
    },
    Layers,
    Levels,
    /// The level that the sampler takes for a float.
    Level,
    /// The layer nearest to a float.
    Layer,
    /// From a level and an offset, and a float: the sampler's texel along an axis, or -1 in the
    /// border. A gather starts half a texel earlier.
    Coordinate {
        axis: usize,
        is_gather: bool,
    },
    /// From x and y, and from z or the slice and the level. It is null outside the image. Narrow
    /// coordinates are signed, and have 16 bits.
    Address {
        is_narrow: bool,
    },
    /// From an address. A narrow result has 16 bits, and is truncated or rounded toward zero.
    Read {
        component: usize,
        has_border: bool,
        is_narrow: bool,
    },
}

/// An image or a sampler. A handle is the index of an image, below that of a sampler.
#[derive(Clone, Copy, Debug)]
pub struct TextureDescriptor {
    pub bound: assay_ir::ImageBinding,
    /// The address of the first texel.
    pub start: u64,
}

impl TextureDescriptor {
    /// What lies between the handles of two descriptors in a row.
    pub const HANDLE_STEP: u64 = 1 << 32 | 1;
}

/// A scalar at a fixed distance from an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub offset: u64,
    pub bytes: u8,
}

#[derive(Clone, Copy, Debug)]
pub enum SystemValue {
    Lane,
    Subgroup,
    Workgroup { axis: usize },
    Helper,
}

#[derive(Clone, Copy, Debug)]
pub enum Update {
    Keep,
    Replace,
    ReplaceIfEqual,
    Combine(Alu),
}

/// The lanes that a scan combines for each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Span {
    Cluster(u32),
    Inclusive,
    Exclusive,
}

impl Span {
    pub const ALL: Self = Self::Cluster(u32::BITS);
}

/// Of the blocks that lanes wait at, the first in the program runs next. So their order says where
/// lanes reconverge.
#[derive(Clone, Debug)]
pub struct Block {
    pub code: Vec<Instruction>,
    pub exit: Exit,
}

/// A lane takes the first case that equals its selector, or else `otherwise`, or else it ends.
#[derive(Clone, Debug)]
pub struct Exit {
    pub selector: Operand,
    pub cases: Vec<(u64, Edge)>,
    pub otherwise: Option<Edge>,
}

impl Exit {
    pub fn always(edge: Option<Edge>) -> Self {
        Self { selector: Operand::ZERO, cases: Vec::new(), otherwise: edge }
    }

    #[inline]
    pub fn edge_for(&self, selector: u64) -> Option<&Edge> {
        let case = self.cases.iter().find(|(case, _)| *case == selector);
        case.map(|(_, edge)| edge).or(self.otherwise.as_ref())
    }

    pub fn edges_mut(&mut self) -> impl Iterator<Item = &mut Edge> {
        self.cases.iter_mut().map(|(_, edge)| edge).chain(&mut self.otherwise)
    }
}

#[derive(Clone, Debug)]
pub struct Edge {
    pub target: usize,
    /// What the target's phis become: copies, made in order by the lanes that take the edge.
    pub copies: Vec<(Register, Operand)>,
}

/// An address is the number of a region above this many bits of offset. Region 0 is null.
pub const OFFSET_BITS: u32 = 40;

/// The regions that every program has. Those of `Program::bindings` come after them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Segment {
    /// `Workgroup` variables.
    Shared = 1,
    /// Each invocation's own variables, one invocation after another.
    Scratch,
    /// Where lanes hand each other the operands of collectives and matrix products.
    Exchange,
    /// The program-scope variables of a kernel.
    Globals,
    /// In a draw, a record for each item of the launch.
    Inputs,
    Outputs,
}

impl Segment {
    pub fn address(self, offset: u64) -> u64 {
        ((self as u64) << OFFSET_BITS).wrapping_add(offset)
    }
}

/// Some bytes of one of the run's buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Binding {
    pub buffer: usize,
    pub offset: u64,
    pub length: u64,
}

impl Binding {
    pub const FIRST_REGION: u64 = Segment::Outputs as u64 + 1;

    pub fn whole(buffer: usize) -> Self {
        Self { buffer, offset: 0, length: u64::MAX }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct RegisterCounts {
    pub uniform: u32,
    pub vector: u32,
}

/// The bytes of each segment that one workgroup needs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Footprint {
    pub shared: u64,
    pub scratch: u64,
    pub exchange: u64,
}

/// A module compiled for one launch.
#[derive(Clone, Debug)]
pub struct Program {
    pub(crate) blocks: Vec<Block>,
    pub(crate) registers: RegisterCounts,
    pub(crate) geometry: Geometry,
    pub(crate) footprint: Footprint,
    pub(crate) globals: Vec<u8>,
    pub(crate) bindings: Vec<Binding>,
    pub(crate) textures: Vec<TextureDescriptor>,
    /// The formats of `printf`, and the literals that they take.
    pub(crate) strings: Vec<Vec<u8>>,
    /// The run's device addresses, each with the bytes that hold it.
    pub(crate) addresses: Vec<(assay_ir::Region, u64)>,
}
