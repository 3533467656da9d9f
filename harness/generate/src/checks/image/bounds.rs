//! Accesses out of bounds, under the features that make them read zeros and drop writes.

use crate::{
    config::image as config, dice::Dice, expression::require, program::Generator, shape::Shape,
    swarm::Quirk, values::Domain,
};
use assay_ir::{Build, Class, Feature, Image, ImageDim, Length, Type};

impl Generator<'_> {
    /// Whether a check may leave its image. If so, the case requires the feature that allows it.
    pub(super) fn draws_robustness(&mut self, image: &Image) -> bool {
        let features: &[Feature] = match image.dim {
            ImageDim::Buffer => &[Feature::RobustBufferAccess2],
            _ => &[Feature::RobustImageAccess, Feature::RobustImageAccess2],
        };
        let feature = self.dice.pick_where(features, |feature| self.support.has(feature));
        let feature = feature.filter(|_| self.dice.chance(config::ROBUST));
        self.requires.extend(feature);
        feature.is_some()
    }

    /// Loads or stores in a storage buffer, some of which lie past its end.
    pub(in crate::checks) fn stray_buffer_check(&mut self) -> Option<String> {
        // A copy may make a variable pointer, which must stay inside its buffer.
        require(self.support.has(Feature::RobustBufferAccess2) && !self.swarm.is(Quirk::Copies))?;
        require(self.has_room_for_buffer())?;
        self.requires.insert(Feature::RobustBufferAccess2);
        let shape = self.swarm.shape(&mut self.dice, Class::Int);
        // Whole words, to which a device may round the range.
        let length = self.grid.invocations().next_multiple_of(4);
        let (element, stride) = (self.ty(shape), shape.stride());
        let array = Type::Array { element, length: Length::Runtime, stride: Some(stride as u32) };
        let array = self.module.types.intern(array);
        let block = self.wrap_in_block(array, 0);
        let (buffer, region) = self.own_buffer(block, length as usize * stride);
        let mut dice = self.dice.fork();
        let indices = Vec::from_iter((0..self.grid.invocations()).map(|own| {
            let past = length + dice.pick(&[0, 0, 1, 64, 1 << 20]);
            u64::from(if dice.chance(config::STRAY) { past } else { own })
        }));
        let index = self.lane_input(Shape::U32, &indices);
        let pointer = self.array_element(buffer, element, index);
        if self.dice.coin() {
            let value = self.load(pointer);
            self.output(value);
        } else {
            let value = self.draw_input(shape, Domain::Any);
            self.store(pointer, value);
            self.interface.written.push(region);
        }
        Some(format!("{shape} out of bounds"))
    }
}
