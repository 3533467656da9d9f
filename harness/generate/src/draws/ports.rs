//! The input and output variables of a stage.

use super::{
    scene::Scene,
    varying::{Manner, Varying},
};
use crate::{
    checks::Tree, config::draw as config, dice::Dice, interface::Place, program::Generator,
    shape::Shape,
};
use assay_ir::{
    Build, Class, Decoration, Member, PipelineStage, ScalarType, TypeId, ValueId,
    spirv::{BuiltIn, Capability, Decoration as Kind, StorageClass},
};

pub const POSITION: Shape = Shape::vector(ScalarType::F32, 4);

/// A variable, or a member of a block.
#[derive(Clone, Copy)]
pub struct Port {
    variable: ValueId,
    member: Option<u32>,
    /// It has an outer array, by vertex or by primitive.
    pub is_arrayed: bool,
}

/// The elements of an array, the members of a struct, the columns of a matrix or the components of
/// a vector.
pub fn pieces(tree: &Tree) -> Vec<Tree> {
    match *tree {
        Tree::Leaf(shape) if shape.is_matrix() => {
            vec![Tree::Leaf(shape.column()); shape.columns as usize]
        }
        Tree::Leaf(shape) if shape.count > 1 => {
            vec![Tree::Leaf(shape.component()); shape.count as usize]
        }
        _ => tree.parts().into_iter().cloned().collect(),
    }
}

/// The scalar or vector that it is.
pub fn as_shape(tree: &Tree) -> Option<Shape> {
    match *tree {
        Tree::Leaf(shape) if !shape.is_matrix() => Some(shape),
        _ => None,
    }
}

impl Generator<'_> {
    /// A port for each, in their order. The variables are declared in an order of their own.
    /// `primitives` is how many a mesh has.
    pub(super) fn declare(
        &mut self,
        class: StorageClass,
        varyings: &[Varying],
        primitives: u32,
    ) -> Vec<Port> {
        let all = Vec::from_iter(0..varyings.len());
        let mut groups = Vec::from_iter(all.iter().filter_map(|&index| {
            let is_fellow = |&other: &usize| match varyings[index].block {
                Some(block) => varyings[other].block == Some(block),
                None => other == index,
            };
            Some(Vec::from_iter(all.iter().copied().filter(is_fellow))).filter(|it| it[0] == index)
        }));
        self.dice.shuffle(&mut groups);
        // Only what the fragment stage says of interpolation counts.
        let says_interpolation = self.graphics_stage() == Some(PipelineStage::Fragment)
            || class == StorageClass::Output
                && self.interface.later_stages == 1
                && !self.dice.chance(config::UNSAID);
        let mut ports = Vec::new();
        for group in groups {
            let member = |&index: &usize| Member {
                ty: self.lay_out(&varyings[index].tree, false).ty,
                offset: None,
                decorations: self.decorations(&varyings[index], says_interpolation),
            };
            let (mut members, first) =
                (Vec::from_iter(group.iter().map(member)), &varyings[group[0]]);
            let (ty, decorations) = match first.block {
                Some(_) => (self.module.block_type(members), Vec::new()),
                None => (members[0].ty, members.remove(0).decorations),
            };
            let length = match first.manner {
                Manner::PerPrimitive => primitives,
                _ => 3,
            };
            let is_arrayed = match self.graphics_stage() {
                Some(PipelineStage::Fragment) => first.manner == Manner::PerVertex,
                _ => !first.is_patch && self.has_outer_arrays(class),
            };
            let variable =
                self.interface_variable(class, ty, is_arrayed.then_some(length), decorations);
            ports.extend(group.into_iter().zip(0..).map(|(index, member)| {
                (index, Port { variable, member: first.block.map(|_| member), is_arrayed })
            }));
        }
        ports.sort_by_key(|&(index, _)| index);
        ports.into_iter().map(|(_, port)| port).collect()
    }

    fn has_outer_arrays(&self, class: StorageClass) -> bool {
        match self.graphics_stage() {
            Some(PipelineStage::TessellationControl | PipelineStage::Mesh) => true,
            _ => class == StorageClass::Input,
        }
    }

    fn decorations(&mut self, varying: &Varying, says_interpolation: bool) -> Vec<Decoration> {
        let Varying { spot, manner, sampling, is_patch, .. } = *varying;
        let mut flags = Vec::from_iter(is_patch.then_some(Kind::Patch));
        let is_fragment = self.graphics_stage() == Some(PipelineStage::Fragment);
        let cannot_blend = |shape: Shape| shape.class() != Class::Float || shape.bits() == 64;
        let flat = varying.tree.any_leaf(&cannot_blend).then_some(Kind::Flat);
        match manner {
            Manner::PerVertex if is_fragment => flags.push(Kind::PerVertexKHR),
            Manner::PerVertex => flags.extend(flat.filter(|_| says_interpolation)),
            Manner::PerPrimitive => {
                // The grammar would offer a vendor's capability first.
                self.module.capabilities.insert(Capability::MeshShadingEXT);
                flags.push(Kind::PerPrimitiveEXT);
                // VUID-StandaloneSpirv-Flat-04744.
                flags.extend(flat.filter(|_| is_fragment));
            }
            _ if says_interpolation => {
                flags.extend(manner.decoration().into_iter().chain(sampling))
            }
            _ => {}
        }
        let component =
            (spot.component > 0).then_some(Decoration::Number(Kind::Component, spot.component));
        let place =
            [Decoration::Number(Kind::Location, spot.location)].into_iter().chain(component);
        place.chain(flags.into_iter().map(Decoration::Flag)).collect()
    }

    /// An input or an output, which the entry point lists even if nothing uses it.
    pub(super) fn interface_variable(
        &mut self,
        class: StorageClass,
        ty: TypeId,
        outer_length: Option<u32>,
        decorations: Vec<Decoration>,
    ) -> ValueId {
        let ty = outer_length.map_or(ty, |length| self.array(ty, length, None));
        let variable = self.variable(class, ty, None);
        self.module[variable].decorations = decorations;
        self.module.varyings.entry(self.main).or_default().push(variable);
        variable
    }

    /// An output that is an array of built-ins. `flag` says whose they are.
    pub(super) fn built_in_array(
        &mut self,
        built_in: BuiltIn,
        (shape, length): (Shape, u32),
        flag: Option<Kind>,
    ) -> Place {
        let decorations =
            [Decoration::BuiltIn(built_in)].into_iter().chain(flag.map(Decoration::Flag));
        let element = self.ty(shape);
        let base = self.interface_variable(
            StorageClass::Output,
            element,
            Some(length),
            decorations.collect(),
        );
        Place { base, member: None, element }
    }

    pub(super) fn position_port(&mut self, scene: &Scene, class: StorageClass) -> Port {
        let (mut ty, mut decorations) =
            (self.ty(POSITION), vec![Decoration::BuiltIn(BuiltIn::Position)]);
        if scene.has_position_block {
            let decorations = std::mem::take(&mut decorations);
            ty = self.module.block_type(vec![Member { ty, offset: None, decorations }]);
        }
        let is_arrayed = self.has_outer_arrays(class);
        let variable = self.interface_variable(class, ty, is_arrayed.then_some(3), decorations);
        Port { variable, member: scene.has_position_block.then_some(0), is_arrayed }
    }

    /// A pointer to the `part` that `path` leads to. `outer` indexes the outer array, if there is one.
    pub(super) fn port_pointer(
        &mut self,
        port: Port,
        outer: Option<ValueId>,
        path: &[ValueId],
        part: &Tree,
    ) -> ValueId {
        let member = port.member.map(|member| self.word(member));
        let start = outer.filter(|_| port.is_arrayed).into_iter().chain(member);
        let (indices, ty) =
            (Vec::from_iter(start.chain(path.iter().copied())), self.lay_out(part, false).ty);
        self.chain(port.variable, &indices, ty)
    }

    pub(super) fn read_port(
        &mut self,
        port: Port,
        outer: Option<ValueId>,
        shape: Shape,
    ) -> ValueId {
        let pointer = self.port_pointer(port, outer, &[], &Tree::Leaf(shape));
        self.load(pointer)
    }

    pub(super) fn write_port(&mut self, port: Port, outer: Option<ValueId>, value: ValueId) {
        let pointer = self.port_pointer(port, outer, &[], &Tree::Leaf(self.shape_of(value)));
        self.store(pointer, value);
    }
}
