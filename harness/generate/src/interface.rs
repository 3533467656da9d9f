//! The buffers of a case: where inputs come from and where outputs go.
//!
//! Each buffer is one struct with a member for every input or output, so that any access is one access
//! chain. The structs' types are known only when the program is complete.

use super::{
    config::interface as config,
    dice::Dice,
    draws,
    program::Generator,
    shape::Shape,
    support::Support,
    swarm::{Quirk, Swarm},
    values::{self, Domain},
};
use assay_ir::{
    Argument, Build, Class, Decoration, Def, Descriptor, DescriptorKind, Member, Op, ScalarType,
    TypeId, ValueId,
    spirv::{self, FunctionParameterAttribute, Scope, StorageClass},
};
use assay_oracle::case::{Buffer, Region};
use rand_xoshiro::rand_core::Rng;
use std::collections::BTreeMap;

/// What outputs hold before the run, so that a dropped store shows.
pub const PREFILL: u8 = 0xcd;

/// Where a value that all invocations share is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UniformStorage {
    Inputs,
    /// A uniform buffer, or a kernel's constant memory.
    Constants,
    PushConstants,
    /// A kernel's argument.
    Argument,
    /// A global variable with an initializer.
    Initialized,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Outputs,
    Inputs,
    Constants,
    PushConstants,
}

#[derive(Clone)]
pub struct Interface {
    /// The access chain that this program prefers.
    pub chain: Op,
    /// Invocations are passing data through the output buffer.
    pub exchanging: bool,
    /// The outputs of the check that is being written.
    pub written: Vec<Region>,
    pub shared_bytes: usize,
    /// In bytes, of the device addresses that point to elements of arrays.
    pub alignments: BTreeMap<ValueId, u32>,
    /// Of a draw: how many stages are still to be written.
    pub later_stages: usize,
    pub buffers: Vec<Buffer>,
    packs: Vec<StructBuffer>,
}

/// A buffer that is one struct.
#[derive(Clone)]
struct StructBuffer {
    role: Role,
    base: ValueId,
    buffer: usize,
    members: Vec<Member>,
    alignment: usize,
}

/// A variable or a member of one.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub base: ValueId,
    pub member: Option<u32>,
    /// What its arrays are made of.
    pub element: TypeId,
}

/// A member of a buffer.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub place: Place,
    pub region: Region,
}

/// A type with its size and alignment in a buffer.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub ty: TypeId,
    pub size: usize,
    pub alignment: usize,
}

impl Extent {
    pub fn stride(self) -> usize {
        self.size.next_multiple_of(self.alignment)
    }
}

impl UniformStorage {
    pub const ALL: [Self; 5] =
        [Self::Inputs, Self::Constants, Self::PushConstants, Self::Argument, Self::Initialized];

    pub fn exists(self, support: Support) -> bool {
        match self {
            Self::PushConstants => support.is_vulkan(),
            Self::Argument => !support.is_vulkan(),
            _ => true,
        }
    }
}

impl Interface {
    pub fn new(dice: &mut impl Dice, support: Support, swarm: &Swarm) -> Self {
        let chains =
            if support.is_vulkan() { config::SHADER_CHAINS } else { config::KERNEL_CHAINS };
        Self {
            chain: dice
                .weighted_where(chains, |op| {
                    support.offers(op) && (op == chains[0].0 || swarm.is(Quirk::OddChains))
                })
                .unwrap_or(Op::AccessChain),
            exchanging: false,
            written: Vec::new(),
            shared_bytes: 0,
            alignments: BTreeMap::new(),
            later_stages: 0,
            buffers: Vec::new(),
            packs: Vec::new(),
        }
    }

    fn used(&self, role: Role) -> usize {
        let pack = self.packs.iter().find(|pack| pack.role == role);
        pack.map_or(0, |pack| self.buffers[pack.buffer].bytes.len())
    }
}

/// The bytes of consecutive elements of this shape.
pub fn pack_bits(shape: Shape, bits: &[u64]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(bits.len() * shape.scalar.bytes());
    for (index, element) in bits.chunks(shape.count as usize).enumerate() {
        for component in element {
            bytes.extend(&component.to_le_bytes()[..shape.scalar.bytes()]);
        }
        bytes.resize((index + 1) * shape.stride(), 0);
    }
    bytes
}

impl Generator<'_> {
    fn role_class(&self, role: Role) -> StorageClass {
        match role {
            Role::Outputs | Role::Inputs => self.module.buffer_class(),
            Role::Constants if self.support.is_vulkan() => StorageClass::Uniform,
            Role::Constants => StorageClass::UniformConstant,
            Role::PushConstants => StorageClass::PushConstant,
        }
    }

    pub fn add_buffer(&mut self, name: &str, element: ScalarType, bytes: Vec<u8>) -> usize {
        self.interface.buffers.push(Buffer::new(name, element, bytes));
        self.interface.buffers.len() - 1
    }

    pub fn has_room_for_argument(&self) -> bool {
        self.run.bindings.arguments.len() < config::MOST_ARGUMENTS
    }

    /// Whether one more storage buffer leaves room for the inputs and outputs.
    pub fn has_room_for_buffer(&self) -> bool {
        let (limit, used) =
            (self.support.features.limits.storage_buffers, self.run.bindings.descriptors.len());
        used + 3 <= config::MOST_BUFFERS as usize
            && used + 3 * (1 + self.interface.later_stages) <= limit as usize
    }

    /// A storage buffer of random bytes that one check has to itself.
    pub fn own_buffer(&mut self, block: TypeId, length: usize) -> (ValueId, Region) {
        let region = self.random_buffer(length);
        (self.bind(region.buffer, StorageClass::StorageBuffer, block), region)
    }

    pub fn random_buffer(&mut self, length: usize) -> Region {
        let name = format!("buffer{}", self.interface.buffers.len());
        let buffer = self.add_buffer(&name, ScalarType::U32, vec![0; length]);
        let region = Region { buffer, offset: 0, length };
        self.scramble(region);
        region
    }

    pub fn bytes_of(&mut self, Region { buffer, offset, length }: Region) -> &mut [u8] {
        &mut self.interface.buffers[buffer].bytes[offset..][..length]
    }

    pub fn scramble(&mut self, region: Region) {
        self.dice.fork().fill_bytes(self.bytes_of(region));
    }

    pub fn add_argument(&mut self, ty: TypeId, argument: Argument) -> ValueId {
        let parameter = self.module.add(ty, Def::Parameter);
        self.module.functions[self.main].parameters.push(parameter);
        self.run.bindings.arguments.push(argument);
        self.mark_uniform(parameter);
        parameter
    }

    /// Hands a buffer to the module, and gives the pointer to it.
    pub fn bind(&mut self, buffer: usize, class: StorageClass, data: TypeId) -> ValueId {
        if !self.support.is_vulkan() {
            let ty = self.module.types.pointer(class, data);
            return self.add_argument(ty, Argument::Buffer(buffer));
        }
        let variable = self.variable(class, data, None);
        let bindings = &mut self.run.bindings;
        if class == StorageClass::PushConstant {
            bindings.push_constants = Some(buffer);
            return variable;
        }
        let mut descriptor = Descriptor::storage(bindings.descriptors.len() as u32, buffer);
        if class == StorageClass::Uniform {
            descriptor.kind = DescriptorKind::Uniform;
        }
        self.module[variable].decorations =
            Decoration::descriptor(descriptor.set, descriptor.binding);
        bindings.descriptors.push(descriptor);
        variable
    }

    fn pack(&mut self, role: Role) -> usize {
        if let Some(found) = self.interface.packs.iter().position(|pack| pack.role == role) {
            return found;
        }
        let name = match role {
            Role::Outputs => "outputs",
            Role::Inputs => "inputs",
            Role::Constants => "constants",
            Role::PushConstants => "pushed",
        };
        let stage = self.graphics_stage().map(|stage| draws::stage_name(stage) + "-");
        let buffer =
            self.add_buffer(&(stage.unwrap_or_default() + name), ScalarType::U32, Vec::new());
        let unknown = self.ty(Shape::U32);
        let base = self.bind(buffer, self.role_class(role), unknown);
        if role == Role::Inputs && self.graphics_stage().is_some() {
            // A stage that may not store must say so.
            self.module[base].decorations.push(Decoration::Flag(spirv::Decoration::NonWritable));
        } else if role == Role::Inputs && self.swarm.is(Quirk::Hints) {
            let attribute =
                |attribute| Decoration::Number(spirv::Decoration::FuncParamAttr, attribute as u32);
            let promises = match self.support.is_vulkan() {
                true => [spirv::Decoration::NonWritable, spirv::Decoration::Restrict]
                    .map(Decoration::Flag),
                false => [FunctionParameterAttribute::NoWrite, FunctionParameterAttribute::NoAlias]
                    .map(attribute),
            };
            let promise = promises[self.dice.below(promises.len())].clone();
            self.module[base].decorations.push(promise);
        }
        self.interface.packs.push(StructBuffer {
            role,
            base,
            buffer,
            members: Vec::new(),
            alignment: 4,
        });
        self.interface.packs.len() - 1
    }

    /// Arrays of these lengths, the outermost first, with the strides that the class needs.
    pub fn extent(&mut self, class: StorageClass, shape: Shape, lengths: &[u32]) -> Extent {
        let one = Extent { ty: self.ty(shape), size: shape.stride(), alignment: shape.stride() };
        let explicit = self.has_layout(class);
        lengths
            .iter()
            .rev()
            .fold(one, |element, &length| self.repeat_extent(element, length, explicit))
    }

    pub fn repeat_extent(&mut self, element: Extent, length: u32, explicit: bool) -> Extent {
        let ty = self.array(element.ty, length, explicit.then_some(element.stride()));
        Extent { ty, size: element.stride() * length as usize, ..element }
    }

    /// Adds a member to a buffer, filled with the pattern.
    pub fn reserve_extent(&mut self, role: Role, extent: Extent, element: TypeId) -> Slot {
        let index = self.pack(role);
        let pack = &mut self.interface.packs[index];
        let bytes = &mut self.interface.buffers[pack.buffer].bytes;
        let offset = bytes.len().next_multiple_of(extent.alignment);
        bytes.resize(offset + extent.size, PREFILL);
        pack.alignment = pack.alignment.max(extent.alignment);
        let mut decorations = Vec::new();
        if self.interface.exchanging && self.support.is_vulkan() && !self.swarm.vulkan_memory_model
        {
            decorations.push(Decoration::Flag(spirv::Decoration::Coherent));
        }
        let stated = self.support.is_vulkan().then_some(offset as u32);
        pack.members.push(Member { ty: extent.ty, offset: stated, decorations });
        Slot {
            place: Place { base: pack.base, member: Some(pack.members.len() as u32 - 1), element },
            region: Region { buffer: pack.buffer, offset, length: extent.size },
        }
    }

    pub fn reserve(&mut self, role: Role, shape: Shape, lengths: &[u32]) -> Slot {
        let (extent, element) =
            (self.extent(self.role_class(role), shape, lengths), self.ty(shape));
        self.reserve_extent(role, extent, element)
    }

    /// Room that belongs to the current check's outputs.
    pub fn reserve_output(&mut self, shape: Shape, lengths: &[u32]) -> Slot {
        let slot = self.reserve(Role::Outputs, shape, lengths);
        self.interface.written.push(slot.region);
        slot
    }

    pub fn fill(&mut self, slot: Slot, shape: Shape, bits: &[u64]) {
        let Region { buffer, offset, .. } = slot.region;
        let bytes = pack_bits(shape, bits);
        self.interface.buffers[buffer].bytes[offset..][..bytes.len()].copy_from_slice(&bytes);
    }

    /// An input array that holds these bits.
    pub fn table(&mut self, shape: Shape, bits: &[u64]) -> Place {
        let slot = self.reserve(Role::Inputs, shape, &[bits.len() as u32 / shape.count]);
        self.fill(slot, shape, bits);
        slot.place
    }

    /// A pointer to an element of a place.
    pub fn pointer(&mut self, place: Place, indices: &[ValueId]) -> ValueId {
        let member = place.member.map(|member| self.word(member));
        let path: Vec<_> = member.into_iter().chain(indices.iter().copied()).collect();
        self.chain(place.base, &path, place.element)
    }

    pub fn read(&mut self, place: Place, indices: &[ValueId]) -> ValueId {
        let pointer = self.pointer(place, indices);
        self.load(pointer)
    }

    pub fn write(&mut self, place: Place, indices: &[ValueId], value: ValueId) {
        let pointer = self.pointer(place, indices);
        self.store(pointer, value);
    }

    /// Loads a value of which each invocation has its own. `bits` holds them all, in order.
    pub fn lane_input(&mut self, shape: Shape, bits: &[u64]) -> ValueId {
        let (place, index) = (self.table(shape.stored(), bits), self.flat_index());
        let loaded = self.read(place, &[index]);
        self.as_loaded(shape, loaded)
    }

    /// Loads a value that all invocations share.
    pub fn uniform_input(&mut self, shape: Shape, bits: &[u64]) -> ValueId {
        let stored = shape.stored();
        let loaded = match self.dice.pick(&self.swarm.uniform_storages) {
            UniformStorage::Argument if self.has_room_for_argument() => {
                let name = format!("argument{}", self.run.bindings.arguments.len());
                let buffer = self.add_buffer(&name, stored.scalar, pack_bits(stored, bits));
                let ty = self.ty(stored);
                self.add_argument(ty, Argument::Value(buffer))
            }
            UniformStorage::Initialized
                if bits.iter().all(|&bits| self.support.takes_constant(stored.scalar, bits)) =>
            {
                let class = match self.support.is_vulkan() {
                    true => StorageClass::Private,
                    false => StorageClass::UniformConstant,
                };
                let (ty, initializer) = (self.ty(stored), self.constant(stored, bits));
                let variable = self.variable(class, ty, Some(initializer));
                self.load(variable)
            }
            storage => {
                let slot = self.reserve(self.role_for(storage, stored), stored, &[]);
                self.fill(slot, stored, bits);
                let loaded = self.read(slot.place, &[]);
                self.mark_uniform(loaded);
                loaded
            }
        };
        self.as_loaded(shape, loaded)
    }

    pub fn role_for(&self, storage: UniformStorage, shape: Shape) -> Role {
        let pushed = self.interface.used(Role::PushConstants).next_multiple_of(shape.stride());
        // They belong to the first stage of a draw that uses them.
        let is_taken = pushed == 0 && self.run.bindings.push_constants.is_some();
        let room =
            if is_taken { 0 } else { self.support.features.limits.push_constant_bytes as usize };
        let role = match storage {
            UniformStorage::Constants => Role::Constants,
            UniformStorage::PushConstants if pushed + shape.stride() <= room => Role::PushConstants,
            _ => Role::Inputs,
        };
        if self.support.stores(shape.scalar, self.role_class(role)) { role } else { Role::Inputs }
    }

    fn as_loaded(&mut self, shape: Shape, loaded: ValueId) -> ValueId {
        match shape.class() {
            Class::Bool => self.compare_with(Op::INotEqual, loaded, 0),
            _ => loaded,
        }
    }

    /// May say of a value that all invocations agree on it.
    fn mark_uniform(&mut self, value: ValueId) {
        if !(self.swarm.is(Quirk::UniformDecorations) && self.dice.coin()) {
            return;
        }
        let has_scopes = self.support.since(4) && self.graphics_stage().is_none();
        let (kind, decoration) = if has_scopes && self.dice.coin() {
            let scope = self.dice.pick(&[Scope::Subgroup, Scope::Workgroup]);
            let scope = if self.support.has_subgroups() { scope } else { Scope::Workgroup };
            let kind = spirv::Decoration::UniformId;
            (kind, Decoration::Id(kind, self.word(scope as u32)))
        } else {
            (spirv::Decoration::Uniform, Decoration::Flag(spirv::Decoration::Uniform))
        };
        if self.support.takes_decoration(kind) {
            self.module[value].decorations.push(decoration);
        }
    }

    /// Draws the bits of `elements` values, with NaNs and infinities only where they can be checked.
    pub fn draw_bits(&mut self, shape: Shape, domain: Domain, elements: u32) -> Vec<u64> {
        let mut dice = self.dice.fork();
        let finite = shape.format().filter(|&format| !self.swarm.floats.keeps_specials(format));
        let draw = |_| values::draw_finite(&mut dice, domain, shape.scalar, finite.is_some());
        (0..elements as usize * shape.components()).map(draw).collect()
    }

    pub fn draw_lane(&mut self, shape: Shape, domain: Domain) -> ValueId {
        let bits = self.draw_bits(shape, domain, self.grid.invocations());
        self.lane_input(shape, &bits)
    }

    pub fn draw_uniform(&mut self, shape: Shape, domain: Domain) -> ValueId {
        let bits = self.draw_bits(shape, domain, 1);
        self.uniform_input(shape, &bits)
    }

    pub fn draw_constant(&mut self, shape: Shape, domain: Domain) -> ValueId {
        let mut bits = self.draw_bits(shape, domain, 1);
        for bits in
            bits.iter_mut().filter(|bits| !self.support.takes_constant(shape.scalar, **bits))
        {
            *bits = 0;
        }
        self.constant(shape, &bits)
    }

    /// A constant, a uniform value or one for each invocation.
    pub fn draw_input(&mut self, shape: Shape, domain: Domain) -> ValueId {
        match self.dice.below(4) {
            0 | 1 => self.draw_lane(shape, domain),
            2 => self.draw_uniform(shape, domain),
            _ => self.draw_constant(shape, domain),
        }
    }

    /// Stores a value as an output of the current check.
    pub fn output(&mut self, value: ValueId) {
        let shape = self.shape_of(value);
        let slot = self.reserve_output(shape.stored(), &[self.grid.invocations()]);
        let stored = if shape.class() == Class::Bool {
            let (one, zero) = (self.splat(shape.stored(), 1), self.splat(shape.stored(), 0));
            self.op(Op::Select, shape.stored(), &[value, one, zero])
        } else {
            value
        };
        let index = self.flat_index();
        self.write(slot.place, &[index], stored);
    }

    /// Gives each buffer's variable its type.
    pub fn seal_interface(&mut self) {
        for pack in std::mem::take(&mut self.interface.packs) {
            let (data, class) = (self.module.block_type(pack.members), self.role_class(pack.role));
            self.module[pack.base].ty = self.module.types.pointer(class, data);
            if let Def::Variable { data: held, .. } = &mut self.module[pack.base].def {
                *held = Some(data);
            }
            let alignment = match pack.role {
                Role::PushConstants => 4,
                _ => pack.alignment.max(16),
            };
            let bytes = &mut self.interface.buffers[pack.buffer].bytes;
            bytes.resize(bytes.len().next_multiple_of(alignment), PREFILL);
        }
    }
}
