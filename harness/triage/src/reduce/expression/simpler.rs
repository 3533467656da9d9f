//! The forms of an expression that have less in them.

use super::{Application, Arrival, Definition, Expression, Form, Node, Shape};
use assay_ir::Op;
use std::{collections::BTreeSet, ops::Range};

/// No expression is tried with more operations than this.
const MOST_OPERATIONS: usize = 64;

impl Expression {
    /// Lists of parts of a graph that may hold its bug, to be tried in turn.
    pub(super) fn first_guesses(&self) -> Vec<Vec<Self>> {
        let used: BTreeSet<_> = self.nodes.iter().flat_map(Node::args).collect();
        let trees = self
            .operations()
            .filter(|index| !used.contains(index))
            .map(|root| self.rooted_at(root));
        let parts: Vec<_> = self
            .single_operations()
            .chain(trees.filter(|tree| tree.operations().count() <= MOST_OPERATIONS))
            .collect();
        let (together, alone): (Vec<_>, Vec<_>) =
            parts.iter().cloned().partition(|part| part.nodes.iter().any(Node::is_convergent));
        let one_lane = alone.iter().map(|part| part.in_lanes(self.focus..self.focus + 1).uniform());
        vec![one_lane.collect(), together.into_iter().chain(alone).collect()]
    }

    /// Each operation by itself: on loaded operands, and then on constants where it had them.
    fn single_operations(&self) -> impl Iterator<Item = Self> {
        let alone = move |root: usize, keep_constants: bool| {
            self.rooted_at(root).with(|part| {
                let (root, mut operands) = (part.root(), part.nodes[part.root()].args().to_vec());
                while let Some(operand) = operands.pop() {
                    match part.nodes[operand].form {
                        Form::Plain(_) => part.cut(operand, keep_constants),
                        _ => operands.extend(part.nodes[operand].args()),
                    }
                }
                if let (false, Definition::Apply(application)) =
                    (keep_constants, &mut part.nodes[root].source)
                {
                    application.at_specialization = false;
                }
            })
        };
        [false, true]
            .into_iter()
            .flat_map(move |keep| self.operations().map(move |root| alone(root, keep)))
    }

    /// Makes a node an operand that holds what it computed.
    fn cut(&mut self, index: usize, keep_constants: bool) {
        if self.nodes[index].arrival() == Some(Arrival::Fixed) {
            return;
        }
        let part = self.rooted_at(index);
        let arrivals: BTreeSet<_> =
            part.leaves().filter_map(|leaf| part.nodes[leaf].arrival()).collect();
        let node = &mut self.nodes[index];
        let is_uniform = node.values.iter().flatten().collect::<BTreeSet<_>>().len() <= 1;
        let arrival = match arrivals.last() {
            _ if !is_uniform => Arrival::PerLane,
            Some(&latest)
                if keep_constants
                    && arrivals.iter().all(|&arrival| arrival >= Arrival::Constant) =>
            {
                latest
            }
            _ if keep_constants && arrivals.contains(&Arrival::PerLane) => Arrival::PerLane,
            _ => Arrival::Uniform,
        };
        node.source = Definition::Leaf(arrival);
    }

    /// With fewer operations, or shorter vectors: the smallest first.
    pub(super) fn smaller(&self) -> Vec<Self> {
        let mut all: Vec<_> = self.single_operations().collect();
        for index in self.operations() {
            let node = &self.nodes[index];
            all.push(self.rooted_at(index));
            if index != self.root() && node.shape().is_some() {
                all.extend([false, true].map(|keep| self.with(|edited| edited.cut(index, keep))));
            }
            let alike = node.args().iter().filter(|&&arg| self.nodes[arg].form == node.form);
            all.extend(alike.map(|&arg| self.with(|edited| edited.redirect(index, arg))));
        }
        all.retain(|part| part.operations().count() < self.operations().count());
        all.sort_by_key(|part| part.operations().count());
        let widths: BTreeSet<_> =
            self.nodes.iter().filter_map(Node::shape).map(|(_, count)| count as usize).collect();
        for &width in widths.iter().filter(|&&width| width > 1) {
            let lengths = [1, 2].into_iter().filter(|&length| length < width);
            let windows = lengths
                .flat_map(|length| (0..=width - length).map(move |first| first..first + length));
            all.extend(windows.map(|window| self.in_components(width, window)));
        }
        all
    }

    /// Each multiplication that a product of vectors or matrices is made of, by itself.
    pub(super) fn multiplications(&self) -> Vec<Self> {
        use Op::*;
        let Some(product) = self.operations().find_map(|index| {
            self.nodes[index].application().filter(|application| {
                matches!(
                    application.op,
                    VectorTimesScalar
                        | MatrixTimesScalar
                        | OuterProduct
                        | Dot
                        | VectorTimesMatrix
                        | MatrixTimesVector
                        | MatrixTimesMatrix
                )
            })
        }) else {
            return Vec::new();
        };
        let [left, right] = [0, 1].map(|position| self.scalar_leaves(product.args[position]));
        let times = Application { op: FMul, args: vec![0, 1], ..product.clone() };
        let multiply = |a: &Node, b: &Node| {
            let result = Node { source: Definition::Apply(times.clone()), ..a.clone() };
            Self { nodes: vec![a.clone(), b.clone(), result], lanes: 1, focus: 0 }
        };
        left.iter().flat_map(|a| right.iter().map(move |b| multiply(a, b))).collect()
    }

    /// An operand for each distinct scalar that a node holds in the lane that was wrong.
    fn scalar_leaves(&self, index: usize) -> Vec<Node> {
        let node = &self.nodes[index];
        let Some((scalar, _)) = node.shape() else {
            return node.args().iter().flat_map(|&column| self.scalar_leaves(column)).collect();
        };
        let mut whole = self.clone();
        whole.cut(index, true);
        let distinct: BTreeSet<_> = node.values[self.focus].iter().flatten().collect();
        let leaf = |&bits| Node {
            form: Form::Plain((scalar, 1)),
            source: whole.nodes[index].source.clone(),
            values: vec![Some(vec![bits])],
        };
        distinct.into_iter().map(leaf).collect()
    }

    fn redirect(&mut self, old: usize, new: usize) {
        for node in &mut self.nodes {
            if let Definition::Apply(application) = &mut node.source {
                application.args.iter_mut().filter(|arg| **arg == old).for_each(|arg| *arg = new);
            }
        }
    }

    /// With each vector of this width cut down to some of its components.
    fn in_components(&self, width: usize, kept: Range<usize>) -> Self {
        let narrow = |(scalar, count): Shape| {
            (scalar, if count as usize == width { kept.len() as u32 } else { count })
        };
        self.with(|edited| {
            for index in 0..edited.nodes.len() {
                let node = &mut edited.nodes[index];
                if node.shape().is_some_and(|(_, count)| count as usize == width) {
                    node.values.iter_mut().flatten().for_each(|scalars| {
                        *scalars = scalars.get(kept.clone()).unwrap_or_default().to_vec()
                    });
                }
                node.form = node.form.map(narrow);
                let picked = node
                    .application()
                    .filter(|application| application.op == Op::CompositeExtract)
                    .map(|application| application.args[0]);
                if let Some(vector) =
                    picked.filter(|&vector| edited.nodes[vector].form == edited.nodes[index].form)
                {
                    edited.redirect(index, vector);
                }
            }
        })
    }

    fn in_lanes(&self, kept: Range<usize>) -> Self {
        self.with(|edited| {
            for node in &mut edited.nodes {
                let own = node.values[self.focus].clone();
                node.values = node.values[kept.clone()].to_vec();
                if !kept.contains(&self.focus) && node.values[0].is_none() {
                    node.values[0] = own;
                }
            }
            edited.focus = if kept.contains(&self.focus) { self.focus - kept.start } else { 0 };
            edited.lanes = kept.len();
        })
    }

    fn uniform(&self) -> Self {
        self.with(|edited| {
            let per_lane =
                edited.nodes.iter_mut().filter(|node| node.arrival() == Some(Arrival::PerLane));
            per_lane.for_each(|node| node.source = Definition::Leaf(Arrival::Uniform));
        })
    }

    /// In a smaller workgroup, the smallest first.
    pub(super) fn with_fewer_lanes(&self) -> Vec<Self> {
        let sizes = std::iter::successors(Some(1), |size| Some(size * 2))
            .take_while(|&size| size < self.lanes);
        let windows = sizes.flat_map(|size| {
            [self.focus - self.focus % size, 0]
                .map(|first| first.min(self.lanes - size))
                .map(|first| first..first + size)
        });
        windows.map(|window| self.in_lanes(window)).collect()
    }

    /// With every lane active, fewer decorations, and operands that arrive in a more ordinary way.
    pub(super) fn plainer(&self) -> Vec<Self> {
        let mut all = vec![
            self.with(|edited| {
                for node in &mut edited.nodes {
                    let own = node.values[self.focus].clone();
                    node.values
                        .iter_mut()
                        .filter(|value| value.is_none())
                        .for_each(|value| value.clone_from(&own));
                }
            }),
            self.after_specialization(),
        ];
        for index in self.operations() {
            let count = self.nodes[index]
                .application()
                .map_or(0, |application| application.decorations.len());
            all.extend((0..count).map(|dropped| {
                self.with_application(index, |application| {
                    drop(application.decorations.remove(dropped))
                })
            }));
        }
        for leaf in self.leaves() {
            let plainer = [Arrival::Uniform, Arrival::PerLane, Arrival::Constant]
                .into_iter()
                .filter(|&arrival| Some(arrival) < self.nodes[leaf].arrival());
            all.extend(plainer.map(|arrival| {
                self.with(|edited| edited.nodes[leaf].source = Definition::Leaf(arrival))
            }));
        }
        all.retain(|other| other != self);
        all
    }
}

impl Form {
    pub(super) fn map(self, change: impl Fn(Shape) -> Shape) -> Self {
        match self {
            Self::Plain(shape) => Self::Plain(change(shape)),
            Self::Pair(first, second) => Self::Pair(change(first), change(second)),
            Self::Matrix { column, columns } => Self::Matrix { column: change(column), columns },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use assay_ir::ScalarType;

    fn node(source: Definition, scalars: &[u64]) -> Node {
        let form = Form::Plain((ScalarType::F32, scalars.len() as u32));
        Node { form, source, values: vec![Some(scalars.to_vec())] }
    }

    #[test]
    fn a_scaled_vector_falls_into_multiplications_whose_constant_stays_one() {
        let product = |op, left: &[u64]| {
            let (literals, decorations) = (Vec::new(), Vec::new());
            let times = Application {
                op,
                args: vec![0, 1],
                literals,
                decorations,
                at_specialization: false,
            };
            let nodes = vec![
                node(Definition::Leaf(Arrival::Uniform), left),
                node(Definition::Leaf(Arrival::Constant), &[0]),
                node(Definition::Apply(times), left),
            ];
            Expression { nodes, lanes: 1, focus: 0 }
        };
        let parts = product(Op::VectorTimesScalar, &[1, 2, 1]).multiplications();
        assert_eq!(parts, [product(Op::FMul, &[1]), product(Op::FMul, &[2])]);
        assert_eq!(parts[0].multiplications(), []);
    }
}
