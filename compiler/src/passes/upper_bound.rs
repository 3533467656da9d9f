//! The most that an integer can be, read as unsigned, by how it was made.

use super::{builder::Builder, homes::Homes};
use crate::Fault;
use assay_ir::{Def, Inst, Op::*, ValueId, spirv::GroupOperation};

/// How many values one question may visit. This also ends the cycles through phis.
const MOST_VISITS: usize = 48;

pub fn upper_bound(builder: &Builder, homes: &Homes, value: ValueId) -> u64 {
    Search { builder, homes, visits_left: MOST_VISITS }.bound(value)
}

struct Search<'a, 'm> {
    builder: &'a Builder<'m>,
    homes: &'a Homes,
    visits_left: usize,
}

/// The largest number with no more bits than this one.
fn filled(bound: u64) -> u64 {
    u64::MAX.checked_shr(bound.leading_zeros()).unwrap_or(0)
}

impl Search<'_, '_> {
    fn bound(&mut self, value: ValueId) -> u64 {
        let builder = self.builder;
        let ones = builder.scalar(value).map_or(u64::MAX, |scalar| scalar.mask());
        if let Some(bits) = builder.splat_bits(value) {
            return bits;
        } else if self.visits_left == 0 {
            return ones;
        }
        self.visits_left -= 1;
        let bound = match &builder.module[value].def {
            Def::Inst(inst) => self.of_instruction(inst),
            Def::Phi(_) if self.homes.is_in_loop_header(value) => {
                self.carried_round(value).and_then(|sources| self.largest(&sources))
            }
            phi @ Def::Phi(_) => self.largest(&phi.operands()),
            _ => None,
        };
        // What may wrap can be anything.
        bound.map_or(ones, |bound| bound.min(ones))
    }

    fn largest(&mut self, values: &[ValueId]) -> Option<u64> {
        values.iter().map(|&value| self.bound(value)).max()
    }

    /// The values that reach a loop's phi through nothing but phis and selects.
    fn carried_round(&self, phi: ValueId) -> Option<Vec<ValueId>> {
        let first_arm = usize::from(!self.builder.has(Fault::BoundOfPhiMisreadsSelect));
        let (mut work, mut seen, mut sources) = (vec![phi], Vec::new(), Vec::new());
        while let Some(value) = work.pop() {
            if seen.contains(&value) {
                continue;
            } else if seen.len() == MOST_VISITS {
                return None;
            }
            seen.push(value);
            match &self.builder.module[value].def {
                def @ Def::Phi(_) => work.extend(def.operands()),
                Def::Inst(Inst { op: Select, args, .. }) => work.extend(&args[first_arm..][..2]),
                _ => sources.push(value),
            }
        }
        Some(sources)
    }

    fn of_instruction(&mut self, inst: &Inst) -> Option<u64> {
        let (builder, args) = (self.builder, &inst.args);
        let constant = || builder.splat_bits(args[1]);
        Some(match inst.op {
            BitwiseAnd | GlslUMin | ClUMin => self.bound(args[0]).min(self.bound(args[1])),
            GlslUMax | ClUMax => self.largest(args)?,
            GlslUClamp | ClUClamp => self.bound(args[2]),
            BitwiseOr | BitwiseXor => filled(self.largest(args)?),
            IAdd => self.bound(args[0]).saturating_add(self.bound(args[1])),
            IMul => self.bound(args[0]).saturating_mul(self.bound(args[1])),
            UMod => constant()?.checked_sub(1)?,
            UDiv => self.bound(args[0]).checked_div(constant()?)?,
            ShiftRightLogical => {
                let bits = builder.scalar(args[0])?.bits();
                self.bound(args[0]) >> constant().filter(|&count| count < bits.into())?
            }
            Select => self.largest(&args[1..])?,
            UConvert => self.bound(args[0]),
            BitCount => builder.scalar(args[0])?.bits().into(),
            GroupNonUniformUMax => self.bound(args[1]),
            GroupNonUniformBitwiseOr | GroupNonUniformBitwiseXor => filled(self.bound(args[1])),
            GroupNonUniformUMin | GroupNonUniformBitwiseAnd => {
                // The first lane of an exclusive scan gets the identity, which has every bit set.
                let gives_identity = inst.literals[..] == [GroupOperation::ExclusiveScan as u32];
                (!gives_identity || builder.has(Fault::BoundForgetsScanIdentity))
                    .then(|| self.bound(args[1]))?
            }
            _ => return None,
        })
    }
}
