// The suite's kernels.

__device__ inline unsigned thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

extern "C" __global__ void test_add(unsigned* words, unsigned count, unsigned value) {
    if (thread_index() < count) words[thread_index()] += value;
}

// Word i of frame `seed` is seed + i, so a stale or torn frame cannot pass for a whole one.
extern "C" __global__ void test_fill(unsigned* words, unsigned count, unsigned seed) {
    if (thread_index() < count) words[thread_index()] = seed + thread_index();
}

extern "C" __global__ void test_check(const unsigned* words, unsigned count, unsigned seed, unsigned* wrong) {
    if (thread_index() < count && words[thread_index()] != seed + thread_index()) atomicAdd(wrong, 1u);
}

// __nanosleep can be off by half, which the tests allow for.
extern "C" __global__ void test_sleep(unsigned microseconds) {
    for (unsigned slept = 0; slept < microseconds; slept += 50) __nanosleep(50000);
}

extern "C" __global__ void test_trap() { __trap(); }

// The kinds are 2D, 3D, layered and cube.
template <class T> __device__ void exchange(cudaSurfaceObject_t surface, unsigned kind, T* texel, int x, int y, int z) {
    T fresh = *texel;
    x *= sizeof(T);
    if (kind == 0) *texel = surf2Dread<T>(surface, x, y), surf2Dwrite(fresh, surface, x, y);
    if (kind == 1) *texel = surf3Dread<T>(surface, x, y, z), surf3Dwrite(fresh, surface, x, y, z);
    if (kind == 2) *texel = surf2DLayeredread<T>(surface, x, y, z), surf2DLayeredwrite(fresh, surface, x, y, z);
    if (kind == 3) *texel = surfCubemapread<T>(surface, x, y, z), surfCubemapwrite(fresh, surface, x, y, z);
}

// Swaps a level's texels with those in `linear`.
extern "C" __global__ void test_exchange(cudaSurfaceObject_t surface, unsigned kind, uint3 size, unsigned texel_bytes, void* linear) {
    unsigned i = thread_index(), x = i % size.x, y = i / size.x % size.y, z = i / size.x / size.y;
    if (z >= size.z) return;
    if (texel_bytes == 1) exchange(surface, kind, (unsigned char*)linear + i, x, y, z);
    if (texel_bytes == 2) exchange(surface, kind, (unsigned short*)linear + i, x, y, z);
    if (texel_bytes == 4) exchange(surface, kind, (unsigned*)linear + i, x, y, z);
    if (texel_bytes == 8) exchange(surface, kind, (uint2*)linear + i, x, y, z);
    if (texel_bytes == 16) exchange(surface, kind, (uint4*)linear + i, x, y, z);
}

// `at` is x, y and a level. A level of -1 means a plain read, and -2 a gather of red.
extern "C" __global__ void test_sample(cudaTextureObject_t texture, float3 at, float4* out) {
    if (at.z == -1) *out = tex2D<float4>(texture, at.x, at.y);
    else if (at.z == -2) *out = tex2Dgather<float4>(texture, at.x, at.y, 0);
    else *out = tex2DLod<float4>(texture, at.x, at.y, at.z);
}
