#version 460
#extension GL_EXT_shader_atomic_float : require
#extension GL_EXT_shader_atomic_float2 : require
#extension GL_EXT_shader_atomic_int64 : require
#extension GL_EXT_shader_subgroup_extended_types_int8 : require
#extension GL_EXT_shader_subgroup_extended_types_int16 : require
#extension GL_EXT_shader_subgroup_extended_types_int64 : require
#extension GL_EXT_shader_subgroup_extended_types_float16 : require
#if defined(GL_ARB_gpu_shader_int64)
#extension GL_ARB_gpu_shader_int64 : require
#else
#error No extension available for 64-bit integers.
#endif
#extension GL_EXT_buffer_reference2 : require
#extension GL_EXT_buffer_reference_uvec2 : require
layout(local_size_x = 1, local_size_y = 1, local_size_z = 1) in;

layout(buffer_reference) buffer uvec42_stride_16Pointer;
layout(buffer_reference) buffer uint64_tPointer;
layout(buffer_reference) buffer i64vec2Pointer;

layout(std430, buffer_reference, buffer_reference_align = 4) buffer uvec42_stride_16Pointer
{
    uvec4 value[2];
};

layout(buffer_reference, buffer_reference_align = 8) buffer uint64_tPointer
{
    uint64_t value;
};

layout(buffer_reference, buffer_reference_align = 16) buffer i64vec2Pointer
{
    i64vec2 value;
};

layout(set = 0, binding = 1, std430) buffer _6_2
{
    uint64_t _m0[1];
} _2;

layout(push_constant, std430) uniform _7_3
{
    uvec42_stride_16Pointer _m0;
} _3;

void main()
{
    uint64_t _32 = uint64_t(_3._m0);
    i64vec2Pointer(uvec2(uvec42_stride_16Pointer(_32))).value = i64vec2(0l, 2147483649l);
    _2._m0[0u] = uint64_tPointer(_32).value;
}

