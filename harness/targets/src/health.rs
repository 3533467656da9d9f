//! A shader that every working device gets right.

use anyhow::{Context, bail};
use assay_ir::{Argument, Descriptor, Environment, Resources, Run, Version, text};
use assay_oracle::{
    case::{Case, CaseModule},
    target::{Job, Response, Target},
};

const INVOCATIONS: u32 = 4;
const NIR_HINT: &str =
    "docs/nir.md lists the versions and chips that can be read; others can use --compile-only";

/// Whether a target still runs the simplest of shaders, as after a lost device.
pub fn is_healthy(target: &mut dyn Target) -> bool {
    check(target).is_ok()
}

/// Each invocation adds 1 to its own word of the one buffer.
pub(super) fn check(target: &mut dyn Target) -> anyhow::Result<()> {
    let environment = target.info().features.first().context("it takes no SPIR-V")?.environment;
    let mut run = Run::compute(0, "add_one", [INVOCATIONS, 1, 1]);
    let (source, hint) = match environment {
        Environment::Vulkan => {
            run.bindings.descriptors.push(Descriptor::storage(0, 0));
            (include_str!("health-vulkan.spvasm"), "")
        }
        Environment::OpenCl => {
            run.bindings.arguments.push(Argument::Buffer(0));
            (include_str!("health-opencl.spvasm"), " (PoCL needs `ld` on PATH: install binutils)")
        }
    };
    let counting_from =
        |first: u32| (first..first + INVOCATIONS).flat_map(u32::to_le_bytes).collect();
    let (before, after): (Vec<u8>, Vec<u8>) = (counting_from(10), counting_from(11));
    let mut case = Case::new("known-good", environment);
    case.modules.push(CaseModule::new("add_one", text::assemble(source, Version::v1(0))?));
    let reply = target.submit(&Job::new(&case, &run, &Resources::new(vec![before])))?;
    let trouble = match reply.response {
        Response::Ran(left) if left.buffers == [&*after] => return Ok(()),
        Response::Interpreted(it) if it.is_certain() && it.resources.buffers == [after] => {
            return Ok(());
        }
        Response::Compiled | Response::Translated(_) => return Ok(()),
        Response::Ran(_) => "gave wrong results".into(),
        Response::Interpreted(_) => {
            bail!("the NIR of a shader that only adds 1 gave wrong results. {NIR_HINT}")
        }
        Response::Inconclusive(why) => {
            bail!("a shader that only adds 1 cannot be judged: {why}. {NIR_HINT}")
        }
        Response::Refused(why) | Response::Unsupported(why) => format!("was refused: {why}"),
        Response::Crashed(how) => format!("crashed: {how}"),
        Response::TimedOut => "never ended".into(),
        Response::DeviceLost => "lost the device".into(),
        other => format!("got the response {other:?}"),
    };
    let message = format!(
        "a shader that only adds 1 {trouble}. Check how the driver is installed{hint}\n{}",
        super::worker::messages::end_of(&reply.stderr)
    );
    bail!("{}", message.trim_end())
}
