// Rings, on one thread and on two.

#include "rig.h"
#include "system.h"

enum { DEPTH = 3 };

static const uint64_t TEN_SECONDS = 10000000000U;

static glcuda_gl_end* gl_end;
static glcuda_cuda_end* cuda_end;

static void make_slots(glcuda_object* buffers[DEPTH], glcuda_resource resources[DEPTH]) {
    for (int slot = 0; slot < DEPTH; ++slot) {
        buffers[slot] = make_buffer();
        resources[slot] = (glcuda_resource){buffers[slot], GLCUDA_ACCESS_READ_WRITE};
    }
}

static void destroy_handles(glcuda_object* buffers[DEPTH]) {
    for (int slot = 0; slot < DEPTH; ++slot) {
        OK(glcuda_object_destroy(buffers[slot]));
    }
}

// Only the ring keeps its objects alive.
static void make_ring(glcuda_direction direction, glcuda_delivery delivery) {
    glcuda_object* buffers[DEPTH];
    glcuda_resource resources[DEPTH];
    make_slots(buffers, resources);
    OK(glcuda_create_ring(rig.interop, direction, delivery, resources, DEPTH, 1, &gl_end,
                          &cuda_end));
    destroy_handles(buffers);
}

static void destroy_ring(void) {
    OK(glcuda_gl_end_destroy(gl_end));
    OK(glcuda_cuda_end_destroy(cuda_end));
}

static GLuint gl_buffer(void) {
    const glcuda_object* object = NULL;
    OK(glcuda_gl_end_object(gl_end, 0, &object));
    return name_of(object);
}

static void* cuda_words(void) {
    const glcuda_view* view = NULL;
    OK(glcuda_cuda_end_view(cuda_end, 0, &view));
    return pointer_of(view);
}

static glcuda_counts gl_counts(void) {
    glcuda_counts counts;
    OK(glcuda_gl_end_counts(gl_end, &counts));
    return counts;
}

static void publish_from_gl(uint32_t frame) {
    uint64_t sequence = 0;
    OK(glcuda_gl_end_acquire(gl_end, GLCUDA_WAIT_FOREVER));
    write_buffer(gl_buffer(), frame);
    OK(glcuda_gl_end_publish(gl_end, frame, &sequence));
    CHECK(sequence == frame);
}

static void publish_from_cuda(uint32_t frame) {
    uint64_t sequence = 0;
    OK(glcuda_cuda_end_acquire(cuda_end, rig.stream, GLCUDA_WAIT_FOREVER));
    launch_fill(cuda_words(), 10 * frame);
    OK(glcuda_cuda_end_publish(cuda_end, 10 * frame, &sequence));
    CHECK(sequence == frame);
}

static void round_trip_keeps_its_frames_in_order_through_new_slots(void) {
    make_ring(GLCUDA_DIRECTION_ROUND_TRIP, GLCUDA_DELIVERY_FIFO);
    uint32_t shown = 0;
    for (uint32_t frame = 0; frame < FRAMES; ++frame) {
        publish_from_gl(frame);
        glcuda_frame received;
        OK(glcuda_cuda_end_receive(cuda_end, rig.stream, GLCUDA_WAIT_FOREVER, &received));
        CHECK(received.value == frame);
        OK(glcuda_cuda_end_also_on(cuda_end, rig.other_stream));
        launch_add(rig.other_stream, cuda_words(), 100);
        OK(glcuda_cuda_end_release(cuda_end));
        while (gl_counts().in_flight >= (frame + 1 < FRAMES ? DEPTH : 1)) {
            OK(glcuda_gl_end_receive(gl_end, GLCUDA_WAIT_FOREVER, &received));
            CHECK(received.sequence == shown && buffer_holds(gl_buffer(), 100 + shown));
            ++shown;
        }
        if (frame == FRAMES / 2) {
            glcuda_object* buffers[DEPTH];
            glcuda_resource resources[DEPTH];
            make_slots(buffers, resources);
            OK(glcuda_gl_end_replace_slots(gl_end, resources, DEPTH, 1));
            destroy_handles(buffers);
        }
    }
    CHECK(shown == FRAMES);
    destroy_ring();
}

static void count_wake(void* wakes) { *(int*)wakes += 1; }

static void produce(void) {
    int wakes = 0;
    use_cuda_context();
    OK(glcuda_cuda_end_set_waker(cuda_end, count_wake, &wakes));
    for (uint32_t frame = 0; frame < FRAMES; ++frame) {
        publish_from_cuda(frame);
    }
    OK(glcuda_cuda_end_drain(cuda_end));
    OK(glcuda_cuda_end_destroy(cuda_end));
    CHECK(wakes == FRAMES + 1);
}

static void worker_feeds_gl_until_it_is_done(void) {
    make_ring(GLCUDA_DIRECTION_TO_GL, GLCUDA_DELIVERY_FIFO);
    start_worker(produce);
    for (uint32_t frame = 0; frame < FRAMES; ++frame) {
        glcuda_frame received;
        OK(glcuda_gl_end_receive(gl_end, TEN_SECONDS, &received));
        CHECK(received.value == 10 * frame && buffer_holds(gl_buffer(), 10 * frame));
    }
    FAILS(glcuda_gl_end_receive(gl_end, TEN_SECONDS, NULL), GLCUDA_ERROR_DISCONNECTED, "other end");
    join_worker();
    OK(glcuda_gl_end_destroy(gl_end));
}

static void consume(void) {
    use_cuda_context();
    for (uint32_t frame = 0; frame < FRAMES; ++frame) {
        uint32_t words[WORDS];
        OK(glcuda_cuda_end_receive(cuda_end, rig.stream, TEN_SECONDS, NULL));
        download(words, cuda_words(), BYTES);
        CHECK(is_frame(words, frame));
        OK(glcuda_cuda_end_release(cuda_end));
    }
}

static void gl_feeds_a_worker(void) {
    make_ring(GLCUDA_DIRECTION_TO_CUDA, GLCUDA_DELIVERY_FIFO);
    start_worker(consume);
    for (uint32_t frame = 0; frame < FRAMES; ++frame) {
        publish_from_gl(frame);
    }
    OK(glcuda_gl_end_drain(gl_end));
    CHECK(gl_counts().in_flight == 0);
    join_worker();
    destroy_ring();
}

static void latest_skips_frames_and_counts_them(void) {
    make_ring(GLCUDA_DIRECTION_TO_GL, GLCUDA_DELIVERY_LATEST);
    FAILS(glcuda_gl_end_receive(gl_end, 0, NULL), GLCUDA_TIMEOUT, "time-out");
    gl.Finish();
    for (uint32_t frame = 0; frame < FRAMES; ++frame) {
        publish_from_cuda(frame);
    }
    glcuda_frame received = {0};
    uint64_t shown = 0;
    for (; received.sequence + 1 < FRAMES; ++shown) {
        OK(glcuda_gl_end_receive(gl_end, TEN_SECONDS, &received));
        CHECK(buffer_holds(gl_buffer(), (uint32_t)received.value));
    }
    glcuda_counts counts;
    OK(glcuda_cuda_end_counts(cuda_end, &counts));
    CHECK(shown <= DEPTH && counts.dropped == FRAMES - shown && counts.in_flight == 0);
    destroy_ring();
}

static void what_an_end_lends_ends_with_its_slot(void) {
    make_ring(GLCUDA_DIRECTION_TO_CUDA, GLCUDA_DELIVERY_FIFO);
    const glcuda_object* object = NULL;
    FAILS(glcuda_gl_end_object(gl_end, 0, &object), GLCUDA_ERROR_INVALID_RING, "holds no slot");
    OK(glcuda_gl_end_acquire(gl_end, 0));
    FAILS(glcuda_gl_end_object(gl_end, 1, &object), GLCUDA_ERROR_OUT_OF_BOUNDS, "1 objects");
    OK(glcuda_gl_end_object(gl_end, 0, &object));
    FAILS(glcuda_object_destroy((glcuda_object*)object), GLCUDA_ERROR_INVALID_HANDLE, "lent");
    OK(glcuda_gl_end_release(gl_end));
    GLuint name = 0;
    FAILS(glcuda_object_name(object, &name), GLCUDA_ERROR_INVALID_HANDLE, "left that slot");

    publish_from_gl(0);
    const glcuda_view* view = NULL;
    OK(glcuda_cuda_end_receive(cuda_end, rig.stream, GLCUDA_WAIT_FOREVER, NULL));
    OK(glcuda_cuda_end_view(cuda_end, 0, &view));
    FAILS(glcuda_cuda_end_receive(cuda_end, rig.stream, 0, NULL), GLCUDA_ERROR_INVALID_RING,
          "already");
    void* pointer = pointer_of(view);
    OK(glcuda_cuda_end_release(cuda_end));
    FAILS(glcuda_view_pointer(view, &pointer, NULL), GLCUDA_ERROR_STALE_VIEW, "handed back");
    CHECK(pointer == NULL);
    FAILS(glcuda_cuda_end_receive(cuda_end, rig.stream, 1000, NULL), GLCUDA_TIMEOUT, "time-out");
    FAILS(glcuda_cuda_end_receive(cuda_end, rig.stream, GLCUDA_WAIT_FOREVER, NULL),
          GLCUDA_ERROR_WOULD_DEADLOCK, "this thread");
    destroy_ring();
}

static void refused_ring_leaves_its_objects_with_their_owner(void) {
    glcuda_object* buffers[DEPTH];
    glcuda_resource resources[DEPTH];
    make_slots(buffers, resources);
    write_buffer(name_of(buffers[0]), 42);
    const glcuda_resource twice[] = {resources[0], resources[0]};
    const glcuda_direction direction = GLCUDA_DIRECTION_TO_CUDA;
    const glcuda_delivery fifo = GLCUDA_DELIVERY_FIFO;
    FAILS(glcuda_create_ring(rig.interop, direction, GLCUDA_DELIVERY_LATEST, resources, 2, 1,
                             &gl_end, &cuda_end),
          GLCUDA_ERROR_INVALID_RING, "three slots");
    FAILS(glcuda_create_ring(rig.interop, direction, fifo, twice, 2, 1, &gl_end, &cuda_end),
          GLCUDA_ERROR_INVALID_ARGUMENT, "twice");
    FAILS(glcuda_create_ring(rig.interop, direction, fifo, resources, 1, 0, &gl_end, &cuda_end),
          GLCUDA_ERROR_INVALID_ARGUMENT, "per_slot");
    CHECK(gl_end == NULL && cuda_end == NULL && buffer_holds(name_of(buffers[0]), 42));

    // The owner's handles work beside a ring's, but for a slot that is with CUDA.
    OK(glcuda_create_ring(rig.interop, direction, fifo, resources, 1, 1, &gl_end, &cuda_end));
    OK(glcuda_gl_end_acquire(gl_end, 0));
    glcuda_mapping* mapping = map_one(buffers[0], GLCUDA_ACCESS_READ_ONLY);
    FAILS(glcuda_gl_end_publish(gl_end, 0, NULL), GLCUDA_ERROR_HELD_BY_CUDA, "with CUDA");
    OK(glcuda_unmap(mapping));
    OK(glcuda_gl_end_publish(gl_end, 0, NULL));
    FAILS(glcuda_map(rig.interop, NULL, resources, 1, &mapping), GLCUDA_ERROR_HELD_BY_CUDA, "ring");
    destroy_ring();
    OK(glcuda_unmap(map_one(buffers[0], GLCUDA_ACCESS_READ_ONLY)));
    CHECK(buffer_holds(name_of(buffers[0]), 42));
    destroy_handles(buffers);
}

static void wait_for_a_frame(void) {
    glcuda_status status = GLCUDA_ERROR_BUSY;
    while (status == GLCUDA_ERROR_BUSY) {
        status = glcuda_cuda_end_receive(cuda_end, rig.stream, TEN_SECONDS, NULL);
    }
    OK(status);
}

static void end_that_waits_on_another_thread_is_busy(void) {
    make_ring(GLCUDA_DIRECTION_TO_CUDA, GLCUDA_DELIVERY_FIFO);
    start_worker(wait_for_a_frame);
    glcuda_counts counts;
    while (glcuda_cuda_end_counts(cuda_end, &counts) == GLCUDA_OK) {
    }
    FAILS(glcuda_cuda_end_destroy(cuda_end), GLCUDA_ERROR_BUSY, "another thread");
    publish_from_gl(0);
    join_worker();
    destroy_ring();
}

const struct test RING_TESTS[] = {
    TEST(round_trip_keeps_its_frames_in_order_through_new_slots),
    TEST(worker_feeds_gl_until_it_is_done),
    TEST(gl_feeds_a_worker),
    TEST(latest_skips_frames_and_counts_them),
    TEST(what_an_end_lends_ends_with_its_slot),
    TEST(refused_ring_leaves_its_objects_with_their_owner),
    TEST(end_that_waits_on_another_thread_is_busy),
    {0},
};
