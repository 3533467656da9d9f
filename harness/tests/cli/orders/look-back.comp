#version 450
// A prefix sum in one pass. Each workgroup looks back until it finds a finished prefix.
#extension GL_KHR_memory_scope_semantics : require
#pragma use_vulkan_memory_model
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Src { uint src[]; };
layout(binding = 1) queuefamilycoherent buffer Dst { uint next; uint flag[8]; uint own[8]; uint prefix[8]; uint dst[]; };
shared uint part, before, sums[64];
#define PUBLISH(state) atomicStore(flag[part], state, gl_ScopeQueueFamily, gl_StorageSemanticsBuffer, gl_SemanticsRelease)
void main() {
  uint i = gl_LocalInvocationIndex;
  if (i == 0u) part = atomicAdd(next, 1u, gl_ScopeQueueFamily, 0, 0);
  barrier();
  sums[i] = src[part * 64u + i];
  barrier();
  if (i == 0u) {
    for (uint k = 1u; k < 64u; k++) sums[k] += sums[k - 1u];
    own[part] = sums[63];
    PUBLISH(1u);
    uint total = 0u, look = part;
    while (look > 0u) {
      uint state = atomicLoad(flag[look - 1u], gl_ScopeQueueFamily, gl_StorageSemanticsBuffer, gl_SemanticsAcquire);
      if (state == 2u) { total += prefix[look - 1u]; break; }
      if (state == 1u) { total += own[look - 1u]; look--; }
    }
    prefix[part] = total + sums[63];
    PUBLISH(2u);
    before = total;
  }
  barrier();
  dst[part * 64u + i] = (before + sums[i]) * 5u;
}
