//! The render pass and the fixed-function state of a graphics pipeline.

use super::images::{LAYOUT, format};
use ash::{prelude::VkResult, vk};
use assay_ir::{Draw, Image, Provoking, Topology, Viewport};
use std::slice;

/// It loads and stores the attachments, in the order of [`Draw::attachments`].
///
/// # Safety
/// The draw was admitted.
pub(super) unsafe fn render_pass(device: &ash::Device, draw: &Draw) -> VkResult<vk::RenderPass> {
    let describe = |image: &Image| {
        vk::AttachmentDescription::default()
            .format(format(image.format))
            .samples(vk::SampleCountFlags::TYPE_1)
            .load_op(vk::AttachmentLoadOp::LOAD)
            .store_op(vk::AttachmentStoreOp::STORE)
            .initial_layout(LAYOUT)
            .final_layout(LAYOUT)
    };
    let attachments = Vec::from_iter(draw.attachments().map(describe));
    let refer = |attachment| vk::AttachmentReference { attachment, layout: LAYOUT };
    let mut colours = vec![refer(vk::ATTACHMENT_UNUSED); locations(draw)];
    for (index, colour) in (0..).zip(&draw.colours) {
        colours[colour.location as usize] = refer(index);
    }
    let depth = refer(draw.depth.map_or(vk::ATTACHMENT_UNUSED, |_| draw.colours.len() as u32));
    let subpass = vk::SubpassDescription::default()
        .color_attachments(&colours)
        .depth_stencil_attachment(&depth);
    let info = vk::RenderPassCreateInfo::default()
        .attachments(&attachments)
        .subpasses(slice::from_ref(&subpass));
    // SAFETY: as the caller promises.
    unsafe { device.create_render_pass(&info, None) }
}

fn locations(draw: &Draw) -> usize {
    draw.colours.iter().map(|colour| colour.location as usize + 1).max().unwrap_or(0)
}

pub(super) fn area(draw: &Draw) -> vk::Rect2D {
    vk::Extent2D { width: draw.frame[0], height: draw.frame[1] }.into()
}

/// Adds the draw's state to `start`, which has the stages, the layout and the render pass.
///
/// # Safety
/// The draw was admitted, and `start` is complete but for that state.
pub(super) unsafe fn pipeline(
    device: &ash::Device,
    draw: &Draw,
    start: vk::GraphicsPipelineCreateInfo,
) -> VkResult<vk::Pipeline> {
    let (mut bindings, mut attributes) = (Vec::new(), Vec::new());
    // Each attribute has a binding of its own, whose offset no limit holds.
    for (binding, each) in (0..).zip(draw.vertices().into_iter().flat_map(|it| &it.attributes)) {
        let input_rate = vk::VertexInputRate::from_raw(each.per_instance.into());
        bindings.push(vk::VertexInputBindingDescription {
            binding,
            stride: each.stride,
            input_rate,
        });
        let (location, format) = (each.location, format(each.format));
        attributes.push(vk::VertexInputAttributeDescription {
            location,
            binding,
            format,
            offset: 0,
        });
    }
    let input = vk::PipelineVertexInputStateCreateInfo::default()
        .vertex_binding_descriptions(&bindings)
        .vertex_attribute_descriptions(&attributes);
    let topology = draw.vertices().map_or(Topology::Triangles, |it| it.topology);
    let assembly = vk::PipelineInputAssemblyStateCreateInfo::default()
        .topology(vk::PrimitiveTopology::from_raw(topology.vulkan().0));
    let mut patches = vk::PipelineTessellationStateCreateInfo::default();
    let Viewport { origin: [x, y], size: [width, height], depth: [min_depth, max_depth], .. } =
        draw.viewport;
    let (viewports, scissors) =
        ([vk::Viewport { x, y, width, height, min_depth, max_depth }], [area(draw)]);
    let viewport =
        vk::PipelineViewportStateCreateInfo::default().viewports(&viewports).scissors(&scissors);
    let mut last = vk::PipelineRasterizationProvokingVertexStateCreateInfoEXT::default()
        .provoking_vertex_mode(vk::ProvokingVertexModeEXT::LAST_VERTEX);
    let mut raster = vk::PipelineRasterizationStateCreateInfo::default()
        .depth_clamp_enable(draw.clamps_depth)
        .line_width(1.0);
    if draw.provoking == Provoking::Last {
        raster = raster.push_next(&mut last);
    }
    let samples = vk::PipelineMultisampleStateCreateInfo::default()
        .rasterization_samples(vk::SampleCountFlags::TYPE_1);
    let depth = draw.depth.map_or_else(Default::default, |depth| {
        vk::PipelineDepthStencilStateCreateInfo::default()
            .depth_test_enable(true)
            .depth_write_enable(depth.writes)
            .depth_compare_op(vk::CompareOp::from_raw(depth.test as i32))
    });
    let unblended = vk::PipelineColorBlendAttachmentState::default()
        .color_write_mask(vk::ColorComponentFlags::RGBA);
    let unblended = vec![unblended; locations(draw)];
    let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&unblended);
    let mut info = start
        .viewport_state(&viewport)
        .rasterization_state(&raster)
        .multisample_state(&samples)
        .depth_stencil_state(&depth)
        .color_blend_state(&blend);
    if draw.vertices().is_some() {
        info = info.vertex_input_state(&input).input_assembly_state(&assembly);
    }
    if let Topology::Patches(points) = topology {
        patches.patch_control_points = points;
        info = info.tessellation_state(&patches);
    }
    // SAFETY: as the caller promises, and all that `info` points to outlives the call.
    let made = unsafe { device.create_graphics_pipelines(Default::default(), &[info], None) };
    Ok(made.map_err(|(_, error)| error)?[0])
}
