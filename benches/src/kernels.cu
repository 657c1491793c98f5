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

// The rest are what a careful user writes for one layout. Each thread takes four pixels of a row, and
// a tensor's first row is the picture's last.

extern "C" __device__ unsigned short __nv_float2half_rn(float value);

// A CHW tensor whose picture is that of `bench_paint`, but for its alpha.
extern "C" __global__ void bench_fill_planes(float* planes, unsigned width, unsigned height, unsigned frame) {
    unsigned x = (blockIdx.x * blockDim.x + threadIdx.x) * 4, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    for (unsigned channel = 0; channel < 3; channel++)
        for (unsigned i = 0; i < 4; i++)
            planes[(channel * height + height - 1 - y) * width + x + i] = ((frame + x + i + y * width) >> 8 * channel & 255) / 255.0f;
}

extern "C" __global__ void bench_show_planes(const float4* planes, cudaSurfaceObject_t image, unsigned width, unsigned height) {
    unsigned x = (blockIdx.x * blockDim.x + threadIdx.x) * 4, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    uint4 quad = make_uint4(255u << 24, 255u << 24, 255u << 24, 255u << 24);
    for (unsigned channel = 0; channel < 3; channel++) {
        float4 values = planes[((channel * height + height - 1 - y) * width + x) / 4];
        auto byte = [&](float value) { return __float2uint_rn(__saturatef(value) * 255) << 8 * channel; };
        quad.x |= byte(values.x), quad.y |= byte(values.y), quad.z |= byte(values.z), quad.w |= byte(values.w);
    }
    surf2Dwrite(quad, image, x * 4, y);
}

// Stores four texels in the three planes of a tensor of halves, as (value - 0.5) / 0.25.
__device__ inline void bench_store_halves(uint4 quad, uint2* planes, unsigned x, unsigned y, unsigned width, unsigned height) {
    for (unsigned channel = 0; channel < 3; channel++) {
        auto half = [&](unsigned texel) -> unsigned { return __nv_float2half_rn((texel >> 8 * channel & 255) * (4 / 255.0f) - 2); };
        planes[((channel * height + height - 1 - y) * width + x) / 4] = make_uint2(half(quad.x) | half(quad.y) << 16, half(quad.z) | half(quad.w) << 16);
    }
}

extern "C" __global__ void bench_grab_planes(cudaSurfaceObject_t image, uint2* planes, unsigned width, unsigned height) {
    unsigned x = (blockIdx.x * blockDim.x + threadIdx.x) * 4, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < width && y < height) bench_store_halves(surf2Dread<uint4>(image, x * 4, y), planes, x, y, width, height);
}

// Each layer of the grid takes one camera.
extern "C" __global__ void bench_grab_cameras(const uint4* colours, const uint4* depths, uint2* planes, uint4* upright_depths, unsigned width, unsigned height) {
    unsigned x = (blockIdx.x * blockDim.x + threadIdx.x) * 4, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    unsigned first_quad = blockIdx.z * width * height / 4, quad = first_quad + (y * width + x) / 4;
    bench_store_halves(colours[quad], planes + 3 * first_quad, x, y, width, height);
    upright_depths[first_quad + ((height - 1 - y) * width + x) / 4] = depths[quad];
}
