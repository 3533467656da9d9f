//! Tessellation with every level at 1, where the corners of the domain are the only vertices.

use super::{Assembled, Primitive, Shader, lines};
use crate::{
    Error,
    execute::Gpu,
    interface::row::{self, Row},
};
use assay_ir::spirv::ExecutionMode as Mode;

/// Both run clockwise, with the origin of the domain at its upper left.
const TRIANGLE: &[[f64; 3]] = &[[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
const SQUARE: &[[f64; 3]] = &[[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [1.0, 1.0, 0.0], [0.0, 1.0, 0.0]];

pub fn control(gpu: &mut Gpu, shader: &Shader, given: &Assembled) -> Result<Assembled, Error> {
    let mut ring = shader.ring(given.primitives.len())?;
    for patch in &given.primitives {
        ring.push_primitive(given, patch).set(row::PATCH_VERTICES, &[patch.corners.len() as u32]);
    }
    let (mut shaded, rows) = (shader.shade(gpu, ring)?, shader.outputs().rows());
    shaded.primitives.extend(given.primitives.iter().zip((0..).step_by(rows)).map(
        |(patch, own)| Primitive {
            corners: (own + 1..own + rows).collect(),
            own: Some(own),
            id: patch.id,
        },
    ));
    Ok(shaded)
}

pub fn evaluate(
    gpu: &mut Gpu,
    control: Option<&Shader>,
    shader: &Shader,
    given: &Assembled,
) -> Result<Assembled, Error> {
    let has = |mode| shader.has(mode) || control.is_some_and(|control| control.has(mode));
    if has(Mode::Isolines) {
        return Err(lines());
    }
    let domain = if has(Mode::Quads) { SQUARE } else { TRIANGLE };
    let mut ring = shader.ring(given.primitives.len() * domain.len())?;
    let mut primitives = Vec::new();
    let mut first = 0;
    for patch in &given.primitives {
        let Some(levels) = patch.own.map(|own| given.row(own)) else { continue };
        let outer = (0..domain.len()).map(|edge| levels.float(row::OUTER_LEVELS + edge));
        let inner = (0..domain.len() - 2).map(|axis| levels.float(row::INNER_LEVELS + axis));
        if outer.clone().any(|level| level <= 0.0 || level.is_nan()) {
            continue;
        } else if has(Mode::SpacingFractionalEven) || outer.chain(inner).any(|level| level > 1.0) {
            return Err(Error::Unsupported("patches that are subdivided".into()));
        }
        for &corner in domain {
            let record = ring.push_primitive(given, patch);
            record.set(row::PATCH_VERTICES, &[patch.corners.len() as u32]);
            record.set_floats(row::TESS_COORD, corner);
        }
        let mut add = |corners: &[usize]| {
            let corners = corners.iter().map(|corner| first + corner).collect();
            primitives.push(Primitive { corners, own: None, id: patch.id });
        };
        if has(Mode::PointMode) {
            (0..domain.len()).for_each(|corner| add(&[corner]));
        } else if has(Mode::VertexOrderCcw) {
            (2..domain.len()).for_each(|last| add(&[0, last, last - 1]));
        } else {
            (2..domain.len()).for_each(|last| add(&[0, last - 1, last]));
        }
        first += domain.len();
    }
    Ok(Assembled { primitives, ..shader.shade(gpu, ring)? })
}
