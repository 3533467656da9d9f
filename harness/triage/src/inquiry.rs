//! Gives each failure of one case its id: it is recognised, or else reduced, blamed and recorded.
//! `Inquiry::identify` is that way in full.

use crate::{
    Archive, Dossier, FailingCase, Registry,
    blame::blame,
    name::is_told_by_message,
    recognise::{Audit, Change, Prior, Scrutiny, Sighting, Suspect, TracedCase},
    reduce::{self, Reduced, Reduction, Slow, Stop},
    registry::Filed,
    scope,
};
use anyhow::Context;
use assay_ir::Features;
use assay_oracle::{
    case::Case,
    goal::Goal,
    judge::{JudgeOptions, judge},
    target::Target,
    verdict::{Judgement, Verdict},
};
use std::{
    collections::{BTreeMap, BTreeSet},
    ops::ControlFlow::{self, Break, Continue},
    time::Duration,
};

/// How often a case is run again without the checks that set off a known crash or refusal.
const MOST_DETOURS: usize = 3;
/// How long a reduction may take in a run with a time limit, which has other bugs to find.
const LONGEST_TIMED_REDUCTION: Duration = Duration::from_secs(90);
const BRIEF_DETOUR: Duration = Duration::from_secs(4);

/// What one failing case showed. Each failure has an id, unless `untold` or `slow` says why not.
#[derive(Clone, Debug)]
pub struct Examination<F> {
    pub sightings: BTreeSet<Sighting>,
    /// By the index of each failure.
    pub ids: BTreeMap<usize, BTreeSet<String>>,
    /// The findings that no case had shown before. The archive holds them.
    pub new: Vec<F>,
    pub untold: Option<Untold>,
    pub slow: Option<Slow>,
    /// Failing parts of the case that a crash hid. Under a scope they are the caller's to examine.
    pub behind: Vec<(Case, Judgement)>,
}

/// Why a failure has no id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Untold {
    /// Its reduction was cut short.
    NoTime,
    /// The run has as many findings as it was asked for.
    NoRoom,
}

/// What became of one suspect.
enum Answer {
    Ids(BTreeSet<String>),
    Untold(Untold),
    Slow(Slow),
}

/// Where a suspect stands in its case.
#[derive(Clone, Copy)]
struct Place {
    /// It is of the case itself, and not of a part of it.
    is_whole: bool,
    is_first_of_its_check: bool,
}

/// A case to record, and what was learned in making it.
struct Repro {
    failing: FailingCase,
    reduction: Option<Reduction>,
    blame: Option<String>,
}

/// One case on one target.
struct Inquiry<'a, A: Archive> {
    registry: &'a Registry<A>,
    target: &'a mut dyn Target,
    label: String,
    features: Features,
    options: JudgeOptions,
    stop: &'a Stop<'a>,
    prior: Prior<'a>,
    examination: Examination<A::Finding>,
}

impl<F> Default for Examination<F> {
    fn default() -> Self {
        let (sightings, ids, new, untold, slow, behind) = Default::default();
        Self { sightings, ids, new, untold, slow, behind }
    }
}

impl Answer {
    fn id(id: impl Into<String>) -> Self {
        Self::Ids([id.into()].into())
    }
}

impl<A: Archive> Registry<A> {
    /// Gives each failure of a case its id, and reduces and writes up those that are new.
    pub fn examine(
        &self,
        case: &Case,
        judgement: &Judgement,
        target: &mut dyn Target,
        stop: &Stop,
        prior: Prior,
    ) -> anyhow::Result<Examination<A::Finding>> {
        let info = target.info();
        let features =
            info.features(case.environment).context("the target takes no such module")?.clone();
        let (label, options) = (info.label.clone(), JudgeOptions::with_fuel(self.options.fuel));
        // A driver can lose the reason for a refusal from its log, and no reduction would meet that again.
        let is_new_refusal = self.options.reduce
            && judgement.verdict == Verdict::Rejected
            && !self.explains(case, judgement, info);
        let again = is_new_refusal.then(|| judge(case, target, &options).ok()).flatten();
        let judgement =
            again.as_ref().filter(|again| again.verdict == Verdict::Rejected).unwrap_or(judgement);
        let examination = Examination::default();
        let mut inquiry =
            Inquiry { registry: self, target, label, features, options, stop, prior, examination };
        if !inquiry.adopt(case, judgement)? {
            inquiry.examine(case, judgement, MOST_DETOURS)?;
        }
        Ok(inquiry.examination)
    }
}

impl<'a, A: Archive> Inquiry<'a, A> {
    /// The way of every failure. Each step can settle it, and none hands it back to an earlier one.
    fn identify(
        &mut self,
        traced: &TracedCase,
        suspect: &Suspect,
        place: Place,
    ) -> anyhow::Result<Answer> {
        let audit = match self.recognise(suspect, place) {
            Continue(audit) => audit,
            Break(answer) => return Ok(answer),
        };
        let (failing, reduction) = match self.reduce(traced.failing(suspect), audit.as_ref())? {
            Continue(reduced) => reduced,
            Break(answer) => return Ok(answer),
        };
        let repro = self.blame(failing, reduction);
        self.record(traced.case, suspect, &repro, audit.as_ref())
    }

    /// Goes on with a failure that is new, or that looks like a known bug and is audited all the same.
    fn recognise(&self, suspect: &Suspect, place: Place) -> ControlFlow<Answer, Option<Audit<'a>>> {
        // A part is cut only from a case that has one failure.
        let failure = if place.is_whole { suspect.failure } else { 0 };
        let change = self.prior.changes.get(failure).unwrap_or(&Change::Unknown);
        if let Change::Same(ids) = change
            && place.is_whole
            && !ids.is_empty()
            && ids.iter().all(|id| self.registry.has(&self.label, id))
        {
            return Break(Answer::Ids(ids.clone()));
        }
        let Some((id, _)) = self.registry.recognise(&self.label, suspect) else {
            return Continue(None);
        };
        match place.is_first_of_its_check.then(|| self.audit(suspect, &id, change)).flatten() {
            Some(audit) => Continue(Some(audit)),
            None => Break(Answer::id(id)),
        }
    }

    /// Begins one, if there is reason to doubt that the suspect is the bug `id`, and time to find out.
    fn audit(&self, suspect: &Suspect, id: &str, change: &Change) -> Option<Audit<'a>> {
        let has_changed = matches!(change, Change::Worse(_) | Change::Other);
        let is_doubted = has_changed
            || *change == Change::Unknown && self.prior.scrutiny() != Scrutiny::Trusting;
        // A message or a stack is the compiler's own evidence, and a hang takes minutes to reduce.
        let is_by_looks = !is_told_by_message(&suspect.goal)
            && suspect.goal != Goal::Timeout
            && !self.registry.has_stack_of(&self.label, suspect);
        let is_deserved = self.registry.options.reduce
            && is_doubted
            && is_by_looks
            && self.prior.lists(id)
            && !self.stop.is_due();
        let sighting = Sighting { key: suspect.name.id.clone(), id: id.to_owned() };
        is_deserved.then(|| self.registry.audits.begin(&self.label, sighting, has_changed))?
    }

    /// Goes on with the case to record, which has no [`Reduction`] if the run reduces nothing.
    fn reduce(
        &mut self,
        start: FailingCase,
        audit: Option<&Audit>,
    ) -> anyhow::Result<ControlFlow<Answer, (FailingCase, Option<Reduction>)>> {
        if audit.is_none() {
            if self.registry.is_full() {
                return Ok(Break(Answer::Untold(Untold::NoRoom)));
            } else if !self.registry.options.reduce {
                return Ok(Continue((start, None)));
            } else if self.forgoes_partial_repro() {
                return Ok(Break(match start.goal() {
                    Goal::Timeout => Answer::Slow(Slow::Untested),
                    _ => Answer::Untold(Untold::NoTime),
                }));
            }
        }
        let (longest, stop) = (self.stop.deadline.map(|_| LONGEST_TIMED_REDUCTION), self.stop);
        let mut predicate = scope::within(self.prior.scope, reduce::fails_as(&start));
        let reduced = reduce::reduce_within(
            longest,
            &start,
            self.target,
            &mut *predicate,
            &self.options,
            stop,
        )?;
        Ok(match (reduced, audit) {
            // Only a finished repro can show that it is not the bug that it looks like.
            (Reduced::To(_, Reduction { finished: false, .. }) | Reduced::Slow(_), Some(audit)) => {
                Break(Answer::id(&audit.id))
            }
            (Reduced::Slow(slow), None) => Break(Answer::Slow(slow)),
            (Reduced::To(failing, reduction), _) => Continue((*failing, Some(reduction))),
        })
    }

    /// When the time is up, a second repro of one case would be no smaller than the first.
    fn forgoes_partial_repro(&self) -> bool {
        self.stop.is_due() && (!self.stop.keep_unfinished || !self.examination.new.is_empty())
    }

    fn blame(&mut self, failing: FailingCase, reduction: Option<Reduction>) -> Repro {
        let blame =
            if self.stop.is_due() { None } else { blame(&failing, self.target, &self.options) };
        Repro { failing, reduction, blame }
    }

    /// Names the repro that `first` led to, and files it.
    fn record(
        &mut self,
        original: &Case,
        first: &Suspect,
        repro: &Repro,
        audit: Option<&Audit>,
    ) -> anyhow::Result<Answer> {
        let traced = TracedCase::of(&repro.failing, &self.features, &self.options);
        let Some(reduction) = repro.reduction else {
            return self.file(original, first, repro, &traced, &self.in_scope(first.clone()));
        };
        let mut culprit = self.culprit(repro, &traced);
        if !reduction.finished && !is_told_by_message(&culprit.goal) {
            culprit.name.mark_unfinished();
            // Such an id says too little to show that this is the bug which a baseline means by it.
            if self.forgoes_partial_repro() || self.prior.lists(&culprit.name.id) {
                return Ok(Answer::Untold(Untold::NoTime));
            }
        }
        let culprit = self.in_scope(culprit);
        // A known bug's patterns stay as they are after an audit, since wider ones would hide more.
        if let Some(audit) = audit.filter(|_| self.is_known(&culprit)) {
            return Ok(Answer::id(&audit.id));
        }
        Ok(match (self.file(original, first, repro, &traced, &culprit)?, audit) {
            (Answer::Untold(_), Some(audit)) => Answer::id(&audit.id),
            (answer, _) => answer,
        })
    }

    fn in_scope(&self, mut culprit: Suspect) -> Suspect {
        if let Some(scope) = self.prior.scope {
            culprit.name.id = scope.id_for(&culprit.name.id);
        }
        culprit
    }

    /// Whether an audit that ends at this repro shows nothing new.
    fn is_known(&self, culprit: &Suspect) -> bool {
        self.prior.lists(&culprit.name.id)
            || self.prior.scrutiny() == Scrutiny::Lenient
                && self.registry.recognise(&self.label, culprit).is_some()
    }

    /// The one failure of a reduced case, under the id that it is known by.
    fn culprit(&self, repro: &Repro, traced: &TracedCase) -> Suspect {
        let is_optimiser = self.target.info().behaviour.pass_lists.is_some();
        let mut culprit = traced.culprit(&repro.failing);
        culprit.put_down_to(repro.blame.as_deref().filter(|_| is_optimiser));
        if let Some(id) = self.prior.alias_of(&culprit.name.id) {
            culprit.name.id = id.to_owned();
        }
        culprit
    }

    fn file(
        &mut self,
        original: &Case,
        first: &Suspect,
        repro: &Repro,
        traced: &TracedCase,
        culprit: &Suspect,
    ) -> anyhow::Result<Answer> {
        let dossier = Dossier {
            original,
            repro: &repro.failing,
            observed: traced.observed.as_ref(),
            name: &culprit.name,
            reduction: repro.reduction,
            blame: repro.blame.clone(),
            features: &self.features,
            options: &self.options,
            stop: self.stop,
        };
        // A bare list of ids has no repro to say where its crashes were.
        let is_bare_entry =
            self.prior.lists(&culprit.name.id) && self.prior.scrutiny() == Scrutiny::Lenient;
        let covers_any_site =
            is_bare_entry || self.prior.repro_of.is_some() || repro.reduction.is_none();
        match self.registry.file(first, culprit, &dossier, self.target, covers_any_site)? {
            Filed::Taken(site) => {
                let mut marked = culprit.clone();
                marked.name.id = site.mark(&culprit.name.id);
                return self.file(original, first, repro, traced, &self.in_scope(marked));
            }
            Filed::New(finding) => self.examination.new.push(finding),
            Filed::Known => {}
            Filed::NoRoom => return Ok(Answer::Untold(Untold::NoRoom)),
        }
        Ok(Answer::id(&culprit.name.id))
    }
}

/// Which failures of a case are taken that way.
impl<A: Archive> Inquiry<'_, A> {
    /// Records a known bug's repro under that bug's id, if it still has that bug's symptom.
    fn adopt(&mut self, case: &Case, judgement: &Judgement) -> anyhow::Result<bool> {
        let Some((id, patterns)) = self.prior.repro_of else { return Ok(false) };
        // A case that was never reduced holds other checks, each with a key of its own.
        let is_one_bug = self.registry.options.reduce || judgement.failures.len() == 1;
        let found =
            patterns.goals().find_map(|goal| FailingCase::find(goal, case, judgement.clone()));
        let Some(failing) = found.filter(|_| is_one_bug) else { return Ok(false) };
        let reduction = self.registry.options.reduce.then(|| Reduction::needless(case));
        let repro = self.blame(failing, reduction);
        let traced = TracedCase::of(&repro.failing, &self.features, &self.options);
        let mut culprit = self.culprit(&repro, &traced);
        culprit.name.id = id.to_owned();
        let answer = self.file(case, &culprit, &repro, &traced, &culprit)?;
        self.registry.teach(&self.label, id, patterns.clone())?;
        self.note(&culprit, answer, true);
        Ok(true)
    }

    fn examine(
        &mut self,
        case: &Case,
        judgement: &Judgement,
        detours: usize,
    ) -> anyhow::Result<()> {
        let first = FailingCase::invocation_of(judgement);
        let traced = TracedCase::new(case, judgement, first, &self.features, &self.options);
        let (mut attended, is_whole) = (BTreeSet::new(), detours == MOST_DETOURS);
        for suspect in traced.suspects() {
            let is_first = attended.insert(suspect.failure);
            // Without reduction nothing tells the wrong values of one check apart.
            if !is_first && !self.registry.options.reduce {
                continue;
            }
            let answer = self.identify(
                &traced,
                &suspect,
                Place { is_whole, is_first_of_its_check: is_first },
            )?;
            self.note(&suspect, answer, is_whole);
            let hides_others = judgement.verdict == Verdict::Crash
                || judgement.verdict == Verdict::Rejected && !self.prior.retries_refusals;
            if hides_others && detours > 0 {
                self.look_behind(&traced, &suspect, detours)?;
            }
        }
        Ok(())
    }

    /// `is_whole` says that the suspect is of the case itself, and not of a part of it.
    fn note(&mut self, suspect: &Suspect, answer: Answer, is_whole: bool) {
        let examination = &mut self.examination;
        match answer {
            Answer::Ids(ids) => {
                let sighting =
                    |id: &String| Sighting { key: suspect.name.id.clone(), id: id.clone() };
                examination.sightings.extend(ids.iter().map(sighting));
                if is_whole {
                    examination.ids.entry(suspect.failure).or_default().extend(ids);
                }
            }
            Answer::Untold(why) => examination.untold = Some(why),
            Answer::Slow(slow) if is_whole => examination.slow = Some(slow),
            Answer::Slow(Slow::Ends(judgement)) if judgement.verdict.is_finding() => {
                examination.untold = Some(Untold::NoTime);
            }
            Answer::Slow(_) => {}
        }
    }

    /// A crash or a refusal takes every check of a case with it. This runs those that had no part in it.
    fn look_behind(
        &mut self,
        traced: &TracedCase,
        suspect: &Suspect,
        detours: usize,
    ) -> anyhow::Result<()> {
        let signs = self
            .registry
            .recognise(&self.label, suspect)
            .map(|(_, signs)| signs)
            .filter(|signs| !signs.is_empty());
        let Some(rest) =
            signs.filter(|_| !self.stop.is_due()).and_then(|signs| traced.without(&signs))
        else {
            return Ok(());
        };
        // The case has its verdict already, even if this part of it cannot be judged.
        match self.judge_part(&rest) {
            Some(judgement) if judgement.verdict.is_finding() && self.prior.scope.is_some() => {
                self.examination.behind.push((rest, judgement));
                Ok(())
            }
            Some(judgement) if judgement.verdict.is_finding() => {
                self.examine(&rest, &judgement, detours - 1)
            }
            _ => Ok(()),
        }
    }

    fn judge_part(&mut self, part: &Case) -> Option<Judgement> {
        let limit = self.stop.deadline.map(|_| BRIEF_DETOUR);
        self.target.set_time_limit(limit);
        let judged = judge(part, self.target, &self.options);
        self.target.set_time_limit(None);
        let judgement = judged.ok()?;
        if judgement.verdict != Verdict::Timeout
            || limit.is_none()
            || self.registry.explains(part, &judgement, self.target.info())
        {
            return Some(judgement);
        }
        (!self.prior.is_hurried).then(|| judge(part, self.target, &self.options).ok())?
    }
}
