// The tests of gl_cuda.hpp.

#include <array>
#include <cstring>
#include <gl_cuda.hpp>
#include <type_traits>

#include "rig.h"

namespace {

using namespace std::chrono_literals;

static_assert(!std::is_copy_constructible_v<glcuda::Object>);
static_assert(std::is_nothrow_move_assignable_v<glcuda::Mapping>);

template <class Call>
bool throws(glcuda_status status, const char* words, Call call) {
    try {
        call();
    } catch (const glcuda::Error& error) {
        return error.status() == status && std::strstr(error.what(), words) != nullptr;
    }
    return false;
}

void owners_release_their_handles_once() {
    auto interop = glcuda::Interop::create(&rig.options);
    CHECK(interop.cuda_context() == rig.context);
    glcuda::Object first = interop.create_buffer(BYTES);
    glcuda::Object second = interop.create_buffer(BYTES);
    const GLuint first_name = first.name();
    const GLuint second_name = second.name();
    CHECK(interop.report().transport == first.transport());
    interop = {};
    first = std::move(second);
    CHECK(!gl.IsBuffer(first_name) && first.name() == second_name);
    glcuda_object* handle = first.detach();
    CHECK(!first && throws(GLCUDA_ERROR_NULL_POINTER, "object", [&] { first.refresh(); }));
    CHECK(gl.IsBuffer(second_name) && glcuda::Object(handle).describe().bytes == BYTES);
    CHECK(!gl.IsBuffer(second_name));
}

void exception_ends_a_mapping_and_keeps_its_work() {
    const auto interop = glcuda::Interop::create(&rig.options);
    const glcuda::Object buffer = interop.create_buffer(BYTES);
    for (uint32_t frame = 0; frame < FRAMES; ++frame) {
        CHECK(throws(GLCUDA_ERROR_WRONG_KIND, "not an image", [&] {
            const auto mapping =
                interop.map(rig.stream, {{buffer.get(), GLCUDA_ACCESS_READ_WRITE}});
            launch_fill(mapping.view(0).pointer<uint32_t>(), frame);
            mapping.view(0).surface();
        }));
        CHECK(buffer_holds(buffer.name(), frame));
    }
    auto mapping = interop.map(rig.stream, {{buffer.get(), GLCUDA_ACCESS_READ_ONLY}});
    const glcuda::View view = mapping.view(0);
    mapping.unmap();
    CHECK(!mapping && throws(GLCUDA_ERROR_STALE_VIEW, "handed back", [&] { view.pointer(); }));
}

void exception_passes_around_respecify() {
    const auto interop = glcuda::Interop::create(&rig.options);
    const GLuint name = make_gl_texture(GL_RGBA8);
    glcuda::Object texture = interop.adopt_texture(name);
    CHECK(
        throws(GLCUDA_ERROR_BUSY, "callback", [&] { texture.respecify([&] { texture.name(); }); }));
    CHECK(texture.describe().size.width == WIDTH);
    texture = {};
    gl.DeleteTextures(1, &name);
}

void ring_times_out_without_throwing_and_carries_frames() {
    const auto interop = glcuda::Interop::create(&rig.options);
    const glcuda::Object texture = interop.create_texture(GL_TEXTURE_2D, GL_RGBA8, PICTURE);
    const glcuda::Object pixels = interop.create_pixel_buffer(GL_RGBA8, PICTURE);
    const std::vector<glcuda_resource> resources{{pixels.get(), GLCUDA_ACCESS_READ_WRITE}};
    const auto create_ring = [&](size_t depth) {
        return interop.create_ring(GLCUDA_DIRECTION_ROUND_TRIP, GLCUDA_DELIVERY_FIFO, resources,
                                   depth);
    };
    CHECK(throws(GLCUDA_ERROR_INVALID_ARGUMENT, "depth", [&] { create_ring(2); }));
    auto [gl_end, cuda_end] = create_ring(1);
    CHECK(!cuda_end.receive(rig.stream, 1ms) && !cuda_end.receive(rig.stream, -1s));
    write_texture(texture.name(), 0);
    for (uint64_t frame = 0; frame < FRAMES; ++frame) {
        CHECK(gl_end.acquire());
        gl_end.object(0).read_from({GLCUDA_KIND_TEXTURE, texture.name()});
        CHECK(gl_end.publish(5 * frame) == frame && !gl_end.acquire(0s));
        CHECK(cuda_end.receive(rig.stream).value().value == 5 * frame);
        launch_add(rig.stream, cuda_end.view(0).pointer(), 2);
        cuda_end.release();
        CHECK(gl_end.receive().value().sequence == frame);
        gl_end.object(0).write_to({GLCUDA_KIND_TEXTURE, texture.name()});
    }
    CHECK(texture_holds(texture.name(), 2 * FRAMES));
}

void captured_frame_comes_back_through_a_presenter() {
    const auto interop = glcuda::Interop::create(&rig.options);
    const glcuda::Object texture = interop.create_texture(GL_TEXTURE_2D, GL_RGBA8, PICTURE);
    auto [capture, reader] = interop.create_capture(PICTURE);
    auto [presenter, pusher] = interop.create_presenter(PICTURE);
    const glcuda_tensor tensor{sizeof tensor,      rig.device, GLCUDA_ELEMENT_F32, 3,
                               {4, HEIGHT, WIDTH}, {},         GLCUDA_LAYOUT_AUTO};
    CHECK(!presenter.texture());
    for (uint32_t frame = 0; frame < FRAMES; ++frame) {
        write_texture(texture.name(), frame);
        CHECK(capture.grab({GLCUDA_KIND_TEXTURE, texture.name()}) == frame);
        CHECK(reader.receive(rig.stream).value().size.width == WIDTH);
        reader.read_color(tensor);
        reader.release();
        CHECK(pusher.push(rig.stream, tensor) == frame);
        CHECK(texture_holds(presenter.texture().value().texture, frame));
    }
}

}  // namespace

int main(int count, char** arguments) {
    const test tests[] = {
        TEST(owners_release_their_handles_once),
        TEST(exception_ends_a_mapping_and_keeps_its_work),
        TEST(exception_passes_around_respecify),
        TEST(ring_times_out_without_throwing_and_carries_frames),
        TEST(captured_frame_comes_back_through_a_presenter),
        {},
    };
    const std::array<const test*, 2> lists{tests, nullptr};
    return run_tests(lists.data(), count, arguments);
}
