//! The functions of OpenGL 4.5 and `GL_ARB_gl_spirv` that we call.

use anyhow::ensure;
use assay_oracle::needs::opengl::Gl;
use std::ffi::{CString, c_char, c_void};

macro_rules! functions {
    ($($name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        #[expect(non_snake_case, reason = "each is named as in C, without `gl`")]
        pub(super) struct Functions {
            $(pub $name: unsafe extern "system" fn($($parameter),*) $(-> $result)?,)*
        }

        impl Functions {
            /// # Safety
            /// `address` must give null, or the function of that name, which must stay loaded.
            pub unsafe fn load(address: impl Fn(*const c_char) -> *const c_void) -> anyhow::Result<Self> {
                Ok(Self {$($name: {
                    let name = concat!("gl", stringify!($name));
                    let found = address(CString::new(name)?.as_ptr());
                    ensure!(!found.is_null(), "the OpenGL driver has no {name}");
                    // SAFETY: the signature is that of OpenGL's specification.
                    unsafe {
                        std::mem::transmute::<*const c_void, unsafe extern "system" fn($($parameter),*) $(-> $result)?>(found)
                    }
                },)*})
            }
        }
    };
}

functions! {
    GetError() -> u32;
    GetString(Gl) -> *const c_char;
    GetStringi(Gl, u32) -> *const c_char;
    GetInteger64v(Gl, *mut i64);
    GetIntegeri_v(Gl, u32, *mut i32);
    Enable(Gl);
    Disable(Gl);
    DebugMessageControl(Gl, Gl, Gl, i32, *const u32, u8);
    GetDebugMessageLog(u32, i32, *mut u32, *mut u32, *mut u32, *mut u32, *mut i32, *mut u8) -> u32;

    CreateShader(Gl) -> u32;
    ShaderBinary(i32, *const u32, Gl, *const u32, i32);
    SpecializeShaderARB(u32, *const c_char, u32, *const u32, *const u32);
    GetShaderiv(u32, Gl, *mut i32);
    GetShaderInfoLog(u32, i32, *mut i32, *mut u8);
    DeleteShader(u32);
    CreateProgram() -> u32;
    AttachShader(u32, u32);
    LinkProgram(u32);
    GetProgramiv(u32, Gl, *mut i32);
    GetProgramInfoLog(u32, i32, *mut i32, *mut u8);
    UseProgram(u32);
    DeleteProgram(u32);

    CreateBuffers(i32, *mut u32);
    NamedBufferStorage(u32, isize, *const u8, u32);
    BindBufferRange(Gl, u32, u32, isize, isize);
    GetNamedBufferSubData(u32, isize, isize, *mut u8);
    DeleteBuffers(i32, *const u32);
    DispatchCompute(u32, u32, u32);
    MemoryBarrier(u32);

    CreateTextures(Gl, i32, *mut u32);
    TextureStorage2D(u32, i32, Gl, i32, i32);
    TextureSubImage2D(u32, i32, i32, i32, i32, i32, Gl, Gl, *const u8);
    GetTextureImage(u32, i32, Gl, Gl, i32, *mut u8);
    DeleteTextures(i32, *const u32);
    PixelStorei(Gl, i32);
    CreateFramebuffers(i32, *mut u32);
    BindFramebuffer(Gl, u32);
    FramebufferParameteri(Gl, Gl, i32);
    FramebufferTexture(Gl, u32, u32, i32);
    DrawBuffers(i32, *const u32);
    CheckFramebufferStatus(Gl) -> u32;
    DeleteFramebuffers(i32, *const u32);

    ClipControl(Gl, Gl);
    FrontFace(Gl);
    PointParameteri(Gl, i32);
    Viewport(i32, i32, i32, i32);
    DepthRangef(f32, f32);
    DepthFunc(Gl);
    DepthMask(u8);
    ProvokingVertex(Gl);
    PatchParameteri(Gl, i32);

    CreateVertexArrays(i32, *mut u32);
    BindVertexArray(u32);
    EnableVertexAttribArray(u32);
    VertexAttribFormat(u32, i32, Gl, u8, u32);
    VertexAttribIFormat(u32, i32, Gl, u32);
    BindVertexBuffer(u32, u32, isize, i32);
    VertexBindingDivisor(u32, u32);
    VertexArrayElementBuffer(u32, u32);
    DeleteVertexArrays(i32, *const u32);
    DrawArraysInstancedBaseInstance(Gl, i32, i32, i32, u32);
    DrawElementsInstancedBaseInstance(Gl, i32, Gl, usize, i32, u32);
}
