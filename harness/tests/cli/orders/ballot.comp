#version 450
// One lane takes the tickets of its whole subgroup.
#extension GL_KHR_shader_subgroup_ballot : require
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Src { uint src[]; };
layout(binding = 1) buffer Dst { uint count; uint dst[]; };
void main() {
  uint value = src[gl_GlobalInvocationID.x], base = 0u;
  uvec4 votes = subgroupBallot(value % 3u != 0u);
  uint wanted = subgroupBallotBitCount(votes), before = subgroupBallotExclusiveBitCount(votes);
  if (subgroupElect()) base = atomicAdd(count, wanted);
  base = subgroupBroadcastFirst(base);
  if (value % 3u != 0u) dst[base + before] = value * 5u;
}
