//! The stores to a stage's outputs: whole or in pieces, once or repeatedly, and under branches.

use super::{
    ports::{Port, as_shape, pieces},
    sources::{Producer, Source},
    varying::{Link, Manner},
};
use crate::{
    checks::Tree, config::draw as config, dice::Dice, program::Generator, shape::Shape,
    values::Domain,
};
use assay_ir::{Build, Op, ScalarType, Terminator, ValueId, spirv::StorageClass};

/// Where the stores to one output sit. On every path, all of it is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    Once,
    /// In both arms of a branch.
    Arms,
    /// Before a branch, and again in it.
    Overridden,
    Twice,
    Loop,
}

/// The outputs of a stage that is not the last.
pub struct Outputs {
    pub link: Link,
    pub ports: Vec<Port>,
    /// For each, the input that it hands on.
    origins: Vec<Option<Port>>,
}

/// One output, while it is written.
#[derive(Clone, Copy)]
struct Job {
    port: Port,
    origin: Option<Port>,
    /// That of all its values, if they have one in common.
    source: Option<Source>,
}

impl Generator<'_> {
    /// Plans and declares them. `inputs` are the ports of what is `given`.
    pub(super) fn outputs(
        &mut self,
        scene: &super::Scene,
        (given, inputs): (&Link, &[Port]),
        primitives: u32,
    ) -> Outputs {
        let (link, origins) = self.plan_link(scene, given);
        let ports = self.declare(StorageClass::Output, &link.varyings, primitives);
        let origins = origins.into_iter().map(|origin| Some(inputs[origin?])).collect();
        Outputs { link, ports, origins }
    }

    /// Writes those that belong to a vertex, or else those of its patch or primitive.
    pub(super) fn write_outputs(
        &mut self,
        producer: &mut Producer,
        outputs: &Outputs,
        of_vertex: bool,
    ) {
        let Outputs { link, ports, origins } = outputs;
        if link.is_numbered && of_vertex {
            let number = self.flat_index();
            self.write_port(ports[0], producer.own, number);
        }
        let mut order = Vec::from_iter(usize::from(link.is_numbered)..ports.len());
        self.dice.shuffle(&mut order);
        for index in order {
            let varying = &link.varyings[index];
            if of_vertex != (varying.is_patch || varying.manner == Manner::PerPrimitive) {
                producer.is_level = producer.scene.may_turn() && !varying.manner.is_interpolated();
                let source = self.dice.chance(config::ONE_SOURCE).then(|| self.draw_source());
                let job = Job { port: ports[index], origin: origins[index], source };
                self.write_output(producer, job, &varying.tree);
            }
        }
    }

    fn write_output(&mut self, producer: &mut Producer, job: Job, tree: &Tree) {
        let other = Job { origin: None, ..job };
        let nested = |g: &mut Self, producer: &mut Producer, job| {
            let known = producer.stored.len();
            g.store_part(producer, job, &[], tree);
            producer.stored.truncate(known);
        };
        match self.dice.weighted(config::PLACEMENTS) {
            Placement::Once => self.store_part(producer, job, &[], tree),
            Placement::Twice => {
                self.store_part(producer, other, &[], tree);
                self.store_part(producer, job, &[], tree);
            }
            Placement::Overridden => {
                self.store_part(producer, job, &[], tree);
                let condition = self.steering(producer, Shape::BOOL, Domain::Any);
                self.when(condition, |g| nested(g, producer, other));
            }
            Placement::Arms => {
                let condition = self.steering(producer, Shape::BOOL, Domain::Any);
                let [accept, reject, merge] = [(); 3].map(|()| self.new_block());
                self.select(merge, Terminator::Conditional { condition, accept, reject });
                for (block, job) in [(accept, job), (reject, other)] {
                    self.enter(block);
                    nested(self, producer, job);
                    self.end(Terminator::Branch(merge));
                }
                self.enter(merge);
            }
            Placement::Loop => self.repeat(2, |g, _| {
                nested(g, producer, job);
                g.dice.coin().then(|| g.steering(producer, Shape::BOOL, Domain::Any))
            }),
        }
    }

    fn store_part(&mut self, producer: &mut Producer, job: Job, path: &[ValueId], tree: &Tree) {
        let mut pieces = Vec::from_iter((0..).zip(pieces(tree)));
        let apart = if as_shape(tree).is_some() { config::BY_COMPONENTS } else { config::BY_PARTS };
        if pieces.is_empty() || !self.dice.chance(apart) {
            let value = self.part_value(producer, job, path, tree);
            let pointer = self.port_pointer(job.port, producer.own, path, tree);
            self.store(pointer, value);
        } else {
            self.dice.shuffle(&mut pieces);
            for (index, piece) in &pieces {
                let path = [path, &[self.word(*index)]].concat();
                self.store_part(producer, job, &path, piece);
            }
        }
        if let Some((_, piece)) = pieces.first().filter(|_| self.draws_dynamic_index(tree)) {
            let index = self.steering(producer, Shape::U32, Domain::Below(pieces.len() as u64));
            self.store_part(
                producer,
                Job { origin: None, ..job },
                &[path, &[index]].concat(),
                piece,
            );
        }
    }

    /// Whether to pick one of its pieces by an index that is no constant.
    pub(super) fn draws_dynamic_index(&mut self, tree: &Tree) -> bool {
        match (tree, as_shape(tree)) {
            (Tree::Struct(_), _) | (_, Some(Shape { count: 1, .. })) => false,
            (_, Some(_)) => self.dice.chance(config::DYNAMIC_COMPONENT),
            _ => self.dice.chance(config::DYNAMIC_INDEX),
        }
    }

    fn part_value(
        &mut self,
        producer: &mut Producer,
        job: Job,
        path: &[ValueId],
        tree: &Tree,
    ) -> ValueId {
        let Some(shape) = as_shape(tree) else {
            if let Some(origin) = job.origin.filter(|_| self.dice.coin()) {
                let pointer = self.port_pointer(origin, producer.own, path, tree);
                return self.load(pointer);
            }
            let part = |(index, piece)| {
                let path = [path, &[self.word(index)]].concat();
                self.part_value(producer, job, &path, &piece)
            };
            let parts = Vec::from_iter((0..).zip(pieces(tree)).map(part));
            let ty = self.lay_out(tree, false).ty;
            return self.inst(ty, Op::CompositeConstruct, &parts, &[]);
        };
        let value = match job.origin {
            Some(origin) => self.handed_on(producer, origin, path, shape),
            None => {
                let source = job.source.unwrap_or_else(|| self.draw_source());
                self.value_from(producer, source, shape)
            }
        };
        producer.stored.push(value);
        value
    }

    /// A part of an input, perhaps after some arithmetic.
    fn handed_on(
        &mut self,
        producer: &mut Producer,
        origin: Port,
        path: &[ValueId],
        shape: Shape,
    ) -> ValueId {
        let read = |g: &mut Self, outer| {
            let pointer = g.port_pointer(origin, outer, path, &Tree::Leaf(shape));
            g.load(pointer)
        };
        let may_weigh = origin.is_arrayed && shape.scalar == ScalarType::F32;
        let value = match producer.weights.filter(|_| may_weigh && self.dice.coin()) {
            // This is how an evaluation stage interpolates, and linkers know the pattern.
            Some(weights) => {
                let [first, second, third] = [0, 1, 2].map(|corner| {
                    let outer = self.word(corner);
                    let value = read(self, Some(outer));
                    let weight = self.with_count(weights[corner as usize], shape.count);
                    self.op(Op::FMul, shape, &[value, weight])
                });
                let sum = self.op(Op::FAdd, shape, &[first, second]);
                self.op(Op::FAdd, shape, &[sum, third])
            }
            None => read(self, producer.own),
        };
        if !self.dice.chance(config::CHANGED_ON_THE_WAY) {
            return value;
        }
        let other = self.value_from_any(producer, shape);
        self.combine(value, other)
    }
}
