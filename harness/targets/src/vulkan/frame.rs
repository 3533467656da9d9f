//! The framebuffer of one draw, and the commands that draw into it.

use super::{graphics, images::Images};
use ash::{ext::mesh_shader, prelude::VkResult, vk};
use assay_ir::{Draw, Primitives, Vertices};

pub(super) struct Frame<'a> {
    device: &'a ash::Device,
    draw: &'a Draw,
    pass: vk::RenderPass,
    buffer: vk::Framebuffer,
}

impl<'a> Frame<'a> {
    /// # Safety
    /// The render pass and the images were made for this draw.
    pub unsafe fn new(
        device: &'a ash::Device,
        draw: &'a Draw,
        pass: vk::RenderPass,
        images: &Images,
    ) -> VkResult<Self> {
        let views = Vec::from_iter(draw.attachments().map(|image| images.view(image)));
        let info = vk::FramebufferCreateInfo::default()
            .render_pass(pass)
            .attachments(&views)
            .width(draw.frame[0])
            .height(draw.frame[1])
            .layers(1);
        // SAFETY: as the caller promises.
        Ok(Self { device, draw, pass, buffer: unsafe { device.create_framebuffer(&info, None) }? })
    }

    /// # Safety
    /// `commands` is recording, with the draw's pipeline bound. `buffers` holds a live buffer for each
    /// of its inputs, which it stays inside.
    pub unsafe fn draw(
        &self,
        instance: &ash::Instance,
        commands: vk::CommandBuffer,
        buffers: &[vk::Buffer],
    ) {
        let begin = vk::RenderPassBeginInfo::default()
            .render_pass(self.pass)
            .framebuffer(self.buffer)
            .render_area(graphics::area(self.draw));
        // SAFETY: as the caller promises. A mesh pipeline is made only where the device has the extension.
        unsafe {
            self.device.cmd_begin_render_pass(commands, &begin, vk::SubpassContents::INLINE);
            if let Primitives::Mesh([x, y, z]) = self.draw.primitives {
                mesh_shader::Device::new(instance, self.device)
                    .cmd_draw_mesh_tasks(commands, x, y, z);
            }
            // With nothing to draw, an offset may lie past the end of its buffer.
            if let Some(vertices) =
                self.draw.vertices().filter(|it| it.count > 0 && it.instances > 0)
            {
                self.draw_vertices(commands, vertices, buffers);
            }
            self.device.cmd_end_render_pass(commands);
        }
    }

    unsafe fn draw_vertices(
        &self,
        commands: vk::CommandBuffer,
        vertices: &Vertices,
        buffers: &[vk::Buffer],
    ) {
        let Vertices { first, count, first_instance, instances, .. } = *vertices;
        let device = self.device;
        // SAFETY: as for `draw`.
        unsafe {
            for (binding, each) in (0..).zip(&vertices.attributes) {
                device.cmd_bind_vertex_buffers(
                    commands,
                    binding,
                    &[buffers[each.buffer]],
                    &[each.offset.into()],
                );
            }
            let Some(indices) = vertices.indices else {
                return device.cmd_draw(commands, count, instances, first, first_instance);
            };
            let width = match indices.bytes {
                1 => vk::IndexType::UINT8_EXT,
                2 => vk::IndexType::UINT16,
                _ => vk::IndexType::UINT32,
            };
            device.cmd_bind_index_buffer(commands, buffers[indices.buffer], 0, width);
            device.cmd_draw_indexed(commands, count, instances, first, 0, first_instance);
        }
    }
}

impl Drop for Frame<'_> {
    fn drop(&mut self) {
        // SAFETY: the queue is idle or lost.
        unsafe { self.device.destroy_framebuffer(self.buffer, None) };
    }
}
