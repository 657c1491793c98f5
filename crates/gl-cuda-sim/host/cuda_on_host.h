// Enough of CUDA C++ to run this project's kernels on the host, one thread after another.
// There is no shared memory and no __syncthreads.
#pragma once
#include <math.h>
#include <stdint.h>
#include <string.h>
#include <type_traits>
#include <utility>

#define __global__
#define __device__

#define VECTORS(name, T)                                                          \
    struct name##2 { T x, y; };                                                   \
    struct name##3 { T x, y, z; };                                                \
    struct name##4 { T x, y, z, w; };                                             \
    inline name##2 make_##name##2(T x, T y) { return {x, y}; }                    \
    inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }            \
    inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
VECTORS(uchar, unsigned char)
VECTORS(int, int)
VECTORS(uint, unsigned)
VECTORS(float, float)

// Mirrors `Launch` in src/kernel.rs.
struct Launch {
    uint3 grid, block;
    unsigned trapped;
    uint64_t slept_ns;
};

// The simulator's lock lets one kernel run at a time.
static uint3 threadIdx, blockIdx, blockDim, gridDim;
static Launch* running;

inline void __trap() { running->trapped = 1; }
inline void __nanosleep(unsigned ns) { running->slept_ns += ns; }
template <class T> T min(T a, T b) { return a < b ? a : b; }
template <class T> T max(T a, T b) { return a < b ? b : a; }
template <class T> T atomicAdd(T* at, T value) { *at += value; return *at - value; }
template <class T> T atomicMin(T* at, T value) { T old = *at; *at = min(old, value); return old; }

#include "images.h"

// Mirrors `Kernel` in src/kernel.rs.
struct Kernel {
    const char* name;
    void (*run)(Launch*, const void* const*);
    unsigned count, sizes[16];
    bool pointers[16];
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
constexpr Kernel describe(const char* name, std::index_sequence<I...>) {
    auto run = [](Launch* launch, [[maybe_unused]] const void* const* bytes) {
        run_grid<kernel, A...>(launch, argument<A>(bytes[I])...);
    };
    return {name, run, sizeof...(A), {sizeof(A)...}, {std::is_pointer_v<A>...}};
}

template <auto kernel, class... A> constexpr Kernel describe(const char* name, void (*)(A...)) {
    return describe<kernel, A...>(name, std::index_sequence_for<A...>());
}

template <auto kernel> constexpr Kernel describe(const char* name) { return describe<kernel>(name, kernel); }
