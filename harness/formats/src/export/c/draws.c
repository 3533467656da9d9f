struct attribute { uint32_t location; int buffer; VkFormat format; uint32_t offset, stride; VkVertexInputRate rate; };
struct draw {
    size_t stage_count;
    const struct dispatch *stages; /* Each has only its code, its constants and its bit. */
    VkExtent2D frame;
    VkViewport viewport;
    size_t attachment_count; /* A colour's `binding` is its location. The depth comes last. */
    const struct descriptor *attachments;
    bool tests_depth, writes_depth, clamps_depth, last_provokes, is_mesh;
    VkCompareOp test;
    VkPrimitiveTopology topology;
    size_t attribute_count;
    const struct attribute *attributes;
    int index_buffer, index_bytes;
    uint32_t patch_points, first, count, first_instance, instances;
};

/*@*/
enum { MOST_COLOURS = 32 };
static VkRenderPass pass;
static VkFramebuffer framebuffer;

static void check_draw(const struct draw *draw)
{
    VkQueueFamilyProperties families[16];
    vkGetPhysicalDeviceQueueFamilyProperties(physical, &(uint32_t){COUNT(families)}, families);
    REQUIRE(families[family].queueFlags & VK_QUEUE_GRAPHICS_BIT, "a queue that computes and draws");
    REQUIRE(draw->frame.width <= limits.maxFramebufferWidth && draw->frame.height <= limits.maxFramebufferHeight, "frames this large");
    REQUIRE(draw->patch_points <= limits.maxTessellationPatchSize, "patches this large");
    VkFormatProperties format;
    for (const struct descriptor *each = draw->attachments; each < draw->attachments + draw->attachment_count; each++) {
        vkGetPhysicalDeviceFormatProperties(physical, each->image->format, &format);
        REQUIRE(format.optimalTilingFeatures & each->image->features, "attachments of this format");
        REQUIRE(each->binding < limits.maxColorAttachments && each->binding < MOST_COLOURS, "this many colour attachments");
    }
    for (const struct attribute *each = draw->attributes; each < draw->attributes + draw->attribute_count; each++) {
        vkGetPhysicalDeviceFormatProperties(physical, each->format, &format);
        REQUIRE(format.bufferFeatures & VK_FORMAT_FEATURE_VERTEX_BUFFER_BIT, "vertex attributes of this format");
        REQUIRE(each->location < limits.maxVertexInputAttributes && each->stride <= limits.maxVertexInputBindingStride, "this vertex layout");
    }
}

/* Returns how many colour locations it has. */
static uint32_t make_pass(const struct draw *draw)
{
    VkAttachmentDescription described[draw->attachment_count + 1];
    VkAttachmentReference colours[MOST_COLOURS], depth = {VK_ATTACHMENT_UNUSED, VK_IMAGE_LAYOUT_GENERAL};
    VkSubpassDescription subpass = {.pColorAttachments = colours, .pDepthStencilAttachment = &depth};
    for (size_t i = 0; i < COUNT(colours); i++)
        colours[i] = depth;
    for (uint32_t i = 0; i < draw->attachment_count; i++) {
        const struct descriptor *each = &draw->attachments[i];
        described[i] = (VkAttachmentDescription){0, each->image->format, VK_SAMPLE_COUNT_1_BIT, VK_ATTACHMENT_LOAD_OP_LOAD,
            VK_ATTACHMENT_STORE_OP_STORE, .initialLayout = VK_IMAGE_LAYOUT_GENERAL, VK_IMAGE_LAYOUT_GENERAL};
        (is_depth(each->image) ? &depth : &colours[each->binding])->attachment = i;
        if (!is_depth(each->image) && each->binding >= subpass.colorAttachmentCount)
            subpass.colorAttachmentCount = each->binding + 1;
    }
    VkRenderPassCreateInfo info = {VK_STRUCTURE_TYPE_RENDER_PASS_CREATE_INFO, NULL, 0, draw->attachment_count, described, 1, &subpass};
    CHECK(vkCreateRenderPass(device, &info, NULL, &pass));
    return subpass.colorAttachmentCount;
}

static VkPipeline compile_draw(const struct draw *draw, VkPipelineLayout layout)
{
    check_draw(draw);
    uint32_t locations = make_pass(draw), count = draw->attribute_count;
    VkPipelineShaderStageCreateInfo stages[draw->stage_count];
    for (size_t i = 0; i < draw->stage_count; i++)
        stages[i] = load_stage(&draw->stages[i]);
    VkVertexInputBindingDescription bindings[count + 1];
    VkVertexInputAttributeDescription attributes[count + 1];
    for (uint32_t i = 0; i < count; i++) {
        bindings[i] = (VkVertexInputBindingDescription){i, draw->attributes[i].stride, draw->attributes[i].rate};
        attributes[i] = (VkVertexInputAttributeDescription){draw->attributes[i].location, i, draw->attributes[i].format};
    }
    VkPipelineColorBlendAttachmentState unblended[MOST_COLOURS];
    for (size_t i = 0; i < COUNT(unblended); i++)
        unblended[i] = (VkPipelineColorBlendAttachmentState){.colorWriteMask = 0xf};
    VkPipelineRasterizationProvokingVertexStateCreateInfoEXT last = {
        VK_STRUCTURE_TYPE_PIPELINE_RASTERIZATION_PROVOKING_VERTEX_STATE_CREATE_INFO_EXT, NULL, VK_PROVOKING_VERTEX_MODE_LAST_VERTEX_EXT};
    VkGraphicsPipelineCreateInfo info = {VK_STRUCTURE_TYPE_GRAPHICS_PIPELINE_CREATE_INFO, NULL, 0, draw->stage_count, stages,
        &(VkPipelineVertexInputStateCreateInfo){VK_STRUCTURE_TYPE_PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO, NULL, 0, count, bindings, count, attributes},
        &(VkPipelineInputAssemblyStateCreateInfo){VK_STRUCTURE_TYPE_PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO, .topology = draw->topology},
        &(VkPipelineTessellationStateCreateInfo){VK_STRUCTURE_TYPE_PIPELINE_TESSELLATION_STATE_CREATE_INFO, .patchControlPoints = draw->patch_points},
        &(VkPipelineViewportStateCreateInfo){VK_STRUCTURE_TYPE_PIPELINE_VIEWPORT_STATE_CREATE_INFO, NULL, 0,
            1, &draw->viewport, 1, &(VkRect2D){{0, 0}, draw->frame}},
        &(VkPipelineRasterizationStateCreateInfo){VK_STRUCTURE_TYPE_PIPELINE_RASTERIZATION_STATE_CREATE_INFO,
            draw->last_provokes ? &last : NULL, .depthClampEnable = draw->clamps_depth, .lineWidth = 1},
        &(VkPipelineMultisampleStateCreateInfo){VK_STRUCTURE_TYPE_PIPELINE_MULTISAMPLE_STATE_CREATE_INFO, .rasterizationSamples = VK_SAMPLE_COUNT_1_BIT},
        &(VkPipelineDepthStencilStateCreateInfo){VK_STRUCTURE_TYPE_PIPELINE_DEPTH_STENCIL_STATE_CREATE_INFO, NULL, 0,
            draw->tests_depth, draw->writes_depth, draw->test},
        &(VkPipelineColorBlendStateCreateInfo){VK_STRUCTURE_TYPE_PIPELINE_COLOR_BLEND_STATE_CREATE_INFO, .attachmentCount = locations, unblended},
        .layout = layout, pass};
    if (draw->is_mesh)
        info.pVertexInputState = NULL, info.pInputAssemblyState = NULL;
    if (!draw->patch_points)
        info.pTessellationState = NULL;
    VkPipeline pipeline;
    COMPILE(vkCreateGraphicsPipelines(device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline));
    return pipeline;
}

static void attach(const struct dispatch *dispatch)
{
    const struct draw *draw = dispatch->draw;
    if (!draw)
        return;
    VkImageView views[draw->attachment_count + 1];
    for (size_t i = 0; i < draw->attachment_count; i++) {
        const struct descriptor *each = &draw->attachments[i];
        upload(each->buffer);
        views[i] = view_of(dispatch, each, VK_IMAGE_USAGE_TRANSFER_SRC_BIT |
            (is_depth(each->image) ? VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT : VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT));
    }
    VkFramebufferCreateInfo info = {VK_STRUCTURE_TYPE_FRAMEBUFFER_CREATE_INFO, NULL, 0, pass, draw->attachment_count, views,
        draw->frame.width, draw->frame.height, 1};
    CHECK(vkCreateFramebuffer(device, &info, NULL, &framebuffer));
}

static void record_draw(VkCommandBuffer commands, const struct dispatch *dispatch)
{
    const struct draw *draw = dispatch->draw;
    VkRenderPassBeginInfo begin = {VK_STRUCTURE_TYPE_RENDER_PASS_BEGIN_INFO, NULL, pass, framebuffer, {{0, 0}, draw->frame}};
    vkCmdBeginRenderPass(commands, &begin, VK_SUBPASS_CONTENTS_INLINE);
    if (draw->is_mesh) {
        void (*draw_mesh)(VkCommandBuffer, uint32_t, uint32_t, uint32_t) = (void *)vkGetDeviceProcAddr(device, "vkCmdDrawMeshTasksEXT");
        draw_mesh(commands, dispatch->groups[0], dispatch->groups[1], dispatch->groups[2]);
    } else if (draw->count && draw->instances) {
        for (uint32_t i = 0; i < draw->attribute_count; i++)
            vkCmdBindVertexBuffers(commands, i, 1, &(VkBuffer){upload(draw->attributes[i].buffer)}, &(VkDeviceSize){draw->attributes[i].offset});
        if (draw->index_bytes) {
            vkCmdBindIndexBuffer(commands, upload(draw->index_buffer), 0,
                draw->index_bytes == 1 ? VK_INDEX_TYPE_UINT8_EXT : draw->index_bytes == 2 ? VK_INDEX_TYPE_UINT16 : VK_INDEX_TYPE_UINT32);
            vkCmdDrawIndexed(commands, draw->count, draw->instances, draw->first, 0, draw->first_instance);
        } else {
            vkCmdDraw(commands, draw->count, draw->instances, draw->first, draw->first_instance);
        }
    }
    vkCmdEndRenderPass(commands);
}

static void read_attachments(const struct draw *draw)
{
    for (size_t i = 0; draw && i < draw->attachment_count; i++) {
        const struct descriptor *each = &draw->attachments[i];
        uint8_t *bytes = memcpy(buffers[each->buffer].bytes, shared[each->buffer].mapped, each->range);
        /* A copy leaves the byte above a depth of 24 bits undefined. */
        for (size_t at = 3; each->image->format == VK_FORMAT_X8_D24_UNORM_PACK32 && at < each->range; at += 4)
            bytes[at] = 0;
    }
}
