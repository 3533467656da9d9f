//! A Vulkan driver, from inside a worker.

#![expect(unsafe_code, reason = "the boundary to the driver")]

mod capture;
mod device;
mod draw_survey;
mod frame;
mod graphics;
mod image_survey;
mod images;
mod memory;
mod pipeline;
mod selection;
mod survey;

use super::{
    api::Api,
    selector::DeviceChoice,
    worker::{Capture, Description, DriverJob, DriverOptions, Exchange},
};
use anyhow::{Context, bail, ensure};
use ash::vk;
use assay_ir::Feature;
use assay_oracle::{needs::vulkan, target::Response};
use device::Device;
use std::collections::BTreeMap;
use survey::Survey;

const NO_DRIVER: &str = "check the driver's manifest, or install one \
    (scripts/install-drivers.sh installs those that need no GPU)";

/// Nothing here needs to be destroyed: a worker ends by being killed.
pub(super) struct Driver {
    instance: ash::Instance,
    survey: Survey,
    options: DriverOptions,
    /// By their robustness features, which change the code that is compiled.
    devices: BTreeMap<Vec<Feature>, Device>,
    /// Of the last job, if it asked for one.
    pub capture: Option<Capture>,
}

pub(super) fn list_devices() -> anyhow::Result<Vec<String>> {
    let (_, instance) = load()?;
    Ok(survey_all(&instance)?.iter().map(Survey::title).collect())
}

impl Driver {
    pub fn open(options: &DriverOptions) -> anyhow::Result<(Self, Description)> {
        let (entry, instance) = load()?;
        let mut surveys = survey_all(&instance)?;
        let survey = surveys.swap_remove(choose(options, &surveys)?);
        ensure!(
            survey.minor >= vulkan::OLDEST_MINOR,
            "{} offers Vulkan 1.{}: use a driver for 1.{} or later",
            survey.name,
            survey.minor,
            vulkan::OLDEST_MINOR
        );
        let device = Device::open(&instance, &survey, options, &[])?;
        let description = Description {
            name: survey.name.clone(),
            version: survey.version.clone(),
            library: device.library(),
            is_cpu: survey.is_cpu,
            capturing_driver: survey.can_show.texts.then_some(survey.driver_id),
            features: vec![survey.features(entry, &instance)?],
        };
        let (options, devices) = (options.clone(), [(Vec::new(), device)].into());
        Ok((Self { instance, survey, options, devices, capture: None }, description))
    }

    pub fn run(&mut self, job: &DriverJob, exchange: &Exchange) -> anyhow::Result<Response> {
        if let Err(lack) = self
            .survey
            .admit(job)
            .and_then(|()| self.survey.admit_draw(job))
            .and_then(|()| self.survey.admit_images(&self.instance, &job.run))
        {
            return Ok(Response::Unsupported(lack));
        }
        let open = || Device::open(&self.instance, &self.survey, &self.options, &job.robustness);
        let device = match self.devices.remove(&job.robustness) {
            Some(device) => device,
            // The driver may have no room for another device.
            None => open().or_else(|_| {
                std::mem::take(&mut self.devices).into_values().for_each(Device::close);
                open()
            })?,
        };
        let device = self.devices.entry(job.robustness.clone()).or_insert(device);
        let outcome = device.run(job, exchange, &self.options);
        if job.capture && matches!(outcome, Ok(Response::Compiled)) {
            match device.capture(job, &self.options) {
                Ok(capture) => self.capture = capture,
                Err(error) => return Ok(Response::Refused(format!("{error:#}"))),
            }
        }
        outcome.or_else(|error| match error.downcast_ref::<vk::Result>().copied() {
            Some(vk::Result::ERROR_DEVICE_LOST) => Ok(Response::DeviceLost),
            Some(code) => Err(error.context(format!("the driver returned VK_{code:?}"))),
            None => Err(error),
        })
    }
}

/// A target that names its device or its driver wins over the variable.
fn choose(options: &DriverOptions, surveys: &[Survey]) -> anyhow::Result<usize> {
    let wanted = std::env::var(selection::VARIABLE).unwrap_or_default();
    if options.device == DeviceChoice::First && !wanted.is_empty() {
        let identities: Vec<_> = surveys.iter().map(|survey| survey.identity).collect();
        if let Some(index) = selection::find(&wanted, &identities) {
            return Ok(index);
        }
        if options.manifest.is_none() {
            let line = |survey: &Survey| {
                let selection::Identity { vendor, device, .. } = survey.identity;
                format!("\n  {vendor:x}:{device:x}  {}", survey.title())
            };
            let list: String = surveys.iter().map(line).collect();
            bail!("{}={wanted} matches no device. Use one of these:{list}", selection::VARIABLE);
        }
    }
    let titles: Vec<_> = surveys.iter().map(Survey::title).collect();
    options.device.pick(Api::Vulkan, &titles)
}

fn load() -> anyhow::Result<(&'static ash::Entry, ash::Instance)> {
    // SAFETY: the library is the system's Vulkan loader, and it is never unloaded.
    let entry = unsafe { ash::Entry::load() }
        .context("cannot load the Vulkan loader: install it (Debian: libvulkan1)")?;
    let entry = &*Box::leak(Box::new(entry));
    let application = vk::ApplicationInfo::default()
        .application_name(c"spirv-assay")
        .api_version(vk::make_api_version(0, 1, vulkan::NEWEST_MINOR, 0));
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
