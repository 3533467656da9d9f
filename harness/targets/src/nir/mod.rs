//! `execute = "nir"`: the interpreter stands in for the GPU, and runs the NIR that the driver ended with.

mod listing;
mod passes;

pub(crate) use assay_nir::Driver;
pub use listing::{Spot, WRONG_STORE};
pub(crate) use passes::Passes;
pub use passes::{Answer, Ask, PassBlame};

use crate::worker::{Capture, Description};
use anyhow::Context;
use assay_ir::{Environment, Feature, Features, Region, ValueId};
use assay_nir::{Compiled, Lifted};
use assay_oracle::{
    interruption::{INTERRUPT, Interrupted},
    target::{Interpreted, Job, Response, TargetInfo},
};
use assay_reference::{Completion, Lanes, Memory, Settings, Stop, Traced};

/// What a driver shows of its work on one module.
pub struct Inspection {
    /// Each with the driver's name for it.
    pub texts: Vec<(String, String)>,
    /// If the NIR is interpreted: the invocation that is shown, and the NIR with its values.
    pub listing: Option<([u32; 3], String)>,
}

/// A driver's NIR, ready to run.
struct Model<'a> {
    text: &'a str,
    lifted: Lifted,
    features: &'a Features,
}

pub(crate) fn driver_of(description: &Description) -> anyhow::Result<Driver> {
    description.capturing_driver.and_then(Driver::from_id).with_context(|| {
        format!(
            "the NIR of {} cannot be read: leave out `execute`. docs/nir.md lists the drivers that can",
            description.name
        )
    })
}

/// Takes from a driver's features those that the lifter has no model of.
pub(crate) fn confine(features: &mut Features) {
    features.capabilities.remove(&assay_ir::spirv::Capability::PhysicalStorageBufferAddresses);
    let unmodelled = Feature::of_draws().chain([Feature::Images, Feature::RobustBufferAccess2]);
    unmodelled.for_each(|feature| _ = features.features.remove(&feature));
}

pub(crate) fn respond(
    driver: Driver,
    capture: &Capture,
    job: &Job,
    info: &TargetInfo,
) -> anyhow::Result<Response> {
    let model = match Model::new(driver, capture, job, info) {
        Ok(model) => model,
        Err(why) => return Ok(Response::Inconclusive(format!("the NIR cannot be lifted: {why}"))),
    };
    Ok(match model.run(Traced::Off) {
        Ok((memory, completion)) => model.results(memory, &completion, job.resources.buffers.len()),
        Err(Stop::Interrupted) => return Err(Interrupted.into()),
        Err(Stop::Undefined(behaviour)) => Response::Inconclusive(format!(
            "the NIR cannot be run: {}{}",
            behaviour.rule,
            model.place(behaviour.site.instruction)
        )),
        Err(Stop::OutOfFuel(fuel)) => {
            Response::Inconclusive(format!("the NIR has not ended after {fuel} instructions"))
        }
        Err(stop) => Response::Inconclusive(format!("the NIR cannot be run: {stop}")),
    })
}

impl Inspection {
    pub(crate) fn of(
        capture: Capture,
        driver: Option<Driver>,
        job: &Job,
        info: &TargetInfo,
        spot: Spot,
    ) -> Self {
        let model = driver.and_then(|driver| Model::new(driver, &capture, job, info).ok());
        Self { listing: model.and_then(|model| model.listing(spot)), texts: capture.texts }
    }
}

impl<'a> Model<'a> {
    fn new(
        driver: Driver,
        capture: &'a Capture,
        job: &Job,
        info: &'a TargetInfo,
    ) -> anyhow::Result<Self> {
        let Capture { texts, binary, subgroup_size } = capture;
        let compiled = Compiled::new(driver, &info.name, texts, binary, *subgroup_size);
        let nir = texts.iter().find(|(name, _)| name == driver.representation());
        Ok(Self {
            lifted: assay_nir::lift(&compiled, job.run, job.resources)?,
            text: nir.map_or("", |(_, text)| text),
            features: info.features(Environment::Vulkan).context("it takes no shaders")?,
        })
    }

    fn run(&self, trace: Traced) -> Result<(Memory, Completion), Stop> {
        let Lifted { module, run, resources, subgroup_size, .. } = &self.lifted;
        let settings = Settings {
            lanes: Lanes::Assumed(*subgroup_size),
            trace,
            interrupt: Some(&INTERRUPT),
            ..Settings::device(self.features)
        };
        let mut memory = Memory::new(resources);
        let completion = assay_reference::run(module, run, &mut memory, &settings)?;
        Ok((memory, completion))
    }

    /// The buffers after the first `count` are the driver's own.
    fn results(&self, memory: Memory, completion: &Completion, count: usize) -> Response {
        let doubt = completion.doubt.as_ref().map(|doubt| {
            let cause = doubt.cause.as_ref().map_or(&doubt.site, |it| &it.site).instruction;
            format!(
                "a branch or an address rests on a value that NIR leaves open{}",
                self.place(cause)
            )
        });
        if let (true, Some(doubt)) = (completion.cut_short, &doubt) {
            return Response::Inconclusive(format!("the NIR cannot be run: {doubt}"));
        }
        let open = memory.outputs().filter(|it| it.buffer < count && !it.value.is_exact());
        let region = |it: &assay_reference::Output| Region {
            buffer: it.buffer,
            offset: it.offset,
            length: it.ty.bytes(),
        };
        let unknown = open.map(|it| region(&it)).collect();
        let mut resources = memory.into_concrete();
        resources.buffers.truncate(count);
        Response::Interpreted(Interpreted::new(resources, unknown, doubt))
    }

    /// Quotes the line of NIR that an instruction came from.
    fn place(&self, instruction: Option<ValueId>) -> String {
        let line = instruction.and_then(|it| self.text.lines().nth(self.lifted.line_of(it)?));
        let quote =
            |line: &str| format!(", at `{}`", Vec::from_iter(line.split_whitespace()).join(" "));
        line.map(quote).unwrap_or_default()
    }
}
