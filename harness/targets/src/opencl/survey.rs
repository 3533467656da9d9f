//! What an OpenCL device says of itself.

use crate::{overrides, worker::os};
use anyhow::{Context, ensure};
use assay_ir::{Environment, Feature, Features, Subgroups, Version, spirv::Capability};
use assay_oracle::needs::{
    offer,
    opencl::{self, Answer, query},
};
use opencl3::device::Device;
use std::ffi::{CStr, c_char, c_void};

/// The sizes that are worth requiring: PoCL lists every number.
const REQUIRABLE: [u32; 6] = [2, 4, 8, 16, 32, 64];

pub(super) struct Survey {
    pub device: Device,
    pub name: String,
    pub version: String,
    /// The version of OpenCL.
    pub api: (u32, u32),
    /// The newest SPIR-V that it takes.
    pub spirv: Option<Version>,
    extensions: String,
}

impl Survey {
    pub fn take(device: Device, platform: &str) -> anyhow::Result<Self> {
        let api = device.version()?;
        let languages = device.il_version().unwrap_or_default();
        let spirv = (0..=Version::LATEST.minor)
            .map(Version::v1)
            .rfind(|version| languages.contains(&format!("SPIR-V_{version}")));
        let digit = |index: usize| api.chars().nth("OpenCL ".len() + index)?.to_digit(10);
        Ok(Self {
            name: device.name()?.trim().to_owned(),
            version: format!("{platform} {}", device.driver_version()?.trim()),
            api: digit(0).zip(digit(2)).with_context(|| format!("{api:?} is no OpenCL version"))?,
            spirv,
            extensions: device.extensions()?,
            device,
        })
    }

    pub fn title(&self) -> String {
        format!("{}, {}", self.name, self.version)
    }

    fn has(&self, extension: &str) -> bool {
        self.extensions.split_whitespace().any(|listed| listed == extension)
    }

    /// Empty if the device does not know the query.
    fn ask(&self, query: u32) -> Vec<u8> {
        self.device.get_data(query).unwrap_or_default()
    }

    fn number(&self, query: u32) -> u64 {
        self.ask(query).iter().take(8).rfold(0, |number, &byte| number << 8 | u64::from(byte))
    }

    fn sizes(&self, query: u32) -> Vec<usize> {
        self.ask(query).as_chunks().0.iter().map(|&bytes| usize::from_ne_bytes(bytes)).collect()
    }

    fn gives(&self, answer: &Answer) -> bool {
        answer.is_given(self.api.0, self.number(answer.query))
    }

    pub fn library(&self) -> Option<String> {
        // SAFETY: behind a loader, every object starts with a pointer to its driver's table of
        // functions, which is far longer than two entries.
        os::library_at(unsafe { *(*self.device.id().cast::<*const *const c_void>()).add(1) })
    }

    pub fn features(&self) -> anyhow::Result<Features> {
        let device = &self.device;
        ensure!(
            device.profile()? == "FULL_PROFILE" && device.address_bits()? == 64,
            "{} is of the embedded profile or has 32-bit addresses, which the oracle does not cover",
            self.name
        );
        let narrow = |size: usize| u32::try_from(size).unwrap_or(u32::MAX);
        let sizes = device.max_work_item_sizes()?;
        let mut limits = Features::minimal(Environment::OpenCl).limits;
        limits.workgroup_size =
            [0, 1, 2].map(|axis| sizes.get(axis).map_or(1, |&size| narrow(size)));
        limits.workgroup_invocations = narrow(device.max_work_group_size()?);
        limits.workgroup_memory_bytes = narrow(device.local_mem_size()? as usize);
        limits.storage_buffers = narrow(device.max_parameter_size()? / size_of::<u64>());
        limits.push_constant_bytes = 0;
        let listed = self.sizes(query::SUB_GROUP_SIZES_INTEL).into_iter().map(narrow);
        let listed: Vec<_> = listed.filter(|&size| size > 0).collect();
        let subgroups = Subgroups {
            usual: None,
            min: listed.iter().copied().min().unwrap_or(1),
            max: listed.iter().copied().max().unwrap_or(limits.workgroup_invocations),
            requirable: REQUIRABLE.into_iter().filter(|size| listed.contains(size)).collect(),
        };
        let extensions = opencl::EXTENSIONS.iter().filter(|(name, _)| self.has(name));
        let answers = opencl::answers().into_iter().filter(|answer| self.gives(answer));
        let offers =
            (opencl::BASE.iter().chain(extensions.flat_map(|(_, offers)| *offers)).copied())
                .chain(answers.flat_map(|answer| answer.offers));
        let version = self.spirv.context("the device takes no SPIR-V")?;
        let mut features = offer::features(Environment::OpenCl, version, subgroups, limits, offers);
        if self.has("cl_khr_spirv_queries") {
            self.add_listed(&mut features);
        }
        if features.has(Feature::SubgroupCollectives)
            && version >= Version::v1(1)
            && self.api >= (2, 2)
        {
            features.capabilities.insert(Capability::SubgroupDispatch);
        } else {
            features.subgroups.requirable.clear();
        }
        if self.has("cl_khr_fp16") && !self.gives(&opencl::nearest_halves()) {
            features.features.insert(Feature::HalfRoundsTowardZero);
        }
        features.features.extend(device.linker_available()?.then_some(Feature::Libraries));
        overrides::drop_dependents(&mut features);
        Ok(features)
    }

    /// Adds what the device lists in SPIR-V's own terms.
    fn add_listed(&self, features: &mut Features) {
        let numbers = self.ask(query::SPIRV_CAPABILITIES);
        let numbers = numbers.as_chunks().0.iter().map(|&bytes| u32::from_ne_bytes(bytes));
        features.capabilities.extend(numbers.filter_map(Capability::from_u32));
        for address in
            self.sizes(query::SPIRV_EXTENSIONS).into_iter().filter(|&address| address != 0)
        {
            // SAFETY: the answer is an array of C strings that live as long as the device.
            let name = unsafe { CStr::from_ptr(address as *const c_char) };
            features.extensions.insert(name.to_string_lossy().into_owned());
        }
    }
}
