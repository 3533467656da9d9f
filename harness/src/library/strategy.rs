//! Cases for proptest.

use super::{Finding, Hunt, loan::Guarded};
use assay_oracle::{
    case::Case,
    judge::{JudgeOptions, judge_sampling},
    target::Target,
    verdict::Judgement,
};
use proptest::{
    arbitrary::any,
    strategy::{NewTree, Strategy, ValueTree},
    test_runner::TestRunner,
};
use std::{
    fmt,
    ops::Deref,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

/// A strategy that draws cases for this target. One that fails a property shrinks in one step, by our
/// reducer, to the repro of a finding that fails it too.
///
/// ```
/// use proptest::prelude::*;
/// use spirv_assay::{strategy, target};
///
/// let pass = target::function("copy", |words| Ok::<_, String>(words.to_vec()));
/// proptest!(ProptestConfig::with_cases(4), |(case in strategy::cases(pass))| {
///     prop_assert!(!case.judge().unwrap().verdict.is_finding());
/// });
/// ```
pub fn cases(target: Box<dyn Target>) -> Cases {
    Cases(Arc::new(Mutex::new(target)))
}

/// The strategy of [`cases`].
#[derive(Clone)]
pub struct Cases(Arc<Mutex<Box<dyn Target>>>);

/// A [`Case`] of that strategy. Once it has shrunk, proptest prints it as the finding's report.
#[derive(Clone)]
pub struct Drawn {
    source: Cases,
    case: Case,
    finding: Option<Finding>,
}

/// The value tree of [`Cases`].
pub struct Shrinking {
    whole: Drawn,
    /// The repros that are still to be tried, the next one last. `None` before the case is reduced.
    untried: Option<Vec<Finding>>,
    repro: Option<Finding>,
}

impl Cases {
    fn target(&self) -> MutexGuard<'_, Box<dyn Target>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Strategy for Cases {
    type Tree = Shrinking;
    type Value = Drawn;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        let (seed, kind) = any::<(u64, usize)>().new_tree(runner)?.current();
        let target = self.target();
        let offered = &target.info().features;
        let kind = kind.checked_rem(offered.len()).ok_or("the target takes no kind of module")?;
        let case = assay_generate::nth(seed, 0, &[], &offered[kind]);
        let whole = Drawn { source: self.clone(), case, finding: None };
        Ok(Shrinking { whole, untried: None, repro: None })
    }
}

impl Drawn {
    /// Judges it on the strategy's target.
    pub fn judge(&self) -> anyhow::Result<Judgement> {
        let mut target = self.source.target();
        judge_sampling(&self.case, &mut Guarded(&mut **target), &JudgeOptions::default())
    }
}

impl Deref for Drawn {
    type Target = Case;

    fn deref(&self) -> &Case {
        &self.case
    }
}

impl ValueTree for Shrinking {
    type Value = Drawn;

    fn current(&self) -> Drawn {
        let case = self.repro.as_ref().map_or(&self.whole.case, Finding::case).clone();
        Drawn { source: self.whole.source.clone(), case, finding: self.repro.clone() }
    }

    fn simplify(&mut self) -> bool {
        if self.untried.is_some() {
            return false;
        }
        // A property may fail for a reason of its own, and the case then stays whole.
        let findings = Hunt::new(&mut **self.whole.source.target()).reduce(&self.whole.case);
        let untried = self.untried.insert(findings.into_iter().flatten().rev().collect());
        self.repro = untried.pop();
        self.repro.is_some()
    }

    fn complicate(&mut self) -> bool {
        let next = self.untried.as_mut().and_then(Vec::pop);
        std::mem::replace(&mut self.repro, next).is_some()
    }
}

impl fmt::Debug for Cases {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cases for {}", self.target().info().label)
    }
}

impl fmt::Debug for Drawn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.finding {
            Some(finding) => finding.fmt(f),
            None => {
                write!(f, "\n{}", self.case.to_toml().unwrap_or_else(|error| error.to_string()))
            }
        }
    }
}
