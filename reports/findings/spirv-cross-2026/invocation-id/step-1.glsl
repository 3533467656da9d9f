#version 460
#extension GL_EXT_shader_atomic_float : require
#extension GL_EXT_shader_atomic_float2 : require
#extension GL_EXT_shader_atomic_int64 : require
#extension GL_EXT_shader_subgroup_extended_types_int8 : require
#extension GL_EXT_shader_subgroup_extended_types_int16 : require
#extension GL_EXT_shader_subgroup_extended_types_int64 : require
#extension GL_EXT_shader_subgroup_extended_types_float16 : require
layout(local_size_x = 4, local_size_y_id = 1, local_size_z = 3) in;


layout(set = 0, binding = 0, std430) buffer _5_2
{
    ivec3 _m0[24];
} _2;

void main()
{
    _2._m0[gl_LocalInvocationIndex] = ivec3(0);
}

