// Turns each frame of a GL texture into three planes of floats, as a neural network takes them.
// It has no kernel of its own, so it builds with no CUDA toolkit.

#include <gl_cuda.h>
#include <stdio.h>
#include <stdlib.h>

#include "headless_gl.h"

enum { WIDTH = 64, HEIGHT = 48, CHANNELS = 3, FRAMES = 8 };

static float planes[CHANNELS][HEIGHT][WIDTH];

static void check(glcuda_status status) {
    if (status != GLCUDA_OK) {
        (void)fprintf(stderr, "%s: %s\n", glcuda_status_name(status), glcuda_last_error());
        exit(EXIT_FAILURE);
    }
}

// The sky gets bluer with each frame, over a green ground.
static void draw(GLuint texture, int frame) {
    const GLubyte ground[] = {0, 255, 0, 255};
    const GLubyte sky[] = {0, 0, (GLubyte)(30 * frame), 255};
    const int half = HEIGHT / 2;
    gl.ClearTexSubImage(texture, 0, 0, 0, 0, WIDTH, half, 1, GL_RGBA, GL_UNSIGNED_BYTE, ground);
    gl.ClearTexSubImage(texture, 0, 0, half, 0, WIDTH, half, 1, GL_RGBA, GL_UNSIGNED_BYTE, sky);
}

static void convert(const glcuda_interop* interop, const glcuda_object* picture,
                    const glcuda_object* buffer) {
    const glcuda_resource resources[] = {{picture, GLCUDA_ACCESS_READ_ONLY},
                                         {buffer, GLCUDA_ACCESS_WRITE_DISCARD}};
    glcuda_mapping* mapping = NULL;
    check(glcuda_map(interop, NULL, resources, 2, &mapping));

    const glcuda_view* source = NULL;
    const glcuda_view* destination = NULL;
    check(glcuda_mapping_view(mapping, 0, &source));
    check(glcuda_mapping_view(mapping, 1, &destination));

    glcuda_tensor tensor = {.struct_size = sizeof tensor,
                            .element = GLCUDA_ELEMENT_F32,
                            .rank = 3,
                            .shape = {CHANNELS, HEIGHT, WIDTH}};
    const glcuda_conversion conversion = {.struct_size = sizeof conversion, .low = -1, .high = 1};
    check(glcuda_view_pointer(destination, &tensor.data, NULL));
    check(glcuda_view_read_tensor(source, &tensor, &conversion));
    // Kernels of yours would use `tensor.data` here, on the same stream.

    check(glcuda_unmap(mapping));
}

// A tensor's row 0 is the top of the picture, so the sky comes first.
static bool are_planes_right(int frame) {
    const float sky[] = {-1, -1, (float)frame * 60 / 255 - 1};
    const float ground[] = {-1, 1, -1};
    for (int index = 0; index < CHANNELS * HEIGHT * WIDTH; ++index) {
        const int channel = index / (HEIGHT * WIDTH);
        const int row = index / WIDTH % HEIGHT;
        const float expected = row < HEIGHT / 2 ? sky[channel] : ground[channel];
        const float error = planes[channel][row][index % WIDTH] - expected;
        if (!(error > -1e-5F && error < 1e-5F)) {
            return false;
        }
    }
    return true;
}

int main(void) {
    if (!headless_gl_open()) {
        return EXIT_FAILURE;
    }
    glcuda_interop* interop = NULL;
    check(glcuda_interop_create(NULL, &interop));
    glcuda_report report = {.struct_size = sizeof report};
    check(glcuda_interop_report(interop, &report));
    printf("%s\n", report.text);

    // The texture is the program's own, and the buffer is gl-cuda's.
    GLuint texture = 0;
    gl.CreateTextures(GL_TEXTURE_2D, 1, &texture);
    gl.TextureStorage2D(texture, 1, GL_RGBA8, WIDTH, HEIGHT);
    glcuda_object* picture = NULL;
    glcuda_object* buffer = NULL;
    GLuint buffer_name = 0;
    check(glcuda_adopt_texture(interop, texture, NULL, &picture));
    check(glcuda_create_buffer(interop, sizeof planes, NULL, &buffer));
    check(glcuda_object_name(buffer, &buffer_name));

    int right_frames = 0;
    for (int frame = 0; frame < FRAMES; ++frame) {
        draw(texture, frame);
        convert(interop, picture, buffer);
        gl.GetNamedBufferSubData(buffer_name, 0, sizeof planes, planes);
        right_frames += are_planes_right(frame);
    }
    printf("%d of %d frames are right\n", right_frames, FRAMES);

    check(glcuda_object_destroy(buffer));
    check(glcuda_object_destroy(picture));
    check(glcuda_interop_destroy(interop));
    gl.DeleteTextures(1, &texture);
    headless_gl_close();
    return right_frames == FRAMES ? EXIT_SUCCESS : EXIT_FAILURE;
}
