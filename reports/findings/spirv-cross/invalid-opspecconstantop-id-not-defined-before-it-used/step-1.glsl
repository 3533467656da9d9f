#version 460
#extension GL_EXT_shader_atomic_float : require
#extension GL_EXT_shader_atomic_float2 : require
#extension GL_EXT_shader_atomic_int64 : require
#extension GL_EXT_shader_subgroup_extended_types_int8 : require
#extension GL_EXT_shader_subgroup_extended_types_int16 : require
#extension GL_EXT_shader_subgroup_extended_types_int64 : require
#extension GL_EXT_shader_subgroup_extended_types_float16 : require
#extension GL_EXT_shader_explicit_arithmetic_types_int8 : require
#extension GL_EXT_shader_8bit_storage : require
layout(local_size_x = 1, local_size_y = 1, local_size_z = 1) in;

layout(constant_id = 0) const bool _4 = false;
layout(constant_id = 1) const bool _5 = false;
layout(constant_id = 2) const bool _6 = true;
const bvec3 _14 = bvec3(_4, _5, _6);

layout(set = 0, binding = 0, std430) buffer outputs
{
    int8_t _m0;
} outputs_1;

void main()
{
    outputs_1._m0 = _14.z ? int8_t(-127) : int8_t(-127);
}

