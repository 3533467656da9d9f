//! Nested structs and arrays, their layouts, and the paths into them.

use crate::{
    config::layout as config, dice::Dice, interface::Extent, program::Generator, shape::Shape,
    values::Domain,
};
use assay_ir::{Build, Decoration, Member, Op, Type, ValueId, spirv};

#[derive(Clone, Debug)]
pub enum Tree {
    Leaf(Shape),
    Array(Box<Part>, u32),
    Struct(Vec<Part>),
}

/// An element or a member, with what an explicit layout may vary.
#[derive(Clone, Debug)]
pub struct Part {
    pub tree: Tree,
    /// It takes one alignment more than it needs.
    gap: bool,
    row_major: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum PathStep {
    Member(u32),
    /// Any element of an array, column of a matrix or component of a vector this long.
    Element(u32),
}

impl Part {
    /// One for memory that has no layout.
    pub fn plain(tree: Tree) -> Self {
        Self { tree, gap: false, row_major: false }
    }
}

impl Tree {
    pub fn any_leaf(&self, test: &impl Fn(Shape) -> bool) -> bool {
        match self {
            Self::Leaf(shape) => test(*shape),
            Self::Array(part, _) => part.tree.any_leaf(test),
            Self::Struct(parts) => parts.iter().any(|part| part.tree.any_leaf(test)),
        }
    }

    /// The direct parts of an array or a struct.
    pub fn parts(&self) -> Vec<&Self> {
        match self {
            Self::Leaf(_) => Vec::new(),
            Self::Array(part, length) => vec![&part.tree; *length as usize],
            Self::Struct(parts) => parts.iter().map(|part| &part.tree).collect(),
        }
    }

    /// A way down, and what it ends at. With `to_leaf` that is a scalar or a vector.
    pub fn draw_path(&self, dice: &mut impl Dice, to_leaf: bool) -> (Vec<PathStep>, Self) {
        let (turn, below) = match self {
            Self::Leaf(shape) if shape.is_matrix() && (to_leaf || dice.coin()) => {
                (PathStep::Element(shape.columns), Self::Leaf(shape.column()))
            }
            Self::Leaf(shape) if !shape.is_matrix() && shape.count > 1 && dice.coin() => {
                (PathStep::Element(shape.count), Self::Leaf(shape.component()))
            }
            Self::Array(part, length) if to_leaf || dice.coin() => {
                (PathStep::Element(*length), part.tree.clone())
            }
            Self::Struct(parts) if to_leaf || dice.coin() => {
                let member = dice.below(parts.len());
                (PathStep::Member(member as u32), parts[member].tree.clone())
            }
            _ => return (Vec::new(), self.clone()),
        };
        let (mut path, end) = below.draw_path(dice, to_leaf);
        path.insert(0, turn);
        (path, end)
    }
}

impl Generator<'_> {
    /// An array or a struct with at most this many leaves, which is at least 2.
    pub fn draw_tree(&mut self, leaves: u32) -> Tree {
        let count = self.dice.within(2..=leaves.min(4));
        if self.dice.coin() {
            return Tree::Array(Box::new(self.draw_part(leaves / count, false)), count);
        }
        Tree::Struct((0..count).map(|_| self.draw_part(leaves / count, true)).collect())
    }

    /// Only a member can state the layout of a matrix.
    fn draw_part(&mut self, leaves: u32, is_member: bool) -> Part {
        let tree = if leaves >= 2 && self.dice.coin() {
            self.draw_tree(leaves)
        } else if is_member && self.support.is_vulkan() && self.dice.chance(config::MATRIX) {
            let scalar = self.swarm.ieee(&mut self.dice);
            Tree::Leaf(Shape {
                scalar,
                count: self.dice.within(2..=4),
                columns: self.dice.within(2..=4),
            })
        } else {
            Tree::Leaf(self.swarm.numeric(&mut self.dice))
        };
        Part { tree, gap: self.dice.chance(config::GAP), row_major: self.dice.coin() }
    }

    /// The type of a tree, with offsets and strides if `explicit`.
    pub fn lay_out(&mut self, tree: &Tree, explicit: bool) -> Extent {
        match tree {
            Tree::Leaf(shape) => {
                let tight = shape.scalar.bytes() * shape.count as usize;
                let size = if self.support.is_vulkan() { tight } else { shape.stride() };
                Extent { ty: self.ty(*shape), size, alignment: shape.stride() }
            }
            Tree::Array(part, length) => {
                let mut element = self.lay_out(&part.tree, explicit);
                element.size += usize::from(explicit && part.gap) * element.alignment;
                self.repeat_extent(element, *length, explicit)
            }
            Tree::Struct(parts) => {
                let (mut members, mut end, mut alignment) = (Vec::new(), 0usize, 1);
                for part in parts {
                    let (extent, decorations) = self.lay_out_member(part, explicit);
                    let offset = end.next_multiple_of(extent.alignment)
                        + usize::from(explicit && part.gap) * extent.alignment;
                    members.push(Member {
                        ty: extent.ty,
                        offset: explicit.then_some(offset as u32),
                        decorations,
                    });
                    (end, alignment) = (offset + extent.size, alignment.max(extent.alignment));
                }
                let ty =
                    self.module.types.intern(Type::Struct { members, decorations: Vec::new() });
                Extent { ty, size: end.next_multiple_of(alignment), alignment }
            }
        }
    }

    fn lay_out_member(&mut self, part: &Part, explicit: bool) -> (Extent, Vec<Decoration>) {
        let extent = self.lay_out(&part.tree, explicit);
        let Tree::Leaf(Shape { scalar, count, columns: columns @ 2.. }) = part.tree else {
            return (extent, Vec::new());
        };
        let (lines, length, order) = match explicit && part.row_major {
            true => (count, columns, spirv::Decoration::RowMajor),
            false => (columns, count, spirv::Decoration::ColMajor),
        };
        let stride = Shape::vector(scalar, length).stride();
        let layout = [
            Decoration::Flag(order),
            Decoration::Number(spirv::Decoration::MatrixStride, stride as u32),
        ];
        let extent = Extent { ty: extent.ty, size: stride * lines as usize, alignment: stride };
        (extent, if explicit { layout.into() } else { Vec::new() })
    }

    /// The same value in the type with or without an explicit layout.
    pub fn relay(
        &mut self,
        value: ValueId,
        tree: &Tree,
        from_explicit: bool,
        explicit: bool,
    ) -> ValueId {
        let ty = self.lay_out(tree, explicit).ty;
        if self.module[value].ty == ty {
            return value;
        }
        if self.support.offers(Op::CopyLogical) && self.dice.coin() {
            return self.inst(ty, Op::CopyLogical, &[value], &[]);
        }
        let mut parts = Vec::new();
        for (index, part) in (0..).zip(tree.parts()) {
            let from = self.lay_out(part, from_explicit).ty;
            let extracted = self.inst(from, Op::CompositeExtract, &[value], &[index]);
            parts.push(self.relay(extracted, part, from_explicit, explicit));
        }
        self.inst(ty, Op::CompositeConstruct, &parts, &[])
    }

    /// Indices that follow a path.
    pub fn indices(&mut self, path: &[PathStep]) -> Vec<ValueId> {
        let index = |&turn: &PathStep| match turn {
            PathStep::Member(member) => self.word(member),
            PathStep::Element(length) => {
                let domain = Domain::Below(length.into());
                let scalar = self.swarm.index_type(&mut self.dice);
                match self.dice.chance(config::DYNAMIC_INDEX) {
                    true => self.operand(Shape::scalar(scalar), domain),
                    false => self.draw_constant(Shape::U32, domain),
                }
            }
        };
        path.iter().map(index).collect()
    }
}
