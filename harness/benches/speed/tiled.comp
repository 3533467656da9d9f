#version 450
// A tiled product of square matrices, with 16 by 16 invocations to a tile. tiled.cl does the same.
layout(local_size_x = 16, local_size_y = 16) in;

layout(std430, set = 0, binding = 0) readonly buffer A { float a[]; };
layout(std430, set = 0, binding = 1) readonly buffer B { float b[]; };
layout(std430, set = 0, binding = 2) writeonly buffer C { float c[]; };

shared float left[16][16];
shared float right[16][16];

void main() {
    uint side = gl_NumWorkGroups.x * 16u;
    uint x = gl_LocalInvocationID.x, y = gl_LocalInvocationID.y;
    uint column = gl_GlobalInvocationID.x, row = gl_GlobalInvocationID.y;
    float sum = 0.0;
    for (uint tile = 0u; tile < side; tile += 16u) {
        left[y][x] = a[row * side + tile + x];
        right[y][x] = b[(tile + y) * side + column];
        barrier();
        for (uint k = 0u; k < 16u; k++) {
            sum += left[y][k] * right[k][x];
        }
        barrier();
    }
    c[row * side + column] = sum;
}
