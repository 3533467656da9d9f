//! Removes inputs that are not read, and outputs that no stage reads.

use super::{Link, accesses::Accesses};
use std::collections::HashSet;

pub fn run(link: &mut Link) -> bool {
    let has_lost_inputs = link.drop_unread_inputs();
    let (accesses, producer) = (Accesses::of(&link.producer), &mut link.producer);
    let dead =
        link.varyings.extract_if(.., |it| it.input.is_none() && !accesses.is_loaded(it.output));
    let dead = Vec::from_iter(dead.map(|varying| varying.output));
    let stores = || dead.iter().flat_map(|&output| accesses.stores(output));
    let doomed = HashSet::<_>::from_iter(stores().map(|store| store.instruction));
    for (function, block) in HashSet::<_>::from_iter(stores().map(|it| (it.function, it.block))) {
        producer.module.functions[function].blocks[block].body.retain(|it| !doomed.contains(it));
    }
    dead.iter().for_each(|&output| producer.forget(output));
    producer.sweep();
    has_lost_inputs || !dead.is_empty()
}
