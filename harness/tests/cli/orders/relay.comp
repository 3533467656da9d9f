#version 450
// Each invocation waits for its like in the workgroup before, with fences and plain atomics.
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Src { uint src[]; };
layout(binding = 1) coherent buffer Dst { uint ready[256]; uint dst[]; };
void main() {
  uint me = gl_GlobalInvocationID.x, total = src[me];
  if (me >= 64u) {
    while (atomicOr(ready[me - 64u], 0u) == 0u) {}
    memoryBarrierBuffer();
    total += dst[me - 64u] * 5u;
  }
  dst[me] = total;
  memoryBarrierBuffer();
  atomicExchange(ready[me], 1u);
}
