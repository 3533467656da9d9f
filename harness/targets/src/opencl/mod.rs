//! An OpenCL runtime, from inside a worker.

#![expect(unsafe_code, reason = "the boundary to the driver")]

mod program;
mod survey;

use super::worker::{Description, DriverJob, DriverOptions, Exchange, os};
use crate::{api::Api, console};
use anyhow::{anyhow, ensure};
use assay_ir::{Argument, Resources};
use assay_oracle::{needs::admit, target::Response};
use opencl3::{
    command_queue::CommandQueue,
    context::Context,
    device::{CL_DEVICE_TYPE_ALL, Device},
    error_codes::{self, ClError},
    kernel::{self, Kernel},
    memory::{Buffer, CL_MEM_COPY_HOST_PTR, CL_MEM_READ_WRITE, ClMem},
    platform,
    types::CL_BLOCKING,
};
use program::Executable;
use std::{
    collections::{BTreeMap, btree_map::Entry},
    ffi::{CStr, c_char, c_void},
    ptr,
};
use survey::Survey;

const NO_DRIVER: &str = "check the .icd file, or install a runtime \
    (scripts/install-drivers.sh installs those that need no GPU)";

const SHORTAGES: [i32; 3] = [
    error_codes::CL_MEM_OBJECT_ALLOCATION_FAILURE,
    error_codes::CL_OUT_OF_RESOURCES,
    error_codes::CL_OUT_OF_HOST_MEMORY,
];

pub(super) struct Driver {
    survey: Survey,
    options: DriverOptions,
    context: Context,
    queue: CommandQueue,
    /// Sweeps and scripts launch one kernel many times.
    last: Option<Compiled>,
}

struct Compiled {
    job: DriverJob,
    kernel: Kernel,
    _program: Executable,
}

/// Why a job ended early.
enum Halt {
    With(Response),
    Error(anyhow::Error),
}

impl<E: Into<anyhow::Error>> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Error(error.into())
    }
}

fn refused(call: &'static str) -> impl Fn(ClError) -> Halt {
    move |error| Halt::With(Response::Refused(format!("{call} returned {error}")))
}

fn unsupported(lack: String) -> Halt {
    Halt::With(Response::Unsupported(lack))
}

/// Some runtimes say only here why they refuse a module.
unsafe extern "C" fn print_notice(
    message: *const c_char,
    _: *const c_void,
    _: usize,
    _: *mut c_void,
) {
    // SAFETY: the runtime passes a C string.
    console::complain(unsafe { CStr::from_ptr(message) }.to_string_lossy());
}

pub(super) fn list_devices() -> anyhow::Result<Vec<String>> {
    Ok(survey_all()?.iter().map(Survey::title).collect())
}

/// The devices that take SPIR-V.
fn survey_all() -> anyhow::Result<Vec<Survey>> {
    let platforms = platform::get_platforms().map_err(|error| match error.0 {
        error_codes::DLOPEN_RUNTIME_LOAD_FAILED => {
            anyhow!("cannot load the OpenCL loader: install it (Debian: ocl-icd-libopencl1)")
        }
        _ => anyhow!("no OpenCL runtime could be loaded: {NO_DRIVER}"),
    })?;
    let mut found = Vec::new();
    for platform in platforms {
        for id in platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default() {
            found.push(Survey::take(Device::new(id), &platform.name()?)?);
        }
    }
    ensure!(!found.is_empty(), "no OpenCL runtime found a device: {NO_DRIVER}");
    let titles: String = found.iter().map(|survey| format!("\n  {}", survey.title())).collect();
    found.retain(|survey| survey.spirv.is_some());
    ensure!(!found.is_empty(), "no device takes SPIR-V: use a newer runtime than{titles}");
    Ok(found)
}

/// OpenCL's loaders pass over a library that does not load, and never say why.
fn complain_of_library(options: &DriverOptions) {
    let manifest = options.manifest.as_ref().and_then(|file| std::fs::read_to_string(file).ok());
    if let Some(error) = manifest.and_then(|text| os::load_error(text.lines().next()?.trim())) {
        console::complain(error);
    }
}

impl Driver {
    pub fn open(options: &DriverOptions) -> anyhow::Result<(Self, Description)> {
        let mut surveys = survey_all().inspect_err(|_| complain_of_library(options))?;
        let titles: Vec<_> = surveys.iter().map(Survey::title).collect();
        let survey = surveys.swap_remove(options.device.pick(Api::OpenCl, &titles)?);
        let description = Description {
            name: survey.name.clone(),
            version: survey.version.clone(),
            library: survey.library(),
            is_cpu: survey.device.dev_type()? & opencl3::device::CL_DEVICE_TYPE_CPU != 0,
            capturing_driver: None,
            features: vec![survey.features()?],
        };
        let context =
            Context::from_devices(&[survey.device.id()], &[], Some(print_notice), ptr::null_mut())
                .map_err(|error| anyhow!("clCreateContext returned {error}"))?;
        // The newer call is missing from runtimes older than 2.0.
        let queue = CommandQueue::create_default(&context, 0)
            .map_err(|error| anyhow!("clCreateCommandQueue returned {error}"))?;
        Ok((Self { survey, options: options.clone(), context, queue, last: None }, description))
    }

    pub fn run(&mut self, job: &DriverJob, exchange: &Exchange) -> anyhow::Result<Response> {
        match self.attempt(job, exchange) {
            Ok(response) | Err(Halt::With(response)) => Ok(response),
            Err(Halt::Error(error)) => Err(error),
        }
    }

    fn attempt(&mut self, job: &DriverJob, exchange: &Exchange) -> Result<Response, Halt> {
        let serves = |Compiled { job: last, .. }: &Compiled| {
            last.shaders == job.shaders && last.run.stage().entry == job.run.stage().entry
        };
        let compiled = match self.last.take().filter(serves) {
            Some(last) => last,
            None => self.compile(job)?,
        };
        if self.options.compile_only {
            return Ok(Response::Compiled);
        }
        let mut resources = Resources::default();
        resources.printed = Some(self.enqueue(&compiled.kernel, job, exchange)?);
        self.last = Some(compiled);
        Ok(Response::Ran(resources))
    }

    fn compile(&self, job: &DriverJob) -> Result<Compiled, Halt> {
        let program = self.program(&job.shaders[0])?;
        Ok(Compiled {
            job: job.clone(),
            kernel: program.kernel(&job.run.stage().entry)?,
            _program: program,
        })
    }

    /// Gives what was printed from the launch to its end.
    fn enqueue(
        &self,
        kernel: &Kernel,
        job: &DriverJob,
        exchange: &Exchange,
    ) -> Result<Vec<u8>, Halt> {
        let size = job.shaders[0].plan.local.unwrap_or([1; 3]);
        let most = kernel.get_work_group_size(self.survey.device.id())?;
        if admit::invocations(size) > most as u64 {
            return Err(unsupported(format!(
                "more than {most} invocations of this kernel in a workgroup"
            )));
        }
        let buffers = self.pass_arguments(kernel, job, exchange)?;
        let local = size.map(|each| each as usize);
        let global = [0, 1, 2].map(|axis| local[axis] * job.run.groups()[axis] as usize);
        let (launched, printed) = os::overhear(|| {
            // SAFETY: every argument is set, and both sizes have three dimensions.
            let event = unsafe {
                let (global, local) = (global.as_ptr(), local.as_ptr());
                self.queue.enqueue_nd_range_kernel(kernel.get(), 3, ptr::null(), global, local, &[])
            };
            // PoCL reports a failure to make code only in the event.
            event.map(|event| self.queue.finish().and_then(|()| event.command_execution_status()))
        })?;
        let finished = launched.map_err(refused("clEnqueueNDRangeKernel"))?;
        match finished.map_or_else(|error| error.0, |status| status.0) {
            0 => {}
            error_codes::CL_DEVICE_NOT_AVAILABLE => return Err(Halt::With(Response::DeviceLost)),
            // OpenCL has no other way to say that a kernel faulted or hung.
            error_codes::CL_OUT_OF_RESOURCES if job.is_small() => {
                return Err(Halt::With(Response::DeviceLost));
            }
            status if SHORTAGES.contains(&status) => {
                return Err(refused("the launch")(ClError(status)));
            }
            status => {
                return Err(Halt::With(Response::Refused(format!(
                    "the launch ended with status {status}"
                ))));
            }
        }
        for (index, (buffer, mut bytes)) in buffers {
            // SAFETY: the read blocks, and is as long as the buffer.
            unsafe { self.queue.enqueue_read_buffer(&buffer, CL_BLOCKING, 0, &mut bytes, &[]) }?;
            exchange.write(index, &bytes)?;
        }
        Ok(printed)
    }

    /// Gives the buffers that the kernel may write, each with room for its bytes.
    fn pass_arguments(
        &self,
        kernel: &Kernel,
        job: &DriverJob,
        exchange: &Exchange,
    ) -> Result<Buffers, Halt> {
        let mut buffers = Buffers::new();
        for (&argument, position) in job.run.bindings.arguments.iter().zip(0..) {
            let set = |size, value: *const u8| {
                // SAFETY: `value` is null for local memory, and else points to `size` bytes, which are copied.
                unsafe { kernel::set_kernel_arg(kernel.get(), position, size, value.cast()) }
                    .map_err(|code| refused("clSetKernelArg")(ClError(code)))
            };
            match argument {
                Argument::Local(bytes) => set(bytes as usize, ptr::null())?,
                Argument::Value(index) => {
                    let bytes = exchange.read_to_vec(index, job.lengths[index])?;
                    set(bytes.len(), bytes.as_ptr())?;
                }
                Argument::Buffer(index) => {
                    if let Entry::Vacant(place) = buffers.entry(index) {
                        let mut bytes = exchange.read_to_vec(index, job.lengths[index])?;
                        let (flags, source) =
                            (CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, bytes.as_mut_ptr());
                        // SAFETY: this many bytes are copied from the source.
                        let buffer = unsafe {
                            Buffer::create(&self.context, flags, bytes.len(), source.cast())
                        };
                        let lack = |error: ClError| {
                            let buffer = format!("a buffer of {} bytes ({error})", bytes.len());
                            match SHORTAGES.contains(&error.0) {
                                true => anyhow!("the device has no room for {buffer}").into(),
                                false => unsupported(buffer),
                            }
                        };
                        place.insert((buffer.map_err(lack)?, bytes));
                    }
                    let handle = buffers[&index].0.get();
                    set(size_of_val(&handle), ptr::from_ref(&handle).cast())?;
                }
                other => return Err(unsupported(format!("the argument {other:?}"))),
            }
        }
        Ok(buffers)
    }
}

type Buffers = BTreeMap<usize, (Buffer<u8>, Vec<u8>)>;
