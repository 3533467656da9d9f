//! Keeps a case that relies on the order of its atomics from a chain whose atomics are all relaxed.

use super::{Chain, interface::Listing};
use crate::overrides::Switch;
use assay_ir::{Feature, Features, spirv::Op};
use assay_oracle::{
    judge::{JudgeOptions, reference},
    target::Job,
    verdict::Verdict,
};

impl Chain {
    /// Whether the case would be undefined if its atomics were relaxed, as this chain makes them.
    /// Most atomics that ask for an order do not need it, and those cases are still worth running.
    pub(super) fn loses_order_of(&self, job: &Job, features: &Features) -> anyhow::Result<bool> {
        let order = Switch::Feature(Feature::OrderedAtomics).name();
        let listing = self.lacks.contains(&order).then(|| Listing::of(job.words())).flatten();
        let Some(relaxed) = listing.and_then(relaxed) else { return Ok(false) };
        let mut case = job.case.clone();
        case.modules[job.run.stage().module].words = relaxed.words();
        Ok(reference(&case, features, &JudgeOptions::default())?.verdict == Verdict::Undefined)
    }
}

/// `None` if no atomic has any semantics.
fn relaxed(mut module: Listing) -> Option<Listing> {
    let (zero, mut declaration) = (module.fresh_id(), None);
    let is_word = |ty| module.all(Op::TypeInt).any(|it| it.starts_with(&[ty, 32]));
    let nonzero = module.all(Op::Constant).filter_map(|operands| match *operands {
        [ty, id, bits] if bits != 0 && is_word(ty) => Some((ty, id)),
        _ => None,
    });
    let nonzero = Vec::from_iter(nonzero);
    for (opcode, operands) in &mut module.instructions {
        let places = match Op::from_u32(*opcode) {
            Some(Op::AtomicStore | Op::AtomicFlagClear) => 2..3,
            Some(Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak) => 4..6,
            Some(op) if format!("{op:?}").starts_with("Atomic") => 4..5,
            _ => continue,
        };
        for semantics in operands.get_mut(places).into_iter().flatten() {
            if let Some(&(ty, _)) = nonzero.iter().find(|(_, id)| id == semantics) {
                (*semantics, declaration) = (zero, Some(vec![ty, zero, 0]));
            }
        }
    }
    let place = module.instructions.iter().position(|it| it.0 == Op::Function as u32)?;
    module.instructions.insert(place, (Op::Constant as u32, declaration?));
    Some(module)
}
