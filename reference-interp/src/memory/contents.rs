//! The bytes of one piece of memory, with what is allowed for each scalar that was stored there.
//!
//! A stored scalar stays whole, set and all, until part of it is overwritten; then it falls into
//! bytes. So poison is tracked for each byte, and memory that is never written has no shadow.

use super::Sparse;
use crate::Scalar;
use assay_ir::{PipelineStage, ScalarType, ValueId};

const BYTE: ScalarType = ScalarType::unsigned(8);

#[derive(Clone, Debug, Default)]
pub struct Contents {
    /// The concrete bytes of a buffer. Other memory has none, and starts as poison.
    bytes: Vec<u8>,
    /// For each byte, one more than the index of the piece that covers it.
    owners: Sparse,
    pieces: Vec<Piece>,
    vacant: Vec<u32>,
}

#[derive(Clone, Copy, Debug)]
pub struct Piece {
    pub value: Scalar,
    pub offset: u32,
    pub ty: ScalarType,
    /// `None` once a later dispatch has begun.
    pub writer: Option<Writer>,
}

#[derive(Clone, Copy, Debug)]
pub struct Writer {
    pub instruction: ValueId,
    pub invocation: u32,
    pub stage: PipelineStage,
}

impl Writer {
    /// In a dispatch.
    pub fn new(instruction: ValueId, invocation: u32) -> Self {
        Self { instruction, invocation, stage: PipelineStage::Compute }
    }
}

impl Piece {
    fn start(&self) -> usize {
        self.offset as usize
    }

    fn end(&self) -> usize {
        self.start() + self.ty.bytes()
    }

    fn part(&self, offset: usize, size: usize) -> Scalar {
        let bits = |bytes: usize| bytes as u32 * 8;
        self.value.part(bits(self.ty.bytes()), bits(offset - self.start()), bits(size))
    }
}

impl Contents {
    pub fn of_buffer(bytes: Vec<u8>) -> Self {
        Self { bytes, ..Self::default() }
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The scalar of 1, 2, 4 or 8 bytes at `offset`.
    #[inline]
    pub fn read(&self, offset: usize, size: usize) -> Scalar {
        match self.stored(offset, size) {
            Some(value) => *value,
            None if self.owners.first_in(offset, offset + size).is_none() => {
                self.given(offset, size).map_or(Scalar::POISON, Scalar::exact)
            }
            None => self.read_across(offset, size),
        }
    }

    /// The scalar there, if it was stored at just that size.
    #[inline(always)]
    pub fn stored(&self, offset: usize, size: usize) -> Option<&Scalar> {
        let piece = self.piece_at(offset)?;
        (piece.start() == offset && piece.ty.bytes() == size).then_some(&piece.value)
    }

    /// The bits that a buffer came with there, if nothing was stored over them.
    #[inline(always)]
    pub fn untouched(&self, offset: usize, size: usize) -> Option<u64> {
        self.given(offset, size).filter(|_| self.owners.first_in(offset, offset + size).is_none())
    }

    #[inline(always)]
    fn given(&self, offset: usize, size: usize) -> Option<u64> {
        self.bytes.get(offset..offset + size).map(little_endian)
    }

    /// The same, as an invocation sees it that need not be the one that stored it.
    #[inline]
    pub fn read_as(&self, invocation: u32, offset: usize, size: usize) -> Scalar {
        let value = self.read(offset, size);
        let writer = || self.piece_at(offset)?.writer.map(|writer| writer.invocation);
        if value.is_long_sum() && writer() != Some(invocation) {
            value.handed_over()
        } else {
            value
        }
    }

    fn read_across(&self, offset: usize, size: usize) -> Scalar {
        if let Some(piece) = self.piece_at(offset).filter(|piece| offset + size <= piece.end()) {
            return piece.part(offset, size);
        }
        let half = size / 2;
        Scalar::concat(&[self.read(offset, half), self.read(offset + half, half)], half as u32 * 8)
    }

    #[inline]
    pub fn write(&mut self, offset: usize, ty: ScalarType, value: Scalar, writer: Writer) {
        let size = ty.bytes();
        if let Some(bytes) = self.bytes.get_mut(offset..offset + size) {
            for (index, byte) in bytes.iter_mut().enumerate() {
                *byte = (value.bits() >> (8 * index)) as u8;
            }
        }
        let piece = Piece { value, offset: offset as u32, ty, writer: Some(writer) };
        let owner = self.owners.get(offset) as usize;
        match self.pieces.get_mut(owner.wrapping_sub(1)) {
            Some(old) if old.offset == piece.offset && old.ty.bytes() == size => *old = piece,
            _ => {
                self.forget(offset, offset + size);
                self.insert(piece);
            }
        }
    }

    /// Puts an address where the dispatch will find it. No instruction has written it.
    pub fn plant(&mut self, offset: usize, address: Scalar) -> Option<()> {
        let bytes = address.bits().to_le_bytes();
        self.bytes.get_mut(offset..)?.get_mut(..bytes.len())?.copy_from_slice(&bytes);
        self.forget(offset, offset + bytes.len());
        let ty = ScalarType::unsigned(64);
        self.insert(Piece { value: address, offset: offset as u32, ty, writer: None });
        Some(())
    }

    /// The type in which to copy the bytes at `offset` so that no set is cut up, `room` permitting.
    pub fn grain(&self, offset: usize, room: usize) -> ScalarType {
        match self.piece_at(offset) {
            Some(piece) if piece.start() == offset && piece.ty.bytes() <= room => piece.ty,
            None if room >= 4 && self.owners.first_in(offset, offset + 4).is_none() => {
                ScalarType::U32
            }
            _ => BYTE,
        }
    }

    /// Drops what was stored in `start..end`, which leaves poison in anything but a buffer.
    #[inline]
    pub fn forget(&mut self, mut start: usize, end: usize) {
        let first = start;
        while let Some(place) = self.owners.first_in(start, end) {
            let owner = self.owners.get(place);
            let old = self.pieces[owner as usize - 1];
            self.vacant.push(owner);
            (old.start()..old.end()).for_each(|byte| *self.owners.get_mut(byte) = 0);
            for byte in (old.start()..old.end()).filter(|byte| !(first..end).contains(byte)) {
                self.insert(Piece {
                    value: old.part(byte, 1),
                    offset: byte as u32,
                    ty: BYTE,
                    ..old
                });
            }
            start = old.end();
        }
    }

    /// Makes each scalar that differs from that of `other` what `either` makes of the two.
    pub fn join(&mut self, other: &Self, either: impl Fn(Scalar, Scalar, ScalarType) -> Scalar) {
        let only_other = other.pieces().filter(|piece| {
            self.piece_at(piece.start())
                .is_none_or(|own| (own.start(), own.end()) != (piece.start(), piece.end()))
        });
        let pieces: Vec<Piece> = self.pieces().chain(only_other).copied().collect();
        for piece in pieces {
            let [own, other] = [&*self, other].map(|it| it.read(piece.start(), piece.ty.bytes()));
            if let Some(writer) = piece.writer.filter(|_| own != other) {
                self.write(piece.start(), piece.ty, either(own, other, piece.ty), writer);
            }
        }
    }

    pub fn clear(&mut self) {
        self.owners.clear();
        self.pieces.clear();
        self.vacant.clear();
    }

    /// The stored scalars, in the order of their addresses.
    pub fn pieces(&self) -> impl Iterator<Item = &Piece> {
        let from = |start| self.piece_at(self.owners.first_in(start, usize::MAX)?);
        std::iter::successors(from(0), move |piece| from(piece.end()))
    }

    /// Forgets who stored each scalar and how it was computed, which only its own dispatch can use.
    pub fn age(&mut self) {
        for piece in &mut self.pieces {
            piece.writer = None;
            piece.value = piece.value.aged();
        }
    }

    #[inline]
    pub fn footprint(&self) -> usize {
        self.owners.footprint() + self.pieces.capacity() * size_of::<Piece>()
    }

    #[inline(always)]
    fn piece_at(&self, offset: usize) -> Option<&Piece> {
        self.pieces.get((self.owners.get(offset) as usize).wrapping_sub(1))
    }

    #[inline]
    fn insert(&mut self, piece: Piece) {
        let owner = match self.vacant.pop() {
            Some(owner) => {
                self.pieces[owner as usize - 1] = piece;
                owner
            }
            None => {
                self.pieces.push(piece);
                self.pieces.len() as u32
            }
        };
        (piece.start()..piece.end()).for_each(|byte| *self.owners.get_mut(byte) = owner);
    }
}

#[inline]
pub fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}
