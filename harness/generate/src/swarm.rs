//! The subset of everything that one case draws from.
//!
//! Leaving most things out of each case keeps one frequent crash from hiding all else, and makes rare
//! combinations dense in some cases (Groce et al., "Swarm Testing", 2012).

use super::{
    Profile,
    aim::Lead,
    availability::is_narrow,
    checks::AddressStyle,
    config::{aim as aimed, swarm as config},
    dice::{Dice, Odds},
    expression::{self, Detour},
    float_controls::FloatControls,
    interface::UniformStorage,
    profile,
    shape::Shape,
    support::Support,
};
use assay_ir::{Class, Family, Features, FloatFormat, Op, ScalarType, Version, spirv::Capability};
use assay_oracle::usage::{Usage, is_typeless, signless};
use rand_xoshiro::{Xoshiro256PlusPlus, rand_core::SeedableRng};

/// Something valid that front ends seldom write. Most cases have none, or few.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quirk {
    Lines,
    Names,
    /// `Uniform` and `UniformId`.
    UniformDecorations,
    WrapDecorations,
    /// Hints on loops, branches, functions, buffers and accesses.
    Hints,
    /// Operands whose declared sign is not that of the result.
    MixedSigns,
    /// Counts, exponents, indices and selectors of any width.
    OddWidths,
    /// One condition that selects whole vectors.
    ScalarConditions,
    NullConstants,
    /// Any kind of access chain.
    OddChains,
    /// `NonSemantic.Shader.DebugInfo.100`.
    DebugInfo,
    /// Values are kept in variables, as glslang and clang write them.
    Unoptimised,
    /// Copies of values and pointers, and access chains with no index.
    Copies,
    /// Branches that change nothing, and blocks that never run.
    Seams,
    /// Blocks in any order that dominance allows.
    BlockOrder,
    TwinTypes,
    UncalledFunctions,
}

impl Quirk {
    const ALL: [Self; 17] = [
        Self::Lines,
        Self::Names,
        Self::UniformDecorations,
        Self::WrapDecorations,
        Self::Hints,
        Self::MixedSigns,
        Self::OddWidths,
        Self::ScalarConditions,
        Self::NullConstants,
        Self::OddChains,
        Self::DebugInfo,
        Self::Unoptimised,
        Self::Copies,
        Self::Seams,
        Self::BlockOrder,
        Self::TwinTypes,
        Self::UncalledFunctions,
    ];

    fn is_legal(self, support: Support) -> bool {
        match self {
            Self::UniformDecorations => {
                support.is_vulkan() || support.can(Capability::UniformDecoration)
            }
            Self::WrapDecorations => support.has_extension("SPV_KHR_no_integer_wrap_decoration"),
            Self::MixedSigns => support.is_vulkan() && support.mixes_signs(),
            Self::ScalarConditions => support.since(4),
            Self::DebugInfo => {
                support.is_vulkan() && support.has_extension("SPV_KHR_non_semantic_info")
            }
            _ => true,
        }
    }
}

pub struct Swarm {
    /// The profiles of this case.
    pub profiles: Vec<Profile>,
    /// Those whose open-ended checks may follow the case's own.
    pub guests: Vec<Profile>,
    /// The operations that a check may be about.
    pub roots: Vec<Op>,
    /// The operations that compute operands.
    pub ops: Vec<Op>,
    pub widths: Vec<u32>,
    pub formats: Vec<FloatFormat>,
    pub counts: Vec<(u32, usize)>,
    /// Some integer types are declared as signed.
    signed: bool,
    pub floats: FloatControls,
    pub uniform_storages: Vec<UniformStorage>,
    pub detours: Vec<Detour>,
    pub detour_odds: Odds,
    pub mixed_widths: Odds,
    /// Of an operand that an earlier check has computed.
    pub sharing: Odds,
    pub spec_constants: bool,
    /// Checks that only move data use floats too.
    moves_floats: bool,
    pub nested_subgroup_operations: bool,

    /// Branches name their merge blocks, which only Vulkan demands.
    pub structured: bool,
    pub maximal_reconvergence: bool,
    /// `SubgroupUniformControlFlowKHR`.
    pub subgroup_uniform_flow: bool,
    pub vulkan_memory_model: bool,
    /// Workgroup variables are blocks with offsets.
    pub explicit_layout: bool,
    pub untyped_pointers: bool,
    pub addresses: AddressStyle,
    /// What the case is aimed at.
    pub leads: Vec<Lead>,
    /// What the check that is being written is aimed at.
    pub focus: Option<Lead>,
    /// The types that the case is aimed at, with their signs.
    pub declared: Vec<ScalarType>,
    is_vulkan: bool,
    quirks: Vec<Quirk>,
    variety: usize,
    salt: u64,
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
        !older.is_vulkan() || older.has_extension("SPV_KHR_storage_buffer_storage_class");
    if keeps_profiles && has_buffers && dice.chance(config::OLDER_VERSION) { older } else { newest }
}

impl Swarm {
    /// A case with no aim has no leads.
    pub fn draw(dice: &mut impl Dice, support: Support, asked: &[Profile], leads: &[Lead]) -> Self {
        let mut profiles = draw_profiles(dice, support, asked);
        if !leads.is_empty() {
            let keeps_others = dice.chance(aimed::OTHER_PROFILES);
            profiles.retain(|&profile| keeps_others && profile != Profile::Matrix);
            leads.iter().for_each(|lead| include(&mut profiles, lead.host));
        }
        let has = |profile| profiles.contains(&profile);
        let types = dice.weighted(config::TYPES) + usize::from(has(Profile::Convert));
        let mut widths = dice
            .several(types, config::WIDTHS, |bits| support.has_type(ScalarType::unsigned(bits)));
        let mut formats = draw_formats(dice, support, &profiles, types);
        for ty in leads.iter().flat_map(|lead| lead.usage.types()) {
            match ty {
                ScalarType::Int { bits, .. } if support.has_type(ScalarType::unsigned(bits)) => {
                    include(&mut widths, bits)
                }
                ScalarType::Float(format) if support.has_type(ty) => include(&mut formats, format),
                _ => {}
            }
        }
        let mut controlled = formats.clone();
        include(&mut controlled, FloatFormat::F32);
        let mut counts = config::COUNTS.to_vec();
        counts.retain(|&(count, _)| {
            count == 1 || support.has_count(count) && dice.chance(config::COUNT)
        });
        let vulkan = support.is_vulkan();
        let uniform_storages: Vec<UniformStorage> =
            UniformStorage::ALL.into_iter().filter(|storage| storage.exists(support)).collect();
        let (mut quirks, quirk_odds) = (Quirk::ALL.to_vec(), dice.weighted(config::QUIRKS));
        quirks.retain(|quirk| quirk.is_legal(support) && dice.chance(quirk_odds));
        let foreign = dice.chance(config::FOREIGN_OPERANDS);
        let mut ops = operations(support, if foreign { profile::meant(asked) } else { &profiles });
        let roots = ops.clone();
        // Bulk dice, or these choices would take the first kilobyte of a fuzzer's input.
        let (common, rare, mut bulk) =
            (dice.weighted(config::COMMON_OPS), dice.weighted(config::RARE_OPS), dice.fork());
        ops.retain(|&op| bulk.chance(if expression::is_common(op) { common } else { rare }));
        Self {
            ops,
            floats: FloatControls::draw(dice, support, &controlled),
            signed: quirks.contains(&Quirk::MixedSigns)
                || vulkan && dice.chance(config::SIGNED_TYPES),
            uniform_storages: dice.subset(&uniform_storages, config::UNIFORM_STORAGE),
            detours: dice.subset(Detour::ALL, config::DETOUR),
            detour_odds: dice.weighted(config::DETOUR_ODDS),
            mixed_widths: dice.weighted(config::MIXED_WIDTHS),
            sharing: dice.weighted(config::SHARING),
            spec_constants: has(Profile::Spec),
            moves_floats: foreign || has(Profile::Float) || has(Profile::Bf16),
            nested_subgroup_operations: dice.chance(config::NESTED_SUBGROUP_OPERATIONS),

            // Only a merge block promises that the lanes of a subgroup rejoin.
            structured: vulkan || has(Profile::Subgroup) || dice.chance(config::STRUCTURED_KERNEL),
            maximal_reconvergence: has(Profile::Subgroup)
                && vulkan
                && support.features.has_extension("SPV_KHR_maximal_reconvergence")
                && dice.chance(config::MAXIMAL_RECONVERGENCE),
            subgroup_uniform_flow: has(Profile::Subgroup)
                && vulkan
                && support.features.has_extension("SPV_KHR_subgroup_uniform_control_flow")
                && dice.chance(config::SUBGROUP_UNIFORM_FLOW),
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
            addresses: AddressStyle::draw(&mut bulk),
            variety: dice.weighted(config::VARIETIES),
            salt: dice.bits(),
            leads: leads.to_vec(),
            focus: None,
            declared: Vec::new(),
            is_vulkan: vulkan,
            guests: if foreign { profile::meant(asked).to_vec() } else { Vec::new() },
            quirks,
            roots,
            profiles,
            widths,
            formats,
            counts,
        }
    }

    pub fn has(&self, profile: Profile) -> bool {
        self.profiles.contains(&profile)
    }

    pub fn is(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }

    /// Picks one of the few items that this case uses of those that `keep` leaves.
    pub fn pick<T: Copy>(
        &self,
        dice: &mut impl Dice,
        items: &[T],
        keep: impl Fn(T) -> bool,
    ) -> Option<T> {
        let seed = self.salt.wrapping_add(dice.below(self.variety) as u64);
        Xoshiro256PlusPlus::seed_from_u64(seed).pick_where(items, keep)
    }

    /// Like [`Self::pick`], but the focus wins.
    pub fn pick_op(
        &self,
        dice: &mut impl Dice,
        ops: &[Op],
        keep: impl Fn(Op) -> bool,
    ) -> Option<Op> {
        self.aimed_among(ops).filter(|&op| keep(op)).or_else(|| self.pick(dice, ops, keep))
    }

    pub fn aimed_among(&self, ops: &[Op]) -> Option<Op> {
        self.focus.map(|lead| lead.usage.op).filter(|op| ops.contains(op))
    }

    /// The focus, if it is a use of this operation.
    pub fn aimed_use(&self, op: Op) -> Option<Usage> {
        self.focus.map(|lead| lead.usage).filter(|usage| usage.op == op)
    }

    /// What the focus converts from, if it is this operation to this type.
    pub fn aimed_source(&self, dice: &mut impl Dice, op: Op, to: ScalarType) -> Option<ScalarType> {
        let usage = self.aimed_use(op).filter(|usage| usage.ty == signless(to))?;
        Some(match usage.source()? {
            ScalarType::Int { bits, .. } => self.int_of(dice, bits),
            other => other,
        })
    }

    /// The focus's type of this class, unless the target only carries that in another.
    pub fn aimed_scalar(&self, class: Class) -> Option<ScalarType> {
        self.focus?.scalar(class).filter(|scalar| match scalar {
            ScalarType::Float(format) => self.formats.contains(format),
            _ => true,
        })
    }

    /// The type of a count, an index or a selector.
    pub fn index_type(&self, dice: &mut impl Dice) -> ScalarType {
        if self.is(Quirk::OddWidths) { self.int(dice) } else { self.int_of(dice, 32) }
    }

    pub fn int(&self, dice: &mut impl Dice) -> ScalarType {
        let aimed = self.aimed_scalar(Class::Int);
        let bits = aimed.map_or_else(|| dice.pick(&self.widths), ScalarType::bits);
        self.int_of(dice, bits)
    }

    pub fn int_of(&self, dice: &mut impl Dice, bits: u32) -> ScalarType {
        let is_asked = |ty| self.is_vulkan && signless(ty) == ScalarType::signed(bits);
        if self.declared.iter().copied().any(is_asked) && dice.chance(aimed::DECLARED_SIGN) {
            return dice.pick_where(&self.declared, is_asked).unwrap_or(ScalarType::unsigned(bits));
        }
        ScalarType::Int { bits, signed: self.signed && dice.coin() }
    }

    /// A float that arithmetic works on.
    pub fn ieee(&self, dice: &mut impl Dice) -> ScalarType {
        if let Some(aimed) = self.aimed_scalar(Class::Float).filter(|&ty| !is_narrow(ty)) {
            return aimed;
        }
        let format = dice.pick_where(&self.formats, FloatFormat::is_ieee);
        ScalarType::Float(format.unwrap_or(FloatFormat::F32))
    }

    pub fn scalar(&self, dice: &mut impl Dice, class: Class) -> ScalarType {
        match class {
            Class::Bool => ScalarType::Bool,
            Class::Int => self.int(dice),
            Class::Float => self
                .aimed_scalar(class)
                .unwrap_or_else(|| ScalarType::Float(dice.pick(&self.formats))),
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
        let class = match self.focus.map(|lead| lead.usage) {
            Some(usage) if !is_typeless(usage.op) && usage.ty != ScalarType::Bool => {
                usage.ty.class()
            }
            _ if self.moves_floats => dice.weighted(config::NUMERIC_CLASSES),
            _ => Class::Int,
        };
        self.shape(dice, class)
    }

    pub fn any_shape(&self, dice: &mut impl Dice) -> Shape {
        let shape = self.numeric(dice);
        if dice.chance(config::BOOLEAN) { shape.of(ScalarType::Bool) } else { shape }
    }
}

fn include<T: PartialEq>(items: &mut Vec<T>, item: T) {
    if !items.contains(&item) {
        items.push(item);
    }
}

fn draw_profiles(dice: &mut impl Dice, support: Support, asked: &[Profile]) -> Vec<Profile> {
    let weights: Vec<_> =
        profile::meant(asked).iter().map(|&profile| (profile, config::profile(profile))).collect();
    let draws = dice.weighted(config::PROFILES);
    let profiles = dice.several(draws, &weights, |profile| profile.fits(support));
    // Where nothing that was asked for can be tested, the case still has to be a valid one.
    if profiles.is_empty() { vec![Profile::Integer] } else { profiles }
}

fn draw_formats(
    dice: &mut impl Dice,
    support: Support,
    profiles: &[Profile],
    draws: usize,
) -> Vec<FloatFormat> {
    let offered = |format| support.has_type(ScalarType::Float(format));
    let mut formats = dice.several(draws, config::FORMATS, offered);
    if profiles.contains(&Profile::Image) && offered(FloatFormat::F16) {
        include(&mut formats, FloatFormat::F16);
    }
    if profiles.contains(&Profile::Bf16) {
        formats.extend(dice.several(draws, config::NARROW_FORMATS, offered));
    }
    formats
}

/// The operations of expressions that belong to these profiles.
fn operations(support: Support, profiles: &[Profile]) -> Vec<Op> {
    let mut ops = expression::operations(support);
    ops.retain(|&op| {
        let family = op.row().family;
        profiles.iter().any(|profile| match profile {
            _ if matches!(family, Family::Logic | Family::Composite) => true,
            Profile::Float => family == Family::Floating,
            Profile::Convert | Profile::Bf16 => family == Family::Conversion,
            Profile::Spec => expression::specializes(op, support),
            _ => family == Family::Integer,
        })
    });
    ops
}
