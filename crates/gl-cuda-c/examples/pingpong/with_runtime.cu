// The loop as it is usually written, with CUDA's own calls.

#include "filter.cuh"
#include "loops.hpp"

// It includes GL/gl.h, which must come after glcorearb.h.
#include <cuda_gl_interop.h>

static uint4* mapped_pointer(cudaGraphicsResource_t resource) {
    void* pointer = nullptr;
    size_t bytes = 0;
    check_cuda(cudaGraphicsResourceGetMappedPointer(&pointer, &bytes, resource));
    return static_cast<uint4*>(pointer);
}

void run_with_runtime(Scene& scene, Stopwatch& stopwatch, cudaStream_t stream) {
    const unsigned flags[] = {cudaGraphicsRegisterFlagsReadOnly,
                              cudaGraphicsRegisterFlagsWriteDiscard};
    GLuint buffers[2] = {};
    cudaGraphicsResource_t resources[2] = {};
    gl.CreateBuffers(2, buffers);
    for (int index = 0; index < 2; ++index) {
        gl.NamedBufferData(buffers[index], Scene::bytes, nullptr, GL_DYNAMIC_COPY);
        check_cuda(cudaGraphicsGLRegisterBuffer(&resources[index], buffers[index], flags[index]));
    }

    for (uint32_t frame = 0; stopwatch.next_frame(); ++frame) {
        scene.draw(frame);
        gl.BindBuffer(GL_PIXEL_PACK_BUFFER, buffers[0]);
        gl.GetTextureImage(scene.picture(), 0, GL_RGBA, GL_UNSIGNED_BYTE, Scene::bytes, nullptr);
        gl.BindBuffer(GL_PIXEL_PACK_BUFFER, 0);

        check_cuda(cudaGraphicsMapResources(2, resources, stream));
        const uint4* input = mapped_pointer(resources[0]);
        uint4* output = mapped_pointer(resources[1]);
        add_one<<<blocks, threads, 0, stream>>>(input, output);
        check_cuda(cudaGetLastError());
        check_cuda(cudaGraphicsUnmapResources(2, resources, stream));

        gl.BindBuffer(GL_PIXEL_UNPACK_BUFFER, buffers[1]);
        gl.TextureSubImage2D(scene.screen(), 0, 0, 0, Scene::width, Scene::height, GL_RGBA,
                             GL_UNSIGNED_BYTE, nullptr);
        gl.BindBuffer(GL_PIXEL_UNPACK_BUFFER, 0);
        scene.show(frame);
    }

    for (cudaGraphicsResource_t resource : resources) {
        check_cuda(cudaGraphicsUnregisterResource(resource));
    }
    gl.DeleteBuffers(2, buffers);
}
