"""`python/window`: a loop of 1 ms steps, alone, and showing each step's 1080p picture."""

import time
from collections.abc import Callable
from itertools import pairwise

import gl_cuda
import torch
from measure import Timing
from PIL import ImageGrab

_WINDOW_SIZE = (960, 540)
# The window draws only every 17 steps or so, and a sample must hold its share of that.
_GROUP, _GROUPS = 100, 15
# A matrix product of this side takes a small part of a millisecond on any GPU that could matter.
_SIDE = 2048


class _Loop:
    """Each step is matrix products, and then fills the picture with a colour of its own."""

    def __init__(self) -> None:
        self.image = torch.zeros(3, 1080, 1920, device="cuda")
        self._colors = torch.randint(256, (_GROUP, 3, 1, 1), device="cuda")
        self._levels = self._colors / 255
        self._matrix = torch.randn(_SIDE, _SIDE, device="cuda", dtype=torch.float16)
        self._product = torch.empty_like(self._matrix)
        self._products = 50
        for _ in range(2):
            step_us = self.time(lambda: None, groups=2).median_us
            self._products = max(1, round(self._products * 1000 / step_us))

    def last_color(self) -> tuple[int, ...]:
        return tuple(self._colors[-1].flatten().tolist())

    def time(self, show: Callable[[], object], groups: int = _GROUPS) -> Timing:
        marks = [torch.cuda.Event(enable_timing=True) for _ in range(groups)]
        host = []
        for mark in marks:
            for levels in self._levels:
                for _ in range(self._products):
                    torch.mm(self._matrix, self._matrix, out=self._product)
                self.image.copy_(levels)
                start = time.perf_counter()
                show()
                host.append(time.perf_counter() - start)
            mark.record()
        torch.cuda.synchronize()
        return Timing.of([a.elapsed_time(b) / 1e3 / _GROUP for a, b in pairwise(marks)], host)


def _is_on_screen(color: tuple[int, ...]) -> bool:
    counts = ImageGrab.grab().convert("RGB").getcolors(2**24) or []
    return any(
        seen == color and count >= _WINDOW_SIZE[0] * _WINDOW_SIZE[1] for count, seen in counts
    )


def run() -> dict[str, Timing]:
    loop = _Loop()
    alone = loop.time(lambda: None)
    colors = (loop.image * 255).round().flatten(1).unique(dim=1)
    alone.verified = tuple(colors.flatten().tolist()) == loop.last_color()
    with gl_cuda.Window("benchmark", _WINDOW_SIZE, device=0) as window:
        shown = loop.time(lambda: window.show(loop.image))
        time.sleep(0.3)
        shown.verified = _is_on_screen(loop.last_color())
    return {"alone": alone, "window": shown}
