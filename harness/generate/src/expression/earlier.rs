//! The results of earlier checks, which later ones may use.

use super::{Leaf, NodeDef, Plan};
use crate::{dice::Dice, shape::Shape, values::nudge};
use assay_ir::{BlockId, Class, Cursor, Function, Hazard, Op, Signature, ValueId, cfg::Cfg};
use assay_reference::Scalar;
use std::rc::Rc;

#[derive(Clone, Debug)]
pub struct Earlier {
    pub value: ValueId,
    pub shape: Shape,
    /// What it may be, invocation after invocation if they differ. `None` for an exact integer or
    /// Boolean that only the run decides.
    pub lanes: Option<Rc<[Scalar]>>,
}

#[derive(Clone, Default)]
pub struct Pool {
    usable: Vec<Earlier>,
    /// By the check that is being written, each with the block in which it was at hand.
    offered: Vec<(BlockId, Earlier)>,
}

impl Earlier {
    pub fn is_exact(&self) -> bool {
        self.lanes.as_ref().is_none_or(|lanes| lanes.iter().all(Scalar::is_exact))
    }

    /// At or next to the least or the greatest value that it takes, or now and then another.
    pub(super) fn edge(&self, dice: &mut impl Dice) -> Option<u64> {
        let (lanes, scalar) = (self.lanes.as_ref()?, self.shape.scalar);
        let sign = 1 << (scalar.bits() - 1);
        let flip = if scalar.class() == Class::Float || dice.coin() { sign } else { 0 };
        let rank = |&bits: &u64| match scalar.class() {
            Class::Float if bits & sign != 0 => !bits & scalar.mask(),
            _ => bits ^ flip,
        };
        let all =
            lanes.iter().map(Scalar::bits).filter(|&bits| crate::values::is_finite(scalar, bits));
        let (least, most) = (all.clone().min_by_key(rank)?, all.max_by_key(rank)?);
        let any = lanes[dice.below(lanes.len())].bits();
        let edge = dice.pick(&[least, least, most, most, any, 0]);
        Some(nudge(dice, edge) & scalar.mask())
    }
}

impl Pool {
    pub fn usable(&self) -> &[Earlier] {
        &self.usable
    }

    pub fn offer(&mut self, at: Cursor, earlier: Earlier) {
        self.offered.push((at.block, earlier));
    }

    /// Ends a check, and keeps what every path to the next one has computed.
    pub fn settle(&mut self, main: &Function, next: BlockId) {
        let mut cfg = None;
        for (block, earlier) in self.offered.drain(..) {
            if block == next || cfg.get_or_insert_with(|| Cfg::new(main)).dominates(block, next) {
                self.usable.push(earlier);
            }
        }
    }
}

impl Plan {
    /// Whether it can use every earlier value that it asks for. If not, inputs stand in for the unknown ones.
    pub(super) fn takes_earlier_values(&self) -> bool {
        self.earlier.iter().all(|earlier| earlier.lanes.is_some()) || self.is_total()
    }

    pub(super) fn stands_for(&self, leaf: Leaf) -> Option<&Earlier> {
        let earlier = &self.earlier[leaf.earlier?];
        (earlier.lanes.is_some() || self.is_total()).then_some(earlier)
    }

    /// The components of each invocation and all their values, if the leaf is not free to be drawn.
    pub(super) fn given(&self, leaf: Leaf) -> Option<(usize, &[Scalar])> {
        let earlier = &self.earlier[leaf.earlier?];
        Some((earlier.shape.components(), earlier.lanes.as_deref()?))
    }

    /// Whether it is defined and exact for any operands. A shift's count is in bounds by its domain.
    fn is_total(&self) -> bool {
        self.earlier.iter().all(Earlier::is_exact)
            && self.nodes.iter().all(|node| match &node.def {
                _ if node.shape.class() == Class::Float => false,
                NodeDef::Leaf(_) => true,
                NodeDef::Apply(form, _) => {
                    let row = form.op.row();
                    (row.signature != Signature::Own || form.op == Op::Select)
                        && matches!(row.hazard, None | Some(Hazard::ShiftCount))
                        && form.decorations.is_empty()
                }
            })
    }
}
