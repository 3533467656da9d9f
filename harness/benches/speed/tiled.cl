// tiled.comp in OpenCL C, for Oclgrind.
kernel void k(global const float *a, global const float *b, global float *c) {
    local float left[16][16];
    local float right[16][16];
    uint side = get_global_size(0);
    uint x = get_local_id(0), y = get_local_id(1);
    uint column = get_global_id(0), row = get_global_id(1);
    float sum = 0.0f;
    for (uint tile = 0; tile < side; tile += 16) {
        left[y][x] = a[row * side + tile + x];
        right[y][x] = b[(tile + y) * side + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint k = 0; k < 16; k++) {
            sum += left[y][k] * right[k][x];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * side + column] = sum;
}
