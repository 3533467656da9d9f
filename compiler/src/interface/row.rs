//! Where the built-ins lie in a row, in 32-bit words. Those of different stages may overlap.

use assay_ir::spirv::BuiltIn;
use std::ops::Range;

/// `Position`, and `FragCoord`.
pub const POSITION: usize = 0;
pub const POINT_SIZE: usize = 4;
pub const PRIMITIVE_ID: usize = 5;
const LAYER: usize = 6;
const VIEWPORT: usize = 7;
pub const CLIP_DISTANCES: Range<usize> = 8..16;
pub const CULL_DISTANCES: Range<usize> = 16..24;

pub const VERTEX_INDEX: usize = 24;
pub const INSTANCE_INDEX: usize = 25;
pub const BASE_VERTEX: usize = 26;
pub const BASE_INSTANCE: usize = 27;

/// The `InvocationId` of a geometry shader.
pub const INVOCATION: usize = 24;
pub const PATCH_VERTICES: usize = 25;
pub const TESS_COORD: usize = 26;
pub const OUTER_LEVELS: usize = 29;
pub const INNER_LEVELS: usize = 33;

pub const WORKGROUP_ID: usize = 24;
pub const WORKGROUP_COUNT: usize = 27;
pub const INDICES: usize = 24;
pub const IS_CULLED: usize = 27;

pub const IS_FRONT: usize = 24;
pub const POINT_COORD: usize = 25;
pub const SMOOTH_WEIGHTS: usize = 27;
pub const LINEAR_WEIGHTS: usize = 30;
pub const SAMPLE_POSITION: usize = 33;
pub const SAMPLE_MASK: usize = 35;
pub const DEPTH: usize = 36;

/// Up to three: a geometry shader's vertices, a mesh's vertices and primitives, or a task's workgroups.
pub const COUNTS: usize = 37;
/// In a vertex of a geometry shader.
pub const STARTS_STRIP: usize = 37;
/// A fragment ran to its end, and was no helper.
pub const IS_KEPT: usize = 37;

const FIRST_SLOT: usize = 40;

pub const WORD_BYTES: usize = 4;
pub const SLOT_WORDS: usize = 4;

/// The first word of a slot.
pub const fn slot(number: usize) -> usize {
    FIRST_SLOT + number * SLOT_WORDS
}

/// The back end computes the built-ins that have none.
pub fn words(built_in: BuiltIn) -> Option<Range<usize>> {
    use BuiltIn::*;
    let (first, count) = match built_in {
        ClipDistance => return Some(CLIP_DISTANCES),
        CullDistance => return Some(CULL_DISTANCES),
        Position | FragCoord => (POSITION, 4),
        PointSize => (POINT_SIZE, 1),
        PrimitiveId => (PRIMITIVE_ID, 1),
        Layer => (LAYER, 1),
        ViewportIndex => (VIEWPORT, 1),
        VertexIndex => (VERTEX_INDEX, 1),
        InstanceIndex => (INSTANCE_INDEX, 1),
        BaseVertex => (BASE_VERTEX, 1),
        BaseInstance => (BASE_INSTANCE, 1),
        PatchVertices => (PATCH_VERTICES, 1),
        TessCoord => (TESS_COORD, 3),
        TessLevelOuter => (OUTER_LEVELS, 4),
        TessLevelInner => (INNER_LEVELS, 2),
        NumWorkgroups => (WORKGROUP_COUNT, 3),
        PrimitivePointIndicesEXT | PrimitiveTriangleIndicesEXT => (INDICES, 3),
        CullPrimitiveEXT => (IS_CULLED, 1),
        FrontFacing => (IS_FRONT, 1),
        PointCoord => (POINT_COORD, 2),
        BaryCoordKHR => (SMOOTH_WEIGHTS, 3),
        BaryCoordNoPerspKHR => (LINEAR_WEIGHTS, 3),
        SamplePosition => (SAMPLE_POSITION, 2),
        SampleMask => (SAMPLE_MASK, 1),
        FragDepth => (DEPTH, 1),
        _ => return None,
    };
    Some(first..first + count)
}

/// The bytes of a row, as words.
pub trait Row {
    fn word(&self, at: usize) -> u32;

    fn set(&mut self, first: usize, words: &[u32]);

    fn float(&self, at: usize) -> f64 {
        f32::from_bits(self.word(at)).into()
    }

    fn set_floats<const N: usize>(&mut self, first: usize, floats: [f64; N]) {
        self.set(first, &floats.map(|float| (float as f32).to_bits()));
    }
}

impl Row for [u8] {
    #[inline]
    fn word(&self, at: usize) -> u32 {
        u32::from_le_bytes(self.as_chunks().0[at])
    }

    #[inline]
    fn set(&mut self, first: usize, words: &[u32]) {
        let places = &mut self.as_chunks_mut().0[first..];
        places.iter_mut().zip(words).for_each(|(place, word)| *place = word.to_le_bytes());
    }
}
