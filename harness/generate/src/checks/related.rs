//! Expressions whose operations share operands and constants, as those of a rewrite rule do.

use crate::{
    config::expression as config,
    dice::Dice,
    expression::{self, Demand, Earlier, Plan, Planner, Stage},
    program::Generator,
    shape::Shape,
};
use assay_ir::{Family, Op};

impl Generator<'_> {
    /// Later expressions take the inputs of earlier ones, since a load costs a compiler more than
    /// the operations do.
    pub(super) fn related_check(&mut self, families: &[Family]) -> Option<String> {
        let (mut inputs, mut subject) = (Vec::new(), None);
        // Most rules see scalars, and a vector costs a compiler as much as several.
        let count = self.swarm.count(&mut self.dice).min(self.swarm.count(&mut self.dice));
        for _ in 0..self.dice.within(config::RELATED) {
            let Some((mut plan, op, shape)) = self.related_plan(families, count, &inputs) else {
                continue;
            };
            let exposed = plan.expose_inputs();
            let Some(mut roots) = self.realize(&plan, Demand::Tight) else { continue };
            inputs.extend(
                roots.split_off(roots.len() - exposed).into_iter().filter(|it| it.lanes.is_some()),
            );
            roots.into_iter().for_each(|root| self.output_root(root));
            subject.get_or_insert_with(|| format!("{} {shape}", op.row().name));
        }
        subject
    }

    fn related_plan(
        &mut self,
        families: &[Family],
        count: u32,
        inputs: &[Earlier],
    ) -> Option<(Plan, Op, Shape)> {
        // Each operand of a connective or a selection is a whole expression, so more rules start there.
        let weight = |op: Op| match op.row().family {
            family if !families.contains(&family) => 0,
            Family::Logic => config::LOGIC_ROOT * expression::renown(op),
            _ => expression::renown(op),
        };
        let roots = Vec::from_iter(self.swarm.roots.iter().map(|&op| (op, weight(op))));
        let op = self.dice.weighted_where(&roots, |_| true)?;
        let (form, shape) = (0..config::OWN_SHAPE_TRIES).find_map(|_| {
            let shape = Shape { count, ..self.result_shape(op, false)? };
            Some((self.planner().form(op, shape)?, shape))
        })?;
        let mut planner = match inputs {
            [] => self.planner(),
            earlier => Planner { earlier, sharing: config::SAME_INPUT, ..self.planner() },
        };
        let (kinship, depth) = (
            planner.dice.weighted(config::CLOSE_KINSHIPS),
            planner.dice.weighted(config::CLOSE_DEPTHS),
        );
        let mut plan = planner.plan_with(kinship);
        let root = planner.apply(&mut plan, form, shape, depth, Stage::Lane);
        plan.roots.push(root);
        if planner.dice.chance(config::INNER_ROOT) {
            planner.add_twin(&mut plan);
        }
        Some((plan, op, shape))
    }
}
