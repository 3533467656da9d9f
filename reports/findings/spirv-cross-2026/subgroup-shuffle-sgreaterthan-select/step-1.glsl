#version 460
#extension GL_EXT_shader_atomic_float : require
#extension GL_EXT_shader_atomic_float2 : require
#extension GL_EXT_shader_atomic_int64 : require
#extension GL_EXT_shader_subgroup_extended_types_int8 : require
#extension GL_EXT_shader_subgroup_extended_types_int16 : require
#extension GL_EXT_shader_subgroup_extended_types_int64 : require
#extension GL_EXT_shader_subgroup_extended_types_float16 : require
#extension GL_KHR_shader_subgroup_shuffle : require
layout(local_size_x = 4, local_size_y = 1, local_size_z = 1) in;

layout(set = 0, binding = 0, std430) buffer outputs
{
    uint _m0[4];
} outputs_1;

layout(set = 0, binding = 1, std430) buffer inputs
{
    uint _m0;
    uint _m1;
    uint _m2;
    uint _m3[4];
} inputs_1;

void main()
{
    outputs_1._m0[gl_GlobalInvocationID.x] = uint((int(inputs_1._m3[gl_GlobalInvocationID.x]) > int(inputs_1._m0)) ? subgroupShuffle(inputs_1._m1 != 0u, 2u) : (inputs_1._m2 != 0u));
}

