//! A chain of operations with one of its ends replaced by the plainest thing that could stand there.
//!
//! A wrong belief about one operation's range spoils whatever uses it, and a wrong rule for operands of
//! known range is set off by whatever feeds it. Each would else give a finding for every partner.

use super::{Application, Arrival, Definition, Expression, Form, Node};
use crate::clues::{Culprit, Pivot};
use assay_ir::{Family, Op, ScalarType};

impl Expression {
    /// Each with the part of the chain that is to blame if it fails. The earliest part comes first.
    pub(super) fn halves(&self) -> Vec<(Culprit, Self)> {
        let inner = || self.operations().filter(|&index| index != self.root());
        let op = |index: usize| self.nodes[index].application().map(|it| it.op);
        let compared = inner().flat_map(|index| {
            self.comparisons(index).filter_map(move |it| Some((Culprit::Producer(op(index)?), it)))
        });
        let masked = op(self.root()).map(Culprit::Consumer).zip(self.on_masked_operands());
        compared.chain(masked).collect()
    }

    pub(super) fn pivot(&self) -> Option<Pivot> {
        let computes_a_float = |node: &Node| {
            matches!(node.shape(), Some((ScalarType::Float(_), _)))
                && node.application().is_some_and(|it| {
                    !matches!(it.op, Op::Select | Op::Bitcast)
                        && it.op.row().family != Family::Composite
                })
        };
        let place = self.nodes.iter().rposition(computes_a_float)?;
        let is_boolean = |node: &Node| matches!(node.shape(), Some((ScalarType::Bool, _)));
        let is_compared = self.nodes[place..].iter().any(is_boolean);
        Some(Pivot { op: self.nodes[place].application()?.op, is_compared })
    }

    /// A node against a constant of the value that it has, which a wrong range decides wrongly.
    fn comparisons(&self, index: usize) -> impl Iterator<Item = Self> {
        let own = &self.nodes[index];
        let (ops, count): (&[Op], _) = match own.shape() {
            Some((ScalarType::Int { .. }, count)) => {
                (&[Op::ULessThan, Op::SLessThan, Op::SGreaterThan], count)
            }
            Some((ScalarType::Float(_), count)) => (&[Op::FOrdEqual], count),
            _ => (&[], 0),
        };
        ops.iter().map(move |&op| {
            let mut part = self.rooted_at(index);
            let args = vec![part.root(), part.root() + 1];
            part.nodes.push(Node { source: Definition::Leaf(Arrival::Constant), ..own.clone() });
            let form = Form::Plain((ScalarType::Bool, count));
            part.nodes.push(Node { form, source: applied(op, args), values: own.values.clone() });
            part
        })
    }

    /// The last operation, with each integer that is computed for it loaded and masked instead.
    fn on_masked_operands(&self) -> Option<Self> {
        let mut root = self.nodes[self.root()].clone();
        let Definition::Apply(last) = &mut root.source else { return None };
        let mut nodes = self.nodes.clone();
        for arg in &mut last.args {
            let own = &self.nodes[*arg];
            if let (Some(_), Some((ScalarType::Int { .. }, _))) = (own.application(), own.shape()) {
                let mut mask = Node { source: Definition::Leaf(Arrival::Constant), ..own.clone() };
                mask.scalars_mut().for_each(|bits| *bits = u64::MAX >> (*bits | 1).leading_zeros());
                let input = Node { source: Definition::Leaf(Arrival::Uniform), ..own.clone() };
                let source = applied(Op::BitwiseAnd, vec![nodes.len(), nodes.len() + 1]);
                nodes.extend([input, mask, Node { source, ..own.clone() }]);
                *arg = nodes.len() - 1;
            }
        }
        let has_changed = nodes.len() > self.nodes.len();
        nodes.push(root);
        has_changed.then(|| self.with(|edited| edited.nodes = nodes))
    }
}

fn applied(op: Op, args: Vec<usize>) -> Definition {
    let (literals, decorations) = Default::default();
    Definition::Apply(Application { op, args, literals, decorations, at_specialization: false })
}
