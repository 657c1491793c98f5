"""Warp's own element types, on the host and on the GPU."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import (
    FRAMES,
    HEIGHT,
    SIZE,
    WIDTH,
    floats_seen_by_gl,
    gpu_module,
    numbers,
    picture,
    seen_by_gl,
    written_by_gl,
)


@pytest.fixture(params=["cpu", "cuda:0"])
def warp(request):
    """The module, with that device as its default."""
    module = pytest.importorskip("warp") if request.param == "cpu" else gpu_module("warp")
    with module.ScopedDevice(request.param):
        yield module


@pytest.mark.parametrize("scalar", ["float16", "bfloat16", "float32", "float64"])
@pytest.mark.parametrize("is_vector", [False, True])
def test_every_second_column_of_floats_is_written(gl, interop, warp, scalar, is_vector):
    dtype = getattr(warp, scalar)
    if is_vector:
        dtype = warp.types.vector(4, dtype)
    texture = interop.texture(SIZE)
    for frame in FRAMES:
        wide = picture(frame, (HEIGHT, 2 * WIDTH, 4))
        texture.write(warp.array(wide / 255, dtype=dtype)[:, ::2])
        assert_array_equal(seen_by_gl(gl, texture), wide[:, ::2])


@pytest.mark.parametrize(("scalar", "white"), [("uint16", 65535), ("bool", 1)])
def test_largest_value_is_white(gl, interop, warp, scalar, white):
    texture = interop.texture(SIZE)
    for frame in FRAMES:
        mask = picture(frame) % 2
        texture.write(warp.array(mask.astype(int) * white, dtype=getattr(warp, scalar)))
        assert_array_equal(seen_by_gl(gl, texture), mask * 255)


def test_bfloat16_is_filled_with_floats(gl, interop, warp):
    texture = interop.texture(SIZE)
    out = warp.zeros((HEIGHT, WIDTH, 4), dtype=warp.bfloat16)
    floats = warp.zeros(out.shape, dtype=warp.float32)
    for frame in FRAMES:
        written_by_gl(gl, texture, picture(frame))
        texture.read(out)
        warp.utils.array_cast(out, floats)
        assert_allclose(floats.numpy(), picture(frame) / 255, rtol=2**-8)


@pytest.mark.parametrize("vector", ["vec3f", "vec3d"])
def test_every_second_point_fills_a_buffer(gl, interop, warp, vector):
    buffer = interop.buffer((5, 3), warp.float32)
    for frame in FRAMES:
        points = numbers(frame, (10, 3))
        buffer.write(warp.array(points.astype(np.float64), dtype=getattr(warp, vector))[::2])
        assert_array_equal(floats_seen_by_gl(gl, buffer), points[::2])
