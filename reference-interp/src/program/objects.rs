//! What pointers point into: variables, bound ranges of buffers and kernel arguments.

use crate::{Memory, Stop, limits, memory::Address};
use assay_ir::{Descriptor, DescriptorKind, ImageBinding, spirv::StorageClass};
use std::{collections::BTreeMap, ops::Range};

/// Every variable starts at a multiple of this, the largest alignment of any type.
const ALIGNMENT: usize = 128;

#[derive(Clone, Copy, Debug)]
pub struct Object {
    pub home: ObjectStorage,
    pub base: usize,
    pub size: usize,
    pub class: StorageClass,
    pub writable: bool,
    /// Other objects may overlap it.
    pub aliased: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectStorage {
    /// What null and an unbound descriptor point to.
    Nowhere,
    Private,
    /// An index into the spaces: the buffers, then a kernel's globals, then workgroup memory.
    Shared(usize),
}

pub struct Objects {
    pub list: Vec<Object>,
    /// For each space, whether the program may write to it.
    pub written: Vec<bool>,
    /// For each buffer, whether it is bound as a storage image or a storage texel buffer.
    pub holds_texels: Vec<bool>,
    /// By object: the images and samplers.
    pub handles: BTreeMap<usize, ImageBinding>,
    /// The workgroup memory that starts as zeros.
    pub zeroed: Vec<Range<usize>>,
    /// What a kernel's globals start as.
    pub initial: Vec<Initial>,
    private_bytes: usize,
    global_bytes: usize,
    pub workgroup_bytes: usize,
}

pub struct Initial {
    pub variable: assay_ir::ValueId,
    pub base: usize,
    pub plan: std::sync::Arc<super::Plan>,
    pub value: super::Span,
}

impl Object {
    pub const NOWHERE: Self = Self {
        home: ObjectStorage::Nowhere,
        base: 0,
        size: 0,
        class: StorageClass::Generic,
        writable: false,
        aliased: true,
    };
}

impl Objects {
    pub fn new(memory: &Memory) -> Result<Self, Stop> {
        let mut objects = Self {
            list: vec![Object::NOWHERE],
            written: vec![false; memory.buffers.len()],
            holds_texels: vec![false; memory.buffers.len()],
            handles: BTreeMap::new(),
            zeroed: Vec::new(),
            initial: Vec::new(),
            private_bytes: 0,
            global_bytes: 0,
            workgroup_bytes: 0,
        };
        objects.written.extend([false, true]);
        for buffer in 0..memory.buffers.len() {
            objects.add(whole_buffer(memory, buffer, StorageClass::PhysicalStorageBuffer)?)?;
        }
        Ok(objects)
    }

    pub fn buffer_count(&self) -> usize {
        self.written.len() - 2
    }

    pub fn global_space(&self) -> usize {
        self.buffer_count()
    }

    pub fn workgroup_space(&self) -> usize {
        self.buffer_count() + 1
    }

    pub fn add(&mut self, object: Object) -> Result<Address, Stop> {
        if self.list.len() >= limits::OBJECTS {
            return Err(Stop::limit("variables and descriptors", limits::OBJECTS));
        }
        self.list.push(object);
        Ok(Address::start_of(self.list.len() - 1))
    }

    pub fn add_handle(
        &mut self,
        memory: &Memory,
        bound: ImageBinding,
        aliased: bool,
    ) -> Result<(), Stop> {
        if let Some(fault) = bound.fault() {
            return Err(Stop::BadRun(fault.into()));
        }
        let mut object = Object::NOWHERE;
        if let Some(image) = bound.image() {
            let whole = whole_buffer(memory, image.buffer, StorageClass::Image)?;
            let (size, total) = (image.bytes(), whole.size);
            if size > total {
                return Err(Stop::BadRun(format!(
                    "an image takes {size} bytes of a buffer of {total}"
                )));
            }
            object = Object { size, writable: bound.is_storage(), aliased, ..whole };
            self.holds_texels[image.buffer] |= object.writable;
            self.note_written(&object);
        }
        let address = self.add(object)?;
        self.handles.insert(address.object, bound);
        Ok(())
    }

    pub fn note_written(&mut self, object: &Object) {
        if let ObjectStorage::Shared(space) = object.home {
            self.written[space] |= object.writable;
        }
    }

    /// Room of its own for a variable of this class.
    pub fn reserve(&mut self, class: StorageClass, size: u64) -> Result<Object, Stop> {
        use StorageClass::*;
        let (global, workgroup) = (self.global_space(), self.workgroup_space());
        let (home, used) = match class {
            Function | Private | Input | Output => {
                (ObjectStorage::Private, &mut self.private_bytes)
            }
            Workgroup => (ObjectStorage::Shared(workgroup), &mut self.workgroup_bytes),
            CrossWorkgroup | UniformConstant => {
                (ObjectStorage::Shared(global), &mut self.global_bytes)
            }
            _ => return Err(Stop::Unsupported(format!("a variable of class {class:?}"))),
        };
        let base =
            used.next_multiple_of(if home == ObjectStorage::Private { 8 } else { ALIGNMENT });
        if size.saturating_add(base as u64) > limits::VARIABLE_BYTES {
            return Err(Stop::limit("bytes of variables", limits::VARIABLE_BYTES));
        }
        *used = base + size as usize;
        let writable = !matches!(class, Input | UniformConstant);
        Ok(Object { home, base, size: size as usize, class, writable, aliased: true })
    }
}

pub fn whole_buffer(memory: &Memory, buffer: usize, class: StorageClass) -> Result<Object, Stop> {
    let contents = memory.buffers.get(buffer);
    let size =
        contents.ok_or_else(|| Stop::BadRun(format!("there is no buffer {buffer}")))?.bytes().len();
    if size as u64 > limits::BUFFER_BYTES {
        return Err(Stop::limit("bytes in a buffer", limits::BUFFER_BYTES));
    }
    let writable = !matches!(class, StorageClass::PushConstant | StorageClass::UniformConstant);
    Ok(Object {
        home: ObjectStorage::Shared(buffer),
        base: 0,
        size,
        class,
        writable,
        aliased: true,
    })
}

pub fn bound_range(
    memory: &Memory,
    descriptor: &Descriptor,
    class: StorageClass,
) -> Result<Object, Stop> {
    let whole = whole_buffer(memory, descriptor.buffer, class)?;
    let total = whole.size as u64;
    let start = descriptor.offset.saturating_add(descriptor.dynamic_offset.unwrap_or(0).into());
    let size = descriptor.range.unwrap_or(total.saturating_sub(start));
    if start.saturating_add(size) > total {
        let Descriptor { set, binding, .. } = descriptor;
        return Err(Stop::BadRun(format!(
            "set {set}, binding {binding} takes {size} bytes from byte {start} of a buffer of {total}"
        )));
    }
    let writable = descriptor.kind == DescriptorKind::Storage;
    Ok(Object { base: start as usize, size: size as usize, writable, ..whole })
}
