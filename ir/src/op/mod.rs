//! Operations: every instruction of a function body except calls, phis, variables and terminators.

mod signs;
mod table;

pub use table::Op;

use crate::Environment;
use spirv::{GlslStd450Op, OpenclStd100Op};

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
}

impl Row {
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
        $(, $property:ident($($argument:expr)?))*;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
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
        }$(.$property($($argument)?))*),*];

        impl Op {
            pub const ALL: &[Op] = &[$(Op::$name),*];

            #[inline]
            pub fn row(self) -> &'static Row {
                &ROWS[self as usize]
            }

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
