//! Fills a case with checks of its leads, and takes back those that miss.

use super::{
    Aim, Lead,
    lead::{draw_leads, draw_op},
};
use crate::{
    Profile,
    checks::{self, CheckKind},
    config::{self, aim as odds},
    dice::Dice,
    draws,
    expression::Pool,
    interface::Interface,
    profile,
    program::{Generator, Ids},
    swarm::{self, Swarm},
};
use arbitrary::Unstructured;
use assay_ir::{Cursor, Feature, Features, Module};
use assay_oracle::{
    case::{Case, Run},
    usage::Usage,
};
use std::{collections::BTreeSet, ops::RangeInclusive};

/// `None` if what the case drew for itself, such as its launch, has no room for any of its leads.
pub fn case<'a>(
    mut dice: Unstructured<'a>,
    aim: &Aim,
    wanted: &[Usage],
    profiles: &[Profile],
    features: &'a Features,
) -> Option<Case> {
    let guests = draws::aimed_guests(profiles, features);
    let profiles = guests.as_deref().unwrap_or(profiles);
    let (allowed, first) = (profile::meant(profiles), draw_op(&mut dice, aim, wanted)?);
    let (support, mut leads) = (0..odds::VERSION_TRIES).find_map(|_| {
        let support = swarm::draw_support(&mut dice, features, profiles);
        let leads = draw_leads(&mut dice, first, wanted, support, allowed);
        (!leads.is_empty()).then_some((support, leads))
    })?;
    for _ in 1..dice.weighted(odds::OPS) {
        let op = draw_op(&mut dice, aim, wanted)?;
        leads.extend(draw_leads(&mut dice, op, wanted, support, allowed));
    }
    // Matrices dictate the launch, so they come only with the first lead.
    let has_matrices = leads[0].host == Profile::Matrix;
    leads.retain(|lead| has_matrices || lead.host != Profile::Matrix);
    let mut swarm = Swarm::draw(&mut dice, support, profiles, &leads);
    swarm.declared = aim.types().flat_map(|ty| ty.scalars()).collect();
    if guests.is_some() {
        return Some(draws::with_swarm(dice, support, swarm, true));
    }
    let mut generator = Generator::new(dice, support, swarm);
    (generator.aimed_checks(odds::SIZE) > 0).then(|| generator.finish())
}

/// All that writing a check changes, but for the dice.
struct Checkpoint {
    module: Module,
    cursor: Cursor,
    size: usize,
    interface: Interface,
    run: Run,
    ids: Ids,
    pool: Pool,
    requires: BTreeSet<Feature>,
    spec_ids: u32,
}

impl Generator<'_> {
    /// Writes about so many instructions, and says how many of its checks hold a lead.
    pub fn aimed_checks(&mut self, size: RangeInclusive<u32>) -> usize {
        let (start, mut leads) = (self.size, self.swarm.leads.clone());
        let budget = start + self.dice.within(size) as usize;
        let usual = self.check_kinds();
        let (mut hits, mut others) = (0, 0);
        for _ in 0..config::program::MOST_CHECKS {
            if self.size >= budget && hits > 0 || leads.is_empty() || self.dice.is_empty() {
                break;
            }
            if hits >= (others + 1) * odds::HITS_FOR_ANOTHER_CHECK {
                others += 1;
                let kind = self.dice.weighted(&usual);
                self.try_check(kind, None);
                continue;
            }
            let lead = self.dice.pick(&leads);
            match self.aimed_check(lead) {
                true => hits += 1,
                false => leads.retain(|other| *other != lead),
            }
        }
        self.swarm.focus = None;
        hits
    }

    fn aimed_check(&mut self, lead: Lead) -> bool {
        let mut kinds = checks::kinds_for(lead);
        for _ in 0..odds::CHECK_TRIES {
            let kind = self.dice.weighted(&kinds);
            if self.try_check(kind, Some(lead)) {
                return true;
            }
            // The kinds that cannot write the lead soon give way to those that can.
            let missed = kinds.iter_mut().filter(|(other, _)| std::ptr::eq(*other, kind));
            missed.for_each(|(_, weight)| *weight = weight.div_ceil(2));
        }
        false
    }

    /// Keeps a check only if it is whole and holds the focus.
    fn try_check(&mut self, kind: &CheckKind, focus: Option<Lead>) -> bool {
        let before = self.checkpoint();
        self.swarm.focus = focus;
        let name = self.check(kind, false);
        let mut written = self.module.values.handles().skip(before.module.values.len());
        let is_hit = focus.is_none_or(|lead| {
            written.any(|value| {
                Usage::of(&self.module, value).map(Usage::signless) == Some(lead.usage)
            })
        });
        match name.filter(|_| is_hit && !self.interface.written.is_empty()) {
            Some(name) => {
                self.close_check(name);
                true
            }
            None => {
                self.restore(before);
                false
            }
        }
    }

    fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            module: self.module.clone(),
            cursor: self.cursor,
            size: self.size,
            interface: self.interface.clone(),
            run: self.run.clone(),
            ids: self.ids.clone(),
            pool: self.pool.clone(),
            requires: self.requires.clone(),
            spec_ids: self.spec_ids,
        }
    }

    fn restore(&mut self, checkpoint: Checkpoint) {
        Checkpoint {
            module: self.module,
            cursor: self.cursor,
            size: self.size,
            interface: self.interface,
            run: self.run,
            ids: self.ids,
            pool: self.pool,
            requires: self.requires,
            spec_ids: self.spec_ids,
        } = checkpoint;
    }
}
