// Mistakes give a status, and leave everything else working.

#include <string.h>

#include "rig.h"
#include "system.h"

static glcuda_object* buffer;
static glcuda_mapping* mapping;

static void null_pointer_is_named(void) {
    const glcuda_status null = GLCUDA_ERROR_NULL_POINTER;
    const glcuda_resource no_object = {NULL, GLCUDA_ACCESS_READ_ONLY};
    buffer = make_buffer();
    glcuda_object* made = buffer;
    FAILS(glcuda_create_buffer(NULL, BYTES, NULL, &made), null, "interop");
    CHECK(made == NULL);
    FAILS(glcuda_create_buffer(rig.interop, BYTES, NULL, NULL), null, "object");
    FAILS(glcuda_interop_create(NULL, NULL), null, "interop");
    FAILS(glcuda_interop_report(rig.interop, NULL), null, "report");
    FAILS(glcuda_object_describe(buffer, NULL), null, "description");
    FAILS(glcuda_object_respecify(buffer, NULL, NULL), null, "change");
    FAILS(glcuda_map(rig.interop, NULL, NULL, 1, &mapping), null, "resources");
    FAILS(glcuda_map(rig.interop, NULL, &no_object, 1, &mapping), null, "object");
    FAILS(glcuda_unmap(NULL), null, "mapping");
    FAILS(glcuda_gl_end_acquire(NULL, 0), null, "gl_end");
    FAILS(glcuda_cuda_end_release(NULL), null, "cuda_end");
    FAILS(glcuda_pusher_push(NULL, NULL, NULL, NULL, 0, NULL), null, "pusher");
    FAILS(glcuda_capture_publish(NULL, NULL), null, "capture");
    mapping = map_one(buffer, GLCUDA_ACCESS_READ_WRITE);
    const glcuda_view* view = view_of(mapping, 0);
    FAILS(glcuda_view_pointer(view, NULL, NULL), null, "pointer");
    FAILS(glcuda_view_read_bytes(view, 0, NULL, 4), null, "host");
    FAILS(glcuda_view_copy_to(view, NULL, NULL), null, "device");
    OK(glcuda_view_write_bytes(view, 0, NULL, 0));
    OK(glcuda_unmap(mapping));
    OK(glcuda_object_destroy(NULL));
    OK(glcuda_object_destroy(buffer));
}

static void bad_value_is_named(void) {
    const glcuda_status invalid = GLCUDA_ERROR_INVALID_ARGUMENT;
    buffer = make_buffer();
    const glcuda_resource bad_access = {buffer, (glcuda_access)-1};
    const glcuda_buffer_options options = {.struct_size = sizeof options, .transport = 9};
    const glcuda_gl_image bad_kind = {(glcuda_kind)GL_TEXTURE_2D, 1};
    glcuda_object* made = NULL;
    FAILS(glcuda_map(rig.interop, NULL, &bad_access, 1, &mapping), invalid, "glcuda_access");
    FAILS(glcuda_map(rig.interop, NULL, &bad_access, SIZE_MAX, &mapping), invalid, "length");
    FAILS(glcuda_create_buffer(rig.interop, 4, &options, &made), invalid, "9 is not a");
    FAILS(glcuda_create_texture(rig.interop, GL_TEXTURE_2D, GL_RGBA, PICTURE, NULL, &made), invalid,
          "sized internal format");
    FAILS(glcuda_create_texture(rig.interop, GL_RGBA8, GL_TEXTURE_2D, PICTURE, NULL, &made),
          invalid, "GL_TEXTURE_2D");
    FAILS(glcuda_adopt_texture(rig.interop, 0, NULL, &made), invalid, "0 is not");
    FAILS(glcuda_object_read_from(buffer, bad_kind, NULL), invalid, "glcuda_kind");
    FAILS(glcuda_adopt_buffer(rig.interop, 12345, &made), GLCUDA_ERROR_NO_SUCH_OBJECT,
          "buffer 12345 does not exist");
    FAILS(glcuda_create_buffer(rig.interop, SIZE_MAX, NULL, &made), GLCUDA_ERROR_INVALID_SIZE,
          "overflows");
    CHECK(strcmp(glcuda_status_name(GLCUDA_ERROR_BUSY), "GLCUDA_ERROR_BUSY") == 0);
    CHECK(strcmp(glcuda_status_name((glcuda_status)999), "unknown status") == 0);
    OK(glcuda_object_destroy(buffer));
}

static void struct_of_a_later_release_works_unless_it_uses_new_fields(void) {
    struct {
        glcuda_buffer_options known;
        size_t new_field;
    } options = {{.struct_size = sizeof options}, 1};
    const glcuda_status invalid = GLCUDA_ERROR_INVALID_ARGUMENT;
    FAILS(glcuda_create_buffer(rig.interop, BYTES, &options.known, &buffer), invalid, "lacks");
    options.new_field = 0;
    options.known.struct_size = 0;
    FAILS(glcuda_create_buffer(rig.interop, BYTES, &options.known, &buffer), invalid,
          "sizeof(glcuda_buffer_options)");
    options.known.struct_size = sizeof options;
    OK(glcuda_create_buffer(rig.interop, BYTES, &options.known, &buffer));

    struct {
        glcuda_description known;
        size_t new_field;
    } description = {{.struct_size = sizeof description}, 1};
    OK(glcuda_object_describe(buffer, &description.known));
    CHECK(description.known.bytes == BYTES && description.new_field == 0);
    OK(glcuda_object_destroy(buffer));
}

static void second_map_is_refused_and_the_first_goes_on(void) {
    buffer = make_buffer();
    const glcuda_resource twice[] = {{buffer, GLCUDA_ACCESS_READ_WRITE},
                                     {buffer, GLCUDA_ACCESS_READ_WRITE}};
    const glcuda_status held = GLCUDA_ERROR_HELD_BY_CUDA;
    glcuda_mapping* second = NULL;
    FAILS(glcuda_map(rig.interop, rig.stream, twice, 2, &second), held, "with CUDA");
    mapping = map_one(buffer, GLCUDA_ACCESS_READ_WRITE);
    FAILS(glcuda_map(rig.interop, rig.stream, twice, 1, &second), held, "with CUDA");
    FAILS(glcuda_object_resize_buffer(buffer, 4), held, "with CUDA");
    launch_fill(pointer_of(view_of(mapping, 0)), 8);
    OK(glcuda_unmap(mapping));
    CHECK(buffer_holds(name_of(buffer), 8));
    OK(glcuda_object_destroy(buffer));
}

static void dead_or_mistyped_handle_is_refused(void) {
    const glcuda_status invalid = GLCUDA_ERROR_INVALID_HANDLE;
    buffer = make_buffer();
    mapping = map_one(buffer, GLCUDA_ACCESS_READ_ONLY);
    const glcuda_view* view = view_of(mapping, 0);
    CHECK(view_of(mapping, 0) == view);
    FAILS(glcuda_unmap((glcuda_mapping*)buffer), invalid, "another type");
    OK(glcuda_unmap(mapping));
    FAILS(glcuda_unmap(mapping), invalid, "unmapped");

    // Neither a new mapping nor a new object brings an old handle back.
    mapping = map_one(buffer, GLCUDA_ACCESS_READ_ONLY);
    void* pointer = NULL;
    FAILS(glcuda_view_pointer(view, &pointer, NULL), GLCUDA_ERROR_STALE_VIEW, "handed back");
    FAILS(glcuda_mapping_view(mapping, 1, &view), GLCUDA_ERROR_OUT_OF_BOUNDS, "object 1");
    OK(glcuda_unmap(mapping));
    OK(glcuda_object_destroy(buffer));
    glcuda_object* next = make_buffer();
    FAILS(glcuda_object_destroy(buffer), invalid, "destroyed");
    OK(glcuda_object_destroy(next));
}

static void call_from_the_wrong_thread(void) {
    const glcuda_status wrong = GLCUDA_ERROR_WRONG_THREAD;
    glcuda_interop* interop = NULL;
    glcuda_object* made = NULL;
    glcuda_mapping* second = NULL;
    CHECK(strcmp(glcuda_last_error(), "") == 0);
    FAILS(glcuda_interop_create(NULL, &interop), GLCUDA_ERROR_NO_GL_CONTEXT, "make one current");
    FAILS(glcuda_create_buffer(rig.interop, BYTES, NULL, &made), wrong, "thread");
    FAILS(glcuda_map(rig.interop, NULL, NULL, 0, &second), wrong, "thread");
    FAILS(glcuda_object_refresh(buffer), wrong, "thread");
    FAILS(glcuda_unmap(mapping), wrong, "thread");
}

static void wrong_thread_is_refused_and_has_its_own_last_error(void) {
    buffer = make_buffer();
    mapping = map_one(buffer, GLCUDA_ACCESS_WRITE_DISCARD);
    launch_fill(pointer_of(view_of(mapping, 0)), 4);
    const glcuda_status status = glcuda_unmap(NULL);
    start_worker(call_from_the_wrong_thread);
    join_worker();
    FAILS(status, GLCUDA_ERROR_NULL_POINTER, "`mapping` is null");
    OK(glcuda_object_refresh(buffer));
    CHECK(buffer_holds(name_of(buffer), 4));
    OK(glcuda_object_destroy(buffer));
}

enum { HANDLES = 5, ORDERS = 5 * 4 * 3 * 2 };

static glcuda_gl_end* gl_end;
static glcuda_cuda_end* cuda_end;
static glcuda_interop* doomed_interop;
static int order;

// A mapping and a ring's CUDA end each hold an object, with work queued on it.
static void make_busy_handles(void) {
    OK(glcuda_interop_create(&rig.options, &doomed_interop));
    glcuda_object* slot = NULL;
    OK(glcuda_create_buffer(doomed_interop, BYTES, NULL, &buffer));
    OK(glcuda_create_buffer(doomed_interop, BYTES, NULL, &slot));
    const glcuda_resource resources[] = {{buffer, GLCUDA_ACCESS_READ_WRITE},
                                         {slot, GLCUDA_ACCESS_READ_WRITE}};
    OK(glcuda_map(doomed_interop, rig.stream, resources, 1, &mapping));
    launch_fill(pointer_of(view_of(mapping, 0)), 1);
    OK(glcuda_create_ring(doomed_interop, GLCUDA_DIRECTION_TO_GL, GLCUDA_DELIVERY_FIFO,
                          resources + 1, 1, 1, &gl_end, &cuda_end));
    OK(glcuda_object_destroy(slot));
    const glcuda_view* view = NULL;
    OK(glcuda_cuda_end_acquire(cuda_end, rig.stream, GLCUDA_WAIT_FOREVER));
    OK(glcuda_cuda_end_view(cuda_end, 0, &view));
    launch_fill(pointer_of(view), 2);
}

static void destroy_in_order(glcuda_status unmap_status) {
    int left[HANDLES] = {0, 1, 2, 3, 4};
    for (int count = HANDLES, rest = order; count > 0; rest /= count--) {
        const int next = left[rest % count];
        left[rest % count] = left[count - 1];
        if (next == 0) {
            FAILS(glcuda_unmap(mapping), unmap_status, "");
        }
        OK(glcuda_interop_destroy(next == 1 ? doomed_interop : NULL));
        OK(glcuda_object_destroy(next == 2 ? buffer : NULL));
        OK(glcuda_gl_end_destroy(next == 3 ? gl_end : NULL));
        OK(glcuda_cuda_end_destroy(next == 4 ? cuda_end : NULL));
    }
}

static void destroy_on_a_worker(void) { destroy_in_order(GLCUDA_ERROR_WRONG_THREAD); }

// The runner then checks that the simulator has no object left.
static void handles_are_destroyed_in_any_order_on_any_thread(void) {
    for (order = 0; order < ORDERS; ++order) {
        make_busy_handles();
        destroy_in_order(GLCUDA_OK);
    }
    for (order = 0; order < ORDERS; order += 7) {
        make_busy_handles();
        const GLuint name = name_of(buffer);
        start_worker(destroy_on_a_worker);
        join_worker();
        glcuda_report report = {.struct_size = sizeof report};
        OK(glcuda_interop_report(rig.interop, &report));
        CHECK(!gl.IsBuffer(name));
    }
}

const struct test MISUSE_TESTS[] = {
    TEST(null_pointer_is_named),
    TEST(bad_value_is_named),
    TEST(struct_of_a_later_release_works_unless_it_uses_new_fields),
    TEST(second_map_is_refused_and_the_first_goes_on),
    TEST(dead_or_mistyped_handle_is_refused),
    TEST(wrong_thread_is_refused_and_has_its_own_last_error),
    TEST(handles_are_destroyed_in_any_order_on_any_thread),
    {0},
};
