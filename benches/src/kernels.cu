// Trivial kernels that run at the speed of memory, so that a benchmark times the hand-over.

// Each thread takes four words. `out` may be `in`.
extern "C" __global__ void bench_add(const uint4* in, uint4* out, unsigned quads) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= quads) return;
    uint4 quad = in[i];
    out[i] = make_uint4(quad.x + 1, quad.y + 1, quad.z + 1, quad.w + 1);
}

// Texel (x, y) of frame n is n + x + y * width. Each thread takes four texels.
extern "C" __global__ void bench_paint(cudaSurfaceObject_t image, unsigned width, unsigned height, unsigned frame) {
    unsigned x = (blockIdx.x * blockDim.x + threadIdx.x) * 4, y = blockIdx.y * blockDim.y + threadIdx.y;
    unsigned first = frame + x + y * width;
    if (x < width && y < height) surf2Dwrite(make_uint4(first, first + 1, first + 2, first + 3), image, x * 4, y);
}

// tally[0] counts the texels that are not the frame's, and tally[1] the frames.
extern "C" __global__ void bench_inspect(cudaSurfaceObject_t image, unsigned width, unsigned height, unsigned frame, unsigned* tally) {
    unsigned x = (blockIdx.x * blockDim.x + threadIdx.x) * 4, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    uint4 quad = surf2Dread<uint4>(image, x * 4, y);
    unsigned first = frame + x + y * width;
    if (quad.x != first || quad.y != first + 1 || quad.z != first + 2 || quad.w != first + 3) atomicAdd(tally, 1u);
    if (x == 0 && y == 0) atomicAdd(tally + 1, 1u);
}

// Notes the bits of one texel.
extern "C" __global__ void bench_peek(cudaSurfaceObject_t image, unsigned x, unsigned y, unsigned* out) {
    *out = surf2Dread<unsigned>(image, x * 4, y);
}

// The clock that GL's timestamp queries read too.
extern "C" __global__ void bench_stamp(unsigned long long* out) {
#ifdef __CUDA_ARCH__
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(*out));
#else
    *out = 0;
#endif
}
