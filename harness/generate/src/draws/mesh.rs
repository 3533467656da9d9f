//! The task and mesh stages. A mesh is the triangle of one cell, with an invocation for each corner.

use super::{ports::POSITION, scene::Scene, sources::Producer, varying::Link};
use crate::{
    config::draw as config, dice::Dice, interface::Place, program::Generator, shape::Shape,
    values::Domain,
};
use assay_ir::{
    Build, LocalSize, Op, PipelineStage, ScalarType, Terminator, ValueId,
    spirv::{BuiltIn, Decoration, ExecutionMode as Mode, StorageClass},
};

const INDICES: Shape = Shape::vector(ScalarType::U32, 3);

impl Generator<'_> {
    fn payload(&mut self) -> Place {
        let element = self.ty(Shape::U32);
        let ty = self.array(element, config::PAYLOAD_WORDS, None);
        Place {
            base: self.variable(StorageClass::TaskPayloadWorkgroupEXT, ty, None),
            member: None,
            element,
        }
    }

    /// Each invocation gives one word of the payload.
    pub(super) fn task_stage(&mut self, scene: &Scene) -> Link {
        self.module.entry_points[0].local_size = LocalSize::Fixed([config::PAYLOAD_WORDS, 1, 1]);
        let (payload, own) = (self.payload(), self.built_in(BuiltIn::LocalInvocationIndex));
        self.ids.flat = Some(own);
        let word = self.draw_input(Shape::U32, Domain::Any);
        self.write(payload, &[own], word);
        let meshes = self.known(scene.triangles());
        let args = [meshes, self.word(1), self.word(1), payload.base];
        self.effect(Op::EmitMeshTasksEXT, &args, &[]);
        self.end(Terminator::Unreachable);
        Link::default()
    }

    /// A count that the compiler may or may not know.
    fn known(&mut self, count: u32) -> ValueId {
        if self.dice.coin() {
            self.uniform_input(Shape::U32, &[count.into()])
        } else {
            self.word(count)
        }
    }

    /// Its primitives all have the same three vertices, and all but one are culled.
    pub(super) fn mesh_stage(&mut self, scene: &Scene) -> Link {
        let may_cull = self.support.takes_built_in(BuiltIn::CullPrimitiveEXT);
        let primitives = if may_cull { self.dice.weighted(config::PRIMITIVES) } else { 1 };
        self.module.entry_points[0].local_size = LocalSize::Fixed([3, 1, 1]);
        self.add_mode(Mode::OutputVertices, &[3]);
        self.add_mode(Mode::OutputPrimitivesEXT, &[primitives]);
        self.add_mode(Mode::OutputTrianglesEXT, &[]);
        let counts = [self.known(3), self.known(primitives)];
        self.effect(Op::SetMeshOutputsEXT, &counts, &[]);
        let payload = scene.has(PipelineStage::Task).then(|| self.payload());
        let (cell, own) = (self.cell(scene, payload), self.built_in(BuiltIn::LocalInvocationIndex));
        let first = self.with_constant(Op::IMul, cell, 3);
        self.ids.flat = Some(self.op(Op::IAdd, Shape::U32, &[first, own]));

        let port = self.position_port(scene, StorageClass::Output);
        let position = self.lane_input(POSITION, &scene.positions);
        self.write_port(port, Some(own), position);
        let outputs = self.outputs(scene, (&Link::default(), &[]), primitives);
        let mut producer = Producer { payload, ..Producer::new(scene, Some(own)) };
        self.write_outputs(&mut producer, &outputs, true);
        let has_primitive = self.compare_with(Op::ULessThan, own, primitives.into());
        self.when(has_primitive, |g| {
            g.describe_primitive(scene, primitives, own);
            g.write_outputs(&mut producer, &outputs, false);
        });
        self.end(Terminator::Return(None));
        outputs.link
    }

    /// The first word of a payload says at which cell the workgroups start.
    fn cell(&mut self, scene: &Scene, payload: Option<Place>) -> ValueId {
        let group = self.built_in(BuiltIn::WorkgroupId);
        let group = self.extract(group, 0);
        let Some(payload) = payload else { return group };
        let first = self.word(0);
        let start = self.read(payload, &[first]);
        let cell = self.op(Op::IAdd, Shape::U32, &[start, group]);
        self.with_constant(Op::BitwiseAnd, cell, u64::from(scene.triangles()) - 1)
    }

    fn describe_primitive(&mut self, scene: &Scene, primitives: u32, own: ValueId) {
        let mut dice = self.dice.fork();
        let order = |_| {
            let mut corners = [0, 1, 2];
            dice.shuffle(&mut corners);
            corners
        };
        let orders = Vec::from_iter((0..scene.vertices()).flat_map(order));
        let indices = match self.dice.coin() {
            true => self.lane_input(INDICES, &orders),
            false => self.constant(INDICES, &orders[..3]),
        };
        let place =
            self.built_in_array(BuiltIn::PrimitiveTriangleIndicesEXT, (INDICES, primitives), None);
        self.write(place, &[own], indices);
        if primitives > 1 {
            let kept = (0..scene.triangles()).map(|_| dice.within(0..=primitives - 1));
            let flags = kept.flat_map(|kept| [0, 1, 2].map(|each| u64::from(each != kept)));
            let is_culled = self.lane_input(Shape::BOOL, &Vec::from_iter(flags));
            let array = (Shape::BOOL, primitives);
            let place = self.built_in_array(
                BuiltIn::CullPrimitiveEXT,
                array,
                Some(Decoration::PerPrimitiveEXT),
            );
            self.write(place, &[own], is_culled);
        }
    }
}
