//! Products of vectors and matrices, and the geometric functions.

use super::{Floats, Parts, Site};
use crate::{alu::Relation, machine::Operand};
use assay_ir::{FloatFormat::F64, Op::*, Type};
use smallvec::smallvec;

pub fn select(site: Site) -> Option<Parts> {
    let floats = site.floats_of(0)?;
    let parts = product(site, floats).or_else(|| geometry(site, floats))?;
    Some(site.flush(floats.format, parts))
}

fn product(site: Site, floats: Floats) -> Option<Parts> {
    let a = &site.args[0];
    let rows = match site.module.types[site.module[site.inst.args[0]].ty] {
        Type::Matrix { rows, .. } => rows as usize,
        _ if site.op() == OuterProduct => a.len(),
        _ => 1,
    };
    Some(match site.op() {
        Dot | VectorTimesMatrix | MatrixTimesVector | MatrixTimesMatrix | OuterProduct => {
            let row = |row| a.iter().copied().skip(row).step_by(rows);
            let columns = site.args[1].chunks(a.len() / rows);
            let cells = columns.flat_map(|column| (0..rows).map(move |at| (at, column)));
            cells.map(|(at, column)| floats.dot(row(at).zip(column.iter().copied()))).collect()
        }
        GlslDeterminant => smallvec![determinant(floats, a, rows)],
        GlslMatrixInverse => {
            let whole = determinant(floats, a, rows);
            let cell = |at| floats.div(cofactor(floats, a, rows, at / rows, at % rows), whole);
            (0..a.len()).map(cell).collect()
        }
        _ => return None,
    })
}

fn determinant(floats: Floats, matrix: &[Operand], size: usize) -> Operand {
    match matrix {
        &[only] => only,
        _ => floats.dot((0..size).map(|row| (matrix[row], cofactor(floats, matrix, size, row, 0)))),
    }
}

fn cofactor(floats: Floats, matrix: &[Operand], size: usize, row: usize, column: usize) -> Operand {
    let kept = (0..matrix.len()).filter(|at| at % size != row && at / size != column);
    let minor = determinant(floats, &kept.map(|at| matrix[at]).collect::<Parts>(), size - 1);
    if (row + column).is_multiple_of(2) { minor } else { floats.negate(minor) }
}

fn geometry(site: Site, floats: Floats) -> Option<Parts> {
    let (emitter, args) = (site.emitter, site.args);
    let dot = |a: &[Operand], b: &[Operand]| floats.dot(a.iter().copied().zip(b.iter().copied()));
    let length = |a: &[Operand]| floats.sqrt(dot(a, a));
    let doubles = emitter.doubles();
    let widen = |a| doubles.round(floats.format, a);
    let [zero, one] = [0.0, 1.0].map(|x| floats.constant(x));
    Some(match site.op() {
        GlslLength => smallvec![length(&args[0])],
        GlslDistance => smallvec![length(&site.each(|[a, b, ..]| floats.sub(a, b)))],
        GlslNormalize => {
            let length = length(&args[0]);
            site.each(|[a, ..]| floats.div(a, length))
        }
        ClLength | ClFastLength => {
            smallvec![floats.round(F64, safe_length(doubles, &site.each(|[a, ..]| widen(a))))]
        }
        ClDistance | ClFastDistance => {
            let difference = site.each(|[a, b, ..]| doubles.sub(widen(a), widen(b)));
            smallvec![floats.round(F64, safe_length(doubles, &difference))]
        }
        ClNormalize | ClFastNormalize => {
            let unit = safe_normalize(doubles, &site.each(|[a, ..]| widen(a)));
            unit.iter().map(|&part| floats.round(F64, part)).collect()
        }
        GlslCross | ClCross => {
            let term = |i: usize, j: usize| floats.mul(args[0][i % 3], args[1][j % 3]);
            let component = |at| floats.sub(term(at + 1, at + 2), term(at + 2, at + 1));
            (0..args[0].len()).map(|at| if at < 3 { component(at) } else { zero }).collect()
        }
        GlslReflect => {
            let twice = floats.mul(floats.constant(2.0), dot(&args[1], &args[0]));
            site.each(|[incident, normal, ..]| floats.sub(incident, floats.mul(twice, normal)))
        }
        GlslFaceForward => {
            let faces = floats.less(dot(&args[2], &args[1]), zero);
            site.each(|[normal, ..]| emitter.select(faces, normal, floats.negate(normal)))
        }
        GlslRefract => {
            let eta = floats.round(site.floats_of(2)?.format, args[2][0]);
            let cosine = dot(&args[1], &args[0]);
            let sine_squared = floats.sub(one, floats.mul(cosine, cosine));
            let k = floats.sub(one, floats.mul(floats.mul(eta, eta), sine_squared));
            let along = floats.add(floats.mul(eta, cosine), floats.sqrt(k));
            site.each(|[incident, normal, ..]| {
                let bent = floats.sub(floats.mul(eta, incident), floats.mul(along, normal));
                emitter.select(floats.less(k, zero), zero, bent)
            })
        }
        _ => return None,
    })
}

/// OpenCL allows no overflow or underflow on the way to a length.
fn safe_length(doubles: Floats, parts: &[Operand]) -> Operand {
    parts.iter().fold(Operand::ZERO, |length, &part| doubles.math(libm::hypot, &[length, part]))
}

/// As OpenCL C defines it: zero stays, and infinite components count as one and the others as zero.
fn safe_normalize(doubles: Floats, parts: &[Operand]) -> Parts {
    let emitter = doubles.emitter;
    let magnitudes = parts.iter().map(|&part| doubles.abs(part));
    let largest = magnitudes.fold(Operand::ZERO, |a, b| emitter.wide().max(a, b));
    let scaled = |&part| {
        let unit = doubles.copy_sign(doubles.constant(1.0), part);
        emitter.select(doubles.is_infinite(part), unit, doubles.div(part, largest))
    };
    let scaled: Parts = parts.iter().map(scaled).collect();
    let length = doubles.sqrt(doubles.dot(scaled.iter().map(|&part| (part, part))));
    let is_zero = doubles.compare(Relation::EQUAL, largest, Operand::ZERO);
    let unit = |(&part, &scaled)| emitter.select(is_zero, part, doubles.div(scaled, length));
    parts.iter().zip(&scaled).map(unit).collect()
}
