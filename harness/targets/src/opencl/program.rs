//! From SPIR-V to a program that can run: built from one module, or linked from several.

use super::{Driver, Halt, refused, unsupported};
use crate::{console, worker::Shader};
use assay_ir::binary::bytes_from_words;
use assay_oracle::needs::admit::Constant;
use opencl3::{
    error_codes::ClError,
    kernel::{self, Kernel},
    program::{self, CL_PROGRAM_BUILD_LOG, Program},
    types::cl_program,
};
use std::{
    ffi::{CString, c_void},
    ptr,
};

pub(super) struct Executable {
    /// One for each module.
    objects: Vec<Program>,
    /// A bare handle, since `Program::link` of opencl3 passes a program for the context.
    linked: Option<cl_program>,
}

impl Executable {
    pub fn kernel(&self, name: &str) -> Result<Kernel, Halt> {
        let made = kernel::create_kernel(
            self.linked.unwrap_or(self.objects[0].get()),
            &CString::new(name)?,
        );
        made.map(Kernel::new).map_err(|code| refused("clCreateKernel")(ClError(code)))
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and nothing uses it after this.
        self.linked.into_iter().for_each(|linked| _ = unsafe { program::release_program(linked) });
    }
}

unsafe extern "C" fn print_log(program: cl_program, device: *mut c_void) {
    if let Ok(log) = program::get_program_build_info(program, device, CL_PROGRAM_BUILD_LOG) {
        console::complain(String::from(log));
    }
}

impl Driver {
    pub(super) fn program(&self, shader: &Shader) -> Result<Executable, Halt> {
        let (device, is_alone) = (self.survey.device.id(), shader.libraries.is_empty());
        let flags = if self.options.optimise { "" } else { "-cl-opt-disable" };
        let libraries = shader.libraries.iter().map(|(words, constants)| (words, constants));
        let mut objects = Vec::new();
        for (words, constants) in
            [(&shader.words, &shader.plan.constants)].into_iter().chain(libraries)
        {
            let mut object = self.load(words, constants)?;
            let made = match is_alone {
                true => object.build(&[device], flags).map_err(refused("clBuildProgram")),
                false => {
                    object.compile(&[device], flags, &[], &[]).map_err(refused("clCompileProgram"))
                }
            };
            made.inspect_err(|_| {
                console::complain(object.get_build_log(device).unwrap_or_default())
            })?;
            objects.push(object);
        }
        let linked = (!is_alone).then(|| self.link(&objects)).transpose()?;
        Ok(Executable { objects, linked })
    }

    fn load(&self, words: &[u32], constants: &[Constant]) -> Result<Program, Halt> {
        if !constants.is_empty() && self.survey.api < (2, 2) {
            return Err(unsupported("specialization, which came with OpenCL 2.2".into()));
        }
        let program = Program::create_from_il(&self.context, &bytes_from_words(words))
            .map_err(refused("clCreateProgramWithIL"))?;
        for Constant { id, bytes } in constants {
            // SAFETY: the size is that of the bytes, which are copied.
            unsafe { program.set_specialization_constant(*id, bytes.len(), bytes.as_ptr().cast()) }
                .map_err(refused("clSetProgramSpecializationConstant"))?;
        }
        Ok(program)
    }

    fn link(&self, objects: &[Program]) -> Result<cl_program, Halt> {
        let (device, inputs) =
            (self.survey.device.id(), Vec::from_iter(objects.iter().map(Program::get)));
        // SAFETY: the inputs are live programs of the context, and `print_log` takes the device.
        let link = |notify, data| unsafe {
            program::link_program(self.context.get(), &[device], c"", &inputs, notify, data)
        };
        link(None, ptr::null_mut()).map_err(|code| {
            // The binding drops the handle of a program that failed, so only a callback gets at its log.
            drop(Executable { objects: Vec::new(), linked: link(Some(print_log), device).ok() });
            refused("clLinkProgram")(ClError(code))
        })
    }
}
