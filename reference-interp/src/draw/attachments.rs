//! The pixels of the attachments: the depth test, and what a fragment leaves in them (Vulkan,
//! "Fragment Operations" and "Fragment Output Interface").

use super::{chance::Chance, stage::Stage};
use crate::{
    Memory, Scalar,
    arith::texel::{Interval, is_packed, pack, widened_to_32},
    memory::{Contents, Writer},
    program::Key,
};
use assay_ir::{
    Compare, Draw, FloatFormat::F32, Image, ScalarType, TexelFormat, ValueId, spirv::BuiltIn,
};
use smallvec::SmallVec;
use std::cmp::Ordering;

/// The scalars of one pixel, attachment after attachment.
pub type Pixel = SmallVec<[Scalar; 8]>;

pub struct Attachments {
    colours: Vec<Colour>,
    depth: Option<Depth>,
}

/// The pixel that is being written: its index in the frame, and its fragment's id.
#[derive(Clone, Copy)]
pub struct Spot {
    pub pixel: usize,
    pub invocation: u32,
}

struct Plane {
    buffer: usize,
    contents: Contents,
    format: TexelFormat,
    ty: ScalarType,
    texel_bytes: usize,
    /// A component that has no output. As poison it would spoil the others in its word.
    missing: Scalar,
    writer: Writer,
}

struct Colour {
    plane: Plane,
    /// For each component, which output it is, and of which type.
    sources: [Option<(usize, ScalarType)>; 4],
    /// The last colour and how it is stored, since neighbours often have the same.
    last: Option<([Scalar; 4], SmallVec<[Scalar; 4]>)>,
}

struct Depth {
    plane: Plane,
    test: Compare,
    writes: bool,
}

impl Plane {
    fn take(image: &Image, memory: &mut Memory, writer: Writer) -> Self {
        let Image { buffer, format, .. } = *image;
        let contents = std::mem::take(&mut memory.buffers[buffer]);
        let missing = if is_packed(format) { Scalar::any(0) } else { Scalar::POISON };
        Self {
            buffer,
            contents,
            format,
            missing,
            ty: format.element(),
            texel_bytes: format.bytes(),
            writer,
        }
    }

    fn offsets(&self, pixel: usize) -> impl Iterator<Item = usize> + use<> {
        (pixel * self.texel_bytes..(pixel + 1) * self.texel_bytes).step_by(self.ty.bytes())
    }

    fn read(&self, offset: usize) -> Scalar {
        self.contents.read(offset, self.ty.bytes())
    }

    /// Takes as many of the `values` as a texel has.
    #[inline]
    fn write(&mut self, spot: Spot, chance: Chance, values: &mut impl Iterator<Item = Scalar>) {
        let writer = Writer { invocation: spot.invocation, ..self.writer };
        for (offset, mut value) in self.offsets(spot.pixel).zip(values) {
            if !chance.is_sure {
                value = chance.pick(value, self.read(offset), self.ty);
            }
            self.contents.write(offset, self.ty, value.caused_by(writer.instruction), writer);
        }
    }
}

impl Attachments {
    /// Takes them out of the memory. What no output of the fragment stage accounts for is put down
    /// to `position`.
    pub fn take(draw: &Draw, memory: &mut Memory, stage: Option<&Stage>, position: Writer) -> Self {
        let outputs = stage.map_or(&[][..], |stage| &stage.ports.outputs);
        let find = |key| outputs.iter().position(|pin| pin.key == key);
        let writer = |output: Option<usize>| match output {
            Some(index) => of_fragment(outputs[index].variable),
            None => position,
        };
        let colours = draw.colours.iter().map(|colour| {
            let found = [0, 1, 2, 3]
                .map(|component| find(Key::Located { location: colour.location, component }));
            Colour {
                plane: Plane::take(
                    &colour.image,
                    memory,
                    writer(found.into_iter().flatten().next()),
                ),
                sources: found.map(|index| index.map(|index| (index, outputs[index].ty))),
                last: None,
            }
        });
        let colours = colours.collect();
        let depth = draw.depth.map(|depth| Depth {
            plane: Plane::take(
                &depth.image,
                memory,
                writer(find(Key::BuiltIn(BuiltIn::FragDepth, 0))),
            ),
            test: depth.test,
            writes: depth.writes,
        });
        Self { colours, depth }
    }

    pub fn give_back(mut self, memory: &mut Memory) {
        for plane in self.planes_mut() {
            memory.buffers[plane.buffer] = std::mem::take(&mut plane.contents);
        }
    }

    /// Those that a fragment can change.
    fn written(&self) -> impl Iterator<Item = &Plane> {
        let depth = self.depth.iter().filter(|depth| depth.writes).map(|depth| &depth.plane);
        self.colours.iter().map(|colour| &colour.plane).chain(depth)
    }

    fn planes_mut(&mut self) -> impl Iterator<Item = &mut Plane> {
        let colours = self.colours.iter_mut().map(|colour| &mut colour.plane);
        colours.chain(self.depth.iter_mut().map(|depth| &mut depth.plane))
    }

    pub fn footprint(&self) -> usize {
        self.written().map(|plane| plane.contents.footprint()).sum()
    }

    pub fn has_depth(&self) -> bool {
        self.depth.is_some()
    }

    pub fn read(&self, pixel: usize) -> Pixel {
        self.written()
            .flat_map(|plane| plane.offsets(pixel).map(|offset| plane.read(offset)))
            .collect()
    }

    /// Puts back what was read, if the chance holds.
    pub fn restore(&mut self, spot: Spot, chance: Chance, values: &Pixel) {
        let mut values = values.iter().copied();
        self.planes_mut().for_each(|plane| plane.write(spot, chance, &mut values));
    }

    pub fn write_colours(&mut self, spot: Spot, chance: Chance, outputs: &[Scalar]) {
        for Colour { plane, sources, last } in &mut self.colours {
            let wanted = plane.format.component();
            let colour = sources.map(|source| match source {
                Some((index, ty)) => widened_to_32(outputs[index], ty, wanted),
                None => plane.missing,
            });
            last.take_if(|last| last.0 != colour);
            let (_, stored) = last.get_or_insert_with(|| (colour, pack(plane.format, &colour)));
            plane.write(spot, chance, &mut stored.iter().copied());
        }
    }

    /// A depth as the attachment holds it.
    pub fn encode_depth(&self, depth: Scalar) -> Scalar {
        self.depth.as_ref().map_or(depth, |it| pack(it.plane.format, &[depth])[0])
    }

    pub fn test_depth(&self, pixel: usize, encoded: Scalar) -> Chance {
        let Some(Depth { plane, test, .. }) = &self.depth else { return Chance::YES };
        let [own, stored] =
            [encoded, plane.read(pixel * plane.texel_bytes)].map(|it| depth_of(it, plane));
        let holds = test.passes(own.at.partial_cmp(&stored.at).unwrap_or(Ordering::Less));
        let orders = [
            (own.lo < stored.hi, Ordering::Less),
            (own.lo <= stored.hi && stored.lo <= own.hi, Ordering::Equal),
            (own.hi > stored.lo, Ordering::Greater),
        ];
        let is_sure =
            orders.into_iter().all(|(may_be, order)| !may_be || test.passes(order) == holds);
        Chance { holds, is_sure }
    }

    pub fn write_depth(&mut self, spot: Spot, chance: Chance, encoded: Scalar) {
        if let Some(Depth { plane, writes: true, .. }) = &mut self.depth
            && chance != Chance::NO
        {
            plane.write(spot, chance, &mut std::iter::once(encoded));
        }
    }
}

fn of_fragment(variable: ValueId) -> Writer {
    Writer { stage: assay_ir::PipelineStage::Fragment, ..Writer::new(variable, 0) }
}

/// Numbers that are in the order of the depths.
fn depth_of(stored: Scalar, plane: &Plane) -> Interval {
    let any = |at| Interval { lo: f64::NEG_INFINITY, hi: f64::INFINITY, at };
    if plane.ty == ScalarType::F32 {
        return Interval::of(stored, F32)
            .unwrap_or_else(|| any(crate::decode_float(F32, stored.bits())));
    }
    let largest = (1 << plane.format.channels()[0].bits) - 1;
    let (at, (least, greatest)) = ((stored.bits() & largest) as f64, stored.hull(plane.ty));
    match greatest <= largest {
        true => Interval { lo: least as f64, hi: greatest as f64, at },
        false if stored.is_exact() => Interval::point(at),
        false => any(at),
    }
}
