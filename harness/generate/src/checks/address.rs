//! Device addresses: where a shader gets one, the types that it keeps it in, and how it steps from it.

use crate::{
    config::address as config,
    dice::Dice,
    interface::{Extent, Role},
    program::Generator,
    shape::Shape,
};
use assay_ir::{
    Build, Decoration, DeviceAddress, Length, Op, Region, ScalarType, Type, TypeId, ValueId,
    spirv::{self, AddressingModel, StorageClass},
};

pub(super) const ADDRESSED: StorageClass = StorageClass::PhysicalStorageBuffer;
pub(super) const LONG: Shape = Shape::scalar(ScalarType::unsigned(64));
/// What the address of a buffer is a multiple of.
const BASE_ALIGNMENT: usize = 16;
pub(super) const WORDS: Shape = Shape::vector(ScalarType::U32, 2);

/// The type of an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spelling {
    Pointer,
    Long,
    Words,
}

/// How an element is reached from the address of the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// An index into a block's runtime array, as glslang writes it.
    Array,
    /// `OpPtrAccessChain`, as Slang does.
    Step,
    /// A sum of 64-bit integers, as DXC does.
    Long,
    /// A sum of words, with `OpIAddCarry`.
    Carry,
    /// Likewise, with the carry from a comparison.
    Comparison,
}

/// What one case does with its addresses. Some drivers crash on all but a few of these ways.
pub struct AddressStyle {
    spellings: Vec<Spelling>,
    routes: Vec<Route>,
    /// One type of pointer is cast straight to another, with no integer between.
    casts_pointers: bool,
    /// Pointers are kept in variables, passed to functions and chosen between.
    pub(super) moves_pointers: bool,
}

impl AddressStyle {
    pub fn draw(dice: &mut impl Dice) -> Self {
        let spellings = Vec::from_iter(config::SPELLINGS.iter().map(|&(it, _)| it));
        let routes = Vec::from_iter(config::ROUTES.iter().map(|&(it, _)| it));
        Self {
            spellings: dice.subset(&spellings, config::IN_STYLE),
            routes: dice.subset(&routes, config::IN_STYLE),
            casts_pointers: dice.chance(config::CASTS_POINTERS),
            moves_pointers: dice.chance(config::MOVES_POINTERS),
        }
    }
}

impl Generator<'_> {
    /// Random bytes that no descriptor leads to.
    pub(super) fn addressed_buffer(&mut self, length: usize) -> Region {
        self.module.addressing = AddressingModel::PhysicalStorageBuffer64;
        self.random_buffer(length.next_multiple_of(4))
    }

    pub(super) fn has_long_addresses(&self) -> bool {
        self.support.has_type(LONG.scalar) && self.support.offers(Op::ConvertPtrToU)
    }

    fn aims_at_casts(&self) -> bool {
        self.swarm.aimed_among(&[Op::ConvertPtrToU, Op::ConvertUToPtr]).is_some()
    }

    /// A type for an address, which may be the given type of pointer.
    pub(super) fn spelled(&mut self, spelling: Spelling, pointer: TypeId) -> TypeId {
        match spelling {
            Spelling::Pointer => pointer,
            Spelling::Long => self.ty(LONG),
            Spelling::Words => self.ty(WORDS),
        }
    }

    pub(super) fn spelling(&mut self) -> Spelling {
        let has_longs = self.has_long_addresses();
        let style = &self.swarm.addresses;
        let drawn = self.dice.weighted_where(config::SPELLINGS, |it| {
            style.spellings.contains(&it) && (it != Spelling::Long || has_longs)
        });
        drawn.unwrap_or(Spelling::Pointer)
    }

    /// Has the run write an address at a byte of a place.
    pub(super) fn plant(&mut self, place: Region, at: usize, target: Region, offset: usize) {
        let address =
            DeviceAddress::new(place.buffer, place.offset + at, target.buffer, offset as u64);
        self.bytes_of(address.place()).fill(0);
        self.run.bindings.addresses.push(address);
    }

    fn address_extent(&mut self, pointee: TypeId) -> Extent {
        let (spelling, pointer) = (self.spelling(), self.module.types.pointer(ADDRESSED, pointee));
        let size = DeviceAddress::BYTES;
        Extent { ty: self.spelled(spelling, pointer), size, alignment: size }
    }

    /// Loads the address of a buffer, which all invocations share.
    pub(super) fn common_address(&mut self, target: Region, pointee: TypeId) -> ValueId {
        let (extent, storage) =
            (self.address_extent(pointee), self.dice.pick(&self.swarm.uniform_storages));
        let slot = self.reserve_extent(self.role_for(storage, WORDS), extent, extent.ty);
        // The pointer that is loaded stays aligned for whatever it points to.
        let ahead = match self.dice.chance(config::AHEAD) {
            true => BASE_ALIGNMENT * self.dice.below(target.length / BASE_ALIGNMENT + 1),
            false => 0,
        };
        self.plant(slot.region, 0, target, ahead);
        let address = self.read(slot.place, &[]);
        if ahead == 0 {
            return address;
        }
        let bytes = match self.dice.coin() {
            true => self.word(ahead as u32),
            false => self.uniform_input(Shape::U32, &[ahead as u64]),
        };
        let route =
            self.route(|route| matches!(route, Route::Long | Route::Carry | Route::Comparison));
        self.displace(address, route, Op::ISub, bytes)
    }

    /// Loads an address for each invocation, at these offsets in a buffer.
    pub(super) fn lane_address(
        &mut self,
        target: Region,
        pointee: TypeId,
        offsets: &[usize],
    ) -> ValueId {
        let one = self.address_extent(pointee);
        let all = self.repeat_extent(one, offsets.len() as u32, true);
        let (slot, own) = (self.reserve_extent(Role::Inputs, all, one.ty), self.flat_index());
        for (lane, &offset) in offsets.iter().enumerate() {
            self.plant(slot.region, lane * one.size, target, offset);
        }
        self.read(slot.place, &[own])
    }

    /// The address of the invocation's own element of a buffer.
    pub(super) fn own_address(&mut self, target: Region, element: Extent) -> ValueId {
        if self.dice.chance(config::PER_LANE) {
            let lanes = 0..self.grid.invocations() as usize;
            let mut offsets = Vec::from_iter(lanes.map(|lane| lane * element.stride()));
            self.dice.fork().shuffle(&mut offsets);
            return self.lane_address(target, element.ty, &offsets);
        }
        let (first, own) = (self.common_address(target, element.ty), self.flat_index());
        self.element_at(first, element, own)
    }

    fn route(&mut self, keep: impl Fn(Route) -> bool) -> Route {
        let (support, has_longs) = (self.support, self.has_long_addresses());
        if self.aims_at_casts() {
            return Route::Long;
        }
        let is_offered = |route| match route {
            Route::Step => support.features.takes(assay_ir::Construct::Op(Op::PtrAccessChain)),
            Route::Long => has_longs,
            Route::Carry => support.offers(Op::IAddCarry) && support.offers(Op::ISubBorrow),
            Route::Array | Route::Comparison => true,
        };
        let routes = &self.swarm.addresses.routes;
        let drawn = (self.dice).weighted_where(config::ROUTES, |it| {
            keep(it) && routes.contains(&it) && is_offered(it)
        });
        drawn.unwrap_or(Route::Comparison)
    }

    /// A pointer to the element with this index, counted from an address of any type.
    pub(super) fn element_at(
        &mut self,
        first: ValueId,
        element: Extent,
        index: ValueId,
    ) -> ValueId {
        let stride = Some(element.stride() as u32);
        let pointer = match self.route(|_| true) {
            Route::Array => {
                let array = Type::Array { element: element.ty, length: Length::Runtime, stride };
                let array = self.module.types.intern(array);
                let (block, member) = (self.wrap_in_block(array, 0), self.word(0));
                let block = self.as_pointer(first, block);
                self.chain(block, &[member, index], element.ty)
            }
            Route::Step => {
                let ty = Type::Pointer { class: ADDRESSED, pointee: Some(element.ty), stride };
                let ty = self.module.types.intern(ty);
                let first = self.recast(first, ty);
                self.inst(ty, Op::PtrAccessChain, &[first, index], &[])
            }
            route => {
                let bytes = self.with_constant(Op::IMul, index, element.stride() as u64);
                let address = self.displace(first, route, Op::IAdd, bytes);
                self.as_pointer(address, element.ty)
            }
        };
        let strays = self.swarm.addresses.moves_pointers && self.dice.chance(config::DETOUR);
        let pointer = if strays { self.pass_on(pointer) } else { pointer };
        let alignment = 1 << (element.stride() | BASE_ALIGNMENT).trailing_zeros();
        self.interface.alignments.insert(pointer, alignment);
        pointer
    }

    /// Adds or subtracts a word of bytes, in integers.
    fn displace(&mut self, address: ValueId, route: Route, op: Op, bytes: ValueId) -> ValueId {
        if route == Route::Long {
            let operands = [self.as_long(address), self.resize(bytes, LONG)];
            return self.op(op, LONG, &operands);
        }
        let (words, word) = (self.ty(WORDS), self.ty(Shape::U32));
        let address = self.recast(address, words);
        let [low, high] = [0, 1].map(|index| self.extract(address, index));
        let [moved, carry] = if route == Route::Carry {
            let extended = if op == Op::IAdd { Op::IAddCarry } else { Op::ISubBorrow };
            let both = self.module.types.plain_struct(&[word; 2]);
            let both = self.inst(both, extended, &[low, bytes], &[]);
            [0, 1].map(|index| self.extract(both, index))
        } else {
            let moved = self.op(op, Shape::U32, &[low, bytes]);
            let lesser = if op == Op::IAdd { moved } else { low };
            let wrapped = self.op(Op::ULessThan, Shape::BOOL, &[lesser, bytes]);
            let arms = [wrapped, self.word(1), self.word(0)];
            [moved, self.op(Op::Select, Shape::U32, &arms)]
        };
        let high = self.op(op, Shape::U32, &[high, carry]);
        self.op(Op::CompositeConstruct, WORDS, &[moved, high])
    }

    /// The same pointer, after a variable or a function has had it.
    fn pass_on(&mut self, pointer: ValueId) -> ValueId {
        if self.dice.coin() {
            let variable = self.address_variable(pointer);
            return self.load(variable);
        }
        self.outline(&[pointer], |g, args| {
            g.module[args[0]].decorations.push(Decoration::Flag(spirv::Decoration::Aliased));
            Some(args[0])
        })
    }

    /// A new variable that holds this address.
    pub(super) fn address_variable(&mut self, address: ValueId) -> ValueId {
        let ty = self.module[address].ty;
        let variable = self.variable(StorageClass::Function, ty, None);
        if self.module.types.storage_class(ty).is_some() {
            let aliased = Decoration::Flag(spirv::Decoration::AliasedPointer);
            self.module[variable].decorations.push(aliased);
        }
        self.store(variable, address);
        variable
    }

    pub(super) fn as_pointer(&mut self, address: ValueId, pointee: TypeId) -> ValueId {
        let ty = self.module.types.pointer(ADDRESSED, pointee);
        self.recast(address, ty)
    }

    pub(super) fn as_long(&mut self, address: ValueId) -> ValueId {
        let ty = self.ty(LONG);
        self.recast(address, ty)
    }

    /// An address as another of the types that can hold one.
    pub(super) fn recast(&mut self, address: ValueId, to: TypeId) -> ValueId {
        let from = self.module[address].ty;
        let converts = self.aims_at_casts() || self.dice.coin();
        let op = match [from, to].map(|ty| self.module.types.shape(ty)) {
            _ if from == to => return address,
            [None, None] if !self.swarm.addresses.casts_pointers => {
                let spelling = self.spelling();
                let between = self.ty(if spelling == Spelling::Long { LONG } else { WORDS });
                let between = self.recast(address, between);
                return self.recast(between, to);
            }
            [None, Some((_, 1))] if converts => Op::ConvertPtrToU,
            [Some((_, 1)), None] if converts => Op::ConvertUToPtr,
            _ => Op::Bitcast,
        };
        self.inst(to, op, &[address], &[])
    }
}
