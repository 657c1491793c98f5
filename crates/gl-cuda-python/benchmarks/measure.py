"""The stopwatch. Its method is the Rust benchmark's, but for the host's time."""

import statistics
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import torch
from opengl import Gl

# A multiple of every depth, since frames in flight arrive in bursts.
_GROUP = 12
_WARM_UP_GROUPS, _LEAST_GROUPS = 3, 8
_SECONDS = 0.5
# Too few frames for any queue to fill, so that no call waits for the GPU unless it always does.
_BURST, _MOST_BURSTS = 3, 30


@dataclass
class Timing:
    """Microseconds for each frame."""

    median_us: float
    p99_us: float
    host_us: float
    verified: bool = False

    @classmethod
    def of(cls, seconds: list[float], host_seconds: list[float]) -> "Timing":
        p99 = sorted(seconds)[round((len(seconds) - 1) * 0.99)]
        host = statistics.median(host_seconds)
        return cls(statistics.median(seconds) * 1e6, p99 * 1e6, host * 1e6)


def frames(gl: Gl, frame: Callable[[int], float]) -> tuple[Timing, int]:
    """Runs `frame(n)` for n from 0 on, and returns the timing and the number of frames.

    A sample is the time from one group of frames to the next on the GPU, by GL's fences. The host
    stays two groups ahead, so the pipeline never drains. `frame` returns the seconds that it spent
    on anything but GL's drawing and checking.
    """

    def finish() -> None:
        gl.context.finish()
        torch.cuda.synchronize()

    # The first frame may compile.
    frame(0)
    finish()
    count = 1
    fences: deque[int] = deque()
    samples: list[float] = []
    start = last = time.perf_counter()
    while len(samples) < _WARM_UP_GROUPS + _LEAST_GROUPS or last - start < _SECONDS:
        for number in range(count, count + _GROUP):
            frame(number)
        count += _GROUP
        fences.append(gl.fence())
        if len(fences) > 2:
            gl.wait(fences.popleft())
            now = time.perf_counter()
            samples.append((now - last) / _GROUP)
            last = now
    for fence in fences:
        gl.wait(fence)

    host: list[float] = []
    while len(host) < _BURST * _MOST_BURSTS and sum(host) < _SECONDS / 4:
        finish()
        host += [frame(number) for number in range(count, count + _BURST)]
        count += _BURST
    finish()
    return Timing.of(samples[_WARM_UP_GROUPS:], host), count
