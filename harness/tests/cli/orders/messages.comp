#version 450
// The flag is never ahead of the payload.
#extension GL_KHR_memory_scope_semantics : require
#pragma use_vulkan_memory_model
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Src { uint src[]; };
layout(binding = 1) buffer Dst { uint payload[256]; uint flag[256]; uint dst[]; };
void main() {
  uint me = gl_GlobalInvocationID.x, other = (me + 77u) % 256u;
  atomicStore(payload[me], src[me], gl_ScopeQueueFamily, 0, 0);
  atomicStore(flag[me], 1u, gl_ScopeQueueFamily, gl_StorageSemanticsBuffer, gl_SemanticsRelease);
  uint is_sent = atomicLoad(flag[other], gl_ScopeQueueFamily, gl_StorageSemanticsBuffer, gl_SemanticsAcquire);
  uint message = atomicLoad(payload[other], gl_ScopeQueueFamily, 0, 0);
  dst[me] = is_sent == 0u ? 7u : message * 5u;
}
