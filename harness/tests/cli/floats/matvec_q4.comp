#version 450
// Right: drawn inputs that run the loop, and a checked sum at 4,096 columns.
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_control_flow_attributes : enable
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint WG = 32;
layout(constant_id = 1) const uint ROWS = 2;
struct blk { float16_t d; uint8_t qs[16]; };
layout(binding = 0) readonly buffer A { blk a[]; };
layout(binding = 1) readonly buffer B { float b[]; };
layout(binding = 2) writeonly buffer D { float d[]; };
layout(push_constant) uniform P { uint ncols; uint stride_a; uint stride_b; uint nrows; } p;
shared float part[ROWS][WG];
void main() {
  uint row0 = gl_WorkGroupID.x * ROWS, tid = gl_LocalInvocationID.x;
  uint nb = p.ncols / 32;
  float acc[ROWS];
  [[unroll]] for (uint r = 0; r < ROWS; r++) acc[r] = 0.0;
  for (uint i = tid; i < p.ncols / 2; i += gl_WorkGroupSize.x) {
    uint ib = i / 16, iq = i % 16;
    [[unroll]] for (uint r = 0; r < ROWS; r++) {
      if (row0 + r >= p.nrows) break;
      uint k = (row0 + r) * nb + ib;
      uint q = uint(a[k].qs[iq]);
      vec2 v = (vec2(q & 15, q >> 4) - 8.0) * float(a[k].d);
      acc[r] = fma(v.x, b[ib * 32 + iq], fma(v.y, b[ib * 32 + iq + 16], acc[r]));
    }
  }
  [[unroll]] for (uint r = 0; r < ROWS; r++) {
    float s = subgroupAdd(acc[r]);
    if (subgroupElect()) part[r][gl_SubgroupID] = s;
  }
  barrier();
  if (tid == 0) for (uint r = 0; r < ROWS; r++) {
    float s = 0.0;
    for (uint g = 0; g < gl_NumSubgroups; g++) s += part[r][g];
    if (row0 + r < p.nrows) d[row0 + r] = s;
  }
}
