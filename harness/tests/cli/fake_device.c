/* A Vulkan driver that passes everything on to REAL, and misbehaves as SCRIPT says.
 * Submissions are counted across processes by the length of the file TALLY. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>
#include <vulkan/vulkan.h>

static PFN_vkGetDeviceProcAddr real_device_function;
static PFN_vkQueueSubmit real_submit;
static PFN_vkCreateShaderModule real_create_module;
static int is_victim;

static void *real(const char *name)
{
    return dlsym(dlopen(REAL, RTLD_NOW), name);
}

static VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo *submissions, VkFence fence)
{
    int tally = open(TALLY, O_WRONLY | O_CREAT | O_APPEND, 0600);
    size_t number = write(tally, ".", 1) == 1 ? lseek(tally, 0, SEEK_CUR) : 1;
    close(tally);
    switch (SCRIPT[(number < strlen(SCRIPT) ? number : strlen(SCRIPT)) - 1]) {
    case 'L':
        return VK_ERROR_DEVICE_LOST;
    case 'K':
        return raise(SIGKILL);
    case 'B': {
        sigset_t all;
        sigfillset(&all);
        sigprocmask(SIG_BLOCK, &all, NULL);
        __builtin_trap();
    }
    case 'H':
        is_victim = 1;
        /* falls through */
    case 'V':
        while (is_victim)
            pause();
        /* falls through */
    default:
        return real_submit(queue, count, submissions, fence);
    }
}

static VkResult create_module(VkDevice device, const VkShaderModuleCreateInfo *info,
                              const VkAllocationCallbacks *allocator, VkShaderModule *module)
{
    is_victim = memmem(info->pCode, info->codeSize, "victim", strlen("victim")) != NULL;
    return real_create_module(device, info, allocator, module);
}

static PFN_vkVoidFunction device_function(VkDevice device, const char *name)
{
    if (!strcmp(name, "vkGetDeviceProcAddr"))
        return (PFN_vkVoidFunction)device_function;
    if (!strcmp(name, "vkCreateShaderModule")) {
        real_create_module = (PFN_vkCreateShaderModule)real_device_function(device, name);
        return (PFN_vkVoidFunction)create_module;
    }
    if (strcmp(name, "vkQueueSubmit"))
        return real_device_function(device, name);
    real_submit = (PFN_vkQueueSubmit)real_device_function(device, name);
    return (PFN_vkVoidFunction)submit;
}

PFN_vkVoidFunction vk_icdGetInstanceProcAddr(VkInstance instance, const char *name)
{
    PFN_vkVoidFunction found = ((PFN_vkGetInstanceProcAddr)real(__func__))(instance, name);
    if (strcmp(name, "vkGetDeviceProcAddr") || !found)
        return found;
    real_device_function = (PFN_vkGetDeviceProcAddr)found;
    return (PFN_vkVoidFunction)device_function;
}

VkResult vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t *version)
{
    return ((VkResult(*)(uint32_t *))real(__func__))(version);
}
