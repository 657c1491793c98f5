"""Pictures to check results by, GL's view of our objects, and other processes."""

import ctypes
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import numpy as np
import pytest

ON_SIMULATOR = "GL_CUDA_SIMULATOR" in os.environ
SIZE = WIDTH, HEIGHT = 13, 7
FRAMES = range(4)

needs_gpu = pytest.mark.skipif(ON_SIMULATOR, reason="it needs a GPU")
needs_simulator = pytest.mark.skipif(not ON_SIMULATOR, reason="it needs the simulator")


def gpu_module(name):
    if ON_SIMULATOR:
        pytest.skip(f"{name} needs a GPU")
    return pytest.importorskip(name)


def join_share_group():
    """The simulator cannot ask GL which contexts share their objects, so each tells it."""
    if ON_SIMULATOR:
        ctypes.CDLL("libcuda.so.1").glCudaSimControl(b"join-share-group", ctypes.c_int64())


def picture(seed, shape=(HEIGHT, WIDTH, 4)):
    return np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)


def numbers(seed, shape=(5, 3)):
    return np.random.default_rng(seed).random(shape, dtype=np.float32)


def seen_by_gl(gl, texture):
    """The texels of anything with a name and a size, upright, as GL reads them."""
    width, height = texture.size
    data = gl.external_texture(texture.name, texture.size, 4, 0, "f1").read()
    return np.frombuffer(data, np.uint8).reshape(height, width, 4)[::-1]


def written_by_gl(gl, texture, upright):
    gl.external_texture(texture.name, texture.size, 4, 0, "f1").write(upright[::-1].tobytes())


def floats_seen_by_gl(gl, buffer):
    """moderngl's `read` maps a buffer, which only a `gl_mappable` one allows."""
    size = 4 * int(np.prod(buffer.shape))
    copy = gl.buffer(reserve=size)
    gl.copy_buffer(copy, gl.external_buffer(buffer.name, size))
    return np.frombuffer(copy.read(), np.float32).reshape(buffer.shape)


def floats_written_by_gl(gl, buffer, floats):
    gl.external_buffer(buffer.name, floats.nbytes).write(floats.tobytes())


def eventually(is_so, seconds=30):
    deadline = time.monotonic() + seconds
    while not (answer := is_so()):
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.01)
    return answer


def start(arguments, **environment):
    """Starts Python. A variable that is None is unset."""
    merged = {**os.environ, "PYTHONUNBUFFERED": "1", **environment}
    merged = {name: value for name, value in merged.items() if value is not None}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    folder = Path(__file__).parent
    return subprocess.Popen(
        [sys.executable, *arguments], env=merged, cwd=folder, text=True, **pipes
    )


def finish(process, status=0):
    """Returns what it printed, which must be nothing on stderr."""
    try:
        out, errors = process.communicate(timeout=100)
    finally:
        process.kill()
    # Mesa's EGL complains of devices that it may not open.
    complaints = [line for line in errors.splitlines() if not line.startswith("libEGL warning")]
    assert (process.returncode, complaints) == (status, []), (process.returncode, errors, out)
    return out.strip()


def start_program(source, **environment):
    header = "import os, sys, threading, time\nimport gl_cuda\n"
    return start(["-c", header + textwrap.dedent(source)], **environment)


def run_program(source, **environment):
    return finish(start_program(source, **environment))
