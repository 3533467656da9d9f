//! Which uses of each operation SPIR-V has, and which of those a target offers.

use super::{Profile, support::Support};
use assay_ir::{
    AtomicMemory, Class, Construct, Encoding, Environment, Family, Feature, Features, FloatFormat,
    Op, ScalarType, Signature, Version,
    spirv::{Capability, GroupOperation},
};
use assay_oracle::usage::{self, Usage, Variant};

const WORD: ScalarType = ScalarType::signed(32);
const HALF: ScalarType = ScalarType::Float(FloatFormat::F16);
const BRAIN: ScalarType = ScalarType::Float(FloatFormat::Bf16);
const SINGLE: ScalarType = ScalarType::F32;
const DOUBLE: ScalarType = ScalarType::Float(FloatFormat::F64);

pub const GROUP_OPERATIONS: [GroupOperation; 4] = [
    GroupOperation::Reduce,
    GroupOperation::InclusiveScan,
    GroupOperation::ExclusiveScan,
    GroupOperation::ClusteredReduce,
];

/// Of several kinds of module, the greatest holds for the target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Availability {
    /// No module of this kind can hold it.
    NoSuchForm,
    Unsupported,
    Offered,
}

impl Availability {
    /// On a target that takes these kinds of module.
    pub fn of<'a>(usage: Usage, target: impl IntoIterator<Item = &'a Features>) -> Self {
        let usage = usage.signless();
        let each = target.into_iter().map(|features| {
            // A target also takes older modules, which have a few operations of their own.
            let last = usage.op.row().end_version.map(|end| Version::v1(end.minor - 1));
            let version = last.map_or(features.version, |last| last.min(features.version));
            match exists(usage, features.environment) {
                false => Self::NoSuchForm,
                true if (Support { features, version }).offers_usage(usage) => Self::Offered,
                true => Self::Unsupported,
            }
        });
        each.max().unwrap_or(Self::NoSuchForm)
    }
}

/// The types that uses go by: one for each width of integer.
pub fn usage_types() -> impl Iterator<Item = ScalarType> {
    let integers = [8, 16, 32, 64].map(ScalarType::signed);
    [ScalarType::Bool].into_iter().chain(integers).chain(FloatFormat::ALL.map(ScalarType::Float))
}

/// Some of these have no form at any type.
pub fn variants(op: Op) -> Vec<Variant> {
    if usage::has_source(op) {
        usage_types().map(Variant::From).collect()
    } else if usage::has_group_operation(op) {
        GROUP_OPERATIONS.map(Variant::Group).into()
    } else {
        vec![Variant::Plain]
    }
}

/// Whether a module of this kind can hold a signless use.
pub fn exists(Usage { op, variant, ty }: Usage, environment: Environment) -> bool {
    if !op.is_legal_in(environment) {
        return false;
    }
    match variant {
        Variant::From(from) => converts(op, from, ty, environment),
        Variant::Group(GroupOperation::ClusteredReduce) => {
            let clusters = op != Op::GroupNonUniformBallotBitCount && !is_collective(op);
            clusters && takes(op, ty, environment)
        }
        _ => takes(op, ty, environment),
    }
}

/// Whether it is an `OpGroup*`, which every invocation of its scope must reach.
pub fn is_collective(op: Op) -> bool {
    !op.row().name.starts_with("GroupNonUniform")
}

/// Whether it is bf16 or fp8.
pub fn is_narrow(ty: ScalarType) -> bool {
    matches!(ty, ScalarType::Float(format) if !format.is_ieee())
}

/// Whether a float operation computes in this format.
pub fn takes_format(op: Op, format: FloatFormat) -> bool {
    let row = op.row();
    let is_approximate = matches!(row.encoding, Encoding::OpenCl(_))
        && ["half_", "native_", "fast_"].iter().any(|prefix| row.name.starts_with(prefix));
    format.is_ieee()
        && row.takes_width(format.bits())
        && (!is_approximate || format == FloatFormat::F32)
}

fn takes(op: Op, ty: ScalarType, environment: Environment) -> bool {
    use Op::*;
    let (row, class, vulkan) = (op.row(), ty.class(), environment == Environment::Vulkan);
    if usage::is_typeless(op) {
        return ty == WORD;
    }
    if is_narrow(ty) {
        let moves = matches!(row.family, Family::Composite | Family::Memory | Family::Matrix);
        return vulkan && (moves && op != Transpose || op == Select || op == Dot && ty == BRAIN);
    }
    let computes = matches!(ty, ScalarType::Float(format) if takes_format(op, format));
    match (row.family, row.signature, op) {
        (Family::Floating | Family::Derivative, ..) | (.., Transpose) => computes,
        (_, Signature::Same(own, _) | Signature::Fold(own, _) | Signature::Scan(own), _) => {
            class == own && row.takes_width(ty.bits()) && (op != GlslFindILsb || ty == WORD)
        }
        (.., ClSUpsample | ClUUpsample) => class == Class::Int && ty.bits() > 8,
        (Family::Integer, ..) => class == Class::Int,
        (Family::Image, ..) => ty == SINGLE || class == Class::Int && ty.bits() >= 32,
        (.., AtomicFAddEXT | AtomicFMinEXT | AtomicFMaxEXT) => class == Class::Float,
        (.., AtomicLoad | AtomicStore | AtomicExchange) if class == Class::Float => true,
        (Family::Atomic, ..) => class == Class::Int && ty.bits() >= 32,
        (.., ExpectKHR) => class != Class::Float,
        (.., AssumeTrueKHR | GroupAll | GroupAny | GroupNonUniformAll | GroupNonUniformAny)
        | (.., GroupNonUniformBallot | GroupNonUniformQuadAllKHR | GroupNonUniformQuadAnyKHR) => {
            class == Class::Bool
        }
        (Family::Subgroup, ..) if row.name.contains("Ballot") => ty == WORD,
        (Family::Subgroup, ..) => vulkan || class != Class::Bool,
        (Family::Logic | Family::Composite, ..) if matches!(row.encoding, Encoding::Core(_)) => {
            true
        }
        _ => class != Class::Bool || matches!(op, Load | Store),
    }
}

/// The types of a conversion that leaves none to choose.
fn fixed_types(op: Op) -> &'static [(ScalarType, ScalarType)] {
    use Op::*;
    match (op, op.row().signature) {
        (QuantizeToF16, _) => &[(SINGLE, SINGLE)],
        (ConvertFToBF16INTEL, _) => &[(SINGLE, BRAIN)],
        (ConvertBF16ToFINTEL, _) => &[(BRAIN, SINGLE)],
        (GlslPackHalf2x16, _) => &[(SINGLE, HALF)],
        (GlslUnpackHalf2x16 | ClVloadHalf | ClVloadHalfn | ClVloadaHalfn, _) => &[(HALF, SINGLE)],
        (GlslPackDouble2x32, _) => &[(WORD, DOUBLE)],
        (GlslUnpackDouble2x32, _) => &[(DOUBLE, WORD)],
        (_, Signature::Pack(_)) => &[(SINGLE, WORD)],
        (_, Signature::Unpack(_)) => &[(WORD, SINGLE)],
        _ if op.row().name.starts_with("vstore") && usage::has_source(op) => {
            &[(SINGLE, HALF), (DOUBLE, HALF)]
        }
        _ => &[],
    }
}

fn converts(op: Op, from: ScalarType, to: ScalarType, environment: Environment) -> bool {
    let (vulkan, fixed) = (environment == Environment::Vulkan, fixed_types(op));
    if !fixed.is_empty() {
        return fixed.contains(&(from, to));
    }
    if [from, to].iter().any(|&ty| ty == ScalarType::Bool || is_narrow(ty) && !vulkan) {
        return false;
    }
    let classes = (from.class(), to.class());
    match op.row().signature {
        Signature::Convert(source, result) => {
            let resizes = matches!(op, Op::UConvert | Op::SConvert | Op::FConvert);
            classes == (source, result) && !(resizes && from == to)
        }
        // A shader's vectors end at four components, and only its integers have signs to cast.
        _ if op == Op::Bitcast && vulkan => {
            from.bits().max(to.bits()) <= 4 * from.bits().min(to.bits())
                && (from != to || to.class() == Class::Int)
        }
        _ if op == Op::Bitcast => from != to,
        _ => classes == (Class::Int, Class::Int) && from.bits() <= to.bits(),
    }
}

impl Support<'_> {
    /// Whether a use that exists may be written.
    pub fn offers_usage(self, usage: Usage) -> bool {
        let is_carried = |ty| [HALF, BRAIN].contains(&ty) && !fixed_types(usage.op).is_empty();
        // Kernels have no signed types.
        let has = |ty: ScalarType| match ty {
            ScalarType::Int { bits, .. } => self.has_type(ScalarType::unsigned(bits)),
            _ => ty == ScalarType::Bool || is_carried(ty) || self.has_type(ty),
        };
        self.offers(usage.op) && usage.types().all(has) && self.offers_at_its_type(usage)
    }

    fn offers_at_its_type(self, usage: Usage) -> bool {
        use {Capability as C, Op::*};
        let Usage { op, ty, .. } = usage;
        let operand = usage.source().unwrap_or(ty);
        match (op.row().family, op) {
            (_, BitReverse | BitCount | BitFieldInsert | BitFieldSExtract | BitFieldUExtract) => {
                self.has_bit_operations(operand.bits())
            }
            (_, Dot) => ty != BRAIN || self.can(C::BFloat16DotProductKHR),
            _ if usage::is_integer_dot(op) => {
                let bytes = [C::DotProductInput4x8Bit, C::DotProductInput4x8BitPacked];
                self.can(C::DotProductInputAll)
                    || operand.bits() == 8 && bytes.into_iter().any(|each| self.can(each))
            }
            (Family::Atomic, _) => [AtomicMemory::Buffer, AtomicMemory::Workgroup]
                .into_iter()
                .any(|memory| self.has_atomic(op, ty, memory)),
            (Family::Subgroup, _) => {
                let has_variant = match usage.variant {
                    Variant::Group(GroupOperation::ClusteredReduce) => {
                        self.can(C::GroupNonUniformClustered)
                    }
                    Variant::Group(GroupOperation::Reduce) | Variant::Plain => true,
                    _ => {
                        op == GroupNonUniformBallotBitCount
                            || self.features.takes(Construct::Scan(op))
                    }
                };
                has_variant
                    && (!self.is_extended_in_groups(op, ty)
                        || self.has(Feature::SubgroupExtendedTypes))
            }
            (Family::Derivative, _) => {
                self.can(C::ComputeDerivativeGroupQuadsKHR)
                    || self.can(C::ComputeDerivativeGroupLinearKHR)
            }
            (Family::Image, _) => Profile::Image.fits(self) && self.has_texels(op, ty),
            (Family::Matrix, _) => {
                Profile::Matrix.fits(self)
                    && (usage::is_typeless(op) || self.has_matrices_of(usage))
            }
            _ => true,
        }
    }

    /// Whether some cooperative matrix has each of its types.
    pub fn has_matrices_of(self, usage: Usage) -> bool {
        let held = |ty| {
            self.features.matrices.iter().any(|shape| {
                let all = [shape.result, shape.a, shape.b, shape.c].map(usage::signless);
                all[0] == ty || usage.op != Op::CooperativeMatrixMulAddKHR && all.contains(&ty)
            })
        };
        usage.types().all(held)
    }

    pub fn has_bit_operations(self, bits: u32) -> bool {
        bits == 32 || !self.is_vulkan() || self.has(Feature::Maintenance9)
    }

    /// Whether a group operation takes the type only with `SubgroupExtendedTypes`.
    pub fn is_extended_in_groups(self, op: Op, scalar: ScalarType) -> bool {
        match scalar {
            ScalarType::Int { bits, .. } if self.is_vulkan() => bits != 32,
            ScalarType::Int { bits, .. } => bits < 32 && is_collective(op),
            _ => self.is_vulkan() && scalar == HALF,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Availability::*, *};
    use assay_ir::AtomicKind;

    fn plain(op: Op, ty: ScalarType) -> Usage {
        Usage { op, variant: Variant::Plain, ty }
    }

    #[test]
    fn a_lacking_feature_is_told_from_a_form_that_spirv_lacks() {
        let mut features = Features::everything(Environment::Vulkan);
        let add = |bits| plain(Op::AtomicIAdd, ScalarType::unsigned(bits));
        assert_eq!(Availability::of(add(64), [&features]), Offered);
        features.features.retain(|each| !matches!(each, Feature::Atomic(AtomicKind::Int64, _)));
        let found = [16, 32, 64].map(|bits| Availability::of(add(bits), [&features]));
        assert_eq!(found, [NoSuchForm, Offered, Unsupported]);
        assert_eq!(Availability::of(plain(Op::GlslSin, DOUBLE), [&features]), NoSuchForm);
        assert_eq!(Availability::of(plain(Op::ClSin, DOUBLE), [&features]), NoSuchForm);
    }

    #[test]
    fn a_target_without_scans_may_still_reduce() {
        let mut features = Features::everything(Environment::Vulkan);
        let op = Op::GroupNonUniformIAdd;
        features.refused.insert(Construct::Scan(op));
        let found = GROUP_OPERATIONS.map(|operation| {
            Availability::of(
                Usage { op, variant: Variant::Group(operation), ty: WORD },
                [&features],
            )
        });
        assert_eq!(found, [Offered, Unsupported, Unsupported, Offered]);
    }
}
