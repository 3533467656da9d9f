//! Widens results by what reassociation may do to the tree that computed them. See `history`.

use super::{Directions, Flush, Number, Policy};
use crate::arith::{
    floats::Floats,
    format::{Grid, RELAXED},
    history::{Cover, History},
    interpolated,
};

impl Number {
    fn is_unit(&self) -> bool {
        self.set.is_single() && self.set.size() == 1.0
    }

    /// Whether it is a start such as the least float, of which `other` is less than one step.
    fn swamps(&self, other: &Self, grid: &Grid) -> bool {
        let size = self.set.size();
        !self.history.is_tree()
            && self.set.is_single()
            && (grid.largest / 2.0..=grid.largest).contains(&size)
            && other.term().reach() < size * grid.epsilon
    }

    /// Its history in a product with `other`. A factor of 1 may vanish, and leave a sum as it was.
    #[inline(always)]
    pub(super) fn factor(&self, other: &Self) -> History {
        match self.history.is_long_sum() && !other.is_unit() {
            true => self.history.as_factor(&self.set),
            false => self.term(),
        }
    }
}

impl Policy {
    /// The error that regrouping a tree may bring.
    #[inline(always)]
    pub(super) fn slack(&self, tree: &History) -> Option<f64> {
        if self.ideal { Some(0.0) } else { self.slack_under(self.cover(), tree) }
    }

    fn cover(&self) -> Cover {
        match self.flush {
            _ if self.relaxed => Cover::Relaxed,
            Flush::Never => Cover::KeepingSubnormals,
            Flush::May | Flush::Must => Cover::Flushing,
        }
    }

    #[inline(always)]
    fn slack_under(&self, cover: Cover, tree: &History) -> Option<f64> {
        let grid = if self.relaxed { Grid::of(self.format) } else { self.grid };
        match cover {
            Cover::None => None,
            Cover::KeepingSubnormals => tree.slack(grid, grid.tiny),
            Cover::Flushing => tree.slack(grid, grid.min_normal),
            Cover::Relaxed => tree.slack(&RELAXED, RELAXED.min_normal),
        }
    }

    /// How far the set of a value with this history is sure to reach past its real result.
    #[inline(always)]
    pub(super) fn margin(&self, history: &History) -> f64 {
        self.slack_under(history.cover, history).unwrap_or(0.0)
    }

    /// By how much to widen a sum whose terms bring `margin` with them. Notes that in a long `tree`.
    #[inline(always)]
    pub(super) fn slack_of_sum(&self, tree: &mut History, margin: f64) -> Option<f64> {
        let slack = self.slack(tree)?;
        if !tree.is_long() {
            return Some(slack);
        }
        tree.cover = self.cover();
        // A rounding mode or a flush may have moved the ends of the set inward.
        let rounded = match self.directions {
            Directions::Either => 0.0,
            _ => self.grid.epsilon * (tree.magnitude() + margin),
        };
        let flushed = if self.flush == Flush::Must { 2.0 * self.grid.min_normal } else { 0.0 };
        Some((slack - margin).max(0.0) + if slack > 0.0 { rounded + flushed } else { 0.0 })
    }

    /// By how much to widen the result of the step that makes `tree`.
    #[inline(always)]
    pub(in crate::arith) fn slack_of_step(
        &self,
        tree: &mut History,
        terms: Option<[&History; 2]>,
    ) -> Option<f64> {
        match terms {
            Some([a, b]) if tree.is_long() => {
                self.slack_of_sum(tree, self.margin(a) + self.margin(b))
            }
            _ => self.slack(tree),
        }
    }

    /// Makes `tree` the history of a result, and allows for every other grouping of it. For a sum,
    /// `terms` are the histories of its two sides.
    #[inline(always)]
    pub(super) fn grown(
        &self,
        mut result: Number,
        mut tree: History,
        terms: Option<[&History; 2]>,
    ) -> Number {
        let may_differ = tree.is_compound() || tree.is_interpolated();
        if may_differ && !self.ideal && !self.passes_on_infinity(&result.set, &tree) {
            result = self.widened(result, self.slack_of_step(&mut tree, terms));
            result.history.residual = 0;
        }
        (tree.flags, tree.residual) = (tree.flags | result.history.flags, result.history.residual);
        result.history = tree;
        result
    }

    /// Likewise for the sum of `a` and `b`.
    #[inline(always)]
    pub(super) fn summed(&self, result: Number, a: &Number, b: &Number) -> Number {
        let terms = [a.term(), b.term()];
        let (result, tree) = (self.moved(result, &terms), History::sum(terms[0], terms[1]));
        if self.keeps_infinities && (a.swamps(b, self.grid) || b.swamps(a, self.grid)) {
            // Whichever grouping overflows, it is to the infinity next to the result.
            let slack = tree.relative_error(self.grid) * tree.magnitude();
            return Number { history: History::NONE, ..self.widened(result, Some(slack)) };
        }
        self.grown(result, tree, Some([&a.history, &b.history]))
    }

    /// Allows for a sum of these terms being computed at the vertices. See `interpolated`.
    #[inline(always)]
    pub(super) fn moved(&self, sum: Number, [a, b]: &[History; 2]) -> Number {
        match History::carried_along(a, b) {
            Some(size) => self.widened(sum, Some(size * interpolated::share(self.is_half()))),
            None => sum,
        }
    }

    /// Likewise for the product of `a` and `b`.
    #[inline(always)]
    pub(super) fn scaled(&self, result: Number, tree: History, a: &Number, b: &Number) -> Number {
        let stays_a_sum =
            a.history.is_long_sum() && b.is_unit() || b.history.is_long_sum() && a.is_unit();
        self.grown(result, tree, stays_a_sum.then_some([&a.history, &b.history]))
    }

    /// Whether the result is an infinity that was a term of the tree, and so in every grouping.
    #[inline]
    pub(super) fn passes_on_infinity(&self, result: &Floats, tree: &History) -> bool {
        self.keeps_infinities && result.is_infinity() && tree.magnitude().is_infinite()
    }

    /// An operand of a function that identities may move across the tree that computed it, as in
    /// `sqrt(a * a)` or `log(a * b)`.
    pub(super) fn regrouped(&self, number: &Number) -> Number {
        if !number.history.is_tree() {
            return *number;
        }
        let tree = match number.history {
            sum if sum.is_long_sum() => sum.as_factor(&number.set),
            tree => tree,
        };
        match self.slack(&tree) {
            // The set of a single operation holds the infinity that it may overflow to.
            None if self.keeps_infinities && !number.history.is_compound() => *number,
            slack => self.widened(*number, slack),
        }
    }

    /// The left side of a comparison that terms may cross, as in `x + y < z` to `x < z - y`.
    pub(super) fn compared(&self, a: &Number, b: &Number) -> Number {
        // A start such as the least float is too far away for any grouping to matter.
        let dwarfs = |far: &Number, tree: &History| {
            !far.history.is_tree()
                && far.set.is_single()
                && far.set.size() > 4.0 * tree.reach()
                && (far.set.is_finite() || self.keeps_infinities)
        };
        let is_settled = |far, tree: &History| {
            !tree.is_tree() || dwarfs(far, tree) && self.slack(tree).is_some()
        };
        if is_settled(a, &b.history) && is_settled(b, &a.history) {
            return *a;
        }
        self.widened(*a, self.slack(&History::sum(a.term(), b.term())))
    }
}
