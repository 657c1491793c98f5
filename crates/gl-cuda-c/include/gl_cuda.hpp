// gl-cuda for C++17: gl_cuda.h with ownership and exceptions. That header describes each call.
// Licensed MIT OR Apache-2.0.

#ifndef GL_CUDA_HPP
#define GL_CUDA_HPP

#include <chrono>
#include <exception>
#include <initializer_list>
#include <memory>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

#include "gl_cuda.h"

namespace glcuda {

// What every failed call throws. `what()` is the library's message.
class Error : public std::runtime_error {
public:
    Error(glcuda_status status, const char* message)
        : std::runtime_error(message), status_(status) {}
    glcuda_status status() const noexcept { return status_; }

private:
    glcuda_status status_;
};

// Throws if a call of the C interface has failed.
inline void check(glcuda_status status) {
    if (status != GLCUDA_OK) {
        throw Error(status, glcuda_last_error());
    }
}

// A time-out is no error here: the call gives `false`, or an empty optional.
using Timeout = std::chrono::nanoseconds;
// The parentheses keep the `max` macro of windows.h away.
inline constexpr Timeout forever = (Timeout::max)();

namespace detail {

inline uint64_t nanoseconds(Timeout timeout) noexcept {
    if (timeout == forever) {
        return GLCUDA_WAIT_FOREVER;
    }
    return timeout.count() < 0 ? 0 : static_cast<uint64_t>(timeout.count());
}

inline bool in_time(glcuda_status status) {
    if (status == GLCUDA_TIMEOUT) {
        return false;
    }
    check(status);
    return true;
}

// Calls a function whose last parameter is its result.
template <class Result, class Function, class... Arguments>
Result ask(Function function, Arguments... arguments) {
    Result result{};
    check(function(arguments..., &result));
    return result;
}

// The same for a result that carries its size.
template <class Result, class Function, class Handle>
Result ask_sized(Function function, Handle handle) {
    Result result{};
    result.struct_size = sizeof result;
    check(function(handle, &result));
    return result;
}

// The same for a call that can time out.
template <class Result, class Function, class... Arguments>
std::optional<Result> wait_for(Function function, Arguments... arguments) {
    Result result{};
    return in_time(function(arguments..., &result)) ? std::optional<Result>(result) : std::nullopt;
}

// Owns a handle. It moves, and does not copy. An empty one's calls throw.
template <class Handle, glcuda_status (*Destroy)(Handle*)>
class Owner {
public:
    Owner() noexcept = default;
    // Takes over a handle from the C interface.
    explicit Owner(Handle* handle) noexcept : handle_(handle) {}

    Handle* get() const noexcept { return handle_.get(); }
    // Gives the handle up, for you to destroy.
    [[nodiscard]] Handle* detach() noexcept { return handle_.release(); }
    explicit operator bool() const noexcept { return handle_ != nullptr; }

private:
    struct Deleter {
        void operator()(Handle* handle) const noexcept { Destroy(handle); }
    };
    std::unique_ptr<Handle, Deleter> handle_;
};

// The calls that both an owned and a lent object have.
template <class Self>
class ObjectCalls {
public:
    uint32_t name() const { return ask<uint32_t>(glcuda_object_name, handle()); }
    glcuda_transport transport() const {
        return ask<glcuda_transport>(glcuda_object_transport, handle());
    }
    glcuda_description describe() const {
        return ask_sized<glcuda_description>(glcuda_object_describe, handle());
    }
    void read_from(glcuda_gl_image source, const glcuda_pixel_options* options = nullptr) const {
        check(glcuda_object_read_from(handle(), source, options));
    }
    void write_to(glcuda_gl_image target, const glcuda_pixel_options* options = nullptr) const {
        check(glcuda_object_write_to(handle(), target, options));
    }

private:
    const glcuda_object* handle() const noexcept { return static_cast<const Self*>(this)->get(); }
};

}  // namespace detail

class Object : public detail::Owner<glcuda_object, glcuda_object_destroy>,
               public detail::ObjectCalls<Object> {
public:
    using Owner::Owner;

    void refresh() { check(glcuda_object_refresh(get())); }
    void resize(glcuda_extent size) { check(glcuda_object_resize(get(), size)); }
    void resize_buffer(size_t bytes) { check(glcuda_object_resize_buffer(get(), bytes)); }
    void resize_buffer_and_keep(size_t bytes) {
        check(glcuda_object_resize_buffer_and_keep(get(), bytes));
    }

    // What `change` throws is kept out of the library, and thrown again afterwards.
    template <class Change>
    void respecify(Change change) {
        std::exception_ptr thrown;
        auto guarded = [&]() noexcept {
            try {
                change();
            } catch (...) {
                thrown = std::current_exception();
            }
        };
        const auto run = [](void* function) { (*static_cast<decltype(guarded)*>(function))(); };
        const glcuda_status status = glcuda_object_respecify(get(), run, &guarded);
        if (thrown) {
            std::rethrow_exception(thrown);
        }
        check(status);
    }
};

// An object that a ring's GL end lends, until it leaves the slot.
class LentObject : public detail::ObjectCalls<LentObject> {
public:
    explicit LentObject(const glcuda_object* handle) noexcept : handle_(handle) {}
    const glcuda_object* get() const noexcept { return handle_; }

private:
    const glcuda_object* handle_;
};

// It owns nothing. After the hand-back, its calls throw.
class View {
public:
    explicit View(const glcuda_view* handle) noexcept : handle_(handle) {}
    const glcuda_view* get() const noexcept { return handle_; }

    glcuda_description describe() const {
        return detail::ask_sized<glcuda_description>(glcuda_view_describe, get());
    }
    template <class Element = void>
    Element* pointer() const {
        void* address = nullptr;
        check(glcuda_view_pointer(get(), &address, nullptr));
        return static_cast<Element*>(address);
    }
    unsigned long long surface(uint32_t level = 0) const {
        return detail::ask<unsigned long long>(glcuda_view_surface, get(), level);
    }
    unsigned long long surface_for_reading(uint32_t level = 0) const {
        return detail::ask<unsigned long long>(glcuda_view_surface_for_reading, get(), level);
    }
    unsigned long long texture(const glcuda_sampler* sampler = nullptr) const {
        return detail::ask<unsigned long long>(glcuda_view_texture, get(), sampler);
    }

    void read_bytes(size_t offset, void* host, size_t bytes) const {
        check(glcuda_view_read_bytes(get(), offset, host, bytes));
    }
    void write_bytes(size_t offset, const void* host, size_t bytes) const {
        check(glcuda_view_write_bytes(get(), offset, host, bytes));
    }
    void read_image(void* host, size_t bytes, const glcuda_copy_options* options = nullptr) const {
        check(glcuda_view_read_image(get(), host, bytes, options));
    }
    void write_image(const void* host, size_t bytes,
                     const glcuda_copy_options* options = nullptr) const {
        check(glcuda_view_write_image(get(), host, bytes, options));
    }
    void copy_to(void* device, const glcuda_copy_options* options = nullptr) const {
        check(glcuda_view_copy_to(get(), device, options));
    }
    void copy_from(const void* device, const glcuda_copy_options* options = nullptr) const {
        check(glcuda_view_copy_from(get(), device, options));
    }
    void read_tensor(const glcuda_tensor& tensor, const glcuda_conversion* how = nullptr) const {
        check(glcuda_view_read_tensor(get(), &tensor, how));
    }
    void write_tensor(const glcuda_tensor& tensor, const glcuda_conversion* how = nullptr) const {
        check(glcuda_view_write_tensor(get(), &tensor, how));
    }

private:
    const glcuda_view* handle_;
};

// Its destructor unmaps too, but cannot report a failure.
class [[nodiscard]] Mapping : public detail::Owner<glcuda_mapping, glcuda_unmap> {
public:
    using Owner::Owner;

    View view(size_t index) const {
        return View(detail::ask<const glcuda_view*>(glcuda_mapping_view, get(), index));
    }
    void also_on(glcuda_stream stream) const { check(glcuda_mapping_also_on(get(), stream)); }
    void unmap() {
        const glcuda_status status = glcuda_unmap(get());
        if (status != GLCUDA_ERROR_BUSY) {
            static_cast<void>(detach());
        }
        check(status);
    }
};

namespace detail {

inline size_t objects_per_slot(const std::vector<glcuda_resource>& resources, size_t depth) {
    if (depth == 0 || resources.size() % depth != 0) {
        throw Error(GLCUDA_ERROR_INVALID_ARGUMENT, "the resources do not make `depth` equal slots");
    }
    return resources.size() / depth;
}

}  // namespace detail

class GlEnd : public detail::Owner<glcuda_gl_end, glcuda_gl_end_destroy> {
public:
    using Owner::Owner;

    bool acquire(Timeout timeout = forever) {
        return detail::in_time(glcuda_gl_end_acquire(get(), detail::nanoseconds(timeout)));
    }
    uint64_t publish(uint64_t value = 0) {
        return detail::ask<uint64_t>(glcuda_gl_end_publish, get(), value);
    }
    std::optional<glcuda_frame> receive(Timeout timeout = forever) {
        return detail::wait_for<glcuda_frame>(glcuda_gl_end_receive, get(),
                                              detail::nanoseconds(timeout));
    }
    void release() { check(glcuda_gl_end_release(get())); }
    LentObject object(size_t index) {
        return LentObject(detail::ask<const glcuda_object*>(glcuda_gl_end_object, get(), index));
    }
    void drain() { check(glcuda_gl_end_drain(get())); }
    void replace_slots(const std::vector<glcuda_resource>& resources, size_t depth) {
        const size_t per_slot = detail::objects_per_slot(resources, depth);
        check(glcuda_gl_end_replace_slots(get(), resources.data(), depth, per_slot));
    }
    glcuda_counts counts() const { return detail::ask<glcuda_counts>(glcuda_gl_end_counts, get()); }
};

class CudaEnd : public detail::Owner<glcuda_cuda_end, glcuda_cuda_end_destroy> {
public:
    using Owner::Owner;

    bool acquire(glcuda_stream stream, Timeout timeout = forever) {
        const uint64_t timeout_ns = detail::nanoseconds(timeout);
        return detail::in_time(glcuda_cuda_end_acquire(get(), stream, timeout_ns));
    }
    uint64_t publish(uint64_t value = 0) {
        return detail::ask<uint64_t>(glcuda_cuda_end_publish, get(), value);
    }
    std::optional<glcuda_frame> receive(glcuda_stream stream, Timeout timeout = forever) {
        return detail::wait_for<glcuda_frame>(glcuda_cuda_end_receive, get(), stream,
                                              detail::nanoseconds(timeout));
    }
    void release() { check(glcuda_cuda_end_release(get())); }
    View view(size_t index) const {
        return View(detail::ask<const glcuda_view*>(glcuda_cuda_end_view, get(), index));
    }
    void also_on(glcuda_stream stream) const { check(glcuda_cuda_end_also_on(get(), stream)); }
    void drain() { check(glcuda_cuda_end_drain(get())); }
    void set_waker(glcuda_callback wake, void* user_data) {
        check(glcuda_cuda_end_set_waker(get(), wake, user_data));
    }
    glcuda_counts counts() const {
        return detail::ask<glcuda_counts>(glcuda_cuda_end_counts, get());
    }
};

class Presenter : public detail::Owner<glcuda_presenter, glcuda_presenter_destroy> {
public:
    using Owner::Owner;

    // It is empty before the first frame.
    std::optional<glcuda_presented_frame> texture() {
        const auto frame = detail::ask<glcuda_presented_frame>(glcuda_presenter_texture, get());
        return frame.texture != 0 ? std::optional(frame) : std::nullopt;
    }
    std::optional<glcuda_presented_frame> next_texture(Timeout timeout = forever) {
        return detail::wait_for<glcuda_presented_frame>(glcuda_presenter_next_texture, get(),
                                                        detail::nanoseconds(timeout));
    }
    glcuda_counts counts() const {
        return detail::ask<glcuda_counts>(glcuda_presenter_counts, get());
    }
};

class Pusher : public detail::Owner<glcuda_pusher, glcuda_pusher_destroy> {
public:
    using Owner::Owner;

    std::optional<uint64_t> push(glcuda_stream stream, const glcuda_tensor& tensor,
                                 const glcuda_conversion* how = nullptr,
                                 Timeout timeout = forever) {
        return detail::wait_for<uint64_t>(glcuda_pusher_push, get(), stream, &tensor, how,
                                          detail::nanoseconds(timeout));
    }
    void set_waker(glcuda_callback wake, void* user_data) {
        check(glcuda_pusher_set_waker(get(), wake, user_data));
    }
    glcuda_counts counts() const { return detail::ask<glcuda_counts>(glcuda_pusher_counts, get()); }
};

class Capture : public detail::Owner<glcuda_capture, glcuda_capture_destroy> {
public:
    using Owner::Owner;

    bool wait_for_slot(Timeout timeout) {
        return detail::in_time(glcuda_capture_wait_for_slot(get(), detail::nanoseconds(timeout)));
    }
    uint64_t grab(glcuda_gl_image source, const glcuda_grab_options* options = nullptr) {
        return detail::ask<uint64_t>(glcuda_capture_grab, get(), source, options);
    }
    // Returns whether that has published the frame.
    bool grab_camera(uint32_t camera, glcuda_gl_image source,
                     const glcuda_grab_options* options = nullptr) {
        return detail::ask<bool>(glcuda_capture_grab_camera, get(), camera, source, options);
    }
    glcuda_render_targets render_targets() {
        return detail::ask<glcuda_render_targets>(glcuda_capture_render_targets, get());
    }
    uint64_t publish() { return detail::ask<uint64_t>(glcuda_capture_publish, get()); }
    void resize(glcuda_extent size) { check(glcuda_capture_resize(get(), size)); }
    glcuda_counts counts() const {
        return detail::ask<glcuda_counts>(glcuda_capture_counts, get());
    }
};

class Reader : public detail::Owner<glcuda_reader, glcuda_reader_destroy> {
public:
    using Owner::Owner;

    std::optional<glcuda_captured_frame> receive(glcuda_stream stream, Timeout timeout = forever) {
        return detail::wait_for<glcuda_captured_frame>(glcuda_reader_receive, get(), stream,
                                                       detail::nanoseconds(timeout));
    }
    void read_color(const glcuda_tensor& tensor, const glcuda_conversion* how = nullptr) {
        check(glcuda_reader_read_color(get(), &tensor, how));
    }
    void read_depth(const glcuda_tensor& tensor, const glcuda_conversion* how = nullptr) {
        check(glcuda_reader_read_depth(get(), &tensor, how));
    }
    void release() { check(glcuda_reader_release(get())); }
    glcuda_counts counts() const { return detail::ask<glcuda_counts>(glcuda_reader_counts, get()); }
};

// One that is default-constructed is empty, as with every owner. `Interop::create()` makes one.
class Interop : public detail::Owner<glcuda_interop, glcuda_interop_destroy> {
public:
    using Owner::Owner;

    static Interop create(const glcuda_interop_options* options = nullptr) {
        return Interop(detail::ask<glcuda_interop*>(glcuda_interop_create, options));
    }
    glcuda_context cuda_context() const {
        return detail::ask<glcuda_context>(glcuda_interop_cuda_context, get());
    }
    glcuda_report report() const {
        return detail::ask_sized<glcuda_report>(glcuda_interop_report, get());
    }

    Object create_buffer(size_t bytes, const glcuda_buffer_options* options = nullptr) const {
        return make(glcuda_create_buffer, bytes, options);
    }
    Object create_pixel_buffer(uint32_t format, glcuda_extent size,
                               const glcuda_buffer_options* options = nullptr) const {
        return make(glcuda_create_pixel_buffer, format, size, options);
    }
    Object create_texture(uint32_t target, uint32_t format, glcuda_extent size,
                          const glcuda_image_options* options = nullptr) const {
        return make(glcuda_create_texture, target, format, size, options);
    }
    Object create_renderbuffer(uint32_t format, glcuda_extent size,
                               const glcuda_image_options* options = nullptr) const {
        return make(glcuda_create_renderbuffer, format, size, options);
    }

    Object adopt_buffer(uint32_t name) const { return make(glcuda_adopt_buffer, name); }
    Object adopt_buffer_range(uint32_t name, size_t offset, size_t bytes) const {
        return make(glcuda_adopt_buffer_range, name, offset, bytes);
    }
    Object adopt_pixel_buffer(uint32_t name, uint32_t format, glcuda_extent size) const {
        return make(glcuda_adopt_pixel_buffer, name, format, size);
    }
    Object adopt_texture(uint32_t name, const glcuda_adopt_options* options = nullptr) const {
        return make(glcuda_adopt_texture, name, options);
    }
    Object adopt_renderbuffer(uint32_t name, const glcuda_adopt_options* options = nullptr) const {
        return make(glcuda_adopt_renderbuffer, name, options);
    }

    Mapping map(glcuda_stream stream, const glcuda_resource* resources, size_t count) const {
        return Mapping(detail::ask<glcuda_mapping*>(glcuda_map, get(), stream, resources, count));
    }
    Mapping map(glcuda_stream stream, std::initializer_list<glcuda_resource> resources) const {
        return map(stream, resources.begin(), resources.size());
    }

    // `resources` lists the objects slot by slot.
    std::pair<GlEnd, CudaEnd> create_ring(glcuda_direction direction, glcuda_delivery delivery,
                                          const std::vector<glcuda_resource>& resources,
                                          size_t depth) const {
        const size_t per_slot = detail::objects_per_slot(resources, depth);
        return make_ends<GlEnd, CudaEnd>(glcuda_create_ring, direction, delivery, resources.data(),
                                         depth, per_slot);
    }
    std::pair<Presenter, Pusher> create_presenter(
        glcuda_extent size, const glcuda_presenter_options* options = nullptr) const {
        return make_ends<Presenter, Pusher>(glcuda_create_presenter, size, options);
    }
    std::pair<Capture, Reader> create_capture(
        glcuda_extent size, const glcuda_capture_options* options = nullptr) const {
        return make_ends<Capture, Reader>(glcuda_create_capture, size, options);
    }

private:
    template <class Function, class... Arguments>
    Object make(Function function, Arguments... arguments) const {
        return Object(detail::ask<glcuda_object*>(function, get(), arguments...));
    }

    template <class First, class Second, class Function, class... Arguments>
    std::pair<First, Second> make_ends(Function function, Arguments... arguments) const {
        decltype(First().get()) first = nullptr;
        decltype(Second().get()) second = nullptr;
        check(function(get(), arguments..., &first, &second));
        return {First(first), Second(second)};
    }
};

}  // namespace glcuda

#endif  // GL_CUDA_HPP
