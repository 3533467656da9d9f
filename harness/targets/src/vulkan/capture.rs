//! What a driver shows of a pipeline: the texts of `VK_KHR_pipeline_executable_properties`, and the
//! serialised shader of `VK_KHR_pipeline_binary`. ash predates the second, so its calls are declared here.

use crate::worker::Capture;
use anyhow::Context;
use ash::{khr::pipeline_executable_properties, vk};
use assay_oracle::needs::vulkan::{Group, Member, Structure};
use std::{
    ffi::{CStr, c_void},
    mem, ptr,
};

const fn extension(name: &'static str, features: i32) -> Group {
    const ITS_FEATURE: &[Member] = &[Member { name: "", word: 0, mask: 1, offers: &[] }];
    let structure = Structure::Features(features);
    Group { core: None, extension: Some(name), structure, offers: &[], members: ITS_FEATURE }
}

static TEXTS: Group = extension("VK_KHR_pipeline_executable_properties", 1_000_269_000);
static BINARIES: [Group; 2] = [
    extension("VK_KHR_maintenance5", 1_000_470_000),
    extension("VK_KHR_pipeline_binary", 1_000_483_000),
];

const BINARY_CREATE_INFO: i32 = 1_000_483_001;
const BINARY_KEY: i32 = 1_000_483_003;
const BINARY_DATA_INFO: i32 = 1_000_483_006;
const BINARY_HANDLES_INFO: i32 = 1_000_483_009;
const CAPTURE_DATA: vk::PipelineCreateFlags2KHR = vk::PipelineCreateFlags2KHR::from_raw(1 << 31);

/// What a device can show, or what a pipeline keeps in order to show it.
#[derive(Clone, Copy, Default)]
pub(super) struct Kept {
    pub texts: bool,
    pub binary: bool,
}

impl Kept {
    /// A binary is of no use without the texts.
    pub fn offered(extensions: &[String]) -> Self {
        let has = |group: &Group| extensions.iter().any(|it| Some(&**it) == group.extension);
        Self { texts: has(&TEXTS), binary: has(&TEXTS) && BINARIES.iter().all(has) }
    }

    /// What a device must be opened with. Each extension requires its one feature.
    pub fn groups(self) -> impl Iterator<Item = &'static Group> {
        let binaries = BINARIES.iter().filter(move |_| self.binary);
        self.texts.then_some(&TEXTS).into_iter().chain(binaries)
    }

    /// A pipeline's flags with those that keep this, and the same in the wider type if that is needed.
    pub fn flags(
        self,
        mut flags: vk::PipelineCreateFlags,
    ) -> (vk::PipelineCreateFlags, Option<vk::PipelineCreateFlags2KHR>) {
        if self.texts {
            flags |= vk::PipelineCreateFlags::CAPTURE_INTERNAL_REPRESENTATIONS_KHR;
        }
        let wide = vk::PipelineCreateFlags2KHR::from_raw(flags.as_raw().into());
        (flags, self.binary.then_some(wide | CAPTURE_DATA))
    }
}

/// All of a capture but the binary.
///
/// # Safety
/// The pipeline is this device's, and has kept its texts.
pub(super) unsafe fn executables(
    instance: &ash::Instance,
    device: &ash::Device,
    pipeline: vk::Pipeline,
) -> anyhow::Result<Capture> {
    let functions = pipeline_executable_properties::Device::new(instance, device);
    let info = vk::PipelineInfoKHR::default().pipeline(pipeline);
    // SAFETY: as the caller promises.
    let executables = unsafe { functions.get_pipeline_executable_properties(&info) }?;
    let mut capture = Capture::default();
    for (index, executable) in (0..).zip(executables) {
        let info =
            vk::PipelineExecutableInfoKHR::default().pipeline(pipeline).executable_index(index);
        // SAFETY: the pipeline has this executable.
        capture.texts.extend(unsafe { texts(&functions, &info) }?);
        capture.subgroup_size = executable.subgroup_size;
    }
    Ok(capture)
}

/// # Safety
/// `info` names an executable of a pipeline that has kept its internal representations.
unsafe fn texts(
    functions: &pipeline_executable_properties::Device,
    info: &vk::PipelineExecutableInfoKHR,
) -> anyhow::Result<Vec<(String, String)>> {
    // SAFETY: with no room for the data, the driver gives only its sizes.
    let mut all = unsafe { functions.get_pipeline_executable_internal_representations(info) }?;
    let mut data: Vec<_> = all.iter().map(|each| vec![0u8; each.data_size]).collect();
    for (each, bytes) in all.iter_mut().zip(&mut data) {
        each.p_data = bytes.as_mut_ptr().cast();
    }
    let fill = functions.fp().get_pipeline_executable_internal_representations_khr;
    // SAFETY: each entry points to as many bytes as it says.
    unsafe { fill(functions.device(), info, &mut (all.len() as u32), all.as_mut_ptr()) }
        .result()?;
    let text = |(each, bytes): (&vk::PipelineExecutableInternalRepresentationKHR, Vec<u8>)| {
        let name = each.name_as_c_str().ok().filter(|_| each.is_text == vk::TRUE)?;
        let text = bytes.split(|&byte| byte == 0).next()?;
        Some((name.to_string_lossy().into_owned(), String::from_utf8_lossy(text).into_owned()))
    };
    Ok(all.iter().zip(data).filter_map(text).collect())
}

/// A Vulkan structure that is in no chain.
#[repr(C)]
struct Tagged<T> {
    kind: i32,
    next: *const c_void,
    body: T,
}

#[repr(C)]
struct Source {
    keys_and_data: *const c_void,
    pipeline: vk::Pipeline,
    create_info: *const c_void,
}

#[repr(C)]
struct Handles {
    count: u32,
    first: *mut u64,
}

#[repr(C)]
#[derive(Default)]
struct Key {
    size: u32,
    bytes: [u8; 32],
}

type Allocator = *const c_void;
type Create = unsafe extern "system" fn(
    vk::Device,
    &Tagged<Source>,
    Allocator,
    &mut Tagged<Handles>,
) -> vk::Result;
type GetData = unsafe extern "system" fn(
    vk::Device,
    &Tagged<u64>,
    &mut Tagged<Key>,
    &mut usize,
    *mut u8,
) -> vk::Result;
type Destroy = unsafe extern "system" fn(vk::Device, u64, Allocator);

fn tagged<T>(kind: i32, body: T) -> Tagged<T> {
    Tagged { kind, next: ptr::null(), body }
}

/// The data of a pipeline's binaries, one after another. A compute pipeline has one.
///
/// # Safety
/// The pipeline is this device's, and has kept its binary.
pub(super) unsafe fn binary(
    instance: &ash::Instance,
    device: vk::Device,
    pipeline: vk::Pipeline,
) -> anyhow::Result<Vec<u8>> {
    let find = |name: &CStr| {
        // SAFETY: the device is this instance's.
        unsafe { instance.get_device_proc_addr(device, name.as_ptr()) }
            .with_context(|| format!("the driver lacks {name:?}"))
    };
    type Any = unsafe extern "system" fn();
    // SAFETY: these are the types that the specification gives them.
    let (create, get_data, destroy) = unsafe {
        (
            mem::transmute::<Any, Create>(find(c"vkCreatePipelineBinariesKHR")?),
            mem::transmute::<Any, GetData>(find(c"vkGetPipelineBinaryDataKHR")?),
            mem::transmute::<Any, Destroy>(find(c"vkDestroyPipelineBinaryKHR")?),
        )
    };
    let source = Source { keys_and_data: ptr::null(), pipeline, create_info: ptr::null() };
    let source = tagged(BINARY_CREATE_INFO, source);
    let mut room = tagged(BINARY_HANDLES_INFO, Handles { count: 0, first: ptr::null_mut() });
    let mut data = Vec::new();
    // SAFETY: each call is made first for a length, and then with room for that much.
    unsafe {
        create(device, &source, ptr::null(), &mut room).result()?;
        let mut handles = vec![0; room.body.count as usize];
        room.body.first = handles.as_mut_ptr();
        create(device, &source, ptr::null(), &mut room).result()?;
        for handle in handles {
            let (info, mut key) =
                (tagged(BINARY_DATA_INFO, handle), tagged(BINARY_KEY, Key::default()));
            let (start, mut length) = (data.len(), 0);
            get_data(device, &info, &mut key, &mut length, ptr::null_mut()).result()?;
            data.resize(start + length, 0);
            get_data(device, &info, &mut key, &mut length, data[start..].as_mut_ptr()).result()?;
            destroy(device, handle, ptr::null());
        }
    }
    Ok(data)
}
