//! Taking the snapshot that is kept with a target's baseline.

use super::{
    digest::Digest,
    ledger::{Item, Standing},
};
use crate::{
    baseline::{Cases, Rate, Rates, Snapshot},
    run_folder::Command,
};
use assay_oracle::{host::stored::Stored, verdict::Verdict};

/// `items` are the target's, without the entries that are being dropped. `None` if the `earlier`
/// snapshot still holds, so that a baseline changes only when the bugs or the features do.
pub fn retake(
    digest: &Digest,
    target: usize,
    items: &[&Item],
    earlier: Option<&Snapshot>,
) -> anyhow::Result<Option<Snapshot>> {
    let record = &digest.run.manifest.targets[target];
    let (subject, mut found_on) = (record.subject(), std::collections::BTreeMap::new());
    for item in items.iter().filter(|item| item.can_be_listed()) {
        let then = earlier.and_then(|earlier| earlier.found_on.get(&item.id));
        let seen_on = match item.standing {
            Standing::New | Standing::Preexisting => Some(&subject),
            Standing::Known => then.or(Some(&subject)),
            _ => then,
        };
        found_on.extend(seen_on.map(|subject| (item.id.clone(), subject.clone())));
    }
    let has_news = items.iter().any(|item| item.standing == Standing::New)
        || items.iter().any(|item| item.standing == Standing::Preexisting && item.can_be_listed());
    let is_as_it_was = |earlier: &Snapshot| {
        let has_its_features =
            earlier.inventory == record.inventory || earlier.subject.compiler != subject.compiler;
        earlier.found_on == found_on && has_its_features
    };
    if !has_news && earlier.is_some_and(is_as_it_was) {
        return Ok(None);
    }
    let mut aliases = earlier.map(|earlier| earlier.aliases.clone()).unwrap_or_default();
    aliases.extend(digest.run.folds()?.of(target));
    for item in items {
        let variants = item.finding.iter().flat_map(|finding| &finding.variants);
        aliases.extend(variants.map(|variant| (variant.id.clone(), item.id.clone())));
    }
    aliases.retain(|_, id| found_on.contains_key(id));
    let mut snapshot = Snapshot {
        format: Snapshot::FORMAT,
        subject,
        build: record.build,
        inventory: record.inventory.clone(),
        rates: rates(digest, target, items),
        // Without an entry, every failure is new.
        cases: if found_on.is_empty() { Cases::default() } else { cases(digest, target)? },
        found_on,
        aliases,
    };
    let Some(earlier) = earlier else { return Ok(Some(snapshot)) };
    if earlier.subject == snapshot.subject {
        // Another build may have a new bug in a case that it was not given.
        if !has_news || !record.may_have_changed() {
            snapshot.rates.absorb(&earlier.rates);
            snapshot.cases.absorb(&earlier.cases);
        }
    } else if earlier.subject.can_clear(&snapshot.subject) {
        // What was only compiled says less than what was run.
        let Snapshot { inventory, found_on, aliases, .. } = snapshot;
        snapshot = Snapshot { inventory, found_on, aliases, ..earlier.clone() };
    }
    Ok(Some(snapshot))
}

fn rates(digest: &Digest, target: usize, items: &[&Item]) -> Rates {
    let origin = &digest.run.manifest.origin;
    if origin.command != Command::Fuzz {
        return Rates::default();
    }
    let overall = digest.ledger.rate(target);
    let findings = items.iter().filter(|item| item.finding.is_some());
    let rate = |item: &Item| Rate { failed: item.count, cases: overall.cases };
    Rates {
        settings: origin.settings_but_seed(),
        overall,
        by_id: findings.map(|item| (item.id.clone(), rate(item))).collect(),
    }
}

fn cases(digest: &Digest, target: usize) -> anyhow::Result<Cases> {
    let mut cases = Cases::default();
    digest.run.rows(|row| {
        let is_telling = row.verdict == Verdict::Pass || !row.imprints.is_empty();
        if let Some(case) = row.fingerprint.filter(|_| row.task.target == target && is_telling) {
            cases.add(case, row.imprints);
        }
        Ok(())
    })?;
    Ok(cases)
}
