#include <vulkan/vulkan.h>

/* The texels of an image are the first bytes of a buffer, level after level. */
struct image { VkFormat format; VkFormatFeatureFlags features; uint32_t texel_bytes; VkImageType type; VkImageViewType view; VkExtent3D size; uint32_t levels, layers; };
enum { NO_BUFFER = -1 };
struct descriptor { uint32_t set, binding, element; VkDescriptorType type; int buffer; uint64_t offset, range; uint32_t dynamic_offset;
    const struct image *image; const VkSamplerCreateInfo *sampler; };
/* The address of byte `offset` of `buffer` is written at byte `at` of `holder`. */
struct address { int holder; size_t at; int buffer; uint64_t offset; };
enum { SMALLEST = -1, LARGEST = -2 };

struct dispatch {
    const uint32_t *code;
    size_t code_size;
    const char *entry;
    uint32_t groups[3], local[3];
    uint64_t workgroup_bytes;
    size_t constant_count;
    const struct constant *constants;
    size_t descriptor_count; /* Sorted by set, binding and element. */
    const struct descriptor *descriptors;
    size_t address_count;
    const struct address *addresses;
    const struct buffer *pushed;
    int subgroup_size;
    VkPipelineShaderStageCreateFlags flags;
    VkShaderStageFlags stages; /* Of a draw, like the next. */
    const struct draw *draw;
};

/* Structures of features and properties are named by number, so that old headers will do. A group is
 * there from Vulkan 1.`core`, or with its extension. `enable` has a bit for each word to switch on. */
enum { NEVER = 99 };
struct group { uint32_t core; const char *extension; enum { NO_STRUCTURE, FEATURES, PROPERTIES } kind; int type; uint64_t enable; };
struct need { const char *name; int group, word; uint32_t mask; };
/* The members of VkCooperativeMatrixPropertiesKHR, where -1 stands for any value. */
struct matrix { int32_t members[9]; };
struct requirements { uint32_t minor; size_t need_count; const struct need *needs; size_t matrix_count; const struct matrix *matrices; bool has_addresses; };

/*@*/
#define CHECK(call) do { VkResult result = call; if (result != VK_SUCCESS) \
    finish(result == VK_ERROR_DEVICE_LOST ? FAULT : TROUBLE, "%s returned %d", #call, result); } while (0)
#define COMPILE(call) do { VkResult result = call; if (result != VK_SUCCESS) \
    finish(FAULT, "a valid module was refused: %s returned %d", #call, result); } while (0)
#define REQUIRE(holds, what) do { if (!(holds)) finish(SKIPPED, "the device lacks %s", what); } while (0)

struct block { int type; void *next; uint32_t words[64]; };

static VkInstance instance;
static VkPhysicalDevice physical;
static VkPhysicalDeviceLimits limits;
static VkPhysicalDeviceSubgroupProperties subgroups = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES};
static VkPhysicalDeviceSubgroupSizeControlProperties sizes = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES};
static VkDevice device;
static uint32_t family;

/* Returns the minor version of Vulkan that may be used. */
static uint32_t pick_device(const char *name)
{
    VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_3};
    VkInstanceCreateInfo info = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
    VkPhysicalDevice all[64];
    uint32_t count = COUNT(all);
    if (vkCreateInstance(&info, NULL, &instance) < 0 || vkEnumeratePhysicalDevices(instance, &count, all) < 0)
        finish(SKIPPED, "there is no Vulkan device");
    for (uint32_t i = 0; i < count; i++) {
        VkPhysicalDeviceDriverProperties driver = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES};
        VkPhysicalDeviceProperties2 properties = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &driver};
        vkGetPhysicalDeviceProperties2(all[i], &properties);
        char title[1024];
        snprintf(title, sizeof title, "%s, %s %s", properties.properties.deviceName, driver.driverName, driver.driverInfo);
        if (strcasestr(title, name)) {
            uint32_t minor = VK_API_VERSION_MINOR(properties.properties.apiVersion);
            printf("device: %s\n", title);
            physical = all[i];
            limits = properties.properties.limits;
            return minor < 3 ? minor : 3;
        }
    }
    finish(SKIPPED, "no Vulkan device matches \"%s\"", name);
}

static bool has_extension(const char *name)
{
    static VkExtensionProperties all[1024];
    uint32_t count = COUNT(all);
    vkEnumerateDeviceExtensionProperties(physical, NULL, &count, all);
    while (name && count--)
        if (!strcmp(all[count].extensionName, name))
            return true;
    return false;
}

static void check_matrices(void)
{
    struct { int type; void *next; int32_t members[9]; } all[256] = {{0}};
    VkResult (*list)(VkPhysicalDevice, uint32_t *, void *) =
        (void *)vkGetInstanceProcAddr(instance, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR");
    uint32_t count = COUNT(all);
    for (size_t i = 0; i < count; i++)
        all[i].type = 1000506001;
    REQUIRE(list && list(physical, &count, all) >= 0, "cooperative matrices");
    for (size_t m = 0; m < requirements.matrix_count; m++) {
        const int32_t *wanted = requirements.matrices[m].members;
        int agreed = 0;
        for (size_t i = 0; i < count && agreed < 9; i++)
            for (agreed = 0; agreed < 9 && (wanted[agreed] == -1 || wanted[agreed] == all[i].members[agreed]);)
                agreed++;
        REQUIRE(agreed == 9, "a shape of cooperative matrix");
    }
}

static void open_device(const char *name)
{
    uint32_t minor = pick_device(name), extension_count = 0;
    REQUIRE(minor >= requirements.minor, "a recent version of Vulkan");
    static struct block blocks[COUNT(groups)];
    const char *extensions[COUNT(groups)];
    bool present[COUNT(groups)];
    void *chains[3] = {NULL, NULL, minor >= 3 || has_extension("VK_EXT_subgroup_size_control") ? &sizes : NULL};
    for (int i = COUNT(groups) - 1; i >= 0; i--) {
        if (!(present[i] = minor >= groups[i].core || has_extension(groups[i].extension)))
            continue;
        if (minor < groups[i].core)
            extensions[extension_count++] = groups[i].extension;
        blocks[i] = (struct block){groups[i].type, chains[groups[i].kind]};
        chains[groups[i].kind] = &blocks[i];
    }
    vkGetPhysicalDeviceFeatures2(physical, chains[FEATURES]);
    vkGetPhysicalDeviceProperties2(physical, &(VkPhysicalDeviceProperties2){VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, chains[PROPERTIES]});
    vkGetPhysicalDeviceProperties2(physical, &(VkPhysicalDeviceProperties2){VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &subgroups});
    if (!sizes.minSubgroupSize)
        sizes.minSubgroupSize = sizes.maxSubgroupSize = subgroups.subgroupSize;
    for (const struct need *need = requirements.needs; need < requirements.needs + requirements.need_count; need++)
        REQUIRE(present[need->group] && (!need->mask || blocks[need->group].words[need->word] & need->mask), need->name);
    if (requirements.matrix_count)
        check_matrices();
    for (size_t i = 0; i < COUNT(groups); i++)
        for (int word = 0; word < 64; word++)
            blocks[i].words[word] &= groups[i].enable >> word & 1;

    VkQueueFamilyProperties families[16];
    uint32_t family_count = COUNT(families);
    vkGetPhysicalDeviceQueueFamilyProperties(physical, &family_count, families);
    while (family < family_count && !(families[family].queueFlags & VK_QUEUE_COMPUTE_BIT))
        family++;
    REQUIRE(family < family_count, "a compute queue");
    VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
        .queueFamilyIndex = family, .queueCount = 1, .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, chains[FEATURES], .queueCreateInfoCount = 1,
        .pQueueCreateInfos = &queue, .enabledExtensionCount = extension_count, .ppEnabledExtensionNames = extensions};
    CHECK(vkCreateDevice(physical, &info, NULL, &device));
}

static uint32_t required_size(const struct dispatch *dispatch)
{
    int size = dispatch->subgroup_size;
    return size == SMALLEST ? sizes.minSubgroupSize : size == LARGEST ? sizes.maxSubgroupSize : (uint32_t)size;
}

static bool is_spirv_1_6(const struct dispatch *dispatch)
{
    return dispatch->code[1] >= 0x10600;
}

static bool may_have_size(const struct dispatch *dispatch, uint32_t size)
{
    if (dispatch->subgroup_size)
        return size == required_size(dispatch);
    return size == subgroups.subgroupSize || (size >= sizes.minSubgroupSize && size <= sizes.maxSubgroupSize && !(size & (size - 1)));
}

static bool may_pick_size(const struct dispatch *dispatch, uint32_t size)
{
    bool varies = dispatch->flags & VK_PIPELINE_SHADER_STAGE_CREATE_ALLOW_VARYING_SUBGROUP_SIZE_BIT || is_spirv_1_6(dispatch);
    return varies && may_have_size(dispatch, size);
}

static bool must_be_packed(const struct dispatch *dispatch, uint32_t size)
{
    bool full = dispatch->flags & VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT || is_spirv_1_6(dispatch);
    return full && dispatch->local[0] % size == 0;
}

static bool is_texel_buffer(const struct descriptor *each)
{
    return each->type == VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER || each->type == VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER;
}

/* `counts` are of the samplers, the sampled images and the storage images so far. */
static void check_image(const struct descriptor *each, uint32_t counts[3])
{
    REQUIRE(!each->sampler || ++counts[0] <= limits.maxPerStageDescriptorSamplers, "this many samplers");
    if (!each->image)
        return;
    bool storage = each->type == VK_DESCRIPTOR_TYPE_STORAGE_IMAGE || each->type == VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER;
    REQUIRE(++counts[1 + storage] <= (storage ? limits.maxPerStageDescriptorStorageImages : limits.maxPerStageDescriptorSampledImages), "this many images");
    VkFormatProperties format;
    vkGetPhysicalDeviceFormatProperties(physical, each->image->format, &format);
    REQUIRE(!(each->image->features & ~(is_texel_buffer(each) ? format.bufferFeatures : format.optimalTilingFeatures)), "this use of a format");
    REQUIRE(!is_texel_buffer(each) || each->image->size.width <= limits.maxTexelBufferElements, "texel buffers this large");
}

static void check_limits(const struct dispatch *dispatch)
{
    uint32_t invocations = 1, size = required_size(dispatch), counts[5] = {0};
    for (int axis = 0; axis < 3; axis++) {
        REQUIRE(dispatch->local[axis] <= limits.maxComputeWorkGroupSize[axis], "workgroups this large");
        REQUIRE(dispatch->groups[axis] <= limits.maxComputeWorkGroupCount[axis], "launches this large");
        invocations *= dispatch->local[axis];
    }
    REQUIRE(invocations <= limits.maxComputeWorkGroupInvocations, "workgroups this large");
    REQUIRE(dispatch->workgroup_bytes <= limits.maxComputeSharedMemorySize, "this much workgroup memory");
    REQUIRE(!dispatch->pushed || dispatch->pushed->length <= limits.maxPushConstantsSize, "this many push constants");
    REQUIRE(!size || (sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT && size >= sizes.minSubgroupSize &&
        size <= sizes.maxSubgroupSize && invocations <= (uint64_t)size * sizes.maxComputeWorkgroupSubgroups), "subgroups of the required size");
    if (!size)
        size = dispatch->flags & VK_PIPELINE_SHADER_STAGE_CREATE_ALLOW_VARYING_SUBGROUP_SIZE_BIT ? sizes.maxSubgroupSize : subgroups.subgroupSize;
    REQUIRE(!(dispatch->flags & VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT || requirements.matrix_count) ||
        dispatch->local[0] % size == 0, "subgroups that this workgroup fills");
    for (const struct descriptor *each = dispatch->descriptors; each < dispatch->descriptors + dispatch->descriptor_count; each++) {
        bool uniform = each->type == VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER || each->type == VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC;
        uint64_t alignment = uniform ? limits.minUniformBufferOffsetAlignment : limits.minStorageBufferOffsetAlignment;
        REQUIRE(each->set < limits.maxBoundDescriptorSets, "this many descriptor sets");
        if (each->image || each->sampler) {
            check_image(each, counts + 2);
            continue;
        }
        REQUIRE(++counts[uniform] <= (uniform ? limits.maxPerStageDescriptorUniformBuffers : limits.maxPerStageDescriptorStorageBuffers), "this many buffers");
        REQUIRE(each->range <= (uniform ? limits.maxUniformBufferRange : limits.maxStorageBufferRange), "buffers this large");
        REQUIRE((each->offset | each->dynamic_offset) % alignment == 0, "buffer offsets this fine");
    }
}

static VkShaderStageFlags stages_of(const struct dispatch *dispatch)
{
    return dispatch->stages ? dispatch->stages : VK_SHADER_STAGE_COMPUTE_BIT;
}

/* What it points to is never freed. */
static VkPipelineShaderStageCreateInfo load_stage(const struct dispatch *dispatch)
{
    VkShaderModuleCreateInfo code = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = dispatch->code_size, .pCode = dispatch->code};
    VkShaderModule module;
    COMPILE(vkCreateShaderModule(device, &code, NULL, &module));
    VkSpecializationMapEntry *entries = calloc(dispatch->constant_count + 1, sizeof *entries);
    uint64_t *values = calloc(dispatch->constant_count + 1, sizeof *values);
    VkSpecializationInfo *constants = malloc(sizeof *constants);
    if (!entries || !values || !constants)
        finish(TROUBLE, "out of memory");
    for (size_t i = 0; i < dispatch->constant_count; i++) {
        entries[i] = (VkSpecializationMapEntry){dispatch->constants[i].id, i * 8, dispatch->constants[i].size};
        values[i] = dispatch->constants[i].bits;
    }
    *constants = (VkSpecializationInfo){dispatch->constant_count, entries, dispatch->constant_count * 8, values};
    return (VkPipelineShaderStageCreateInfo){VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, NULL, dispatch->flags,
        stages_of(dispatch), module, dispatch->entry, dispatch->constant_count ? constants : NULL};
}

static VkPipeline compile(const struct dispatch *dispatch, VkPipelineLayout layout)
{
    VkPipelineShaderStageRequiredSubgroupSizeCreateInfo size = {
        VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO, NULL, required_size(dispatch)};
    VkComputePipelineCreateInfo info = {VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO, .layout = layout, .stage = load_stage(dispatch)};
    info.stage.pNext = dispatch->subgroup_size ? &size : NULL;
    VkPipeline pipeline;
    COMPILE(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline));
    return pipeline;
}

static struct { VkBuffer handle; void *mapped; } shared[COUNT(buffers)];

/* The format of a view must suit each kind of texel buffer that its buffer is made for. */
static VkBufferUsageFlags texel_usage(int index)
{
    VkBufferUsageFlags usage = 0;
    for (const struct step *step = steps; step < steps + COUNT(steps); step++)
        for (size_t i = 0; step->dispatch && i < step->dispatch->descriptor_count; i++) {
            const struct descriptor *each = &step->dispatch->descriptors[i];
            if (each->buffer == index && is_texel_buffer(each))
                usage |= each->type == VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER ?
                    VK_BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT : VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT;
        }
    return usage;
}

static VkBuffer upload(int index)
{
    if (!shared[index].mapped) {
        VkBufferCreateInfo info = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = buffers[index].length,
            .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT | texel_usage(index) |
                VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                VK_BUFFER_USAGE_VERTEX_BUFFER_BIT | VK_BUFFER_USAGE_INDEX_BUFFER_BIT};
        if (requirements.has_addresses)
            info.usage |= VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
        CHECK(vkCreateBuffer(device, &info, NULL, &shared[index].handle));
        VkMemoryRequirements needs;
        VkPhysicalDeviceMemoryProperties offered;
        vkGetBufferMemoryRequirements(device, shared[index].handle, &needs);
        vkGetPhysicalDeviceMemoryProperties(physical, &offered);
        uint32_t type = 0, wanted = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
        while (type < offered.memoryTypeCount && !(needs.memoryTypeBits >> type & 1 && (offered.memoryTypes[type].propertyFlags & wanted) == wanted))
            type++;
        REQUIRE(type < offered.memoryTypeCount, "memory that the host can see; the shader compiled");
        VkMemoryAllocateFlagsInfo flags = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO, NULL,
            requirements.has_addresses ? VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT : 0};
        VkMemoryAllocateInfo allocation = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags, needs.size, type};
        VkDeviceMemory memory;
        CHECK(vkAllocateMemory(device, &allocation, NULL, &memory));
        CHECK(vkBindBufferMemory(device, shared[index].handle, memory, 0));
        CHECK(vkMapMemory(device, memory, 0, VK_WHOLE_SIZE, 0, &shared[index].mapped));
    }
    memcpy(shared[index].mapped, buffers[index].bytes, buffers[index].length);
    return shared[index].handle;
}

static void write_addresses(const struct dispatch *dispatch)
{
    const struct address *end = dispatch->addresses + dispatch->address_count;
    for (const struct address *each = dispatch->addresses; each < end; each++) {
        VkBufferDeviceAddressInfo info = {VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, NULL,
            shared[each->buffer].mapped ? shared[each->buffer].handle : upload(each->buffer)};
        uint64_t start = vkGetBufferDeviceAddress(device, &info), address = start + each->offset;
        REQUIRE(start % 16 == 0, "buffer device addresses that are aligned to 16 bytes");
        memcpy((char *)buffers[each->holder].bytes + each->at, &address, sizeof address);
    }
    for (const struct address *each = dispatch->addresses; each < end; each++)
        upload(each->buffer);
}

/*images*/

/*draws*/

static void run(const struct dispatch *dispatch)
{
    check_limits(dispatch);
    const struct descriptor *descriptors = dispatch->descriptors;
    size_t count = dispatch->descriptor_count;
    uint32_t set_count = count ? descriptors[count - 1].set + 1 : 0;
    VkDescriptorSetLayout set_layouts[set_count + 1];
    for (uint32_t set = 0; set < set_count; set++) {
        VkDescriptorSetLayoutBinding bindings[count];
        VkDescriptorSetLayoutCreateInfo info = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, .pBindings = bindings};
        for (const struct descriptor *each = descriptors; each < descriptors + count; each++)
            if (each->set == set)
                bindings[each->element ? info.bindingCount - 1 : info.bindingCount++] =
                    (VkDescriptorSetLayoutBinding){each->binding, each->type, each->element + 1, stages_of(dispatch)};
        CHECK(vkCreateDescriptorSetLayout(device, &info, NULL, &set_layouts[set]));
    }
    VkPushConstantRange range = {stages_of(dispatch), 0, dispatch->pushed ? (dispatch->pushed->length + 3) / 4 * 4 : 0};
    VkPipelineLayoutCreateInfo layout_info = {VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, NULL, 0, set_count, set_layouts, range.size > 0, &range};
    VkPipelineLayout layout;
    CHECK(vkCreatePipelineLayout(device, &layout_info, NULL, &layout));
    VkPipeline pipeline = dispatch->draw ? compile_draw(dispatch->draw, layout) : compile(dispatch, layout);
    if (COMPILE_ONLY)
        return;

    write_addresses(dispatch);
    VkDescriptorSet sets[set_count + 1];
    VkDescriptorPoolSize pool_sizes[count + 1];
    VkDescriptorBufferInfo views[count + 1];
    uint32_t dynamic_offsets[count + 1], dynamic_count = 0;
    for (size_t i = 0; i < count; i++) {
        pool_sizes[i] = (VkDescriptorPoolSize){descriptors[i].type, 1};
        if (descriptors[i].buffer != NO_BUFFER)
            views[i] = (VkDescriptorBufferInfo){upload(descriptors[i].buffer), descriptors[i].offset, descriptors[i].range};
        if (descriptors[i].type >= VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC)
            dynamic_offsets[dynamic_count++] = descriptors[i].dynamic_offset;
    }
    if (count) {
        VkDescriptorPoolCreateInfo pool = {VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, NULL, 0, set_count, count, pool_sizes};
        VkDescriptorSetAllocateInfo info = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, NULL, VK_NULL_HANDLE, set_count, set_layouts};
        CHECK(vkCreateDescriptorPool(device, &pool, NULL, &info.descriptorPool));
        CHECK(vkAllocateDescriptorSets(device, &info, sets));
    }
    for (size_t i = 0; i < count; i++) {
        VkWriteDescriptorSet write = {VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, NULL, sets[descriptors[i].set],
            descriptors[i].binding, descriptors[i].element, 1, descriptors[i].type, .pBufferInfo = &views[i]};
        if (descriptors[i].image || descriptors[i].sampler)
            describe_image(dispatch, &descriptors[i], write);
        else
            vkUpdateDescriptorSets(device, 1, &write, 0, NULL);
    }
    attach(dispatch);

    VkPipelineBindPoint point = dispatch->draw ? VK_PIPELINE_BIND_POINT_GRAPHICS : VK_PIPELINE_BIND_POINT_COMPUTE;
    VkCommandPoolCreateInfo pool = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, .queueFamilyIndex = family};
    VkCommandBufferAllocateInfo allocation = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandBufferCount = 1};
    VkCommandBufferBeginInfo begin = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    VkCommandBuffer commands;
    CHECK(vkCreateCommandPool(device, &pool, NULL, &allocation.commandPool));
    CHECK(vkAllocateCommandBuffers(device, &allocation, &commands));
    CHECK(vkBeginCommandBuffer(commands, &begin));
    copy_images(commands, false);
    vkCmdBindPipeline(commands, point, pipeline);
    if (count)
        vkCmdBindDescriptorSets(commands, point, layout, 0, set_count, sets, dynamic_count, dynamic_offsets);
    if (range.size) {
        char padded[range.size];
        memcpy(memset(padded, 0, range.size), dispatch->pushed->bytes, dispatch->pushed->length);
        vkCmdPushConstants(commands, layout, range.stageFlags, 0, range.size, padded);
    }
    if (dispatch->draw)
        record_draw(commands, dispatch);
    else
        vkCmdDispatch(commands, dispatch->groups[0], dispatch->groups[1], dispatch->groups[2]);
    copy_images(commands, true);
    VkMemoryBarrier to_host = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, VK_ACCESS_SHADER_WRITE_BIT, VK_ACCESS_HOST_READ_BIT};
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &to_host, 0, NULL, 0, NULL);
    CHECK(vkEndCommandBuffer(commands));
    VkSubmitInfo submission = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands};
    VkQueue queue;
    vkGetDeviceQueue(device, family, 0, &queue);
    CHECK(vkQueueSubmit(queue, 1, &submission, VK_NULL_HANDLE));
    CHECK(vkQueueWaitIdle(queue));
    read_attachments(dispatch->draw);
    for (const struct descriptor *each = descriptors; each < descriptors + count; each++)
        if (each->buffer != NO_BUFFER)
            memcpy(buffers[each->buffer].bytes, shared[each->buffer].mapped, buffers[each->buffer].length);
    for (const struct address *each = dispatch->addresses; each < dispatch->addresses + dispatch->address_count; each++)
        memcpy(buffers[each->buffer].bytes, shared[each->buffer].mapped, buffers[each->buffer].length);
}
