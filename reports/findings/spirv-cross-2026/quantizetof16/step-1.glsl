#version 460
#extension GL_EXT_shader_atomic_float : require
#extension GL_EXT_shader_atomic_float2 : require
#extension GL_EXT_shader_atomic_int64 : require
#extension GL_EXT_shader_subgroup_extended_types_int8 : require
#extension GL_EXT_shader_subgroup_extended_types_int16 : require
#extension GL_EXT_shader_subgroup_extended_types_int64 : require
#extension GL_EXT_shader_subgroup_extended_types_float16 : require
layout(local_size_x = 1, local_size_y = 1, local_size_z = 1) in;

layout(set = 0, binding = 0, std430) buffer outputs
{
    float _m0;
} outputs_1;

layout(set = 0, binding = 1, std430) buffer inputs
{
    float _m0;
} inputs_1;

void main()
{
    outputs_1._m0 = unpackHalf2x16(packHalf2x16(vec2(inputs_1._m0))).x;
}

