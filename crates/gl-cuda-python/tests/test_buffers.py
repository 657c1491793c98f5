import gc

import gl_cuda
import numpy as np
import pytest
from libraries import DriverArray, new_stream, on_stream
from numpy.testing import assert_array_equal
from support import FRAMES, floats_seen_by_gl, floats_written_by_gl, numbers

LEGACY_STREAM = 1


def test_new_buffer_is_zeroed_and_describes_itself(each_interop, transport):
    buffer = each_interop.buffer((4, 2), np.int16)
    assert (buffer.shape, buffer.dtype, buffer.transport) == ((4, 2), "int16", transport)
    assert_array_equal(buffer.read().numpy(), np.zeros((4, 2), np.int16), strict=True)


def test_host_array_of_any_strides_and_width_is_written(gl, interop):
    buffer = interop.buffer((5, 3))
    buffer.write(numbers(0, (3, 10)).T[::-2])
    assert_array_equal(floats_seen_by_gl(gl, buffer), numbers(0, (3, 10)).T[::-2])
    buffer.write(numbers(1).astype(np.float64))
    assert_array_equal(floats_seen_by_gl(gl, buffer), numbers(1))


def test_moderngl_reads_a_mappable_buffer_itself(gl, each_interop):
    buffer = each_interop.buffer((5, 3), gl_mappable=True)
    for frame in FRAMES:
        buffer.write(numbers(frame))
        assert gl.external_buffer(buffer.name, 60).read() == numbers(frame).tobytes()


def test_adopted_buffer_follows_its_size(gl, each_interop):
    theirs = gl.buffer(reserve=12, dynamic=True)
    buffer = each_interop.adopt_buffer(theirs, (-1, 3), "float32")
    for rows in (2, 50, 7):
        theirs.orphan(12 * rows)
        theirs.write(numbers(0, (rows, 3)).tobytes())
        with each_interop.map(buffer) as view:
            assert_array_equal(view, numbers(0, (rows, 3)))
            on_stream(view, LEGACY_STREAM).assign(numbers(1, (rows, 3)))
        assert buffer.shape == (rows, 3)
        assert theirs.read() == numbers(1, (rows, 3)).tobytes()


def test_bytes_past_the_shape_are_left_alone(gl, each_interop):
    theirs = gl.buffer(b"12345678")
    buffer = each_interop.adopt_buffer(theirs, 4, "uint8")
    buffer.write(b"abcd")
    assert theirs.read() == b"abcd5678"
    with each_interop.map(buffer, access="write") as view:
        on_stream(view, LEGACY_STREAM).assign(np.frombuffer(b"ABCD", np.uint8))
    assert theirs.read() == b"ABCD5678"


def test_several_buffers_are_mapped_together(gl, each_interop):
    source, destination = each_interop.buffer((5, 3)), each_interop.buffer((5, 3))
    mapping = each_interop.map(source, destination)
    for frame in FRAMES:
        floats_written_by_gl(gl, source, numbers(frame))
        with mapping as (source_view, destination_view):
            on_stream(destination_view, LEGACY_STREAM).assign(source_view.numpy())
        assert_array_equal(floats_seen_by_gl(gl, destination), numbers(frame))


def test_exception_in_the_block_hands_the_buffer_back(gl, each_interop):
    buffer = each_interop.buffer((5, 3))
    with pytest.raises(ZeroDivisionError), each_interop.map(buffer) as view:
        on_stream(view, LEGACY_STREAM).assign(numbers(1))
        raise ZeroDivisionError
    assert_array_equal(floats_seen_by_gl(gl, buffer), numbers(1))


def test_tensor_that_is_kept_past_its_block_stays_valid(gl, transport):
    with gl_cuda.Interop(transport=transport) as interop:
        buffer = interop.buffer((5, 3))
        buffer.write(numbers(0))
        with interop.map(buffer) as view:
            kept = on_stream(view, new_stream())
        with pytest.raises(gl_cuda.ClosedError, match="mapping has ended"):
            view.__dlpack__()
    del interop, buffer, view
    gc.collect()
    assert_array_equal(kept.numpy(), numbers(0))
    kept.assign(numbers(1))
    assert_array_equal(kept.numpy(), numbers(1))


def test_closing_inside_the_block_is_safe(gl, transport):
    interop = gl_cuda.Interop(transport=transport)
    buffer = interop.buffer((5, 3))
    with interop.map(buffer) as view:
        kept = on_stream(view, LEGACY_STREAM)
        buffer.close()
        kept.assign(numbers(0))
        interop.close()
        with pytest.raises(gl_cuda.ClosedError):
            view.numpy()
    assert_array_equal(kept.numpy(), numbers(0))


def test_mapped_buffer_is_not_lent_twice(interop):
    buffer = interop.buffer(4)
    with pytest.raises(gl_cuda.StateError, match="with CUDA"), interop.map(buffer, buffer):
        pass
    with interop.map(buffer), pytest.raises(gl_cuda.StateError, match="with CUDA"):
        buffer.read()


def test_refused_write_names_the_cause_and_loses_nothing(gl, each_interop):
    buffer = each_interop.buffer((5, 3))
    floats_written_by_gl(gl, buffer, numbers(0))
    device = DriverArray.of(numbers(1), new_stream())
    strided = DriverArray(device.address, (5, 3), "<f4", device.stream, strides=(4, 20))
    for array, message in [
        (numbers(1, (3, 5)), r"\[3, 5\] of float32, and the buffer is \[5, 3\]"),
        (np.ones((5, 3), np.int32), "holds int32"),
        (strided, "contiguous"),
    ]:
        with pytest.raises(gl_cuda.ArgumentError, match=message):
            buffer.write(array)
        assert_array_equal(floats_seen_by_gl(gl, buffer), numbers(0))


def test_bad_buffer_is_refused(gl, interop):
    with pytest.raises(gl_cuda.ArgumentError, match="only an adopted"):
        interop.buffer((-1, 3))
    with pytest.raises(gl_cuda.ArgumentError, match="no memory can hold"):
        interop.buffer((2**40, 2**40))
    with pytest.raises(gl_cuda.ArgumentError, match="has 16 bytes, and that is no whole"):
        interop.adopt_buffer(gl.buffer(reserve=16), (-1, 3))
    with pytest.raises(gl_cuda.ArgumentError, match="needs 20"):
        interop.adopt_buffer(gl.buffer(reserve=16), 5)
    with pytest.raises(gl_cuda.ArgumentError, match="the buffer is"):
        interop.buffer(4).read(np.zeros(5, np.float32))
    with pytest.raises(TypeError, match="only a Buffer"):
        interop.map(interop.texture((4, 4)))


def test_both_kinds_of_capsule_are_served(interop):
    array = interop.buffer(4).read()
    assert array.__dlpack_device__() == (2, interop.device)
    assert '"dltensor"' in repr(array.__dlpack__())
    assert '"dltensor_versioned"' in repr(array.__dlpack__(stream=-1, max_version=(1, 0)))
    with pytest.raises(ValueError, match="stream 0"):
        array.__dlpack__(stream=0)
    with pytest.raises(BufferError):
        array.__dlpack__(dl_device=(1, 0))
