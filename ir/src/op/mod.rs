//! Operations: every instruction of a function body except calls, phis, variables and terminators.

mod signs;
mod table;

pub use table::Op;

use crate::{Environment, Version, grammar};
use spirv::{Capability, GlslStd450Op, OpenclStd100Op};

/// How an operation is spelled in a binary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Encoding {
    Core(spirv::Op),
    Glsl(GlslStd450Op),
    OpenCl(OpenclStd100Op),
}

/// The kind of scalar that an operand is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Bool,
    Int,
    Float,
}

/// The operand and result types. Vectors are allowed wherever a scalar is, at one length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signature {
    /// This many operands and the result, all of one width.
    Same(Class, u8),
    /// Two operands of one width to a Boolean.
    Compare(Class),
    /// A float to a Boolean.
    Classify,
    /// An integer, and a count with a width of its own.
    Shift,
    /// From the first class to the second, at any widths.
    Convert(Class, Class),
    /// Two integers to a struct of two.
    Extended,
    /// A float and an integer to a float.
    FloatAndInt,
    /// This many vectors to one scalar.
    Fold(Class, u8),
    /// A vector of this many f32 to one 32-bit integer.
    Pack(u8),
    /// One 32-bit integer to a vector of this many f32.
    Unpack(u8),
    /// A scope, a value and perhaps a cluster size. The literal is the group operation.
    Scan(Class),
    /// A shape that few operations share, which each reader of the table spells out.
    Own,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Family {
    Integer,
    Logic,
    Floating,
    Conversion,
    Composite,
    Memory,
    Atomic,
    Barrier,
    Subgroup,
    Derivative,
    Matrix,
    Image,
    /// What drives a graphics stage, such as a discard.
    Stage,
}

/// What an operation depends on or changes, besides its operands and result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Pure,
    /// Depends on which other invocations run it.
    Convergent,
    Reads,
    /// Must run even if its result is unused.
    Writes,
}

/// The operands for which an operation is undefined, as behaviour or as a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hazard {
    ZeroDivisor,
    /// A zero divisor, or the minimum divided by -1.
    SignedDivision,
    ShiftCount,
    BitRange,
    ClampOrder,
    Fits24Bits,
    /// NaN, or a value that the integer type cannot hold.
    FloatRange,
    Index,
}

/// The environments that accept an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Legal {
    Both,
    Vulkan,
    OpenCl,
}

/// The widths of the components that an operation gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Widths {
    AnyWidth,
    Only32,
    UpTo32,
}

#[derive(Clone, Copy, Debug)]
pub struct Row {
    /// As the specification spells it, without `Op` or the name of the instruction set.
    pub name: &'static str,
    pub encoding: Encoding,
    pub signature: Signature,
    pub family: Family,
    pub legal: Legal,
    pub effect: Effect,
    pub hazard: Option<Hazard>,
    pub commutative: bool,
    widths: Widths,
    /// The fewest and the most components of its result.
    counts: (u32, u32),
    /// The first version of SPIR-V that has it, unless a capability decides that.
    pub first_version: Version,
    /// The first version that no longer has it.
    pub end_version: Option<Version>,
    /// What the types of its operands always need, which the grammar does not list.
    pub operand_capability: Option<Capability>,
}

impl Row {
    pub fn takes_width(&self, bits: u32) -> bool {
        match self.widths {
            Widths::AnyWidth => true,
            Widths::Only32 => bits == 32,
            Widths::UpTo32 => bits <= 32,
        }
    }

    pub fn takes_count(&self, count: u32) -> bool {
        (self.counts.0..=self.counts.1).contains(&count)
    }

    const fn widths(mut self, widths: Widths) -> Self {
        self.widths = widths;
        self
    }

    const fn counts(mut self, fewest: u32, most: u32) -> Self {
        self.counts = (fewest, most);
        self
    }

    const fn since(mut self, minor: u8) -> Self {
        self.first_version = Version::v1(minor);
        self
    }

    const fn before(mut self, minor: u8) -> Self {
        self.end_version = Some(Version::v1(minor));
        self
    }

    const fn needs(mut self, capability: Capability) -> Self {
        self.operand_capability = Some(capability);
        self
    }

    const fn commutative(mut self) -> Self {
        self.commutative = true;
        self
    }

    const fn effect(mut self, effect: Effect) -> Self {
        self.effect = effect;
        self
    }

    const fn hazard(mut self, hazard: Hazard) -> Self {
        self.hazard = Some(hazard);
        self
    }
}

impl Op {
    /// The capabilities of which a module that has the operation must declare one. An atomic's go
    /// by its type, and a clustered reduction has its own.
    pub fn capabilities(self) -> &'static [Capability] {
        let row = self.row();
        let Encoding::Core(opcode) = row.encoding else { return &[] };
        match grammar::of(opcode).capabilities {
            _ if row.family == Family::Atomic => &[],
            any if any.contains(&Capability::GroupNonUniformArithmetic) => {
                &[Capability::GroupNonUniformArithmetic]
            }
            any => any,
        }
    }

    /// Whether the invocation ends with it. To SPIR-V it is a terminator. Here it is the last
    /// instruction of a block whose terminator is unreachable.
    pub fn ends_invocation(self) -> bool {
        matches!(self, Self::Kill | Self::TerminateInvocation | Self::EmitMeshTasksEXT)
    }

    /// Whether only a graphics stage can have it.
    pub fn is_for_graphics(self) -> bool {
        self as usize >= Self::ALL.len() && self.row().legal != Legal::OpenCl
    }

    /// Whether it takes a sampled image and coordinates that are floats.
    pub fn samples(self) -> bool {
        matches!(
            self,
            Self::ImageSampleExplicitLod | Self::ImageSampleImplicitLod | Self::ImageGather
        )
    }

    pub fn is_legal_in(self, environment: Environment) -> bool {
        match self.row().legal {
            Legal::Both => true,
            Legal::Vulkan => environment == Environment::Vulkan,
            Legal::OpenCl => environment == Environment::OpenCl,
        }
    }
}

impl std::fmt::Display for Op {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let set = match self.row().encoding {
            Encoding::Core(_) => "Op",
            Encoding::Glsl(_) => "GLSL.std.450 ",
            Encoding::OpenCl(_) => "OpenCL.std ",
        };
        write!(f, "{set}{}", self.row().name)
    }
}

macro_rules! operations {
    (@code Core $code:ident) => { spirv::Op::$code };
    (@code Glsl $code:ident) => { spirv::GlslStd450Op::$code };
    (@code OpenCl $code:ident) => { spirv::OpenclStd100Op::$code };
    ($($name:ident: $set:ident($code:ident), $signature:expr, $family:expr, $legal:expr
        $(, $property:ident($($argument:expr),*))*;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[non_exhaustive]
        pub enum Op { $($name),* }

        static ROWS: &[Row] = &[$(Row {
            name: stringify!($code),
            encoding: Encoding::$set(operations!(@code $set $code)),
            signature: $signature,
            family: $family,
            legal: $legal,
            effect: Pure,
            hazard: None,
            commutative: false,
            widths: AnyWidth,
            counts: (1, u32::MAX),
            first_version: crate::Version::v1(0),
            end_version: None,
            operand_capability: None,
        }$(.$property($($argument),*))*),*];

        impl Op {
            /// Those with which a dispatch computes, which come first.
            pub const ALL: &[Op] = [$(Op::$name),*].split_at(Op::Kill as usize).0;

            #[inline]
            #[doc(hidden)]
pub fn row(self) -> &'static Row {
                &ROWS[self as usize]
            }

            #[doc(hidden)]
pub fn from_encoding(encoding: Encoding) -> Option<Op> {
                match encoding {
                    $(Encoding::$set(operations!(@code $set $code)) => Some(Op::$name),)*
                    _ => None,
                }
            }
        }
    };
}
use operations;
