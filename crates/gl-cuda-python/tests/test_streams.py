"""Order with no synchronisation by the user, behind work that takes long."""

import gc

import gl_cuda
import numpy as np
import pytest
from libraries import DriverArray, cu, new_stream, on_stream
from numpy.testing import assert_array_equal
from support import (
    FRAMES,
    SIZE,
    floats_seen_by_gl,
    gpu_module,
    numbers,
    picture,
    seen_by_gl,
    written_by_gl,
)

# About 10 ms.
CYCLES = 20_000_000


@pytest.fixture
def torch():
    return gpu_module("torch")


@pytest.fixture
def cupy():
    return gpu_module("cupy")


def test_frame_is_read_into_arrays_of_other_streams(gl, each_interop):
    texture = each_interop.texture(SIZE)
    capture = each_interop.capture(SIZE)
    outs = [DriverArray.of(picture(99), new_stream()) for _ in range(2)]
    for number in FRAMES:
        written_by_gl(gl, texture, picture(number))
        capture.grab(texture)
        with capture.receive() as frame:
            for out in outs:
                out.assign(picture(99))
                frame.read(out)
        assert_array_equal([out.numpy() for out in outs], [picture(number)] * 2)


def test_stream_may_be_destroyed_inside_a_mapping(gl, each_interop):
    buffer = each_interop.buffer((5, 3))
    for frame in FRAMES:
        with each_interop.map(buffer) as view:
            stream = new_stream()
            on_stream(view, stream).assign(numbers(frame))
            cu("cuStreamDestroy_v2", stream)
        assert_array_equal(floats_seen_by_gl(gl, buffer), numbers(frame))


def test_memory_is_not_reused_under_another_streams_work(gl, interop):
    texture = interop.texture(SIZE)
    stream = new_stream()
    copies = [DriverArray.of(picture(99), stream) for _ in range(12)]
    addresses = set()
    for frame, copy in enumerate(copies):
        written_by_gl(gl, texture, picture(frame))
        lent = on_stream(texture.read(), stream)
        addresses.add(lent.address)
        cu("cuMemcpyDtoDAsync_v2", copy.address, lent.address, picture(0).nbytes, stream)
        del lent
    assert_array_equal([it.numpy() for it in copies], [picture(it) for it in range(12)])
    assert len(addresses) < len(copies), "a loop must come to reuse its memory"


def test_torch_side_stream_needs_no_synchronisation(gl, each_interop, torch):
    texture = each_interop.texture(SIZE)
    sources = [torch.tensor(picture(frame), device="cuda") for frame in FRAMES]
    image = torch.zeros_like(sources[0])
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        results = []
        for source in sources:
            torch.cuda._sleep(CYCLES)
            image.copy_(source)
            texture.write(image)
            image.zero_()
            torch.cuda._sleep(CYCLES)
            results.append(torch.from_dlpack(texture.read()).clone())
        assert_array_equal(torch.stack(results).cpu(), [picture(it) for it in FRAMES])
    assert_array_equal(seen_by_gl(gl, texture), picture(FRAMES[-1]))


def test_torch_tensor_of_another_stream_may_be_freed_at_once(gl, each_interop, torch):
    texture = each_interop.texture(SIZE)
    side = torch.cuda.Stream()
    for frame in FRAMES:
        image = torch.tensor(picture(frame), device="cuda")
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            torch.cuda._sleep(CYCLES)
            texture.write(image)
        del image
        torch.zeros(picture(0).shape, dtype=torch.uint8, device="cuda")
        assert_array_equal(seen_by_gl(gl, texture), picture(frame))


@pytest.mark.parametrize("is_mapped_on_side", [False, True])
def test_torch_moves_points_on_a_side_stream(gl, each_interop, torch, is_mapped_on_side):
    points = each_interop.buffer((1000, 3), torch.float32)
    side = torch.cuda.Stream()
    for frame in FRAMES:
        outer = torch.cuda.stream(side if is_mapped_on_side else None)
        with outer, each_interop.map(points) as view, torch.cuda.stream(side):
            torch.cuda._sleep(CYCLES)
            torch.from_dlpack(view).add_(1)
        assert_array_equal(floats_seen_by_gl(gl, points), frame + 1)


def test_torch_views_gradients_and_dtypes_just_work(gl, interop, torch):
    texture = interop.texture(SIZE)
    large = torch.tensor(picture(1, (4, 30, 20)), device="cuda")
    expected = picture(1, (4, 30, 20)).transpose(2, 1, 0)[3:10, 1:27:2]
    for dtype in (torch.float64, torch.float32, torch.float16):
        leaf = (large / 255).to(dtype).requires_grad_()
        texture.write(leaf.permute(2, 1, 0)[3:10, 1:27:2])
        assert_array_equal(seen_by_gl(gl, texture), expected)
    texture.write(torch.ones(1, device="cuda", dtype=torch.bfloat16).expand(3, 7, 13))
    assert_array_equal(seen_by_gl(gl, texture), 255)
    assert torch.from_dlpack(texture.read(dtype=torch.bfloat16)).eq(1).all()
    buffer = interop.buffer((5, 3))
    buffer.write(torch.tensor(numbers(0).T.copy(), device="cuda", requires_grad=True).T)
    assert_array_equal(floats_seen_by_gl(gl, buffer), numbers(0))


def test_torch_without_the_exchange_api_is_served_too(gl, interop, torch):
    class Older(torch.Tensor):
        pass

    class Missing:
        def __get__(self, instance, owner):
            raise AttributeError

    Older.__dlpack_c_exchange_api__ = Missing()
    texture = interop.texture(SIZE)
    source = torch.tensor(picture(1) / 255, device="cuda", dtype=torch.float32, requires_grad=True)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(CYCLES)
        texture.write(source.clone().as_subclass(Older))
    assert_array_equal(seen_by_gl(gl, texture), picture(1))


def test_torch_graph_capture_is_refused(interop, torch):
    texture = interop.texture(SIZE)
    image = torch.zeros(7, 13, device="cuda")
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        image.add_(1)
        with pytest.raises(gl_cuda.StateError, match="capturing"):
            texture.write(image)


def test_cupy_stream_needs_no_synchronisation_and_may_be_collected(gl, each_interop, cupy):
    spin = f"long long start = clock64(); while (clock64() - start < {CYCLES}) {{}}"
    sleep = cupy.RawKernel('extern "C" __global__ void spin() { ' + spin + " }", "spin")
    texture = each_interop.texture(SIZE)
    for frame in FRAMES:
        source = cupy.array(picture(frame))
        image = cupy.zeros_like(source)
        cupy.cuda.runtime.deviceSynchronize()
        with cupy.cuda.Stream(non_blocking=True):
            sleep((1,), (1,), ())
            cupy.copyto(image, source)
            texture.write(image[::-1, ::-1])
            read = texture.read()
        gc.collect(0)
        assert_array_equal(read.numpy(), picture(frame)[::-1, ::-1])


def test_jax_result_is_waited_for_and_may_be_donated(gl, interop):
    jax = gpu_module("jax")

    def slow_identity(image):
        return jax.lax.fori_loop(0, 512, lambda _, it: it + np.uint8(1), image)

    step = jax.jit(slow_identity, donate_argnums=0)
    texture = interop.texture(SIZE)
    image = jax.numpy.array(picture(1))
    for _ in FRAMES:
        image = step(image)
        texture.write(image)
        image = step(image)
        assert_array_equal(seen_by_gl(gl, texture), picture(1))
