//! The vertex, tessellation and geometry stages. In each, an invocation's index is the number of
//! its vertex, which the first works out and the others are handed.

use super::{
    ports::{POSITION, Port},
    scene::Scene,
    sources::Producer,
    varying::Link,
};
use crate::{config::draw as config, dice::Dice, program::Generator, shape::Shape};
use assay_ir::{
    Build, Op, ScalarType, Terminator, ValueId,
    spirv::{BuiltIn, Decoration, ExecutionMode as Mode, Scope, StorageClass},
};

/// The inputs of a stage that sees a whole triangle, and its own position.
struct Relay {
    inputs: Vec<Port>,
    positions: [Port; 2],
}

impl Generator<'_> {
    pub(super) fn vertex_stage(&mut self, scene: &Scene, is_host: bool) -> Link {
        self.ids.flat = Some(self.vertex_number(scene));
        let hosts_first = is_host && self.dice.coin();
        if hosts_first {
            self.guest_checks(false);
        }
        let attribute =
            (scene.instances == 1).then(|| self.attribute(POSITION, &scene.positions, false));
        let position =
            attribute.flatten().unwrap_or_else(|| self.lane_input(POSITION, &scene.positions));
        let port = self.position_port(scene, StorageClass::Output);
        self.write_port(port, None, position);
        let outputs = self.outputs(scene, (&Link::default(), &[]), 0);
        self.write_outputs(&mut Producer::new(scene, None), &outputs, true);
        if is_host && !hosts_first {
            self.guest_checks(true);
        }
        self.end(Terminator::Return(None));
        outputs.link
    }

    fn vertex_number(&mut self, scene: &Scene) -> ValueId {
        let count = scene.vertices() / scene.instances;
        let is_given = !self.support.takes_built_in(BuiltIn::VertexIndex)
            || self.dice.chance(config::NUMBERED);
        let given =
            is_given.then(|| self.attribute(Shape::U32, &Vec::from_iter(0..count.into()), false));
        let vertex = given.flatten().unwrap_or_else(|| self.built_in(BuiltIn::VertexIndex));
        if scene.instances == 1 {
            return vertex;
        }
        let instance = self.built_in(BuiltIn::InstanceIndex);
        let first = self.with_constant(Op::IMul, instance, count.into());
        self.op(Op::IAdd, Shape::U32, &[first, vertex])
    }

    fn relay_ports(&mut self, scene: &Scene, given: &Link) -> Relay {
        let inputs = self.declare(StorageClass::Input, &given.varyings, 0);
        let positions =
            [StorageClass::Input, StorageClass::Output].map(|it| self.position_port(scene, it));
        Relay { inputs, positions }
    }

    /// Makes the invocation stand for this corner of its triangle, and gives that corner's position.
    fn take_corner(&mut self, relay: &Relay, corner: ValueId) -> ValueId {
        self.ids.flat = Some(self.read_port(relay.inputs[0], Some(corner), Shape::U32));
        self.read_port(relay.positions[0], Some(corner), POSITION)
    }

    pub(super) fn control_stage(&mut self, scene: &Scene, given: &Link) -> Link {
        self.add_mode(Mode::OutputVertices, &[3]);
        let (relay, own) = (self.relay_ports(scene, given), self.built_in(BuiltIn::InvocationId));
        let position = self.take_corner(&relay, own);
        self.write_port(relay.positions[1], Some(own), position);
        let outputs = self.outputs(scene, (given, &relay.inputs), 0);
        let mut producer = Producer::new(scene, Some(own));
        self.write_outputs(&mut producer, &outputs, true);
        let writer = self.dice.within(0..=2);
        let is_writer = self.compare_with(Op::IEqual, own, writer.into());
        self.when(is_writer, |g| {
            g.write_outputs(&mut producer, &outputs, false);
            let levels = [(BuiltIn::TessLevelOuter, 4, 3), (BuiltIn::TessLevelInner, 2, 1)];
            for (built_in, length, used) in levels {
                let array = (Shape::scalar(ScalarType::F32), length);
                let place = g.built_in_array(built_in, array, Some(Decoration::Patch));
                for index in 0..used {
                    let (index, one) = (g.word(index), g.float(1.0));
                    g.write(place, &[index], one);
                }
            }
        });
        let varyings = &outputs.link.varyings;
        let shared = Vec::from_iter((1..varyings.len()).filter(|&it| !varyings[it].is_patch));
        if self.support.offers(Op::ControlBarrier)
            && self.dice.chance(config::EXCHANGE)
            && let Some(index) = self.dice.pick_where(&shared, |_| true)
        {
            self.pass_round(outputs.ports[index], &varyings[index].tree, own);
        }
        self.end(Terminator::Return(None));
        outputs.link
    }

    /// Each corner of a patch takes over an output of the next.
    fn pass_round(&mut self, port: Port, tree: &crate::checks::Tree, own: ValueId) {
        let barrier = [self.scope(Scope::Workgroup), self.scope(Scope::Invocation), self.word(0)];
        self.effect(Op::ControlBarrier, &barrier, &[]);
        let next = self.with_constant(Op::IAdd, own, 1);
        let next = self.with_constant(Op::UMod, next, 3);
        let source = self.port_pointer(port, Some(next), &[], tree);
        let value = self.load(source);
        self.effect(Op::ControlBarrier, &barrier, &[]);
        let target = self.port_pointer(port, Some(own), &[], tree);
        self.store(target, value);
    }

    pub(super) fn evaluation_stage(&mut self, scene: &Scene, given: &Link) -> Link {
        let order = self.dice.pick(&[Mode::VertexOrderCw, Mode::VertexOrderCcw]);
        [Mode::Triangles, Mode::SpacingEqual, order]
            .into_iter()
            .for_each(|it| self.add_mode(it, &[]));
        let (relay, coordinates) =
            (self.relay_ports(scene, given), self.built_in(BuiltIn::TessCoord));
        let weights = [0, 1, 2].map(|corner| self.extract(coordinates, corner));
        // With levels of 1, one weight is 1 and the others are 0.
        let corner = (1..3).fold(self.word(0), |earlier, corner| {
            let args = [weights[corner as usize], self.float(0.5)];
            let args =
                [self.op(Op::FOrdGreaterThan, Shape::BOOL, &args), self.word(corner), earlier];
            self.op(Op::Select, Shape::U32, &args)
        });
        let position = self.take_corner(&relay, corner);
        self.write_port(relay.positions[1], None, position);
        let outputs = self.outputs(scene, (given, &relay.inputs), 0);
        let mut producer =
            Producer { weights: Some(weights), ..Producer::new(scene, Some(corner)) };
        self.write_outputs(&mut producer, &outputs, true);
        self.end(Terminator::Return(None));
        outputs.link
    }

    /// A function emits one vertex, so that its code is written once.
    pub(super) fn geometry_stage(&mut self, scene: &Scene, given: &Link) -> Link {
        let triangles = 1 + u32::from(scene.is_doubled);
        self.add_mode(Mode::Triangles, &[]);
        self.add_mode(Mode::Invocations, &[1]);
        self.add_mode(Mode::OutputTriangleStrip, &[]);
        self.add_mode(Mode::OutputVertices, &[3 * triangles]);
        let relay = self.relay_ports(scene, given);
        let outputs = self.outputs(scene, (given, &relay.inputs), 0);
        let parameters = [self.word(0), self.module.constant(ScalarType::Bool, 0)];
        let emit = self.define(&parameters[..triangles as usize], |g, parameters| {
            let mut position = g.take_corner(&relay, parameters[0]);
            if let Some(&is_second) = parameters.get(1) {
                position = g.either(is_second, position, |g| g.half_a_frame_down(position));
            }
            g.write_port(relay.positions[1], None, position);
            g.write_outputs(&mut Producer::new(scene, Some(parameters[0])), &outputs, true);
            g.effect(Op::EmitVertex, &[], &[]);
            None
        });
        for triangle in 0..triangles {
            let is_second = self.module.constant(ScalarType::Bool, triangle.into());
            let call =
                |g: &mut Self, corner| g.call(emit, &[corner, is_second][..triangles as usize]);
            if self.dice.coin() {
                self.repeat(3, |g, corner| {
                    call(g, corner);
                    None
                });
            } else {
                for corner in [0, 1, 2].map(|corner| self.word(corner)) {
                    call(self, corner);
                }
            }
            if triangle + 1 < triangles || self.dice.coin() {
                self.effect(Op::EndPrimitive, &[], &[]);
            }
        }
        self.end(Terminator::Return(None));
        outputs.link
    }

    fn half_a_frame_down(&mut self, position: ValueId) -> ValueId {
        let args = [1, 3].map(|axis| self.extract(position, axis));
        let y = self.op(Op::FAdd, POSITION.component(), &args);
        self.inst(self.module[position].ty, Op::CompositeInsert, &[y, position], &[1])
    }
}
