"""The same promises for the arrays of each library."""

import gl_cuda
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import (
    FRAMES,
    HEIGHT,
    SIZE,
    WIDTH,
    floats_seen_by_gl,
    floats_written_by_gl,
    numbers,
    picture,
    seen_by_gl,
    written_by_gl,
)


def test_gl_sees_each_written_array(gl, each_interop, library):
    texture = each_interop.texture(SIZE)
    for frame in FRAMES:
        texture.write(library.array(picture(frame)))
        assert_array_equal(seen_by_gl(gl, texture), picture(frame))


def test_input_may_change_as_soon_as_the_call_returns(gl, each_interop, library):
    textures = [each_interop.texture(SIZE) for _ in FRAMES]
    array = library.array(picture(0))
    for frame, texture in enumerate(textures):
        texture.write(array)
        if library.is_mutable:
            library.assign(array, picture(frame + 1))
        else:
            array.delete()
            array = library.array(picture(frame + 1))
    for frame, texture in enumerate(textures):
        assert_array_equal(seen_by_gl(gl, texture), picture(frame))


def test_library_takes_each_read_and_keeps_it(gl, each_interop, library):
    texture = each_interop.texture(SIZE)
    mean, std = np.float32([0.4, 0.5, 0.6]), np.float32([0.2, 0.25, 0.3])
    kept = []
    for frame in FRAMES:
        written_by_gl(gl, texture, picture(frame))
        kept.append(library.adopt(texture.read(layout="chw", dtype="float16", mean=mean, std=std)))
    for frame, array in enumerate(kept):
        expected = ((picture(frame)[..., :3] / 255 - mean) / std).transpose(2, 0, 1)
        assert library.numpy(array).dtype == np.float16
        assert_allclose(library.numpy(array), expected, atol=2e-3)


def test_read_fills_out_unless_it_is_immutable(gl, each_interop, library):
    texture = each_interop.texture(SIZE)
    out = library.array(np.zeros((HEIGHT, WIDTH, 3), np.uint8))
    if not library.is_mutable:
        with pytest.raises(gl_cuda.ArgumentError, match="read-only"):
            texture.read(out)
        return
    for frame in FRAMES:
        written_by_gl(gl, texture, picture(frame))
        assert texture.read(out) is out
        assert_array_equal(library.numpy(out), picture(frame)[..., :3])


def test_buffer_is_written_and_read(gl, each_interop, library):
    buffer = each_interop.buffer((5, 3), "float32")
    for frame in FRAMES:
        buffer.write(library.array(numbers(frame)))
        assert_array_equal(floats_seen_by_gl(gl, buffer), numbers(frame))
        floats_written_by_gl(gl, buffer, -numbers(frame))
        assert_array_equal(library.numpy(library.adopt(buffer.read())), -numbers(frame))


def test_mapped_view_is_changed_in_place(gl, each_interop, library):
    if not (library.is_on_gpu and library.is_mutable):
        pytest.skip("its arrays cannot change GPU memory")
    buffer = each_interop.buffer((5, 3), "float32")
    for frame in FRAMES:
        floats_written_by_gl(gl, buffer, numbers(frame))
        with each_interop.map(buffer) as view:
            array = library.adopt(view)
            assert_array_equal(library.numpy(array), numbers(frame))
            library.assign(array, -numbers(frame))
        assert_array_equal(floats_seen_by_gl(gl, buffer), -numbers(frame))


def test_frames_pass_a_presenter_and_a_capture_in_order(each_interop, library):
    presenter = each_interop.presenter(SIZE, depth=3)
    capture = each_interop.capture(SIZE, depth=3)
    for first in (0, 3):
        frames = range(first, first + 3)
        assert [presenter.push(library.array(picture(it))) for it in frames] == list(frames)
        for _ in frames:
            capture.grab(presenter.next_texture().name, kind="texture")
        arrays = [library.adopt(capture.read()) for _ in frames]
        assert_array_equal([library.numpy(it) for it in arrays], [picture(it) for it in frames])
