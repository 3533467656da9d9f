#version 450
// Each workgroup gathers its survivors, reserves room for them at once, and copies them out.
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Src { uint src[]; };
layout(binding = 1) buffer Dst { uint count; uint dst[]; };
shared uint found, base, kept[64];
void main() {
  uint i = gl_LocalInvocationIndex, value = src[gl_GlobalInvocationID.x];
  if (i == 0u) found = 0u;
  barrier();
  if (value % 3u != 0u) kept[atomicAdd(found, 1u)] = value * 5u;
  barrier();
  if (i == 0u) base = atomicAdd(count, found);
  barrier();
  if (i < found) dst[base + i] = kept[i];
}
