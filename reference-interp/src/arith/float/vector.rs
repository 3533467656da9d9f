//! Operations that mix the components of vectors and matrices. Matrices are laid out by column.

use super::{Estimate, Number, Policy};
use crate::arith::{Scalar, floats::NAN, real::Real, scalar::Loss};
use assay_ir::Op;
use smallvec::{SmallVec, smallvec};

type Numbers = SmallVec<[Number; 4]>;

pub(in crate::arith) fn mixes_components(op: Op) -> bool {
    use Op::*;
    matches!(op, Dot | VectorTimesMatrix | MatrixTimesVector | MatrixTimesMatrix | OuterProduct)
        || matches!(op, GlslNormalize | GlslReflect | GlslCross | GlslFaceForward | GlslRefract)
        || matches!(op, GlslLength | GlslDistance | GlslDeterminant | GlslMatrixInverse)
        || matches!(op, ClNormalize | ClLength | ClDistance | ClCross)
        || matches!(op, ClFastNormalize | ClFastLength | ClFastDistance)
}

impl Policy {
    /// `rows` is the number of rows of the first operand, if that is a matrix.
    pub fn compute_vector(&self, op: Op, operands: &[&[Scalar]], rows: usize, out: &mut [Scalar]) {
        use Op::*;
        let [a, b, c]: &[Numbers; 3] = &std::array::from_fn(|index| {
            operands
                .get(index)
                .into_iter()
                .copied()
                .flatten()
                .map(|operand| self.read(operand))
                .collect()
        });
        let results = match op {
            Dot if !self.vulkan => smallvec![self.opencl_dot(a, b)],
            Dot | VectorTimesMatrix => {
                b.chunks(a.len()).map(|column| self.dot(a.iter().zip(column))).collect()
            }
            MatrixTimesVector | MatrixTimesMatrix => {
                let element =
                    |column: &[Number], row| self.dot(a.iter().skip(row).step_by(rows).zip(column));
                b.chunks(a.len() / rows)
                    .flat_map(|column| (0..rows).map(move |row| element(column, row)))
                    .collect()
            }
            OuterProduct => b.iter().flat_map(|y| a.iter().map(|x| self.multiply(x, y))).collect(),
            GlslDeterminant | GlslMatrixInverse => self.unbounded_matrix_function(op, a, rows),
            ClCross => self.opencl_cross(a, b),
            _ if self.vulkan => {
                let [computed, real] =
                    [self.for_formula(), self.idealised()].map(|steps| steps.geometry(op, a, b, c));
                computed
                    .into_iter()
                    .zip(real)
                    .map(|(computed, real)| self.inherited(computed, real))
                    .collect()
            }
            _ => self.opencl_geometry(op, a, b),
        };
        out.iter_mut().zip(results).for_each(|(out, result)| *out = self.write(result));
    }

    fn geometry(&self, op: Op, a: &[Number], b: &[Number], c: &[Number]) -> Numbers {
        use Op::*;
        let dot = |a: &[Number], b: &[Number]| {
            let sum = self.dot(a.iter().zip(b));
            // A formula that meets a NaN has no bound, even if a comparison then hides it.
            sum.losing(sum.set.has(NAN).then_some(Loss::Any))
        };
        let length = |a: &[Number]| self.square_root(&self.sum_of_squares(a));
        let (zero, one) = (Number::exact(0.0), Number::exact(1.0));
        match op {
            GlslLength => smallvec![length(a)],
            GlslDistance => smallvec![length(&self.difference(a, b))],
            GlslCross => self.cross(a, b),
            GlslNormalize => {
                let (length, inverse) = (length(a), self.inverse_root(&self.sum_of_squares(a)));
                a.iter().map(|x| self.multiply(x, &inverse).or(self.divide(x, &length))).collect()
            }
            GlslFaceForward => {
                let facing = self.compare(FOrdLessThan, &dot(c, b), &zero);
                a.iter().map(|x| facing.choose(*x, x.negated())).collect()
            }
            GlslReflect => {
                let twice = self.multiply(&Number::exact(2.0), &dot(b, a));
                a.iter()
                    .zip(b)
                    .map(|(x, normal)| self.subtract(x, &self.multiply(&twice, normal)))
                    .collect()
            }
            _ => {
                let (eta, cosine) = (c.first().unwrap_or(&one), dot(b, a));
                let sine_squared = self.subtract(&one, &self.multiply(&cosine, &cosine));
                let k =
                    self.subtract(&one, &self.multiply(&self.multiply(eta, eta), &sine_squared));
                let reflects = self.compare(FOrdLessThan, &k, &zero);
                let factor = self.add(&self.multiply(eta, &cosine), &self.square_root(&k));
                let bent = |(x, normal)| {
                    self.subtract(&self.multiply(eta, x), &self.multiply(&factor, normal))
                };
                a.iter().zip(b).map(|pair| reflects.choose(zero, bent(pair))).collect()
            }
        }
    }

    /// No grouping of squares is negative, though the bound on their error may reach below zero.
    fn sum_of_squares(&self, a: &[Number]) -> Number {
        let sum = self.regrouped(&self.dot(a.iter().zip(a))).leaf();
        self.precise().map([&sum], |[x]| Estimate::exact(if x < 0.0 { 0.0 } else { x }))
    }

    fn difference(&self, a: &[Number], b: &[Number]) -> Numbers {
        a.iter().zip(b).map(|(x, y)| self.subtract(x, y).leaf()).collect()
    }

    fn cross(&self, a: &[Number], b: &[Number]) -> Numbers {
        let component = |index| match ((index + 1) % 3, (index + 2) % 3) {
            (i, j) if index < 3 && a.len().min(b.len()) >= 3 => {
                self.subtract(&self.multiply(&a[i], &b[j]), &self.multiply(&b[i], &a[j]))
            }
            _ => Number::exact(0.0),
        };
        (0..a.len()).map(component).collect()
    }

    /// The absolute error that OpenCL allows `dot` and `cross`: the largest operand squared, times
    /// `steps` epsilons. For f64 its table names the epsilon of f32.
    fn within_squares(&self, result: Number, a: &[Number], b: &[Number], steps: usize) -> Number {
        let largest = a.iter().chain(b).map(|x| x.set.size()).fold(0.0, f64::max);
        let epsilon = self.grid.epsilon.max(f32::EPSILON.into());
        self.widened(result, Some(largest * largest * steps as f64 * epsilon))
    }

    fn opencl_dot(&self, a: &[Number], b: &[Number]) -> Number {
        self.within_squares(self.dot(a.iter().zip(b)), a, b, 2 * a.len() - 1)
    }

    fn opencl_cross(&self, a: &[Number], b: &[Number]) -> Numbers {
        let mut result = self.for_formula().cross(a, b);
        result.iter_mut().take(3).for_each(|x| *x = self.within_squares(*x, a, b, 3));
        result
    }

    /// Lengths and directions, with the loosest of the bounds that the formats have.
    fn opencl_geometry(&self, op: Op, a: &[Number], b: &[Number]) -> Numbers {
        use Op::*;
        let ideal = self.idealised();
        let vector = if b.is_empty() { a.into() } else { ideal.difference(a, b) };
        let squares = ideal.sum_of_squares(&vector);
        let fast = matches!(op, ClFastNormalize | ClFastLength | ClFastDistance);
        let ulps = if fast { 8192.0 } else { 6.5 } + 2.0 * a.len() as f64;
        // The fast ones need not scale to avoid overflow and underflow, and our own f64 does not.
        let grid = if fast || self.may_flush() { self.grid } else { ideal.grid };
        let (lo, hi) = squares.set.hull();
        let tame = squares.set.is_finite()
            && lo >= grid.min_normal / grid.epsilon
            && hi <= grid.largest / 2.0;
        let length = ideal
            .map([&squares], |[x]| Estimate::Rounded(Real::root(x)))
            .losing((!tame).then_some(Loss::Any));
        match op {
            ClNormalize | ClFastNormalize => {
                let scaled = |x| {
                    self.map([x, &length], |[x, length]| {
                        self.within_ulps(Real::about(x / length), ulps)
                    })
                };
                a.iter().map(scaled).collect()
            }
            _ => smallvec![self.map([&length], |[x]| self.within_ulps(Real::about(x), ulps))],
        }
    }

    /// Vulkan gives determinants and inverses no bound.
    fn unbounded_matrix_function(&self, op: Op, matrix: &[Number], size: usize) -> Numbers {
        let values: Vec<_> = matrix.iter().map(|x| x.value).collect();
        let whole = determinant(&values, size);
        let own =
            if op == Op::GlslMatrixInverse && whole == 0.0 { Loss::MaybePoison } else { Loss::Any };
        let loss = matrix.iter().filter_map(|x| x.loss).fold(own, Loss::max);
        let lost = |value| Number::lost(self.concrete(Real::exact(value)), loss);
        if op == Op::GlslDeterminant {
            return smallvec![lost(whole)];
        }
        (0..values.len())
            .map(|at| lost(cofactor(&values, size, at / size, at % size) / whole))
            .collect()
    }
}

impl super::Truth {
    fn choose(self, accept: Number, reject: Number) -> Number {
        let (taken, other) = if self.value { (accept, reject) } else { (reject, accept) };
        if self.may_hold && self.may_fail { taken.or(other) } else { taken }.losing(self.loss)
    }
}

fn determinant(matrix: &[f64], size: usize) -> f64 {
    match size {
        0 => 1.0,
        _ => (0..size).map(|row| matrix[row] * cofactor(matrix, size, row, 0)).sum(),
    }
}

fn cofactor(matrix: &[f64], size: usize, row: usize, column: usize) -> f64 {
    let kept = (0..matrix.len()).filter(|at| at % size != row && at / size != column);
    let minor = determinant(&kept.map(|at| matrix[at]).collect::<Vec<_>>(), size - 1);
    if (row + column).is_multiple_of(2) { minor } else { -minor }
}
