//! An OpenGL driver, from inside a worker.

#![expect(unsafe_code, reason = "the boundary to the driver")]

mod context;
mod frame;
mod functions;
mod program;

use super::{
    api::Api,
    worker::{Description, DriverJob, DriverOptions, Exchange},
};
use anyhow::ensure;
use assay_ir::Features;
use assay_oracle::{
    needs::{
        admit::{Lack, require},
        opengl::{self, BLOCK_PADDING, Gl, Launch},
    },
    target::Response,
};
use context::Context;
use program::Program;
use std::{
    collections::{BTreeMap, btree_map::Entry},
    fs,
};

const ALL_BARRIER_BITS: u32 = u32::MAX;

/// Nothing here needs to be destroyed: a worker ends by being killed.
pub(super) struct Driver {
    gl: Context,
    compile_only: bool,
    /// That of the last job, which the next may use again.
    program: Option<Program>,
}

/// The names of a job's buffers, by their indices.
type Buffers = BTreeMap<usize, u32>;

/// EGL's surfaceless platform shows one device.
pub(super) fn list_devices() -> anyhow::Result<Vec<String>> {
    Ok(vec![Context::open()?.title()])
}

impl Driver {
    pub fn open(options: &DriverOptions) -> anyhow::Result<(Self, Description)> {
        let gl = Context::open()?;
        options.device.pick(Api::Opengl, &[gl.title()])?;
        let name = gl.string(Gl::RENDERER);
        let description = Description {
            version: gl.string(Gl::VERSION),
            library: library(),
            is_cpu: ["llvmpipe", "softpipe"].iter().any(|it| name.contains(it)),
            features: vec![features(&gl)],
            name,
            ..Description::default()
        };
        frame::lay_out_as_vulkan(&gl);
        ensure!(gl.check()?, "the OpenGL context was lost at once");
        Ok((Self { gl, compile_only: options.compile_only, program: None }, description))
    }

    pub fn run(&mut self, job: &DriverJob, exchange: &Exchange) -> anyhow::Result<Response> {
        let modules = Vec::from_iter(job.shaders.iter().map(|shader| &shader.words[..]));
        let launch = Launch::new(&modules, &job.run, &job.lengths);
        let response = match launch.and_then(|launch| self.admit(&launch).map(|()| launch)) {
            Ok(launch) => self.perform(&launch, job, exchange)?,
            Err(lack) => Response::Unsupported(lack),
        };
        Ok(if self.gl.check()? { response } else { Response::DeviceLost })
    }

    fn admit(&self, launch: &Launch) -> Result<(), Lack> {
        for need in &launch.needs {
            require(need.count <= self.gl.number(need.limit), || {
                format!("a {} of {}", need.limit, need.count)
            })?;
        }
        launch.blocks.iter().try_for_each(|block| {
            require(block.offset.is_multiple_of(self.gl.number(block.alignment())), || {
                format!(
                    "an offset of {} that is no multiple of {}",
                    block.offset,
                    block.alignment()
                )
            })
        })
    }

    fn perform(
        &mut self,
        launch: &Launch,
        job: &DriverJob,
        exchange: &Exchange,
    ) -> anyhow::Result<Response> {
        let gl = &self.gl;
        self.program.take_if(|last| last.shaders != launch.shaders).inspect(|it| it.delete(gl));
        if self.program.is_none() {
            match Program::link(gl, &launch.shaders) {
                Ok(program) => self.program = Some(program),
                Err(refusal) => return Ok(Response::Refused(refusal)),
            }
        }
        if self.compile_only {
            return Ok(Response::Compiled);
        }
        let inputs = job.run.draw().into_iter().flat_map(|draw| draw.inputs());
        let mut buffers = Buffers::new();
        for index in launch.blocks.iter().map(|block| block.buffer).chain(inputs) {
            if let Entry::Vacant(slot) = buffers.entry(index) {
                slot.insert(upload(gl, exchange.read_to_vec(index, job.lengths[index])?));
            }
        }
        for block in &launch.blocks {
            let (offset, size) = (block.offset as isize, block.size as isize);
            // SAFETY: it takes no pointer.
            unsafe {
                (gl.BindBufferRange)(block.target, block.slot, buffers[&block.buffer], offset, size)
            };
        }
        match (&launch.drawing, job.run.groups()) {
            (Some(drawing), _) => frame::draw(gl, drawing, &buffers, exchange)?,
            // SAFETY: it takes no pointer.
            (None, [x, y, z]) => unsafe { (gl.DispatchCompute)(x, y, z) },
        }
        let writable = job.run.bindings.writable_buffers();
        for (index, name) in buffers {
            let mut bytes =
                vec![0u8; if writable.contains(&index) { job.lengths[index] } else { 0 }];
            // SAFETY: the vector has room for what is read, and there is one name to delete.
            unsafe {
                (gl.MemoryBarrier)(ALL_BARRIER_BITS);
                (gl.GetNamedBufferSubData)(name, 0, bytes.len() as isize, bytes.as_mut_ptr());
                (gl.DeleteBuffers)(1, &name);
            }
            exchange.write(index, &bytes)?;
        }
        Ok(Response::Ran(Default::default()))
    }
}

fn upload(gl: &Context, mut bytes: Vec<u8>) -> u32 {
    bytes.extend([0; BLOCK_PADDING as usize]);
    let mut name = 0;
    // SAFETY: there is room for one name, and the vector has that many bytes.
    unsafe {
        (gl.CreateBuffers)(1, &mut name);
        (gl.NamedBufferStorage)(name, bytes.len() as isize, bytes.as_ptr(), 0);
    }
    name
}

fn features(gl: &Context) -> Features {
    let mut features = opengl::features(|name| gl.extensions.contains(name));
    let number = |limit| gl.number(limit).try_into().unwrap_or(u32::MAX);
    let limits = &mut features.limits;
    limits.workgroup_size = [0, 1, 2].map(|axis| gl.nth(Gl::MAX_COMPUTE_WORK_GROUP_SIZE, axis));
    limits.workgroup_invocations = number(Gl::MAX_COMPUTE_WORK_GROUP_INVOCATIONS);
    limits.workgroup_memory_bytes = number(Gl::MAX_COMPUTE_SHARED_MEMORY_SIZE);
    limits.storage_buffers = number(Gl::MAX_COMPUTE_SHADER_STORAGE_BLOCKS);
    features.images.sub_pixel_bits = number(Gl::SUBPIXEL_BITS);
    features
}

/// The one that holds the compiler. Every function's address is in the loader, and so tells nothing.
fn library() -> Option<String> {
    let maps = fs::read_to_string("/proc/self/maps").ok()?;
    let paths = || maps.lines().filter_map(|line| Some(&line[line.find('/')?..]));
    let marks = ["/libgallium", "_dri.so", "/libnvidia-eglcore", "/libEGL_"];
    marks.iter().find_map(|mark| paths().find(|path| path.contains(mark))).map(String::from)
}
