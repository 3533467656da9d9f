#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>

/* `value` is the index of a buffer, or a count of bytes. */
struct argument { enum { BUFFER, VALUE, LOCAL } kind; size_t value; };

struct dispatch {
    const uint32_t *code;
    size_t code_size;
    const char *entry;
    uint32_t groups[3], local[3];
    uint64_t workgroup_bytes;
    size_t constant_count;
    const struct constant *constants;
    size_t argument_count;
    const struct argument *arguments;
    uint32_t subgroup_size;
    /* Each has only its code and its constants. */
    size_t library_count;
    const struct dispatch *libraries;
};

/* With no query, `name` is an extension. Else the answer has all the bits of the mask, and is not 0.
   Before OpenCL 3 the version alone decides, if a major version is given since which it is promised. */
struct need { const char *name; cl_device_info query; uint64_t mask; int promised_since; };
struct requirements { int spirv_minor; size_t need_count; const struct need *needs; };

/*@*/
#define CHECK(call) do { cl_int result = call; if (result) finish(TROUBLE, "%s returned %d", #call, result); } while (0)
#define REQUIRE(holds, what) do { if (!(holds)) finish(SKIPPED, "the device lacks %s", what); } while (0)

#ifndef CHECKS_TEXT
#define start_listening()
#define stop_listening()
#endif

enum { SUB_GROUP_SIZES_INTEL = 0x4108 };

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;

/* The answer lasts until the next call. */
static const char *text(cl_device_info query)
{
    static char answer[1 << 16];
    answer[0] = 0;
    clGetDeviceInfo(device, query, sizeof answer, answer, NULL);
    return answer;
}

static uint64_t number(cl_device_info query)
{
    uint64_t answer = 0;
    size_t size = 0;
    if (!clGetDeviceInfo(device, query, 0, NULL, &size) && size <= sizeof answer)
        clGetDeviceInfo(device, query, size, &answer, NULL);
    return answer;
}

static bool has_extension(const char *name)
{
    for (const char *at = text(CL_DEVICE_EXTENSIONS); (at = strstr(at, name)); at++)
        if (at[strlen(name)] <= ' ')
            return true;
    return false;
}

/* The first that takes SPIR-V. */
static void pick_device(const char *name)
{
    cl_platform_id platforms[64];
    cl_uint platform_count = 0;
    clGetPlatformIDs(COUNT(platforms), platforms, &platform_count);
    for (cl_uint p = 0; p < platform_count && p < COUNT(platforms); p++) {
        cl_device_id devices[64];
        cl_uint count = 0;
        char platform[256] = "", title[1024];
        clGetPlatformInfo(platforms[p], CL_PLATFORM_NAME, sizeof platform, platform, NULL);
        clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, COUNT(devices), devices, &count);
        for (cl_uint d = 0; d < count && d < COUNT(devices); d++) {
            device = devices[d];
            int length = snprintf(title, sizeof title, "%.256s, %s ", text(CL_DEVICE_NAME), platform);
            snprintf(title + length, sizeof title - length, "%.256s", text(CL_DRIVER_VERSION));
            if (strcasestr(title, name) && strstr(text(CL_DEVICE_IL_VERSION), "SPIR-V")) {
                printf("device: %s\n", title);
                return;
            }
        }
    }
    finish(SKIPPED, "no OpenCL device that takes SPIR-V matches \"%s\"", name);
}

static void open_device(const char *name)
{
    setenv("LP_CL", "1", 0); /* Clover shows llvmpipe only when asked. */
    setenv("POCL_KERNEL_CACHE", "0", 0);
    pick_device(name);
    char language[32];
    snprintf(language, sizeof language, "SPIR-V_1.%d", requirements.spirv_minor);
    REQUIRE(strstr(text(CL_DEVICE_IL_VERSION), language), language);
    REQUIRE(!strcmp(text(CL_DEVICE_PROFILE), "FULL_PROFILE") && number(CL_DEVICE_ADDRESS_BITS) == 64, "the full profile with 64-bit addresses");
    int major = atoi(text(CL_DEVICE_VERSION) + strlen("OpenCL "));
    for (const struct need *need = requirements.needs; need < requirements.needs + requirements.need_count; need++) {
        uint64_t answer = need->query ? number(need->query) : has_extension(need->name);
        REQUIRE(need->promised_since && major < 3 ? major >= need->promised_since : answer && (answer & need->mask) == need->mask, need->name);
    }
    cl_int error;
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &error);
    CHECK(error);
    queue = clCreateCommandQueue(context, device, 0, &error);
    CHECK(error);
}

static bool lists_size(uint32_t size)
{
    static size_t sizes[1 << 14];
    size_t bytes = 0;
    if (clGetDeviceInfo(device, SUB_GROUP_SIZES_INTEL, sizeof sizes, sizes, &bytes))
        return false;
    for (size_t i = 0; i < bytes / sizeof *sizes; i++)
        if (sizes[i] == size)
            return true;
    return false;
}

static bool may_have_size(const struct dispatch *dispatch, uint32_t size)
{
    return !dispatch->subgroup_size || size == dispatch->subgroup_size;
}

static bool may_pick_size(const struct dispatch *dispatch, uint32_t size)
{
    return !dispatch->subgroup_size && (lists_size(size) || !has_extension("cl_intel_required_subgroup_size"));
}

/* Only the last sub-group of a work-group may be smaller. */
static bool must_be_packed(const struct dispatch *dispatch, uint32_t size)
{
    (void)dispatch, (void)size;
    return true;
}

static void require_success(cl_int error, cl_program program)
{
    static char log[1 << 16];
    if (error && program && !clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL))
        puts(log);
    if (error)
        finish(FAULT, "a valid module was refused with error %d", error);
}

static cl_program compile_module(const struct dispatch *module, bool is_alone)
{
    REQUIRE(!module->constant_count || strcmp(text(CL_DEVICE_VERSION), "OpenCL 2.2") >= 0, "specialization constants");
    cl_int error;
    cl_program program = clCreateProgramWithIL(context, module->code, module->code_size, &error);
    for (const struct constant *each = module->constants; !error && each < module->constants + module->constant_count; each++)
        error = clSetProgramSpecializationConstant(program, each->id, each->size, &each->bits);
    if (!error)
        error = is_alone ? clBuildProgram(program, 1, &device, "", NULL, NULL) : clCompileProgram(program, 1, &device, "", 0, NULL, NULL, NULL, NULL);
    require_success(error, program);
    return program;
}

static cl_kernel compile(const struct dispatch *dispatch)
{
    size_t count = 1 + dispatch->library_count;
    REQUIRE(count == 1 || number(CL_DEVICE_LINKER_AVAILABLE), "a linker");
    cl_program objects[count];
    for (size_t i = 0; i < count; i++)
        objects[i] = compile_module(i ? &dispatch->libraries[i - 1] : dispatch, count == 1);
    cl_int error = 0;
    cl_program program = count == 1 ? objects[0] : clLinkProgram(context, 1, &device, "", count, objects, NULL, NULL, &error);
    require_success(error, program);
    cl_kernel kernel = clCreateKernel(program, dispatch->entry, &error);
    require_success(error, NULL);
    return kernel;
}

static void run(const struct dispatch *dispatch)
{
    size_t local[3], global[3], largest[16] = {0}, most = 0;
    CHECK(clGetDeviceInfo(device, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof largest, largest, NULL));
    for (int axis = 0; axis < 3; axis++) {
        local[axis] = dispatch->local[axis];
        global[axis] = local[axis] * dispatch->groups[axis];
        REQUIRE(local[axis] <= largest[axis], "work-groups this large");
    }
    REQUIRE(dispatch->workgroup_bytes <= number(CL_DEVICE_LOCAL_MEM_SIZE), "this much local memory");
    REQUIRE(!dispatch->subgroup_size || lists_size(dispatch->subgroup_size), "sub-groups of the required size");
    cl_kernel kernel = compile(dispatch);
    if (COMPILE_ONLY)
        return;
    CHECK(clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_WORK_GROUP_SIZE, sizeof most, &most, NULL));
    REQUIRE(local[0] * local[1] * local[2] <= most, "work-groups this large");

    cl_mem shared[COUNT(buffers)] = {NULL};
    cl_int error = 0;
    for (cl_uint i = 0; !error && i < dispatch->argument_count; i++) {
        size_t value = dispatch->arguments[i].value;
        if (dispatch->arguments[i].kind == LOCAL) {
            error = clSetKernelArg(kernel, i, value, NULL);
        } else if (dispatch->arguments[i].kind == VALUE) {
            error = clSetKernelArg(kernel, i, buffers[value].length, buffers[value].bytes);
        } else {
            if (!shared[value])
                shared[value] = clCreateBuffer(context, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, buffers[value].length, buffers[value].bytes, &error);
            CHECK(error);
            error = clSetKernelArg(kernel, i, sizeof(cl_mem), &shared[value]);
        }
    }
    cl_event event = NULL;
    start_listening();
    if (!error && !(error = clEnqueueNDRangeKernel(queue, kernel, 3, NULL, global, local, 0, NULL, &event)))
        error = clFinish(queue);
    stop_listening();
    if (error)
        finish(FAULT, "a valid launch was refused with error %d", error);
    CHECK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof error, &error, NULL));
    if (error)
        finish(FAULT, "the launch ended with status %d", error);
    for (size_t i = 0; i < COUNT(buffers); i++)
        if (shared[i])
            CHECK(clEnqueueReadBuffer(queue, shared[i], CL_TRUE, 0, buffers[i].length, buffers[i].bytes, 0, NULL, NULL));
}
