#include "scene.hpp"

#include <array>
#include <stdexcept>
#include <string>

namespace {

// The side of the square that one work group covers.
constexpr int tile = 32;

// Texel i of a frame holds `first + i`, so a stale or torn frame cannot pass for a whole one.
constexpr const char* each_texel = R"(#version 450
    layout(local_size_x = 32, local_size_y = 8) in;
    layout(binding = 0, r32ui) uniform uimage2D image;
    layout(binding = 0, std430) buffer Tally { uint wrong_texels; uint frames; };
    layout(location = 0) uniform uint first;
    void visit(ivec2 at, uint value);
    void main() {
        ivec2 size = imageSize(image);
        ivec2 corner = ivec2(gl_WorkGroupID.xy * 32 + gl_LocalInvocationID.xy);
        for (int row = 0; row < 32; row += 8) {
            ivec2 at = corner + ivec2(0, row);
            if (at.x < size.x && at.y < size.y) visit(at, first + at.y * size.x + at.x);
        }
    })";

constexpr const char* draw_texel = R"(
    void visit(ivec2 at, uint value) { imageStore(image, at, uvec4(value)); })";

constexpr const char* check_texel = R"(
    void visit(ivec2 at, uint value) {
        if (imageLoad(image, at).x != value) atomicAdd(wrong_texels, 1);
        if (at == ivec2(0)) atomicAdd(frames, 1);
    })";

GLuint compile(const char* visit) {
    const std::array sources{each_texel, visit};
    const GLuint program = gl.CreateShaderProgramv(GL_COMPUTE_SHADER, 2, sources.data());
    GLint is_linked = GL_FALSE;
    gl.GetProgramiv(program, GL_LINK_STATUS, &is_linked);
    if (is_linked == GL_FALSE) {
        std::array<char, 4096> log{};
        gl.GetProgramInfoLog(program, log.size(), nullptr, log.data());
        throw std::runtime_error(std::string("a shader does not compile: ") + log.data());
    }
    return program;
}

GLuint make_texture() {
    GLuint texture = 0;
    gl.CreateTextures(GL_TEXTURE_2D, 1, &texture);
    gl.TextureStorage2D(texture, 1, GL_RGBA8, Scene::width, Scene::height);
    return texture;
}

GLuint64 nanoseconds_of(GLuint query) {
    GLuint64 time = 0;
    gl.GetQueryObjectui64v(query, GL_QUERY_RESULT, &time);
    return time;
}

}  // namespace

Scene::Scene()
    : draw_program_(compile(draw_texel)),
      check_program_(compile(check_texel)),
      picture_(make_texture()),
      screen_(make_texture()) {
    const std::array<GLuint, 2> zeros{};
    gl.CreateBuffers(1, &tally_);
    gl.NamedBufferData(tally_, sizeof zeros, zeros.data(), GL_DYNAMIC_COPY);
}

Scene::~Scene() {
    for (const Stamps* stamps : {&begun_, &shown_}) {
        for (const auto& [frame, query] : *stamps) {
            gl.DeleteQueries(1, &query);
        }
    }
    gl.DeleteBuffers(1, &tally_);
    gl.DeleteTextures(1, &screen_);
    gl.DeleteTextures(1, &picture_);
    gl.DeleteProgram(check_program_);
    gl.DeleteProgram(draw_program_);
}

void Scene::draw(uint32_t frame) {
    stamp(begun_, frame);
    run(draw_program_, picture_, frame);
}

void Scene::show(uint32_t frame) {
    run(check_program_, screen_, frame + 1);
    stamp(shown_, frame);
}

bool Scene::has_shown(uint32_t frames) const {
    std::array<GLuint, 2> tally{};
    gl.GetNamedBufferSubData(tally_, 0, sizeof tally, tally.data());
    return tally[0] == 0 && tally[1] == frames && gl.GetError() == GL_NO_ERROR;
}

std::vector<double> Scene::ages() const {
    std::vector<double> ages;
    for (const auto& [frame, query] : begun_) {
        const GLuint64 age = nanoseconds_of(shown_.at(frame)) - nanoseconds_of(query);
        ages.push_back(static_cast<double>(age) / 1e3);
    }
    return ages;
}

void Scene::run(GLuint program, GLuint texture, uint32_t first_texel) const {
    gl.UseProgram(program);
    gl.Uniform1ui(0, first_texel);
    gl.BindImageTexture(0, texture, 0, GL_FALSE, 0, GL_READ_WRITE, GL_R32UI);
    gl.BindBufferBase(GL_SHADER_STORAGE_BUFFER, 0, tally_);
    gl.DispatchCompute((width + tile - 1) / tile, (height + tile - 1) / tile, 1);
    gl.MemoryBarrier(GL_ALL_BARRIER_BITS);
}

void Scene::stamp(Stamps& stamps, uint32_t frame) const {
    if (is_stamping_) {
        GLuint& query = stamps[frame];
        gl.CreateQueries(GL_TIMESTAMP, 1, &query);
        gl.QueryCounter(query, GL_TIMESTAMP);
    }
}
