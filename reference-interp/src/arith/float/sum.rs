//! Sums and products in any order: dots, matrix products, reductions and scans.

use super::{Estimate, Number, Policy};
use crate::arith::{
    floats::{Floats, NAN},
    history::{APPROXIMATE, History},
    real::Real,
    scalar::Loss,
};

/// The real sum or product of the terms so far.
pub(in crate::arith) struct Running {
    policy: Policy,
    multiplies: bool,
    total: Option<Number>,
    /// How far the sets of the terms already reach past their real sum.
    margin: f64,
}

impl Running {
    pub fn new(policy: &Policy, multiplies: bool) -> Self {
        Self { policy: *policy, multiplies, total: None, margin: 0.0 }
    }

    pub fn push(&mut self, mut term: Number) {
        term.value = self.policy.concrete(Real::exact(term.value));
        // An infinity or a NaN decides a sum in any order, provided that the rest cannot overflow.
        if !self.multiplies && is_special(&term.set) {
            term.history = History::sum(History::NONE.term(&Floats::point(0.0)), History::NONE);
        }
        self.margin += self.policy.margin(&term.history);
        let ideal = self.policy.idealised();
        let mut total = match &self.total {
            None => term,
            Some(total) if self.multiplies => ideal.multiply(total, &term),
            Some(total) => ideal.add(total, &term),
        };
        total.value = self.policy.concrete(Real::exact(total.value));
        self.total = Some(total);
    }

    /// What any grouping of the terms may give. With none, the identity.
    pub fn result(&self) -> Number {
        let policy = self.policy.rounding_either_way();
        let Some(mut total) = self.total else { return Number::exact(f64::from(self.multiplies)) };
        let only_nan = total.set.has(NAN) && !total.set.has_numbers();
        if total.history.is_compound() && !only_nan {
            let slack = match self.multiplies || is_special(&total.set) {
                true => policy.slack(&total.history),
                false => policy.slack_of_sum(&mut total.history, self.margin),
            };
            total = policy.idealised().widened(total, slack);
        }
        let mut result = policy.map([&total], |[x]| Estimate::exact(x));
        result.history = total.history;
        // `push` hid the infinity from the tree, but a later factor may be regrouped into its term.
        if is_special(&total.set) && total.set.has_infinity() {
            result.history = History::sum(total.history, History::NONE.term(&total.set));
        }
        result.loss = result.loss.min(Some(Loss::MaybePoison)).max(total.loss);
        // A sum may start from +0.
        if self.multiplies { result } else { result.with_either_zero() }
    }
}

fn is_special(set: &Floats) -> bool {
    !set.has_numbers() || set.is_single() && set.has_infinity()
}

impl Policy {
    pub fn dot<'a>(&self, pairs: impl IntoIterator<Item = (&'a Number, &'a Number)>) -> Number {
        self.dot_onto(None, pairs)
    }

    /// A dot product and an addend, in any order.
    pub fn dot_onto<'a>(
        &self,
        addend: Option<Number>,
        pairs: impl IntoIterator<Item = (&'a Number, &'a Number)>,
    ) -> Number {
        let (ideal, mut sum) = (self.idealised(), Running::new(self, false));
        addend.into_iter().for_each(|addend| sum.push(addend));
        pairs.into_iter().for_each(|(a, b)| sum.push(ideal.multiply(a, b)));
        match sum.result() {
            // An identity such as `x * 0 = 0` may drop a NaN, or the sign of a zero.
            sum if self.regroups() && sum.set.has(NAN) => sum.losing(Some(Loss::Any)),
            sum if self.regroups() => sum.with_either_zero(),
            sum => sum,
        }
    }

    /// Vulkan's inherited precision: the worst error of the formula, on both sides of the real result.
    pub(super) fn inherit(&self, formula: impl Fn(&Self) -> Number) -> Number {
        self.inherited(formula(&self.for_formula()), formula(&self.idealised()))
    }

    pub(super) fn inherited(&self, computed: Number, real: Number) -> Number {
        let value = self.concrete(Real::exact(real.value));
        let ((lo, hi), (real_lo, real_hi)) = (computed.set.hull(), real.set.hull());
        let mut result = Number { value, history: History::NONE, ..computed };
        if result.loss.is_some() || !computed.set.has_numbers() {
            return result;
        }
        if computed.set.has(NAN) {
            return result.losing(Some(Loss::Any));
        }
        if lo != real_lo || hi != real_hi {
            let error = (real_lo - lo).max(hi - real_hi);
            result = result.or(self.widened(Number { loss: None, ..real }, Some(error)));
            // The real result need not be a float, so `widened` alone may leave it off the grid.
            result = self.rounding_either_way().map([&result], |[x]| Estimate::exact(x));
        }
        result = self.passed(&result).with_either_zero();
        let mut history = computed.history;
        history.flags = if history.is_tree() { 0 } else { APPROXIMATE };
        Number { history, ..result }
    }
}
