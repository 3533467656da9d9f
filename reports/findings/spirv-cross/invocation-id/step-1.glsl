#version 460
#extension GL_EXT_shader_atomic_float : require
#extension GL_EXT_shader_atomic_float2 : require
#extension GL_EXT_shader_atomic_int64 : require
#extension GL_EXT_shader_subgroup_extended_types_int8 : require
#extension GL_EXT_shader_subgroup_extended_types_int16 : require
#extension GL_EXT_shader_subgroup_extended_types_int64 : require
#extension GL_EXT_shader_subgroup_extended_types_float16 : require
layout(local_size_x_id = 0, local_size_y = 1, local_size_z = 1) in;


layout(set = 0, binding = 1, std430) buffer _4_7
{
    uint _m0[32];
} _7;

void main()
{
    _7._m0[gl_LocalInvocationIndex] = 0u;
}

