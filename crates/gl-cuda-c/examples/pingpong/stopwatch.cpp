#include "stopwatch.hpp"

#include <algorithm>
#include <cmath>

namespace {

// A multiple of every depth, since frames in flight arrive in bursts.
constexpr uint32_t group = 12;
constexpr size_t groups_ahead = 2;
constexpr size_t warm_up_groups = 3;
constexpr size_t least_samples = 8;
constexpr std::chrono::milliseconds least_time{700};
// The first of the stamped frames only fill the pipeline again.
constexpr uint32_t stamped_frames = 5 * group;
constexpr uint32_t warm_up_stamps = 2 * group;

double microseconds_per_frame(std::chrono::duration<double, std::micro> time_of_group) {
    return time_of_group.count() / group;
}

double percentile(std::vector<double> samples, size_t warm_up, double share) {
    samples.erase(samples.begin(), samples.begin() + static_cast<std::ptrdiff_t>(warm_up));
    std::sort(samples.begin(), samples.end());
    return samples.at(std::lround(static_cast<double>(samples.size() - 1) * share));
}

void wait_and_delete(GLsync fence) {
    while (gl.ClientWaitSync(fence, GL_SYNC_FLUSH_COMMANDS_BIT, INT32_MAX) == GL_TIMEOUT_EXPIRED) {
    }
    gl.DeleteSync(fence);
}

}  // namespace

bool Stopwatch::next_frame() {
    if (frames_ == 0) {
        start_ = group_start_ = last_sample_ = Clock::now();
    } else if (frames_ == total_frames_) {
        return false;
    } else if (total_frames_ == 0 && frames_ % group == 0) {
        end_group();
    }
    ++frames_;
    return true;
}

void Stopwatch::end_group() {
    host_samples_.push_back(microseconds_per_frame(Clock::now() - group_start_));
    fences_.push_back(gl.FenceSync(GL_SYNC_GPU_COMMANDS_COMPLETE, 0));
    if (fences_.size() > groups_ahead) {
        wait_and_delete(fences_.front());
        fences_.pop_front();
        const Clock::time_point now = Clock::now();
        samples_.push_back(microseconds_per_frame(now - last_sample_));
        last_sample_ = now;
    }
    group_start_ = Clock::now();
    if (samples_.size() >= warm_up_groups + least_samples && group_start_ - start_ >= least_time) {
        begin_ages();
    }
}

void Stopwatch::begin_ages() {
    std::for_each(fences_.begin(), fences_.end(), wait_and_delete);
    fences_.clear();
    scene_.start_stamping();
    total_frames_ = frames_ + stamped_frames;
}

Timing Stopwatch::result() const {
    return {percentile(samples_, warm_up_groups, 0.5), percentile(samples_, warm_up_groups, 0.99),
            percentile(host_samples_, warm_up_groups, 0.5),
            percentile(scene_.ages(), warm_up_stamps, 0.5), scene_.has_shown(frames_)};
}
