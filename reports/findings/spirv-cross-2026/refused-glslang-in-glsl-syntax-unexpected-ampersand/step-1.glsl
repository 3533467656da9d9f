#version 460
#extension GL_EXT_shader_atomic_float : require
#extension GL_EXT_shader_atomic_float2 : require
#extension GL_EXT_shader_atomic_int64 : require
#extension GL_EXT_shader_subgroup_extended_types_int8 : require
#extension GL_EXT_shader_subgroup_extended_types_int16 : require
#extension GL_EXT_shader_subgroup_extended_types_int64 : require
#extension GL_EXT_shader_subgroup_extended_types_float16 : require
#extension GL_EXT_buffer_reference2 : require
#extension GL_EXT_buffer_reference_uvec2 : require
layout(local_size_x = 1, local_size_y = 1, local_size_z = 1) in;

layout(buffer_reference) buffer uvec42_stride_16Pointer;
layout(buffer_reference) buffer _4;
layout(buffer_reference) buffer _6;

layout(std430, buffer_reference, buffer_reference_align = 4) buffer uvec42_stride_16Pointer
{
    uvec4 value[2];
};

layout(buffer_reference, buffer_reference_align = 4, std430) buffer _4
{
    uvec4 _m0[][2];
};

layout(buffer_reference, buffer_reference_align = 4, std430) buffer _6
{
    uint _m0[];
};

layout(set = 0, binding = 0, std430) buffer _7_8
{
    uvec42_stride_16Pointer _m0;
} _8;

void main()
{
    uvec2 _32 = uvec2(_8._m0);
    uint _33 = _32.x;
    uvec42_stride_16Pointer _9 = &_4(uvec2(_33 - 816u, _32.y - uint(_33 < 816u)))._m0[15u];
    atomicExchange(_6(_9)._m0[0u], 225503u);
}

