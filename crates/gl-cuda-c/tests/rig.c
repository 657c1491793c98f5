#include "rig.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "system.h"

struct rig rig;

// The driver is loaded by hand, so that the tests build with no CUDA toolkit.
static struct {
    int (*cuInit)(unsigned flags);
    int (*cuDevicePrimaryCtxRetain)(glcuda_context* context, int device);
    int (*cuCtxSetCurrent)(glcuda_context context);
    int (*cuCtxSynchronize)(void);
    int (*cuStreamCreate)(glcuda_stream* stream, unsigned flags);
    int (*cuStreamSynchronize)(glcuda_stream stream);
    int (*cuMemAlloc_v2)(char** device, size_t bytes);
    int (*cuMemcpyHtoDAsync_v2)(void* device, const void* host, size_t bytes, glcuda_stream stream);
    int (*cuMemcpyDtoHAsync_v2)(void* host, const void* device, size_t bytes, glcuda_stream stream);
    int (*cuModuleLoad)(void** module, const char* file);
    int (*cuModuleGetFunction)(void** kernel, void* module, const char* name);
    int (*cuLaunchKernel)(void* kernel, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                          unsigned shared_bytes, glcuda_stream stream, void** arguments, void**);
    // Only the simulator has these.
    int64_t (*glCudaSimControl)(const char* command, int64_t value);
    void* (*glCudaSimGlFunction)(const char* name);
} driver;

static void* kernels;

void check_at(bool holds, const char* code, const char* file, int line) {
    if (!holds) {
        printf("FAILED\n%s:%d: %s\n", file, line, code);
        (void)fflush(stdout);
        _Exit(EXIT_FAILURE);
    }
}

void expect_at(glcuda_status status, glcuda_status expected, const char* words, const char* file,
               int line) {
    char text[1024];
    (void)snprintf(text, sizeof text, "expected %s \"%s\", and got %s \"%s\"",
                   glcuda_status_name(expected), words, glcuda_status_name(status),
                   glcuda_last_error());
    check_at(status == expected && strstr(glcuda_last_error(), words) != NULL, text, file, line);
}

void make_frame(uint32_t words[WORDS], uint32_t seed) {
    for (uint32_t index = 0; index < WORDS; ++index) {
        words[index] = seed + index;
    }
}

bool is_frame(const uint32_t words[WORDS], uint32_t seed) {
    uint32_t expected[WORDS];
    make_frame(expected, seed);
    return memcmp(words, expected, BYTES) == 0;
}

void write_buffer(GLuint buffer, uint32_t seed) {
    uint32_t words[WORDS];
    make_frame(words, seed);
    gl.NamedBufferSubData(buffer, 0, BYTES, words);
}

void write_texture(GLuint texture, uint32_t seed) {
    uint32_t words[WORDS];
    make_frame(words, seed);
    gl.TextureSubImage2D(texture, 0, 0, 0, WIDTH, HEIGHT, GL_RGBA, GL_UNSIGNED_BYTE, words);
}

bool buffer_holds(GLuint buffer, uint32_t seed) {
    uint32_t words[WORDS] = {0};
    gl.GetNamedBufferSubData(buffer, 0, BYTES, words);
    return is_frame(words, seed);
}

bool texture_holds(GLuint texture, uint32_t seed) {
    uint32_t words[WORDS] = {0};
    gl.GetTextureImage(texture, 0, GL_RGBA, GL_UNSIGNED_BYTE, BYTES, words);
    return is_frame(words, seed);
}

GLuint make_gl_buffer(void) {
    GLuint buffer = 0;
    gl.CreateBuffers(1, &buffer);
    gl.NamedBufferData(buffer, BYTES, NULL, GL_DYNAMIC_COPY);
    return buffer;
}

GLuint make_gl_texture(GLenum format) {
    GLuint texture = 0;
    gl.CreateTextures(GL_TEXTURE_2D, 1, &texture);
    gl.TextureStorage2D(texture, 1, format, WIDTH, HEIGHT);
    return texture;
}

glcuda_object* make_buffer(void) {
    glcuda_object* buffer = NULL;
    OK(glcuda_create_buffer(rig.interop, BYTES, NULL, &buffer));
    return buffer;
}

GLuint name_of(const glcuda_object* object) {
    GLuint name = 0;
    OK(glcuda_object_name(object, &name));
    return name;
}

glcuda_mapping* map_one(const glcuda_object* object, glcuda_access access) {
    const glcuda_resource resource = {object, access};
    glcuda_mapping* mapping = NULL;
    OK(glcuda_map(rig.interop, rig.stream, &resource, 1, &mapping));
    return mapping;
}

const glcuda_view* view_of(const glcuda_mapping* mapping, size_t index) {
    const glcuda_view* view = NULL;
    OK(glcuda_mapping_view(mapping, index, &view));
    return view;
}

void* pointer_of(const glcuda_view* view) {
    void* pointer = NULL;
    OK(glcuda_view_pointer(view, &pointer, NULL));
    return pointer;
}

void use_cuda_context(void) { CHECK(driver.cuCtxSetCurrent(rig.context) == 0); }

static void launch(const char* name, unsigned threads, glcuda_stream stream, void** arguments) {
    void* kernel = NULL;
    CHECK(driver.cuModuleGetFunction(&kernel, kernels, name) == 0);
    CHECK(driver.cuLaunchKernel(kernel, 1, 1, 1, threads, 1, 1, 0, stream, arguments, NULL) == 0);
}

void launch_add(glcuda_stream stream, void* words, uint32_t value) {
    uint32_t count = WORDS;
    launch("test_add", WORDS, stream, (void*[]){&words, &count, &value});
}

void launch_fill(void* words, uint32_t seed) {
    uint32_t count = WORDS;
    launch("test_fill", WORDS, rig.stream, (void*[]){&words, &count, &seed});
}

void launch_exchange(unsigned long long surface) {
    uint32_t kind_2d = 0;
    glcuda_extent size = PICTURE;
    uint32_t texel_bytes = 4;
    launch("test_exchange", WORDS, rig.stream,
           (void*[]){&surface, &kind_2d, &size, &texel_bytes, &rig.device});
}

void launch_sample(unsigned long long texture, float x, float y, float level) {
    float at[] = {x, y, level};
    launch("test_sample", 1, rig.stream, (void*[]){&texture, at, &rig.device});
}

void upload(void* device, const void* host, size_t bytes) {
    CHECK(driver.cuMemcpyHtoDAsync_v2(device, host, bytes, rig.stream) == 0);
    CHECK(driver.cuStreamSynchronize(rig.stream) == 0);
}

void download(void* host, const void* device, size_t bytes) {
    CHECK(driver.cuMemcpyDtoHAsync_v2(host, device, bytes, rig.stream) == 0);
    CHECK(driver.cuStreamSynchronize(rig.stream) == 0);
}

static void start_cuda(const char* ptx_file) {
#define FIND(name) find_driver_function(#name, &driver.name)
    CHECK(FIND(cuInit) && FIND(cuDevicePrimaryCtxRetain) && FIND(cuCtxSetCurrent));
    CHECK(FIND(cuCtxSynchronize) && FIND(cuStreamCreate) && FIND(cuStreamSynchronize));
    CHECK(FIND(cuMemAlloc_v2) && FIND(cuMemcpyHtoDAsync_v2) && FIND(cuMemcpyDtoHAsync_v2));
    CHECK(FIND(cuModuleLoad) && FIND(cuModuleGetFunction) && FIND(cuLaunchKernel));
    CHECK(FIND(glCudaSimControl) == FIND(glCudaSimGlFunction));

    const unsigned non_blocking = 1;
    CHECK(driver.cuInit(0) == 0);
    CHECK(driver.cuDevicePrimaryCtxRetain(&rig.context, 0) == 0);
    use_cuda_context();
    CHECK(driver.cuStreamCreate(&rig.stream, non_blocking) == 0);
    CHECK(driver.cuStreamCreate(&rig.other_stream, non_blocking) == 0);
    CHECK(driver.cuMemAlloc_v2(&rig.device, DEVICE_BYTES) == 0);
    CHECK(driver.cuModuleLoad(&kernels, ptx_file) == 0);
}

// The simulator has the Shared transport only for a program that takes GL's functions from it.
static void* load_from_simulator(const char* name, void* user_data) {
    CHECK(user_data == &rig);
    void* function = driver.glCudaSimGlFunction(name);
    return function != NULL ? function : headless_gl_function(name);
}

// It is 0 on a GPU, which does not count.
static int64_t live_driver_objects(void) {
    return driver.glCudaSimControl != NULL ? driver.glCudaSimControl("live-objects", 0) : 0;
}

// Returns false if the test was skipped.
static bool run_test(const struct test* test, glcuda_transport transport) {
    const int64_t objects_before = live_driver_objects();
    rig.options = (glcuda_interop_options){
        .struct_size = sizeof rig.options,
        .transport = transport,
        .loader = driver.glCudaSimGlFunction != NULL ? load_from_simulator : NULL,
        .loader_user_data = &rig};
    const glcuda_status status = glcuda_interop_create(&rig.options, &rig.interop);
    // The simulator has every transport.
    if (status == GLCUDA_ERROR_TRANSPORT_UNAVAILABLE && driver.glCudaSimControl == NULL) {
        printf("skipped: %s\n", glcuda_last_error());
        return false;
    }
    OK(status);
    test->run();
    OK(glcuda_interop_destroy(rig.interop));
    CHECK(gl.GetError() == GL_NO_ERROR);
    CHECK(driver.cuCtxSynchronize() == 0);
    CHECK(live_driver_objects() == objects_before);
    printf("ok\n");
    return true;
}

int run_tests(const struct test* const* lists, int argument_count, char** arguments) {
    static const char* const transports[] = {NULL, "Shared", "Registered", "Staged"};
    if (argument_count < 2) {
        printf("usage: %s KERNELS.ptx [FILTER]\n", arguments[0]);
        return EXIT_FAILURE;
    }
    const char* filter = argument_count > 2 ? arguments[2] : "";
    CHECK(headless_gl_open());
    start_cuda(arguments[1]);
    int passed = 0;
    int skipped = 0;
    for (; *lists != NULL; ++lists) {
        for (const struct test* test = *lists; test->name != NULL; ++test) {
            for (int transport = 1; transport <= 3 && strstr(test->name, filter); ++transport) {
                printf("%s, %s ... ", test->name, transports[transport]);
                (void)fflush(stdout);
                const bool has_run = run_test(test, (glcuda_transport)transport);
                passed += has_run;
                skipped += !has_run;
            }
        }
    }
    headless_gl_close();
    printf("%d passed and %d skipped, on %s\n", passed, skipped,
           driver.glCudaSimControl != NULL ? "the simulator" : "a GPU");
    (void)fflush(stdout);
    return passed > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
