//! A context with no window, through EGL's surfaceless platform.

use super::functions::Functions;
use anyhow::{Context as _, bail, ensure};
use assay_oracle::needs::opengl::Gl;
use libloading::Library;
use std::{
    collections::BTreeSet,
    ffi::{CStr, c_char, c_void},
    ptr::{null, null_mut},
};

const NO_DRIVER: &str = "check the driver's vendor file, or install one \
    (Debian: libegl-mesa0 and libgl1-mesa-dri; scripts/install-drivers.sh installs a newer one)";

const EGL_PLATFORM_SURFACELESS_MESA: u32 = 0x31DD;
const EGL_OPENGL_API: u32 = 0x30A2;
const EGL_CONTEXT_MAJOR_VERSION: i32 = 0x3098;
const EGL_CONTEXT_MINOR_VERSION: i32 = 0x30FB;
const EGL_CONTEXT_OPENGL_DEBUG: i32 = 0x31B0;
const EGL_NONE: i32 = 0x3038;

/// What the debug output may say against our calls. The rest is about shaders and speed.
const COMPLAINTS: [Gl; 4] = [
    Gl::DEBUG_TYPE_ERROR,
    Gl::DEBUG_TYPE_DEPRECATED_BEHAVIOR,
    Gl::DEBUG_TYPE_UNDEFINED_BEHAVIOR,
    Gl::DEBUG_TYPE_PORTABILITY,
];
const LONGEST_MESSAGE: usize = 1 << 16;

type Handle = *mut c_void;

/// It is current on the thread that opened it, which alone calls it.
pub(super) struct Context {
    functions: Functions,
    pub extensions: BTreeSet<String>,
}

impl std::ops::Deref for Context {
    type Target = Functions;

    fn deref(&self) -> &Functions {
        &self.functions
    }
}

impl Context {
    pub fn open() -> anyhow::Result<Self> {
        // SAFETY: the library is the system's loader of EGL, and it is never unloaded.
        let egl = unsafe { Library::new("libEGL.so.1") }
            .context("cannot load EGL: install it (Debian: libegl1)")?;
        let mut gl =
            Self { functions: connect(Box::leak(egl.into()))?, extensions: BTreeSet::new() };
        gl.extensions = gl.list_extensions();
        ensure!(
            gl.extensions.contains("GL_ARB_gl_spirv"),
            "{} lacks GL_ARB_gl_spirv: use a newer driver",
            gl.title()
        );
        // SAFETY: each list of ids is empty.
        unsafe {
            (gl.Enable)(Gl::DEBUG_OUTPUT);
            (gl.Enable)(Gl::DEBUG_OUTPUT_SYNCHRONOUS);
            (gl.DebugMessageControl)(Gl::DONT_CARE, Gl::DONT_CARE, Gl::DONT_CARE, 0, null(), 0);
            for kind in COMPLAINTS {
                (gl.DebugMessageControl)(Gl::DEBUG_SOURCE_API, kind, Gl::DONT_CARE, 0, null(), 1);
            }
        }
        Ok(gl)
    }

    pub fn title(&self) -> String {
        format!("{}, {}", self.string(Gl::RENDERER), self.string(Gl::VERSION))
    }

    pub fn string(&self, name: Gl) -> String {
        // SAFETY: it gives null or a string.
        unsafe { text((self.GetString)(name)) }
    }

    fn list_extensions(&self) -> BTreeSet<String> {
        // SAFETY: likewise.
        let nth = |index| unsafe { text((self.GetStringi)(Gl::EXTENSIONS, index as u32)) };
        (0..self.number(Gl::NUM_EXTENSIONS)).map(nth).collect()
    }

    pub fn number(&self, name: Gl) -> u64 {
        // No query of OpenGL has more values.
        let mut values = [0; 16];
        // SAFETY: so there is room for them.
        unsafe { (self.GetInteger64v)(name, values.as_mut_ptr()) };
        // Some drivers keep an unsigned limit in a signed word.
        values[0].try_into().unwrap_or(i32::MAX as u64)
    }

    pub fn nth(&self, name: Gl, index: u32) -> u32 {
        let mut values = [0; 16];
        // SAFETY: as in `number`.
        unsafe { (self.GetIntegeri_v)(name, index, values.as_mut_ptr()) };
        values[0].cast_unsigned()
    }

    /// Whether the context is still there. An error since the last call is ours, or the machine's,
    /// and never a finding.
    pub fn check(&self) -> anyhow::Result<bool> {
        let mut messages = Vec::new();
        let next = |room, length, bytes| {
            let unwanted = null_mut();
            // SAFETY: `written` gives room for one message and its length.
            unsafe {
                (self.GetDebugMessageLog)(
                    1, room, unwanted, unwanted, unwanted, unwanted, length, bytes,
                )
            };
        };
        while let Some(message) = Some(written(next)).filter(|it| !it.is_empty()) {
            messages.push(message);
        }
        // SAFETY: it takes no pointer.
        match unsafe { (self.GetError)() } {
            0 if messages.is_empty() => Ok(true),
            error if error == Gl::CONTEXT_LOST as u32 => Ok(false),
            error if error == Gl::OUT_OF_MEMORY as u32 => bail!("OpenGL is out of memory"),
            error => bail!(
                "OpenGL objects to a call of ours, with the error {error:#x}: {}",
                messages.join("; ")
            ),
        }
    }
}

/// The text that a function writes, given the room, a place for the length, and a place for the bytes.
pub(super) fn written(write: impl FnOnce(i32, *mut i32, *mut u8)) -> String {
    let (mut bytes, mut length) = (vec![0; LONGEST_MESSAGE], 0);
    write(LONGEST_MESSAGE as i32, &mut length, bytes.as_mut_ptr());
    bytes.truncate(length.try_into().unwrap_or(0));
    String::from_utf8_lossy(&bytes).trim_end_matches(['\0', '\n']).to_owned()
}

/// # Safety
/// The pointer is null, or leads to a string.
unsafe fn text(pointer: *const c_char) -> String {
    // SAFETY: as the caller promises.
    let found = (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) });
    found.unwrap_or_default().to_string_lossy().into_owned()
}

/// Makes a context current. Its profile is the core one.
fn connect(egl: &'static Library) -> anyhow::Result<Functions> {
    macro_rules! function {
        ($name:literal, $($signature:tt)*) => {
            *egl.get::<unsafe extern "system" $($signature)*>($name).context("EGL is older than 1.5")?
        };
    }
    let version = [EGL_CONTEXT_MAJOR_VERSION, 4, EGL_CONTEXT_MINOR_VERSION, 5];
    let attributes = [&version[..], &[EGL_CONTEXT_OPENGL_DEBUG, 1, EGL_NONE]].concat();
    // SAFETY: the signatures are those of EGL 1.5, which allows each null, and the list has its end.
    unsafe {
        let get_display =
            function!(b"eglGetPlatformDisplay", fn(u32, Handle, *const isize) -> Handle);
        let initialise = function!(b"eglInitialize", fn(Handle, *mut i32, *mut i32) -> u32);
        let bind_api = function!(b"eglBindAPI", fn(u32) -> u32);
        let create =
            function!(b"eglCreateContext", fn(Handle, Handle, Handle, *const i32) -> Handle);
        let make_current = function!(b"eglMakeCurrent", fn(Handle, Handle, Handle, Handle) -> u32);
        let address = function!(b"eglGetProcAddress", fn(*const c_char) -> *const c_void);

        let display = get_display(EGL_PLATFORM_SURFACELESS_MESA, null_mut(), null());
        ensure!(
            !display.is_null() && initialise(display, null_mut(), null_mut()) != 0,
            "no EGL driver has a surfaceless display: {NO_DRIVER}"
        );
        ensure!(bind_api(EGL_OPENGL_API) != 0, "the EGL driver has no OpenGL: {NO_DRIVER}");
        let context = create(display, null_mut(), null_mut(), attributes.as_ptr());
        ensure!(
            !context.is_null() && make_current(display, null_mut(), null_mut(), context) != 0,
            "the EGL driver gives no context of OpenGL 4.5: {NO_DRIVER}"
        );
        Functions::load(|name| address(name))
    }
}
