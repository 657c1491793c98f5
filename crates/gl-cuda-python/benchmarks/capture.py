"""`python/capture/*`: what GL has drawn becomes normalised CHW halves.

Every element of the last frames is checked.
"""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import Any

import gl_cuda
import measure
import pattern
import torch
from baselines import PixelBuffer, Registered
from opengl import Gl, Size

_BASELINES = ["usual", "compiled", "cuda-core", "host"]
VARIANTS = [*_BASELINES, "read", "depth1", "depth3", "new", "rendered"]

_MEAN, _STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
# Frames go to this many tensors in turn.
_KEPT = 2
# A half's rounding, and less than a quarter of the step from one byte to the next.
_TOLERANCE = 2e-3

# Takes a tensor that it may fill, and returns the one that has the frame.
_Read = Callable[[torch.Tensor], torch.Tensor]


def _for_planes(numbers: list[float]) -> torch.Tensor:
    return torch.tensor(numbers, device="cuda")[:, None, None]


def _normalise(
    pixels: torch.Tensor, scale: torch.Tensor, bias: torch.Tensor, out: torch.Tensor
) -> torch.Tensor:
    planes = pixels.flip(0).permute(2, 0, 1)[:3]
    return out.copy_((planes * scale).add_(bias))


def _baseline(gl: Gl, variant: str, texture: Any, stack: ExitStack) -> _Read:
    width, height = texture.size
    scale, bias = 1 / (255 * _for_planes(_STD)), -_for_planes(_MEAN) / _for_planes(_STD)
    pixels = torch.empty((height, width, 4), dtype=torch.uint8, device="cuda")
    if variant == "host":
        pinned = pixels.cpu().pin_memory()

        def through_host(out: torch.Tensor) -> torch.Tensor:
            texture.read_into(pinned.numpy())
            return _normalise(pixels.copy_(pinned), scale, bias, out)

        return through_host
    if variant == "cuda-core":
        pbo = stack.enter_context(closing(PixelBuffer(gl, texture.size, "read_only")))

        def through_pbo(out: torch.Tensor) -> torch.Tensor:
            texture.read_into(pbo.buffer)
            with pbo.mapped() as mapped:
                return _normalise(mapped, scale, bias, out)

        return through_pbo
    convert = torch.compile(_normalise, dynamic=False) if variant == "compiled" else _normalise
    registered = stack.enter_context(closing(Registered(texture, pixels, is_written=False)))

    def through_map(out: torch.Tensor) -> torch.Tensor:
        registered.copy()
        return convert(pixels, scale, bias, out)

    return through_map


def _ours(
    interop: gl_cuda.Interop, variant: str, size: Size, name: int, stack: ExitStack
) -> tuple[Callable[[], int], _Read]:
    """Returns what names the texture to draw to, and what reads it."""
    if variant == "read":
        texture = stack.enter_context(closing(interop.texture(size)))
        return lambda: texture.name, lambda out: texture.read(out, mean=_MEAN, std=_STD)
    capture = stack.enter_context(interop.capture(size, depth=1 if variant == "depth1" else 3))

    def grab(out: torch.Tensor) -> torch.Tensor:
        capture.grab(name, kind="texture")
        return capture.read(out, mean=_MEAN, std=_STD)

    def grab_new(_: torch.Tensor) -> torch.Tensor:
        capture.grab(name, kind="texture")
        return torch.from_dlpack(capture.read(layout="chw", dtype="float16", mean=_MEAN, std=_STD))

    def publish(out: torch.Tensor) -> torch.Tensor:
        capture.publish()
        return capture.read(out, mean=_MEAN, std=_STD)

    if variant == "rendered":
        return lambda: capture.render_targets()[0] or 0, publish
    return lambda: name, grab_new if variant == "new" else grab


def run(interop: gl_cuda.Interop, gl: Gl, variant: str, size: Size) -> measure.Timing:
    texture = gl.texture(size)
    name = int(texture.glo)
    shape = (3, size[1], size[0])
    kept = [torch.zeros(shape, dtype=torch.float16, device="cuda") for _ in range(_KEPT)]
    with ExitStack() as stack:
        target: Callable[[], int]
        if variant in _BASELINES:
            target, read = lambda: name, _baseline(gl, variant, texture, stack)
        else:
            target, read = _ours(interop, variant, size, name, stack)

        def frame(number: int) -> float:
            start = time.perf_counter()
            drawn = target()
            seconds = time.perf_counter() - start
            gl.draw(drawn, size, number)
            start = time.perf_counter()
            kept[number % _KEPT] = read(kept[number % _KEPT])
            return seconds + time.perf_counter() - start

        timing, count = measure.frames(gl, frame)

    def is_right(number: int) -> bool:
        expected = (pattern.planes(size, number) - _for_planes(_MEAN)) / _for_planes(_STD)
        return bool((kept[number % _KEPT] - expected).abs().max() < _TOLERANCE)

    timing.verified = all(is_right(number) for number in range(count - _KEPT, count))
    return timing
