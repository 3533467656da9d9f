//! The scalars of inputs and outputs (Vulkan, "Location and Component Assignment").

use super::row;
use crate::{
    Error,
    device::USUAL_WIDTH,
    shapes::{Shapes, part_types},
};
use assay_ir::{
    Decoration, Decorations, Length, Module, PipelineStage, ScalarType, Type, TypeId, ValueId,
    spirv::{BuiltIn, Decoration as Kind, StorageClass},
};

/// How an input gets its value. Before the fragment stage, all are flat.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interpolation {
    #[default]
    Flat,
    Smooth,
    NoPerspective,
    PerVertex,
}

/// What an output and an input are matched by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spot {
    pub location: u32,
    pub component: u32,
    /// There is one for a whole primitive or patch, and not one for each vertex.
    pub is_per_primitive: bool,
}

/// One scalar of an input or output.
#[derive(Clone, Copy, Debug)]
pub struct Port {
    /// With the scalar's index in it. A built-in has no location.
    pub built_in: Option<(BuiltIn, usize)>,
    pub spot: Spot,
    pub scalar: ScalarType,
    pub interpolation: Interpolation,
    /// Where the vector that it is part of starts.
    pub vector: Spot,
    /// The locations of the array that it is part of, or else 1.
    pub slot_count: u32,
}

impl Port {
    /// A scalar that stands alone, at the first spot.
    pub fn varying(scalar: ScalarType, interpolation: Interpolation) -> Self {
        let spot = Spot::default();
        Self { built_in: None, spot, scalar, interpolation, vector: spot, slot_count: 1 }
    }
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub id: ValueId,
    /// The length of its outer array, by vertex or by primitive, if it has one.
    pub rows: Option<Length>,
    /// What it holds inside that array.
    pub element: TypeId,
    /// One for each leaf of `element`.
    pub ports: Vec<Port>,
}

/// The inputs or the outputs of the module's one entry point, in the order of their declaration.
pub fn variables(module: &Module, class: StorageClass) -> Result<Vec<Variable>, Error> {
    let (entry, shapes) = (&module.entry_points[0], Shapes::new(module, USUAL_WIDTH));
    let is_interpolated = entry.stage == PipelineStage::Fragment && class == StorageClass::Input;
    let mut found = Vec::new();
    for id in module.interface(entry) {
        let pointer = module[id].ty;
        let is_wanted = module.types.storage_class(pointer) == Some(class);
        let Some(data) = module.types.pointee(pointer).filter(|_| is_wanted) else { continue };
        let (rows, element) = match module.types[data] {
            Type::Array { element, length, .. } if module.is_arrayed(entry.stage, id) => {
                (Some(length), element)
            }
            _ => (None, data),
        };
        let ports = Vec::with_capacity(shapes.leaves(element)?);
        let mut walk = Walk { module, is_interpolated, location: 0, ports };
        walk.visit(element, &module[id].decorations, Inherited::default())?;
        found.push(Variable { id, rows, element, ports: walk.ports });
    }
    Ok(found)
}

/// What the decorations round a part say of it.
#[derive(Clone, Copy, Default)]
struct Inherited {
    /// With the index of its first port.
    built_in: Option<(BuiltIn, usize)>,
    component: u32,
    is_per_primitive: bool,
    interpolation: Option<Interpolation>,
}

struct Walk<'a> {
    module: &'a Module,
    is_interpolated: bool,
    /// The next that is free.
    location: u32,
    ports: Vec<Port>,
}

impl Walk<'_> {
    fn visit(&mut self, ty: TypeId, own: &[Decoration], outer: Inherited) -> Result<(), Error> {
        let module = self.module;
        self.location = own.number(Kind::Location).unwrap_or(self.location);
        let (given, first) = (self.inherit(own, outer), (self.ports.len(), self.location));
        match &module.types[ty] {
            &Type::Scalar(scalar) => return self.vector(scalar, 1, given),
            &Type::Vector { component, count } => return self.vector(component, count, given),
            Type::Struct { members, .. } => {
                return members.iter().try_for_each(|it| self.visit(it.ty, &it.decorations, given));
            }
            Type::Array { .. } | Type::Matrix { .. } => {}
            _ => return Err(Error::Unsupported("an input or output that holds no numbers".into())),
        }
        part_types(module, ty).into_iter().try_for_each(|part| self.visit(part, &[], given))?;
        let slot_count = self.location.saturating_sub(first.1);
        self.ports[first.0..].iter_mut().for_each(|port| port.slot_count = slot_count);
        Ok(())
    }

    fn inherit(&self, own: &[Decoration], outer: Inherited) -> Inherited {
        use BuiltIn::{PrimitivePointIndicesEXT, PrimitiveTriangleIndicesEXT};
        let interpolations = [
            (Kind::PerVertexKHR, Interpolation::PerVertex),
            (Kind::Flat, Interpolation::Flat),
            (Kind::PerPrimitiveEXT, Interpolation::Flat),
            (Kind::NoPerspective, Interpolation::NoPerspective),
        ];
        let interpolation = interpolations.into_iter().find(|row| own.has(row.0)).map(|row| row.1);
        let is_indices =
            matches!(own.built_in(), Some(PrimitivePointIndicesEXT | PrimitiveTriangleIndicesEXT));
        Inherited {
            built_in: own.built_in().map(|which| (which, self.ports.len())).or(outer.built_in),
            component: own.number(Kind::Component).unwrap_or(outer.component),
            is_per_primitive: outer.is_per_primitive
                || is_indices
                || own.has(Kind::Patch)
                || own.has(Kind::PerPrimitiveEXT),
            interpolation: match outer.interpolation {
                Some(Interpolation::NoPerspective) | None => interpolation.or(outer.interpolation),
                stronger => stronger,
            },
        }
    }

    /// A 16-bit scalar takes a whole component, and a 64-bit one takes two.
    fn vector(&mut self, scalar: ScalarType, count: u32, given: Inherited) -> Result<(), Error> {
        let (first, width) = (self.location, scalar.bits().div_ceil(32));
        let spot = |index: u32| {
            let word = given.component + index * width;
            let location = first.saturating_add(word / 4);
            Spot { location, component: word % 4, is_per_primitive: given.is_per_primitive }
        };
        let interpolation = match self.is_interpolated {
            true => given.interpolation.unwrap_or(Interpolation::Smooth),
            false => Interpolation::Flat,
        };
        for index in 0..count {
            let built_in = given.built_in.map(|(which, first)| (which, self.ports.len() - first));
            if let Some((which, at)) = built_in
                && row::words(which).is_some_and(|words| at >= words.len())
            {
                return Err(Error::too_large(&format!("the built-in {which:?}")));
            }
            let (spot, vector) = (spot(index), spot(0));
            self.ports.push(Port { built_in, spot, scalar, interpolation, vector, slot_count: 1 });
        }
        self.location = spot(count - 1).location.saturating_add(1);
        Ok(())
    }
}
