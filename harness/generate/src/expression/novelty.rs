//! Which situations the nodes of a plan have been in, so that the search can look for the others.

use super::{NodeDef, NodeId, Plan};
use assay_ir::ScalarType;
use assay_reference::encode_float;

/// For each node, a bit for each situation.
pub(super) struct Novelty(Vec<u64>);

const ORDERS: u32 = 5;

impl Novelty {
    pub fn new(plan: &Plan) -> Self {
        Self(vec![0; plan.nodes.len()])
    }

    /// Notes the situations that these values make, and says whether one is new.
    pub fn meet(&mut self, plan: &Plan, bits: impl Fn(NodeId) -> u64) -> bool {
        let mut is_new = false;
        for (index, (node, seen)) in plan.nodes.iter().zip(&mut self.0).enumerate() {
            let mut met = 1 << (ORDERS * ORDERS + landmark(node.shape.scalar, bits(index)));
            if let NodeDef::Apply(_, args) = &node.def {
                let (first, last) = (args[0], args[args.len() - 1]);
                let scalar = plan.nodes[first].shape.scalar;
                let [operands, result] =
                    [last, index].map(|it| order(scalar, bits(first), bits(it)));
                met |= 1 << (operands * ORDERS + result);
            }
            is_new |= met & !*seen != 0;
            *seen |= met;
        }
        is_new
    }
}

/// Equal, or which is less without and with a sign. A result on the other side of its operand has wrapped.
fn order(scalar: ScalarType, left: u64, right: u64) -> u32 {
    let sign = 1 << (scalar.bits() - 1);
    match left == right {
        true => ORDERS - 1,
        false => u32::from(left < right) * 2 + u32::from(left ^ sign < right ^ sign),
    }
}

/// Which limit a value is at, or between which two it lies.
fn landmark(scalar: ScalarType, bits: u64) -> u32 {
    let sign = 1 << (scalar.bits() - 1);
    let size = bits & (sign - 1);
    let marks = match scalar {
        ScalarType::Float(format) => {
            let normal = 1 << format.fraction_bits();
            [0, normal, encode_float(format, 1.0), sign.saturating_sub(normal)]
        }
        _ => [0, 1, sign.saturating_sub(2), sign - 1],
    };
    let passed = marks.iter().map(|&mark| u32::from(size >= mark) + u32::from(size > mark));
    passed.sum::<u32>() * 2 + u32::from(bits & sign != 0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn each_special_float_is_a_landmark_of_its_own() {
        let floats = [0.0, -0.0, 1e-40, 0.5, 1.0, 3.0, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];
        let mark = |float: f32| landmark(ScalarType::F32, float.to_bits().into());
        assert_eq!(BTreeSet::from(floats.map(mark)).len(), floats.len());
        assert_eq!(mark(3.0), mark(1e30));
    }

    #[test]
    fn a_sum_that_wraps_either_way_is_told_from_one_that_does_not() {
        let sums = [(1, 2), (0x7f, 0x80), (0xff, 0)];
        let orders = sums.map(|(operand, sum)| order(ScalarType::unsigned(8), operand, sum));
        assert_eq!(BTreeSet::from(orders).len(), sums.len());
    }
}
