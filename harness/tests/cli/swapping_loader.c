/* An OpenCL loader that is the system's, but takes the opcode MISREAD for READ_AS. With CHATTER
   set, clFinish prints it. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

cl_program clCreateProgramWithIL(cl_context context, const void *code, size_t size, cl_int *error)
{
    uint32_t words[size / 4];
    memcpy(words, code, sizeof words);
    for (size_t i = 5; i < size / 4; i += words[i] >> 16)
        if ((words[i] & 0xffff) == MISREAD)
            words[i] += READ_AS - MISREAD;
    __typeof__(&clCreateProgramWithIL) real = dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), __func__);
    return real(context, words, size, error);
}

cl_int clFinish(cl_command_queue queue)
{
    if (getenv("CHATTER"))
        puts(getenv("CHATTER"));
    __typeof__(&clFinish) real = dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), __func__);
    return real(queue);
}
