// gl-cuda: use the same buffers and images from OpenGL and from CUDA. docs/c.md is the manual.
// Made by `cargo xtask c-header` from crates/gl-cuda-c/src. Licensed MIT OR Apache-2.0.
//
// - A call that can fail returns a status, and glcuda_last_error() then has the message.
// - Each pointer is null, or valid for what the call does with it. Device memory must last until
//   the queued work has run, and a callback for as long as it may be called.
// - A struct with a `struct_size` starts zeroed, with that field set to its sizeof. Zero is the
//   default of every option, and null options mean all the defaults.
// - Calls on an interop, an object, a GL end, a presenter or a capture, and glcuda_unmap, belong on
//   the GL thread, with a context of the interop's share group current.
// - Any thread may destroy any handle, in any order. Destroying null does nothing.
// - A callback must not call gl-cuda, throw or longjmp.

#ifndef GL_CUDA_H
#define GL_CUDA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// CUDA's own tags, so that its streams and contexts pass with no cast.
struct CUctx_st;
struct CUstream_st;

// A time-out that never ends. All others are in nanoseconds, and 0 does not wait.
#define GLCUDA_WAIT_FOREVER UINT64_MAX

// As a count of levels: all of them, down to one texel, also after a resize.
#define GLCUDA_ALL_LEVELS UINT32_MAX

// What a call returns. After any but `GLCUDA_OK`, `glcuda_last_error` says more.
typedef enum glcuda_status {
    // The call has worked.
    GLCUDA_OK = 0,
    // NVIDIA's driver could not be loaded.
    GLCUDA_ERROR_NO_DRIVER = 1,
    // The driver is too old, or has no GPU.
    GLCUDA_ERROR_CUDA_UNAVAILABLE = 2,
    // No GL context is current.
    GLCUDA_ERROR_NO_GL_CONTEXT = 3,
    // The current GL context is outside the interop's share group.
    GLCUDA_ERROR_WRONG_GL_CONTEXT = 4,
    // The call must be made on the GL thread.
    GLCUDA_ERROR_WRONG_THREAD = 5,
    // This version of GL lacks something that the call needs.
    GLCUDA_ERROR_UNSUPPORTED_GL = 6,
    // Only the Rust API gives this.
    GLCUDA_ERROR_UNSUPPORTED_DIRECT3D = 7,
    // Only the Rust API gives this.
    GLCUDA_ERROR_HEADLESS = 8,
    // Your CUDA context is on another GPU than the one that draws.
    GLCUDA_ERROR_WRONG_DEVICE = 9,
    // The transport that was forced, or the last that is allowed, cannot serve.
    GLCUDA_ERROR_TRANSPORT_UNAVAILABLE = 10,
    // GL has no object of that name.
    GLCUDA_ERROR_NO_SUCH_OBJECT = 11,
    // The GL object has no storage yet.
    GLCUDA_ERROR_NO_STORAGE = 12,
    // A texture has another target than the call needs.
    GLCUDA_ERROR_WRONG_TARGET = 13,
    // An image has another format than the call needs.
    GLCUDA_ERROR_WRONG_FORMAT = 14,
    // An image has another size than the call needs.
    GLCUDA_ERROR_WRONG_SIZE = 15,
    // A size is no whole number of elements.
    GLCUDA_ERROR_WRONG_ELEMENT_SIZE = 16,
    // Only the Rust API gives this.
    GLCUDA_ERROR_WRONG_ELEMENT_TYPE = 17,
    // An offset does not suit the elements' alignment.
    GLCUDA_ERROR_MISALIGNED = 18,
    // Only the Rust API gives this.
    GLCUDA_ERROR_UNSUPPORTED_ELEMENT = 19,
    // The object is of a kind, or in a state, that the call cannot take.
    GLCUDA_ERROR_UNSUPPORTED = 20,
    // A new object's size or levels break a rule or a limit.
    GLCUDA_ERROR_INVALID_SIZE = 21,
    // The GL object has a handle already.
    GLCUDA_ERROR_ALREADY_ADOPTED = 22,
    // An adopted object's name now means another object.
    GLCUDA_ERROR_REPLACED = 23,
    // An adopted object has changed, and this GL cannot tell whether it is the same one.
    GLCUDA_ERROR_CHANGED = 24,
    // The object belongs to another interop.
    GLCUDA_ERROR_FOREIGN_HANDLE = 25,
    // The object is mapped, or at a ring's CUDA end.
    GLCUDA_ERROR_HELD_BY_CUDA = 26,
    // The view's object has been handed back.
    GLCUDA_ERROR_STALE_VIEW = 27,
    // The call does not suit this kind of object.
    GLCUDA_ERROR_WRONG_KIND = 28,
    // The object was handed over read-only.
    GLCUDA_ERROR_NOT_WRITABLE = 29,
    // The stream belongs to another CUDA context.
    GLCUDA_ERROR_FOREIGN_STREAM = 30,
    // The stream is capturing a CUDA graph.
    GLCUDA_ERROR_CAPTURING = 31,
    // A CUDA graph cannot capture a copy of a Registered object.
    GLCUDA_ERROR_NOT_CAPTURABLE = 32,
    // CUDA sees no such level of the image.
    GLCUDA_ERROR_NO_SUCH_LEVEL = 33,
    // An index, a range or a region does not fit.
    GLCUDA_ERROR_OUT_OF_BOUNDS = 34,
    // The sampler does not suit the image.
    GLCUDA_ERROR_INVALID_SAMPLER = 35,
    // A ring has too few slots, or the call is out of turn.
    GLCUDA_ERROR_INVALID_RING = 36,
    // The other end is gone, and has left no frame.
    GLCUDA_ERROR_DISCONNECTED = 37,
    // The call would wait for the other end, which is on the same thread.
    GLCUDA_ERROR_WOULD_DEADLOCK = 38,
    // The GPU or the host has no room.
    GLCUDA_ERROR_OUT_OF_MEMORY = 39,
    // A kernel has faulted. Every later call gives this too.
    GLCUDA_ERROR_KERNEL_FAULT = 40,
    // The CUDA context was reset. Every later call gives this too.
    GLCUDA_ERROR_CUDA_RESET = 41,
    // The process is exiting.
    GLCUDA_ERROR_SHUTTING_DOWN = 42,
    // Any other failure of CUDA.
    GLCUDA_ERROR_CUDA = 43,
    // Any other failure of GL.
    GLCUDA_ERROR_GL = 44,
    // A failure of Vulkan, the loader or the operating system.
    GLCUDA_ERROR_SYSTEM = 45,
    // The tensor does not suit the picture.
    GLCUDA_ERROR_INVALID_TENSOR = 46,
    // The conversion does not suit the picture or the tensor.
    GLCUDA_ERROR_INVALID_CONVERSION = 47,
    // No slot or frame came in time. The call can be repeated.
    GLCUDA_TIMEOUT = 1000,
    // A pointer or a handle is null.
    GLCUDA_ERROR_NULL_POINTER = 1001,
    // An enum, a size or a combination of options has no meaning.
    GLCUDA_ERROR_INVALID_ARGUMENT = 1002,
    // A handle has been destroyed, is of another type, or is not yours to destroy.
    GLCUDA_ERROR_INVALID_HANDLE = 1003,
    // Another thread is in a call on the same handle, or the call was made from a callback.
    GLCUDA_ERROR_BUSY = 1004,
    // A bug in gl-cuda. Please report it, with the message.
    GLCUDA_ERROR_INTERNAL = 1005,
} glcuda_status;

// The way in which CUDA reaches a GL object's memory.
typedef enum glcuda_transport {
    // In options, the fastest that works. In a report, none works.
    GLCUDA_TRANSPORT_DEFAULT = 0,
    // GL and CUDA import the same memory.
    GLCUDA_TRANSPORT_SHARED = 1,
    // The object is registered with CUDA, and mapped.
    GLCUDA_TRANSPORT_REGISTERED = 2,
    // The object is copied through host memory.
    GLCUDA_TRANSPORT_STAGED = 3,
} glcuda_transport;

// How grave a message is.
typedef enum glcuda_log_level {
    // A failure that no call may get to report, such as a kernel's fault.
    GLCUDA_LOG_ERROR = 1,
    // A slow fallback, or a failure while something was destroyed.
    GLCUDA_LOG_WARNING = 2,
    GLCUDA_LOG_INFO = 3,
    GLCUDA_LOG_DEBUG = 4,
} glcuda_log_level;

// The kinds of GL object. A pixel buffer is a buffer.
typedef enum glcuda_kind {
    GLCUDA_KIND_BUFFER = 1,
    GLCUDA_KIND_TEXTURE = 2,
    GLCUDA_KIND_RENDERBUFFER = 3,
    GLCUDA_KIND_FRAMEBUFFER = 4,
} glcuda_kind;

// What CUDA does with an object while it holds it.
typedef enum glcuda_access {
    GLCUDA_ACCESS_READ_WRITE = 0,
    // Nothing has to travel back to GL.
    GLCUDA_ACCESS_READ_ONLY = 1,
    // CUDA overwrites it whole, so nothing has to travel to CUDA.
    GLCUDA_ACCESS_WRITE_DISCARD = 2,
} glcuda_access;

// How texels, or levels, are blended.
typedef enum glcuda_filter {
    GLCUDA_FILTER_NEAREST = 0,
    GLCUDA_FILTER_LINEAR = 1,
} glcuda_filter;

// What lies outside an image. The last two need normalised coordinates.
typedef enum glcuda_address_mode {
    GLCUDA_ADDRESS_CLAMP = 0,
    GLCUDA_ADDRESS_BORDER = 1,
    GLCUDA_ADDRESS_WRAP = 2,
    GLCUDA_ADDRESS_MIRROR = 3,
} glcuda_address_mode;

// The type of a tensor's elements. `U32` and `I32` are for integer formats only.
typedef enum glcuda_element {
    GLCUDA_ELEMENT_U8 = 1,
    GLCUDA_ELEMENT_U16 = 2,
    GLCUDA_ELEMENT_U32 = 3,
    GLCUDA_ELEMENT_I32 = 4,
    GLCUDA_ELEMENT_F16 = 5,
    GLCUDA_ELEMENT_BF16 = 6,
    GLCUDA_ELEMENT_F32 = 7,
} glcuda_element;

// The order of a tensor's axes. Each may have one more axis in front, for a picture's layers.
typedef enum glcuda_layout {
    // The only one that fits.
    GLCUDA_LAYOUT_AUTO = 0,
    GLCUDA_LAYOUT_HW = 1,
    GLCUDA_LAYOUT_HWC = 2,
    GLCUDA_LAYOUT_CHW = 3,
} glcuda_layout;

// Whether colours pass through the sRGB curve on the way. A picture's format never causes that.
typedef enum glcuda_srgb {
    GLCUDA_SRGB_KEEP = 0,
    // The source holds linear light, and the destination gets sRGB.
    GLCUDA_SRGB_ENCODE = 1,
    // The source holds sRGB, and the destination gets linear light.
    GLCUDA_SRGB_DECODE = 2,
} glcuda_srgb;

// The way that a ring's frames travel.
typedef enum glcuda_direction {
    // CUDA produces, and GL shows.
    GLCUDA_DIRECTION_TO_GL = 1,
    // GL renders, and CUDA consumes.
    GLCUDA_DIRECTION_TO_CUDA = 2,
    // GL renders, CUDA works on the frame, and GL gets it back.
    GLCUDA_DIRECTION_ROUND_TRIP = 3,
} glcuda_direction;

// Which frames the consumer gets.
typedef enum glcuda_delivery {
    // Every frame, in order. The producer waits when all slots are full.
    GLCUDA_DELIVERY_FIFO = 0,
    // The newest finished frame. Older ones are dropped. A ring needs 3 slots or more for it.
    GLCUDA_DELIVERY_LATEST = 1,
} glcuda_delivery;

// Sends GL's pictures to its reader.
typedef struct glcuda_capture glcuda_capture;

// The CUDA end of a ring, for any thread. It holds one slot at most, from an acquire or a receive
// until a publish or a release.
typedef struct glcuda_cuda_end glcuda_cuda_end;

// The GL end of a ring. It holds one slot at most: the one that it is filling, or the frame that
// it received last.
typedef struct glcuda_gl_end glcuda_gl_end;

// Shares the objects of one share group of GL contexts with CUDA.
typedef struct glcuda_interop glcuda_interop;

// Objects that CUDA holds. GL must not use them meanwhile.
typedef struct glcuda_mapping glcuda_mapping;

// A buffer, a pixel buffer, a texture or a renderbuffer.
typedef struct glcuda_object glcuda_object;

// Gives GL the tensors of its pusher as textures.
typedef struct glcuda_presenter glcuda_presenter;

// Sends tensors to its presenter, from any thread.
typedef struct glcuda_pusher glcuda_pusher;

// Converts its capture's frames into tensors, on any thread. It holds one frame at most.
typedef struct glcuda_reader glcuda_reader;

// One object while CUDA holds it. It is lent by a mapping or a ring's CUDA end, and is never
// destroyed by you. What it gives is valid until the hand-back, on the hand-over's streams.
typedef struct glcuda_view glcuda_view;

// A `CUcontext`.
typedef struct CUctx_st *glcuda_context;

// Gives the address of a GL function, or null.
typedef void *(*glcuda_loader)(const char *name, void *user_data);

// Options for `glcuda_interop_create`.
typedef struct glcuda_interop_options {
    size_t struct_size;
    // Uses this transport, or fails.
    enum glcuda_transport transport;
    // Fails where the only way would be through host memory.
    bool forbid_staged;
    // A context of yours, which must outlive every handle. By default it is the primary context
    // of the GPU that draws, which is what CUDA's runtime uses.
    glcuda_context cuda_context;
    // By default, the current context's EGL, GLX or WGL is asked.
    glcuda_loader loader;
    void *loader_user_data;
} glcuda_interop_options;

// What the drivers are, and what was chosen. Its strings are valid until the interop's next
// report, or its end.
typedef struct glcuda_report {
    size_t struct_size;
    // All of the report in words, with the reason why a transport does not work.
    const char *text;
    // A line for each object: its size, its transport, and who holds it.
    const char *objects;
    const char *gl_vendor;
    const char *gl_renderer;
    const char *gl_version;
    const char *device_name;
    // The device that CUDA runs on, as `cudaSetDevice` takes it.
    int32_t device;
    // The device that draws, or -1 if GL runs on none.
    int32_t drawing_device;
    // The newest CUDA that the driver supports.
    uint32_t cuda_major;
    uint32_t cuda_minor;
    // The transport that a created buffer gets.
    enum glcuda_transport transport;
    bool shared_works;
    bool registered_works;
    bool staged_works;
} glcuda_report;

// Gets one message, which is valid until it returns. It can run on any thread, and on several at
// once.
typedef void (*glcuda_log_callback)(enum glcuda_log_level level,
                                    const char *message,
                                    void *user_data);

// Options for a created buffer or pixel buffer.
typedef struct glcuda_buffer_options {
    size_t struct_size;
    // Names the object in the report, and in GL debuggers.
    const char *label;
    // Uses this transport, or fails.
    enum glcuda_transport transport;
    // Leaves deleting the GL object to you.
    bool user_owned;
    // Lets `glMapBufferRange` map it, at the price of a copy in each hand-over.
    bool gl_mappable;
} glcuda_buffer_options;

// A size in texels.
typedef struct glcuda_extent {
    uint32_t width;
    uint32_t height;
    // Slices, layers or faces. 0 counts as 1.
    uint32_t depth;
} glcuda_extent;

// Options for a created texture or renderbuffer.
typedef struct glcuda_image_options {
    size_t struct_size;
    // Names the object in the report, and in GL debuggers.
    const char *label;
    // Uses this transport, or fails.
    enum glcuda_transport transport;
    // A texture's mip levels, or `GLCUDA_ALL_LEVELS`. 0 counts as 1.
    uint32_t levels;
    // Leaves deleting the GL object to you.
    bool user_owned;
    // Lets kernels call `tex2Dgather` on it.
    bool gather;
} glcuda_image_options;

// Options for an adopted texture or renderbuffer.
typedef struct glcuda_adopt_options {
    size_t struct_size;
    // With a `level_count`, CUDA gets only those levels from this one on.
    uint32_t first_level;
    uint32_t level_count;
    // Lets kernels call `tex2Dgather` on it.
    bool gather;
    // Registers a texture from `glTexImage` as it is, which saves a copy in each hand-over. Give
    // it new storage only through `glcuda_object_respecify`.
    bool locked;
} glcuda_adopt_options;

// An object as CUDA sees it. What does not apply to its kind is 0.
typedef struct glcuda_description {
    size_t struct_size;
    // In all levels.
    size_t bytes;
    enum glcuda_kind kind;
    // An image's GL target. A renderbuffer has `GL_TEXTURE_2D`.
    uint32_t target;
    // An image's or a pixel buffer's sized internal format.
    uint32_t format;
    uint32_t texel_bytes;
    // Of a pixel buffer, or of an image's first level.
    struct glcuda_extent size;
    uint32_t first_level;
    uint32_t level_count;
} glcuda_description;

// Any function of yours that takes its data.
typedef void (*glcuda_callback)(void *user_data);

// Any texture, renderbuffer or framebuffer of GL's. It need not be adopted.
typedef struct glcuda_gl_image {
    enum glcuda_kind kind;
    // Framebuffer 0 is the window's.
    uint32_t name;
} glcuda_gl_image;

// A box of texels in one level of an image. Zeroed, it is the whole base level.
typedef struct glcuda_region {
    // By GL's number. 0 is the base level.
    uint32_t level;
    uint32_t x;
    // Row 0 is the bottom of a rendered picture.
    uint32_t y;
    // The first slice, layer or face.
    uint32_t z;
    // Zeroed, it reaches to the far corner.
    struct glcuda_extent size;
} glcuda_region;

// Options for a copy between a pixel buffer and a GL image.
typedef struct glcuda_pixel_options {
    size_t struct_size;
    // The part of the image.
    struct glcuda_region region;
    // The buffer is used from this layer on, for as many layers as the region has.
    uint32_t buffer_layer;
    // Lets the region fill only some of the buffer's layers. A `buffer_layer` above 0 implies it.
    bool some_layers;
} glcuda_pixel_options;

// Options for a copy between an image and linear memory.
typedef struct glcuda_copy_options {
    size_t struct_size;
    // The bytes from one row of the memory to the next. By default rows have no gaps.
    size_t pitch;
    // The rows from one layer of the memory to the next. By default it is the region's height.
    size_t rows_per_layer;
    // The part of the image.
    struct glcuda_region region;
} glcuda_copy_options;

// A `cudaStream_t` or a `CUstream`. Null is the legacy default stream, whatever nvcc's options are.
// It must live until the mapping has ended, or the slot has been passed on.
typedef struct CUstream_st *glcuda_stream;

// One object of a mapping or of a ring's slot.
typedef struct glcuda_resource {
    const struct glcuda_object *object;
    enum glcuda_access access;
} glcuda_resource;

// The settings of a texture object. By default it reads the nearest texel of the base level, at
// coordinates in texels, with the values that GLSL's `texture` gives.
typedef struct glcuda_sampler {
    size_t struct_size;
    enum glcuda_filter filter;
    // For x, y and z.
    enum glcuda_address_mode address[3];
    float border_color[4];
    // Reads this one level, by GL's number. 0 is the base level.
    uint32_t level;
    // The filter between levels, if `mipmaps` is set.
    enum glcuda_filter mipmap_filter;
    // Reads all levels, for `tex2DLod` and its kin. It implies normalised coordinates.
    bool mipmaps;
    // Coordinates run from 0 to 1.
    bool normalized_coordinates;
    // Reads normalised and sRGB formats as the integers that are stored.
    bool raw_values;
} glcuda_sampler;

// An array in device memory. The memory must last until the stream has passed the conversion.
typedef struct glcuda_tensor {
    size_t struct_size;
    // The element whose indices are all 0.
    void *data;
    enum glcuda_element element;
    // The number of axes, from 2 to 4.
    uint32_t rank;
    size_t shape[4];
    // In elements, not bytes. If all are 0 there are no gaps, and the last axis varies fastest.
    ptrdiff_t strides[4];
    enum glcuda_layout layout;
} glcuda_tensor;

// What a conversion does beside changing types and layouts. By default a picture that is upright
// in a window is upright in the tensor, and its 0 to 1 is 0 to 1 in floats and 0 to 255 in bytes.
typedef struct glcuda_conversion {
    size_t struct_size;
    // The part of the picture.
    struct glcuda_region region;
    // Unless both are 0, the picture's 0 is `low` in the tensor, and its 1 is `high`.
    float low;
    float high;
    // Unless it is 0, the tensor holds `(value - mean) / deviation`. It is the number of means and
    // of deviations: one for all channels, or one for each.
    uint32_t mean_count;
    float mean[4];
    float deviation[4];
    // Unless both are 0, the picture holds a perspective projection's depths, and the tensor
    // distances. These are the distances at depth 0 and at depth 1.
    float near_plane;
    float far_plane;
    enum glcuda_srgb srgb;
    // The tensor's row 0 is GL's row 0, the bottom.
    bool no_flip;
    // The tensor has blue first.
    bool bgr;
} glcuda_conversion;

// What came with a ring's frame.
typedef struct glcuda_frame {
    // Counts published frames from 0. A gap means dropped frames.
    uint64_t sequence;
    // The number that it was published with.
    uint64_t value;
} glcuda_frame;

// How many frames a ring, a presenter or a capture has on their way, and has skipped.
typedef struct glcuda_counts {
    // Published, and neither received at their destination nor dropped.
    size_t in_flight;
    // Skipped for newer ones, under `GLCUDA_DELIVERY_LATEST`.
    uint64_t dropped;
} glcuda_counts;

// Options for `glcuda_create_capture`.
typedef struct glcuda_capture_options {
    size_t struct_size;
    // The pictures in each frame. 0 counts as 1.
    uint32_t cameras;
    // The colour's sized internal format. By default it is `GL_RGBA8`.
    uint32_t color_format;
    // How many frames can be in flight, up to 64. 0 counts as 1.
    uint32_t depth;
    enum glcuda_delivery delivery;
    // Frames have no colour.
    bool no_color;
    // Frames have the depth buffer.
    bool depth_buffer;
} glcuda_capture_options;

// Options for a grab.
typedef struct glcuda_grab_options {
    size_t struct_size;
    // The part of the source, and of `depth_image`.
    struct glcuda_region region;
    // Unless it is zeroed, the depth comes from here, and only the colour from the source.
    struct glcuda_gl_image depth_image;
} glcuda_grab_options;

// The textures of a capture's slot: `GL_TEXTURE_2D` for one camera, and `GL_TEXTURE_2D_ARRAY` for
// more. One that the capture lacks is 0.
typedef struct glcuda_render_targets {
    uint32_t color;
    uint32_t depth;
} glcuda_render_targets;

// What a reader has received.
typedef struct glcuda_captured_frame {
    // Its `depth` is the number of cameras.
    struct glcuda_extent size;
    // Counts published frames from 0. A gap means dropped frames.
    uint64_t sequence;
} glcuda_captured_frame;

// Options for `glcuda_create_presenter`.
typedef struct glcuda_presenter_options {
    size_t struct_size;
    // The textures' sized internal format. By default it is `GL_RGBA8`.
    uint32_t format;
    // How many frames can be in flight, up to 64. 0 counts as 1.
    uint32_t depth;
    enum glcuda_delivery delivery;
} glcuda_presenter_options;

// A frame to draw.
typedef struct glcuda_presented_frame {
    // A `GL_TEXTURE_2D`, which holds the frame until the presenter gives another, or 0.
    uint32_t texture;
    struct glcuda_extent size;
    // Counts pushed frames from 0. A gap means dropped frames.
    uint64_t sequence;
} glcuda_presented_frame;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The message of the last call on this thread that did not return `GLCUDA_OK`, or "". It is UTF-8,
// and valid until the thread's next such call.
const char *glcuda_last_error(void);

// The status's name, such as "GLCUDA_ERROR_WRONG_THREAD". The string is static.
const char *glcuda_status_name(enum glcuda_status status);

// The library's version, such as "0.1.0". The string is static.
const char *glcuda_version(void);

// Makes an interop for the current GL context. The calling thread becomes its GL thread.
enum glcuda_status glcuda_interop_create(const struct glcuda_interop_options *options,
                                         struct glcuda_interop **interop);

// Destroys the handle. What was made from it goes on working.
enum glcuda_status glcuda_interop_destroy(struct glcuda_interop *interop);

// The CUDA context that your streams and memory must belong to. Any thread may ask.
enum glcuda_status glcuda_interop_cuda_context(const struct glcuda_interop *interop,
                                               glcuda_context *context);

// Fills `report`, whose `struct_size` you set first.
enum glcuda_status glcuda_interop_report(const struct glcuda_interop *interop,
                                         struct glcuda_report *report);

// Sends the messages of `level`, and graver ones, to `callback`. Null stops them, and at first
// there is none. Once this has returned, the callback before is no longer running.
enum glcuda_status glcuda_set_log_callback(enum glcuda_log_level level,
                                           glcuda_log_callback callback,
                                           void *user_data);

// Creates a zeroed buffer.
enum glcuda_status glcuda_create_buffer(const struct glcuda_interop *interop,
                                        size_t bytes,
                                        const struct glcuda_buffer_options *options,
                                        struct glcuda_object **object);

// Creates a zeroed buffer that holds a picture in tightly packed rows. `format` is a sized
// internal format, such as `GL_RGBA8`.
enum glcuda_status glcuda_create_pixel_buffer(const struct glcuda_interop *interop,
                                              uint32_t format,
                                              struct glcuda_extent size,
                                              const struct glcuda_buffer_options *options,
                                              struct glcuda_object **object);

// Creates a zeroed texture. `target` is GL's, such as `GL_TEXTURE_2D`, and `format` is a sized
// internal format, such as `GL_RGBA8`.
enum glcuda_status glcuda_create_texture(const struct glcuda_interop *interop,
                                         uint32_t target,
                                         uint32_t format,
                                         struct glcuda_extent size,
                                         const struct glcuda_image_options *options,
                                         struct glcuda_object **object);

// Creates a zeroed renderbuffer.
enum glcuda_status glcuda_create_renderbuffer(const struct glcuda_interop *interop,
                                              uint32_t format,
                                              struct glcuda_extent size,
                                              const struct glcuda_image_options *options,
                                              struct glcuda_object **object);

// Adopts a buffer of yours. If you resize it with GL, the next hand-over follows.
enum glcuda_status glcuda_adopt_buffer(const struct glcuda_interop *interop,
                                       uint32_t name,
                                       struct glcuda_object **object);

// Adopts some bytes of a buffer of yours.
enum glcuda_status glcuda_adopt_buffer_range(const struct glcuda_interop *interop,
                                             uint32_t name,
                                             size_t offset,
                                             size_t bytes,
                                             struct glcuda_object **object);

// Adopts a buffer of yours whose first bytes hold a picture in tightly packed rows.
enum glcuda_status glcuda_adopt_pixel_buffer(const struct glcuda_interop *interop,
                                             uint32_t name,
                                             uint32_t format,
                                             struct glcuda_extent size,
                                             struct glcuda_object **object);

// Adopts a texture of yours, of any target and format.
enum glcuda_status glcuda_adopt_texture(const struct glcuda_interop *interop,
                                        uint32_t name,
                                        const struct glcuda_adopt_options *options,
                                        struct glcuda_object **object);

// Adopts a renderbuffer of yours, of any format.
enum glcuda_status glcuda_adopt_renderbuffer(const struct glcuda_interop *interop,
                                             uint32_t name,
                                             const struct glcuda_adopt_options *options,
                                             struct glcuda_object **object);

// Destroys the handle. The object goes once no mapping or ring has it. A created GL object is
// then deleted, and an adopted one stays yours.
enum glcuda_status glcuda_object_destroy(struct glcuda_object *object);

// The GL name. A created object gets a new one when it is resized. Any thread may ask.
enum glcuda_status glcuda_object_name(const struct glcuda_object *object, uint32_t *name);

// How the object reaches CUDA.
enum glcuda_status glcuda_object_transport(const struct glcuda_object *object,
                                           enum glcuda_transport *transport);

// Fills `description`, whose `struct_size` you set first, as of the last hand-over or refresh.
enum glcuda_status glcuda_object_describe(const struct glcuda_object *object,
                                          struct glcuda_description *description);

// Adopts whatever has an adopted object's name now, as after `GLCUDA_ERROR_REPLACED`.
enum glcuda_status glcuda_object_refresh(struct glcuda_object *object);

// Calls `change`, in which GL may give a `locked` texture new storage, and follows the result.
enum glcuda_status glcuda_object_respecify(struct glcuda_object *object,
                                           glcuda_callback change,
                                           void *user_data);

// Replaces a created image or pixel buffer with a zeroed one of this size, under a new name. A
// ring keeps the old one until `glcuda_gl_end_replace_slots`.
enum glcuda_status glcuda_object_resize(struct glcuda_object *object, struct glcuda_extent size);

// The same for a created buffer.
enum glcuda_status glcuda_object_resize_buffer(struct glcuda_object *object, size_t bytes);

// As `glcuda_object_resize_buffer`, but it keeps the bytes that fit.
enum glcuda_status glcuda_object_resize_buffer_and_keep(struct glcuda_object *object, size_t bytes);

// Copies an image of the same size into a pixel buffer, on the GPU.
enum glcuda_status glcuda_object_read_from(const struct glcuda_object *pixel_buffer,
                                           struct glcuda_gl_image source,
                                           const struct glcuda_pixel_options *options);

// Copies a pixel buffer to an image of the same size, on the GPU.
enum glcuda_status glcuda_object_write_to(const struct glcuda_object *pixel_buffer,
                                          struct glcuda_gl_image destination,
                                          const struct glcuda_pixel_options *options);

// Copies a buffer's bytes from `offset` on to the host, and waits for that.
enum glcuda_status glcuda_view_read_bytes(const struct glcuda_view *view,
                                          size_t offset,
                                          void *host,
                                          size_t bytes);

// Copies bytes from the host into a buffer from `offset` on, and waits for that.
enum glcuda_status glcuda_view_write_bytes(const struct glcuda_view *view,
                                           size_t offset,
                                           const void *host,
                                           size_t bytes);

// Copies an image to host memory that has room for `bytes`, and waits for that.
enum glcuda_status glcuda_view_read_image(const struct glcuda_view *view,
                                          void *host,
                                          size_t bytes,
                                          const struct glcuda_copy_options *options);

// Copies host memory of `bytes` into an image, and waits for that.
enum glcuda_status glcuda_view_write_image(const struct glcuda_view *view,
                                           const void *host,
                                           size_t bytes,
                                           const struct glcuda_copy_options *options);

// Queues a copy of an image to device memory, which must have room for it.
enum glcuda_status glcuda_view_copy_to(const struct glcuda_view *view,
                                       void *device,
                                       const struct glcuda_copy_options *options);

// Queues a copy from device memory into an image.
enum glcuda_status glcuda_view_copy_from(const struct glcuda_view *view,
                                         const void *device,
                                         const struct glcuda_copy_options *options);

// Hands `count` objects to CUDA at once. Work on `stream` then follows GL's work on them.
enum glcuda_status glcuda_map(const struct glcuda_interop *interop,
                              glcuda_stream stream,
                              const struct glcuda_resource *resources,
                              size_t count,
                              struct glcuda_mapping **mapping);

// Lends a view of the object at `index` of the mapped list, until the unmap.
enum glcuda_status glcuda_mapping_view(const struct glcuda_mapping *mapping,
                                       size_t index,
                                       const struct glcuda_view **view);

// Lets work on one more stream use the objects. The unmap follows that work too.
enum glcuda_status glcuda_mapping_also_on(const struct glcuda_mapping *mapping,
                                          glcuda_stream stream);

// Hands the objects back, and destroys the mapping and its views. GL's next commands follow CUDA's
// work.
//
// The handle is gone after any status but `GLCUDA_ERROR_BUSY`. After `GLCUDA_ERROR_WRONG_THREAD`,
// GL has the objects back at its own thread's next call into gl-cuda.
enum glcuda_status glcuda_unmap(struct glcuda_mapping *mapping);

// A `cudaTextureObject_t` of an image. Do not destroy it.
enum glcuda_status glcuda_view_texture(const struct glcuda_view *view,
                                       const struct glcuda_sampler *sampler,
                                       unsigned long long *texture);

// Queues a conversion of an image or a pixel buffer into a tensor.
enum glcuda_status glcuda_view_read_tensor(const struct glcuda_view *view,
                                           const struct glcuda_tensor *tensor,
                                           const struct glcuda_conversion *conversion);

// Queues a conversion of a tensor into an image or a pixel buffer.
enum glcuda_status glcuda_view_write_tensor(const struct glcuda_view *view,
                                            const struct glcuda_tensor *tensor,
                                            const struct glcuda_conversion *conversion);

// Fills `description`, whose `struct_size` you set first.
enum glcuda_status glcuda_view_describe(const struct glcuda_view *view,
                                        struct glcuda_description *description);

// The device pointer of a buffer or a pixel buffer, and its size. `bytes` may be null.
enum glcuda_status glcuda_view_pointer(const struct glcuda_view *view,
                                       void **pointer,
                                       size_t *bytes);

// A `cudaSurfaceObject_t` over all layers or faces of an image's level. Do not destroy it.
enum glcuda_status glcuda_view_surface(const struct glcuda_view *view,
                                       uint32_t level,
                                       unsigned long long *surface);

// The same for a kernel that only reads it, which a read-only view allows too.
enum glcuda_status glcuda_view_surface_for_reading(const struct glcuda_view *view,
                                                   uint32_t level,
                                                   unsigned long long *surface);

// Destroys the end. The other gets what was published, and then `GLCUDA_ERROR_DISCONNECTED`.
enum glcuda_status glcuda_cuda_end_destroy(struct glcuda_cuda_end *cuda_end);

// Waits for a slot to fill on `stream`.
enum glcuda_status glcuda_cuda_end_acquire(struct glcuda_cuda_end *cuda_end,
                                           glcuda_stream stream,
                                           uint64_t timeout_ns);

// Sends the slot to GL, after the work on its streams, with a number of yours. `sequence` may be
// null.
enum glcuda_status glcuda_cuda_end_publish(struct glcuda_cuda_end *cuda_end,
                                           uint64_t value,
                                           uint64_t *sequence);

// Waits for the next frame. Work on `stream` then follows GL's work on it. `frame` may be null.
enum glcuda_status glcuda_cuda_end_receive(struct glcuda_cuda_end *cuda_end,
                                           glcuda_stream stream,
                                           uint64_t timeout_ns,
                                           struct glcuda_frame *frame);

// Gives back the slot that the end holds, if any. On a round trip, GL then gets the frame. A slot
// that was being filled is not published.
enum glcuda_status glcuda_cuda_end_release(struct glcuda_cuda_end *cuda_end);

// Lends a view of the object at `index` of the slot that the end holds, until it passes that on.
enum glcuda_status glcuda_cuda_end_view(const struct glcuda_cuda_end *cuda_end,
                                        size_t index,
                                        const struct glcuda_view **view);

// Lets work on one more stream use the slot that the end holds.
enum glcuda_status glcuda_cuda_end_also_on(const struct glcuda_cuda_end *cuda_end,
                                           glcuda_stream stream);

// Waits until the GL end has received every published frame that is not dropped.
enum glcuda_status glcuda_cuda_end_drain(struct glcuda_cuda_end *cuda_end);

// Has `wake` called each time that the end passes a slot on, and when it is destroyed, on the
// thread that does so. Null stops that.
enum glcuda_status glcuda_cuda_end_set_waker(struct glcuda_cuda_end *cuda_end,
                                             glcuda_callback wake,
                                             void *user_data);

// The ring's frames in flight, and its dropped ones.
enum glcuda_status glcuda_cuda_end_counts(const struct glcuda_cuda_end *cuda_end,
                                          struct glcuda_counts *counts);

// Destroys the end. The other gets what was published, and then `GLCUDA_ERROR_DISCONNECTED`.
enum glcuda_status glcuda_gl_end_destroy(struct glcuda_gl_end *gl_end);

// Waits for a slot to fill.
enum glcuda_status glcuda_gl_end_acquire(struct glcuda_gl_end *gl_end, uint64_t timeout_ns);

// Sends the slot to CUDA, with a number of yours. `sequence` may be null.
enum glcuda_status glcuda_gl_end_publish(struct glcuda_gl_end *gl_end,
                                         uint64_t value,
                                         uint64_t *sequence);

// Waits for the next frame, and gives up the one before. After a time-out that one stays, unless
// the ring has no other slot. `frame` may be null.
enum glcuda_status glcuda_gl_end_receive(struct glcuda_gl_end *gl_end,
                                         uint64_t timeout_ns,
                                         struct glcuda_frame *frame);

// Gives up the slot that the end holds, if any. One that was being filled is not published.
enum glcuda_status glcuda_gl_end_release(struct glcuda_gl_end *gl_end);

// Lends a handle for the object at `index` of the slot that the end holds, until it leaves that
// slot. Do not destroy it.
enum glcuda_status glcuda_gl_end_object(struct glcuda_gl_end *gl_end,
                                        size_t index,
                                        const struct glcuda_object **object);

// Waits until the CUDA end has received every published frame that is not dropped.
enum glcuda_status glcuda_gl_end_drain(struct glcuda_gl_end *gl_end);

// Gives a running ring new slots, listed as for `glcuda_create_ring`. Frames in the old ones are
// still delivered.
enum glcuda_status glcuda_gl_end_replace_slots(struct glcuda_gl_end *gl_end,
                                               const struct glcuda_resource *resources,
                                               size_t depth,
                                               size_t per_slot);

// The ring's frames in flight, and its dropped ones.
enum glcuda_status glcuda_gl_end_counts(const struct glcuda_gl_end *gl_end,
                                        struct glcuda_counts *counts);

// Makes a ring of `depth` slots with `per_slot` objects each. `resources` lists them slot by slot.
//
// The ring keeps the objects alive, so you may destroy your handles. Use an object from GL only
// while the GL end holds its slot.
enum glcuda_status glcuda_create_ring(const struct glcuda_interop *interop,
                                      enum glcuda_direction direction,
                                      enum glcuda_delivery delivery,
                                      const struct glcuda_resource *resources,
                                      size_t depth,
                                      size_t per_slot,
                                      struct glcuda_gl_end **gl_end,
                                      struct glcuda_cuda_end **cuda_end);

// Makes a capture and its reader. `size` is that of one camera.
enum glcuda_status glcuda_create_capture(const struct glcuda_interop *interop,
                                         struct glcuda_extent size,
                                         const struct glcuda_capture_options *options,
                                         struct glcuda_capture **capture,
                                         struct glcuda_reader **reader);

// Destroys the capture. The reader still gets what was published.
enum glcuda_status glcuda_capture_destroy(struct glcuda_capture *capture);

// Waits for a slot, with a time-out. Without this, the next frame's first call waits with none.
enum glcuda_status glcuda_capture_wait_for_slot(struct glcuda_capture *capture,
                                                uint64_t timeout_ns);

// Copies all cameras, and publishes the frame. They are an array's layers, or tiles from left to
// right and then upwards. A framebuffer gives colour and depth. `sequence` may be null.
enum glcuda_status glcuda_capture_grab(struct glcuda_capture *capture,
                                       struct glcuda_gl_image source,
                                       const struct glcuda_grab_options *options,
                                       uint64_t *sequence);

// Copies one camera. The frame is published once each has been grabbed, which `published` tells.
// It may be null.
enum glcuda_status glcuda_capture_grab_camera(struct glcuda_capture *capture,
                                              uint32_t camera,
                                              struct glcuda_gl_image source,
                                              const struct glcuda_grab_options *options,
                                              bool *published);

// Gives the next frame's textures to render into, which saves a grab's copy.
enum glcuda_status glcuda_capture_render_targets(struct glcuda_capture *capture,
                                                 struct glcuda_render_targets *targets);

// Publishes what was rendered into those textures. `sequence` may be null.
enum glcuda_status glcuda_capture_publish(struct glcuda_capture *capture, uint64_t *sequence);

// Gives later frames this size for each camera.
enum glcuda_status glcuda_capture_resize(struct glcuda_capture *capture, struct glcuda_extent size);

// The frames in flight, and the dropped ones.
enum glcuda_status glcuda_capture_counts(const struct glcuda_capture *capture,
                                         struct glcuda_counts *counts);

// Destroys the reader.
enum glcuda_status glcuda_reader_destroy(struct glcuda_reader *reader);

// Gives up the frame before, and waits for the next, to be read on `stream`. `frame` may be null.
enum glcuda_status glcuda_reader_receive(struct glcuda_reader *reader,
                                         glcuda_stream stream,
                                         uint64_t timeout_ns,
                                         struct glcuda_captured_frame *frame);

// Queues a conversion of the frame's colour into a tensor.
enum glcuda_status glcuda_reader_read_color(struct glcuda_reader *reader,
                                            const struct glcuda_tensor *tensor,
                                            const struct glcuda_conversion *conversion);

// Queues a conversion of the frame's depth into a tensor.
enum glcuda_status glcuda_reader_read_depth(struct glcuda_reader *reader,
                                            const struct glcuda_tensor *tensor,
                                            const struct glcuda_conversion *conversion);

// Gives the frame's slot back to the capture, if the reader holds one.
enum glcuda_status glcuda_reader_release(struct glcuda_reader *reader);

// The frames in flight, and the dropped ones.
enum glcuda_status glcuda_reader_counts(const struct glcuda_reader *reader,
                                        struct glcuda_counts *counts);

// Makes a presenter and its pusher. `size` is the first, and it then follows the tensors.
enum glcuda_status glcuda_create_presenter(const struct glcuda_interop *interop,
                                           struct glcuda_extent size,
                                           const struct glcuda_presenter_options *options,
                                           struct glcuda_presenter **presenter,
                                           struct glcuda_pusher **pusher);

// Destroys the presenter and its textures.
enum glcuda_status glcuda_presenter_destroy(struct glcuda_presenter *presenter);

// Gives a new frame if one is ready, or else the last one again. It never waits. Before the first
// frame, the texture is 0.
enum glcuda_status glcuda_presenter_texture(struct glcuda_presenter *presenter,
                                            struct glcuda_presented_frame *frame);

// Waits for a new frame.
enum glcuda_status glcuda_presenter_next_texture(struct glcuda_presenter *presenter,
                                                 uint64_t timeout_ns,
                                                 struct glcuda_presented_frame *frame);

// The frames in flight, and the dropped ones.
enum glcuda_status glcuda_presenter_counts(const struct glcuda_presenter *presenter,
                                           struct glcuda_counts *counts);

// Destroys the pusher. The presenter still gets what was pushed.
enum glcuda_status glcuda_pusher_destroy(struct glcuda_pusher *pusher);

// Waits for a slot, and queues the tensor's conversion into it on `stream`. `sequence` may be null.
enum glcuda_status glcuda_pusher_push(struct glcuda_pusher *pusher,
                                      glcuda_stream stream,
                                      const struct glcuda_tensor *tensor,
                                      const struct glcuda_conversion *conversion,
                                      uint64_t timeout_ns,
                                      uint64_t *sequence);

// As `glcuda_cuda_end_set_waker`: to wake the GL thread's event loop when there is a frame.
enum glcuda_status glcuda_pusher_set_waker(struct glcuda_pusher *pusher,
                                           glcuda_callback wake,
                                           void *user_data);

// The frames in flight, and the dropped ones.
enum glcuda_status glcuda_pusher_counts(const struct glcuda_pusher *pusher,
                                        struct glcuda_counts *counts);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* GL_CUDA_H */
