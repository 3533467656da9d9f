//! What a physical device says of itself.

use super::{capture::Kept, selection::Identity};
use crate::worker::DriverJob;
use ash::vk;
use assay_ir::{
    DescriptorKind, Environment, Feature, Features, MatrixShape, Subgroups, Version,
    spirv::Capability,
};
use assay_oracle::needs::{
    admit::{self, Lack, require},
    offer,
    vulkan::{self, GROUPS, Group, Member, Structure},
};
use std::{ffi::CStr, ptr};

/// Any structure of the catalogue. The longest, `VkPhysicalDeviceFeatures2`, has 55 words.
#[repr(C)]
#[derive(Clone)]
pub(super) struct Block {
    kind: i32,
    next: *mut Block,
    pub words: [u32; 64],
}

impl Block {
    pub fn of(group: &Group) -> Self {
        let kind = match group.structure {
            Structure::None => 0,
            Structure::Features(kind) | Structure::Properties(kind) => kind,
        };
        Self { kind, next: ptr::null_mut(), words: [0; 64] }
    }

    /// Links the blocks, and gives the first. They must stay in place while the chain is used.
    pub fn chain<'a>(blocks: impl DoubleEndedIterator<Item = &'a mut Self>) -> *mut Self {
        blocks.rfold(ptr::null_mut(), |next, block| {
            block.next = next;
            block
        })
    }
}

pub(super) struct Survey {
    pub device: vk::PhysicalDevice,
    pub identity: Identity,
    pub name: String,
    pub version: String,
    pub is_cpu: bool,
    /// A `VkDriverId`.
    pub driver_id: i32,
    pub can_show: Kept,
    /// Of the Vulkan version that we may use.
    pub minor: u32,
    /// The groups that the device has, each with its members that hold.
    pub groups: Vec<(&'static Group, Vec<&'static Member>)>,
    pub limits: vk::PhysicalDeviceLimits,
    subgroups: Subgroups,
    most_subgroups: u32,
    /// The first family of queues that computes, and whether it also draws.
    pub queue: Option<(u32, bool)>,
    pub mesh_limits: vk::PhysicalDeviceMeshShaderPropertiesEXT<'static>,
}

fn text(result: Result<&CStr, impl Sized>) -> String {
    result.unwrap_or_default().to_string_lossy().into_owned()
}

impl Survey {
    pub fn take(instance: &ash::Instance, device: vk::PhysicalDevice) -> anyhow::Result<Self> {
        // SAFETY: the device is this instance's.
        let (basics, extensions) = unsafe {
            let extensions = instance.enumerate_device_extension_properties(device)?;
            (instance.get_physical_device_properties(device), extensions)
        };
        let extensions: Vec<_> =
            extensions.iter().map(|each| text(each.extension_name_as_c_str())).collect();
        // SAFETY: as above.
        let families = unsafe { instance.get_physical_device_queue_family_properties(device) };
        let queue = ((0..).zip(families.iter().map(|family| family.queue_flags)))
            .find(|(_, flags)| flags.contains(vk::QueueFlags::COMPUTE))
            .map(|(family, flags)| (family, flags.contains(vk::QueueFlags::GRAPHICS)));
        let mut survey = Self {
            device,
            identity: Identity {
                vendor: basics.vendor_id,
                device: basics.device_id,
                kind: basics.device_type,
            },
            name: text(basics.device_name_as_c_str()),
            version: format!("{:#x}", basics.driver_version),
            is_cpu: basics.device_type == vk::PhysicalDeviceType::CPU,
            driver_id: 0,
            can_show: Kept::offered(&extensions),
            minor: vk::api_version_minor(basics.api_version).min(vulkan::NEWEST_MINOR),
            groups: Vec::new(),
            limits: basics.limits,
            subgroups: Subgroups { usual: None, min: 1, max: 1, requirable: Vec::new() },
            most_subgroups: 0,
            queue,
            mesh_limits: Default::default(),
        };
        if survey.minor >= vulkan::OLDEST_MINOR {
            survey.read_groups(instance, &extensions);
            survey.read_properties(instance);
        }
        Ok(survey)
    }

    pub fn title(&self) -> String {
        format!("{}, {}", self.name, self.version)
    }

    pub fn is_core(&self, group: &Group) -> bool {
        group.core.is_some_and(|minor| minor <= self.minor)
    }

    fn has(&self, name: &str) -> bool {
        self.groups.iter().flat_map(|(_, members)| members).any(|member| member.name == name)
    }

    fn read_groups(&mut self, instance: &ash::Instance, extensions: &[String]) {
        let is_listed = |name| extensions.iter().any(|listed| listed == name);
        let mut found: Vec<_> = (GROUPS.iter())
            .filter(|group| self.is_core(group) || group.extension.is_some_and(is_listed))
            .map(|group| (group, Block::of(group)))
            .collect();
        let mut chain = |wanted: fn(Structure) -> bool| {
            let chosen = found.iter_mut().filter(|(group, _)| wanted(group.structure));
            Block::chain(chosen.map(|(_, block)| block))
        };
        // SAFETY: each block is at least as long as the structure that its type names, and the
        // first block of features is a `VkPhysicalDeviceFeatures2`.
        unsafe {
            let features = chain(|structure| matches!(structure, Structure::Features(_)));
            (instance.fp_v1_1().get_physical_device_features2)(self.device, features.cast());
            let p_next = chain(|structure| matches!(structure, Structure::Properties(_))).cast();
            let mut properties = vk::PhysicalDeviceProperties2 { p_next, ..Default::default() };
            instance.get_physical_device_properties2(self.device, &mut properties);
        }
        let holding = |(group, block): (&'static Group, Block)| {
            let holds = |member: &&Member| block.words[member.word] & member.mask != 0;
            (group, group.members.iter().filter(holds).collect())
        };
        self.groups = found.into_iter().map(holding).collect();
    }

    fn read_properties(&mut self, instance: &ash::Instance) {
        let mut driver = vk::PhysicalDeviceDriverProperties::default();
        let mut subgroup = vk::PhysicalDeviceSubgroupProperties::default();
        let mut control = vk::PhysicalDeviceSubgroupSizeControlProperties::default();
        let mut mesh = vk::PhysicalDeviceMeshShaderPropertiesEXT::default();
        let mut all = vk::PhysicalDeviceProperties2::default()
            .push_next(&mut driver)
            .push_next(&mut subgroup);
        if self.has(vulkan::SUBGROUP_SIZE_CONTROL) {
            all = all.push_next(&mut control);
        }
        if self.has(vulkan::TASK_SHADER) {
            all = all.push_next(&mut mesh);
        }
        // SAFETY: the device knows every structure of the chain.
        unsafe { instance.get_physical_device_properties2(self.device, &mut all) };
        let packed = all.properties.driver_version;
        self.driver_id = driver.driver_id.as_raw();
        let (name, info) =
            (text(driver.driver_name_as_c_str()), text(driver.driver_info_as_c_str()));
        self.version = match info.is_empty() {
            true => format!("{name} {}.{}.{}", packed >> 22, packed >> 12 & 0x3ff, packed & 0xfff),
            false if self.name.to_lowercase().contains(&name.to_lowercase()) => info,
            false => format!("{name} {info}"),
        };
        let usual = subgroup.subgroup_size;
        let or_usual = |size| if size == 0 { usual } else { size };
        let (min, max) = (or_usual(control.min_subgroup_size), or_usual(control.max_subgroup_size));
        let can_require =
            control.required_subgroup_size_stages.contains(vk::ShaderStageFlags::COMPUTE);
        let requirable = (min..=max).filter(|size| can_require && size.is_power_of_two()).collect();
        self.subgroups = Subgroups { usual: Some(usual), min, max, requirable };
        self.mesh_limits =
            vk::PhysicalDeviceMeshShaderPropertiesEXT { p_next: ptr::null_mut(), ..mesh };
        self.most_subgroups = control.max_compute_workgroup_subgroups;
    }

    pub fn features(
        &self,
        entry: &ash::Entry,
        instance: &ash::Instance,
    ) -> anyhow::Result<Features> {
        let offers = self.groups.iter().flat_map(|(group, members)| {
            group.offers.iter().chain(members.iter().flat_map(|member| member.offers)).copied()
        });
        let mut limits = Features::minimal(Environment::Vulkan).limits;
        limits.workgroup_size = self.limits.max_compute_work_group_size;
        limits.workgroup_invocations = self.limits.max_compute_work_group_invocations;
        limits.workgroup_memory_bytes = self.limits.max_compute_shared_memory_size;
        limits.storage_buffers = self.limits.max_per_stage_descriptor_storage_buffers;
        limits.push_constant_bytes = self.limits.max_push_constants_size;
        let version = Version::v1(if self.minor >= 3 { 6 } else { 5 });
        let mut features =
            offer::features(Environment::Vulkan, version, self.subgroups.clone(), limits, offers);
        features.images = self.image_support(instance);
        if !self.queue.is_some_and(|(_, draws)| draws) {
            features.features.remove(&Feature::Draws);
        }
        for (capability, refinement, beside) in vulkan::REFINEMENTS {
            if !self.has(refinement) && features.has_capability(beside) {
                features.capabilities.remove(&capability);
            }
        }
        if features.has_capability(Capability::CooperativeMatrixKHR) {
            let functions = ash::khr::cooperative_matrix::Instance::new(entry, instance);
            // SAFETY: the device has the extension.
            let shapes = unsafe {
                functions.get_physical_device_cooperative_matrix_properties(self.device)
            }?;
            features.matrices = shapes.iter().filter_map(matrix_shape).collect();
        }
        Ok(features)
    }

    /// Checks the limits that `Features` does not carry.
    pub fn admit(&self, job: &DriverJob) -> Result<(), Lack> {
        let (run, limits) = (&job.run, &self.limits);
        let fits = run
            .groups()
            .iter()
            .zip(limits.max_compute_work_group_count)
            .all(|(&n, most)| n <= most);
        require(fits, || format!("a launch of {:?} workgroups", run.groups()))?;
        let plans = job.shaders.iter().map(|shader| &shader.plan);
        for (size, local) in plans.filter_map(|plan| plan.subgroup_size.zip(plan.local)) {
            let most = u64::from(size) * u64::from(self.most_subgroups);
            require(admit::invocations(local) <= most, || {
                format!("more than {most} invocations in subgroups of {size}")
            })?;
        }
        for (kind, most, most_dynamic, longest, alignment) in [
            (
                DescriptorKind::Storage,
                limits.max_per_stage_descriptor_storage_buffers,
                limits.max_descriptor_set_storage_buffers_dynamic,
                limits.max_storage_buffer_range,
                limits.min_storage_buffer_offset_alignment,
            ),
            (
                DescriptorKind::Uniform,
                limits.max_per_stage_descriptor_uniform_buffers,
                limits.max_descriptor_set_uniform_buffers_dynamic,
                limits.max_uniform_buffer_range,
                limits.min_uniform_buffer_offset_alignment,
            ),
        ] {
            let all: Vec<_> =
                run.bindings.descriptors.iter().filter(|each| each.kind == kind).collect();
            let dynamic = all.iter().filter(|each| each.dynamic_offset.is_some()).count();
            require(all.len() <= most as usize && dynamic <= most_dynamic as usize, || {
                format!("{} buffers of one kind, {dynamic} of them dynamic", all.len())
            })?;
            for each in all {
                require(each.set < limits.max_bound_descriptor_sets, || {
                    format!("descriptor set {}", each.set)
                })?;
                let range = admit::range(each, job.lengths[each.buffer]).unwrap_or(0);
                require(range <= longest.into(), || format!("a buffer range of {range} bytes"))?;
                let offsets = each.offset | u64::from(each.dynamic_offset.unwrap_or(0));
                require(offsets.is_multiple_of(alignment.max(1)), || {
                    format!("a buffer offset that is no multiple of {alignment}")
                })?;
            }
        }
        Ok(())
    }
}

fn matrix_shape(shape: &vk::CooperativeMatrixPropertiesKHR) -> Option<MatrixShape> {
    let scalar = |component: vk::ComponentTypeKHR| {
        vulkan::component_types()
            .find(|&(number, _)| number == component.as_raw())
            .map(|(_, ty)| ty)
    };
    (shape.scope == vk::ScopeKHR::SUBGROUP).then_some(MatrixShape {
        m: shape.m_size,
        n: shape.n_size,
        k: shape.k_size,
        a: scalar(shape.a_type)?,
        b: scalar(shape.b_type)?,
        c: scalar(shape.c_type)?,
        result: scalar(shape.result_type)?,
        saturating: shape.saturating_accumulation != 0,
    })
}
