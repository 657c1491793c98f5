extern "C" __global__ void plugin_invert_pixels(unsigned* pixels, unsigned count) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) pixels[i] ^= 0x00ffffffu;
}
