//! ALU instructions: those that take or give whole vectors, and the rest component by component.

use super::{float, integer};
use crate::{
    code::{Word, Words, packed},
    text::{Definition, Header},
};
use assay_ir::FloatFormat::*;
use smallvec::smallvec;

/// `None` if no such operation takes these operands.
pub fn operation<'c>(
    name: &str,
    result: Definition,
    sources: &[Words<'c>],
    header: &Header,
) -> Option<Words<'c>> {
    if let Some(words) = on_vectors(name, result, sources) {
        return Some(words);
    }
    if sources.iter().any(|source| source.len() != result.components) {
        return None;
    }
    let component = |index| {
        let operands: Words = sources.iter().map(|source: &Words| source[index]).collect();
        integer::operation(name, result.bits, &operands)
            .or_else(|| float::operation(name, result.bits, &operands, header))
    };
    (0..result.components).map(component).collect()
}

fn on_vectors<'c>(name: &str, result: Definition, sources: &[Words<'c>]) -> Option<Words<'c>> {
    let bytes = |source: &Words<'c>| Some([0, 1, 2, 3].map(|at| source[0].field(at, 8)));
    let fp8_dot = |a, first, b, second, addend| {
        float::dot_product([(&bytes(a)?, first), (&bytes(b)?, second), (addend, F32)])
    };
    let word: Word = match (name, sources) {
        ("vec2" | "vec3" | "vec4" | "vec5" | "vec8" | "vec16", _) => {
            return Some(sources.iter().flatten().copied().collect());
        }
        ("unpack_32_2x16" | "unpack_32_4x8" | "unpack_64_2x32" | "unpack_64_4x16", [whole]) => {
            let parts = 0..whole[0].bits() / result.bits;
            return Some(parts.map(|index| whole[0].field(index, result.bits)).collect());
        }
        ("pack_32_2x16" | "pack_32_4x8" | "pack_64_2x32" | "pack_64_4x16", [parts]) => {
            packed(parts, result.bits)?
        }
        ("pack_unorm_2x16" | "pack_snorm_2x16", [parts]) => {
            let part = |&word: &Word<'c>| float::normalized(word, 16, name == "pack_snorm_2x16");
            packed(&parts.iter().map(part).collect::<Option<Words>>()?, 32)?
        }
        ("f16dot2_fadd", [a, b, addend]) => {
            float::dot_product([(a, F16), (b, F16), (addend, float::format_of(result.bits)?)])?
        }
        ("bfdot2_fadd", [a, b, addend]) => {
            float::dot_product([(a, Bf16), (b, Bf16), (addend, F32)])?
        }
        ("bfdot2_bfadd", [a, b, addend]) => {
            float::dot_product([(a, Bf16), (b, Bf16), (addend, Bf16)])?
        }
        ("e4m3fn_dot4_fadd", [a, b, addend]) => fp8_dot(a, E4M3, b, E4M3, addend)?,
        ("e5m2_dot4_fadd", [a, b, addend]) => fp8_dot(a, E5M2, b, E5M2, addend)?,
        ("e4m3fn_e5m2_dot4_fadd", [a, b, addend]) => fp8_dot(a, E4M3, b, E5M2, addend)?,
        _ => return None,
    };
    Some(smallvec![word])
}
