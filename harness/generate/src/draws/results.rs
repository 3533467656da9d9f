//! Where the fragment stage leaves a result: in an attachment of the check's own, or in a buffer.

use super::sources::format_of;
use crate::{
    config::draw as config, dice::Dice, interface::PREFILL, program::Generator, shape::Shape,
    values::Domain,
};
use assay_ir::{
    Build, Class, ColourAttachment, Decoration, Feature, ImageUse, Op, Region, ScalarType, ValueId,
    spirv::{self, StorageClass},
};

/// Every device has this many.
const ATTACHMENTS: usize = 4;

impl Generator<'_> {
    /// Makes the value an output of the current check, if there is room for it. Every fragment that
    /// is not discarded must come by here.
    pub(super) fn show(&mut self, value: ValueId) {
        let has_stores = self.support.has(Feature::FragmentStores);
        let attaches = !has_stores || self.attachments() == 0 || self.dice.chance(config::ATTACHED);
        if !(attaches && self.attach(value).is_some()) && has_stores {
            self.output(value);
        }
    }

    pub(super) fn ensure_an_attachment(&mut self) {
        if self.attachments() == 0 {
            let word = self.draw_lane(Shape::U32, Domain::Any);
            self.show(word);
            self.close_varying_check(Some("colour".to_owned()));
        }
    }

    fn attachments(&self) -> usize {
        self.run.attachments().count()
    }

    fn attach(&mut self, value: ValueId) -> Option<()> {
        let (shape, location) = (self.shape_of(value), self.attachments());
        // The bits of a double would not keep its bound.
        let wide = match (shape.scalar, shape.bits()) {
            (ScalarType::Float(_), 64) => return None,
            (ScalarType::Float(_), _) => shape.of(ScalarType::F32),
            (_, 64) => Shape::vector(ScalarType::U32, 2 * shape.count),
            _ => shape.of(ScalarType::Int { bits: 32, signed: shape.is_signed() }),
        };
        // Few devices draw to three channels.
        let texel = Shape::vector(wide.scalar, wide.count.next_power_of_two());
        let images = &self.support.features.images;
        let format = format_of(texel).filter(|&it| {
            location < ATTACHMENTS && images.allows(it, ImageUse::ColourAttachment)
        })?;
        let value = match (shape.class(), shape.bits()) {
            (_, 32) => value,
            (_, 64) => self.op(Op::Bitcast, wide, &[value]),
            (Class::Float, _) => self.op(Op::FConvert, wide, &[value]),
            _ => self.resize(value, wide),
        };
        let value = self.with_count(value, texel.count);
        let place = Decoration::Number(spirv::Decoration::Location, location as u32);
        let variable =
            self.interface_variable(StorageClass::Output, self.module[value].ty, None, vec![place]);
        self.store(variable, value);

        let length = self.run.draw()?.image(0, format).bytes();
        let buffer =
            self.add_buffer(&format!("colour{location}"), texel.scalar, vec![PREFILL; length]);
        let draw = self.run.draw_mut()?;
        draw.colours.push(ColourAttachment::new(location as u32, draw.image(buffer, format)));
        self.interface.written.push(Region { buffer, offset: 0, length });
        Some(())
    }
}
