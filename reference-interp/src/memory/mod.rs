//! The buffers of a case, which keep their allowed results from one dispatch to the next.

mod address;
mod contents;
mod sparse;

pub(crate) use address::Address;
pub(crate) use contents::{Contents, Piece, Writer, little_endian};
pub(crate) use sparse::Sparse;

use crate::{Activity, Scalar, Stop, grid::Grid};
use assay_ir::{DeviceAddress, PipelineStage, Resources, ScalarType, ValueId};

#[derive(Clone, Debug)]
pub struct Memory {
    pub(crate) buffers: Vec<Contents>,
    /// Of the last dispatch.
    pub(crate) grid: Grid,
    /// Instead, if the last run was a draw: its stages.
    pub(crate) stages: Vec<(PipelineStage, Grid)>,
    pub(crate) activity: Activity,
}

/// A scalar that the last dispatch stored. Padding that a store may have clobbered is poison.
#[derive(Clone, Copy, Debug)]
pub struct Output {
    pub buffer: usize,
    pub offset: usize,
    pub ty: ScalarType,
    /// If it is unchecked, its `cause` is the instruction that made it so.
    pub value: Scalar,
    pub writer: ValueId,
    /// The writer's global id. A fragment's is its pixel, and how many fragments came there before it.
    pub invocation: [u32; 3],
    /// The writer's place in the pipeline. The writer and the cause are of that stage's module.
    pub stage: usize,
}

impl Memory {
    pub fn new(resources: &Resources) -> Self {
        Self::owning(resources.clone())
    }

    /// Like [`Self::new`], with no copy.
    pub fn owning(resources: Resources) -> Self {
        Self {
            buffers: resources.buffers.into_iter().map(Contents::of_buffer).collect(),
            grid: Grid::default(),
            stages: Vec::new(),
            activity: Activity::default(),
        }
    }

    /// Like [`Self::concrete`], with no copy.
    pub fn into_concrete(self) -> Resources {
        Resources::new(self.buffers.into_iter().map(Contents::into_bytes).collect())
    }

    /// Writes an address of a run into the buffer that holds it.
    pub(crate) fn plant(&mut self, address: &DeviceAddress) -> Result<(), Stop> {
        let DeviceAddress { holder, at, buffer, offset, .. } = *address;
        let inside = self.buffers.get(buffer).is_some_and(|it| offset <= it.bytes().len() as u64);
        let place = Address { offset: offset as i64, ..Address::of_buffer(buffer) };
        let value = Scalar::address(place.bits(), place.object, place.offset, true);
        let planted = self.buffers.get_mut(holder).filter(|_| inside);
        planted.and_then(|it| it.plant(at, value)).ok_or_else(|| {
            Stop::BadRun(format!("the address at byte {at} of buffer {holder} is out of range"))
        })
    }

    /// The bytes that one legal run leaves.
    pub fn concrete(&self) -> Resources {
        Resources::new(self.buffers.iter().map(|buffer| buffer.bytes().to_vec()).collect())
    }

    /// The concrete bytes of one buffer.
    pub fn bytes(&self, buffer: usize) -> &[u8] {
        self.buffers[buffer].bytes()
    }

    /// What the last dispatch did. This holds after an error too.
    #[doc(hidden)]
    pub fn activity(&self) -> &Activity {
        &self.activity
    }

    /// Makes buffer `to` a copy of buffer `from`.
    pub fn copy(&mut self, from: usize, to: usize) {
        self.buffers[to] = self.buffers[from].clone();
        self.buffers[to].age();
    }

    /// What is allowed at a place. Past the end of the buffer it is poison.
    pub fn load(&self, buffer: usize, offset: usize, ty: ScalarType) -> Scalar {
        if offset >= self.bytes(buffer).len() {
            return Scalar::POISON;
        }
        self.buffers[buffer].read(offset, ty.bytes()).settled()
    }

    /// The scalars that the last dispatch left, in the order of their addresses.
    pub fn outputs(&self) -> impl Iterator<Item = Output> {
        self.buffers.iter().enumerate().flat_map(move |(buffer, contents)| {
            contents.pieces().filter_map(move |piece| {
                let writer = piece.writer?;
                let stage = self.stages.iter().position(|stage| stage.0 == writer.stage);
                let grid = stage.map_or(&self.grid, |stage| &self.stages[stage].1);
                Some(Output {
                    buffer,
                    offset: piece.offset as usize,
                    ty: piece.ty,
                    value: piece.value.settled(),
                    writer: writer.instruction,
                    invocation: grid.global_id(writer.invocation),
                    stage: stage.unwrap_or(0),
                })
            })
        })
    }
}
