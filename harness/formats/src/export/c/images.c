/* An image is filled from its buffer, and copied back there if it can be written. Descriptors that
 * name one storage image share it. */
static struct { const struct descriptor *first; VkImage handle; VkImageView view; VkImageUsageFlags usage; } *made;
static size_t made_count;

static bool is_same_image(const struct descriptor *a, const struct descriptor *b)
{
    return b->image && a->buffer == b->buffer && !is_texel_buffer(b) && a->image->format == b->image->format &&
        !memcmp(&a->image->type, &b->image->type, sizeof *a->image - offsetof(struct image, type));
}

static bool is_depth(const struct image *image)
{
    return image->format >= VK_FORMAT_D16_UNORM && image->format <= VK_FORMAT_D32_SFLOAT;
}

static VkImageSubresourceRange whole(const struct image *image)
{
    return (VkImageSubresourceRange){is_depth(image) ? VK_IMAGE_ASPECT_DEPTH_BIT : VK_IMAGE_ASPECT_COLOR_BIT, 0, image->levels, 0, image->layers};
}

/* `usage` is what the descriptors do not show. */
static VkImageView view_of(const struct dispatch *dispatch, const struct descriptor *descriptor, VkImageUsageFlags usage)
{
    for (size_t i = 0; i < made_count; i++)
        if (is_same_image(descriptor, made[i].first))
            return made[i].view;
    const struct image *image = descriptor->image;
    bool is_cube = image->view == VK_IMAGE_VIEW_TYPE_CUBE || image->view == VK_IMAGE_VIEW_TYPE_CUBE_ARRAY;
    VkImageCreateInfo info = {VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO, NULL, is_cube ? VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT : 0, image->type,
        image->format, image->size, image->levels, image->layers, VK_SAMPLE_COUNT_1_BIT, .usage = usage | VK_IMAGE_USAGE_TRANSFER_DST_BIT};
    for (const struct descriptor *each = dispatch->descriptors; each < dispatch->descriptors + dispatch->descriptor_count; each++)
        if (is_same_image(descriptor, each))
            info.usage |= each->type == VK_DESCRIPTOR_TYPE_STORAGE_IMAGE ?
                VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT : VK_IMAGE_USAGE_SAMPLED_BIT;
    VkImageFormatProperties most;
    REQUIRE(!vkGetPhysicalDeviceImageFormatProperties(physical, info.format, info.imageType, info.tiling, info.usage, info.flags, &most) &&
        image->size.width <= most.maxExtent.width && image->size.height <= most.maxExtent.height && image->size.depth <= most.maxExtent.depth &&
        image->levels <= most.maxMipLevels && image->layers <= most.maxArrayLayers, "images this large");
    VkImageViewCreateInfo view = {VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO, .viewType = image->view, image->format, .subresourceRange = whole(image)};
    CHECK(vkCreateImage(device, &info, NULL, &view.image));
    VkMemoryRequirements needs;
    vkGetImageMemoryRequirements(device, view.image, &needs);
    VkMemoryAllocateInfo allocation = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, needs.size, __builtin_ctz(needs.memoryTypeBits)};
    VkDeviceMemory memory;
    CHECK(vkAllocateMemory(device, &allocation, NULL, &memory));
    CHECK(vkBindImageMemory(device, view.image, memory, 0));
    if (!(made = realloc(made, ++made_count * sizeof *made)))
        finish(TROUBLE, "there is no memory left");
    made[made_count - 1].first = descriptor;
    made[made_count - 1].handle = view.image;
    made[made_count - 1].usage = info.usage;
    CHECK(vkCreateImageView(device, &view, NULL, &made[made_count - 1].view));
    return made[made_count - 1].view;
}

static void describe_image(const struct dispatch *dispatch, const struct descriptor *each, VkWriteDescriptorSet write)
{
    VkDescriptorImageInfo info = {.imageLayout = VK_IMAGE_LAYOUT_GENERAL};
    VkBufferView texels = VK_NULL_HANDLE;
    if (each->sampler)
        CHECK(vkCreateSampler(device, each->sampler, NULL, &info.sampler));
    if (is_texel_buffer(each)) {
        VkBufferViewCreateInfo view = {VK_STRUCTURE_TYPE_BUFFER_VIEW_CREATE_INFO, NULL, 0, shared[each->buffer].handle, each->image->format, 0, each->range};
        CHECK(vkCreateBufferView(device, &view, NULL, &texels));
    } else if (each->image) {
        info.imageView = view_of(dispatch, each, 0);
    }
    write.pImageInfo = &info;
    write.pTexelBufferView = &texels;
    vkUpdateDescriptorSets(device, 1, &write, 0, NULL);
}

static void wait_for_writes(VkCommandBuffer commands)
{
    VkMemoryBarrier all = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, VK_ACCESS_MEMORY_WRITE_BIT, VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT,
        0, 1, &all, 0, NULL, 0, NULL);
}

static uint32_t side_at(uint32_t side, uint32_t level)
{
    return side >> level ? side >> level : 1;
}

static void copy_images(VkCommandBuffer commands, bool back)
{
    wait_for_writes(commands);
    for (size_t i = 0; i < made_count; i++) {
        const struct image *image = made[i].first->image;
        VkBuffer buffer = shared[made[i].first->buffer].handle;
        VkImageMemoryBarrier first = {VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER, NULL, 0, VK_ACCESS_TRANSFER_WRITE_BIT, VK_IMAGE_LAYOUT_UNDEFINED,
            VK_IMAGE_LAYOUT_GENERAL, VK_QUEUE_FAMILY_IGNORED, VK_QUEUE_FAMILY_IGNORED, made[i].handle, whole(image)};
        if (!back)
            vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, VK_PIPELINE_STAGE_TRANSFER_BIT, 0, 0, NULL, 0, NULL, 1, &first);
        VkDeviceSize start = 0;
        for (uint32_t level = 0; level < image->levels; level++) {
            VkExtent3D size = {side_at(image->size.width, level), side_at(image->size.height, level), side_at(image->size.depth, level)};
            VkBufferImageCopy region = {start, 0, 0, {whole(image).aspectMask, level, 0, image->layers}, {0, 0, 0}, size};
            if (!back)
                vkCmdCopyBufferToImage(commands, buffer, made[i].handle, VK_IMAGE_LAYOUT_GENERAL, 1, &region);
            else if (made[i].usage & VK_IMAGE_USAGE_TRANSFER_SRC_BIT)
                vkCmdCopyImageToBuffer(commands, made[i].handle, VK_IMAGE_LAYOUT_GENERAL, buffer, 1, &region);
            start += (VkDeviceSize)size.width * size.height * size.depth * image->layers * image->texel_bytes;
        }
    }
    wait_for_writes(commands);
    if (back)
        made_count = 0;
}
