//! A Vulkan driver, from inside a worker.

#![expect(unsafe_code, reason = "the boundary to the driver")]

pub(crate) mod catalogue;
mod device;
mod memory;
mod pipeline;
mod survey;

use super::{
    Response,
    worker::{Description, Dispatch, DriverOptions, Exchange},
};
use anyhow::{Context, ensure};
use ash::vk;
use assay_ir::Environment;
use device::Device;
use survey::Survey;

const NO_DRIVER: &str = "check the driver's manifest, or install one \
    (scripts/install-drivers.sh installs those that need no GPU)";

/// Nothing here is ever destroyed: a worker ends by being killed.
pub(super) struct Driver {
    instance: ash::Instance,
    survey: Survey,
    options: DriverOptions,
    /// Without and with robust buffer access, which changes the code that is compiled.
    devices: [Option<Device>; 2],
}

pub(super) fn list_devices() -> anyhow::Result<Vec<String>> {
    let (_, instance) = load()?;
    Ok(survey_all(&instance)?.iter().map(Survey::title).collect())
}

impl Driver {
    pub fn open(options: &DriverOptions) -> anyhow::Result<(Self, Description)> {
        let (entry, instance) = load()?;
        let mut surveys = survey_all(&instance)?;
        let titles: Vec<_> = surveys.iter().map(Survey::title).collect();
        let survey = surveys.swap_remove(options.device.pick(Environment::Vulkan, &titles)?);
        ensure!(
            survey.minor >= catalogue::OLDEST_MINOR,
            "{} offers Vulkan 1.{}: use a driver for 1.{} or later",
            survey.name,
            survey.minor,
            catalogue::OLDEST_MINOR
        );
        let device = Device::open(&instance, &survey, false)?;
        let description = Description {
            name: survey.name.clone(),
            version: survey.version.clone(),
            library: device.library(),
            features: vec![survey.features(entry, &instance)?],
        };
        let driver =
            Self { instance, survey, options: options.clone(), devices: [Some(device), None] };
        Ok((driver, description))
    }

    pub fn run(&mut self, job: &Dispatch, exchange: &Exchange) -> anyhow::Result<Response> {
        if let Err(lack) = self.survey.admit(job) {
            return Ok(Response::Unsupported(lack));
        }
        let device = match &mut self.devices[usize::from(job.robust)] {
            Some(device) => device,
            none => none.insert(Device::open(&self.instance, &self.survey, job.robust)?),
        };
        match device.run(job, exchange, &self.options) {
            Err(error) if error.downcast_ref() == Some(&vk::Result::ERROR_DEVICE_LOST) => {
                Ok(Response::DeviceLost)
            }
            result => result,
        }
    }
}

fn load() -> anyhow::Result<(&'static ash::Entry, ash::Instance)> {
    // SAFETY: the library is the system's Vulkan loader, and it is never unloaded.
    let entry = unsafe { ash::Entry::load() }
        .context("cannot load the Vulkan loader: install it (Debian: libvulkan1)")?;
    let entry = &*Box::leak(Box::new(entry));
    let application = vk::ApplicationInfo::default()
        .application_name(c"spirv-assay")
        .api_version(vk::make_api_version(0, 1, catalogue::NEWEST_MINOR, 0));
    let info = vk::InstanceCreateInfo::default().application_info(&application);
    // SAFETY: the structures outlive the call.
    let instance = unsafe { entry.create_instance(&info, None) }
        .with_context(|| format!("no Vulkan driver could be loaded: {NO_DRIVER}"))?;
    Ok((entry, instance))
}

fn survey_all(instance: &ash::Instance) -> anyhow::Result<Vec<Survey>> {
    // SAFETY: the instance is live. A loader whose drivers found no hardware reports an error.
    let devices = unsafe { instance.enumerate_physical_devices() }.unwrap_or_default();
    ensure!(!devices.is_empty(), "no Vulkan driver found a device: {NO_DRIVER}");
    devices.into_iter().map(|device| Survey::take(instance, device)).collect()
}
