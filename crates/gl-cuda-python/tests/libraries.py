"""Each array library behind the same three calls: `array`, `adopt` and `numpy`."""

import ctypes
import functools
from pathlib import Path

import numpy as np
import pytest
from support import gpu_module


@functools.cache
def _driver():
    cuda = ctypes.CDLL("libcuda.so.1")
    context = ctypes.c_void_p()
    assert cuda.cuInit(0) == 0
    assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    return cuda, context


def cu(function, *arguments):
    """Calls the driver in the primary context of device 0. Integers are 64 bits wide."""
    cuda, context = _driver()
    arguments = [ctypes.c_uint64(it) if isinstance(it, int) else it for it in arguments]
    assert cuda.cuCtxPushCurrent_v2(context) == 0
    code = getattr(cuda, function)(*arguments)
    assert cuda.cuCtxPopCurrent_v2(ctypes.byref(ctypes.c_void_p())) == 0
    assert code == 0, function


def cu_make(function, *arguments):
    made = ctypes.c_uint64()
    cu(function, ctypes.byref(made), *arguments)
    return made.value


def new_stream():
    non_blocking = 1
    return cu_make("cuStreamCreate", non_blocking)


@functools.cache
def _sleep_kernel():
    module = cu_make("cuModuleLoadData", Path(__file__).with_name("kernels.ptx").read_bytes())
    return cu_make("cuModuleGetFunction", module, b"test_sleep")


def keep_busy(stream, seconds):
    """Queues a kernel that takes about that long."""
    microseconds = ctypes.c_uint32(round(seconds * 1e6))
    parameters = (ctypes.c_void_p * 1)(ctypes.addressof(microseconds))
    cu("cuLaunchKernel", _sleep_kernel(), 1, 1, 1, 1, 1, 1, 0, stream, parameters, None)


class DriverArray:
    """Device memory with only the CUDA array interface. On the simulator, its stream's work is held
    back until something waits for it, so a missing wait gives wrong data."""

    def __init__(self, address, shape, typestr, stream, strides=None, owner=None):
        self.address, self.shape, self.typestr, self.stream = address, shape, typestr, stream
        self.owner = owner
        self.__cuda_array_interface__ = {
            "version": 3,
            "data": (address, False),
            "shape": shape,
            "strides": strides,
            "typestr": typestr,
            "stream": stream,
        }

    @classmethod
    def of(cls, host, stream):
        address = cu_make("cuMemAlloc_v2", host.nbytes)
        array = cls(address, host.shape, host.dtype.str, stream)
        array.assign(host)
        return array

    def assign(self, host):
        """Leaves the copy queued."""
        host = np.ascontiguousarray(host, self.typestr)
        source = cu_make("cuMemAlloc_v2", host.nbytes)
        uploads = new_stream()
        cu("cuMemcpyHtoDAsync_v2", source, host.ctypes.data, host.nbytes, uploads)
        cu("cuStreamSynchronize", uploads)
        cu("cuStreamDestroy_v2", uploads)
        cu("cuMemcpyDtoDAsync_v2", self.address, source, host.nbytes, self.stream)

    def numpy(self):
        host = np.empty(self.shape, self.typestr)
        cu("cuMemcpyDtoHAsync_v2", host.ctypes.data, self.address, host.nbytes, self.stream)
        cu("cuStreamSynchronize", self.stream)
        return host


def capsule_address(capsule):
    """The data pointer of a legacy DLPack capsule, which is the first field of its tensor."""
    get = ctypes.pythonapi.PyCapsule_GetPointer
    get.restype, get.argtypes = ctypes.c_void_p, [ctypes.py_object, ctypes.c_char_p]
    return ctypes.c_uint64.from_address(get(capsule, b"dltensor")).value


def on_stream(ours, stream):
    """Takes one of our arrays to a stream through DLPack, as a library does."""
    capsule = ours.__dlpack__(stream=stream)
    typestr = np.dtype(ours.dtype).str
    return DriverArray(capsule_address(capsule), ours.shape, typestr, stream, owner=capsule)


class Library:
    is_mutable = True
    is_on_gpu = True

    def assign(self, array, host):
        array[...] = self.array(host)


class NumPy(Library):
    is_on_gpu = False

    def __init__(self, interop):
        self.array = self.adopt = self.numpy = np.array


class Driver(Library):
    def __init__(self, interop):
        stream = new_stream()
        self.array = lambda host: DriverArray.of(host, stream)
        self.adopt = lambda ours: on_stream(ours, stream)
        self.numpy = DriverArray.numpy
        self.assign = DriverArray.assign


class OldDlpackArray:
    """An array of a library that has only DLPack, from before its version 1."""

    def __init__(self, ours):
        self.ours = ours
        self.__dlpack_device__ = ours.__dlpack_device__

    def __dlpack__(self, stream=None):
        return self.ours.__dlpack__(stream=stream)


class OldDlpack(Library):
    def __init__(self, interop):
        self.interop = interop
        self.adopt = OldDlpackArray
        self.numpy = lambda array: array.ours.numpy()

    def _buffer(self, host):
        buffer = self.interop.buffer(host.shape, host.dtype)
        buffer.write(host)
        return buffer

    def array(self, host):
        return OldDlpackArray(self._buffer(host).read())

    def assign(self, array, host):
        self._buffer(host).read(array.ours)


class Torch(Library):
    def __init__(self, interop):
        torch = gpu_module("torch")
        self.array = lambda host: torch.tensor(np.ascontiguousarray(host), device="cuda")
        self.adopt = torch.from_dlpack
        self.numpy = lambda array: array.cpu().numpy()


class TorchOnHost(Library):
    is_on_gpu = False

    def __init__(self, interop):
        torch = pytest.importorskip("torch")
        self.array = self.adopt = lambda host: torch.from_numpy(np.array(host))
        self.numpy = lambda array: array.numpy()


class CuPy(Library):
    def __init__(self, interop):
        cupy = gpu_module("cupy")
        self.array, self.adopt, self.numpy = cupy.array, cupy.from_dlpack, cupy.asnumpy


class Jax(Library):
    is_mutable = False

    def __init__(self, interop):
        jnp = gpu_module("jax.numpy")
        self.array, self.adopt, self.numpy = jnp.array, jnp.from_dlpack, np.asarray


class Numba(Library):
    def __init__(self, interop):
        cuda = gpu_module("numba.cuda")
        self.array = lambda host: cuda.to_device(np.ascontiguousarray(host))
        self.adopt = cuda.as_cuda_array
        self.numpy = lambda array: array.copy_to_host()
        self.assign = lambda array, host: array.copy_to_device(np.ascontiguousarray(host))


class Warp(Library):
    def __init__(self, interop):
        warp = gpu_module("warp")

        def array(host):
            return warp.array(host, dtype=warp.dtype_from_numpy(host.dtype), device="cuda:0")

        self.array, self.adopt = array, warp.from_dlpack
        self.numpy = lambda array: array.numpy()
        self.assign = lambda array, host: array.assign(host)


class WarpOnHost(Library):
    is_on_gpu = False

    def __init__(self, interop):
        warp = pytest.importorskip("warp")

        def array(source):
            host = np.array(source)
            return warp.array(host, dtype=warp.dtype_from_numpy(host.dtype), device="cpu")

        self.array = self.adopt = array
        self.numpy = lambda array: array.numpy()
        self.assign = lambda array, host: array.assign(host)


LIBRARIES = [NumPy, Driver, OldDlpack, Torch, TorchOnHost, CuPy, Jax, Numba, Warp, WarpOnHost]
