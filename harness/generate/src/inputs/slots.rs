//! The buffers that a draw must make, and their sizes.

use super::{
    addresses::{self, Link},
    constants, images,
    interface::{Input, Role},
    subject::Subject,
};
use assay_ir::{
    FunctionId, ImageBinding, Length, Module, ScalarType, Type, TypeId, ValueId, layout::Layouts,
};
use assay_oracle::unsupported::unsupported;
use std::collections::BTreeSet;

/// The drawn buffers of one entry point may hold this much, which leaves its case file small
/// enough to read back.
pub(super) const MOST_BYTES: u64 = 8 << 20;
const MOST_DESCRIPTORS: u64 = 1024;
const RUNTIME_DESCRIPTORS: u64 = 4;
/// For an array whose length an operation on constants gives.
const UNKNOWN_LENGTH: u64 = 1024;
/// For what a kernel's pointer to an opaque type points to.
const OPAQUE_BYTES: u64 = 16;

pub(super) struct Slots<'a> {
    pub module: &'a Module,
    pub layouts: Layouts,
    pub list: Vec<Slot>,
    pub links: Vec<Link>,
    /// For each type, whether it holds integers and whether it holds floats.
    classes: Vec<[bool; 2]>,
}

/// One buffer, or an array of descriptors with a buffer for each.
pub(super) struct Slot {
    pub name: String,
    pub role: Role,
    /// Variables that share a binding share a buffer.
    pub views: Vec<Input>,
    /// The type that it is filled as.
    pub data: TypeId,
    pub count: u64,
    /// The bytes before its elements.
    pub head: u64,
    /// 0 if its size is fixed.
    pub stride: u64,
    least: u64,
    /// Its elements are then texels.
    pub image: Option<ImageBinding>,
}

impl<'a> Slots<'a> {
    pub fn new(subject: &Subject<'a>, functions: &BTreeSet<FunctionId>) -> anyhow::Result<Self> {
        let module: &Module = subject.module;
        let constants = constants::by_id(module);
        let specialized = |length: ValueId| {
            let found = constants.iter().find(|(_, constant)| constant.values.contains(&length));
            found.map_or(UNKNOWN_LENGTH, |(id, constant)| {
                *subject.run.stage().specializations.get(id).unwrap_or(&constant.default)
            })
        };
        let layouts = Layouts::new(module, specialized);
        let mut slots =
            Self { module, layouts, list: Vec::new(), links: Vec::new(), classes: classes(module) };
        let is_shared = |a: &Input, b: &Input| {
            a.role.binding().is_some() && a.role.binding() == b.role.binding()
        };
        for views in subject.missing.chunk_by(is_shared) {
            let count = |view: &Input| match view.role.count() {
                Length::Fixed(count) => count,
                Length::Specialized(length) => specialized(length),
                Length::Runtime => RUNTIME_DESCRIPTORS,
            };
            slots.add(views, views.iter().map(count).max().unwrap_or(1));
        }
        if slots
            .list
            .iter()
            .any(|slot| matches!(slot.role, Role::Handle { .. }) && slot.image.is_none())
        {
            return Err(unsupported("drawing an image of this type: write a case for it"));
        }
        if addresses::are_possible(module) {
            addresses::link(&mut slots, subject, functions);
        }
        if slots.bytes(&vec![1; slots.list.len()]) > MOST_BYTES
            || slots.list.iter().any(|slot| slot.count > MOST_DESCRIPTORS)
        {
            return Err(unsupported("drawing buffers of over 8 MiB: give them with --buffer"));
        }
        Ok(slots)
    }

    pub fn add(&mut self, views: &[Input], count: u64) {
        // Any bits will do for an integer, so the view that has floats says how to fill it.
        let rank = |view: &&Input| (self.measure(view).1 > 0, self.holds(view.data, true));
        let Some(input) = views.iter().rev().max_by_key(rank) else { return };
        let image = images::binding(self.module, views);
        let texel = image.map(|it| (0, it.image().map_or(0, |image| image.format.bytes() as u64)));
        let (head, stride) = texel.unwrap_or(self.measure(input));
        let least = views.iter().map(|view| self.measure(view).0).fold(1, u64::max);
        let (name, role, data, views) =
            (input.name.clone(), input.role, input.data, views.to_vec());
        self.list.push(Slot { name, role, views, data, count, head, stride, least, image });
    }

    /// The bytes before its elements, and those of each.
    fn measure(&self, input: &Input) -> (u64, u64) {
        let size = match self.module.types[input.data] {
            Type::Opaque(_) | Type::Void => OPAQUE_BYTES,
            _ => self.layouts.size(input.data),
        };
        match (input.role, self.runtime_stride(input.data)) {
            (Role::Pointer | Role::Local, _) => (0, size.max(1)),
            (_, Some(stride)) => (size, stride.max(1)),
            // A program may step from one such block to the next.
            (Role::Addressed, _) => (size.max(1), size.max(1)),
            (Role::Push, _) => (size.max(1).saturating_add(3) & !3, 0),
            _ => (size.max(1), 0),
        }
    }

    /// The stride of the runtime array that a block ends in.
    pub fn runtime_stride(&self, block: TypeId) -> Option<u64> {
        let Type::Struct { members, .. } = &self.module.types[block] else { return None };
        let last = members.last()?.ty;
        matches!(self.module.types[last], Type::Array { length: Length::Runtime, .. })
            .then(|| self.layouts.stride(last))
    }

    pub fn holds(&self, ty: TypeId, floats: bool) -> bool {
        self.classes[ty.index()][usize::from(floats)]
    }

    /// Of all the buffers, with so many elements in each.
    pub fn bytes(&self, lengths: &[u64]) -> u64 {
        let sizes = self.list.iter().zip(lengths);
        let sizes = sizes.map(|(slot, &length)| slot.size(length).saturating_mul(slot.count));
        sizes.fold(0, u64::saturating_add)
    }
}

impl Slot {
    pub fn has_buffers(&self) -> bool {
        self.role != Role::Local && self.image.is_none_or(|it| it.image().is_some())
    }

    /// The scalars that its texels are made of.
    pub fn texel_element(&self) -> Option<ScalarType> {
        Some(self.image?.image()?.format.element())
    }

    pub fn size(&self, length: u64) -> u64 {
        self.head.saturating_add(self.stride.saturating_mul(length)).max(self.least)
    }

    /// The elements that it needs to reach this far.
    pub fn length_for(&self, extent: u64) -> u64 {
        extent.saturating_sub(self.head).div_ceil(self.stride.max(1))
    }
}

fn classes(module: &Module) -> Vec<[bool; 2]> {
    let mut classes: Vec<[bool; 2]> = Vec::new();
    for (id, ty) in module.types.iter() {
        let class = match (ty, module.types.component(id)) {
            (_, Some(ScalarType::Float(_))) => [false, true],
            (_, Some(_)) => [true, false],
            (Type::Array { element, .. }, _) => classes[element.index()],
            (Type::Struct { members, .. }, _) => {
                [0, 1].map(|class| members.iter().any(|member| classes[member.ty.index()][class]))
            }
            _ => [false; 2],
        };
        classes.push(class);
    }
    classes
}
