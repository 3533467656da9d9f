//! Roundabout ways for a value to reach its use unchanged.

use crate::{dice::Dice, program::Generator, shape::Shape, values::Domain};
use assay_ir::{Build, Def, Op, ValueId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detour {
    Variable,
    /// An element of a local array, at a loaded index.
    Array,
    Struct,
    /// The operation that uses it is in a function of its own.
    Call,
    /// A phi whose other input is never taken.
    Phi,
    /// A vector taken apart and put together again.
    Rebuild,
}

impl Detour {
    pub const ALL: &[Self] =
        &[Self::Variable, Self::Array, Self::Struct, Self::Call, Self::Phi, Self::Rebuild];
}

impl Generator<'_> {
    fn detour(&mut self) -> Option<Detour> {
        self.dice.chance(self.swarm.detour_odds).then(|| self.dice.pick(&self.swarm.detours))
    }

    pub(super) fn wants_outline(&mut self) -> bool {
        self.detour() == Some(Detour::Call)
    }

    pub fn maybe_detour(&mut self, value: ValueId) -> ValueId {
        let Some((scalar, count)) = self.module.shape(value) else { return value };
        let (shape, ty) = (Shape::vector(scalar, count), self.module[value].ty);
        match self.detour() {
            Some(Detour::Variable) => {
                let class = self.private_class();
                let variable = self.variable(class, ty, None);
                self.store(variable, value);
                self.load(variable)
            }
            Some(Detour::Array) => {
                let (length, class) = (self.dice.within(2..=6), self.private_class());
                let array = self.array(ty, length, None);
                let array = self.twin_of(array).unwrap_or(array);
                let variable = self.variable(class, array, None);
                let index = self.draw_input(Shape::U32, Domain::Below(length.into()));
                let element = self.chain(variable, &[index], ty);
                self.store(element, value);
                self.load(element)
            }
            Some(Detour::Struct) => {
                let other = self.swarm.any_shape(&mut self.dice);
                let mut members = [self.splat(other, 0), value];
                let place = self.dice.below(2);
                members.swap(place, 1);
                let types = members.map(|member| self.module[member].ty);
                let holder = self.module.types.plain_struct(&types);
                let mut whole = self.inst(holder, Op::CompositeConstruct, &members, &[]);
                if let Some(twin) =
                    self.twin_of(holder).filter(|_| self.support.offers(Op::CopyLogical))
                {
                    whole = self.inst(twin, Op::CopyLogical, &[whole], &[]);
                }
                self.inst(ty, Op::CompositeExtract, &[whole], &[place as u32])
            }
            Some(Detour::Phi) => {
                let always = self.draw_input(Shape::BOOL, Domain::Exactly(1));
                let never = self.placeholder(shape);
                self.either(always, never, |_| value)
            }
            Some(Detour::Rebuild) if count > 1 => self.rebuild(value, shape),
            _ => value,
        }
    }

    /// A value that nothing will read.
    fn placeholder(&mut self, shape: Shape) -> ValueId {
        let (ty, def) = (self.ty(shape), if self.dice.coin() { Def::Undef } else { Def::Null });
        self.module.add(ty, def)
    }

    pub fn rebuild(&mut self, vector: ValueId, shape: Shape) -> ValueId {
        let (ty, places): (_, Vec<u32>) = (self.ty(shape), (0..shape.count).collect());
        if shape.count > 4 {
            let unused = self.placeholder(shape);
            return self.inst(ty, Op::VectorShuffle, &[vector, unused], &places);
        }
        let parts: Vec<_> = places.iter().map(|&place| self.extract(vector, place)).collect();
        if !self.dice.coin() {
            return self.inst(ty, Op::CompositeConstruct, &parts, &[]);
        }
        let start = self.placeholder(shape);
        (places.into_iter().zip(parts)).fold(start, |built, (place, part)| {
            self.inst(ty, Op::CompositeInsert, &[part, built], &[place])
        })
    }
}
