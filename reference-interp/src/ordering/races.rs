//! The race detector: for each word of memory, the accesses that a later one must be ordered after.

use super::{Clock, Reach};
use crate::memory::Sparse;
use assay_ir::ValueId;
use smallvec::SmallVec;

const WORD: usize = 4;
const DATA_RACE: &str = "a data race";

#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub instruction: ValueId,
    pub invocation: u32,
    pub epoch: u32,
    /// The declaration that it went through.
    pub object: u32,
    pub kind: AccessKind,
    /// Which bytes of the word.
    pub bytes: u8,
    pub aliased: bool,
    /// Nothing orders it with another invocation's accesses.
    pub private: bool,
    /// Nothing makes it available if it writes, or makes writes visible to it if it reads.
    pub cached: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessKind {
    Read,
    Write,
}

/// Two atomics with equal shapes need no order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AtomicShape {
    pub offset: u32,
    pub size: u8,
    /// The descriptor or variable. A kernel's atomics need not share one.
    pub reference: u32,
    pub reach: Reach,
    /// Before OpenCL 3.1, scopes that include each other must also be equal.
    pub needs_equal_reach: bool,
    /// Which workgroup and subgroup ran it.
    pub team: [u32; 2],
}

pub struct Conflict {
    pub earlier: Access,
    pub rule: &'static str,
    pub ambiguous: bool,
}

#[derive(Default)]
pub struct Shadow {
    /// For each word, one more than the index of its cell.
    index: Sparse,
    cells: Vec<Cell>,
    crowded: usize,
    /// The earlier accesses that it has looked at since this was last reset.
    pub work: u64,
}

#[derive(Default)]
struct Cell {
    /// The last plain write of each byte.
    writes: SmallVec<[Access; 1]>,
    crowd: Option<Box<ReadsAndAtomics>>,
}

/// The plain reads and the atomics since those writes.
#[derive(Default)]
struct ReadsAndAtomics {
    reads: SmallVec<[Access; 1]>,
    atomics: Vec<(Access, AtomicShape)>,
    /// Some two of the atomics would race without an order.
    is_mixed: bool,
}

impl Shadow {
    /// Notes a plain read of one whole word, if it is easy to see that it conflicts with nothing.
    #[inline(always)]
    pub fn note_easy_read(
        &mut self,
        offset: usize,
        size: usize,
        mut read: Access,
        known: &Clock,
    ) -> bool {
        read.bytes = (1 << WORD) - 1;
        let cell = self.cells.get_mut((self.index.get(offset / WORD) as usize).wrapping_sub(1));
        let Some(Cell { writes, crowd: Some(crowd) }) = cell else { return false };
        let is_easy = (offset % WORD, size) == (0, WORD)
            && crowd.atomics.is_empty()
            && match &writes[..] {
                [write] => read.conflict(write, known, DATA_RACE).is_none(),
                others => others.is_empty(),
            };
        if is_easy {
            self.crowded += usize::from(crowd.add_read(read));
        }
        is_easy
    }

    /// Notes an access, and reports an earlier one that it conflicts with.
    pub fn note(
        &mut self,
        offset: usize,
        size: usize,
        mut access: Access,
        shape: Option<AtomicShape>,
        known: &Clock,
    ) -> Option<Conflict> {
        let mut conflict = None;
        for word in offset / WORD..(offset + size).div_ceil(WORD) {
            let (start, end) =
                (offset.saturating_sub(word * WORD), WORD.min(offset + size - word * WORD));
            access.bytes = (1 << end) - (1 << start);
            let number = self.index.get_mut(word);
            if *number == 0 {
                self.cells.push(Cell::default());
                *number = self.cells.len() as u32;
            }
            let cell = &mut self.cells[*number as usize - 1];
            conflict = conflict.or_else(|| cell.conflict(&access, shape, known, &mut self.work));
            let before = cell.population();
            cell.add(access, shape);
            self.crowded = self.crowded + cell.population() - before;
        }
        conflict
    }

    /// Each word that has been accessed, and whether a plain write is among the accesses.
    pub fn words(&self) -> impl Iterator<Item = (usize, bool)> {
        let from = |start| self.index.first_in(start, usize::MAX);
        let is_written = |word| !self.cells[self.index.get(word) as usize - 1].writes.is_empty();
        let words = std::iter::successors(from(0), move |word| from(word + 1));
        words.map(move |word| (word, is_written(word)))
    }

    pub fn footprint(&self) -> usize {
        self.index.footprint()
            + self.cells.capacity() * size_of::<Cell>()
            + self.crowded * size_of::<ReadsAndAtomics>()
    }
}

impl Cell {
    fn population(&self) -> usize {
        self.crowd.as_ref().map_or(0, |crowd| crowd.reads.len() + crowd.atomics.len())
    }

    fn conflict(
        &self,
        access: &Access,
        shape: Option<AtomicShape>,
        known: &Clock,
        work: &mut u64,
    ) -> Option<Conflict> {
        let plain = |earlier: &Access| access.conflict(earlier, known, DATA_RACE);
        if let Some(conflict) = self.writes.iter().find_map(plain) {
            return Some(conflict);
        }
        let crowd = self.crowd.as_ref()?;
        if access.kind == AccessKind::Write {
            *work += crowd.reads.len() as u64;
            if let Some(read) = crowd.reads.iter().find(|read| plain(read).is_some()) {
                return plain(read);
            }
        }
        if !crowd.is_mixed
            && shape.is_some_and(|shape| {
                crowd.atomics.first().is_some_and(|first| shape.matches(first.1))
            })
        {
            return None;
        }
        *work += crowd.atomics.len() as u64;
        crowd.atomics.iter().find_map(|(earlier, other)| match shape {
            None => plain(earlier),
            Some(shape) if shape.is_atomic_with(*other) => {
                let differs = shape.needs_equal_reach && shape.reach != other.reach;
                let conflict = access.conflict(earlier, known, "a data race between atomics of different scopes");
                conflict.filter(|_| differs).map(|conflict| Conflict { ambiguous: true, ..conflict })
            }
            Some(_) => access.conflict(earlier, known, "a data race between atomics that differ in width or descriptor, or lie outside each other's scope"),
        })
    }

    fn add(&mut self, access: Access, shape: Option<AtomicShape>) {
        if let (AccessKind::Write, None) = (access.kind, shape) {
            let survives = |earlier: &mut Access| {
                earlier.bytes &= !access.bytes;
                earlier.bytes != 0
            };
            self.writes.retain(survives);
            self.writes.push(access);
            if let Some(crowd) = &mut self.crowd {
                crowd.reads.retain(survives);
                crowd.atomics.retain_mut(|(earlier, _)| survives(earlier));
            }
            return;
        }
        let crowd = self.crowd.get_or_insert_default();
        if let Some(shape) = shape {
            crowd.is_mixed |= crowd.atomics.first().is_some_and(|first| !shape.matches(first.1));
            crowd.atomics.pop_if(|(last, other)| access.supersedes(last) && *other == shape);
            crowd.atomics.push((access, shape));
        } else {
            crowd.add_read(access);
        }
    }
}

impl ReadsAndAtomics {
    /// Whether there is one more.
    #[inline(always)]
    fn add_read(&mut self, read: Access) -> bool {
        match self.reads.last_mut().filter(|last| read.supersedes(last)) {
            Some(last) => *last = read,
            None => {
                self.reads.push(read);
                return true;
            }
        }
        false
    }
}

impl Access {
    #[inline(always)]
    fn supersedes(&self, earlier: &Self) -> bool {
        let memory_operands = |access: &Self| {
            (access.invocation, access.object, access.kind, access.private, access.cached)
        };
        memory_operands(self) == memory_operands(earlier) && earlier.bytes & !self.bytes == 0
    }

    #[inline(always)]
    fn conflict(&self, earlier: &Self, known: &Clock, race: &'static str) -> Option<Conflict> {
        if self.bytes & earlier.bytes == 0
            || (self.kind == AccessKind::Read && earlier.kind == AccessKind::Read)
        {
            return None;
        }
        let broken = |rule, ambiguous| Some(Conflict { earlier: *earlier, rule, ambiguous });
        if self.invocation != earlier.invocation {
            if !known.covers(earlier.invocation, earlier.epoch) {
                return broken(race, false);
            }
            if self.private || earlier.private {
                return broken(
                    "a data race, since nothing orders an access without NonPrivatePointer",
                    false,
                );
            }
            if earlier.kind == AccessKind::Write
                && (earlier.cached || (self.kind == AccessKind::Read && self.cached))
            {
                return broken(
                    "a data race, since the write is not made available and visible",
                    false,
                );
            }
        }
        if self.object != earlier.object && !(self.aliased && earlier.aliased) {
            return broken(
                "memory is written and accessed through two declarations that may not alias",
                true,
            );
        }
        None
    }
}

impl AtomicShape {
    fn is_atomic_with(self, other: Self) -> bool {
        let in_scope = match self.reach.min(other.reach) {
            Reach::Invocation => false,
            Reach::Subgroup => self.team == other.team,
            Reach::Workgroup => self.team[0] == other.team[0],
            Reach::Device => true,
        };
        in_scope
            && (self.offset, self.size, self.reference)
                == (other.offset, other.size, other.reference)
    }

    /// Unlike `is_atomic_with`, this is transitive.
    fn matches(self, other: Self) -> bool {
        self.reach == other.reach && self.is_atomic_with(other)
    }
}
