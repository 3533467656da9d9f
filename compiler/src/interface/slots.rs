//! Numbers the slots of a row. A slot has four 32-bit components and one kind of interpolation, a
//! component holds two 16-bit values, and the slots of a primitive come after those of a vertex.

use super::{
    Interpolation, Port, Spot,
    row::{self, SLOT_WORDS, WORD_BYTES},
};
use crate::{Fault, Faults};
use std::collections::{BTreeMap, BTreeSet};

/// Where the second of two locations of 16-bit values starts in their slot.
const HALF_SLOT_BYTES: usize = SLOT_WORDS * WORD_BYTES / 2;

#[derive(Clone, Copy, Debug, Default)]
pub struct Slot {
    pub interpolation: Interpolation,
    pub is_per_primitive: bool,
    /// By component: whether it is interpolated as two 16-bit floats.
    pub has_halves: [bool; SLOT_WORDS],
}

/// A record: the item's own row, one for each vertex, one for each primitive, and a payload.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// The byte of a row at which each varying starts.
    offsets: BTreeMap<Spot, usize>,
    pub slots: Vec<Slot>,
    pub vertices: usize,
    pub primitives: usize,
    pub payload: usize,
}

impl Layout {
    pub fn row_bytes(&self) -> usize {
        row::slot(self.slots.len()) * WORD_BYTES
    }

    pub fn rows(&self) -> usize {
        1 + self.vertices + self.primitives
    }

    pub fn payload_start(&self) -> usize {
        self.rows() * self.row_bytes()
    }

    pub fn record_bytes(&self) -> usize {
        self.payload_start() + self.payload
    }

    /// The byte of a row at which a scalar starts, if it is there.
    pub fn offset(&self, port: &Port) -> Option<usize> {
        match port.built_in {
            Some((which, index)) => Some((row::words(which)?.start + index) * WORD_BYTES),
            None => self.offsets.get(&port.spot).copied(),
        }
    }

    pub fn holds(&self, location: u32, component: u32) -> bool {
        self.offsets.contains_key(&Spot { location, component, is_per_primitive: false })
    }
}

/// A slot for each of these locations in turn, with a word for each scalar.
pub fn by_location(ports: &[Port], locations: impl Iterator<Item = u32>) -> Layout {
    let mut layout = Layout::default();
    for (number, location) in locations.enumerate() {
        for Port { spot, .. } in ports.iter().filter(|port| port.spot.location == location) {
            layout
                .offsets
                .insert(*spot, (row::slot(number) + spot.component as usize) * WORD_BYTES);
        }
        layout.slots.push(Slot::default());
    }
    layout
}

/// Each side numbers the varyings that both have, on its own. With `inputs_by_location`, the inputs
/// of a primitive do not go last.
pub fn pair(
    mut outputs: Vec<Port>,
    mut inputs: Vec<Port>,
    inputs_by_location: bool,
    faults: Faults,
) -> [Layout; 2] {
    let key = |port: &Port| (port.spot, port.scalar.bits());
    let wanted = BTreeMap::from_iter(inputs.iter().map(|port| (key(port), port.interpolation)));
    let given = BTreeSet::from_iter(outputs.iter().map(key));
    inputs.retain(|port| given.contains(&key(port)));
    outputs.retain_mut(|port| wanted.get(&key(port)).map(|&it| port.interpolation = it).is_some());
    let mut written = numbered(outputs, false, faults);
    let mut read = numbered(inputs, inputs_by_location, faults);
    if faults.has(Fault::Varying16BitHalfLost) {
        read.offsets.values_mut().for_each(|offset| *offset -= *offset % WORD_BYTES);
    }
    let count = written.slots.len().max(read.slots.len());
    written.slots.resize(count, Slot::default());
    read.slots.resize(count, Slot::default());
    [written, read]
}

fn numbered(mut ports: Vec<Port>, by_location: bool, faults: Faults) -> Layout {
    ports.sort_by_key(|&Port { spot, .. }| {
        let component = if faults.has(Fault::VaryingComponentOrder) { 0 } else { spot.component };
        (spot.is_per_primitive && !by_location, spot.location, component)
    });
    let kind = |port: &Port| (port.interpolation, port.spot.is_per_primitive);
    let continues = |a: &Port, b: &Port| {
        kind(a) == kind(b)
            && a.spot.location == b.spot.location
            && a.spot.component < b.spot.component
    };
    let mut layout = Layout::default();
    // The kind of the last slot, if it has room for another location of 16-bit values.
    let mut half_full = None;
    for location in ports.chunk_by(continues) {
        let (interpolation, is_per_primitive) = kind(&location[0]);
        let is_narrow = location.iter().all(|port| port.scalar.bits() == 16);
        let shares = half_full.take() == Some(kind(&location[0])) && is_narrow;
        if !shares {
            layout.slots.push(Slot { interpolation, is_per_primitive, ..Slot::default() });
            half_full = is_narrow.then(|| kind(&location[0]));
        }
        let number = layout.slots.len() - 1;
        for port in location {
            let step = if is_narrow { WORD_BYTES / 2 } else { WORD_BYTES };
            let within =
                usize::from(shares) * HALF_SLOT_BYTES + port.spot.component as usize * step;
            layout.slots[number].has_halves[within / WORD_BYTES] = port.scalar.bits() == 16;
            layout.offsets.insert(port.spot, row::slot(number) * WORD_BYTES + within);
        }
    }
    layout
}

#[cfg(test)]
mod tests {
    use super::*;
    use assay_ir::ScalarType;

    fn port(location: u32, component: u32, bits: u32, is_per_primitive: bool) -> Port {
        let spot = Spot { location, component, is_per_primitive };
        Port { spot, ..Port::varying(ScalarType::unsigned(bits), Interpolation::Flat) }
    }

    #[test]
    fn halves_share_components_and_a_primitive_goes_last_on_both_sides() {
        let ports = [
            port(0, 0, 32, true),
            port(3, 0, 16, false),
            port(3, 1, 16, false),
            port(7, 3, 16, false),
        ];
        let unread = port(1, 0, 32, false);
        let outputs = [&ports[..], &[unread]].concat();
        for layout in pair(outputs, ports.into_iter().rev().collect(), false, Faults::default()) {
            let byte = |port| layout.offset(&port).map(|at| at - row::slot(0) * WORD_BYTES);
            assert_eq!(ports.map(byte), [16, 0, 2, 14].map(Some));
            assert_eq!((layout.slots.len(), byte(unread)), (2, None));
        }
    }
}
