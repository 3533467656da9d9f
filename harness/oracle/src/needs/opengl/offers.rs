//! The part of Vulkan's features that OpenGL 4.5 has too (`GL_ARB_gl_spirv`, A.spv).

use super::formats;
use assay_ir::{
    Construct, Environment, Feature, Features, ImageUse, Module, TexelFormat,
    spirv::{BuiltIn, Capability},
};

const INT64: &str = "GL_ARB_gpu_shader_int64";

/// Those of OpenGL that a module needs.
pub fn extensions(module: &Module) -> impl Iterator<Item = &'static str> {
    let int64 = module.capabilities.contains(&Capability::Int64).then_some(INT64);
    ["GL_ARB_gl_spirv"].into_iter().chain(int64)
}

/// Of a driver that lists these extensions. The limits are the least ones.
pub fn features(has_extension: impl Fn(&str) -> bool) -> Features {
    use {Capability::*, Feature::*};
    let mut features = Features::minimal(Environment::Vulkan);
    features.capabilities.extend([
        Geometry,
        GeometryPointSize,
        Tessellation,
        TessellationPointSize,
        Float64,
        DerivativeControl,
        SampleRateShading,
        InterpolationFunction,
        UniformBufferArrayDynamicIndexing,
        StorageBufferArrayDynamicIndexing,
    ]);
    features.capabilities.extend(has_extension(INT64).then_some(Int64));
    features.features.extend([Opengl, Draws, ProvokingVertexLast, DepthClamp, ByteIndices]);
    // Whether a stage has storage blocks is one of its limits.
    features.features.extend([VertexStores, FragmentStores]);
    // With one sample, OpenGL ignores the mask and Vulkan does not.
    features.refused.insert(Construct::BuiltIn(BuiltIn::SampleMask));
    features.limits.push_constant_bytes = 0;
    for format in TexelFormat::all() {
        let attached = match format.is_depth() {
            true => ImageUse::DepthAttachment,
            false => ImageUse::ColourAttachment,
        };
        features.images.allow(format, formats::of_attachment(format).map(|_| attached));
        features
            .images
            .allow(format, formats::of_attribute(format).map(|_| ImageUse::VertexAttribute));
    }
    features
}
