//! The frame of an invocation: where its own variables lie in scratch memory.
//!
//! A frame goes through the words that a shader cache would hold, before any code is made from it.

use crate::{Fault, Faults};

/// Enough for any type, so that a kernel sees aligned pointers.
pub const ALIGNMENT: u64 = 128;

#[derive(Clone, Copy)]
pub struct Slot {
    pub offset: u64,
    /// A function's own variable, and not an input or a `Private` one.
    pub temporary: bool,
}

#[derive(Default)]
pub struct Frame {
    pub slots: Vec<Slot>,
    pub size: u64,
    /// Where the temporaries start, after the other slots.
    temporaries: u64,
}

/// Makes room at the end of a segment, and gives its offset.
pub fn grow(end: &mut u64, size: u64) -> u64 {
    let alignment = size.clamp(1, ALIGNMENT).next_power_of_two();
    let offset = end.checked_next_multiple_of(alignment).unwrap_or(u64::MAX);
    *end = offset.saturating_add(size);
    offset
}

impl Frame {
    /// Temporaries are added last.
    pub fn add(&mut self, size: u64, temporary: bool) {
        self.slots.push(Slot { offset: grow(&mut self.size, size), temporary });
        if !temporary {
            self.temporaries = self.size;
        }
    }

    pub fn save(&self, faults: Faults) -> Vec<u64> {
        let word = |slot: &Slot| {
            let lost = slot.temporary && faults.has(Fault::ScratchLocationLost);
            let offset = match slot.temporary {
                _ if lost => 0,
                true => slot.offset - self.temporaries,
                false => slot.offset,
            };
            offset << 1 | u64::from(slot.temporary)
        };
        [self.size, self.temporaries].into_iter().chain(self.slots.iter().map(word)).collect()
    }

    pub fn reload(words: &[u64]) -> Self {
        let &[size, temporaries, ref slots @ ..] = words else { return Self::default() };
        let slot = |&word: &u64| {
            let temporary = word & 1 == 1;
            Slot {
                offset: (word >> 1).saturating_add(if temporary { temporaries } else { 0 }),
                temporary,
            }
        };
        Self { slots: slots.iter().map(slot).collect(), size, temporaries }
    }
}
