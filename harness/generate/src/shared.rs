//! Workgroup memory and barriers.

use super::{
    config,
    dice::Dice,
    interface::{Extent, Place},
    program::Generator,
    shape::Shape,
};
use assay_ir::{
    Argument, Build, Decoration, Feature, Member, Op, ScalarType, TypeId, ValueId,
    spirv::{self, MemorySemantics, Scope, StorageClass},
};

impl Generator<'_> {
    /// Whether types in this class state their offsets and strides.
    pub fn has_layout(&self, class: StorageClass) -> bool {
        match class {
            StorageClass::Function | StorageClass::Private => false,
            StorageClass::Workgroup => self.swarm.explicit_layout,
            _ => self.support.is_vulkan(),
        }
    }

    pub fn shares(&self, scalar: ScalarType) -> bool {
        !self.swarm.explicit_layout || self.support.stores(scalar, StorageClass::Workgroup)
    }

    /// Takes bytes of workgroup memory that no other check uses, and gives their offset.
    pub fn claim_shared(&mut self, extent: Extent) -> Option<u32> {
        let start = self.interface.shared_bytes.next_multiple_of(extent.alignment.max(16));
        // Blocks that are not aliased leave holes in the aliased region, and so count twice.
        let room = self.support.features.limits.workgroup_memory_bytes as usize / 2;
        (start + extent.size <= room).then(|| {
            self.interface.shared_bytes = start + extent.size;
            start as u32
        })
    }

    /// A block with one member at this offset.
    pub fn wrap_in_block(&mut self, ty: TypeId, offset: u32) -> TypeId {
        self.module.block_type(vec![Member::new(ty, Some(offset))])
    }

    /// A block that overlays all others of its kind.
    pub fn aliased_block(&mut self, ty: TypeId, offset: u32) -> ValueId {
        let block = self.wrap_in_block(ty, offset);
        let variable = self.variable(StorageClass::Workgroup, block, None);
        self.module[variable].decorations.push(Decoration::Flag(spirv::Decoration::Aliased));
        variable
    }

    /// Workgroup memory for an array of `element`, if there is room.
    pub fn share(&mut self, extent: Extent, element: TypeId) -> Option<Place> {
        let (start, class) = (self.claim_shared(extent)?, StorageClass::Workgroup);
        let may_pass = !self.support.is_vulkan() && self.has_room_for_argument();
        let base = if may_pass && self.dice.chance(config::interface::LOCAL_ARGUMENT) {
            let ty = self.module.types.pointer(class, extent.ty);
            self.add_argument(ty, Argument::Local(extent.size as u64))
        } else if !self.swarm.explicit_layout {
            self.variable(class, extent.ty, None)
        } else if self.swarm.untyped_pointers && self.dice.coin() {
            let block = self.wrap_in_block(extent.ty, 0);
            self.variable(class, block, None)
        } else {
            self.aliased_block(extent.ty, start)
        };
        Some(Place { base, member: self.swarm.explicit_layout.then_some(0), element })
    }

    pub fn shared_array(&mut self, shape: Shape, length: u32) -> Option<Place> {
        let extent = self.extent(StorageClass::Workgroup, shape, &[length]);
        let element = self.ty(shape);
        self.shares(shape.scalar).then(|| self.share(extent, element)).flatten()
    }

    pub fn scope(&mut self, scope: Scope) -> ValueId {
        self.word(scope as u32)
    }

    /// The bit of memory semantics that stands for a storage class.
    pub fn class_semantics(&self, class: StorageClass) -> MemorySemantics {
        match class {
            StorageClass::Workgroup => MemorySemantics::WORKGROUP_MEMORY,
            StorageClass::CrossWorkgroup => MemorySemantics::CROSS_WORKGROUP_MEMORY,
            _ => MemorySemantics::UNIFORM_MEMORY,
        }
    }

    /// The semantics of a barrier that orders the accesses to this class.
    pub fn ordering(&mut self, class: StorageClass) -> ValueId {
        let order = if self.swarm.vulkan_memory_model {
            MemorySemantics::ACQUIRE_RELEASE
                | MemorySemantics::MAKE_AVAILABLE
                | MemorySemantics::MAKE_VISIBLE
        } else if !self.support.is_vulkan()
            && self.support.has(Feature::SequentiallyConsistentFences)
        {
            MemorySemantics::SEQUENTIALLY_CONSISTENT
        } else {
            MemorySemantics::ACQUIRE_RELEASE
        };
        self.word((order | self.class_semantics(class)).bits())
    }

    /// Has the workgroup wait, and orders its accesses to this class.
    pub fn barrier(&mut self, class: StorageClass) {
        self.barrier_of(Scope::Workgroup, class);
    }

    pub fn barrier_of(&mut self, scope: Scope, class: StorageClass) {
        let (semantics, group) = (self.ordering(class), self.scope(scope));
        let fenced = self.support.offers(Op::MemoryBarrier)
            && self.dice.chance(config::atomic::SPLIT_BARRIER);
        if fenced {
            self.effect(Op::MemoryBarrier, &[group, semantics], &[]);
        }
        // Fences on both sides of a barrier that only waits synchronise too (Vulkan, "Synchronizes-With").
        if fenced && self.support.is_vulkan() && self.dice.coin() {
            let none = self.word(0);
            self.effect(Op::ControlBarrier, &[group, group, none], &[]);
            self.effect(Op::MemoryBarrier, &[group, semantics], &[]);
        } else {
            self.effect(Op::ControlBarrier, &[group, group, semantics], &[]);
        }
    }
}
