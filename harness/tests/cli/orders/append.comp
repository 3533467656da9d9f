#version 450
// Two lists, each with a counter of its own.
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Src { uint src[]; };
layout(binding = 1) buffer Dst { uint counts[2]; uint dst[]; };
void main() {
  uint value = src[gl_GlobalInvocationID.x], list = value & 1u;
  if (value % 3u != 0u) dst[2u * atomicAdd(counts[list], 1u) + list] = value * 5u;
}
