/* A Vulkan driver that passes everything on to REAL, and misbehaves as SCRIPT says.
 * It takes the opcode MISREAD for READ_AS.
 * Submissions are counted across processes by the length of the file TALLY, and other events by
 * files beside it. These variables bring on more:
 *   FAKE_COMPILES  a script for the compiles, in which M runs out of memory and m does so in a victim
 *   FAKE_CULPRIT   names the misreading as a pass, which heeds NIR_DEBUG and NIR_SKIP
 *   FAKE_ROOM      how many devices may be open at once
 *   FAKE_OPCODE    makes a victim of each module that has this instruction */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <vulkan/vulkan.h>

#define SHADER "shader: MESA_SHADER_COMPUTE\n  "

static PFN_vkGetDeviceProcAddr real_device_function;
static PFN_vkQueueSubmit real_submit;
static PFN_vkCreateShaderModule real_create_module;
static PFN_vkCreateDevice real_create_device;
static PFN_vkDestroyDevice real_destroy_device;
static int is_victim, last_place = -1;
static off_t resets_at_start;

static void *real(const char *name)
{
    return dlsym(dlopen(REAL, RTLD_NOW), name);
}

static size_t count_one(const char *file)
{
    int tally = open(file, O_WRONLY | O_CREAT | O_APPEND, 0600);
    size_t number = write(tally, ".", 1) == 1 ? lseek(tally, 0, SEEK_CUR) : 1;
    close(tally);
    return number;
}

static char next_letter(const char *script, const char *file)
{
    size_t number = count_one(file);
    return script[(number < strlen(script) ? number : strlen(script)) - 1];
}

static off_t count_of(const char *file)
{
    struct stat status;
    return stat(file, &status) ? 0 : status.st_size;
}

static VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo *submissions, VkFence fence)
{
    char letter = next_letter(SCRIPT, TALLY);
    if (letter == 'W' && !is_victim)
        count_one(TALLY ".waiting");
    while (letter == 'W' && !count_of(is_victim ? TALLY ".waiting" : TALLY ".resets"))
        usleep(1000);
    if (strchr("RW", letter) && is_victim) {
        count_one(TALLY ".resets");
        return VK_ERROR_DEVICE_LOST;
    }
    if (count_of(TALLY ".resets") != resets_at_start) {
        count_one(TALLY ".aborts");
        abort();
    }
    if (letter == 'k' && is_victim)
        raise(SIGKILL);
    switch (letter) {
    case 'M':
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    case 'S':
        return ((VkResult(*)(void))dlsym(RTLD_DEFAULT, "shim_call"))();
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
    const char *opcode = getenv("FAKE_OPCODE"), *script = getenv("FAKE_COMPILES");
    for (size_t at = 5; opcode && at < info->codeSize / 4; at += info->pCode[at] >> 16)
        is_victim |= (int)(info->pCode[at] & 0xffff) == atoi(opcode);
    char letter = script ? next_letter(script, TALLY ".compiles") : '.';
    if (letter == 'M' || (letter == 'm' && is_victim))
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    uint32_t words[info->codeSize / 4];
    VkShaderModuleCreateInfo misread = *info;
    misread.pCode = memcpy(words, info->pCode, sizeof words);
    const char *pass = getenv("FAKE_CULPRIT"), *skipped = getenv("NIR_SKIP");
    if (pass && getenv("NIR_DEBUG"))
        printf("first\n" SHADER "as written\nidle\n%s\n" SHADER "misread\nlast\n" SHADER "misread\n", pass);
    if (pass && skipped && strstr(skipped, pass))
        return real_create_module(device, info, allocator, module);
    for (size_t i = 5; i < info->codeSize / 4; i += words[i] >> 16)
        if ((words[i] & 0xffff) == MISREAD)
            words[i] += READ_AS - MISREAD;
    return real_create_module(device, &misread, allocator, module);
}

/* Each open device holds the lock of one file. */
static int take_place(int room)
{
    for (int place = 0; place < room; place++) {
        char name[4096];
        snprintf(name, sizeof name, "%s.place%d", TALLY, place);
        int file = open(name, O_WRONLY | O_CREAT, 0600);
        if (!flock(file, LOCK_EX | LOCK_NB)) {
            last_place = file;
            return 1;
        }
        close(file);
    }
    return 0;
}

static VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                              const VkAllocationCallbacks *allocator, VkDevice *device)
{
    const char *room = getenv("FAKE_ROOM");
    if (room && !take_place(atoi(room)))
        return VK_ERROR_TOO_MANY_OBJECTS;
    resets_at_start = count_of(TALLY ".resets");
    return real_create_device(physical, info, allocator, device);
}

static void destroy_device(VkDevice device, const VkAllocationCallbacks *allocator)
{
    real_destroy_device(device, allocator);
    close(last_place);
}

static PFN_vkVoidFunction device_function(VkDevice device, const char *name)
{
    if (!strcmp(name, "vkGetDeviceProcAddr"))
        return (PFN_vkVoidFunction)device_function;
    if (!strcmp(name, "vkCreateShaderModule")) {
        real_create_module = (PFN_vkCreateShaderModule)real_device_function(device, name);
        return (PFN_vkVoidFunction)create_module;
    }
    if (!strcmp(name, "vkDestroyDevice")) {
        real_destroy_device = (PFN_vkDestroyDevice)real_device_function(device, name);
        return (PFN_vkVoidFunction)destroy_device;
    }
    if (strcmp(name, "vkQueueSubmit"))
        return real_device_function(device, name);
    real_submit = (PFN_vkQueueSubmit)real_device_function(device, name);
    return (PFN_vkVoidFunction)submit;
}

PFN_vkVoidFunction vk_icdGetInstanceProcAddr(VkInstance instance, const char *name)
{
    PFN_vkVoidFunction found = ((PFN_vkGetInstanceProcAddr)real(__func__))(instance, name);
    if (!strcmp(name, "vkCreateDevice") && found) {
        real_create_device = (PFN_vkCreateDevice)found;
        return (PFN_vkVoidFunction)create_device;
    }
    if (strcmp(name, "vkGetDeviceProcAddr") || !found)
        return found;
    real_device_function = (PFN_vkGetDeviceProcAddr)found;
    return (PFN_vkVoidFunction)device_function;
}

VkResult vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t *version)
{
    return ((VkResult(*)(uint32_t *))real(__func__))(version);
}
