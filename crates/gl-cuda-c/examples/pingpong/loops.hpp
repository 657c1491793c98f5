// The two versions of one loop: GL draws, a kernel filters the picture, and GL shows the result.

#ifndef PINGPONG_LOOPS_HPP
#define PINGPONG_LOOPS_HPP

#include <cuda_runtime_api.h>

#include <gl_cuda.hpp>
#include <stdexcept>

#include "scene.hpp"
#include "stopwatch.hpp"

inline void check_cuda(cudaError_t error) {
    if (error != cudaSuccess) {
        throw std::runtime_error(cudaGetErrorString(error));
    }
}

void run_with_runtime(Scene& scene, Stopwatch& stopwatch, cudaStream_t stream);

// It keeps `depth` frames in flight.
void run_with_gl_cuda(Scene& scene, Stopwatch& stopwatch, cudaStream_t stream,
                      const glcuda::Interop& interop, size_t depth);

#endif  // PINGPONG_LOOPS_HPP
