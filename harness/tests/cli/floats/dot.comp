#version 450
// Right: a bound on the sum for each N up to 256.
layout(local_size_x = 1) in;
layout(binding = 0) readonly buffer B { float b[]; };
layout(binding = 1) writeonly buffer D { float d[]; };
layout(constant_id = 0) const uint N = 64;
void main() {
  float s = 0.0;
  for (uint i = 0; i < N; i++) s += b[i] * b[255 - i];
  d[0] = s;
}
