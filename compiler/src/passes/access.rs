//! What an instruction does to memory, and whether two accesses can touch the same bytes.
//!
//! Addresses compare only where they have one root and the same computed indices. Any others in
//! one kind of memory may overlap.

use crate::{
    alu::Integer,
    backend::is_block,
    device::WIDEST,
    shapes::{Shapes, Stored},
};
use assay_ir::{
    Decorations, Def, Effect, Inst, Module,
    Op::*,
    Type, TypeId, ValueId,
    spirv::{Decoration, MemoryAccess, StorageClass},
};

/// How many accesses a pass keeps in mind.
pub const MOST_REMEMBERED: usize = 32;

/// How many instructions back a pointer is followed.
const DEPTH: u32 = 8;

/// If `i + c` and `i + d` are both in bounds and the constants are this small, neither has wrapped
/// in 32 bits without the other.
const SMALL_CONSTANT: u128 = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Root {
    Pointer(ValueId),
    /// Variables at one descriptor are views of one buffer.
    Descriptor {
        set: u32,
        binding: u32,
    },
}

#[derive(Clone, PartialEq, Eq)]
pub struct Address {
    root: Root,
    /// Each computed index with its stride.
    indices: Vec<(ValueId, u64)>,
    offset: i128,
}

/// Where a pointer to one component of a vector came from.
#[derive(Clone)]
pub struct Component {
    pub vector: Address,
    pub vector_type: TypeId,
    pub index: ValueId,
}

/// A plain load or store of a scalar or a vector.
#[derive(Clone)]
pub struct Access {
    pub address: Address,
    pub component: Option<Component>,
    /// What is stored, or the load itself.
    pub value: ValueId,
    pub ty: TypeId,
    pub bytes: i128,
    class: StorageClass,
}

pub enum Traffic {
    None,
    Load(Access),
    Store(Access),
    /// It may read or write anything, or order the accesses of other invocations.
    Unknown,
}

impl Access {
    /// How many bytes after this access another starts, if that is known.
    pub fn distance_to(&self, other: &Self) -> Option<i128> {
        let (from, to) = (&self.address, &other.address);
        (from.root == to.root && from.indices == to.indices).then(|| to.offset - from.offset)
    }

    pub fn may_overlap(&self, other: &Self) -> bool {
        use StorageClass::{Function, Generic, Output, Private, PushConstant, Workgroup};
        let classes = [self.class, other.class];
        let stands_apart =
            |class: &_| matches!(class, Function | Output | Private | PushConstant | Workgroup);
        match self.distance_to(other) {
            Some(distance) => -other.bytes < distance && distance < self.bytes,
            None => {
                self.class == other.class
                    || classes.contains(&Generic)
                    || !classes.iter().any(stands_apart)
            }
        }
    }

    pub fn covers(&self, other: &Self) -> bool {
        self.distance_to(other).is_some_and(|start| start >= 0 && start + other.bytes <= self.bytes)
    }
}

pub struct Addresses(Shapes);

impl Addresses {
    pub fn new(module: &Module) -> Self {
        Self(Shapes::new(module, WIDEST))
    }

    pub fn traffic(&self, module: &Module, value: ValueId) -> Traffic {
        let inst = match &module[value].def {
            Def::Inst(inst) => inst,
            Def::Call(..) => return Traffic::Unknown,
            _ => return Traffic::None,
        };
        let class = |pointer: ValueId| module.types.storage_class(module[pointer].ty);
        let known = match (inst.op, inst.op.row().effect) {
            (Load, _) if class(inst.args[0]) == Some(StorageClass::Input) => Some(Traffic::None),
            (Load, _) => self.access(module, inst, value).map(Traffic::Load),
            (Store, _) => self.access(module, inst, inst.args[1]).map(Traffic::Store),
            (_, Effect::Pure | Effect::Convergent) => Some(Traffic::None),
            (_, Effect::Reads | Effect::Writes) => None,
        };
        known.unwrap_or(Traffic::Unknown)
    }

    fn access(&self, module: &Module, inst: &Inst, value: ValueId) -> Option<Access> {
        let harmless =
            MemoryAccess::ALIGNED | MemoryAccess::NONTEMPORAL | MemoryAccess::NON_PRIVATE_POINTER;
        if inst.literals.first().is_some_and(|mask| mask & !harmless.bits() != 0) {
            return None;
        }
        let (scalar, count) = module.shape(value)?;
        let (address, component) = self.locate(module, inst.args[0], DEPTH)?;
        Some(Access {
            address,
            component,
            value,
            ty: module[value].ty,
            bytes: scalar.bytes() as i128 * i128::from(count),
            class: module.types.storage_class(module[inst.args[0]].ty)?,
        })
    }

    /// Gives nothing for volatile memory.
    fn locate(
        &self,
        module: &Module,
        pointer: ValueId,
        depth: u32,
    ) -> Option<(Address, Option<Component>)> {
        let decorations = &module[pointer].decorations;
        if decorations.has(Decoration::Volatile) {
            return None;
        }
        let is_pointer = |value: ValueId| module.types.storage_class(module[value].ty).is_some();
        let from_pointer =
            |inst: &&Inst| depth > 0 && inst.args.first().copied().is_some_and(is_pointer);
        if let Some(inst) = module[pointer].inst().filter(from_pointer) {
            let base = self.locate(module, inst.args[0], depth - 1)?.0;
            let derived = match inst.op {
                Bitcast | CopyObject | PtrCastToGeneric => Some((base, None)),
                _ => self.along_chain(module, inst, base),
            };
            if derived.is_some() {
                return derived;
            }
        }
        let root = match (
            decorations.number(Decoration::DescriptorSet),
            decorations.number(Decoration::Binding),
        ) {
            (Some(set), Some(binding)) => Root::Descriptor { set, binding },
            _ => Root::Pointer(pointer),
        };
        Some((Address { root, indices: Vec::new(), offset: 0 }, None))
    }

    /// Matrices, arrays of descriptors and steps over shared memory are left to the back end.
    fn along_chain(
        &self,
        module: &Module,
        chain: &Inst,
        mut address: Address,
    ) -> Option<(Address, Option<Component>)> {
        let (shapes, base) = (&self.0, module[chain.args[0]].ty);
        let mut ty = chain.type_operand.or(module.types.pointee(base))?;
        let path = match chain.op {
            AccessChain
            | InBoundsAccessChain
            | UntypedAccessChainKHR
            | UntypedInBoundsAccessChainKHR => &chain.args[1..],
            PtrAccessChain | InBoundsPtrAccessChain | UntypedPtrAccessChainKHR
                if module.types.storage_class(base) != Some(StorageClass::Workgroup) =>
            {
                let stride = module
                    .types
                    .pointer_stride(base)
                    .map_or_else(|| shapes.aligned_size(ty), u64::from);
                address.advance(module, chain.args[1], stride)?;
                &chain.args[2..]
            }
            _ => return None,
        };
        let mut component = None;
        for &index in path {
            match module.types[ty] {
                Type::Struct { .. } => {
                    let (start, member) =
                        shapes.member(module, ty, module.constant_bits(index)? as usize)?;
                    (address.offset, ty) = (address.offset + i128::from(start), member.ty);
                }
                Type::Array { element, .. } if !is_block(module, element) => {
                    address.advance(module, index, shapes.stride(ty, element))?;
                    ty = element;
                }
                Type::Vector { .. } => {
                    component = Some(Component { vector: address.clone(), vector_type: ty, index });
                    address.advance(
                        module,
                        index,
                        shapes.strides(module, Stored { ty, matrix: None })[1],
                    )?;
                }
                _ => return None,
            }
        }
        Some((address, component))
    }
}

impl Address {
    fn advance(&mut self, module: &Module, index: ValueId, stride: u64) -> Option<()> {
        let ty = Integer::new(module.shape(index)?.0, true);
        let constant = |value| Some(ty.read(module.constant_bits(value)?));
        let sum = module[index].inst().filter(|inst| inst.op == IAdd && ty.width.0 >= 32);
        let shifted = sum.and_then(|sum| {
            let small =
                |at: usize| constant(sum.args[at]).filter(|c| c.unsigned_abs() < SMALL_CONSTANT);
            (0..2).find_map(|at| Some((Some(sum.args[at]), small(1 - at)?)))
        });
        let (computed, count) =
            constant(index).map(|count| (None, count)).or(shifted).unwrap_or((Some(index), 0));
        self.indices.extend(computed.map(|index| (index, stride)));
        self.offset += i128::from(i64::try_from(count.checked_mul(stride.into())?).ok()?);
        Some(())
    }
}
