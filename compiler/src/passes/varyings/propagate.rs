//! An output that only ever gets one constant, or one expression of uniforms, is computed by its reader.

use super::{Link, Varying, accesses::Accesses, portable};
use crate::Fault;
use assay_ir::ValueId;
use std::collections::HashMap;

pub fn run(link: &mut Link) -> bool {
    let accesses = Accesses::of(&link.producer);
    let mut known = HashMap::new();
    for varying in &link.varyings {
        let Some(value) = value_of(link, &accesses, varying) else { continue };
        known.extend(varying.input.map(|input| (input, value)));
    }
    if link.has(Fault::VaryingConstantTypeMismatch) {
        match_whole_vectors(link, &mut known);
    }
    if known.is_empty() {
        return false;
    }
    let producer = &*link.producer.module;
    let changed = link
        .consumer
        .replace_loads(|builder, input, _| portable::copy(producer, *known.get(&input)?, builder));
    link.drop_unread_inputs() || changed
}

/// An output that is never written may be read as anything, so a store need not dominate the end.
fn value_of(link: &Link, accesses: &Accesses, varying: &Varying) -> Option<ValueId> {
    let module = &*link.producer.module;
    let first = accesses.stores(varying.output).first()?.value;
    if link.has(Fault::VaryingConstantFirstStore) && module.constant_bits(first).is_some() {
        return Some(first);
    }
    accesses.only_value(module, varying.output).filter(|&it| portable::is_portable(module, it))
}

/// Gives a constant to all of the input that starts at its location and component.
fn match_whole_vectors(link: &Link, known: &mut HashMap<ValueId, ValueId>) {
    for first in link.varyings.iter().filter(|it| it.port.spot == it.port.vector) {
        let value = first.input.and_then(|input| known.get(&input)).copied();
        let Some(constant) = value.filter(|&it| link.producer.module.constant_bits(it).is_some())
        else {
            continue;
        };
        let vector = link.varyings.iter().filter(|it| it.port.vector == first.port.spot);
        known.extend(vector.filter_map(|it| Some((it.input?, constant))));
    }
}
