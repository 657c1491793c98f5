// Conversions, presenters and captures.

#include "rig.h"
#include "system.h"

static const glcuda_conversion UNFLIPPED = {.struct_size = sizeof UNFLIPPED, .no_flip = true};

// `rig.device` as a picture's own bytes.
static glcuda_tensor byte_tensor(void) {
    return (glcuda_tensor){.struct_size = sizeof(glcuda_tensor),
                           .data = rig.device,
                           .element = GLCUDA_ELEMENT_U8,
                           .rank = 3,
                           .shape = {HEIGHT, WIDTH, 4}};
}

// `rig.device` as planes of floats.
static glcuda_tensor float_tensor(size_t planes) {
    return (glcuda_tensor){.struct_size = sizeof(glcuda_tensor),
                           .data = rig.device,
                           .element = GLCUDA_ELEMENT_F32,
                           .rank = 3,
                           .shape = {planes, HEIGHT, WIDTH}};
}

static bool is_near(float value, float expected) {
    return value - expected < 1e-3F && expected - value < 1e-3F;
}

// Whether the first element of one of the planes at `rig.device` has this value.
static bool plane_starts_with(size_t plane, float expected) {
    float value = 0;
    download(&value, rig.device + plane * BYTES, sizeof value);
    return is_near(value, expected);
}

static void conversion_follows_each_option(void) {
    glcuda_object* object = NULL;
    OK(glcuda_create_texture(rig.interop, GL_TEXTURE_2D, GL_RGBA8, PICTURE, NULL, &object));
    const GLubyte top_left[] = {255, 51, 0, 255};
    gl.TextureSubImage2D(name_of(object), 0, 0, HEIGHT - 1, 1, 1, GL_RGBA, GL_UNSIGNED_BYTE,
                         top_left);
    glcuda_mapping* mapping = map_one(object, GLCUDA_ACCESS_READ_ONLY);
    const size_t size = sizeof(glcuda_conversion);
    const struct {
        glcuda_conversion conversion;
        float red_green_blue[3];
    } cases[] = {
        {{.struct_size = size}, {1, 0.2F, 0}},
        {{.struct_size = size, .no_flip = true}, {0, 0, 0}},
        {{.struct_size = size, .bgr = true}, {0, 0.2F, 1}},
        {{.struct_size = size, .low = -1, .high = 1}, {1, -0.6F, -1}},
        {{.struct_size = size, .mean_count = 1, .mean = {1}, .deviation = {2}}, {0, -0.4F, -0.5F}},
        {{.struct_size = size, .mean_count = 3, .mean = {0, 0, 1}, .deviation = {4, 2, 1}},
         {0.25F, 0.1F, -1}},
        {{.struct_size = size, .srgb = GLCUDA_SRGB_DECODE}, {1, 0.0331F, 0}},
        {{.struct_size = size, .srgb = GLCUDA_SRGB_ENCODE}, {1, 0.4845F, 0}},
    };
    const glcuda_tensor tensor = float_tensor(3);
    for (size_t index = 0; index < sizeof cases / sizeof *cases; ++index) {
        OK(glcuda_view_read_tensor(view_of(mapping, 0), &tensor, &cases[index].conversion));
        for (size_t plane = 0; plane < 3; ++plane) {
            CHECK(plane_starts_with(plane, cases[index].red_green_blue[plane]));
        }
    }
    OK(glcuda_unmap(mapping));
    OK(glcuda_object_destroy(object));
}

static void strided_tensor_is_written_to_a_texture(void) {
    glcuda_object* object = NULL;
    OK(glcuda_create_texture(rig.interop, GL_TEXTURE_2D, GL_RGBA8, PICTURE, NULL, &object));
    // Its rows run backwards, which undoes the flip.
    const glcuda_tensor tensor = {.struct_size = sizeof tensor,
                                  .data = rig.device + BYTES - 4 * WIDTH,
                                  .element = GLCUDA_ELEMENT_U8,
                                  .rank = 3,
                                  .shape = {4, HEIGHT, WIDTH},
                                  .strides = {1, -4 * WIDTH, 4},
                                  .layout = GLCUDA_LAYOUT_CHW};
    for (uint32_t frame = 0; frame < FRAMES; ++frame) {
        launch_fill(rig.device, 0x01020304 * frame);
        glcuda_mapping* mapping = map_one(object, GLCUDA_ACCESS_WRITE_DISCARD);
        OK(glcuda_view_write_tensor(view_of(mapping, 0), &tensor, NULL));
        OK(glcuda_unmap(mapping));
        CHECK(texture_holds(name_of(object), 0x01020304 * frame));
    }
    OK(glcuda_object_destroy(object));
}

static glcuda_pusher* pusher;

static void count_wake(void* wakes) { *(int*)wakes += 1; }

static void push_frames(void) {
    int wakes = 0;
    const glcuda_tensor tensor = byte_tensor();
    use_cuda_context();
    OK(glcuda_pusher_set_waker(pusher, count_wake, &wakes));
    for (uint32_t frame = 0; frame < FRAMES; ++frame) {
        uint64_t sequence = 0;
        launch_fill(rig.device, frame);
        OK(glcuda_pusher_push(pusher, rig.stream, &tensor, &UNFLIPPED, GLCUDA_WAIT_FOREVER,
                              &sequence));
        CHECK(sequence == frame);
    }
    OK(glcuda_pusher_destroy(pusher));
    CHECK(wakes == FRAMES + 1);
}

static void presenter_shows_a_workers_tensors_at_their_size(void) {
    const glcuda_presenter_options options = {.struct_size = sizeof options, .depth = 2};
    glcuda_presenter* presenter = NULL;
    OK(glcuda_create_presenter(rig.interop, (glcuda_extent){2, 2, 1}, &options, &presenter,
                               &pusher));
    glcuda_presented_frame shown = {.texture = 1};
    OK(glcuda_presenter_texture(presenter, &shown));
    CHECK(shown.texture == 0);
    FAILS(glcuda_presenter_next_texture(presenter, 0, &shown), GLCUDA_TIMEOUT, "time-out");
    start_worker(push_frames);
    for (uint32_t frame = 0; frame < FRAMES; ++frame) {
        OK(glcuda_presenter_next_texture(presenter, GLCUDA_WAIT_FOREVER, &shown));
        CHECK(shown.sequence == frame && shown.size.width == WIDTH);
        CHECK(texture_holds(shown.texture, frame));
    }
    join_worker();
    OK(glcuda_presenter_destroy(presenter));
}

static void full_presenter_times_out_and_loses_nothing(void) {
    glcuda_presenter* presenter = NULL;
    OK(glcuda_create_presenter(rig.interop, PICTURE, NULL, &presenter, &pusher));
    const glcuda_tensor tensor = byte_tensor();
    uint32_t pushed = 0;
    glcuda_status status = GLCUDA_OK;
    while (status == GLCUDA_OK && pushed < FRAMES) {
        launch_fill(rig.device, pushed);
        status = glcuda_pusher_push(pusher, rig.stream, &tensor, &UNFLIPPED, 0, NULL);
        pushed += status == GLCUDA_OK;
    }
    FAILS(status, GLCUDA_TIMEOUT, "time-out");
    glcuda_counts counts;
    OK(glcuda_pusher_counts(pusher, &counts));
    CHECK(pushed > 0 && counts.in_flight == pushed);
    for (uint32_t call = 0; call <= pushed; ++call) {
        glcuda_presented_frame shown;
        OK(glcuda_presenter_texture(presenter, &shown));
        CHECK(texture_holds(shown.texture, call < pushed ? call : pushed - 1));
    }
    OK(glcuda_presenter_counts(presenter, &counts));
    CHECK(counts.in_flight == 0 && counts.dropped == 0);
    OK(glcuda_presenter_destroy(presenter));
    OK(glcuda_pusher_destroy(pusher));
}

static bool reader_has_frame(glcuda_reader* reader, const glcuda_tensor* tensor, uint32_t seed) {
    uint32_t words[WORDS];
    OK(glcuda_reader_read_color(reader, tensor, &UNFLIPPED));
    download(words, rig.device, BYTES);
    return is_frame(words, seed);
}

static void capture_gives_colours_and_distances(void) {
    const GLuint textures[] = {make_gl_texture(GL_RGBA8), make_gl_texture(GL_DEPTH_COMPONENT32F)};
    glcuda_gl_image framebuffer = {GLCUDA_KIND_FRAMEBUFFER, 0};
    gl.CreateFramebuffers(1, &framebuffer.name);
    gl.NamedFramebufferTexture(framebuffer.name, GL_COLOR_ATTACHMENT0, textures[0], 0);
    gl.NamedFramebufferTexture(framebuffer.name, GL_DEPTH_ATTACHMENT, textures[1], 0);
    const glcuda_capture_options options = {.struct_size = sizeof options, .depth_buffer = true};
    const glcuda_grab_options separate = {.struct_size = sizeof separate,
                                          .depth_image = {GLCUDA_KIND_TEXTURE, textures[1]}};
    const glcuda_conversion metres = {
        .struct_size = sizeof metres, .near_plane = 1, .far_plane = 3};
    const glcuda_tensor colours = byte_tensor();
    const glcuda_tensor distances = float_tensor(1);
    glcuda_capture* capture = NULL;
    glcuda_reader* reader = NULL;
    OK(glcuda_create_capture(rig.interop, PICTURE, &options, &capture, &reader));
    for (uint32_t frame = 0; frame < FRAMES; ++frame) {
        const float depth = (float)frame / FRAMES;
        write_texture(textures[0], frame);
        gl.ClearNamedFramebufferfv(framebuffer.name, GL_DEPTH, 0, &depth);
        if (frame % 2 == 0) {
            OK(glcuda_capture_grab(capture, framebuffer, NULL, NULL));
        } else {
            const glcuda_gl_image color = {GLCUDA_KIND_TEXTURE, textures[0]};
            OK(glcuda_capture_grab(capture, color, &separate, NULL));
        }
        FAILS(glcuda_capture_wait_for_slot(capture, 0), GLCUDA_TIMEOUT, "time-out");
        glcuda_captured_frame info;
        OK(glcuda_reader_receive(reader, rig.stream, GLCUDA_WAIT_FOREVER, &info));
        CHECK(info.sequence == frame && reader_has_frame(reader, &colours, frame));
        OK(glcuda_reader_read_depth(reader, &distances, &metres));
        CHECK(plane_starts_with(0, 3 / (3 - 2 * depth)));
        OK(glcuda_reader_release(reader));
    }
    OK(glcuda_reader_destroy(reader));
    OK(glcuda_capture_destroy(capture));
    gl.DeleteFramebuffers(1, &framebuffer.name);
    gl.DeleteTextures(2, textures);
}

static void cameras_become_a_batch(void) {
    const glcuda_gl_image image = {GLCUDA_KIND_TEXTURE, make_gl_texture(GL_RGBA8)};
    const glcuda_extent half = {WIDTH, HEIGHT / 2, 1};
    const glcuda_capture_options options = {.struct_size = sizeof options, .cameras = 2};
    glcuda_capture* capture = NULL;
    glcuda_reader* reader = NULL;
    OK(glcuda_create_capture(rig.interop, half, &options, &capture, &reader));
    write_texture(image.name, 77);
    for (uint32_t camera = 0; camera < 2; ++camera) {
        const glcuda_grab_options part = {.struct_size = sizeof part,
                                          .region = {.y = camera * half.height, .size = half}};
        bool is_published = false;
        OK(glcuda_capture_grab_camera(capture, camera, image, &part, &is_published));
        CHECK(is_published == (camera == 1));
    }
    const glcuda_tensor batch = {.struct_size = sizeof batch,
                                 .data = rig.device,
                                 .element = GLCUDA_ELEMENT_U8,
                                 .rank = 4,
                                 .shape = {2, HEIGHT / 2, WIDTH, 4}};
    glcuda_captured_frame info;
    OK(glcuda_reader_receive(reader, rig.stream, GLCUDA_WAIT_FOREVER, &info));
    CHECK(info.size.depth == 2 && reader_has_frame(reader, &batch, 77));
    OK(glcuda_capture_destroy(capture));
    OK(glcuda_reader_destroy(reader));
    gl.DeleteTextures(1, &image.name);
}

static void resized_capture_is_rendered_into(void) {
    const glcuda_capture_options options = {.struct_size = sizeof options, .depth = 2};
    glcuda_capture* capture = NULL;
    glcuda_reader* reader = NULL;
    OK(glcuda_create_capture(rig.interop, (glcuda_extent){2, 2, 1}, &options, &capture, &reader));
    OK(glcuda_capture_resize(capture, PICTURE));
    for (uint32_t frame = 0; frame < 2; ++frame) {
        glcuda_render_targets targets;
        uint64_t sequence = 0;
        OK(glcuda_capture_render_targets(capture, &targets));
        write_texture(targets.color, frame);
        OK(glcuda_capture_publish(capture, &sequence));
        CHECK(targets.depth == 0 && sequence == frame);
    }
    glcuda_counts counts;
    OK(glcuda_capture_counts(capture, &counts));
    CHECK(counts.in_flight == 2);
    const glcuda_tensor tensor = byte_tensor();
    for (uint32_t frame = 0; frame < 2; ++frame) {
        OK(glcuda_reader_receive(reader, rig.stream, GLCUDA_WAIT_FOREVER, NULL));
        OK(glcuda_reader_counts(reader, &counts));
        CHECK(counts.in_flight == 1 - frame && reader_has_frame(reader, &tensor, frame));
    }
    OK(glcuda_capture_destroy(capture));
    OK(glcuda_reader_destroy(reader));
}

static void bad_tensor_or_conversion_is_refused_with_its_cause(void) {
    glcuda_object* object = NULL;
    OK(glcuda_create_pixel_buffer(rig.interop, GL_RGBA8, PICTURE, NULL, &object));
    glcuda_mapping* mapping = map_one(object, GLCUDA_ACCESS_READ_ONLY);
    const glcuda_view* view = view_of(mapping, 0);
    const glcuda_status invalid = GLCUDA_ERROR_INVALID_ARGUMENT;
    FAILS(glcuda_view_read_tensor(view, NULL, NULL), GLCUDA_ERROR_NULL_POINTER, "tensor");
    glcuda_tensor tensors[] = {byte_tensor(), byte_tensor(), byte_tensor(), byte_tensor()};
    tensors[0].data = NULL;
    tensors[1].rank = 5;
    tensors[2].element = 0;
    tensors[3].shape[0] = 7;
    FAILS(glcuda_view_read_tensor(view, &tensors[0], NULL), GLCUDA_ERROR_NULL_POINTER, "data");
    FAILS(glcuda_view_read_tensor(view, &tensors[1], NULL), invalid, "not 5");
    FAILS(glcuda_view_read_tensor(view, &tensors[2], NULL), invalid, "glcuda_element");
    FAILS(glcuda_view_read_tensor(view, &tensors[3], NULL), GLCUDA_ERROR_INVALID_TENSOR, "7");

    const size_t size = sizeof(glcuda_conversion);
    const glcuda_tensor tensor = float_tensor(3);
    const glcuda_conversion conversions[] = {
        {.struct_size = size, .deviation = {1}},
        {.struct_size = size, .mean_count = 9},
        {.struct_size = size, .mean_count = 1, .high = 1},
        {.struct_size = size, .srgb = GLCUDA_SRGB_DECODE, .far_plane = 1}};
    FAILS(glcuda_view_read_tensor(view, &tensor, &conversions[0]), invalid, "mean_count");
    FAILS(glcuda_view_read_tensor(view, &tensor, &conversions[1]), invalid, "is 9");
    FAILS(glcuda_view_read_tensor(view, &tensor, &conversions[2]), invalid, "not both");
    FAILS(glcuda_view_read_tensor(view, &tensor, &conversions[3]), invalid, "not both");
    OK(glcuda_unmap(mapping));
    OK(glcuda_object_destroy(object));
}

const struct test TENSOR_TESTS[] = {
    TEST(conversion_follows_each_option),
    TEST(strided_tensor_is_written_to_a_texture),
    TEST(presenter_shows_a_workers_tensors_at_their_size),
    TEST(full_presenter_times_out_and_loses_nothing),
    TEST(capture_gives_colours_and_distances),
    TEST(cameras_become_a_batch),
    TEST(resized_capture_is_rendered_into),
    TEST(bad_tensor_or_conversion_is_refused_with_its_cause),
    {0},
};
