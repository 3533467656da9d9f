//! NIR's integer and Boolean operations, on one component.

use crate::code::{Word, packed};
use assay_ir::Op::{self, *};

/// `bits` is the width of the result. `None` if no such operation takes these operands.
pub fn operation<'c>(name: &str, bits: u32, operands: &[Word<'c>]) -> Option<Word<'c>> {
    match *operands {
        [a] => unary(name, bits, a),
        [a, b] => binary(name, bits, a, b),
        [a, b, c] => ternary(name, a, b, c),
        [base, insert, offset, count] if name == "bitfield_insert" => {
            Some(base.code.inst(base.ty(), BitFieldInsert, &[base, insert, offset, count], &[]))
        }
        [_, _, _, _] if name == "pack_32_4x8_split" => packed(operands, 32),
        _ => None,
    }
}

fn unary<'c>(name: &str, bits: u32, a: Word<'c>) -> Option<Word<'c>> {
    let zeros_above = |a: Word<'c>| a.unary(ClClz).resized(32);
    let highest = |a: Word<'c>| a.code.u32(a.bits() - 1) - zeros_above(a);
    let unless_zero = |a: Word<'c>, position| a.is_nonzero().select(position, u64::MAX);
    let unlike_sign = || a ^ a.binary(ShiftRightArithmetic, u64::from(a.bits() - 1));
    Some(match name {
        "mov" => a,
        "inot" => !a,
        "ineg" => a.like(0) - a,
        "iabs" => a.unary(ClSAbs),
        "isign" => a.binary(ClSMin, 1).binary(ClSMax, u64::MAX),
        "bit_count" => a.unary(BitCount).resized(32),
        "bitfield_reverse" => a.unary(BitReverse),
        "uclz" => zeros_above(a),
        "ufind_msb" => highest(a),
        "ifind_msb" => highest(unlike_sign()),
        "ufind_msb_rev" => unless_zero(a, zeros_above(a)),
        "ifind_msb_rev" => unless_zero(unlike_sign(), zeros_above(unlike_sign())),
        "find_lsb" => unless_zero(a, a.unary(ClCtz).resized(32)),
        "unpack_32_2x16_split_x" | "unpack_64_2x32_split_x" => a.field(0, bits),
        "unpack_32_2x16_split_y" | "unpack_64_2x32_split_y" => a.field(1, bits),
        // A wide Boolean is all ones.
        _ => match name.strip_suffix(&bits.to_string())? {
            "u2u" => a.resized(bits),
            "i2i" => a.sign_extended(bits),
            "b2i" => a.is_nonzero().resized(bits),
            "b2b" => a.is_nonzero().sign_extended(bits),
            _ => return None,
        },
    })
}

fn binary<'c>(name: &str, bits: u32, a: Word<'c>, b: Word<'c>) -> Option<Word<'c>> {
    let width = u64::from(a.bits());
    let count = || b & (width - 1);
    let place = |part: u32| b.known().filter(|&index| index < width / u64::from(part));
    let extracted = |part| Some(a.field(place(part)? as u32, part));
    let inserted = |part| Some(a.resized(part).resized(bits) << (place(part)? * u64::from(part)));
    Some(match name {
        "iadd" => a + b,
        "isub" => a - b,
        "imul" | "amul" => a * b,
        "iand" => a & b,
        "ior" => a | b,
        "ixor" => a ^ b,
        "ishl" => a << count(),
        "ushr" => a >> count(),
        "ishr" => a.binary(ShiftRightArithmetic, count()),
        "urol" => a.binary(ClRotate, b.resized(bits)),
        "uror" => a.binary(ClRotate, (b.like(0) - b).resized(bits)),
        "ieq" => a.equals(b),
        "ine" if width == 1 => a ^ b,
        "ine" => a.compare(INotEqual, b),
        "ult" => a.is_below(b),
        "uge" => a.compare(UGreaterThanEqual, b),
        "ilt" => a.compare(SLessThan, b),
        "ige" => a.compare(SGreaterThanEqual, b),
        "bitz" => ((a >> count()) & 1).equals(0),
        "bitnz" => ((a >> count()) & 1).is_nonzero(),
        "uadd_carry" => (a + b).is_below(a).resized(bits),
        "usub_borrow" => a.is_below(b).resized(bits),
        "imul_32x16" => a * b.resized(16).sign_extended(32),
        "umul_32x16" => a * (b & 0xffff),
        "umul_16x16" => (a & 0xffff) * (b & 0xffff),
        "imul_2x32_64" => a.sign_extended(64) * b.sign_extended(64),
        "umul_2x32_64" => a.resized(64) * b.resized(64),
        // The relaxed forms promise that the operands fit, so what the hardware drops is lost.
        "imul24" | "imul24_relaxed" => signed_24(a) * signed_24(b),
        "umul24" | "umul24_relaxed" => (a & 0xff_ffff) * (b & 0xff_ffff),
        "bfm" => low_ones(a & 31) << (b & 31),
        "extract_u8" => extracted(8)?.resized(bits),
        "extract_i8" => extracted(8)?.sign_extended(bits),
        "extract_u16" => extracted(16)?.resized(bits),
        "extract_i16" => extracted(16)?.sign_extended(bits),
        "insert_u8" => inserted(8)?,
        "insert_u16" => inserted(16)?,
        "pack_32_2x16_split" | "pack_64_2x32_split" => packed(&[a, b], bits)?,
        _ => a.binary(counterpart(name)?, b),
    })
}

/// The operations of two operands that mean the same in a kernel.
fn counterpart(name: &str) -> Option<Op> {
    Some(match name {
        "udiv" => UDiv,
        "idiv" => SDiv,
        "umod" => UMod,
        "irem" => SRem,
        "imod" => SMod,
        "imin" => ClSMin,
        "imax" => ClSMax,
        "umin" => ClUMin,
        "umax" => ClUMax,
        "imul_high" => ClSMulHi,
        "umul_high" => ClUMulHi,
        "iadd_sat" => ClSAddSat,
        "uadd_sat" => ClUAddSat,
        "isub_sat" => ClSSubSat,
        "usub_sat" => ClUSubSat,
        "ihadd" => ClSHadd,
        "uhadd" => ClUHadd,
        "irhadd" => ClSRhadd,
        "urhadd" => ClURhadd,
        "uabs_isub" => ClSAbsDiff,
        "uabs_usub" => ClUAbsDiff,
        _ => return None,
    })
}

fn ternary<'c>(name: &str, a: Word<'c>, b: Word<'c>, c: Word<'c>) -> Option<Word<'c>> {
    let joined = |high, low| packed(&[low, high], 64);
    let bit_field = |op| a.code.inst(a.ty(), op, &[a, b, c], &[]);
    Some(match name {
        "bcsel" => a.select(b, c),
        "icsel_eqz" => a.equals(0).select(b, c),
        "i32csel_ge" => a.compare(SGreaterThanEqual, 0).select(b, c),
        "i32csel_gt" => a.compare(SGreaterThan, 0).select(b, c),
        "iadd3" => a + b + c,
        "imad" => a * b + c,
        "imad24_ir3" => signed_24(a) * signed_24(b) + c,
        "umad24" | "umad24_relaxed" => (a & 0xff_ffff) * (b & 0xff_ffff) + c,
        "lea_nv" => a + (b << (c & u64::from(a.bits() - 1))),
        "bitfield_select" => (a & b) | (!a & c),
        "bfi" => (c & !a) | ((b << (a.unary(ClCtz) & 31)) & a),
        "ubitfield_extract" => bit_field(BitFieldUExtract),
        "ibitfield_extract" => bit_field(BitFieldSExtract),
        "ubfe" => (a >> (b & 31)) & low_ones(c & 31),
        "ibfe" => {
            // A field that passes the top takes its sign from there.
            let (field, count) = (a.binary(ShiftRightArithmetic, b & 31), c & 31);
            let spare = (a.like(32) - count) & 31;
            count.equals(0).select(a.like(0), (field << spare).binary(ShiftRightArithmetic, spare))
        }
        "shfr" => (joined(a, b)? >> (c & 31)).resized(32),
        "alignbyte_amd" => (joined(a, b)? >> ((c & 3) << 3)).resized(32),
        "byte_perm_amd" => {
            let bytes = joined(a, b)?;
            packed(&[0, 1, 2, 3].map(|at| permuted_on_amd(bytes, (c >> (8 * at)) & 0xff)), 32)?
        }
        "prmt_nv" => {
            let bytes = joined(c, b)?;
            packed(&[0, 1, 2, 3].map(|at| permuted_on_nvidia(bytes, a >> (4 * at))), 32)?
        }
        _ => dot_product(name, a, b, c)?,
    })
}

fn low_ones(count: Word) -> Word {
    (count.like(1) << count) - 1
}

fn signed_24(a: Word) -> Word {
    (a << 8).binary(ShiftRightArithmetic, 8)
}

fn byte_at<'c>(bytes: Word<'c>, index: Word<'c>) -> Word<'c> {
    (bytes >> ((index & 7) << 3)).resized(8)
}

/// 0 to 7 pick a byte, 8 to 11 the sign of a pair of them, 12 zero, and the rest all ones.
fn permuted_on_amd<'c>(bytes: Word<'c>, selector: Word<'c>) -> Word<'c> {
    let sign = byte_at(bytes, selector * 2 + 1).binary(ShiftRightArithmetic, 7);
    let fixed = selector.equals(12).select(sign.like(0), 0xff);
    selector.is_below(8).select(byte_at(bytes, selector), selector.is_below(12).select(sign, fixed))
}

/// Three bits pick a byte, and the fourth asks for its sign.
fn permuted_on_nvidia<'c>(bytes: Word<'c>, selector: Word<'c>) -> Word<'c> {
    let byte = byte_at(bytes, selector);
    (selector & 8).equals(0).select(byte, byte.binary(ShiftRightArithmetic, 7))
}

/// Such as `sudot_4x8_iadd_sat`. The sum is exact in 64 bits, and then wraps or saturates.
fn dot_product<'c>(name: &str, a: Word<'c>, b: Word<'c>, addend: Word<'c>) -> Option<Word<'c>> {
    let (signs, rest) = name.split_once("dot_")?;
    let (rest, saturates) = rest.strip_suffix("_sat").map_or((rest, false), |rest| (rest, true));
    let (a_is_signed, b_is_signed, part) = match (signs, rest) {
        ("u", "4x8_uadd") => (false, false, 8),
        ("s", "4x8_iadd") => (true, true, 8),
        ("su", "4x8_iadd") => (true, false, 8),
        ("u", "2x16_uadd") => (false, false, 16),
        ("s", "2x16_iadd") => (true, true, 16),
        _ => return None,
    };
    let product =
        |at| widened(a.field(at, part), a_is_signed) * widened(b.field(at, part), b_is_signed);
    let sum =
        (0..32 / part).map(product).fold(widened(addend, a_is_signed), |sum, term| sum + term);
    Some(if saturates { saturated_to_32(sum, a_is_signed) } else { sum.resized(32) })
}

pub fn widened(word: Word, is_signed: bool) -> Word {
    if is_signed { word.sign_extended(64) } else { word.resized(64) }
}

pub fn saturated_to_32(sum: Word, is_signed: bool) -> Word {
    let clamped = match is_signed {
        true => sum.binary(ClSMin, i32::MAX as u64).binary(ClSMax, i64::from(i32::MIN) as u64),
        false => sum.binary(ClUMin, u64::from(u32::MAX)),
    };
    clamped.resized(32)
}
