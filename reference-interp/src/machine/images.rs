//! Image instructions: finding the descriptor, and reading, writing and measuring its image.

use super::{Invocation, Machine, access::Place, execute::depending_on, sampling::Sample};
use crate::{
    DoubtKind, Robustness, Scalar, Stop,
    arith::texel::{decode, pack, unpack, whole_component},
    memory::Address,
    ordering::AccessKind,
    program::{ImageStep, ObjectStorage, Registers, Typed},
};
use assay_ir::{Image, ImageUse, Op, ScalarType, TexelFormat, spirv::ImageFormat};
use smallvec::SmallVec;

/// Red, green, blue and alpha.
pub type Texel = [Scalar; 4];
/// Coordinates, a slice and a level.
pub type TexelIndex = ([i64; 3], i64, u32);

/// The offsets that every device takes (`minTexelOffset`, `maxTexelGatherOffset` and their kin).
const SURE_OFFSETS: std::ops::RangeInclusive<i64> = -8..=7;

/// An image, and the object that its descriptor is.
#[derive(Clone, Copy)]
pub struct View {
    pub image: Image,
    object: usize,
}

impl View {
    /// A texel that is not there is just past the end.
    fn address(&self, at: [i64; 3], slice: i64, level: u32) -> Address {
        let start = self.image.texel_start(at, slice, level).unwrap_or_else(|| self.image.bytes());
        Address { object: self.object, offset: start as i64 }
    }
}

impl Machine<'_> {
    pub(super) fn image(
        &mut self,
        invocation: &mut Invocation,
        step: &ImageStep,
    ) -> Result<(), Stop> {
        let handle = self.decided(&invocation.registers[step.handle], DoubtKind::Index)?;
        let handle = Address::from_bits(handle);
        let view = self.view(handle.object)?;
        let results: SmallVec<[Scalar; 4]> = match step.op {
            Op::SampledImage => {
                let sampler = invocation.registers[step.second.span.start];
                let sampler = Address::from_bits(self.decided(&sampler, DoubtKind::Index)?);
                [Scalar::exact(Address { offset: sampler.object as i64, ..handle }.bits())][..]
                    .into()
            }
            Op::ImageQuerySize | Op::ImageQuerySizeLod | Op::ImageQueryLevels => {
                query(&invocation.registers, step, &view.image)
            }
            Op::ImageTexelPointer => {
                let address = self.addressed_texel(&invocation.registers, step, &view, 0)?;
                self.admit_atomics(step, &view.image)?;
                [Scalar::exact(address.bits())][..].into()
            }
            Op::ImageWrite => return self.write_texel(invocation, step, &view),
            _ if !is_read_as(step, view.image.format) => [Scalar::POISON; 4].into(),
            Op::ImageRead | Op::ImageFetch => self.fetch(invocation, step, &view)?.into(),
            _ => {
                let object =
                    if handle.offset == 0 { handle.object } else { handle.offset as usize };
                let sampler = self.program.objects.handles.get(&object).and_then(|it| it.sampler());
                let sampler =
                    *sampler.ok_or_else(|| self.undefined("no sampler is bound there"))?;
                Sample::new(self, invocation, step, view, sampler)?.take()?.into()
            }
        };
        for (register, value) in invocation.registers[step.to.span].iter_mut().zip(results) {
            *register = value.caused_by(self.here.0);
        }
        Ok(())
    }

    fn view(&self, object: usize) -> Result<View, Stop> {
        match self.program.objects.handles.get(&object).and_then(|bound| bound.image()) {
            Some(&image) => Ok(View { image, object }),
            None => Err(self.undefined("no image is bound there")),
        }
    }

    fn admit_atomics(&self, step: &ImageStep, image: &Image) -> Result<(), Stop> {
        if step.declared.format != image.format.spirv() {
            return Err(self.mismatch(image.format));
        }
        self.require_use(image.format, ImageUse::of_atomics(image))
    }

    pub(super) fn require_use(&self, format: TexelFormat, wanted: ImageUse) -> Result<(), Stop> {
        match self.settings.features.images.allows(format, wanted) {
            true => Ok(()),
            false => {
                Err(Stop::Unsupported(format!("{wanted} of {format}, which the target lacks")))
            }
        }
    }

    fn mismatch(&self, format: TexelFormat) -> Stop {
        self.undefined(format!("the image is of {format}, and is written as another format"))
    }

    /// The texel that integer coordinates name, after their offset.
    fn addressed_texel(
        &mut self,
        registers: &Registers,
        step: &ImageStep,
        view: &View,
        level: u32,
    ) -> Result<Address, Stop> {
        let (axes, count) = (view.image.dim.axes(), step.declared.coordinates(step.op) as usize);
        let (mut at, mut slice) = ([0; 3], 0);
        for (index, value) in registers[step.second.span].iter().take(count).enumerate() {
            let number = integer(self.decided(value, DoubtKind::Index)?, step.second.ty);
            *if index < axes { &mut at[index] } else { &mut slice } = number;
        }
        for (side, offset) in at.iter_mut().zip(&registers[step.offsets.span]) {
            *side = side.saturating_add(integer(offset.bits(), step.offsets.ty));
        }
        Ok(view.address(at, slice, level))
    }

    fn fetch(
        &mut self,
        invocation: &mut Invocation,
        step: &ImageStep,
        view: &View,
    ) -> Result<Texel, Stop> {
        let format = view.image.format;
        let level = match invocation.registers[step.lod.span].first() {
            Some(level) => integer(self.decided(level, DoubtKind::Index)?, step.lod.ty),
            None => 0,
        };
        let level = u32::try_from(level).ok().filter(|&level| level < view.image.levels);
        let address =
            self.addressed_texel(&invocation.registers, step, view, level.unwrap_or(u32::MAX))?;
        if let Err(open) = offsets(&invocation.registers, step.offsets) {
            return Ok([open.unbounded_like(0); 4]);
        }
        if let Some(place) = self.locate_texel(address, format, AccessKind::Read)? {
            return self.read_texel(invocation, step, format, place);
        }
        let is_strict = self.robustness(view.object) == Robustness::Second;
        if !self.reads_zero(address, format.bytes() as u64) || level.is_none() && !is_strict {
            return Ok([Scalar::any(0); 4]);
        }
        let mut texel = decode(format, |_, _| Scalar::exact(0));
        // With a level that is not there, the texts differ on alpha.
        if level.is_none() || !is_strict && format.channels().len() < 4 {
            let [zero, one] = [false, true].map(|is_one| whole_component(step.component, is_one));
            texel[3] = texel[3].join(zero, step.component).join(one, step.component);
        }
        Ok(texel)
    }

    /// One that the image has.
    pub(super) fn texel_at(
        &mut self,
        invocation: &mut Invocation,
        step: &ImageStep,
        view: &View,
        (at, slice, level): TexelIndex,
    ) -> Result<Texel, Stop> {
        let format = view.image.format;
        match self.locate_texel(view.address(at, slice, level), format, AccessKind::Read)? {
            Some(place) => self.read_texel(invocation, step, format, place),
            None => Err(Stop::Internal("a sample left its image".into())),
        }
    }

    fn locate_texel(
        &mut self,
        address: Address,
        format: TexelFormat,
        kind: AccessKind,
    ) -> Result<Option<Place>, Stop> {
        self.spend(2)?;
        self.locate(Scalar::exact(address.bits()), format.bytes() as u64, 0, kind)
    }

    fn read_texel(
        &mut self,
        invocation: &mut Invocation,
        step: &ImageStep,
        format: TexelFormat,
        place: Place,
    ) -> Result<Texel, Stop> {
        let size = format.element().bytes();
        let mut elements = [Scalar::POISON; 4];
        for (element, offset) in elements.iter_mut().zip((0..format.bytes()).step_by(size)) {
            *element =
                self.read(invocation, place.at(offset as u64), size, step.memory_operands)?;
        }
        Ok(unpack(format, |index| elements[index]))
    }

    fn write_texel(
        &mut self,
        invocation: &mut Invocation,
        step: &ImageStep,
        view: &View,
    ) -> Result<(), Stop> {
        let (format, given) = (view.image.format, &invocation.registers[step.third.span]);
        if !is_read_as(step, format) || given.len() < format.channels().len() {
            return Err(self.mismatch(format));
        }
        let elements = pack(format, given);
        let address = self.addressed_texel(&invocation.registers, step, view, 0)?;
        let Some(place) = self.locate_texel(address, format, AccessKind::Write)? else {
            return Ok(());
        };
        if let ObjectStorage::Shared(space) = place.home {
            self.tracer.written_texel = Some((space, place.offset));
        }
        let ty = format.element();
        for (element, offset) in elements.into_iter().zip((0..).step_by(ty.bytes())) {
            let element = element.caused_by(self.here.0);
            self.write(invocation, place.at(offset), ty, element, step.memory_operands)?;
        }
        Ok(())
    }
}

/// Vulkan, "Instruction/Format/Sampler/Image View Validation".
fn is_read_as(step: &ImageStep, format: TexelFormat) -> bool {
    step.component == format.component()
        && [ImageFormat::Unknown, format.spirv()].contains(&step.declared.format)
}

/// Coordinates and offsets are signed, whatever their type says.
pub fn integer(bits: u64, ty: ScalarType) -> i64 {
    (bits << (64 - ty.bits())) as i64 >> (64 - ty.bits())
}

/// The error is an offset that is not exact, or that some device would not take.
pub fn offsets(registers: &Registers, given: Typed) -> Result<SmallVec<[i64; 8]>, Scalar> {
    let number = |&offset: &Scalar| {
        Some(integer(offset.bits(), given.ty))
            .filter(|number| offset.is_exact() && SURE_OFFSETS.contains(number))
            .ok_or(offset)
    };
    registers[given.span].iter().map(number).collect()
}

fn query(registers: &Registers, step: &ImageStep, image: &Image) -> SmallVec<[Scalar; 4]> {
    let number = |number: u32| Scalar::exact(u64::from(number) & step.to.ty.mask());
    if step.op == Op::ImageQueryLevels {
        return [number(image.levels)][..].into();
    }
    let level = registers[step.second.span].first().copied().unwrap_or(Scalar::exact(0));
    let found = u32::try_from(level.bits()).ok().filter(|&level| level < image.levels);
    let sides = image.size_at(found.unwrap_or(0)).into_iter().take(image.dim.axes());
    let measured = |side| match found {
        None if level.is_exact() => Scalar::POISON,
        _ => depending_on(number(side), level),
    };
    sides.chain(image.layers).map(measured).collect()
}
