//! The subset of everything that one case draws from.
//!
//! Leaving most things out of each case keeps one frequent crash from hiding all else, and makes rare
//! combinations dense in some cases (Groce et al., "Swarm Testing", 2012).

use super::{
    Profile,
    config::swarm as config,
    dice::{Dice, Odds},
    expression::{self, Detour},
    float_controls::FloatControls,
    interface::Home,
    profile,
    shape::Shape,
    support::Support,
};
use assay_ir::{Class, Family, Features, FloatFormat, Op, ScalarType, Version, spirv::Capability};

/// How the integer types of a Vulkan module declare their sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signs {
    Unsigned,
    /// Both, with the operands of an instruction typed as its result.
    Matching,
    /// Both, mixed wherever that is legal.
    Mixed,
}

/// What a program carries that must change nothing.
#[derive(Clone, Copy, Debug)]
pub struct Trimmings {
    pub lines: bool,
    pub names: bool,
    pub uniform: bool,
    /// Hints on loops, branches, functions, buffers and accesses.
    pub hints: bool,
}

pub struct Swarm {
    /// The profiles of this case.
    pub profiles: Vec<Profile>,
    /// The operations of expressions.
    pub ops: Vec<Op>,
    pub widths: Vec<u32>,
    pub formats: Vec<FloatFormat>,
    pub counts: Vec<(u32, usize)>,
    pub signs: Signs,
    pub floats: FloatControls,
    pub homes: Vec<Home>,
    pub detours: Vec<Detour>,
    pub detour_odds: Odds,
    pub spec_constants: bool,
    pub wrap_decorations: bool,
    /// Branches name their merge blocks, which only Vulkan demands.
    pub structured: bool,
    pub maximal_reconvergence: bool,
    pub vulkan_memory_model: bool,
    /// Workgroup variables are blocks with offsets.
    pub explicit_layout: bool,
    pub untyped_pointers: bool,
    pub trimmings: Trimmings,
}

/// Draws the version first, since all else depends on it.
pub fn draw_support<'a>(
    dice: &mut impl Dice,
    features: &'a Features,
    profiles: &[Profile],
) -> Support<'a> {
    let newest = Support { features, version: features.version };
    let minor = features.version.minor;
    let older =
        Support { features, version: Version::v1(minor - dice.within(0..=minor.into()) as u8) };
    let keeps_profiles = profiles.iter().all(|profile| profile.fits(older) == profile.fits(newest));
    let has_buffers =
        !older.is_vulkan() || older.core_or(3, "SPV_KHR_storage_buffer_storage_class");
    if keeps_profiles && has_buffers && dice.chance(config::OLDER_VERSION) { older } else { newest }
}

impl Swarm {
    pub fn draw(dice: &mut impl Dice, support: Support, asked: &[Profile]) -> Self {
        let profiles = draw_profiles(dice, support, asked);
        let has = |profile| profiles.contains(&profile);
        let widths = draw_widths(dice, support);
        let formats = draw_formats(dice, support, &profiles);
        let mut controlled = formats.clone();
        if !controlled.contains(&FloatFormat::F32) {
            controlled.push(FloatFormat::F32);
        }
        let mut counts = config::COUNTS.to_vec();
        counts.retain(|&(count, _)| {
            count == 1 || support.has_count(count) && dice.chance(config::COUNT)
        });
        let vulkan = support.is_vulkan();
        let homes: Vec<Home> = Home::ALL.into_iter().filter(|home| home.exists(support)).collect();
        let trimming = |dice: &mut _| Dice::chance(dice, config::TRIMMING);
        Self {
            ops: draw_ops(dice, support, profile::meant(asked)),
            floats: FloatControls::draw(dice, support, &controlled),
            signs: if vulkan { dice.weighted(config::SIGNS) } else { Signs::Unsigned },
            homes: dice.subset(&homes, config::HOME),
            detours: dice.subset(Detour::ALL, config::DETOUR),
            detour_odds: dice.weighted(config::DETOUR_ODDS),
            spec_constants: has(Profile::Spec),
            wrap_decorations: support.core_or(4, "SPV_KHR_no_integer_wrap_decoration")
                && dice.chance(config::WRAP_DECORATIONS),
            // Only a merge block promises that the lanes of a subgroup rejoin.
            structured: vulkan || has(Profile::Subgroup) || dice.chance(config::STRUCTURED_KERNEL),
            maximal_reconvergence: has(Profile::Subgroup)
                && vulkan
                && support.features.has_extension("SPV_KHR_maximal_reconvergence")
                && dice.chance(config::MAXIMAL_RECONVERGENCE),
            vulkan_memory_model: has(Profile::Matrix)
                || vulkan
                    && support.can(Capability::VulkanMemoryModel)
                    && dice.chance(config::VULKAN_MEMORY_MODEL),
            explicit_layout: has(Profile::Layout)
                && support.can(Capability::WorkgroupMemoryExplicitLayoutKHR)
                && dice.chance(config::EXPLICIT_LAYOUT),
            untyped_pointers: has(Profile::Layout)
                && support.offers(Op::UntypedAccessChainKHR)
                && dice.chance(config::UNTYPED_POINTERS),
            trimmings: Trimmings {
                lines: trimming(dice),
                names: trimming(dice),
                uniform: (vulkan || support.can(Capability::UniformDecoration)) && trimming(dice),
                hints: trimming(dice),
            },
            profiles,
            widths,
            formats,
            counts,
        }
    }

    pub fn has(&self, profile: Profile) -> bool {
        self.profiles.contains(&profile)
    }

    pub fn int(&self, dice: &mut impl Dice) -> ScalarType {
        let bits = dice.pick(&self.widths);
        self.int_of(dice, bits)
    }

    pub fn int_of(&self, dice: &mut impl Dice, bits: u32) -> ScalarType {
        ScalarType::Int { bits, signed: self.signs != Signs::Unsigned && dice.coin() }
    }

    /// A float that arithmetic works on.
    pub fn ieee(&self, dice: &mut impl Dice) -> ScalarType {
        let format = dice.pick_where(&self.formats, FloatFormat::is_ieee);
        ScalarType::Float(format.unwrap_or(FloatFormat::F32))
    }

    pub fn scalar(&self, dice: &mut impl Dice, class: Class) -> ScalarType {
        match class {
            Class::Bool => ScalarType::Bool,
            Class::Int => self.int(dice),
            Class::Float => ScalarType::Float(dice.pick(&self.formats)),
        }
    }

    pub fn count(&self, dice: &mut impl Dice) -> u32 {
        dice.weighted(&self.counts)
    }

    /// The length of a true vector.
    pub fn several(&self, dice: &mut impl Dice) -> u32 {
        dice.weighted_where(&self.counts, |count| count > 1).unwrap_or(2)
    }

    pub fn shape(&self, dice: &mut impl Dice, class: Class) -> Shape {
        Shape::vector(self.scalar(dice, class), self.count(dice))
    }

    /// A shape that a buffer can hold.
    pub fn numeric(&self, dice: &mut impl Dice) -> Shape {
        let class = dice.weighted(config::NUMERIC_CLASSES);
        self.shape(dice, class)
    }

    pub fn any_shape(&self, dice: &mut impl Dice) -> Shape {
        let shape = self.numeric(dice);
        if dice.chance(config::BOOLEAN) { shape.of(ScalarType::Bool) } else { shape }
    }
}

fn draw_profiles(dice: &mut impl Dice, support: Support, asked: &[Profile]) -> Vec<Profile> {
    let mut possible = profile::meant(asked).to_vec();
    possible.retain(|profile| profile.fits(support));
    let mut kept = possible.clone();
    kept.retain(|&profile| dice.chance(config::profile(profile)));
    if kept.is_empty() {
        // Where nothing that was asked for can be tested, the case still has to be a valid one.
        kept.push(dice.pick_where(&possible, |_| true).unwrap_or(Profile::Integer));
    }
    kept
}

fn draw_widths(dice: &mut impl Dice, support: Support) -> Vec<u32> {
    let mut widths = vec![32, 8, 16, 64];
    widths.retain(|&bits| support.has_type(ScalarType::unsigned(bits)));
    dice.subset(&widths, config::TYPE)
}

fn draw_formats(dice: &mut impl Dice, support: Support, profiles: &[Profile]) -> Vec<FloatFormat> {
    use FloatFormat::*;
    let mut draw = |formats: [FloatFormat; 3]| {
        let mut formats = formats.to_vec();
        formats.retain(|&format| support.has_type(ScalarType::Float(format)));
        dice.subset(&formats, config::TYPE)
    };
    let mut formats = draw([F32, F16, F64]);
    if profiles.contains(&Profile::Bf16) {
        formats.extend(draw([Bf16, E4M3, E5M2]));
    }
    formats
}

fn draw_ops(dice: &mut impl Dice, support: Support, asked: &[Profile]) -> Vec<Op> {
    let wanted = |op: Op| {
        let family = op.row().family;
        asked.iter().any(|profile| match profile {
            _ if matches!(family, Family::Logic | Family::Composite) => true,
            Profile::Float => family == Family::Floating,
            Profile::Convert | Profile::Bf16 => family == Family::Conversion,
            Profile::Spec => expression::specializes(op, support),
            _ => family == Family::Integer,
        })
    };
    let (common, rare) = (dice.weighted(config::COMMON_OPS), dice.weighted(config::RARE_OPS));
    let mut ops = expression::operations(support);
    ops.retain(|&op| {
        wanted(op) && dice.chance(if expression::is_common(op) { common } else { rare })
    });
    ops
}
