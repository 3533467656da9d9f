//! Pointer arithmetic and casts. A pointer is exact, but its bits as an integer are the target's.

use super::{Machine, execute::depending_on};
use crate::{
    DoubtKind, Robustness, Scalar, Stop,
    memory::Address,
    program::{Chain, Confinement, PointerOp, Registers, Span, Stride},
};
use assay_ir::{Environment, spirv::StorageClass};

/// The offset of a pointer into a robust buffer that no longer says where it points. No further index brings it back.
const LOST: i64 = -(1 << 38);

impl Machine<'_> {
    pub(super) fn chain(&mut self, registers: &Registers, chain: &Chain) -> Result<Scalar, Stop> {
        let base = registers[chain.base];
        let mut address = Address::from_bits(base.bits());
        let (mut offset, mut loose) = (Some(chain.offset), base);
        for index in &chain.indices {
            let value = registers[index.slot];
            if index.bound.is_some() {
                self.decided(&value, DoubtKind::Index)?;
            } else {
                loose = depending_on(loose, value);
            }
            match (index.checked(value.bits()), index.stride) {
                (Some(count), Stride::Descriptor) => {
                    address.object = address.object.wrapping_add_signed(count as isize)
                }
                (Some(count), Stride::Bytes(bytes)) => {
                    offset = offset.and_then(|offset| {
                        offset.checked_add(count.checked_mul(i64::try_from(bytes).ok()?)?)
                    });
                }
                (None, Stride::Bytes(_)) if self.robustness(address.object) != Robustness::Off => {
                    offset = None
                }
                (None, _) => return Err(self.undefined("an index is out of bounds")),
            }
        }
        let moved = offset.and_then(|offset| address.moved(offset));
        if let Some(moved) = moved.filter(|_| chain.confinement != Confinement::Free) {
            self.extend(moved, 1);
        }
        let object = self.object(address);
        let within = |end: usize| moved.filter(|moved| (0..end as i64).contains(&moved.offset));
        let result = match chain.confinement {
            _ if self.robustness(address.object) != Robustness::Off => {
                moved.or(Some(Address { offset: LOST, ..address }))
            }
            Confinement::Free => moved,
            Confinement::InBounds => within(object.size + 1),
            Confinement::Inside if within(object.size).is_some() => moved,
            Confinement::Inside => {
                return Err(self.undefined(format!(
                    "an index is past the end of a buffer of {} bytes",
                    object.size
                )));
            }
        };
        let result = match (result, moved) {
            (Some(result), _) => Scalar::exact(result.bits()),
            (None, moved) => Scalar::poison(moved.map_or(0, Address::bits)).caused_by(self.here.0),
        };
        Ok(depending_on(result, loose))
    }

    pub(super) fn pointer_operation(
        &mut self,
        registers: &mut Registers,
        op: &PointerOp,
        args: &[Span],
        to: Span,
    ) -> Result<(), Stop> {
        let arg = |index: usize| registers[args[index].start];
        let address = |index| Address::from_bits(arg(index).bits());
        let unknown = |bits| Scalar::any(bits).caused_by(self.here.0);
        let of_both = |result| depending_on(depending_on(result, arg(0)), arg(1));
        registers[to.start] = match *op {
            PointerOp::Select => depending_on(arg(if arg(0).bits() != 0 { 1 } else { 2 }), arg(0)),
            PointerOp::Compare { equal } => {
                let [a, b] = [0, 1].map(|index| self.resolved(address(index)));
                let result = u64::from((a == b) == equal);
                // The same bytes have other addresses through other descriptors, or may have.
                let is_open = a == b && address(0).object != address(1).object;
                of_both(if is_open { unknown(result) } else { Scalar::exact(result) })
            }
            PointerOp::Difference { stride, ty } => {
                let bytes = address(0).offset - address(1).offset;
                let count = bytes.checked_div(stride as i64).unwrap_or(0) as u64 & ty.mask();
                let is_defined = address(0).object == address(1).object
                    && bytes.checked_rem(stride as i64) == Some(0);
                of_both(if is_defined {
                    Scalar::exact(count)
                } else {
                    Scalar::poison(count).caused_by(self.here.0)
                })
            }
            PointerOp::ArrayLength { offset, stride } => {
                let bytes = (self.object(address(0)).size as u64)
                    .saturating_sub(offset.saturating_add_signed(address(0).offset));
                depending_on(Scalar::exact(bytes.checked_div(stride).unwrap_or(0)), arg(0))
            }
            PointerOp::ToInteger(ty) => {
                let whole = self.address_of(arg(0));
                for place in 0..to.len {
                    registers[to.at(place)] = whole.part(64, place * ty.bits(), ty.bits());
                }
                return Ok(());
            }
            PointerOp::FromInteger(ty) => {
                self.pointer_from(Scalar::concat(&registers[args[0]], ty.bits()))
            }
            PointerOp::Narrow { class, checked } => match self.object(address(0)).class {
                found
                    if found == class
                        || (found == StorageClass::Private && class == StorageClass::Function) =>
                {
                    arg(0)
                }
                _ if checked || arg(0).bits() == 0 => depending_on(Scalar::exact(0), arg(0)),
                _ => Scalar::poison(arg(0).bits()).caused_by(self.here.0),
            },
        };
        Ok(())
    }

    /// The bits of a pointer, as memory or an integer holds them.
    pub(super) fn address_of(&self, pointer: Scalar) -> Scalar {
        let Address { object, offset } = Address::from_bits(pointer.bits());
        // A shader's pointer is the number that it was made from. A kernel's null may be any number.
        if !self.exists(object) && self.module.environment() == Environment::Vulkan {
            return pointer;
        }
        let is_buffer = (1..=self.program.objects.buffer_count()).contains(&object);
        let address = Scalar::address(pointer.bits(), object, offset, is_buffer);
        depending_on(address.caused_by(self.here.0), pointer)
    }

    /// Only an address leads into an object. A number that happens to be the interpreter's own for
    /// one would not on a device.
    pub(super) fn pointer_from(&self, integer: Scalar) -> Scalar {
        let object = Address::from_bits(integer.bits()).object;
        let is_known = match integer.is_exact() {
            true => self.settings.as_device || !self.exists(object),
            false => integer.addressed_object() == Some(object),
        };
        match is_known {
            true => Scalar::exact(integer.bits()),
            false => integer.unbounded_like(integer.bits()).caused_by(self.here.0),
        }
    }

    fn exists(&self, object: usize) -> bool {
        (1..self.program.objects.list.len()).contains(&object)
    }

    fn resolved(&self, address: Address) -> (crate::program::ObjectStorage, i64) {
        let object = self.object(address);
        (object.home, object.base as i64 + address.offset)
    }
}
