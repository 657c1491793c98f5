// GL's share of a frame, in compute shaders: drawing it, and checking every texel of the result.

#ifndef PINGPONG_SCENE_HPP
#define PINGPONG_SCENE_HPP

#include <cstdint>
#include <map>
#include <vector>

#include "headless_gl.h"

class Scene {
public:
    static constexpr int width = 1920;
    static constexpr int height = 1080;
    static constexpr int bytes = width * height * 4;

    Scene();
    Scene(const Scene&) = delete;
    Scene& operator=(const Scene&) = delete;
    ~Scene();

    // The RGBA8 texture that `draw` fills, and the one that `show` checks.
    GLuint picture() const { return picture_; }
    GLuint screen() const { return screen_; }

    void draw(uint32_t frame);
    void show(uint32_t frame);

    // Whether this many frames were shown, each with every texel one above what was drawn.
    bool has_shown(uint32_t frames) const;

    // From now on, notes the GPU's time when each frame is begun and when it has been shown.
    void start_stamping() { is_stamping_ = true; }
    // The microseconds between the two, in the order of the frames.
    std::vector<double> ages() const;

private:
    using Stamps = std::map<uint32_t, GLuint>;

    void run(GLuint program, GLuint texture, uint32_t first_texel) const;
    void stamp(Stamps& stamps, uint32_t frame) const;

    GLuint draw_program_;
    GLuint check_program_;
    GLuint picture_;
    GLuint screen_;
    // Two counts: of wrong texels, and of frames that were checked.
    GLuint tally_ = 0;
    bool is_stamping_ = false;
    Stamps begun_;
    Stamps shown_;
};

#endif  // PINGPONG_SCENE_HPP
