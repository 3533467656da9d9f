//! Accesses out of bounds (Vulkan, "Shader Out-of-Bounds Memory Access").

use super::{Invocation, Machine};
use crate::{
    DoubtKind, Robustness, Scalar, Stop,
    memory::Address,
    ordering::AccessKind,
    program::{MemoryOperands, Object, ObjectStorage, Plan, Span},
};
use assay_ir::{ImageDim, Op, spirv::StorageClass};

/// Under `robustBufferAccess`, an access this close to one that is out of bounds may be taken for one too.
const NEIGHBOURHOOD: u64 = 16;

impl Machine<'_> {
    pub(super) fn robustness(&self, object: usize) -> Robustness {
        let objects = &self.program.objects;
        match self.object(Address::start_of(object)).class {
            StorageClass::StorageBuffer | StorageClass::Uniform => self.settings.robust_buffers,
            StorageClass::Image => match objects.handles.get(&object).and_then(|it| it.image()) {
                Some(image) if image.dim == ImageDim::Buffer => self.settings.robust_buffers,
                _ => self.settings.robust_images,
            },
            _ => Robustness::Off,
        }
    }

    fn is_image(&self, object: usize) -> bool {
        let image = self.program.objects.handles.get(&object).and_then(|bound| bound.image());
        image.is_some_and(|image| image.dim != ImageDim::Buffer)
    }

    /// Whether these bytes are sure to read as zero and to ignore writes. A device may round the range
    /// of a buffer up, and its offsets may wrap at 32 bits. A cooperative matrix has a feature of its own.
    fn is_void(&self, address: Address, size: u64) -> bool {
        let object = self.object(address);
        let rounded = object.size.next_multiple_of(match object.class {
            StorageClass::Image => 1,
            _ if object.writable => 4,
            _ => 256,
        });
        let is_matrix = matches!(
            self.module[self.here.0].op(),
            Some(Op::CooperativeMatrixLoadKHR | Op::CooperativeMatrixStoreKHR)
        );
        let is_past = u64::try_from(address.offset)
            .is_ok_and(|start| start >= rounded as u64 && start.saturating_add(size) <= 1 << 32);
        match self.robustness(address.object) {
            Robustness::Off => false,
            Robustness::First => self.is_image(address.object),
            Robustness::Second => is_past && !is_matrix,
        }
    }

    /// An access is out of bounds, at least in part.
    #[cold]
    pub(super) fn stray(
        &mut self,
        address: Address,
        size: u64,
        kind: AccessKind,
    ) -> Result<(), Stop> {
        let Object { home, size: total, class, .. } = *self.object(address);
        let offset = address.offset;
        match self.robustness(address.object) {
            Robustness::Off if class == StorageClass::Image => {
                return Err(self.undefined("the texel is outside the image"));
            }
            Robustness::Off => return Err(self.undefined(format!(
                "an access of {size} bytes at byte {offset} is outside the {total} bytes that it points into"
            ))),
            Robustness::First if !self.is_image(address.object) => {
                let reach = NEIGHBOURHOOD as i64;
                if offset < total as i64 + reach && offset.saturating_add_unsigned(size) > -reach {
                    self.earlier_passes.frayed.insert((address.object, offset >= 0));
                }
            }
            _ => {}
        }
        match (kind, home) {
            (AccessKind::Read, _) => {}
            (_, ObjectStorage::Shared(space)) if self.is_void(address, size) => {
                *self.dropped_writes.entry((self.here.1, space)).or_default() += 1;
                self.held_bytes += size_of::<[usize; 4]>();
            }
            _ => self.doubt(DoubtKind::RobustStore, None),
        }
        Ok(())
    }

    /// Whether a read is in bounds, but near an end of its range past which something reads.
    #[inline]
    pub(super) fn is_frayed(&self, address: Address, size: u64) -> bool {
        let frayed = &self.earlier_passes.frayed;
        let (start, total) = (address.offset as u64, self.object(address).size as u64);
        !frayed.is_empty()
            && (start < NEIGHBOURHOOD && frayed.contains(&(address.object, false))
                || start + size + NEIGHBOURHOOD > total && frayed.contains(&(address.object, true)))
    }

    /// How many writes of the running invocation to this object's memory were dropped. A read may
    /// still give what one of them wrote.
    fn dropped_writes(&self, address: Address) -> u32 {
        let ObjectStorage::Shared(space) = self.object(address).home else { return 0 };
        self.dropped_writes.get(&(self.here.1, space)).copied().unwrap_or(0)
    }

    pub(super) fn reads_zero(&self, address: Address, size: u64) -> bool {
        self.is_void(address, size) && self.dropped_writes(address) == 0
    }

    /// A load that [`Self::locate`] gave no place. Each of its scalars may be judged apart.
    #[cold]
    pub(super) fn stray_load(
        &mut self,
        invocation: &mut Invocation,
        pointer: Scalar,
        plan: &Plan,
        memory_operands: MemoryOperands,
        to: Span,
    ) -> Result<(), Stop> {
        let start = Address::from_bits(pointer.bits());
        let end = start.moved(self.object(start).size.next_multiple_of(256) as i64 - start.offset);
        let is_strict = start.offset >= 0 && end.is_some_and(|end| self.reads_zero(end, 1));
        for (index, leaf) in (0..).zip(&plan.leaves) {
            let size = leaf.ty.bytes();
            let address = start.moved(leaf.offset as i64).filter(|_| is_strict && !leaf.is_pointer);
            let place = match address {
                Some(at) => {
                    self.locate(Scalar::exact(at.bits()), size as u64, 0, AccessKind::Read)?
                }
                None => None,
            };
            let zero = Scalar::exact(0);
            invocation.registers[to.at(index)] = match (place, address) {
                (Some(place), _) => {
                    self.read(invocation, place, size, memory_operands)?.join(zero, leaf.ty)
                }
                (None, Some(address)) if self.reads_zero(address, size as u64) => zero,
                _ => Scalar::any(0),
            }
            .caused_by(self.here.0);
        }
        Ok(())
    }

    /// What an atomic returns that [`Self::locate`] gave no place. Its own write is one of those dropped.
    #[cold]
    pub(super) fn stray_atomic(&self, pointer: Scalar, writes: bool) -> Scalar {
        let address = Address::from_bits(pointer.bits());
        match self.is_image(address.object) && self.dropped_writes(address) == u32::from(writes) {
            true => Scalar::exact(0),
            false => Scalar::any(0),
        }
    }
}
