//! One draw: its attachments, its state and its vertices.

use super::{Buffers, context::Context};
use crate::worker::Exchange;
use anyhow::ensure;
use assay_oracle::needs::opengl::{Attachment, Drawing, Gl, Input};

/// Row 0 stays at y = -1. OpenGL counts it as the lowest, so what Vulkan calls counter-clockwise is
/// clockwise here, and a point's coordinates start at its lower left.
pub(super) fn lay_out_as_vulkan(gl: &Context) {
    // SAFETY: they take no pointer.
    unsafe {
        (gl.ClipControl)(Gl::LOWER_LEFT, Gl::ZERO_TO_ONE);
        (gl.FrontFace)(Gl::CW);
        (gl.PointParameteri)(Gl::POINT_SPRITE_COORD_ORIGIN, Gl::LOWER_LEFT as i32);
        (gl.Enable)(Gl::PROGRAM_POINT_SIZE);
        (gl.Disable)(Gl::DITHER);
        (gl.PixelStorei)(Gl::PACK_ALIGNMENT, 1);
        (gl.PixelStorei)(Gl::UNPACK_ALIGNMENT, 1);
    }
}

pub(super) fn draw(
    gl: &Context,
    drawing: &Drawing,
    buffers: &Buffers,
    exchange: &Exchange,
) -> anyhow::Result<()> {
    let [width, height] = drawing.frame.map(u32::cast_signed);
    let (mut framebuffer, mut textures, mut outputs) = (0, Vec::new(), Vec::new());
    // SAFETY: there is room for one name.
    unsafe {
        (gl.CreateFramebuffers)(1, &mut framebuffer);
        (gl.BindFramebuffer)(Gl::FRAMEBUFFER, framebuffer);
        (gl.FramebufferParameteri)(Gl::FRAMEBUFFER, Gl::FRAMEBUFFER_DEFAULT_WIDTH, width);
        (gl.FramebufferParameteri)(Gl::FRAMEBUFFER, Gl::FRAMEBUFFER_DEFAULT_HEIGHT, height);
    }
    for &Attachment { location, image, internal_format, format, ty } in &drawing.attachments {
        let texels = exchange.read_to_vec(image.buffer, image.bytes())?;
        let point =
            location.map_or(Gl::DEPTH_ATTACHMENT as u32, |it| Gl::COLOR_ATTACHMENT0 as u32 + it);
        if let Some(location) = location.map(|it| it as usize) {
            outputs.resize(outputs.len().max(location + 1), 0);
            outputs[location] = point;
        }
        let mut texture = 0;
        // SAFETY: the image has the frame's size, and its rows are read with no gaps.
        unsafe {
            (gl.CreateTextures)(Gl::TEXTURE_2D, 1, &mut texture);
            (gl.TextureStorage2D)(texture, 1, internal_format, width, height);
            (gl.TextureSubImage2D)(texture, 0, 0, 0, width, height, format, ty, texels.as_ptr());
            (gl.FramebufferTexture)(Gl::FRAMEBUFFER, point, texture, 0);
        }
        textures.push((texture, texels));
    }
    // SAFETY: the pointer comes with the length of its list.
    let status = unsafe {
        (gl.DrawBuffers)(outputs.len() as i32, outputs.as_ptr());
        (gl.CheckFramebufferStatus)(Gl::FRAMEBUFFER)
    };
    ensure!(
        status == Gl::FRAMEBUFFER_COMPLETE as u32,
        "our framebuffer has the status {status:#x}"
    );
    set_state(gl, drawing);
    submit(gl, drawing, buffers);
    for (each, (texture, mut texels)) in drawing.attachments.iter().zip(textures) {
        // SAFETY: the driver is told how much room there is.
        unsafe {
            (gl.GetTextureImage)(
                texture,
                0,
                each.format,
                each.ty,
                texels.len() as i32,
                texels.as_mut_ptr(),
            );
            (gl.DeleteTextures)(1, &texture);
        }
        exchange.write(each.image.buffer, &texels)?;
    }
    // SAFETY: there is one name.
    unsafe { (gl.DeleteFramebuffers)(1, &framebuffer) };
    Ok(())
}

fn set_state(gl: &Context, drawing: &Drawing) {
    let ([x, y, width, height], [near, far]) = (drawing.viewport, drawing.depth_range);
    let switch = |is_on| if is_on { gl.Enable } else { gl.Disable };
    // SAFETY: they take no pointer.
    unsafe {
        (gl.Viewport)(x, y, width, height);
        (gl.DepthRangef)(near, far);
        (gl.ProvokingVertex)(drawing.provoking);
        switch(drawing.clamps_depth)(Gl::DEPTH_CLAMP);
        switch(drawing.depth_test.is_some())(Gl::DEPTH_TEST);
        if let Some((test, writes)) = drawing.depth_test {
            (gl.DepthFunc)(test);
            (gl.DepthMask)(writes.into());
        }
        if let Some(count) = drawing.patch_vertices {
            (gl.PatchParameteri)(Gl::PATCH_VERTICES, count.cast_signed());
        }
    }
}

fn submit(gl: &Context, drawing: &Drawing, buffers: &Buffers) {
    let (vertices, mode, mut array) = (&drawing.vertices, drawing.mode, 0);
    let [first, count, instances] =
        [vertices.first, vertices.count, vertices.instances].map(u32::cast_signed);
    // SAFETY: every attribute and index comes from a buffer, inside which the draw is known to stay.
    unsafe {
        (gl.CreateVertexArrays)(1, &mut array);
        (gl.BindVertexArray)(array);
        for &Input { attribute, components, ty, is_integer, is_normalised } in &drawing.inputs {
            let (location, components) = (attribute.location, components.cast_signed());
            (gl.EnableVertexAttribArray)(location);
            match is_integer {
                true => (gl.VertexAttribIFormat)(location, components, ty, 0),
                false => (gl.VertexAttribFormat)(location, components, ty, is_normalised.into(), 0),
            }
            let (offset, stride) = (attribute.offset as isize, attribute.stride.cast_signed());
            (gl.BindVertexBuffer)(location, buffers[&attribute.buffer], offset, stride);
            (gl.VertexBindingDivisor)(location, attribute.per_instance.into());
        }
        let base = vertices.first_instance;
        match vertices.indices.zip(drawing.index_type) {
            Some((indices, ty)) => {
                (gl.VertexArrayElementBuffer)(array, buffers[&indices.buffer]);
                (gl.DrawElementsInstancedBaseInstance)(
                    mode,
                    count,
                    ty,
                    drawing.index_offset(),
                    instances,
                    base,
                );
            }
            None => (gl.DrawArraysInstancedBaseInstance)(mode, first, count, instances, base),
        }
        (gl.DeleteVertexArrays)(1, &array);
    }
}
