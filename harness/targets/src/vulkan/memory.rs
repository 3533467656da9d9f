//! Buffers that both the host and the shader see.

use anyhow::Context;
use ash::vk;
use assay_ir::{Bindings, ImageUse};
use std::{ptr, slice};

/// Copies both ways, and uniform, storage, index and vertex buffers.
const USUAL: vk::BufferUsageFlags = vk::BufferUsageFlags::from_raw(0xf3);

/// What a run does with one of its buffers. A view's format must suit every kind of texel buffer
/// that is named here (VUID-VkBufferViewCreateInfo-format-08778 and 08779).
pub(super) fn usage(bindings: &Bindings, buffer: usize) -> vk::BufferUsageFlags {
    use vk::BufferUsageFlags as Usage;
    let views = bindings
        .images
        .iter()
        .filter(|it| it.bound.image().is_some_and(|image| image.buffer == buffer));
    let texels = views.map(|it| match ImageUse::of(&it.bound) {
        Some(ImageUse::UniformTexelBuffer) => Usage::UNIFORM_TEXEL_BUFFER,
        Some(ImageUse::StorageTexelBuffer) => Usage::STORAGE_TEXEL_BUFFER,
        _ => Usage::empty(),
    });
    let addressed = bindings.addresses.iter().filter(|it| it.buffer == buffer);
    texels
        .chain(addressed.map(|_| Usage::SHADER_DEVICE_ADDRESS))
        .fold(USUAL, |all, each| all | each)
}

pub(super) struct Buffer {
    device: ash::Device,
    buffer: vk::Buffer,
    memory: vk::DeviceMemory,
    mapped: *mut u8,
    capacity: usize,
    usage: vk::BufferUsageFlags,
    address: Option<u64>,
}

impl Buffer {
    /// An address needs a device that was opened with `bufferDeviceAddress`.
    pub fn new(
        device: &ash::Device,
        offered: &vk::PhysicalDeviceMemoryProperties,
        length: usize,
        usage: vk::BufferUsageFlags,
    ) -> anyhow::Result<Self> {
        let is_addressed = usage.contains(vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS);
        let capacity = length.max(1).next_multiple_of(4096);
        let mut new = Self {
            device: device.clone(),
            buffer: vk::Buffer::null(),
            memory: vk::DeviceMemory::null(),
            mapped: ptr::null_mut(),
            capacity,
            usage,
            address: None,
        };
        let mut flags = vk::MemoryAllocateFlagsInfo::default();
        if is_addressed {
            flags.flags = vk::MemoryAllocateFlags::DEVICE_ADDRESS;
        }
        let info = vk::BufferCreateInfo::default().size(capacity as u64).usage(usage);
        // SAFETY: each handle is this device's, and the memory is of a type that can be mapped.
        unsafe {
            new.buffer = device.create_buffer(&info, None)?;
            let needs = device.get_buffer_memory_requirements(new.buffer);
            let kind = memory_type(offered, needs.memory_type_bits)
                .context("the device has no memory that the host can see: use --compile-only")?;
            let info = vk::MemoryAllocateInfo::default()
                .allocation_size(needs.size)
                .memory_type_index(kind)
                .push_next(&mut flags);
            new.memory = (device.allocate_memory(&info, None)).with_context(|| {
                format!("the device has no room for a buffer of {length} bytes")
            })?;
            device.bind_buffer_memory(new.buffer, new.memory, 0)?;
            let info = vk::BufferDeviceAddressInfo::default().buffer(new.buffer);
            new.address = is_addressed.then(|| device.get_buffer_device_address(&info));
            new.mapped =
                device.map_memory(new.memory, 0, vk::WHOLE_SIZE, Default::default())?.cast();
        }
        Ok(new)
    }

    pub fn handle(&self) -> vk::Buffer {
        self.buffer
    }

    pub fn address(&self) -> Option<u64> {
        self.address
    }

    pub fn serves(&self, length: usize, usage: vk::BufferUsageFlags) -> bool {
        self.capacity >= length && self.usage == usage
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: this much is mapped, and no dispatch is under way while the slice lives.
        unsafe { slice::from_raw_parts_mut(self.mapped, self.capacity) }
    }
}

/// Reading uncached memory is very slow, so a cached type is preferred.
fn memory_type(offered: &vk::PhysicalDeviceMemoryProperties, allowed: u32) -> Option<u32> {
    use vk::MemoryPropertyFlags as Flags;
    let find = |wanted| {
        let mut types = (0..).zip(offered.memory_types_as_slice());
        types
            .find(|(index, each)| allowed >> index & 1 == 1 && each.property_flags.contains(wanted))
    };
    let coherent = Flags::HOST_VISIBLE | Flags::HOST_COHERENT;
    find(coherent | Flags::HOST_CACHED).or_else(|| find(coherent)).map(|(index, _)| index)
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: the queue is idle, and a null handle is ignored.
        unsafe {
            self.device.destroy_buffer(self.buffer, None);
            self.device.free_memory(self.memory, None);
        }
    }
}
