//! Turns a setting of the knobs into a dispatch and its buffers.

use super::{
    addresses::Holder,
    fill::{Range, Ranges, fill, fill_scalars},
    images,
    interface::{Role, first_scalar},
    knobs::{Kind, Knob},
    slots::{Slot, Slots},
    subject::{Draw, Subject},
};
use assay_ir::{Argument, Bindings, Descriptor, DeviceAddress, ImageBinding, ImageDescriptor};
use assay_oracle::case::{Buffer, put_bits};
use std::collections::{HashMap, hash_map::Entry};

const MOST_LOCAL_BYTES: u64 = 8 << 10;
/// Data repeats after a prime number of elements, which no stride of a program is likely to share.
/// Each period goes with the largest element that it is for.
const PERIODS: [(u64, u64); 4] = [(4, 4093), (32, 1021), (1024, 251), (u64::MAX, 7)];

/// One setting of the knobs.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Setting {
    pub values: Vec<u64>,
    /// For each slot, its elements. A knob for the length may ask for more.
    pub lengths: Vec<u64>,
    /// Of the data.
    pub seed: u64,
}

pub(super) struct Stock<'a> {
    pub subject: &'a Subject<'a>,
    pub slots: &'a Slots<'a>,
    pub knobs: &'a [Knob],
    /// One period of each buffer, by its index and the seed.
    patterns: HashMap<(usize, u64, Ranges), Vec<u8>>,
}

impl<'a> Stock<'a> {
    pub fn new(subject: &'a Subject, slots: &'a Slots, knobs: &'a [Knob]) -> Self {
        Self { subject, slots, knobs, patterns: HashMap::new() }
    }

    fn value(&self, setting: &Setting, kind: Kind) -> Option<u64> {
        Some(setting.values[self.knobs.iter().position(|knob| knob.kind == kind)?])
    }

    /// The elements of each slot.
    pub fn lengths(&self, setting: &Setting) -> Vec<u64> {
        let asked = self.value(setting, Kind::Length).unwrap_or(0);
        let length = |(slot, &length): (&Slot, &u64)| {
            let image = self.image(setting, slot, 0).and_then(|it| it.image().copied());
            image.map_or(length.max(asked).max(1), |image| image.bytes() as u64 / slot.stride)
        };
        self.slots.list.iter().zip(&setting.lengths).map(length).collect()
    }

    fn image(&self, setting: &Setting, slot: &Slot, buffer: usize) -> Option<ImageBinding> {
        Some(images::sized(
            slot.image?,
            self.value(setting, Kind::Side).unwrap_or(1) as u32,
            buffer,
        ))
    }

    /// For each drawn buffer in turn, the index of its slot.
    pub fn owners(&self) -> impl Iterator<Item = usize> {
        let slots = self.slots.list.iter().enumerate().filter(|(_, slot)| slot.has_buffers());
        slots.flat_map(|(index, slot)| std::iter::repeat_n(index, slot.count as usize))
    }

    pub fn draw(&mut self, setting: &Setting) -> Draw {
        let mut draw = Draw { run: self.subject.run.clone(), buffers: self.subject.given.to_vec() };
        for (knob, &value) in self.knobs.iter().zip(&setting.values) {
            match knob.kind {
                Kind::Constant { id, default, .. } => {
                    let given = &mut draw.run.stage_mut().specializations;
                    if value != default || given.contains_key(&id) {
                        given.insert(id, value);
                    }
                }
                Kind::Groups { axis } => {
                    let mut groups = draw.run.groups();
                    groups[axis] = value as u32;
                    draw.run.set_groups(groups);
                }
                Kind::Local => draw.run.set_local(Some([value as u32, 1, 1])),
                _ => {}
            }
        }
        let slots = self.slots;
        for (index, (slot, length)) in slots.list.iter().zip(self.lengths(setting)).enumerate() {
            if slot.role == Role::Local {
                draw.run
                    .bindings
                    .arguments
                    .push(Argument::Local(MOST_LOCAL_BYTES.max(slot.stride)));
                continue;
            }
            for element in 0..slot.count as u32 {
                let buffer = draw.buffers.len();
                let image = self.image(setting, slot, buffer);
                attach(&mut draw.run.bindings, slot.role, element, buffer, image);
                if !slot.has_buffers() {
                    continue;
                }
                let bytes = self.bytes(setting, (index, slot), buffer, slot.size(length) as usize);
                let name = match slot.count {
                    1 => slot.name.clone(),
                    _ => format!("{}[{element}]", slot.name),
                };
                let ty = slot.texel_element().unwrap_or(first_scalar(
                    slots.module,
                    slot.data,
                    bytes.len(),
                ));
                draw.buffers.push(Buffer::new(name, ty, bytes));
            }
        }
        self.link(&mut draw);
        draw
    }

    fn link(&self, draw: &mut Draw) {
        let first = self.subject.given.len();
        let buffers_of =
            |slot| (first..).zip(self.owners()).filter(move |it| it.1 == slot).map(|it| it.0);
        for link in &self.slots.links {
            let holders = match link.holder {
                Holder::Given(buffer) => vec![buffer],
                Holder::Slot(slot) => buffers_of(slot).collect(),
            };
            let Some(target) = buffers_of(link.target).next() else { continue };
            for holder in holders {
                let places = link.places(draw.buffers[holder].bytes.len());
                draw.run
                    .bindings
                    .addresses
                    .extend(places.map(|at| DeviceAddress::new(holder, at, target, 0)));
            }
        }
    }

    fn bytes(
        &mut self,
        setting: &Setting,
        (index, slot): (usize, &Slot),
        buffer: usize,
        size: usize,
    ) -> Vec<u8> {
        let range = |kind, unread| self.value(setting, kind).map_or(unread, Range::numbered);
        let ranges = Ranges {
            integers: range(Kind::Integers { slot: index }, Range::Wide),
            floats: range(Kind::Floats { slot: index }, Range::Signed),
        };
        let pattern = match self.patterns.entry((buffer, setting.seed, ranges)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let period = PERIODS.iter().find(|it| slot.stride <= it.0).map_or(1, |it| it.1);
                let (size, seed) = (slot.size(period), setting.seed << 32 | buffer as u64);
                place.insert(match slot.texel_element() {
                    Some(element) => fill_scalars(self.slots, element, size as usize, ranges, seed),
                    None => fill(self.slots, slot.data, size as usize, ranges, seed),
                })
            }
        };
        let mut bytes = Vec::with_capacity(size);
        let mut next = &pattern[..];
        while bytes.len() < size && !next.is_empty() {
            bytes.extend_from_slice(&next[..next.len().min(size - bytes.len())]);
            next = &pattern[slot.head as usize..];
        }
        for (knob, &value) in self.knobs.iter().zip(&setting.values) {
            if let Kind::Field { slot, offset, ty } = knob.kind
                && slot == index
                && offset + ty.bytes() <= bytes.len()
            {
                put_bits(&mut bytes, offset, ty, value);
            }
        }
        bytes
    }
}

pub(super) fn attach(
    bindings: &mut Bindings,
    role: Role,
    element: u32,
    buffer: usize,
    image: Option<ImageBinding>,
) {
    match role {
        Role::Handle { set, binding, .. } => bindings.images.extend(image.map(|image| {
            let mut descriptor = ImageDescriptor::new(binding, image);
            (descriptor.set, descriptor.element) = (set, element);
            descriptor
        })),
        Role::Addressed => {}
        Role::Descriptor { set, binding, kind, .. } => bindings.descriptors.push(Descriptor {
            set,
            element,
            kind,
            ..Descriptor::storage(binding, buffer)
        }),
        Role::Push => bindings.push_constants = Some(buffer),
        Role::Value => bindings.arguments.push(Argument::Value(buffer)),
        Role::Pointer | Role::Local => bindings.arguments.push(Argument::Buffer(buffer)),
    }
}
