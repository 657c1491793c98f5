// Mappings, their views, and pixel buffers.

#include "rig.h"

static void one_mapping_gives_pointers_and_surfaces(void) {
    const GLuint adopted = make_gl_buffer();
    glcuda_object* objects[3] = {make_buffer()};
    OK(glcuda_adopt_buffer(rig.interop, adopted, &objects[1]));
    OK(glcuda_create_texture(rig.interop, GL_TEXTURE_2D, GL_RGBA8, PICTURE, NULL, &objects[2]));
    const glcuda_resource resources[] = {{objects[0], GLCUDA_ACCESS_WRITE_DISCARD},
                                         {objects[1], GLCUDA_ACCESS_READ_WRITE},
                                         {objects[2], GLCUDA_ACCESS_READ_WRITE}};
    for (uint32_t frame = 0; frame < FRAMES; ++frame) {
        write_buffer(adopted, frame);
        write_texture(name_of(objects[2]), 200 + frame);
        glcuda_mapping* mapping = NULL;
        OK(glcuda_map(rig.interop, rig.stream, resources, 3, &mapping));
        void* pointer = NULL;
        size_t bytes = 0;
        OK(glcuda_view_pointer(view_of(mapping, 0), &pointer, &bytes));
        CHECK(bytes == BYTES);
        launch_fill(pointer, 100 + frame);
        OK(glcuda_mapping_also_on(mapping, rig.other_stream));
        launch_add(rig.other_stream, pointer_of(view_of(mapping, 1)), 7);
        unsigned long long surface = 0;
        OK(glcuda_view_surface(view_of(mapping, 2), 0, &surface));
        launch_fill(rig.device, 300 + frame);
        launch_exchange(surface);
        OK(glcuda_unmap(mapping));

        CHECK(buffer_holds(name_of(objects[0]), 100 + frame) && buffer_holds(adopted, frame + 7));
        CHECK(texture_holds(name_of(objects[2]), 300 + frame));
        uint32_t words[WORDS];
        download(words, rig.device, BYTES);
        CHECK(is_frame(words, 200 + frame));
    }
    for (int index = 0; index < 3; ++index) {
        OK(glcuda_object_destroy(objects[index]));
    }
    gl.DeleteBuffers(1, &adopted);
}

// The red that a texture object reads, from 0 to 255 and rounded.
static int sample_red(const glcuda_view* view, const glcuda_sampler* sampler, float x,
                      float level) {
    unsigned long long texture = 0;
    OK(glcuda_view_texture(view, sampler, &texture));
    launch_sample(texture, x, 0.5F / HEIGHT, level);
    float red = 0;
    download(&red, rig.device, sizeof red);
    return (int)(red * 510 + 1) / 2;
}

static void texture_object_follows_its_sampler(void) {
    const glcuda_image_options options = {.struct_size = sizeof options, .levels = 2};
    glcuda_object* object = NULL;
    OK(glcuda_create_texture(rig.interop, GL_TEXTURE_2D, GL_RGBA8, PICTURE, &options, &object));
    const GLubyte texels[3][4] = {{100, 0, 0, 0}, {200, 0, 0, 0}, {40, 0, 0, 0}};
    const GLuint name = name_of(object);
    gl.TextureSubImage2D(name, 0, 0, 0, 2, 1, GL_RGBA, GL_UNSIGNED_BYTE, texels);
    gl.TextureSubImage2D(name, 1, 0, 0, 1, 1, GL_RGBA, GL_UNSIGNED_BYTE, texels[2]);
    glcuda_mapping* mapping = map_one(object, GLCUDA_ACCESS_READ_ONLY);
    const glcuda_view* view = view_of(mapping, 0);

    const size_t size = sizeof(glcuda_sampler);
    const glcuda_sampler linear = {.struct_size = size, .filter = GLCUDA_FILTER_LINEAR};
    const glcuda_sampler level = {.struct_size = size, .level = 1};
    const glcuda_sampler mipmaps = {.struct_size = size, .mipmaps = true};
    const glcuda_sampler wrap = {
        .struct_size = size, .address = {GLCUDA_ADDRESS_WRAP}, .normalized_coordinates = true};
    const glcuda_sampler border = {
        .struct_size = size, .address = {GLCUDA_ADDRESS_BORDER}, .border_color = {1}};
    CHECK(sample_red(view, NULL, 1.5F, -1) == 200);
    CHECK(sample_red(view, &linear, 1, -1) == 150);
    CHECK(sample_red(view, &level, 0.5F, -1) == 40);
    CHECK(sample_red(view, &mipmaps, 0, 1) == 40);
    CHECK(sample_red(view, &wrap, 1 + 1.5F / WIDTH, -1) == 200);
    CHECK(sample_red(view, &border, -3, -1) == 255);

    unsigned long long surface = 0;
    FAILS(glcuda_view_surface(view, 0, &surface), GLCUDA_ERROR_NOT_WRITABLE, "read-only");
    OK(glcuda_view_surface_for_reading(view, 1, &surface));
    CHECK(surface != 0);
    OK(glcuda_unmap(mapping));
    OK(glcuda_object_destroy(object));
}

static void bytes_are_copied_within_an_adopted_range(void) {
    const GLuint name = make_gl_buffer();
    write_buffer(name, 0);
    glcuda_object* object = NULL;
    OK(glcuda_adopt_buffer_range(rig.interop, name, 64, 16, &object));
    glcuda_mapping* mapping = map_one(object, GLCUDA_ACCESS_READ_WRITE);
    const glcuda_view* view = view_of(mapping, 0);
    uint32_t word = 0;
    OK(glcuda_view_read_bytes(view, 4, &word, sizeof word));
    CHECK(word == 17);
    OK(glcuda_view_write_bytes(view, 12, &word, sizeof word));
    FAILS(glcuda_view_read_bytes(view, 16, &word, sizeof word), GLCUDA_ERROR_OUT_OF_BOUNDS, "16");
    OK(glcuda_unmap(mapping));
    gl.GetNamedBufferSubData(name, 76, sizeof word, &word);
    CHECK(word == 17);
    OK(glcuda_object_destroy(object));
    gl.DeleteBuffers(1, &name);
}

static void image_is_copied_by_region_and_pitch(void) {
    GLuint name = 0;
    gl.CreateRenderbuffers(1, &name);
    gl.NamedRenderbufferStorage(name, GL_RGBA8, WIDTH, HEIGHT);
    glcuda_object* object = NULL;
    OK(glcuda_adopt_renderbuffer(rig.interop, name, NULL, &object));
    uint32_t words[WORDS];
    for (uint32_t frame = 0; frame < FRAMES; ++frame) {
        glcuda_mapping* mapping = map_one(object, GLCUDA_ACCESS_WRITE_DISCARD);
        make_frame(words, frame);
        OK(glcuda_view_write_image(view_of(mapping, 0), words, BYTES, NULL));
        OK(glcuda_unmap(mapping));

        mapping = map_one(object, GLCUDA_ACCESS_READ_WRITE);
        const glcuda_view* view = view_of(mapping, 0);
        glcuda_description shape = {.struct_size = sizeof shape};
        OK(glcuda_view_describe(view, &shape));
        CHECK(shape.kind == GLCUDA_KIND_RENDERBUFFER && shape.size.height == HEIGHT);
        OK(glcuda_view_copy_to(view, rig.device, NULL));
        launch_add(rig.stream, rig.device, 1000);
        OK(glcuda_view_copy_from(view, rig.device, NULL));
        const glcuda_copy_options corner = {
            .struct_size = sizeof corner, .pitch = 12, .region = {.x = 3, .y = 1, .size = {2, 2}}};
        uint32_t rows[5] = {0};
        OK(glcuda_view_read_image(view, rows, sizeof rows, &corner));
        const uint32_t first = 1000 + frame + WIDTH + 3;
        CHECK(rows[0] == first && rows[2] == 0 && rows[4] == first + WIDTH + 1);
        FAILS(glcuda_view_read_image(view, rows, sizeof rows, NULL), GLCUDA_ERROR_OUT_OF_BOUNDS,
              "has 20");
        OK(glcuda_unmap(mapping));
    }
    OK(glcuda_object_destroy(object));
    gl.DeleteRenderbuffers(1, &name);
}

static void pixel_buffer_carries_a_texture_through_a_kernel(void) {
    const glcuda_gl_image image = {GLCUDA_KIND_TEXTURE, make_gl_texture(GL_RGBA8)};
    const GLuint name = make_gl_buffer();
    glcuda_object* pixels = NULL;
    OK(glcuda_adopt_pixel_buffer(rig.interop, name, GL_RGBA8, PICTURE, &pixels));
    write_texture(image.name, 0);
    for (int frame = 0; frame < FRAMES; ++frame) {
        OK(glcuda_object_read_from(pixels, image, NULL));
        glcuda_mapping* mapping = map_one(pixels, GLCUDA_ACCESS_READ_WRITE);
        launch_add(rig.stream, pointer_of(view_of(mapping, 0)), 3);
        OK(glcuda_unmap(mapping));
        OK(glcuda_object_write_to(pixels, image, NULL));
    }
    CHECK(texture_holds(image.name, 3 * FRAMES));
    OK(glcuda_object_destroy(pixels));
    gl.DeleteBuffers(1, &name);
    gl.DeleteTextures(1, &image.name);
}

static void rows_of_an_image_become_layers_of_a_pixel_buffer(void) {
    const glcuda_gl_image image = {GLCUDA_KIND_TEXTURE, make_gl_texture(GL_RGBA8)};
    write_texture(image.name, 50);
    glcuda_object* pixels = NULL;
    OK(glcuda_create_pixel_buffer(rig.interop, GL_RGBA8, (glcuda_extent){WIDTH, 1, HEIGHT}, NULL,
                                  &pixels));
    FAILS(glcuda_object_read_from(pixels, image, NULL), GLCUDA_ERROR_WRONG_SIZE, "16x1x8");
    for (uint32_t row = 0; row < HEIGHT; ++row) {
        const glcuda_pixel_options options = {.struct_size = sizeof options,
                                              .region = {.y = row, .size = {WIDTH, 1}},
                                              .buffer_layer = row,
                                              .some_layers = true};
        OK(glcuda_object_read_from(pixels, image, &options));
    }
    CHECK(buffer_holds(name_of(pixels), 50));
    OK(glcuda_object_destroy(pixels));
    gl.DeleteTextures(1, &image.name);
}

const struct test MAPPING_TESTS[] = {
    TEST(one_mapping_gives_pointers_and_surfaces),
    TEST(texture_object_follows_its_sampler),
    TEST(bytes_are_copied_within_an_adopted_range),
    TEST(image_is_copied_by_region_and_pitch),
    TEST(pixel_buffer_carries_a_texture_through_a_kernel),
    TEST(rows_of_an_image_become_layers_of_a_pixel_buffer),
    {0},
};
