//! Where the value of a varying comes from, and the arithmetic on either side of an interface.

use super::scene::Scene;
use crate::{
    config::draw as config,
    dice::Dice,
    interface::{Place, pack_bits},
    program::Generator,
    shape::Shape,
    values::Domain,
};
use assay_ir::{
    Attribute, Build, Class, Decoration, ImageUse, Op, ScalarType, TexelFormat, ValueId,
    spirv::{self, StorageClass},
};
use assay_reference::encode_float;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// A load from a buffer, by the number of the vertex.
    Vertex,
    Attribute,
    Constant,
    Specialized,
    Uniform,
    /// An attribute that each instance has one of.
    Instance,
    /// What the task stage has left for the mesh.
    Payload,
    /// The value of another output.
    Copy,
    /// A vector whose components each have a source of their own.
    Components,
    /// An operation on the values of two other sources.
    Computed,
}

/// What one vertex has at hand while its outputs are written.
pub struct Producer<'s> {
    pub scene: &'s Scene,
    /// Its index in the outer arrays of its stage.
    pub own: Option<ValueId>,
    /// Some words.
    pub payload: Option<Place>,
    /// The `TessCoord` of each corner of its patch.
    pub weights: Option<[ValueId; 3]>,
    /// The scalars and vectors that it has stored on every path to here.
    pub stored: Vec<ValueId>,
    /// The corners of a triangle are to have equal values, since any of them may provoke.
    pub is_level: bool,
}

impl<'s> Producer<'s> {
    pub fn new(scene: &'s Scene, own: Option<ValueId>) -> Self {
        Self { scene, own, payload: None, weights: None, stored: Vec::new(), is_level: false }
    }
}

/// The format with this many channels of a 32-bit scalar.
pub fn format_of(shape: Shape) -> Option<TexelFormat> {
    TexelFormat::all().find(|format| {
        let is_plain = shape.bits() == 32 && format.element() == shape.scalar && !format.is_depth();
        is_plain
            && format.channels().len() == shape.count as usize
            && format.channels()[0].bits == 32
    })
}

impl Generator<'_> {
    pub(super) fn draw_source(&mut self) -> Source {
        self.dice.weighted(config::SOURCES)
    }

    /// A source that the stage or the type does not have gives way to the buffer.
    pub(super) fn value_from(
        &mut self,
        producer: &mut Producer,
        source: Source,
        shape: Shape,
    ) -> ValueId {
        let scene = producer.scene;
        let value = match source {
            Source::Vertex => None,
            Source::Constant => Some(self.plain_constant(shape)),
            Source::Uniform => Some(self.plain_uniform(shape)),
            Source::Specialized => {
                let bits = self.plain_bits(shape, 1).into_iter();
                let parts =
                    Vec::from_iter(bits.map(|bits| self.spec_constant(shape.scalar, bits, 0)));
                Some(self.composite(shape, &parts))
            }
            Source::Attribute => {
                let count = scene.vertices() / scene.instances;
                let bits = self.for_corners(producer, count, |g, count| g.plain_bits(shape, count));
                self.attribute(shape, &bits, false)
            }
            Source::Instance => {
                let bits = self.plain_bits(shape, scene.instances);
                self.attribute(shape, &bits, true)
            }
            Source::Payload => {
                producer.payload.filter(|_| shape.class() == Class::Int).map(|payload| {
                    let index =
                        self.draw_input(Shape::U32, Domain::Below(config::PAYLOAD_WORDS.into()));
                    let word = self.read(payload, &[index]);
                    self.adapt(word, shape)
                })
            }
            Source::Copy => {
                let is_alike =
                    |value| self.module.shape(value).is_some_and(|it| it.0 == shape.scalar);
                self.dice
                    .pick_where(&producer.stored, is_alike)
                    .map(|it| self.with_count(it, shape.count))
            }
            Source::Components => {
                let part = |_| self.value_from_any(producer, shape.component());
                let parts = Vec::from_iter((0..shape.count).map(part));
                Some(self.assemble(shape, &parts))
            }
            Source::Computed => {
                let [first, second] = [(); 2].map(|()| self.value_from_any(producer, shape));
                Some(self.combine(first, second))
            }
        };
        value.unwrap_or_else(|| {
            let bits =
                self.for_corners(producer, scene.vertices(), |g, count| g.plain_bits(shape, count));
            self.lane_input(shape, &bits)
        })
    }

    /// From a source that is not made of others.
    pub(super) fn value_from_any(&mut self, producer: &mut Producer, shape: Shape) -> ValueId {
        let is_simple = |source| !matches!(source, Source::Components | Source::Computed);
        let source = self.dice.weighted_where(config::SOURCES, is_simple);
        self.value_from(producer, source.unwrap_or(Source::Vertex), shape)
    }

    /// A condition or an index, which all vertices share or each has its own of.
    pub(super) fn steering(
        &mut self,
        producer: &Producer,
        shape: Shape,
        domain: Domain,
    ) -> ValueId {
        if self.dice.chance(config::UNIFORM_STEERING) {
            return self.draw_uniform(shape, domain);
        }
        let vertices = producer.scene.vertices();
        let bits =
            self.for_corners(producer, vertices, |g, count| g.draw_bits(shape, domain, count));
        self.lane_input(shape, &bits)
    }

    /// The bits of so many vertices. `draw` gives those of any number.
    fn for_corners(
        &mut self,
        producer: &Producer,
        vertices: u32,
        draw: impl FnOnce(&mut Self, u32) -> Vec<u64>,
    ) -> Vec<u64> {
        if !producer.is_level {
            return draw(self, vertices);
        }
        let (bits, triangles) = (draw(self, vertices / 3), vertices as usize / 3);
        bits.chunks(bits.len() / triangles).flat_map(|each| each.repeat(3)).collect()
    }

    /// Floats are near 1. The bound on interpolation goes by the largest, and would hide the smallest.
    fn plain_bits(&mut self, shape: Shape, elements: u32) -> Vec<u64> {
        let Some(format) = shape.format() else {
            return self.draw_bits(shape, Domain::Any, elements);
        };
        let mut dice = self.dice.fork();
        let draw = |_| {
            let size = 0.5 + 1.5 * dice.bits() as f64 / u64::MAX as f64;
            encode_float(format, if dice.coin() { -size } else { size })
        };
        (0..elements * shape.count).map(draw).collect()
    }

    /// Some hardware has zeros and ones for free.
    pub(super) fn plain_constant(&mut self, shape: Shape) -> ValueId {
        let mut bits = self.plain_bits(shape, 1);
        if self.dice.chance(config::ZEROS_AND_ONES) {
            let one = shape.format().map_or(1, |format| encode_float(format, 1.0));
            bits.fill_with(|| self.dice.pick(&[0, one]));
        }
        self.constant(shape, &bits)
    }

    pub(super) fn plain_uniform(&mut self, shape: Shape) -> ValueId {
        let bits = self.plain_bits(shape, 1);
        self.uniform_input(shape, &bits)
    }

    /// Loads a new attribute, if this is the vertex stage and it can have one more of this type.
    pub(super) fn attribute(
        &mut self,
        shape: Shape,
        bits: &[u64],
        per_instance: bool,
    ) -> Option<ValueId> {
        let images = &self.support.features.images;
        let format = format_of(shape).filter(|&it| images.allows(it, ImageUse::VertexAttribute))?;
        let location = self.run.draw()?.vertices()?.attributes.len() as u32;
        if self.graphics_stage() != Some(assay_ir::PipelineStage::Vertex)
            || location >= config::MOST_ATTRIBUTES
        {
            return None;
        }
        let buffer =
            self.add_buffer(&format!("attribute{location}"), shape.scalar, pack_bits(shape, bits));
        let mut attribute = Attribute::new(location, buffer, format);
        (attribute.stride, attribute.per_instance) = (shape.stride() as u32, per_instance);
        self.run.draw_mut()?.vertices_mut()?.attributes.push(attribute);
        let (ty, place) =
            (self.ty(shape), Decoration::Number(spirv::Decoration::Location, location));
        let variable = self.interface_variable(StorageClass::Input, ty, None, vec![place]);
        Some(self.load(variable))
    }

    /// The vector of these scalars, or the one scalar.
    pub(super) fn assemble(&mut self, shape: Shape, parts: &[ValueId]) -> ValueId {
        match *parts {
            [scalar] => scalar,
            _ => self.op(Op::CompositeConstruct, shape, parts),
        }
    }

    /// The value itself if it has so many components, and else some of its components.
    pub(super) fn with_count(&mut self, value: ValueId, count: u32) -> ValueId {
        let from = self.shape_of(value);
        if from.count == count {
            return value;
        }
        let first = self.dice.within(0..=from.count - 1);
        let part = |at| {
            if from.count == 1 { value } else { self.extract(value, (first + at) % from.count) }
        };
        let parts = Vec::from_iter((0..count).map(part));
        self.assemble(Shape::vector(from.scalar, count), &parts)
    }

    /// An operation on two values of one shape. Of those on floats, some commute with interpolation
    /// and some do not.
    pub(super) fn combine(&mut self, first: ValueId, second: ValueId) -> ValueId {
        let shape = self.shape_of(first);
        if shape.class() == Class::Int {
            let other = if self.dice.coin() { self.total(&[second], shape, 1) } else { second };
            return self.mix(first, other);
        }
        let op = self.dice.weighted_where(config::FLOAT_OPS, |op| self.support.offers(op));
        match op.unwrap_or(Op::FAdd) {
            op @ (Op::FNegate | Op::GlslFAbs) => {
                let changed = self.float_op(op, &[first]);
                self.float_op(Op::FAdd, &[changed, second])
            }
            op @ Op::GlslFma => {
                let mut args = [first, second, self.plain_uniform(shape)];
                self.dice.shuffle(&mut args);
                self.float_op(op, &args)
            }
            op => self.float_op(op, &[first, second]),
        }
    }

    pub(super) fn float_op(&mut self, op: Op, args: &[ValueId]) -> ValueId {
        let (result, is_strict) =
            (self.op(op, self.shape_of(args[0]), args), self.dice.chance(config::STRICT));
        let decoration = self.swarm.floats.decoration(&mut self.dice, self.support, op, is_strict);
        self.module[result].decorations.extend(decoration);
        result
    }

    pub(super) fn float(&mut self, number: f32) -> ValueId {
        self.module.constant(ScalarType::F32, number.to_bits().into())
    }
}
