"""Presenters and captures."""

from concurrent.futures import ThreadPoolExecutor

import gl_cuda
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import FRAMES, HEIGHT, SIZE, WIDTH, eventually, picture, seen_by_gl, written_by_gl


@pytest.fixture
def worker():
    with ThreadPoolExecutor(1) as worker:
        yield worker


def test_presenter_keeps_its_frame_and_follows_the_size(gl, each_interop):
    presenter = each_interop.presenter(SIZE)
    assert presenter.texture() is None
    assert presenter.next_texture(timeout=0.01) is None
    for number, (width, height) in enumerate([SIZE, (20, 9), (20, 9), (5, 30)]):
        image = picture(number, (height, width, 4))
        presenter.push(image.transpose(2, 0, 1))
        for _ in range(2):
            frame = presenter.texture()
            assert (frame.sequence, frame.size) == (number, (width, height))
            assert_array_equal(seen_by_gl(gl, frame), image)


def test_worker_pushes_every_frame(gl, each_interop, worker):
    with each_interop.presenter(SIZE, depth=3) as presenter:
        pushed = worker.map(lambda frame: presenter.push(picture(frame)), range(20))
        for frame in range(20):
            assert_array_equal(seen_by_gl(gl, presenter.next_texture()), picture(frame))
        assert list(pushed) == list(range(20))


def test_latest_ends_on_the_newest_frame(gl, each_interop):
    presenter = each_interop.presenter(SIZE, depth=4, delivery="latest")
    for frame in range(20):
        presenter.push(picture(frame))
    eventually(lambda: (frame := presenter.texture()) and frame.sequence == 19)
    assert_array_equal(seen_by_gl(gl, presenter.texture()), picture(19))
    assert presenter.dropped > 0


def test_waiting_for_ones_own_thread_is_an_error(interop):
    presenter = interop.presenter(SIZE, depth=2)
    presenter.push(picture(0))
    presenter.texture()
    assert [presenter.push(picture(0), timeout=0) for _ in range(3)] == [1, 2, None]
    assert presenter.in_flight == 2
    with pytest.raises(gl_cuda.StateError, match="never end"):
        presenter.push(picture(0))
    assert [presenter.next_texture().sequence for _ in range(2)] == [1, 2]
    with pytest.raises(gl_cuda.StateError, match="never end"):
        presenter.next_texture()

    capture, texture = interop.capture(SIZE), interop.texture(SIZE)
    assert capture.read(timeout=0) is None
    with pytest.raises(gl_cuda.StateError, match="never end"):
        capture.read()
    assert [capture.grab(texture, timeout=0) for _ in range(2)] == [True, False]
    with pytest.raises(gl_cuda.StateError, match="never end"):
        capture.grab(texture)


def test_closing_ends_another_threads_wait(interop, worker):
    capture = interop.capture(SIZE)
    waiting = worker.submit(capture.read)
    eventually(waiting.running)
    capture.close()
    assert isinstance(waiting.exception(), gl_cuda.ClosedError)


def test_tiles_become_a_batch_with_depths(gl, each_interop):
    atlas = (3 * WIDTH, 2 * HEIGHT)
    framebuffer = gl.framebuffer(gl.renderbuffer(atlas), gl.depth_renderbuffer(atlas))
    capture = each_interop.capture(SIZE, cameras=6, depth_buffer=True, depth=4)
    for frame in FRAMES:
        for camera in range(6):
            tile = (camera % 3 * WIDTH, camera // 3 * HEIGHT, *SIZE)
            framebuffer.clear(camera / 255, frame / 255, 0, 1, depth=camera / 8, viewport=tile)
        capture.grab(framebuffer)
    for number in FRAMES:
        with capture.receive() as frame:
            assert (frame.sequence, frame.size) == (number, SIZE)
            colors = frame.read(layout="chw", channels=3).numpy()
            distances = frame.read_depth(planes=(1, 9)).numpy()
        assert (colors.shape, distances.shape) == ((6, 3, HEIGHT, WIDTH), (6, HEIGHT, WIDTH))
        for camera in range(6):
            assert ([camera, number, 0] == colors[camera].T).all()
            assert_allclose(distances[camera], 9 / (9 - camera), rtol=1e-5)
        with pytest.raises(gl_cuda.ClosedError):
            frame.read()


def test_cameras_are_grabbed_one_by_one_for_a_worker(gl, each_interop, worker):
    theirs = gl.texture(SIZE, 4)
    capture = each_interop.capture(SIZE, cameras=2, depth=2)
    read = worker.map(lambda _: capture.read(flip=False).numpy(), range(8))
    for frame in range(8):
        for camera in (1, 0):
            theirs.write(picture(2 * frame + camera).tobytes())
            capture.grab(theirs, camera=camera)
    assert_array_equal(np.concatenate(list(read)), [picture(it) for it in range(16)])


def test_frames_are_rendered_in_place_and_resized(gl, each_interop):
    capture = each_interop.capture(SIZE, depth=2)
    for frame, (width, height) in enumerate([SIZE, SIZE, (9, 20), (9, 20)]):
        capture.resize((width, height))
        color, depth = capture.render_targets()
        assert depth is None
        image = picture(frame, (height, width, 4))
        gl.external_texture(color, (width, height), 4, 0, "f1").write(image.tobytes())
        capture.publish()
        assert_array_equal(capture.read(flip=False), image)


def test_refused_read_keeps_its_frame(gl, each_interop):
    capture, texture = each_interop.capture(SIZE, depth=2), each_interop.texture(SIZE)
    for frame in range(2):
        written_by_gl(gl, texture, picture(frame))
        capture.grab(texture)
    with pytest.raises(gl_cuda.ArgumentError, match="13x7"):
        capture.read(np.zeros((2, 2), np.uint8))
    assert_array_equal([capture.read(), capture.read()], [picture(0), picture(1)])


def test_bad_ring_is_refused(interop):
    with pytest.raises(gl_cuda.ArgumentError, match="1 to 64"):
        interop.presenter(SIZE, depth=0)
    with pytest.raises(gl_cuda.ArgumentError, match="colours, a depth buffer, or both"):
        interop.capture(SIZE, None)
    with pytest.raises(gl_cuda.ArgumentError, match="fifo, latest"):
        interop.capture(SIZE, delivery="newest")
    with pytest.raises(gl_cuda.ArgumentError, match="give its kind"):
        interop.capture(SIZE).grab(1)
    with pytest.raises(gl_cuda.ArgumentError, match="timeout"):
        interop.capture(SIZE).read(timeout=-1)
