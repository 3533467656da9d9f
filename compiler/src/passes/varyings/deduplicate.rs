//! Of outputs that get the same values at the same places, and are read in the same way, one is enough.

use super::{
    Link, Varying,
    accesses::{Accesses, Store, are_same},
};
use crate::{Fault, interface::Interpolation};
use assay_ir::Module;
use std::collections::HashMap;

pub fn run(link: &mut Link) -> bool {
    let accesses = Accesses::of(&link.producer);
    let mut candidates = Vec::from_iter(link.varyings.iter().filter(|it| it.input.is_some()));
    candidates.sort_by_key(|varying| varying.port.interpolation);
    let (mut kept, mut stand_ins) = (Vec::<&Varying>::new(), HashMap::new());
    for varying in candidates {
        let is_twin = |other: &&&Varying| {
            let stores = [varying, other].map(|it| accesses.stores(it.output));
            are_read_alike(link, [other, varying])
                && are_written_alike(link.producer.module, stores)
        };
        match kept.iter().find(is_twin) {
            Some(twin) => stand_ins.extend(varying.input.zip(twin.input)),
            None => kept.push(varying),
        }
    }
    if stand_ins.is_empty() {
        return false;
    }
    link.consumer.replace_loads(|builder, input, vertex| {
        builder.load_varying(*stand_ins.get(&input)?, vertex)
    });
    link.drop_unread_inputs()
}

/// They are in the order of their kinds of interpolation.
fn are_read_alike(link: &Link, pair: [&Varying; 2]) -> bool {
    use Interpolation::*;
    let [a, b] = pair.map(|varying| varying.port);
    (a.scalar, a.spot.is_per_primitive) == (b.scalar, b.spot.is_per_primitive)
        && match (a.interpolation, b.interpolation) {
            (a, b) if a == b => true,
            (Flat, PerVertex) => link.has(Fault::ExplicitInterpolationMerged),
            (Flat, Smooth | NoPerspective) => link.has(Fault::VaryingDedupIgnoresInterpolation),
            _ => false,
        }
}

fn are_written_alike(module: &Module, [ours, theirs]: [&[Store]; 2]) -> bool {
    let are_alike = |(a, b): (&Store, &Store)| {
        a.stretch == b.stretch
            && are_same(module, a.value, b.value)
            && a.vertex.zip(b.vertex).is_none_or(|(a, b)| are_same(module, a, b))
    };
    ours.len() == theirs.len() && ours.iter().zip(theirs).all(are_alike)
}
