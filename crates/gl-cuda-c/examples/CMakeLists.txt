cmake_minimum_required(VERSION 3.18)
project(gl_cuda_examples C)

set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CUDA_STANDARD 17)

find_package(gl-cuda 0.1 REQUIRED)
add_subdirectory(support)

add_executable(planes planes.c)
target_link_libraries(planes PRIVATE gl-cuda::gl-cuda headless_gl)

include(CheckLanguage)
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  enable_language(CXX CUDA)
  find_package(CUDAToolkit REQUIRED)
  add_executable(pingpong
    pingpong/main.cpp pingpong/scene.cpp pingpong/stopwatch.cpp
    pingpong/with_gl_cuda.cu pingpong/with_runtime.cu)
  target_link_libraries(pingpong PRIVATE gl-cuda::gl-cuda headless_gl CUDA::cudart_static)
else()
  message(STATUS "There is no nvcc, so the example pingpong is not built")
endif()
