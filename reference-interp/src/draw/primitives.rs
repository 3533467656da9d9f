//! What one stage hands to the next: primitives, and a record of outputs for each of them and for
//! each of their vertices (Vulkan, "Interface Matching").

use super::stage::Stage;
use crate::{
    Scalar, Stop, limits,
    program::{Key, Manner, Pin},
};
use assay_ir::spirv::BuiltIn;
use smallvec::SmallVec;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub struct Primitives {
    pub list: Vec<Primitive>,
    columns: BTreeMap<Key, Column>,
    /// The column of each of the stage's outputs.
    places: Vec<Column>,
    records: Vec<Scalar>,
}

#[derive(Clone, Copy, Default)]
pub struct Record(usize);

#[derive(Clone, Copy)]
pub struct Column {
    index: usize,
    pub pin: Pin,
}

#[derive(Clone)]
pub struct Primitive {
    pub corners: SmallVec<[Record; 3]>,
    /// What it has as a whole, if the stage gives it anything.
    pub own: Record,
    pub id: u32,
    /// Which corner gives it its flat values. `None` if any may.
    pub provoking: Option<usize>,
}

impl Primitive {
    pub fn new(
        corners: impl IntoIterator<Item = Record>,
        id: u32,
        provoking: Option<usize>,
    ) -> Self {
        Self { corners: corners.into_iter().collect(), own: Record::default(), id, provoking }
    }
}

impl Primitives {
    /// None yet.
    pub fn of(stage: &Stage) -> Result<Self, Stop> {
        let (mut primitives, mut seen) = (Self::default(), BTreeSet::new());
        for &pin in &stage.ports.outputs {
            if !seen.insert((pin.key, pin.element)) {
                let (kind, key) = (stage.kind(), pin.key);
                return Err(Stop::BadRun(format!("the {kind:?} stage has two outputs at {key}")));
            }
            let index = primitives.columns.len();
            let column = *primitives.columns.entry(pin.key).or_insert(Column { index, pin });
            primitives.places.push(Column { pin, ..column });
        }
        Ok(primitives)
    }

    /// Adds this many records, of the outputs that `element` gives a place among them.
    pub fn record(
        &mut self,
        outputs: &[Scalar],
        count: usize,
        element: impl Fn(&Pin) -> Option<usize>,
    ) -> Result<Vec<Record>, Stop> {
        let (start, width) = (self.records.len(), self.columns.len().max(1));
        if start + count * width + self.list.len() > limits::HANDED_SCALARS {
            return Err(Stop::limit(
                "scalars that a stage hands to the next",
                limits::HANDED_SCALARS,
            ));
        }
        self.records.resize(start + count * width, Scalar::POISON);
        for (column, value) in self.places.iter().zip(outputs) {
            if let Some(element) = element(&column.pin).filter(|&element| element < count) {
                self.records[start + element * width + column.index] = value.linked();
            }
        }
        Ok((0..count).map(|element| Record(start + element * width)).collect())
    }

    /// Adds the outputs of an invocation that makes one vertex.
    pub fn vertex(&mut self, outputs: &[Scalar]) -> Result<Record, Stop> {
        Ok(self.record(outputs, 1, |_| Some(0))?[0])
    }

    /// Adds the vertices of a patch or of a mesh.
    pub fn vertices(&mut self, outputs: &[Scalar], count: usize) -> Result<Vec<Record>, Stop> {
        let element = |pin: &Pin| pin.element.filter(|_| pin.manner != Manner::PerPrimitive);
        self.record(outputs, count, |pin| element(pin).map(|index| index as usize))
    }

    pub fn built_in(&self, which: BuiltIn, index: u32) -> Option<Column> {
        self.columns.get(&Key::BuiltIn(which, index)).copied()
    }

    /// The scalars of a built-in, in order.
    pub fn all_of(&self, which: BuiltIn) -> impl Iterator<Item = Column> {
        (0..).map_while(move |index| self.built_in(which, index))
    }

    /// What a vertex has in a column, or what its primitive has there as a whole.
    pub fn read(&self, primitive: &Primitive, corner: usize, column: Column) -> Scalar {
        let record = match column.pin.manner {
            Manner::PerPrimitive => Some(&primitive.own),
            _ => primitive.corners.get(corner),
        };
        record.map_or(Scalar::POISON, |record| self.records[record.0 + column.index])
    }

    /// The column for each input of the next stage. Only a built-in may have none.
    pub fn link(&self, next: &Stage) -> Result<Vec<Option<Column>>, Stop> {
        let link = |pin: &Pin| {
            let column = self.columns.get(&pin.key).copied();
            let unsigned = |pin: &Pin| pin.ty.read_as(Some(false));
            let is_per_primitive = |pin: &Pin| pin.manner == Manner::PerPrimitive;
            let fits = |it: Column| {
                unsigned(&it.pin) == unsigned(pin)
                    && is_per_primitive(&it.pin) == is_per_primitive(pin)
            };
            if matches!(pin.key, Key::BuiltIn(..)) || column.is_some_and(fits) {
                return Ok(column);
            }
            Err(Stop::BadRun(format!(
                "the {:?} stage reads {} at {}, and the stage before it has no such output",
                next.kind(),
                pin.ty,
                pin.key
            )))
        };
        next.ports.inputs.iter().map(link).collect()
    }

    /// Adds the inputs of an invocation that sees a whole primitive. `given` has the built-ins
    /// that do not come from the stage before.
    pub fn feed(
        &self,
        (next, link): (&Stage, &[Option<Column>]),
        primitive: &Primitive,
        given: impl Fn(BuiltIn, u32) -> Option<u32>,
        inputs: &mut Vec<Scalar>,
    ) {
        inputs.extend(next.ports.inputs.iter().zip(link).map(|(pin, column)| {
            let number = match pin.key {
                Key::BuiltIn(BuiltIn::PrimitiveId, _) => Some(primitive.id),
                Key::BuiltIn(BuiltIn::PatchVertices, _) => Some(primitive.corners.len() as u32),
                Key::BuiltIn(BuiltIn::DeviceIndex, _) => Some(0),
                Key::BuiltIn(which, index) => given(which, index),
                Key::Located { .. } => None,
            };
            let corner = pin.element.unwrap_or(0) as usize;
            let handed = || column.map_or(Scalar::POISON, |it| self.read(primitive, corner, it));
            number.map_or_else(handed, |it| Scalar::exact(it.into())).caused_by(pin.variable)
        }));
    }
}

impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Located { location, component } => {
                write!(f, "location {location}, component {component}")
            }
            Self::BuiltIn(which, _) => write!(f, "the {which:?} built-in"),
        }
    }
}
