// The interop and its log, and objects outside a hand-over.

#include <stdio.h>
#include <string.h>

#include "rig.h"

static glcuda_description describe(const glcuda_object* object) {
    glcuda_description description = {.struct_size = sizeof description};
    OK(glcuda_object_describe(object, &description));
    return description;
}

static void report_names_the_transport_and_the_objects(void) {
    const glcuda_buffer_options options = {.struct_size = sizeof options, .label = "particles"};
    glcuda_object* buffer = NULL;
    OK(glcuda_create_buffer(rig.interop, BYTES, &options, &buffer));
    glcuda_transport transport = GLCUDA_TRANSPORT_DEFAULT;
    OK(glcuda_object_transport(buffer, &transport));
    CHECK(transport == rig.options.transport);

    glcuda_report report = {.struct_size = sizeof report};
    OK(glcuda_interop_report(rig.interop, &report));
    CHECK(report.struct_size == sizeof report && report.transport == transport);
    CHECK(report.device == 0 && report.cuda_major >= 11 && report.staged_works);
    CHECK(strstr(report.text, report.gl_renderer) && strstr(report.text, report.device_name));
    CHECK(strstr(report.text, glcuda_version()) && strstr(report.objects, "\"particles\""));
    OK(glcuda_object_destroy(buffer));
}

static void interop_uses_the_primary_context_or_the_one_given(void) {
    glcuda_context context = NULL;
    OK(glcuda_interop_cuda_context(rig.interop, &context));
    CHECK(context == rig.context);

    OK(glcuda_interop_destroy(rig.interop));
    rig.options.cuda_context = rig.context;
    OK(glcuda_interop_create(&rig.options, &rig.interop));
    glcuda_object* buffer = make_buffer();
    glcuda_mapping* mapping = map_one(buffer, GLCUDA_ACCESS_WRITE_DISCARD);
    launch_fill(pointer_of(view_of(mapping, 0)), 5);
    OK(glcuda_unmap(mapping));
    CHECK(buffer_holds(name_of(buffer), 5));
    OK(glcuda_object_destroy(buffer));
}

static void objects_have_the_shapes_that_were_asked_for(void) {
    const glcuda_image_options options = {.struct_size = sizeof options,
                                          .levels = GLCUDA_ALL_LEVELS};
    glcuda_object* object = NULL;
    OK(glcuda_create_texture(rig.interop, GL_TEXTURE_2D_ARRAY, GL_RG16F, (glcuda_extent){16, 8, 3},
                             &options, &object));
    glcuda_description shape = describe(object);
    CHECK(shape.kind == GLCUDA_KIND_TEXTURE && shape.target == GL_TEXTURE_2D_ARRAY);
    CHECK(shape.format == GL_RG16F && shape.texel_bytes == 4 && shape.level_count == 5);
    CHECK(shape.size.width == 16 && shape.size.height == 8 && shape.size.depth == 3);

    const glcuda_adopt_options some_levels = {
        .struct_size = sizeof some_levels, .first_level = 1, .level_count = 2};
    GLuint texture = 0;
    gl.CreateTextures(GL_TEXTURE_2D, 1, &texture);
    gl.TextureStorage2D(texture, 4, GL_R32F, WIDTH, HEIGHT);
    OK(glcuda_object_destroy(object));
    OK(glcuda_adopt_texture(rig.interop, texture, &some_levels, &object));
    shape = describe(object);
    CHECK(shape.first_level == 1 && shape.level_count == 2 && shape.size.width == WIDTH / 2);
    OK(glcuda_object_destroy(object));
    gl.DeleteTextures(1, &texture);

    // An object's own transport overrides the interop's, and GL has no Shared renderbuffers.
    const glcuda_image_options staged = {.struct_size = sizeof staged,
                                         .transport = GLCUDA_TRANSPORT_STAGED};
    OK(glcuda_create_renderbuffer(rig.interop, GL_RGBA8, (glcuda_extent){4, 2, 0}, &staged,
                                  &object));
    OK(glcuda_object_resize(object, PICTURE));
    shape = describe(object);
    CHECK(shape.kind == GLCUDA_KIND_RENDERBUFFER && shape.bytes == BYTES && shape.size.depth == 1);
    OK(glcuda_object_destroy(object));
}

static void resized_buffer_keeps_its_bytes_only_if_asked(void) {
    glcuda_object* buffer = make_buffer();
    write_buffer(name_of(buffer), 9);
    OK(glcuda_object_resize_buffer_and_keep(buffer, 2 * BYTES));
    CHECK(describe(buffer).bytes == 2 * BYTES && buffer_holds(name_of(buffer), 9));
    OK(glcuda_object_resize_buffer(buffer, BYTES));
    CHECK(describe(buffer).bytes == BYTES && !buffer_holds(name_of(buffer), 9));
    OK(glcuda_object_destroy(buffer));
}

static void destroy_deletes_only_what_the_library_owns(void) {
    const glcuda_buffer_options options = {.struct_size = sizeof options, .user_owned = true};
    glcuda_object* objects[3] = {make_buffer()};
    OK(glcuda_create_buffer(rig.interop, BYTES, &options, &objects[1]));
    OK(glcuda_adopt_buffer(rig.interop, make_gl_buffer(), &objects[2]));
    for (int index = 0; index < 3; ++index) {
        const GLuint name = name_of(objects[index]);
        OK(glcuda_object_destroy(objects[index]));
        CHECK(gl.IsBuffer(name) == (index > 0));
        gl.DeleteBuffers(1, &name);
    }
}

static void give_storage(void* side) {
    const GLsizei texels = *(const GLsizei*)side;
    gl.TexImage2D(GL_TEXTURE_2D, 0, GL_RGBA8, texels, texels, 0, GL_RGBA, GL_UNSIGNED_BYTE, NULL);
}

static void adopted_texture_follows_new_storage(void) {
    GLuint texture = 0;
    GLsizei side = 4;
    gl.CreateTextures(GL_TEXTURE_2D, 1, &texture);
    gl.BindTexture(GL_TEXTURE_2D, texture);
    give_storage(&side);
    glcuda_adopt_options options = {.struct_size = sizeof options, .locked = true};
    glcuda_object* object = NULL;
    OK(glcuda_adopt_texture(rig.interop, texture, &options, &object));
    side = 8;
    OK(glcuda_object_respecify(object, give_storage, &side));
    CHECK(describe(object).size.width == 8);
    OK(glcuda_object_destroy(object));

    options.locked = false;
    OK(glcuda_adopt_texture(rig.interop, texture, &options, &object));
    side = 16;
    give_storage(&side);
    OK(glcuda_object_refresh(object));
    CHECK(describe(object).size.width == 16);
    OK(glcuda_object_destroy(object));
    gl.DeleteTextures(1, &texture);
}

struct heard {
    int count;
    glcuda_log_level level;
    char message[256];
    glcuda_status own_call;
};

static void listen_to_log(glcuda_log_level level, const char* message, void* user_data) {
    struct heard* heard = user_data;
    heard->count += 1;
    heard->level = level;
    (void)snprintf(heard->message, sizeof heard->message, "%s", message);
    heard->own_call = glcuda_set_log_callback(level, NULL, NULL);
}

// The library warns when it has to clear an error that the program has left in GL.
static void cause_a_warning(void) {
    gl.BindTexture(0, 0);
    OK(glcuda_object_destroy(make_buffer()));
}

static void log_callback_gets_the_levels_that_it_asks_for(void) {
    struct heard heard = {0};
    OK(glcuda_set_log_callback(GLCUDA_LOG_ERROR, listen_to_log, &heard));
    cause_a_warning();
    CHECK(heard.count == 0);
    OK(glcuda_set_log_callback(GLCUDA_LOG_WARNING, listen_to_log, &heard));
    cause_a_warning();
    CHECK(heard.count == 1 && heard.level == GLCUDA_LOG_WARNING);
    CHECK(strstr(heard.message, "0x0500") && heard.own_call == GLCUDA_ERROR_BUSY);
    OK(glcuda_set_log_callback(GLCUDA_LOG_WARNING, NULL, NULL));
    cause_a_warning();
    CHECK(heard.count == 1);
}

const struct test OBJECT_TESTS[] = {
    TEST(report_names_the_transport_and_the_objects),
    TEST(interop_uses_the_primary_context_or_the_one_given),
    TEST(objects_have_the_shapes_that_were_asked_for),
    TEST(resized_buffer_keeps_its_bytes_only_if_asked),
    TEST(destroy_deletes_only_what_the_library_owns),
    TEST(adopted_texture_follows_new_storage),
    TEST(log_callback_gets_the_levels_that_it_asks_for),
    {0},
};
