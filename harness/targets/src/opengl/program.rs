//! Compiling and linking.

use super::context::{Context, written};
use assay_oracle::needs::opengl::{Gl, Shader};
use std::ffi::CString;

pub(super) struct Program {
    name: u32,
    pub shaders: Vec<Shader>,
}

impl Program {
    /// Makes it the program in use. `Err` is a refusal, and the driver's log is printed.
    pub fn link(gl: &Context, shaders: &[Shader]) -> Result<Self, String> {
        // SAFETY: it takes no pointer.
        let program = Self { name: unsafe { (gl.CreateProgram)() }, shaders: shaders.into() };
        let attached = shaders.iter().try_for_each(|shader| program.attach(gl, shader));
        attached.and_then(|()| program.finish(gl)).inspect_err(|_| program.delete(gl))?;
        Ok(program)
    }

    fn attach(&self, gl: &Context, shader: &Shader) -> Result<(), String> {
        let Shader { words, constants, .. } = shader;
        let entry = CString::new(&*shader.entry).unwrap_or_default();
        let (ids, values): (Vec<u32>, Vec<u32>) = constants.iter().unzip();
        let mut is_compiled = 0;
        // SAFETY: each pointer comes with the length of what it points to.
        unsafe {
            let (name, bytes) = ((gl.CreateShader)(shader.kind), size_of_val(&words[..]) as i32);
            (gl.ShaderBinary)(1, &name, Gl::SHADER_BINARY_FORMAT_SPIR_V, words.as_ptr(), bytes);
            (gl.SpecializeShaderARB)(
                name,
                entry.as_ptr(),
                ids.len() as u32,
                ids.as_ptr(),
                values.as_ptr(),
            );
            (gl.GetShaderiv)(name, Gl::COMPILE_STATUS, &mut is_compiled);
            let log = written(|room, length, text| (gl.GetShaderInfoLog)(name, room, length, text));
            (gl.AttachShader)(self.name, name);
            (gl.DeleteShader)(name);
            outcome(is_compiled, "glSpecializeShader", &log)
        }
    }

    fn finish(&self, gl: &Context) -> Result<(), String> {
        let (name, mut is_linked) = (self.name, 0);
        // SAFETY: there is room for the status and for the log.
        unsafe {
            (gl.LinkProgram)(name);
            (gl.GetProgramiv)(name, Gl::LINK_STATUS, &mut is_linked);
            let log =
                written(|room, length, text| (gl.GetProgramInfoLog)(name, room, length, text));
            outcome(is_linked, "glLinkProgram", &log).map(|()| (gl.UseProgram)(name))
        }
    }

    pub fn delete(&self, gl: &Context) {
        // SAFETY: they take no pointer.
        unsafe {
            (gl.UseProgram)(0);
            (gl.DeleteProgram)(self.name);
        }
    }
}

fn outcome(status: i32, function: &str, log: &str) -> Result<(), String> {
    log.lines().for_each(|line| eprintln!("{line}"));
    if status == 0 { Err(format!("{function} failed")) } else { Ok(()) }
}
