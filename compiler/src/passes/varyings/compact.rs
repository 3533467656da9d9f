//! Moves the varyings into as few locations as their kinds allow.

use super::{Link, Varying, accesses::path};
use crate::{
    Fault,
    interface::{Interpolation, Port},
    passes::builder::rewrite,
};
use assay_ir::{Op, ValueId};
use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap},
};

const COMPONENTS: u32 = 4;

/// What the scalars of one location agree in: interpolation, being per primitive, and width.
type Class = (Interpolation, bool, u32);

/// The locations that are left.
pub struct Room {
    taken: BTreeSet<u32>,
    /// Those that were given out, each with its next component.
    open: Vec<(Class, u32, u32)>,
}

impl Room {
    /// What no varying has now.
    pub fn beside(link: &Link) -> Self {
        let used = link.varyings.iter().map(|varying| varying.port.spot.location);
        Self { taken: used.chain(link.pinned.iter().copied()).collect(), open: Vec::new() }
    }

    /// Moves a port to the first place that fits it.
    pub fn place(&mut self, Port { spot, scalar, interpolation, .. }: &mut Port) {
        let class = (*interpolation, spot.is_per_primitive, scalar.bits());
        let fitting = self.open.iter().position(|it| it.0 == class && it.2 < COMPONENTS);
        let at = fitting.unwrap_or_else(|| {
            let location = (0..).find(|&it| self.taken.insert(it)).unwrap_or(0);
            self.open.push((class, location, 0));
            self.open.len() - 1
        });
        let (_, location, component) = &mut self.open[at];
        (spot.location, spot.component) = (*location, *component);
        *component += scalar.bits().div_ceil(32);
    }
}

pub fn run(link: &mut Link) -> bool {
    // An element that is indexed directly needs one slot, whatever its array needed.
    if !link.has(Fault::IoSlotCountStale) {
        link.varyings.iter_mut().for_each(|varying| varying.port.slot_count = 1);
    }
    link.varyings.sort_by_key(|it| (Reverse(it.port.slot_count), it.port.spot));
    let mut room = Room { taken: link.pinned.clone(), open: Vec::new() };
    let mut changed = false;
    for at in 0..link.varyings.len() {
        let port = &mut link.varyings[at].port;
        let before = port.spot;
        room.place(port);
        changed |= port.spot != before;
        link.decorate(link.varyings[at]);
    }
    fill_slots(link) || changed
}

/// A store writes its component of every slot that its output has.
fn fill_slots(link: &mut Link) -> bool {
    let further = |Varying { port, output, .. }: &Varying| {
        let is_covered = |Varying { port: other, .. }: &&Varying| {
            let distance = other.spot.location.checked_sub(port.spot.location);
            distance.is_some_and(|distance| (1..port.slot_count).contains(&distance))
                && other.spot.component == port.spot.component
                && other.spot.is_per_primitive == port.spot.is_per_primitive
                && other.scalar.bits() == port.scalar.bits()
        };
        (*output, link.varyings.iter().filter(is_covered).copied().collect())
    };
    let wide = link.varyings.iter().filter(|varying| varying.port.slot_count > 1);
    let covered: HashMap<ValueId, Vec<Varying>> = wide.map(further).collect();
    !covered.is_empty()
        && rewrite(link.producer.module, &link.producer.context, |builder, _, inst| {
            let pointer = *inst.args.first().filter(|_| inst.op == Op::Store)?;
            let (output, indices) = path(builder.module, pointer)?;
            for other in covered.get(&output)? {
                let ty = builder.module.types.scalar(other.port.scalar);
                let value = builder.cast(inst.args[1], ty);
                builder.store_varying(other.output, indices.first().copied(), value);
            }
            builder.store_varying(output, indices.first().copied(), inst.args[1])
        })
}
