//! Folds 16-bit conversions into the image instructions beside them.
//!
//! The texture unit can give 16-bit results, which it rounds toward zero, and take 16-bit
//! coordinates, which are signed. SPIR-V has neither, so this pass only notes where they will do.

use crate::{Fault, Faults, float_modes::FloatModes};
use assay_ir::{
    Decorations,
    FloatFormat::{F16, F32},
    Module,
    Op::*,
    ScalarType, TexelAccess, ValueId,
    spirv::{Dim, FPRoundingMode as Rounding},
};
use std::collections::{HashMap, HashSet};

#[derive(Default)]
pub struct Narrowing {
    results: HashSet<ValueId>,
    /// The conversions whose work an image instruction has done.
    absorbed: HashSet<ValueId>,
    /// For an image instruction, the 16-bit values that make up its coordinate.
    coordinates: HashMap<ValueId, Vec<ValueId>>,
}

struct Pass<'a> {
    module: &'a Module,
    modes: &'a FloatModes,
    faults: Faults,
    /// `None` stands for a terminator.
    users: HashMap<ValueId, Vec<Option<ValueId>>>,
}

impl Narrowing {
    pub fn new(module: &Module, modes: &FloatModes, faults: Faults) -> Self {
        let mut narrowing = Self::default();
        let functions = Vec::from_iter(
            module.reachable_functions().into_iter().map(|it| &module.functions[it]),
        );
        let instructions = || functions.iter().flat_map(|function| function.instructions());
        let accesses = Vec::from_iter(
            instructions().filter_map(|it| Some((it, TexelAccess::of(module[it].inst()?)?))),
        );
        if accesses.is_empty() {
            return narrowing;
        }
        let mut pass = Pass { module, modes, faults, users: HashMap::new() };
        let by_instructions = instructions().flat_map(|user| {
            module[user].def.operands().into_iter().map(move |it| (it, Some(user)))
        });
        let blocks =
            functions.iter().flat_map(|it| it.order.iter().map(|&block| &it.blocks[block]));
        let by_terminators = blocks.filter_map(|block| Some((block.terminator.operand()?, None)));
        for (operand, user) in by_instructions.chain(by_terminators) {
            pass.users.entry(operand).or_default().push(user);
        }
        for (value, access) in accesses {
            if let Some(conversions) = pass.conversions_of(value) {
                narrowing.results.insert(value);
                narrowing.absorbed.extend(conversions);
            }
            narrowing.coordinates.extend(pass.coordinates(&access).map(|sources| (value, sources)));
        }
        narrowing
    }

    pub fn has_narrow_result(&self, instruction: ValueId) -> bool {
        self.results.contains(&instruction)
    }

    pub fn has_absorbed(&self, conversion: ValueId) -> bool {
        self.absorbed.contains(&conversion)
    }

    pub fn narrow_coordinates(&self, instruction: ValueId) -> Option<&[ValueId]> {
        self.coordinates.get(&instruction).map(Vec::as_slice)
    }
}

impl Pass<'_> {
    /// The conversions to 16 bits of a texel and its components, if nothing else uses them.
    fn conversions_of(&self, texel: ValueId) -> Option<Vec<ValueId>> {
        let (mut conversions, mut has_wide_use, mut parts) = (Vec::new(), false, vec![texel]);
        while let Some(part) = parts.pop() {
            for &user in self.users.get(&part).into_iter().flatten() {
                match user {
                    Some(user) if self.module[user].op() == Some(CompositeExtract) => {
                        parts.push(user)
                    }
                    Some(user) if self.is_foldable(user) => conversions.push(user),
                    _ => has_wide_use = true,
                }
            }
        }
        let may_narrow = !has_wide_use || self.faults.has(Fault::Tex16ResultHasWideUse);
        (may_narrow && !conversions.is_empty()).then_some(conversions)
    }

    fn is_foldable(&self, conversion: ValueId) -> bool {
        let value = &self.module[conversion];
        match (value.op(), self.module.shape(conversion)) {
            (Some(UConvert | SConvert), Some((scalar, _))) => scalar.bits() == 16,
            (Some(FConvert), Some((ScalarType::Float(F16), _))) => {
                let may_truncate = match value.decorations.rounding() {
                    Some(rounding) => rounding == Rounding::RTZ,
                    None => !self.modes.demands_nearest(F16) && !self.modes.demands_nearest(F32),
                };
                // The unit keeps subnormals.
                (may_truncate || self.faults.has(Fault::Tex16RoundingModeIgnored))
                    && !self.modes.flushes(F16)
            }
            _ => false,
        }
    }

    /// No image is so large that the sign of a 16-bit coordinate matters, but a texel buffer may be.
    fn coordinates(&self, access: &TexelAccess) -> Option<Vec<ValueId>> {
        let module = self.module;
        let is_buffer = module.types.image(module[access.image].ty)?.dim == Dim::DimBuffer;
        let ignores_sign = !is_buffer || self.faults.has(Fault::Tex16BufferIndexSign);
        let source = |&part: &ValueId| {
            let inst = module[part].inst()?;
            let extends = inst.op == SConvert || inst.op == UConvert && ignores_sign;
            let source = *inst.args.first().filter(|_| extends)?;
            (module.shape(source)?.0.bits() == 16).then_some(source)
        };
        let whole = module[access.coordinate].inst().filter(|_| access.offset.is_none())?;
        match whole.op {
            CompositeConstruct => whole.args.iter().map(source).collect(),
            _ => Some(vec![source(&access.coordinate)?]),
        }
    }
}
