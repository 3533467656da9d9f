//! Keeps an inquiry to one kind of failure, such as those that an earlier build does not have.

use crate::{FailingCase, reduce::Predicate};
use assay_oracle::{case::Case, goal::Goal, verdict::Judgement};

/// Takes out of a candidate's judgement the failures and the wrong values that are of no interest.
pub type Sieve<'a> = dyn FnMut(&Case, Judgement) -> anyhow::Result<Judgement> + 'a;

pub trait Scope {
    /// For one reduction. It is not shown the case that the reduction starts from.
    fn sieve(&self) -> Box<Sieve<'_>>;

    /// The id under which a repro with this one is filed.
    fn id_for(&self, id: &str) -> String;
}

/// The predicate, held to what the scope lets through.
pub(crate) fn within<'a>(
    scope: Option<&'a dyn Scope>,
    mut predicate: impl FnMut(&Goal, &Case, Judgement) -> anyhow::Result<Option<FailingCase>> + 'a,
) -> Box<Predicate<'a>> {
    let Some(mut sieve) = scope.map(Scope::sieve) else { return Box::new(predicate) };
    let mut is_start = true;
    Box::new(move |goal, case, judgement| {
        let is_in_scope = std::mem::take(&mut is_start);
        // Sifting costs a compile, so it is spent only on a candidate that would else be kept.
        match predicate(goal, case, judgement)? {
            Some(failing) if !is_in_scope => predicate(goal, case, sieve(case, failing.judgement)?),
            found => Ok(found),
        }
    })
}
