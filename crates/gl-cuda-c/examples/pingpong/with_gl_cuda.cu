// The same loop on a ring of gl-cuda's.

#include "filter.cuh"
#include "loops.hpp"

static void show_oldest(Scene& scene, glcuda::GlEnd& gl_end) {
    const glcuda_frame frame = gl_end.receive().value();
    gl_end.object(1).write_to({GLCUDA_KIND_TEXTURE, scene.screen()});
    scene.show(static_cast<uint32_t>(frame.value));
}

void run_with_gl_cuda(Scene& scene, Stopwatch& stopwatch, cudaStream_t stream,
                      const glcuda::Interop& interop, size_t depth) {
    std::vector<glcuda::Object> buffers;
    std::vector<glcuda_resource> resources;
    for (size_t slot = 0; slot < depth; ++slot) {
        for (const glcuda_access access : {GLCUDA_ACCESS_READ_ONLY, GLCUDA_ACCESS_WRITE_DISCARD}) {
            buffers.push_back(
                interop.create_pixel_buffer(GL_RGBA8, {Scene::width, Scene::height, 1}));
            resources.push_back({buffers.back().get(), access});
        }
    }
    auto [gl_end, cuda_end] =
        interop.create_ring(GLCUDA_DIRECTION_ROUND_TRIP, GLCUDA_DELIVERY_FIFO, resources, depth);

    for (uint32_t frame = 0; stopwatch.next_frame(); ++frame) {
        gl_end.acquire();
        scene.draw(frame);
        gl_end.object(0).read_from({GLCUDA_KIND_TEXTURE, scene.picture()});
        gl_end.publish(frame);

        cuda_end.receive(stream);
        const uint4* input = cuda_end.view(0).pointer<uint4>();
        uint4* output = cuda_end.view(1).pointer<uint4>();
        add_one<<<blocks, threads, 0, stream>>>(input, output);
        check_cuda(cudaGetLastError());
        cuda_end.release();

        if (gl_end.counts().in_flight == depth) {
            show_oldest(scene, gl_end);
        }
    }

    while (gl_end.counts().in_flight > 0) {
        show_oldest(scene, gl_end);
    }
}
