//! The worker's own side: it opens one compiler, and gives it tasks until the harness goes away.

use super::{
    Backend, Capture, Description, Task, os,
    protocol::{self, Answer, Fallible, LENGTH_BYTES, Start},
};
#[cfg(feature = "naga")]
use crate::naga;
#[cfg(feature = "opencl")]
use crate::opencl;
#[cfg(feature = "opengl")]
use crate::opengl;
#[cfg(feature = "vulkan")]
use crate::vulkan;
use crate::{chain, command::Tool};
use anyhow::{anyhow, bail, ensure};
use assay_oracle::target::Response;
use rustix::event::PollFlags;
use serde::{Serialize, de::DeserializeOwned};
use std::{
    convert::Infallible,
    fs::{self, File},
    io::{self, Read, Write},
    os::{fd::AsFd, unix::net::UnixStream},
    panic::{self, AssertUnwindSafe},
    path::{Path, PathBuf},
    process, thread,
};
#[cfg(any(feature = "opencl", feature = "opengl", feature = "vulkan"))]
use {super::Exchange, crate::api::Api};

enum Compiler {
    #[cfg(feature = "vulkan")]
    Vulkan(Box<vulkan::Driver>),
    #[cfg(feature = "opencl")]
    OpenCl(Box<opencl::Driver>),
    #[cfg(feature = "opengl")]
    Opengl(Box<opengl::Driver>),
    #[cfg(feature = "naga")]
    Naga,
    Tool(Tool),
    /// With the folder for its files.
    Chain(PathBuf),
}

/// Returns only if this process was not started as a worker.
pub fn serve() -> anyhow::Result<Infallible> {
    let mut channel = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let exchange = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    ensure!(channel.local_addr().is_ok(), "only spirv-assay itself starts a worker");
    os::become_worker()?;
    let Start { backend, scratch } = receive(&mut channel)?;
    if let Backend::Driver(_) = backend {
        os::print_stack_on_crash();
    }
    let (watched, folder) = (channel.try_clone()?, scratch.clone());
    // The main thread may be stuck in a compiler when the harness goes.
    thread::spawn(move || {
        while os::poll([Some((watched.as_fd(), PollFlags::empty()))], None) == [false] {}
        quit(&folder)
    });
    let _ = converse(&mut channel, &exchange, &backend, &scratch);
    quit(&scratch)
}

/// A driver's own exit handlers may hang or crash, so they never run.
fn quit(scratch: &Path) -> ! {
    os::kill_descendants();
    let _ = fs::remove_dir_all(scratch);
    os::kill_group(process::id());
    process::abort()
}

fn converse(
    channel: &mut UnixStream,
    exchange: &File,
    backend: &Backend,
    scratch: &Path,
) -> anyhow::Result<()> {
    let mut compiler = None;
    match backend {
        #[cfg(feature = "vulkan")]
        Backend::ListDevices(Api::Vulkan) => answer(channel, vulkan::list_devices)?,
        #[cfg(feature = "opencl")]
        Backend::ListDevices(Api::OpenCl) => answer(channel, opencl::list_devices)?,
        #[cfg(feature = "opengl")]
        Backend::ListDevices(Api::Opengl) => answer(channel, opengl::list_devices)?,
        _ => answer(channel, || {
            let (opened, description) = open(backend, scratch)?;
            compiler = Some(opened);
            Ok(description)
        })?,
    }
    loop {
        let task = receive(channel)?;
        let Some(compiler) = &mut compiler else { return Ok(()) };
        answer(channel, || {
            let response = compiler.perform(&task, exchange)?;
            Ok(Answer { response, capture: compiler.take_capture(), cpu: os::cpu_time() })
        })?;
    }
}

fn open(backend: &Backend, scratch: &Path) -> anyhow::Result<(Compiler, Description)> {
    Ok(match backend {
        #[cfg(feature = "vulkan")]
        Backend::Driver(options) if options.api == Api::Vulkan => {
            let (driver, description) = vulkan::Driver::open(options)?;
            (Compiler::Vulkan(Box::new(driver)), description)
        }
        #[cfg(feature = "opencl")]
        Backend::Driver(options) if options.api == Api::OpenCl => {
            let (driver, description) = opencl::Driver::open(options)?;
            (Compiler::OpenCl(Box::new(driver)), description)
        }
        #[cfg(feature = "opengl")]
        Backend::Driver(options) if options.api == Api::Opengl => {
            let (driver, description) = opengl::Driver::open(options)?;
            (Compiler::Opengl(Box::new(driver)), description)
        }
        #[cfg(feature = "naga")]
        Backend::Naga => (Compiler::Naga, naga::describe()),
        Backend::Command(words) => {
            (Compiler::Tool(Tool::new(words, scratch)), Description::default())
        }
        Backend::Chain(_) => (Compiler::Chain(scratch.into()), Description::default()),
        _ => bail!("the worker has no such compiler"),
    })
}

impl Compiler {
    #[cfg_attr(
        not(any(feature = "opencl", feature = "opengl", feature = "vulkan")),
        expect(unused_variables)
    )]
    fn perform(&mut self, task: &Task, file: &File) -> anyhow::Result<Response> {
        #[cfg(any(feature = "opencl", feature = "opengl", feature = "vulkan"))]
        let exchange = |lengths: &[usize]| Exchange::new(file, lengths.iter().copied());
        match (self, task) {
            #[cfg(feature = "vulkan")]
            (Self::Vulkan(driver), Task::Run(job)) => driver.run(job, &exchange(&job.lengths)),
            #[cfg(feature = "opencl")]
            (Self::OpenCl(driver), Task::Run(job)) => driver.run(job, &exchange(&job.lengths)),
            #[cfg(feature = "opengl")]
            (Self::Opengl(driver), Task::Run(job)) => driver.run(job, &exchange(&job.lengths)),
            #[cfg(feature = "naga")]
            (Self::Naga, Task::Translate { words, .. }) => Ok(naga::linked::respond(words)),
            (Self::Tool(tool), Task::Translate { words, libraries, arguments, prints_stack }) => {
                let arguments = [arguments.clone(), tool.save_libraries(libraries)?].concat();
                tool.translate(words, &arguments, *prints_stack)
            }
            (Self::Chain(scratch), Task::Step { job, prints_stack }) => {
                chain::perform(job, scratch, *prints_stack)
            }
            _ => bail!("the worker was given a task for another kind of compiler"),
        }
    }

    fn take_capture(&mut self) -> Option<Capture> {
        match self {
            #[cfg(feature = "vulkan")]
            Self::Vulkan(driver) => driver.capture.take(),
            _ => None,
        }
    }
}

/// A panic here is ours, and must not pass for a crash of the compiler.
fn answer<T: Serialize>(
    channel: &mut UnixStream,
    work: impl FnOnce() -> anyhow::Result<T>,
) -> anyhow::Result<()> {
    let answer: Fallible<T> = panic::catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(anyhow!("this is a bug in spirv-assay's worker; please report it")))
        .map_err(|error| format!("{error:#}"));
    os::flush_c_streams();
    Ok(channel.write_all(&protocol::frame(&answer)?)?)
}

fn receive<T: DeserializeOwned>(channel: &mut UnixStream) -> anyhow::Result<T> {
    let mut length = [0; LENGTH_BYTES];
    channel.read_exact(&mut length)?;
    let mut bytes = vec![0; u32::from_le_bytes(length) as usize];
    channel.read_exact(&mut bytes)?;
    Ok(postcard::from_bytes(&bytes)?)
}
