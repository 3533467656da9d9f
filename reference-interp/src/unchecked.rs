//! Why a value is unchecked: the first instruction that made it so, the rule, and the remedy.

use crate::{Scalar, Site};
use assay_ir::{
    Assumption, Decorations, Def, Environment, ExecutionMode, Family, Hazard, Module, Op, ValueId,
};
use std::fmt;

const VULKAN: &str = "Vulkan, \"Precision and Operation of SPIR-V Instructions\"";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cause {
    pub instruction: ValueId,
    pub reason: Reason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Reason {
    /// The instruction has one way to give such a value.
    Opcode,
    Infinity,
    Nan,
    Overflow,
    /// The set of an operand has grown far past its value.
    Spread,
    /// A number does not fit what `RelaxedPrecision` promises.
    Relaxed,
    /// A comparison that the allowed errors of its operands leave open.
    Borderline,
    /// Lanes that took one path, though not with the whole workgroup.
    PartedLanes,
    /// Lanes that came by several paths, or are on their way out of a loop.
    ScatteredLanes,
    MatrixPrecision,
    /// An atomic of a graphics stage.
    Repeated,
    /// What depends on the subgroups of a graphics stage.
    LanesOfADraw,
    /// A function that Vulkan bounds and OpenGL does not.
    OpenglPrecision,
}

/// An unchecked value, traced to its cause.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Unchecked {
    pub site: Site,
    pub reason: Reason,
    pub is_poison: bool,
    /// It would lift the rule.
    pub assumption: Option<Assumption>,
    op: Option<Op>,
    is_undef: bool,
}

/// A rule, where it stands, and what a user can do about it.
struct Words(&'static str, &'static str, &'static str);

impl Unchecked {
    /// `None` if the value has a bound, or nothing is known of its cause.
    pub fn of(module: &Module, value: &Scalar, invocation: Option<[u32; 3]>) -> Option<Self> {
        let Cause { instruction, reason } = value.origin()?;
        let found = module.values.get(instruction)?;
        let mut modes = module.entry_points.iter().flat_map(|entry| &entry.modes);
        let has_default_flags = module.environment() == Environment::Vulkan
            && found.decorations.fast_math().is_none()
            && !modes.any(|mode| matches!(mode, ExecutionMode::FastMathDefault(..)));
        Some(Self {
            site: Site::new(module, instruction, invocation),
            reason,
            is_poison: value.is_surely_poison(),
            assumption: match reason {
                Reason::Infinity if has_default_flags => Some(Assumption::InfinitiesSurvive),
                Reason::PartedLanes => Some(Assumption::LanesStayTogether),
                Reason::MatrixPrecision => Some(Assumption::PreciseMatrices),
                _ => None,
            },
            op: match &found.def {
                Def::Inst(inst) | Def::SpecOp(inst) => Some(inst.op),
                _ => None,
            },
            is_undef: found.def == Def::Undef,
        })
    }

    /// The rule, and then the remedy.
    pub(crate) fn tell_rule(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Words(rule, source, remedy) = self.words();
        write!(f, "{rule} ({source}). ")?;
        match self.assumption {
            Some(name) => write!(f, "--assume {name} would check it"),
            None => f.write_str(remedy),
        }
    }

    fn words(&self) -> Words {
        const RECONVERGE: &str = "Ask for maximal reconvergence, or run it in uniform control flow";
        match self.reason {
            Reason::Infinity if self.assumption.is_some() => {
                Words("by default a compiler may assume that no value is infinite", VULKAN, "")
            }
            Reason::Infinity => Words(
                "under the module's fast-math flags an infinity leaves it no bound",
                "SPIR-V 3.2.14",
                "Clear NotInf and AllowReassoc, or keep the value finite",
            ),
            Reason::Nan => Words(
                "under NotNaN, which Vulkan sets by default, a compiler may assume that no value is NaN",
                "SPIR-V 3.2.14",
                "Give inputs with no NaN, or clear the flag with FPFastMathDefault",
            ),
            Reason::Overflow => Words(
                "its result may overflow, and a compiler may assume that none does",
                "SPIR-V 3.2.14",
                "Give smaller inputs, or use a wider type",
            ),
            Reason::Spread => Words(
                "the errors that are allowed in the steps before it have fed on each other, until it may overflow",
                VULKAN,
                "Run fewer steps, or make them exact with a rounding mode and `precise`",
            ),
            Reason::Relaxed => Words(
                "RelaxedPrecision promises only integers of 16 bits, and floats below 2^14",
                "SPIR-V 2.14",
                "Make the value highp, or give smaller inputs",
            ),
            Reason::Borderline => Words(
                "its operands are within their allowed errors of each other, so it may be true or false",
                VULKAN,
                "Give inputs that are further from the threshold",
            ),
            Reason::PartedLanes => Words(
                "outside uniform control flow, nothing says which lanes run it together",
                "SPIR-V 2.2.5",
                "",
            ),
            Reason::ScatteredLanes => Words(
                "lanes that come by several paths, or are leaving a loop, may or may not run it together",
                "SPIR-V 2.2.5",
                RECONVERGE,
            ),
            Reason::MatrixPrecision => Words(
                "the order and the precision of a float matrix product are the implementation's",
                "SPV_KHR_cooperative_matrix",
                "",
            ),
            Reason::Repeated => Words(
                "a graphics stage may run an invocation more than once, and in any order",
                "Vulkan, \"Shader Execution\"",
                "Use atomics that can be repeated, such as a maximum, and ignore what they return",
            ),
            Reason::LanesOfADraw => Words(
                "nothing says which invocations of a draw share a subgroup, or whether helpers take part",
                "Vulkan, \"Helper Invocations\"",
                "Use quad operations",
            ),
            Reason::OpenglPrecision => Words(
                "OpenGL leaves its precision undefined",
                "OpenGL 4.6, C.5",
                "Run it on a Vulkan driver",
            ),
            Reason::Opcode if self.is_undef => {
                Words("OpUndef has no value", "SPIR-V 3.3.1", "Give it one")
            }
            Reason::Opcode => self.op.map_or(UNWRITTEN, |op| words_of(op, self.is_poison)),
        }
    }
}

const UNWRITTEN: Words =
    Words("memory that nothing has written holds no value", "SPIR-V 3.3.8", "Initialise it");

fn words_of(op: Op, is_poison: bool) -> Words {
    use Op::*;
    const IN_DOMAIN: &str = "Give inputs that keep its operands in that range";
    match (op, op.row().hazard, op.row().family) {
        (SRem | SMod, ..) => Words(
            "a remainder with a negative operand has no value unless the application enables maintenance8",
            VULKAN,
            "Give --feature maintenance8 if yours does, or keep both operands from being negative",
        ),
        (.., Family::Image) if is_poison => Words(
            "it reads an image as another format, or with a level or a border that the image cannot have",
            "Vulkan, \"Sampling\"",
            "Bind an image of the format and the sign that the shader declares",
        ),
        (.., Family::Stage) => Words(
            "nothing bounds an input that is interpolated anew",
            "Vulkan, \"Interpolation Decorations\"",
            "Read the input as it is",
        ),
        (ImageWrite, ..) => Words(
            "nothing says what is stored for NaN, in sRGB, or for an integer that does not fit the format",
            "Vulkan, \"Images\"",
            "Use a wider format",
        ),
        (.., Family::Image) => Words(
            "it has no bound in sRGB, on texels that are not finite, across the edge of a cube, with an offset outside -8 to 7, or out of bounds",
            "Vulkan, \"Sampling\"",
            "Use a linear format, and sample away from such texels",
        ),
        (_, Some(Hazard::ShiftCount), _) => Words(
            "a shift by the width of its type or more has no value",
            "SPIR-V 3.3.14",
            "Mask the count",
        ),
        (_, Some(Hazard::BitRange), _) => Words(
            "a bit field that passes the width of its type has no value",
            "SPIR-V 3.3.14",
            "Keep the offset plus the count within the width",
        ),
        (_, Some(Hazard::ClampOrder), _) => Words(
            "a clamp whose minimum is above its maximum has no value",
            "GLSL.std.450, OpenCL.std",
            "Put the bounds in order",
        ),
        (_, Some(Hazard::Fits24Bits), _) => {
            Words("it is defined only for operands of 24 bits", "OpenCL.std", IN_DOMAIN)
        }
        (GlslSin | GlslCos | GlslTan, ..) => {
            Words("it has a bound only from -pi to pi", VULKAN, IN_DOMAIN)
        }
        (FDiv | FRem | FMod, ..) => Words(
            "a quotient has a bound only if it cannot overflow, and the divisor is from 2^-126 to 2^126 in size (2^-14 to 2^14 in 16 bits)",
            VULKAN,
            IN_DOMAIN,
        ),
        (GlslSqrt | GlslInverseSqrt | GlslLog | GlslLog2 | GlslPow | GlslNormalize, ..)
        | (GlslAsin | GlslAcos | GlslAcosh | GlslAtanh | GlslAtan2 | GlslSmoothStep, ..) => Words(
            "it has no value outside its domain, where some allowed operand lies",
            "GLSL.std.450",
            "Give inputs that keep its operands well inside the domain",
        ),
        (FAdd | FSub | FMul | FmaKHR | GlslFma | Dot | GroupNonUniformFAdd, ..)
        | (VectorTimesScalar | VectorTimesMatrix | MatrixTimesVector | MatrixTimesMatrix, ..) => {
            Words(
                "a compiler may regroup sums and products, and some grouping of this one may overflow or round every digit away",
                "SPIR-V 3.2.14",
                "Give smaller inputs or fewer terms, use a wider type, or forbid regrouping with `precise`",
            )
        }
        (CooperativeMatrixMulAddKHR | SDotAccSat | UDotAccSat | SUDotAccSat, ..) => Words(
            "its sum of products may overflow, or meets a value that has no bound",
            "SPV_KHR_cooperative_matrix, SPV_KHR_integer_dot_product",
            "Give smaller, finite inputs",
        ),
        (CooperativeMatrixLengthKHR, ..) => Words(
            "how many elements a lane holds is the implementation's choice",
            "SPV_KHR_cooperative_matrix",
            "Store the matrix, and use its elements from memory",
        ),
        (GroupNonUniformFMin | GroupNonUniformFMax | GroupFMin | GroupFMax, ..) => {
            Words("the extreme of NaNs has no value", "SPIR-V 3.3.24", "Give inputs with no NaN")
        }
        (GroupNonUniformBallotFindLSB | GroupNonUniformBallotFindMSB, ..) => {
            Words("a ballot with no bit set has no first or last", "SPIR-V 3.3.24", "Test it first")
        }
        (_, _, Family::Subgroup) if is_poison => Words(
            "a lane that is inactive or out of range has no value to read",
            "SPIR-V 3.3.24",
            "Use the result only where that lane is active",
        ),
        (_, _, Family::Atomic) => Words(
            "it depends on the order of the atomics, which is the device's choice",
            "SPIR-V 3.3.18",
            "Store results that every order gives, such as an integer total",
        ),
        (Load | CopyMemory | CopyMemorySized, ..) if is_poison => UNWRITTEN,
        (Load, ..) => Words(
            "it reads out of bounds, or what an earlier step left unchecked",
            "SPIR-V 3.3.8",
            "Bind a larger buffer, or see to that step first",
        ),
        (Store | ConvertPtrToU | Bitcast, ..) => Words(
            "the bits of a pointer, and of padding, are the device's choice",
            "SPIR-V 3.3.8",
            "Store offsets in place of addresses",
        ),
        (_, _, Family::Memory) => Words(
            "a pointer that leaves its object has no value",
            "SPIR-V 3.3.8",
            "Keep its indices in bounds",
        ),
        (_, _, Family::Floating) => Words(
            "the specifications give it no bound on these operands",
            "the table of precisions",
            "Give moderate inputs, or compute it from operations that have a bound",
        ),
        _ => Words(
            "its operands may each be one of many values, too many for us to follow",
            "a limit of the oracle",
            "Give inputs whose floats are exact, such as small whole numbers",
        ),
    }
}

impl fmt::Display for Unchecked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = if self.is_poison { "poison" } else { "a value with no bound" };
        write!(f, "{} gives {what}: ", self.site)?;
        self.tell_rule(f)
    }
}
