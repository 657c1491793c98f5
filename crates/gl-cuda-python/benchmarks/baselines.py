"""The ways without gl_cuda between a GL texture and an HWC tensor of bytes."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import torch
from cuda.bindings import driver
from opengl import TEXTURE_2D, Gl, Size


def _checked(answer: tuple[Any, ...]) -> Any:
    if answer[0] != driver.CUresult.CUDA_SUCCESS:
        raise RuntimeError(f"the driver answers {answer[0]!r}")
    return answer[-1]


class Registered:
    """Map, copy and unmap through cuda.bindings, on the default stream. It is registered once."""

    def __init__(self, texture: Any, pixels: torch.Tensor, *, is_written: bool) -> None:
        flags = driver.CUgraphicsRegisterFlags
        access = (
            flags.CU_GRAPHICS_REGISTER_FLAGS_WRITE_DISCARD
            if is_written
            else flags.CU_GRAPHICS_REGISTER_FLAGS_READ_ONLY
        )
        self._resource = _checked(driver.cuGraphicsGLRegisterImage(texture.glo, TEXTURE_2D, access))
        self._stream = driver.CUstream(0)
        self._copy = driver.CUDA_MEMCPY2D()
        self._copy.Height, width, _ = pixels.shape
        self._copy.WidthInBytes = 4 * width
        gl_side, cuda_side = ("dst", "src") if is_written else ("src", "dst")
        self._array_field = f"{gl_side}Array"
        setattr(self._copy, f"{gl_side}MemoryType", driver.CUmemorytype.CU_MEMORYTYPE_ARRAY)
        setattr(self._copy, f"{cuda_side}MemoryType", driver.CUmemorytype.CU_MEMORYTYPE_DEVICE)
        setattr(self._copy, f"{cuda_side}Device", pixels.data_ptr())
        setattr(self._copy, f"{cuda_side}Pitch", 4 * width)

    def copy(self) -> None:
        _checked(driver.cuGraphicsMapResources(1, self._resource, self._stream))
        array = _checked(driver.cuGraphicsSubResourceGetMappedArray(self._resource, 0, 0))
        setattr(self._copy, self._array_field, array)
        _checked(driver.cuMemcpy2DAsync(self._copy, self._stream))
        _checked(driver.cuGraphicsUnmapResources(1, self._resource, self._stream))

    def close(self) -> None:
        _checked(driver.cuGraphicsUnregisterResource(self._resource))


class PixelBuffer:
    """A PBO that cuda.core maps, so that PyTorch works straight on it."""

    def __init__(self, gl: Gl, size: Size, flags: str) -> None:
        from cuda.core import Device, GraphicsResource

        self._shape = (size[1], size[0], 4)
        self.buffer = gl.context.buffer(reserve=4 * size[0] * size[1], dynamic=True)
        device = Device(0)
        device.set_current()
        self._stream = device.default_stream
        self._resource = GraphicsResource.from_gl_buffer(self.buffer.glo, flags=flags)
        self._tensors: dict[int, torch.Tensor] = {}

    @contextmanager
    def mapped(self) -> Iterator[torch.Tensor]:
        with self._resource.map(stream=self._stream) as memory:
            address = int(memory.handle)
            if address not in self._tensors:
                layout = {"shape": self._shape, "typestr": "|u1", "version": 2}
                array = SimpleNamespace(
                    __cuda_array_interface__={**layout, "data": (address, False)}
                )
                self._tensors[address] = torch.as_tensor(array, device="cuda")
            yield self._tensors[address]

    def close(self) -> None:
        self._resource.close()
