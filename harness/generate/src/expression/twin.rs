//! Parts of a plan that are built like others, which a compiler must tell apart.

use super::{Form, NodeDef, NodeId, Plan, Planner, Stage, grow::Site, require, vocabulary};
use crate::{config::expression as config, dice::Dice, shape::Shape, values::Domain};
use assay_ir::{Family, Signature};

/// What makes a twin differ from its model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Difference {
    Nothing,
    Leaf,
    Operation,
    Order,
}

impl Planner<'_, '_> {
    /// A copy of a subtree, with mostly one thing changed. What is unchanged below is shared.
    pub(super) fn twin(&mut self, plan: &mut Plan, model: NodeId) -> NodeId {
        let difference = self.dice.weighted(config::DIFFERENCES);
        let twin = self.copy(plan, model, difference);
        if self.dice.chance(config::SECOND_DIFFERENCE) { self.twin(plan, twin) } else { twin }
    }

    fn copy(&mut self, plan: &mut Plan, model: NodeId, difference: Difference) -> NodeId {
        let node = plan.nodes[model].clone();
        let (mut form, mut args) = match node.def {
            NodeDef::Leaf(leaf) if difference == Difference::Leaf => {
                return plan.push(node.shape, node.stage, NodeDef::Leaf(leaf.afresh()));
            }
            NodeDef::Leaf(_) => return model,
            NodeDef::Apply(form, args) => (form, args),
        };
        // An operation that keeps its operand in bounds must stay as it is.
        let is_open = |place: usize| match plan.nodes[args[place]].def {
            NodeDef::Leaf(leaf) => {
                difference == Difference::Leaf && !matches!(leaf.domain, Domain::Exactly(_))
            }
            NodeDef::Apply(..) => !form.operands[place].domain.is_binding(),
        };
        let below = self.dice.pick_where(&Vec::from_iter(0..args.len()), is_open);
        match (below, difference) {
            (Some(place), _) if difference == Difference::Leaf || self.dice.coin() => {
                args[place] = self.copy(plan, args[place], difference);
            }
            (_, Difference::Operation | Difference::Leaf) => {
                if let Some(neighbour) = self.neighbour(&form, node.shape, node.stage) {
                    return self.node(plan, neighbour, node.shape, node.stage, &args);
                }
            }
            (_, Difference::Order) => {
                if let [.., a, b] = form.operands[..]
                    && a.shape == b.shape
                    && a.domain == b.domain
                {
                    let last = args.len() - 1;
                    args.swap(last - 1, last);
                }
            }
            _ => {}
        }
        // Two operations that differ only in what they promise must not be merged into the bolder.
        if self.dice.chance(config::TWIN_WITHOUT_DECORATIONS) {
            form.decorations.clear();
        }
        plan.push(node.shape, node.stage, NodeDef::Apply(form, args))
    }

    /// `outer` on the result of itself or of its inverse. Their other operands are the same, or
    /// are drawn alike, which makes related constants.
    pub(super) fn stacked(
        &mut self,
        plan: &mut Plan,
        outer: &Form,
        shape: Shape,
        site: Site,
    ) -> Option<NodeId> {
        require(outer.operands[0].shape == shape && !outer.operands[0].domain.is_binding())?;
        let inverses =
            self.swarm.roots.iter().copied().filter(|&op| vocabulary::are_inverse(op, outer.op));
        let inverse = self
            .form_among(inverses.collect(), shape, site.stage)
            .filter(|_| self.dice.chance(config::INVERSE));
        let inner = inverse.unwrap_or_else(|| outer.clone());
        require(
            inner.operands.iter().map(|it| it.shape).eq(outer.operands.iter().map(|it| it.shape)),
        )?;
        let mut args = Vec::new();
        for (place, &wanted) in inner.operands.iter().enumerate() {
            let (depth, main) = if place == 0 { (site.depth - 2, site.main) } else { (0, false) };
            args.push(self.grow(
                plan,
                wanted,
                Site { depth, main, consumer: Some(inner.op), ..site },
            ));
        }
        args[0] = self.node(plan, inner, shape, site.stage, &args);
        for side in &mut args[1..] {
            if matches!(plan.nodes[*side].def, NodeDef::Leaf(_)) && self.dice.coin() {
                *side = self.copy(plan, *side, Difference::Leaf);
            }
        }
        Some(self.node(plan, outer.clone(), shape, site.stage, &args))
    }

    /// Another operation that takes the same operands.
    fn neighbour(&mut self, form: &Form, shape: Shape, stage: Stage) -> Option<Form> {
        let mut ops = self.swarm.roots.clone();
        ops.retain(|&op| op != form.op && vocabulary::are_kin(op, form.op));
        self.form_among(ops, shape, stage).filter(|neighbour| {
            neighbour.operands.len() == form.operands.len()
                && neighbour.operands.iter().zip(&form.operands).all(|(new, old)| {
                    new.shape == old.shape && (new.domain == old.domain || !new.domain.is_binding())
                })
        })
    }

    /// Adds a second root that is built like the first.
    pub fn add_twin(&mut self, plan: &mut Plan) {
        let twin = self.twin(plan, plan.roots[0]);
        plan.roots.push(twin);
    }

    /// Adds a second root over the operands of the first: the same conversion in another mode, or a
    /// neighbouring operation. A compiler must keep the two apart.
    pub fn add_sibling(&mut self, plan: &mut Plan) {
        let first = plan.nodes[plan.roots[0]].clone();
        let NodeDef::Apply(mut form, mut args) = first.def else { return };
        let row = form.op.row();
        if let Some(pair) = &mut form.pair {
            pair.taken = 1 - pair.taken;
            let shape = pair.shapes[pair.taken];
            let sibling = plan.push(shape, first.stage, NodeDef::Apply(form, args));
            return plan.roots.push(sibling);
        }
        if row.family == Family::Conversion {
            form.decorations = self.conversion_modes(form.op, first.shape);
        } else if matches!(
            row.signature,
            Signature::Same(..) | Signature::Compare(_) | Signature::Shift
        ) {
            let Some(neighbour) = self.neighbour(&form, first.shape, first.stage) else { return };
            *form = neighbour;
            if matches!(row.signature, Signature::Compare(_)) && self.dice.coin() {
                args.reverse();
            }
        } else {
            return;
        }
        let sibling = self.node(plan, *form, first.shape, first.stage, &args);
        plan.roots.push(sibling);
    }

    /// Also stores a value from inside the expression, which gives it a second use.
    pub fn add_inner_root(&mut self, plan: &mut Plan) {
        let nodes: Vec<NodeId> = (0..plan.roots[0]).collect();
        let inner = self.dice.pick_where(&nodes, |node| {
            matches!(plan.nodes[node].def, NodeDef::Apply(..))
                && !plan.nodes[node].shape.is_matrix()
        });
        plan.roots.extend(inner);
    }
}
