//! The forms of operations that move components about, and which component goes where.

use super::form::{Form, require};
use crate::{dice::Dice, expression::Planner, shape::Shape, values::Domain};
use assay_ir::{Op, ScalarType};
use assay_reference::Scalar;

impl Planner<'_, '_> {
    pub(super) fn composite_form(&mut self, op: Op, result: Shape) -> Option<Form> {
        if result.is_matrix() {
            let operands = match op {
                Op::Transpose => {
                    vec![Shape { count: result.columns, columns: result.count, ..result }.any()]
                }
                Op::CompositeConstruct => vec![result.column().any(); result.columns as usize],
                _ => return None,
            };
            return Some(Form::new(op, &operands));
        }
        let other = Shape::vector(result.scalar, self.swarm.several(&mut self.dice));
        let index_type = Shape::scalar(self.swarm.index_type(&mut self.dice));
        let index = |of: Shape| index_type.within(Domain::Below(of.count.into()));
        let part = result.component().any();
        let form = match (op, result.count > 1) {
            (Op::CopyObject, _) => Form::new(op, &[result.any()]),
            (Op::VectorExtractDynamic, false) => Form::new(op, &[other.any(), index(other)]),
            (Op::VectorInsertDynamic, true) => Form::new(op, &[result.any(), part, index(result)]),
            (Op::CompositeExtract, false) => Form::new(op, &[other.any()])
                .with_literals(&[self.dice.within(0..=other.count - 1)]),
            (Op::CompositeInsert, true) => {
                let place = self.dice.within(0..=result.count - 1);
                Form::new(op, &[part, result.any()]).with_literals(&[place])
            }
            (Op::CompositeConstruct, true) => self.construction(result),
            (Op::VectorShuffle, true) => {
                let second = self.dice.pick(&[other, other, result]);
                let last = other.count + second.count - 1;
                let places: Vec<_> =
                    (0..result.count).map(|_| self.dice.within(0..=last)).collect();
                Form::new(op, &[other.any(), second.any()]).with_literals(&places)
            }
            (Op::ClShuffle | Op::ClShuffle2, true) => {
                require(result.count != 3 && other.count != 3)?;
                let mut operands = vec![other.any(); if op == Op::ClShuffle { 1 } else { 2 }];
                operands.push(result.of(ScalarType::unsigned(result.bits())).any());
                Form::new(op, &operands)
            }
            _ => return None,
        };
        Some(form)
    }

    /// A vector from scalars and shorter vectors.
    fn construction(&mut self, result: Shape) -> Form {
        let (mut parts, mut left) = (Vec::new(), result.count);
        while left > 0 {
            let fits =
                |count| count <= left && count < result.count && self.support.has_count(count);
            let count = self.dice.pick_where(&[1, 1, 1, 2, 3, 4, 8], fits).unwrap_or(1);
            parts.push(Shape::vector(result.scalar, count).any());
            left -= count;
        }
        Form::new(Op::CompositeConstruct, &parts)
    }
}

/// Fills `out` with the components that the operation picks. Fails on an index that is not exact
/// and in bounds.
pub fn evaluate(form: &Form, args: &[&[Scalar]], out: &mut [Scalar]) -> Option<()> {
    let all = || args.iter().flat_map(|arg| arg.iter().copied());
    let index = |scalar: Scalar| scalar.is_exact().then_some(scalar.bits() as usize);
    match form.op {
        Op::VectorExtractDynamic => out[0] = *args[0].get(index(args[1][0])?)?,
        Op::VectorInsertDynamic => {
            out.copy_from_slice(args[0]);
            *out.get_mut(index(args[2][0])?)? = args[1][0];
        }
        Op::CompositeExtract => {
            out.copy_from_slice(&args[0][form.literals[0] as usize * out.len()..][..out.len()]);
        }
        Op::CompositeInsert => {
            out.copy_from_slice(args[1]);
            out[form.literals[0] as usize] = args[0][0];
        }
        Op::VectorShuffle => {
            for (out, &place) in out.iter_mut().zip(&form.literals) {
                *out = all().nth(place as usize)?;
            }
        }
        Op::ClShuffle | Op::ClShuffle2 => {
            let (masks, sources) = args.split_last()?;
            for (out, &mask) in out.iter_mut().zip(*masks) {
                *out = all().nth(index(mask)? % (sources.len() * sources[0].len()))?;
            }
        }
        Op::Transpose => {
            let Shape { count, columns, .. } = form.operands[0].shape;
            let (rows, columns) = (count as usize, columns as usize);
            for (place, out) in out.iter_mut().enumerate() {
                *out = args[0][place % columns * rows + place / columns];
            }
        }
        _ => out.iter_mut().zip(all()).for_each(|(out, scalar)| *out = scalar),
    }
    Some(())
}
