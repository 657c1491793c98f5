// The tests' runner and fixtures. Each test runs on each transport, and the first failure ends the
// program.

#ifndef TESTS_RIG_H
#define TESTS_RIG_H

#include <gl_cuda.h>

#include "headless_gl.h"

#ifdef __cplusplus
extern "C" {
#endif

// Pictures are WIDTH by HEIGHT texels of four bytes, and buffers have as many words.
enum { WIDTH = 16, HEIGHT = 8, WORDS = WIDTH * HEIGHT, BYTES = 4 * WORDS, FRAMES = 8 };
enum { DEVICE_BYTES = 16 * BYTES };

static const glcuda_extent PICTURE = {WIDTH, HEIGHT, 1};

extern struct rig {
    // Those that the interop was made with.
    glcuda_interop_options options;
    glcuda_interop* interop;
    glcuda_context context;
    glcuda_stream stream;
    glcuda_stream other_stream;
    // DEVICE_BYTES of device memory.
    char* device;
} rig;

struct test {
    const char* name;
    void (*run)(void);
};

#define TEST(function) \
    { #function, function }

// Each list ends with a zeroed test, and `lists` with null. Returns the program's exit code.
int run_tests(const struct test* const* lists, int argument_count, char** arguments);

void check_at(bool holds, const char* code, const char* file, int line);
void expect_at(glcuda_status status, glcuda_status expected, const char* words, const char* file,
               int line);

#define CHECK(condition) check_at((condition), #condition, __FILE__, __LINE__)
#define OK(call) expect_at((call), GLCUDA_OK, "", __FILE__, __LINE__)
// The message must contain `words`.
#define FAILS(call, status, words) expect_at((call), (status), (words), __FILE__, __LINE__)

// Word i of the frame with a seed is `seed + i`, so a stale or torn frame cannot pass.
void make_frame(uint32_t words[WORDS], uint32_t seed);
bool is_frame(const uint32_t words[WORDS], uint32_t seed);
void write_buffer(GLuint buffer, uint32_t seed);
void write_texture(GLuint texture, uint32_t seed);
bool buffer_holds(GLuint buffer, uint32_t seed);
bool texture_holds(GLuint texture, uint32_t seed);

// GL objects of the test's own, which it deletes.
GLuint make_gl_buffer(void);
GLuint make_gl_texture(GLenum format);

// Each of these fails the test where the call that it stands for fails.
glcuda_object* make_buffer(void);
GLuint name_of(const glcuda_object* object);
glcuda_mapping* map_one(const glcuda_object* object, glcuda_access access);
const glcuda_view* view_of(const glcuda_mapping* mapping, size_t index);
void* pointer_of(const glcuda_view* view);

// A worker thread calls this before the functions below.
void use_cuda_context(void);
// These only queue work, as a program's launches do.
void launch_add(glcuda_stream stream, void* words, uint32_t value);
void launch_fill(void* words, uint32_t seed);
// Swaps the texels of a surface of PICTURE with the words at `rig.device`.
void launch_exchange(unsigned long long surface);
// Puts four floats at `rig.device`. A level of -1 means `tex2D`.
void launch_sample(unsigned long long texture, float x, float y, float level);
// These wait for `rig.stream`.
void upload(void* device, const void* host, size_t bytes);
void download(void* host, const void* device, size_t bytes);

#ifdef __cplusplus
}
#endif

#endif  // TESTS_RIG_H
