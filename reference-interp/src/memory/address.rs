//! The bits of a pointer: an object's number above a signed offset, so every access can be checked.

const OFFSET_BITS: u32 = 40;
/// Keeps a pointer that steps below its object from borrowing from the object's number.
const BIAS: i64 = 1 << (OFFSET_BITS - 1);

/// Object 0 is what null points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub object: usize,
    pub offset: i64,
}

impl Address {
    pub fn start_of(object: usize) -> Self {
        Self { object, offset: 0 }
    }

    /// Each buffer as a whole is an object, whatever else it is bound as.
    pub fn of_buffer(buffer: usize) -> Self {
        Self::from_bits(assay_ir::Resources::address_of(buffer))
    }

    #[inline]
    pub fn from_bits(bits: u64) -> Self {
        let object = bits.wrapping_add_signed(BIAS) >> OFFSET_BITS;
        Self { object: object as usize, offset: bits.wrapping_sub(object << OFFSET_BITS) as i64 }
    }

    #[inline]
    pub fn bits(self) -> u64 {
        ((self.object as u64) << OFFSET_BITS).wrapping_add_signed(self.offset)
    }

    /// `None` if the result is so far from its object that it no longer names it.
    #[inline]
    pub fn moved(self, bytes: i64) -> Option<Self> {
        let offset = self.offset.checked_add(bytes)?;
        (-BIAS..BIAS).contains(&offset).then_some(Self { offset, ..self })
    }
}
