//! Copies of one aggregate in several kinds of memory, written and read in parts.

use super::tree::{PathStep, Tree};
use crate::{
    config::layout as config,
    dice::Dice,
    expression::require,
    interface::{Place, Role},
    program::Generator,
    values::Domain,
};
use assay_ir::{Build, Def, Op, ValueId, spirv::StorageClass};

/// An aggregate that only this invocation uses.
#[derive(Clone, Copy)]
struct Object {
    place: Place,
    /// Its index and the length of the array that it is in, where invocations share the memory.
    element: Option<(ValueId, u32)>,
    explicit: bool,
}

impl Generator<'_> {
    /// `is_addressed` puts the first copy behind a device address.
    pub(super) fn aggregate_check(&mut self, is_addressed: bool) -> Option<String> {
        let tree = self.draw_tree(config::MOST_LEAVES);
        require(self.lay_out(&tree, self.support.is_vulkan()).size <= config::MOST_BYTES)?;
        let source = self.buffer_object(&tree, Role::Inputs);
        let mut objects = Vec::new();
        for _ in 0..self.dice.within(1..=2) {
            let object = match is_addressed && objects.is_empty() {
                true => self.addressed_object(&tree),
                false => self.draw_object(&tree),
            };
            if !self.initialize(object) {
                let from = objects.last().copied().filter(|_| self.dice.coin()).unwrap_or(source);
                self.copy(&tree, &tree, &[], from, object);
            }
            objects.push(object);
        }
        for _ in 0..self.dice.within(config::WRITES) {
            self.dice.shuffle(&mut objects);
            match self.dice.below(4) {
                0 => {
                    let (path, part) = tree.draw_path(&mut self.dice, false);
                    self.copy(
                        &tree,
                        &part,
                        &path,
                        objects.get(1).copied().unwrap_or(source),
                        objects[0],
                    );
                }
                1 => self.insert(&tree, objects[0]),
                _ => self.overwrite(&tree, objects[0]),
            }
        }
        for &object in objects.iter().chain(&objects) {
            let (path, part) = tree.draw_path(&mut self.dice, true);
            let pointer = self.part_pointer(&tree, object, &path, &part);
            let value = self.load(pointer);
            self.output(value);
        }
        Some("aggregate".to_owned())
    }

    fn buffer_object(&mut self, tree: &Tree, role: Role) -> Object {
        let (explicit, length) = (self.support.is_vulkan(), self.grid.invocations());
        let one = self.lay_out(tree, explicit);
        let all = self.repeat_extent(one, length, explicit);
        let slot = self.reserve_extent(role, all, one.ty);
        match role {
            Role::Outputs => self.interface.written.push(slot.region),
            _ => self.scramble(slot.region),
        }
        Object { place: slot.place, element: Some((self.flat_index(), length)), explicit }
    }

    fn addressed_object(&mut self, tree: &Tree) -> Object {
        let (one, length) = (self.lay_out(tree, true), self.grid.invocations());
        let all = self.repeat_extent(one, length, true);
        let (region, block) = (self.addressed_buffer(all.size), self.wrap_in_block(all.ty, 0));
        self.interface.written.push(region);
        let address = self.common_address(region, block);
        let place =
            Place { base: self.as_pointer(address, block), member: Some(0), element: one.ty };
        Object { place, element: Some((self.flat_index(), length)), explicit: true }
    }

    fn shared_object(&mut self, tree: &Tree) -> Option<Object> {
        require(!tree.any_leaf(&|shape| !self.shares(shape.scalar)))?;
        let (explicit, length) = (self.swarm.explicit_layout, self.grid.workgroup());
        let one = self.lay_out(tree, explicit);
        let all = self.repeat_extent(one, length, explicit);
        let place = self.share(all, one.ty)?;
        Some(Object { place, element: Some((self.local_index(), length)), explicit })
    }

    fn draw_object(&mut self, tree: &Tree) -> Object {
        let elsewhere = match self.dice.below(6) {
            _ if self.graphics_stage().is_some() => None,
            0..3 => None,
            3 | 4 => self.shared_object(tree),
            _ => Some(self.buffer_object(tree, Role::Outputs)),
        };
        elsewhere.unwrap_or_else(|| {
            let (element, class) = (self.lay_out(tree, false).ty, self.private_class());
            let base = self.variable(class, element, None);
            Object { place: Place { base, member: None, element }, element: None, explicit: false }
        })
    }

    /// May give a private variable a null initializer, and says whether it did.
    fn initialize(&mut self, object: Object) -> bool {
        let Place { base, element, .. } = object.place;
        let does = object.element.is_none() && self.dice.chance(config::NULL_PART);
        if does {
            let initializer = Some(self.module.add(element, Def::Null));
            self.module[base].def = Def::Variable { data: Some(element), initializer };
        }
        does
    }

    /// A pointer to the `part` of an object that `path` leads to.
    fn part_pointer(
        &mut self,
        tree: &Tree,
        object: Object,
        path: &[PathStep],
        part: &Tree,
    ) -> ValueId {
        let (mut indices, ty) = (self.indices(path), self.lay_out(part, object.explicit).ty);
        // A variable pointer may not point to a matrix, or to what holds one.
        let roundabout =
            !tree.any_leaf(&|shape| shape.is_matrix()) && self.dice.chance(config::ROUNDABOUT);
        let Some((index, length)) = object.element else {
            let base =
                if roundabout { self.disguise(object.place.base) } else { object.place.base };
            return self.chain(base, &indices, ty);
        };
        if roundabout && self.has_pointer_arithmetic(self.class_of(object.place.base)) {
            let one = self.lay_out(tree, object.explicit);
            let element = self.step_to(object.place, one.stride(), index, length);
            let element = self.disguise(element);
            return self.chain(element, &indices, ty);
        }
        indices.insert(0, index);
        self.pointer(Place { element: ty, ..object.place }, &indices)
    }

    fn copy(&mut self, tree: &Tree, part: &Tree, path: &[PathStep], from: Object, to: Object) {
        let [source, target] = [from, to].map(|object| self.part_pointer(tree, object, path, part));
        let [given, wanted] =
            [source, target].map(|pointer| self.module.types.pointee(self.module[pointer].ty));
        if given == wanted && self.support.offers(Op::CopyMemory) && self.dice.coin() {
            self.copy_memory(target, source);
            return;
        }
        let value = self.load(source);
        let value = self.relay(value, part, from.explicit, to.explicit);
        self.store(target, value);
    }

    fn overwrite(&mut self, tree: &Tree, object: Object) {
        let (path, part) = tree.draw_path(&mut self.dice, true);
        let Tree::Leaf(shape) = part else { return };
        let value = self.draw_input(shape, Domain::Any);
        let pointer = self.part_pointer(tree, object, &path, &part);
        self.store(pointer, value);
    }

    /// Loads the whole, replaces a part, perhaps passes it through a function, and stores it.
    fn insert(&mut self, tree: &Tree, object: Object) {
        let (path, Tree::Leaf(shape)) = tree.draw_path(&mut self.dice, true) else { return };
        let literals = self.literal_indices(&path);
        let pointer = self.part_pointer(tree, object, &[], tree);
        let args = [self.draw_input(shape, Domain::Any), self.load(pointer)];
        let insert = |g: &mut Self, args: &[ValueId]| {
            g.inst(object.place.element, Op::CompositeInsert, args, &literals)
        };
        let whole = match self.dice.chance(config::ROUNDABOUT) {
            true => self.outline(&args, |g, args| Some(insert(g, args))),
            false => insert(self, &args),
        };
        let is_local = self.class_of(pointer) == StorageClass::Function && object.element.is_none();
        if is_local && pointer == object.place.base && self.dice.coin() {
            self.outline(&[pointer, whole], |g, args| {
                g.store(args[0], args[1]);
                None
            });
        } else {
            self.store(pointer, whole);
        }
    }
}
