//! The rule that an instruction follows, in words, with where the specifications state it.

use super::{
    Combiner, Operation, combiner,
    convert::Converter,
    float::{Directions, Flush, Policy},
    format::Rounding,
    operation::Evaluation,
};
use assay_ir::{Encoding, Family, Op, spirv::FPFastMathMode as Flags};

const VULKAN: &str = "Vulkan, \"Precision and Operation of SPIR-V Instructions\"";
const OPENGL: &str = "OpenGL 4.6, C.5, \"Precision and Operation of SPIR-V Instructions\"";
const OPENCL: &str = "OpenCL SPIR-V Environment, \"OpenCL Numerical Compliance\"";

impl Operation {
    pub fn rule(&self) -> String {
        let op = self.op;
        match &self.kind {
            Evaluation::Float(policy) | Evaluation::TwoFloats(policy) | Evaluation::FloatAndInteger(policy, _) | Evaluation::WithInteger(policy, _) | Evaluation::Vector { policy, .. } => {
                policy.cite(op, &precision(op, policy))
            }
            Evaluation::Compare(policy) => policy.cite(op, "is exact; with a NaN, an ordered comparison is false and an unordered one true"),
            Evaluation::Classify(policy) | Evaluation::Exponent(policy, _) | Evaluation::Nan(policy) => policy.cite(op, "is exact"),
            Evaluation::Convert(Converter::FromInteger { to, .. } | Converter::Floats { to, .. }) => to.cite(op, &to.rounds()),
            Evaluation::Convert(Converter::ToInteger { rounding, saturates, .. }) => {
                let clamps = if *saturates { ", then clamps to the integer's range, and NaN gives 0" } else { "" };
                format!("{op} rounds {}{clamps} (SPIR-V 3.3.11)", direction(*rounding))
            }
            Evaluation::Convert(Converter::Quantize(policy)) => {
                policy.cite(op, "gives a neighbouring f16; infinity if too large, and zero below the least normal f16")
            }
            Evaluation::Pack(packer) => packer.wide.cite(op, "converts each component, with component 0 in the lowest bits"),
            Evaluation::Bitcast { .. } => format!("{op} keeps every bit, with component 0 in the lowest (SPIR-V 3.3.11)"),
            Evaluation::Select { .. } | Evaluation::SelectByInteger { .. } | Evaluation::Copy => {
                format!("{op} gives the chosen operand unchanged ({})", source(op))
            }
            Evaluation::Integer(integer) if integer.saturates || matches!(op, Op::SatConvertSToU | Op::SatConvertUToS) => {
                format!("{op} clamps to the range of the result (SPIR-V 3.3.11)")
            }
            _ => format!("{op} is exact at the width of its type, with the signedness of its opcode ({})", source(op)),
        }
    }
}

impl Combiner {
    pub fn rule(&self) -> String {
        use Op::*;
        let op = self.op;
        let (rule, source) = match op {
            GroupNonUniformFMin | GroupNonUniformFMax => (
                "gives the extreme of the lanes' values that are not NaN; an exclusive scan starts from infinity",
                "SPIR-V 3.3.24",
            ),
            GroupNonUniformAllEqual => (
                "is true if the active lanes' values are equal, floats compared as ordered",
                "SPIR-V 3.3.24",
            ),
            _ if matches!(self.kind, combiner::CombiningRule::PreciseMatrix(_)) => (
                "adds the products of a row and a column to the accumulator, in any order",
                "SPV_KHR_cooperative_matrix",
            ),
            CooperativeMatrixMulAddKHR => (
                "is exact for integers, with the signedness that its operands state",
                "SPV_KHR_cooperative_matrix",
            ),
            _ if op.row().family == Family::Atomic => (
                "combines its operand with the write before it in the location's order",
                "SPIR-V 3.3.18",
            ),
            _ if op.row().family == Family::Derivative => (
                "is the correctly rounded difference within a quad; a coarse one may use either row or column",
                "Vulkan, \"Derivative Operations\"",
            ),
            _ if matches!(self.kind, combiner::CombiningRule::Float(_)) => (
                "combines the active lanes' values in any order; a scan takes the lanes up to its own",
                "SPIR-V 3.3.21 and 3.3.24",
            ),
            _ => (
                "combines exactly the active lanes' values; an exclusive scan starts from the identity",
                "SPIR-V 3.3.21 and 3.3.24",
            ),
        };
        format!("{op} {rule} ({source})")
    }
}

fn source(op: Op) -> &'static str {
    match (op.row().encoding, op.row().family) {
        (Encoding::Glsl(_), _) => "GLSL.std.450",
        (Encoding::OpenCl(_), _) => "OpenCL.std",
        (_, Family::Conversion) => "SPIR-V 3.3.11",
        _ => "SPIR-V 3.3.13 to 3.3.15",
    }
}

fn direction(rounding: Rounding) -> &'static str {
    match rounding {
        Rounding::NearestEven => "to nearest even",
        Rounding::TowardZero => "toward zero",
        Rounding::Up => "up",
        Rounding::Down => "down",
    }
}

fn precision(op: Op, policy: &Policy) -> String {
    use Op::*;
    match op {
        FAdd | FSub | FMul | FmaKHR | ClFma | VectorTimesScalar | MatrixTimesScalar | OuterProduct | GlslLdexp | ClLdexp | GlslFract | ClFract | ClFdim => return policy.rounds(),
        GlslFMin | GlslFMax | GlslFClamp => "is exact; with one NaN it gives either operand",
        GlslNMin | GlslNMax | GlslNClamp | ClFmin | ClFmax | ClFclamp => "is exact; with one NaN it gives the other operand",
        GlslRound => "gives the nearest whole number, and either for a half",
        ClMad => "is a correctly rounded product and sum, fused or not",
        FDiv if policy.vulkan => "is within 2.5 ULP",
        _ if policy.is_exact_function(op) => "is exact",
        _ if policy.vulkan => "is within the error that the table of precisions gives it, or that its formula inherits",
        _ => "is within the ULPs that the table of relative errors gives it, with the edge cases of C99 Annex F",
    }
    .into()
}

impl Policy {
    fn rounds(&self) -> String {
        match self.directions {
            Directions::One(rounding) => {
                format!("rounds the real result once, {}", direction(rounding))
            }
            Directions::Either => "gives one of the two floats next to the real result".into(),
            Directions::NearestOrTowardZero => {
                "rounds the real result once, to nearest even or toward zero".into()
            }
        }
    }

    fn cite(&self, op: Op, rule: &str) -> String {
        let special = Flags::NOT_NAN | Flags::NOT_INF | Flags::NSZ;
        let notes = [
            (
                self.relaxed,
                "; under RelaxedPrecision, operands and result may have the steps of f16",
            ),
            (self.flush == Flush::Never, "; subnormals are kept"),
            (self.flush == Flush::Must, "; a subnormal result is flushed to zero"),
            (!self.flags.intersects(special), "; NaN, infinity and the sign of zero are preserved"),
        ];
        let notes: String = notes.iter().filter(|note| note.0).map(|note| note.1).collect();
        let source = match self.vulkan {
            true if self.opengl => OPENGL,
            true => VULKAN,
            false => OPENCL,
        };
        format!("{op} {rule}{notes} ({source})")
    }
}
