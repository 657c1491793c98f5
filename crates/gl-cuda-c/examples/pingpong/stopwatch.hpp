// Times a loop by the method of docs/benchmarks.md.

#ifndef PINGPONG_STOPWATCH_HPP
#define PINGPONG_STOPWATCH_HPP

#include <chrono>
#include <cstdint>
#include <deque>
#include <vector>

#include "scene.hpp"

// Microseconds for each frame.
struct Timing {
    double median;
    double p99;
    // The time that the loop's body takes on the host.
    double host;
    // From the start of a frame's first work on the GPU to the end of its last.
    double age;
    bool verified;
};

// A sample is the time from one group of frames to the next on the GPU, by GL's fences. The host
// stays two groups ahead, so the pipeline never drains. Some more frames then give the age.
class Stopwatch {
public:
    explicit Stopwatch(Scene& scene) : scene_(scene) {}

    // Call it before each frame. It returns false when there have been enough.
    bool next_frame();

    // Call it once every frame has been shown.
    Timing result() const;

private:
    using Clock = std::chrono::steady_clock;

    void end_group();
    void begin_ages();

    Scene& scene_;
    uint32_t frames_ = 0;
    // It is 0 until the samples are complete.
    uint32_t total_frames_ = 0;
    Clock::time_point start_;
    Clock::time_point group_start_;
    Clock::time_point last_sample_;
    std::deque<GLsync> fences_;
    std::vector<double> samples_;
    std::vector<double> host_samples_;
};

#endif  // PINGPONG_STOPWATCH_HPP
