// Enough of CUDA C++ to run kernels on the host, one thread after another. Threads therefore cannot
// work together: there is no shared memory, no __syncthreads and no warp.
//
// Users' kernels are compiled with this too, so every name that is not CUDA's is in a namespace.
#pragma once
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <type_traits>
#include <utility>

// `cargo xtask run --kernels` defines this itself, to find the kernels of a file.
#ifndef __global__
#define __global__
#endif
#define __device__
#define __host__
#define __constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) alignas(bytes)

// The alignments are CUDA's, so that a structure has the same layout as on a GPU.
#define VECTORS(name, T)                                                                 \
    struct name##1 { T x; };                                                             \
    struct alignas(2 * sizeof(T)) name##2 { T x, y; };                                   \
    struct name##3 { T x, y, z; };                                                       \
    struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; };        \
    inline name##1 make_##name##1(T x) { return {x}; }                                   \
    inline name##2 make_##name##2(T x, T y) { return {x, y}; }                           \
    inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }                   \
    inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
VECTORS(char, signed char)
VECTORS(uchar, unsigned char)
VECTORS(short, short)
VECTORS(ushort, unsigned short)
VECTORS(int, int)
VECTORS(uint, unsigned)
VECTORS(float, float)
VECTORS(double, double)
#undef VECTORS

// The simulator's lock lets one kernel run at a time.
static uint3 threadIdx, blockIdx, blockDim, gridDim;

namespace gl_cuda_sim {

// Mirrors `Launch` in src/kernel.rs.
struct Launch {
    uint3 grid, block;
    bool trapped, sampled_unknown_format;
    uint64_t slept_ns;
};

static Launch* running;

// Mirrors `Kernel` in src/kernel.rs.
struct Kernel {
    const char* name;
    // Tells which file it comes from. See `Kernel::origin` there.
    const char* origin;
    void (*run)(Launch*, const void* const*);
    unsigned count, sizes[64];
    bool pointers[64];
};

template <class T> T argument(const void* bytes) {
    T value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

template <auto kernel, class... A> void run_grid(Launch* launch, A... arguments) {
    running = launch, gridDim = launch->grid, blockDim = launch->block;
#define EACH(index, size) \
    for (index.z = 0; index.z < size.z; index.z++) \
    for (index.y = 0; index.y < size.y; index.y++) \
    for (index.x = 0; index.x < size.x; index.x++)
    EACH(blockIdx, gridDim) EACH(threadIdx, blockDim) kernel(arguments...);
#undef EACH
}

template <auto kernel, class... A, size_t... I>
constexpr Kernel describe(const char* name, const char* origin, std::index_sequence<I...>) {
    static_assert(sizeof...(A) <= 64, "the simulator runs kernels of up to 64 parameters");
    auto run = [](Launch* launch, [[maybe_unused]] const void* const* bytes) {
        run_grid<kernel, A...>(launch, argument<A>(bytes[I])...);
    };
    return {name, origin, run, sizeof...(A), {sizeof(A)...}, {std::is_pointer_v<A>...}};
}

template <auto kernel, class... A> constexpr Kernel describe(const char* name, const char* origin, void (*)(A...)) {
    return describe<kernel, A...>(name, origin, std::index_sequence_for<A...>());
}

template <auto kernel> constexpr Kernel describe(const char* name, const char* origin) {
    return describe<kernel>(name, origin, kernel);
}

}  // namespace gl_cuda_sim

inline void __trap() { gl_cuda_sim::running->trapped = true; }
inline void __nanosleep(unsigned ns) { gl_cuda_sim::running->slept_ns += ns; }

#include "arithmetic.h"
#include "images.h"
