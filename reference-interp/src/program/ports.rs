//! Where a graphics stage meets the rest of its pipeline: each scalar that goes in or comes out,
//! and the name under which another stage knows it (Vulkan, "Shader Input and Output Interfaces").

use super::{Label, Layouts, Plan, Slot, Span};
use crate::{Stop, limits};
use assay_ir::{
    Decoration, Decorations, Module, PipelineStage, ScalarType, Type, TypeId, ValueId,
    spirv::{BuiltIn, Decoration as Kind},
};
use std::sync::Arc;

pub struct Ports {
    pub stage: PipelineStage,
    /// The registers that are filled before an invocation starts have one scalar for each.
    pub inputs: Vec<Pin>,
    pub input: Span,
    pub outputs: Vec<Pin>,
    /// Where an invocation leaves its outputs. Empty if they are `shared`.
    pub output: Span,
    /// The outputs that a patch or a workgroup has in common, in the order of their pins.
    pub shared: Vec<SharedVariable>,
    pub payload: Option<SharedVariable>,
    /// Whether the invocation is a helper, whose stores do nothing. This is a set where it may be one.
    pub is_helper: Slot,
    pub is_discarded: Slot,
    /// A fingerprint of the steps that it ran which need uniform control flow.
    pub trail: Slot,
    /// Where an invocation goes when it ends.
    pub exit: Label,
    pub subgroup_size: u32,
    /// Fragments need their neighbours.
    pub uses_quads: bool,
    /// What they are allowed depends on which neighbours those are.
    pub tells_quads_apart: bool,
}

/// A variable in workgroup memory.
pub struct SharedVariable {
    pub variable: ValueId,
    pub base: usize,
    pub plan: Arc<Plan>,
    pub initializer: Option<Span>,
}

#[derive(Clone, Copy, Debug)]
pub struct Pin {
    pub key: Key,
    pub ty: ScalarType,
    /// Its vertex or primitive, if the variable has an outer array of those.
    pub element: Option<u32>,
    pub manner: Manner,
    pub variable: ValueId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    Located {
        location: u32,
        component: u32,
    },
    /// With the place of the scalar in the built-in.
    BuiltIn(BuiltIn, u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manner {
    Smooth,
    NoPerspective,
    Flat,
    /// Of a patch, or of a primitive of a mesh.
    PerPrimitive,
}

impl Manner {
    fn under(self, decorations: &[Decoration]) -> Self {
        use BuiltIn::*;
        let is_of_primitive = matches!(
            decorations.built_in(),
            Some(TessLevelOuter | TessLevelInner | CullPrimitiveEXT)
                | Some(PrimitivePointIndicesEXT | PrimitiveTriangleIndicesEXT)
        );
        if is_of_primitive || decorations.has(Kind::Patch) || decorations.has(Kind::PerPrimitiveEXT)
        {
            Self::PerPrimitive
        } else if decorations.has(Kind::Flat) {
            Self::Flat
        } else if decorations.has(Kind::NoPerspective) {
            Self::NoPerspective
        } else {
            self
        }
    }
}

/// Adds a pin for each scalar of an input or output, in the order of its registers.
pub fn add_pins(
    (module, layouts): (&Module, &mut Layouts),
    stage: PipelineStage,
    (variable, data): (ValueId, TypeId),
    pins: &mut Vec<Pin>,
) -> Result<(), Stop> {
    let decorations = &module[variable].decorations;
    if layouts.plan(data, Default::default())?.leaves.len() + pins.len() > limits::PINS {
        return Err(Stop::limit("scalars in the inputs or outputs of a stage", limits::PINS));
    }
    if decorations.number(Kind::Index).is_some_and(|index| index > 0) {
        return Err(Stop::Unsupported("a second source for blending".into()));
    }
    let mut walk = Walk { module, layouts, pins, variable, element: None, next: Key::START };
    match module.types[data] {
        Type::Array { element, length, .. } if module.is_arrayed(stage, variable) => {
            (0..walk.layouts.length(length)?.unwrap_or(0)).try_for_each(|index| {
                walk.element = Some(index as u32);
                walk.decorated(element, decorations, Manner::Smooth)
            })
        }
        _ => walk.decorated(data, decorations, Manner::Smooth),
    }
}

impl Key {
    const START: Self = Self::Located { location: 0, component: 0 };
}

struct Walk<'w, 'm> {
    module: &'w Module,
    layouts: &'w Layouts<'m>,
    pins: &'w mut Vec<Pin>,
    variable: ValueId,
    element: Option<u32>,
    next: Key,
}

impl Walk<'_, '_> {
    fn decorated(&mut self, ty: TypeId, own: &[Decoration], manner: Manner) -> Result<(), Stop> {
        if let Some(which) = own.built_in() {
            self.next = Key::BuiltIn(which, 0);
        } else if let Key::Located { location, .. } = self.next {
            self.next = Key::Located {
                location: own.number(Kind::Location).unwrap_or(location),
                component: own.number(Kind::Component).unwrap_or(0),
            };
        }
        self.whole(ty, manner.under(own))
    }

    fn whole(&mut self, ty: TypeId, manner: Manner) -> Result<(), Stop> {
        match self.module.types[ty] {
            Type::Scalar(scalar) => self.vector(scalar, 1, manner),
            Type::Vector { component, count } => self.vector(component, count, manner),
            Type::Matrix { component, rows, columns } => {
                (0..columns).for_each(|_| self.vector(component, rows, manner))
            }
            Type::Array { element, length, .. } => {
                for _ in 0..self.layouts.length(length)?.unwrap_or(0) {
                    self.whole(element, manner)?;
                }
            }
            Type::Struct { ref members, .. } => {
                for member in members {
                    self.decorated(member.ty, &member.decorations, manner)?;
                }
            }
            _ => return Err(Stop::Unsupported("an input or output that holds no numbers".into())),
        }
        Ok(())
    }

    /// A 64-bit scalar takes two components, and any other takes one. What follows starts at the
    /// same component of the next location that is free.
    fn vector(&mut self, ty: ScalarType, count: u32, manner: Manner) {
        let width = ty.bits().div_ceil(32);
        for index in 0..count {
            let key = match self.next {
                Key::BuiltIn(which, first) => Key::BuiltIn(which, first + index),
                Key::Located { location, component } => {
                    let place = component + index * width;
                    Key::Located {
                        location: location.wrapping_add(place / 4),
                        component: place % 4,
                    }
                }
            };
            self.pins.push(Pin { key, ty, element: self.element, manner, variable: self.variable });
        }
        match &mut self.next {
            Key::BuiltIn(_, first) => *first += count,
            Key::Located { location, component } => {
                *location = location.wrapping_add((*component + count * width).div_ceil(4));
            }
        }
    }
}
