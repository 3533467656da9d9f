//! Subgroup operations, workgroup collectives and derivatives, from ballots, shuffles and scans.

use super::{Backend, scratch::grow};
use crate::{
    Error,
    alu::{Alu, FloatOp, Integer, IntegerOp, Relation, Width},
    device::WIDEST,
    machine::{Action, Field, Operand, Segment, Span},
    select::{Floats, Parts, Site, reads_signed},
};
use assay_ir::{
    Op::*,
    ScalarType, Signature,
    spirv::{GroupOperation, Scope},
};
use smallvec::smallvec;

/// What one lane hands to others through memory.
pub const SLOT: Field = Field { offset: 0, bytes: 8 };

fn span(site: Site) -> Option<Span> {
    Some(match site.inst.literals.first().map(|&literal| GroupOperation::from_u32(literal)) {
        None | Some(Some(GroupOperation::Reduce)) => Span::ALL,
        Some(Some(GroupOperation::InclusiveScan)) => Span::Inclusive,
        Some(Some(GroupOperation::ExclusiveScan)) => Span::Exclusive,
        Some(Some(GroupOperation::ClusteredReduce)) => {
            Span::Cluster(site.args.get(2)?[0].constant()?.clamp(1, WIDEST.into()) as u32)
        }
        _ => return None,
    })
}

/// How a scan combines two values, and what it gives for none.
fn combiner(site: Site) -> Option<(Alu, u64)> {
    let ty = Integer::new(site.scalar(1), reads_signed(site.op()));
    let float = |op, identity| {
        let floats = site.floats_of(1)?;
        Some((floats.alu(op), floats.constant(identity).constant()?))
    };
    Some(match site.op() {
        GroupNonUniformIAdd | GroupIAdd => (Alu::Add(ty.width), 0),
        GroupNonUniformIMul => (Alu::Multiply(ty.width), 1),
        GroupNonUniformSMin | GroupNonUniformUMin | GroupSMin | GroupUMin => {
            (Alu::Min(ty), ty.wrap(ty.max()))
        }
        GroupNonUniformSMax | GroupNonUniformUMax | GroupSMax | GroupUMax => {
            (Alu::Max(ty), ty.wrap(ty.min()))
        }
        GroupNonUniformBitwiseAnd | GroupNonUniformLogicalAnd | GroupAll => {
            (Alu::And, ty.width.mask())
        }
        GroupNonUniformBitwiseOr | GroupNonUniformLogicalOr | GroupAny => (Alu::Or, 0),
        GroupNonUniformBitwiseXor | GroupNonUniformLogicalXor => (Alu::Xor, 0),
        GroupNonUniformFAdd | GroupFAdd => float(FloatOp::Add, 0.0)?,
        GroupNonUniformFMul => float(FloatOp::Multiply, 1.0)?,
        GroupNonUniformFMin | GroupFMin => float(FloatOp::MinNumber, f64::INFINITY)?,
        GroupNonUniformFMax | GroupFMax => float(FloatOp::MaxNumber, f64::NEG_INFINITY)?,
        _ => return None,
    })
}

impl Backend<'_> {
    pub(super) fn scan(&self, op: Alu, span: Span, value: Operand, identity: u64) -> Operand {
        self.unit.emitter.emit(Action::Scan(op, span), span != Span::ALL, &[value, identity.into()])
    }

    fn ballot(&self, condition: Operand) -> Operand {
        self.unit.emitter.emit(Action::Ballot, false, &[condition])
    }

    fn shuffle(&self, scalar: ScalarType, value: Operand, lane: Operand) -> Operand {
        let operands = [value, lane, scalar.mask().into()];
        match value.is_vector() {
            true => self.unit.emitter.emit(Action::Shuffle, lane.is_vector(), &operands),
            false => value,
        }
    }

    fn first_lane(&self) -> Operand {
        self.unit.emitter.wide().apply(IntegerOp::TrailingZeros, &[self.ballot(Operand::ONE)])
    }

    pub(super) fn group(&mut self, site: Site) -> Result<Parts, Error> {
        let has_scope = !matches!(site.op(), GroupNonUniformQuadAllKHR | GroupNonUniformQuadAnyKHR);
        let parts = if has_scope && site.args[0][0] == (Scope::Workgroup as u64).into() {
            self.workgroup_collective(site)
        } else if matches!(site.op().row().signature, Signature::Scan(_)) {
            self.subgroup_scan(site)
        } else if let Some(lane) = self.source_lane(site) {
            Some(
                site.args[1].iter().map(|&part| self.shuffle(site.scalar(1), part, lane)).collect(),
            )
        } else if site.op() == GroupNonUniformBallot {
            Some(smallvec![
                self.ballot(site.args[1][0]),
                Operand::ZERO,
                Operand::ZERO,
                Operand::ZERO
            ])
        } else {
            self.vote(site).or_else(|| self.read_ballot(site)).map(|result| smallvec![result])
        };
        parts.ok_or_else(|| site.unsupported())
    }

    fn subgroup_scan(&self, site: Site) -> Option<Parts> {
        let ((op, identity), span) = (combiner(site)?, span(site)?);
        let parts = site.args[1].iter().map(|&part| self.scan(op, span, part, identity)).collect();
        Some(match site.floats_of(1) {
            Some(floats) => site.flush(floats.format, parts),
            None => parts,
        })
    }

    /// For an operation that moves a value between lanes, the lane that it comes from.
    fn source_lane(&self, site: Site) -> Option<Operand> {
        let (emitter, lane) = (site.emitter, self.ids.lane);
        let wide = emitter.wide();
        let operand = |index: usize| site.args.get(index).map(|parts| parts[0]);
        let in_cluster =
            |last: u64, place| emitter.or(emitter.and(lane, !last), emitter.and(place, last));
        Some(match site.op() {
            GroupNonUniformBroadcastFirst => self.first_lane(),
            GroupNonUniformBroadcast | GroupNonUniformShuffle | GroupBroadcast => operand(2)?,
            GroupNonUniformShuffleXor => emitter.xor(lane, operand(2)?),
            GroupNonUniformShuffleUp => wide.sub(lane, operand(2)?),
            GroupNonUniformShuffleDown => wide.add(lane, operand(2)?),
            GroupNonUniformQuadBroadcast => in_cluster(3, operand(2)?),
            GroupNonUniformQuadSwap => emitter.xor(lane, wide.add(operand(2)?, 1)),
            GroupNonUniformRotateKHR => {
                let cluster =
                    operand(3).map_or(Some(self.unit.geometry.width.into()), Operand::constant)?;
                in_cluster(cluster.wrapping_sub(1), wide.add(lane, operand(2)?))
            }
            _ => return None,
        })
    }

    fn vote(&self, site: Site) -> Option<Operand> {
        let (emitter, lane) = (site.emitter, self.ids.lane);
        let value = site.args.last()?;
        let all = |condition| emitter.equal(self.ballot(emitter.not(condition)), 0);
        let in_quad = |condition| {
            emitter.and(emitter.shift_right(self.ballot(condition), emitter.and(lane, !3)), 15)
        };
        Some(match site.op() {
            GroupNonUniformElect => emitter.equal(lane, self.first_lane()),
            GroupNonUniformAll | GroupAll => all(value[0]),
            GroupNonUniformAny | GroupAny => emitter.is_set(self.ballot(value[0])),
            GroupNonUniformQuadAllKHR => emitter.equal(in_quad(emitter.not(value[0])), 0),
            GroupNonUniformQuadAnyKHR => emitter.is_set(in_quad(value[0])),
            GroupNonUniformAllEqual => {
                let first = self.first_lane();
                let agrees = |&part| match site.floats_of(1) {
                    Some(floats) => floats.compare(
                        Relation::EQUAL,
                        part,
                        self.shuffle(site.scalar(1), part, first),
                    ),
                    None => emitter.equal(part, self.shuffle(site.scalar(1), part, first)),
                };
                all(value.iter().map(agrees).reduce(|a, b| emitter.and(a, b))?)
            }
            _ => return None,
        })
    }

    /// No subgroup is wider than the first word of a ballot.
    fn read_ballot(&self, site: Site) -> Option<Operand> {
        let emitter = site.emitter;
        let bits = emitter.and(site.args.get(1)?[0], self.all_lanes());
        let words = emitter.ints(Integer { width: Width::W32, signed: false });
        let number = match site.op() {
            GroupNonUniformInverseBallot => emitter.shift_right(bits, self.ids.lane),
            GroupNonUniformBallotBitExtract => emitter.shift_right(bits, site.args[2][0]),
            GroupNonUniformBallotFindLSB => words.apply(IntegerOp::TrailingZeros, &[bits]),
            GroupNonUniformBallotFindMSB => words.highest_bit(bits),
            GroupNonUniformBallotBitCount => {
                let counted = match span(site)? {
                    Span::Cluster(_) => bits,
                    span => emitter.and(bits, self.lanes_below(span == Span::Inclusive)),
                };
                words.apply(IntegerOp::CountOnes, &[counted])
            }
            _ => return None,
        };
        Some(emitter.and(number, site.result_scalar().mask()))
    }

    /// The address of this many slots, for lanes to pass values to each other. Each instruction has
    /// its own, since subgroups may be at different ones.
    pub(super) fn exchange(&mut self, slots: u64) -> Operand {
        let offset = grow(&mut self.footprint.exchange, slots * u64::from(SLOT.bytes));
        Segment::Exchange.address(offset).into()
    }

    pub(super) fn slot(&self, first: Operand, index: Operand) -> Operand {
        self.unit.emitter.wide().mul_add(index, u64::from(SLOT.bytes), first)
    }

    fn workgroup_collective(&mut self, site: Site) -> Option<Parts> {
        let (emitter, geometry) = (site.emitter, self.unit.geometry);
        let invocations = u64::from(geometry.invocations());
        let first = self.exchange(invocations);
        let (action, operands) = if site.op() == GroupBroadcast {
            let id = [0, 1, 2].map(|axis| site.args[2].get(axis).copied().unwrap_or(Operand::ZERO));
            let source = self.slot(first, self.flatten(id, geometry.local.map(u64::from)));
            (Action::Load(SLOT), [source, Operand::ZERO, Operand::ZERO])
        } else {
            let (op, identity) = combiner(site)?;
            let count = match span(site)? {
                Span::Cluster(_) => invocations.into(),
                span => emitter.wide().add(self.ids.slot, u64::from(span == Span::Inclusive)),
            };
            (Action::Gather(op), [first, count, identity.into()])
        };
        let own = self.slot(first, self.ids.slot);
        let collect = |&part| {
            emitter.effect(Action::Store(SLOT), &[own, part]);
            emitter.effect(Action::Wait, &[]);
            let result = emitter.derive(action, &operands);
            emitter.effect(Action::Wait, &[]);
            result
        };
        Some(site.args[1].iter().map(collect).collect())
    }

    /// From one lane of a quad to the next: along x for bit 1, and along y for bit 2.
    pub(super) fn difference(
        &self,
        floats: Floats,
        value: Operand,
        bit: u64,
        is_coarse: bool,
    ) -> Operand {
        let emitter = floats.emitter;
        let near = emitter.and(self.ids.lane, if is_coarse { !3 } else { !bit });
        let from = |lane| self.shuffle(ScalarType::Float(floats.format), value, lane);
        floats.sub(from(emitter.or(near, bit)), from(near))
    }

    pub(super) fn derivative(&self, site: Site) -> Result<Parts, Error> {
        let floats = site.floats_of(0).ok_or_else(|| site.unsupported())?;
        let is_coarse = matches!(site.op(), DPdxCoarse | DPdyCoarse | FwidthCoarse);
        let along = |value, bit| self.difference(floats, value, bit, is_coarse);
        let derive = |&value| match site.op() {
            DPdx | DPdxFine | DPdxCoarse => along(value, 1),
            DPdy | DPdyFine | DPdyCoarse => along(value, 2),
            _ => floats.add(floats.abs(along(value, 1)), floats.abs(along(value, 2))),
        };
        Ok(site.flush(floats.format, site.args[0].iter().map(derive).collect()))
    }
}
