//! Subgroup operations among lanes that need not run together.
//!
//! Outside loops each lane runs an instruction at most once for each call, so the lanes that a target
//! runs together are some of those that meet here. A result is checked if all such sets give it.
//! In a loop a target may also join lanes of different iterations, and nothing is checked.

use super::{Machine, collective::Members, subgroups::Team};
use crate::{Cause, Reason, Scalar, Stop, program::Collective};
use assay_ir::{Assumption, Op};

/// Whether a result that a lane gets both alone and among all is also what it gets among some.
/// `BroadcastFirst` is left to its caller: the lanes between the first and the reader matter too.
fn is_monotonic(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        GroupNonUniformElect
            | GroupNonUniformAll
            | GroupNonUniformAny
            | GroupNonUniformAllEqual
            | GroupNonUniformBallot
            | GroupNonUniformInverseBallot
            | GroupNonUniformUMin
            | GroupNonUniformSMin
            | GroupNonUniformUMax
            | GroupNonUniformSMax
            | GroupNonUniformBitwiseAnd
            | GroupNonUniformBitwiseOr
            | GroupNonUniformLogicalAnd
            | GroupNonUniformLogicalOr
            // Alone, a lane that reads another gets poison.
            | GroupNonUniformBroadcast
            | GroupNonUniformShuffle
            | GroupNonUniformShuffleXor
            | GroupNonUniformShuffleUp
            | GroupNonUniformShuffleDown
    )
}

impl Machine<'_> {
    /// For lanes that the specifications do not keep together. `is_whole` says that none is missing.
    pub(super) fn doubt_about(&self, members: &Members, is_whole: bool) -> Option<Reason> {
        // Drivers move a block that leaves a loop out of it, where lanes of other iterations join.
        let mut steps = members[0].calls.iter().chain([&members[0].step]);
        let is_leaving = steps.any(|step| self.program.code.leaving_loops.contains(step));
        if !self.share_a_path(members) || is_leaving && !is_whole {
            return Some(Reason::ScatteredLanes);
        }
        let is_assumed = self.settings.features.assumed.contains(&Assumption::LanesStayTogether);
        (!is_assumed).then_some(Reason::PartedLanes)
    }

    pub(super) fn operate_in_doubt(
        &mut self,
        collective: &Collective,
        team: &Team,
        reason: Reason,
        members: &mut Members,
    ) -> Result<(), Stop> {
        let (to, reads_first) = (collective.to, collective.op == Op::GroupNonUniformBroadcastFirst);
        let is_in_loop = members[0].position.len() > members[0].calls.len() + 1;
        let mut alone = Vec::new();
        if !is_in_loop && (reads_first || is_monotonic(collective.op)) {
            for (member, &lane) in members.chunks_mut(1).zip(&team.lanes) {
                self.operate(collective, &Team { lanes: vec![lane], ..*team }, member)?;
                alone.extend_from_slice(&member[0].registers[to]);
            }
        }
        self.operate(collective, team, members)?;
        let mut alone = alone.into_iter();
        let mut agrees = vec![true; to.len as usize];
        for member in members {
            for (scalar, agrees) in member.registers[to].iter_mut().zip(&mut agrees) {
                let is_same = |own: Scalar| own.is_exact() && own.bits() == scalar.bits();
                *agrees = (*agrees || !reads_first)
                    & alone.next().is_some_and(is_same)
                    & scalar.is_exact();
                if !*agrees {
                    *scalar = Scalar::any(scalar.bits())
                        .because(Cause { instruction: self.here.0, reason });
                }
            }
        }
        Ok(())
    }
}
