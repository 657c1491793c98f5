"""`python/show/*`: CHW floats become an RGBA8 texture, of which GL checks every texel."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing

import gl_cuda
import measure
import pattern
import torch
from baselines import PixelBuffer, Registered
from opengl import Gl, Size

_BASELINES = ["usual", "compiled", "cuda-core", "host"]
VARIANTS = [*_BASELINES, "write", "depth1", "depth3"]

# More than any presenter here has textures, so that a stale frame shows.
_TENSORS = 5
_OPAQUE = 0xFF00_0000

# Takes a picture, and returns the texture that has it.
_Show = Callable[[torch.Tensor], int]


def _to_colors(image: torch.Tensor, pixels: torch.Tensor) -> None:
    """Fills the colours of `pixels`, whose alpha is there already."""
    planes = image.clamp(0, 1).mul_(255).add_(0.5).to(torch.uint8)
    pixels[..., :3] = planes.flip(1).permute(1, 2, 0)


def _ours(interop: gl_cuda.Interop, variant: str, size: Size, stack: ExitStack) -> _Show:
    if variant == "write":
        texture = stack.enter_context(closing(interop.texture(size)))

        def write(image: torch.Tensor) -> int:
            texture.write(image)
            return texture.name

        return write
    presenter = stack.enter_context(interop.presenter(size, depth=int(variant[-1])))

    def push(image: torch.Tensor) -> int:
        presenter.push(image)
        return presenter.next_texture().name

    return push


def _baseline(gl: Gl, variant: str, size: Size, stack: ExitStack) -> _Show:
    texture = gl.texture(size)
    name = int(texture.glo)
    pixels = torch.full((size[1], size[0], 4), 255, dtype=torch.uint8, device="cuda")
    if variant == "host":
        pinned = pixels.cpu().pin_memory()

        def through_host(image: torch.Tensor) -> int:
            _to_colors(image, pixels)
            texture.write(pinned.copy_(pixels).numpy())
            return name

        return through_host
    if variant == "cuda-core":
        pbo = stack.enter_context(closing(PixelBuffer(gl, size, "write_discard")))

        def through_pbo(image: torch.Tensor) -> int:
            with pbo.mapped() as mapped:
                mapped.fill_(255)
                _to_colors(image, mapped)
            texture.write(pbo.buffer)
            return name

        return through_pbo
    convert = torch.compile(_to_colors, dynamic=False) if variant == "compiled" else _to_colors
    registered = stack.enter_context(closing(Registered(texture, pixels, is_written=True)))

    def through_map(image: torch.Tensor) -> int:
        convert(image, pixels)
        registered.copy()
        return name

    return through_map


def run(interop: gl_cuda.Interop, gl: Gl, variant: str, size: Size) -> measure.Timing:
    images = [pattern.planes(size, first) for first in range(_TENSORS)]
    with ExitStack() as stack:
        if variant in _BASELINES:
            show = _baseline(gl, variant, size, stack)
        else:
            show = _ours(interop, variant, size, stack)

        def frame(number: int) -> float:
            image = images[number % _TENSORS]
            start = time.perf_counter()
            texture = show(image)
            seconds = time.perf_counter() - start
            gl.check(texture, size, _OPAQUE + number % _TENSORS)
            return seconds

        timing, count = measure.frames(gl, frame)
    timing.verified = gl.take_tally() == (0, count)
    return timing
