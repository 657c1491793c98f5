// The post-processing step. It runs at the speed of memory, so that the hand-over is what is timed.

#ifndef PINGPONG_FILTER_CUH
#define PINGPONG_FILTER_CUH

#include <cuda_runtime.h>

#include "scene.hpp"

// Each thread takes four texels.
constexpr unsigned quads = Scene::bytes / sizeof(uint4);
constexpr unsigned threads = 256;
constexpr unsigned blocks = (quads + threads - 1) / threads;

static __global__ void add_one(const uint4* input, uint4* output) {
    const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < quads) {
        const uint4 quad = input[index];
        output[index] = make_uint4(quad.x + 1, quad.y + 1, quad.z + 1, quad.w + 1);
    }
}

#endif  // PINGPONG_FILTER_CUH
