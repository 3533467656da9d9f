//! How types lie in registers and in memory, once specialization has given arrays their lengths.

use crate::{Stop, limits};
use assay_ir::{
    Decorations, Length, Member, Module, ScalarType, Type, TypeId, ValueId,
    spirv::{self, StorageClass},
};
use std::{collections::HashMap, ops::Range, sync::Arc};

const POINTER: ScalarType = ScalarType::unsigned(64);

pub struct Layouts<'m> {
    module: &'m Module,
    /// The subgroup size, over which a cooperative matrix is spread.
    lanes: u64,
    /// The values of the integer constants that have been evaluated so far.
    integers: Vec<Option<u64>>,
    /// For a prefix of the types. A type's parts always come before it.
    facts: Vec<TypeFacts>,
    plans: HashMap<(TypeId, Context), Arc<Plan>>,
    planned: u64,
}

#[derive(Clone, Default)]
struct TypeFacts {
    scalars: u64,
    /// The types that a walk over it visits.
    nodes: u64,
    depth: u32,
    /// As OpenCL C lays it out. Memory that has no explicit layout is laid out the same way.
    size: u64,
    alignment: u64,
    /// Where each member starts among the scalars, and in bytes.
    members: Vec<(u64, u64)>,
}

/// What a pointer knows about the layout of its pointee that the pointee's type does not say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Context {
    /// Offsets and strides count.
    explicit: bool,
    matrix_stride: Option<u32>,
    row_major: bool,
    /// Inside a `CPacked` struct, where nothing is aligned.
    pub packed: bool,
}

/// A part of a composite in memory.
#[derive(Clone, Copy)]
pub struct Part {
    pub shape: Shape,
    pub context: Context,
}

/// A type, which the module need not declare if it is a column or a component.
#[derive(Clone, Copy)]
pub enum Shape {
    Declared(TypeId),
    Column(ScalarType, u32),
    Component(ScalarType),
}

/// The elements of an array, vector or matrix.
pub struct Elements {
    pub part: Part,
    pub stride: u64,
    /// `None` for a runtime array.
    pub count: Option<u64>,
}

/// The scalars that one load or store moves, in the order of their registers.
#[derive(Default)]
pub struct Plan {
    pub leaves: Vec<Leaf>,
    /// What a store may clobber between them.
    pub padding: Vec<Range<u64>>,
    pub extent: u64,
    /// The distinct types of the leaves that are no pointers.
    pub types: Vec<ScalarType>,
}

#[derive(Clone, Copy)]
pub struct Leaf {
    pub offset: u64,
    pub ty: ScalarType,
    pub is_pointer: bool,
}

impl Context {
    pub fn of(class: StorageClass) -> Self {
        let implicit = [
            StorageClass::Function,
            StorageClass::Private,
            StorageClass::Input,
            StorageClass::Output,
        ];
        Self { explicit: !implicit.contains(&class), ..Self::default() }
    }
}

impl Part {
    pub fn new(ty: TypeId, context: Context) -> Self {
        Self { shape: Shape::Declared(ty), context }
    }
}

impl Plan {
    /// This many scalars with no gaps.
    pub fn run(ty: ScalarType, count: u32) -> Self {
        let size = ty.bytes() as u64;
        let leaves =
            (0..u64::from(count)).map(|index| Leaf { offset: index * size, ty, is_pointer: false });
        Self {
            leaves: leaves.collect(),
            padding: Vec::new(),
            extent: size * u64::from(count),
            types: vec![ty],
        }
    }

    /// The work of running it, in units of fuel.
    pub fn cost(&self) -> u64 {
        let padding: u64 = self.padding.iter().map(|gap| gap.end - gap.start).sum();
        self.leaves.len() as u64 / 4 + padding / 16
    }
}

impl<'m> Layouts<'m> {
    pub fn new(module: &'m Module, lanes: u32) -> Self {
        Self {
            module,
            lanes: lanes.into(),
            integers: vec![None; module.values.len()],
            facts: Vec::new(),
            plans: HashMap::new(),
            planned: 0,
        }
    }

    pub fn lanes(&self) -> u32 {
        self.lanes as u32
    }

    pub fn learn_integer(&mut self, constant: ValueId, bits: u64) {
        self.integers[constant.index()] = Some(bits);
    }

    /// The value of an integer constant whose every bit is known.
    pub fn integer(&self, value: ValueId) -> Option<u64> {
        self.integers[value.index()]
    }

    /// Lays out the first `count` types. The constants that give their lengths must be known.
    pub fn settle(&mut self, count: usize) -> Result<(), Stop> {
        while self.facts.len() < count {
            let facts = self.derive(TypeId::from_index(self.facts.len()))?;
            if facts.depth > limits::TYPE_DEPTH {
                return Err(Stop::limit("levels in a type", limits::TYPE_DEPTH));
            }
            self.facts.push(facts);
        }
        Ok(())
    }

    pub fn length(&self, length: Length) -> Result<Option<u64>, Stop> {
        match length {
            Length::Fixed(length) => Ok(Some(length)),
            Length::Runtime => Ok(None),
            Length::Specialized(value) => match self.integer(value) {
                Some(length) if length > 0 => Ok(Some(length)),
                _ => Err(Stop::Unsupported(
                    "a length that specializes to zero or to no one value".into(),
                )),
            },
        }
    }

    /// The rows and columns of a cooperative matrix.
    pub fn dimensions(&self, ty: TypeId) -> Result<[u64; 2], Stop> {
        let Type::CooperativeMatrix { rows, columns, .. } = self.module.types[ty] else {
            return Err(Stop::Internal("a cooperative matrix was expected".into()));
        };
        Ok([self.length(rows)?.unwrap_or(0), self.length(columns)?.unwrap_or(0)])
    }

    /// How many registers a value of this type takes.
    pub fn scalars(&self, ty: TypeId) -> Result<u32, Stop> {
        match self.facts[ty.index()].scalars {
            scalars if scalars <= limits::SCALARS => Ok(scalars as u32),
            _ => Err(Stop::limit("scalars in one value", limits::SCALARS)),
        }
    }

    pub fn size(&self, ty: TypeId) -> u64 {
        self.facts[ty.index()].size
    }

    pub fn alignment(&self, ty: TypeId) -> u64 {
        self.facts[ty.index()].alignment
    }

    /// Where among a composite's scalars the part with these indices starts, if there is one.
    pub fn position(&self, ty: TypeId, indices: impl IntoIterator<Item = u64>) -> Option<u64> {
        let (mut part, mut position) = (Part::new(ty, Context::default()), 0u64);
        for index in indices {
            let step;
            (part, step) = match (self.members(part), self.elements(part)) {
                (Some((ty, members)), _) => {
                    let member = members.get(usize::try_from(index).ok()?)?;
                    (
                        Part::new(member.ty, part.context),
                        self.facts[ty.index()].members[index as usize].0,
                    )
                }
                (_, Some(elements)) if index < elements.count? => {
                    (elements.part, index.checked_mul(self.scalars_of(elements.part.shape))?)
                }
                _ => return None,
            };
            position = position.checked_add(step)?;
        }
        Some(position)
    }

    /// The member of a struct with this index, and its offset in bytes.
    pub fn member(&self, of: Part, index: u64) -> Option<(Part, u64)> {
        let (ty, members) = self.members(of)?;
        let index = usize::try_from(index).ok()?;
        let member = members.get(index)?;
        let explicit = of.context.explicit;
        let context = Context {
            explicit,
            matrix_stride: member
                .decorations
                .number(spirv::Decoration::MatrixStride)
                .filter(|_| explicit),
            row_major: explicit && member.decorations.has(spirv::Decoration::RowMajor),
            packed: of.context.packed || is_packed(&self.module.types[ty]),
        };
        let offset = member.offset.filter(|_| explicit).map(u64::from);
        Some((
            Part::new(member.ty, context),
            offset.unwrap_or(self.facts[ty.index()].members[index].1),
        ))
    }

    pub fn elements(&self, of: Part) -> Option<Elements> {
        let context = of.context;
        let elements =
            |shape, stride, count| Some(Elements { part: Part { shape, context }, stride, count });
        // In a row-major matrix the matrix stride parts the components of a column.
        let across = context.matrix_stride.filter(|_| context.row_major).map(u64::from);
        let components = |ty: ScalarType, count: u64| {
            elements(Shape::Component(ty), across.unwrap_or(ty.bytes() as u64), Some(count))
        };
        let ty = match of.shape {
            Shape::Declared(ty) => ty,
            Shape::Column(component, count) => return components(component, count.into()),
            Shape::Component(_) => return None,
        };
        match self.module.types[ty] {
            Type::Vector { component, count } => components(component, count.into()),
            Type::CooperativeMatrix { component, .. } => {
                components(component, self.facts[ty.index()].scalars)
            }
            Type::Matrix { component, rows, columns } => {
                let stride = match (across, context.matrix_stride) {
                    (Some(_), _) => component.bytes() as u64,
                    (None, Some(stride)) => stride.into(),
                    (None, None) => vector_size(component, rows),
                };
                elements(Shape::Column(component, rows), stride, Some(columns.into()))
            }
            Type::Array { element, length, stride } => {
                let stride =
                    stride.filter(|_| context.explicit).map_or(self.size(element), u64::from);
                elements(Shape::Declared(element), stride, self.length(length).ok()?)
            }
            _ => None,
        }
    }

    /// The bytes from the start of a variable of this type to the end of its last scalar.
    pub fn extent(&mut self, ty: TypeId, context: Context) -> Result<u64, Stop> {
        let mut visits = 0;
        let extent = self.reach(Part::new(ty, context), &mut visits);
        self.spend(visits)?;
        Ok(extent.max(self.size(ty)))
    }

    pub fn plan(&mut self, ty: TypeId, context: Context) -> Result<Arc<Plan>, Stop> {
        if let Some(plan) = self.plans.get(&(ty, context)) {
            return Ok(plan.clone());
        }
        self.spend(self.facts[ty.index()].nodes)?;
        let mut plan = Plan::default();
        self.walk(Part::new(ty, context), 0, &mut plan.leaves);
        plan.types =
            plan.leaves.iter().filter(|leaf| !leaf.is_pointer).map(|leaf| leaf.ty).collect();
        plan.types.sort_unstable();
        plan.types.dedup();
        self.find_padding(ty, &mut plan);
        Ok(self.plans.entry((ty, context)).or_insert(Arc::new(plan)).clone())
    }

    fn spend(&mut self, nodes: u64) -> Result<(), Stop> {
        self.planned = self.planned.saturating_add(nodes);
        if self.planned > 4 * limits::SCALARS {
            return Err(Stop::limit("scalars in the types that are moved whole", limits::SCALARS));
        }
        Ok(())
    }

    fn find_padding(&self, ty: TypeId, plan: &mut Plan) {
        let span = |leaf: &Leaf| (leaf.offset, leaf.offset.saturating_add(leaf.ty.bytes() as u64));
        let mut spans: Vec<_> = plan.leaves.iter().map(span).collect();
        spans.sort_unstable();
        // A kernel's store covers the whole size of its type, the fourth component of a 3-vector too.
        if self.module.environment() == assay_ir::Environment::OpenCl {
            spans.push((self.size(ty), self.size(ty)));
        }
        // Between the components of a row-major column lie the other columns.
        let has_gaps = self.module.environment() == assay_ir::Environment::OpenCl
            || !matches!(self.module.types[ty], Type::Vector { .. });
        let mut covered = spans.first().map_or(0, |span| span.0);
        for (start, end) in spans {
            if has_gaps && covered < start {
                plan.padding.push(covered..start);
            }
            covered = covered.max(end);
        }
        plan.extent = covered;
    }

    fn walk(&self, part: Part, offset: u64, leaves: &mut Vec<Leaf>) {
        if let Some((ty, is_pointer)) = self.leaf(part.shape) {
            leaves.push(Leaf { offset, ty, is_pointer });
        } else if let Some(elements) = self.elements(part) {
            for index in 0..elements.count.unwrap_or(0) {
                self.walk(
                    elements.part,
                    offset.saturating_add(index.saturating_mul(elements.stride)),
                    leaves,
                );
            }
        } else {
            for (member, start) in (0..).map_while(|index| self.member(part, index)) {
                self.walk(member, offset.saturating_add(start), leaves);
            }
        }
    }

    fn reach(&self, part: Part, visits: &mut u64) -> u64 {
        *visits += 1;
        if *visits > 4 * limits::SCALARS {
            0
        } else if let Some((ty, _)) = self.leaf(part.shape) {
            ty.bytes() as u64
        } else if let Some(elements) = self.elements(part) {
            let last =
                elements.count.unwrap_or(0).saturating_sub(1).saturating_mul(elements.stride);
            last.saturating_add(self.reach(elements.part, visits))
        } else {
            let members = (0..).map_while(|index| self.member(part, index));
            members
                .map(|(member, start)| start.saturating_add(self.reach(member, visits)))
                .max()
                .unwrap_or(0)
        }
    }

    fn leaf(&self, shape: Shape) -> Option<(ScalarType, bool)> {
        match shape {
            Shape::Component(ty) => Some((ty, false)),
            Shape::Column(..) => None,
            Shape::Declared(ty) => match self.module.types[ty] {
                Type::Scalar(ty) => Some((ty, false)),
                Type::Pointer { .. } => Some((POINTER, true)),
                _ => None,
            },
        }
    }

    fn members(&self, of: Part) -> Option<(TypeId, &'m [Member])> {
        match of.shape {
            Shape::Declared(ty) => match &self.module.types[ty] {
                Type::Struct { members, .. } => Some((ty, members)),
                _ => None,
            },
            _ => None,
        }
    }

    fn scalars_of(&self, shape: Shape) -> u64 {
        match shape {
            Shape::Declared(ty) => self.facts[ty.index()].scalars,
            Shape::Column(_, count) => count.into(),
            Shape::Component(_) => 1,
        }
    }

    fn derive(&self, ty: TypeId) -> Result<TypeFacts, Stop> {
        let flat = |scalars: u64, size, alignment| TypeFacts {
            scalars,
            nodes: scalars.max(1),
            size,
            alignment,
            ..TypeFacts::default()
        };
        Ok(match self.module.types[ty] {
            Type::Void | Type::Opaque(_) => flat(0, 0, 1),
            Type::Pointer { .. } | Type::Image(_) | Type::Sampler | Type::SampledImage(_) => {
                flat(1, 8, 8)
            }
            Type::Scalar(ty) => flat(1, ty.bytes() as u64, ty.bytes() as u64),
            Type::Vector { component, count } => {
                let size = vector_size(component, count);
                flat(count.into(), size, size)
            }
            Type::Matrix { component, rows, columns } => {
                let (column, columns) = (vector_size(component, rows), u64::from(columns));
                flat(u64::from(rows) * columns, column.saturating_mul(columns), column)
            }
            Type::CooperativeMatrix { component, .. } => {
                let [rows, columns] = self.dimensions(ty)?;
                let (share, size) =
                    (rows.saturating_mul(columns).div_ceil(self.lanes), component.bytes() as u64);
                flat(share, share.saturating_mul(size), size)
            }
            Type::Array { element, length, .. } => {
                let (element, count) =
                    (&self.facts[element.index()], self.length(length)?.unwrap_or(0));
                TypeFacts {
                    scalars: element.scalars.saturating_mul(count),
                    nodes: element.nodes.saturating_mul(count).saturating_add(1),
                    depth: element.depth + 1,
                    size: element.size.saturating_mul(count),
                    alignment: element.alignment,
                    members: Vec::new(),
                }
            }
            ref ty @ Type::Struct { ref members, .. } => self.derive_struct(members, is_packed(ty)),
        })
    }

    fn derive_struct(&self, members: &[Member], packed: bool) -> TypeFacts {
        let align = |size: u64, to| size.checked_next_multiple_of(to).unwrap_or(u64::MAX);
        let mut facts = TypeFacts { nodes: 1, alignment: 1, ..TypeFacts::default() };
        for member in members {
            let member = &self.facts[member.ty.index()];
            let alignment = if packed { 1 } else { member.alignment };
            let offset = align(facts.size, alignment);
            facts.members.push((facts.scalars, offset));
            facts.scalars = facts.scalars.saturating_add(member.scalars);
            facts.nodes = facts.nodes.saturating_add(member.nodes);
            facts.depth = facts.depth.max(member.depth + 1);
            facts.size = offset.saturating_add(member.size);
            facts.alignment = facts.alignment.max(alignment);
        }
        facts.size = align(facts.size, facts.alignment);
        facts
    }
}

fn vector_size(component: ScalarType, count: u32) -> u64 {
    component.bytes() as u64 * u64::from(count).next_power_of_two()
}

fn is_packed(ty: &Type) -> bool {
    matches!(ty, Type::Struct { decorations, .. } if decorations.has(spirv::Decoration::CPacked))
}
