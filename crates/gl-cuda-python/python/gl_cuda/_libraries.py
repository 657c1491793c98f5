"""What each array library's protocols leave unsaid, for the compiled part. It imports none of them.

A library with DLPack's C exchange API, such as PyTorch, is asked there and skips `export`.
"""

import ctypes
import functools
import sys
from typing import Any, NamedTuple

from gl_cuda._errors import ArgumentError

_LEGACY_STREAM = 1
_DLPACK_VERSION = (1, 1)
# DLPack's device types for CUDA's own and managed memory.
_ON_STREAMS = (2, 13)
# DLPack's stream for a consumer that orders its own work.
_NO_STREAM = -1
# The kinds of the array interface, by the buffer protocol's letters.
_KINDS = {"bhilqn": "i", "BHILQNc": "u", "efd": "f", "?": "b"}
# The first bands of Pillow's grey and RGB modes.
_PLAIN_BANDS = [("L",), ("I",), ("F",), ("R", "G", "B")]


class Interface(NamedTuple):
    """An array as the array interfaces describe it."""

    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None
    typestr: str
    is_on_host: bool
    owner: object = None


class Export(NamedTuple):
    """An array's memory, as an `Interface` or a DLPack capsule, and its library's stream."""

    memory: object
    stream: int | None = None
    stream_owner: object = None
    is_read_only: bool = False


def _libraries_of(array: object) -> set[str]:
    return {str(base.__module__).partition(".")[0] for base in type(array).__mro__}


def export(array: Any) -> Export:
    """With no stream, the array is on the host, or is ready on the legacy default stream."""
    libraries = _libraries_of(array)
    if "torch" in libraries:
        return _export_torch(array)
    if "warp" in libraries and isinstance(array, sys.modules["warp"].array):
        return _export_warp(array)
    has_dlpack = hasattr(array, "__dlpack__")
    is_jax = not libraries.isdisjoint({"jax", "jaxlib"})
    # Only DLPack makes JAX's pending work precede ours.
    interface = None if is_jax else getattr(array, "__cuda_array_interface__", None)
    # An interface from before version 3 says nothing of pending work, so DLPack is better.
    if interface and ("stream" in interface or not has_dlpack):
        memory = _describe(array, interface, is_on_host=False)
        stream, owner = _stream_of(array, libraries, interface)
        return Export(memory, stream, owner, is_read_only=bool(interface["data"][1]))
    if interface := getattr(array, "__array_interface__", None):
        if "PIL" in libraries:
            _check_pillow_mode(array)
        return _export_host(array, interface)
    if has_dlpack:
        return Export(_capsule(array), is_read_only=is_jax)
    return _export_buffer(array)


def _export_torch(tensor: Any) -> Export:
    torch = sys.modules["torch"]
    capsule = torch.utils.dlpack.to_dlpack(tensor.detach())
    if not tensor.is_cuda:
        return Export(capsule)
    stream = torch.cuda.current_stream(tensor.device)
    return Export(capsule, stream.cuda_stream, stream)


def _warp_interface(array: Any) -> Any:
    return array.__cuda_array_interface__ if array.device.is_cuda else array.__array_interface__


def _export_warp(array: Any) -> Export:
    interface = _warp_interface(array)
    if interface["typestr"] == "<u2":
        # Warp's interfaces call bfloat16 that too. Its DLPack is exact, but takes 8 µs more.
        memory = array.__dlpack__(stream=_NO_STREAM)
    else:
        memory = _describe(array, interface, is_on_host=not array.device.is_cuda)
    if not array.device.is_cuda:
        return Export(memory)
    stream = array.device.stream
    return Export(memory, stream.cuda_stream or _LEGACY_STREAM, stream)


def _stream_of(
    array: Any, libraries: set[str], interface: dict[str, Any]
) -> tuple[int | None, object]:
    if "cupy" in libraries:
        stream = sys.modules["cupy"].cuda.get_current_stream(array.device.id)
        return stream.ptr, stream
    return interface.get("stream"), array


def _describe(array: object, interface: dict[str, Any], *, is_on_host: bool) -> Interface:
    if interface.get("mask") is not None:
        raise ArgumentError("the array has a mask, which a picture cannot; fill it in first")
    typestr = interface["typestr"]
    if "V" in typestr:
        # This is how the interfaces write a type that they lack, such as bfloat16.
        typestr = str(getattr(array, "dtype", typestr))
    shape, strides = interface["shape"], interface.get("strides")
    return Interface(interface["data"][0] or 0, shape, strides, typestr, is_on_host, interface)


def _check_pillow_mode(image: Any) -> None:
    """The interface gives a palette's indices, or CMYK, as if they were grey or RGBA."""
    if image.getbands()[:3] not in _PLAIN_BANDS:
        raise ArgumentError(
            f'the image has the mode "{image.mode}", which is not grey, RGB or RGBA; pass '
            'image.convert("RGBA") for its colours, or numpy.asarray(image) for its stored numbers'
        )


def _export_host(array: object, interface: dict[str, Any]) -> Export:
    data = interface.get("data")
    if isinstance(data, tuple):
        return Export(_describe(array, interface, is_on_host=True), is_read_only=bool(data[1]))
    # Pillow gives the bytes themselves, which are a copy.
    copy = _copy_of(memoryview(array if data is None else data))  # type: ignore[arg-type]
    address = ctypes.addressof(copy) + interface.get("offset", 0)
    memory = _describe(array, {**interface, "data": (address, True)}, is_on_host=True)
    return Export(memory._replace(owner=copy), is_read_only=True)


def _copy_of(view: memoryview) -> ctypes.Array[ctypes.c_char]:
    return (ctypes.c_char * view.nbytes).from_buffer_copy(view.tobytes())


def _export_buffer(array: Any) -> Export:
    try:
        view = memoryview(array)
    except TypeError:
        raise TypeError(
            f"this {type(array).__name__} is not an array: it has neither __dlpack__, "
            "__cuda_array_interface__, __array_interface__ nor the buffer protocol"
        ) from None
    letter = view.format.lstrip("@=<")
    kinds = [kind for letters, kind in _KINDS.items() if len(letter) == 1 and letter in letters]
    typestr = f"<{kinds[0]}{view.itemsize}" if kinds else view.format
    is_copy = view.readonly or not view.c_contiguous
    memory = _copy_of(view) if is_copy else (ctypes.c_char * view.nbytes).from_buffer(view)
    interface = Interface(ctypes.addressof(memory), view.shape or (), None, typestr, True, memory)
    return Export(interface, is_read_only=is_copy)


def _capsule(array: Any) -> object:
    stream = _LEGACY_STREAM if array.__dlpack_device__()[0] in _ON_STREAMS else None
    try:
        return array.__dlpack__(stream=stream, max_version=_DLPACK_VERSION)
    except TypeError:
        # A producer from before DLPack 1.0 takes no version.
        return array.__dlpack__(stream=stream)


def converted(array: Any, dtype: str) -> object:
    """A contiguous copy of this dtype, made by the array's own library."""
    libraries = _libraries_of(array)
    if "torch" in libraries:
        return array.detach().to(getattr(sys.modules["torch"], dtype)).contiguous()
    if not libraries.isdisjoint({"numpy", "cupy"}):
        return array.astype(dtype, order="C")
    if "warp" in libraries:
        return _converted_by_warp(array, dtype)
    if hasattr(array, "astype"):
        return array.astype(dtype)
    raise ArgumentError(f"this {type(array).__name__} must be contiguous, and hold {dtype}")


def _converted_by_warp(array: Any, dtype: str) -> object:
    warp = sys.modules["warp"]
    # The interface's shape has an axis for the components of a vector.
    shape = _warp_interface(array)["shape"]
    copy = warp.empty(shape, dtype=getattr(warp, dtype), device=array.device)
    # `array_cast` may keep only its source's address, so a temporary would be freed too early.
    source = array.contiguous()
    warp.utils.array_cast(source, copy)
    return copy


def current_stream(device: int) -> tuple[int, object]:
    """PyTorch's or CuPy's current stream, if either is not the default, and the object for it."""
    torch = sys.modules.get("torch")
    if torch is not None and torch.cuda.is_initialized():
        stream = torch.cuda.current_stream(device)
        if stream.cuda_stream:
            return stream.cuda_stream, stream
    if (cupy := sys.modules.get("cupy")) is not None:
        stream = cupy.cuda.get_current_stream(device)
        return stream.ptr, stream
    return _LEGACY_STREAM, None


@functools.cache
def _torch_stream(device: int, handle: int) -> object:
    """The object for PyTorch's current stream, which has this handle.

    Asking for it costs a good part of a frame, and PyTorch's streams never end.
    """
    return sys.modules["torch"].cuda.current_stream(device)


def record_use(array: Any, device: int, stream: int) -> None:
    """Keeps PyTorch from reusing a tensor's memory on another stream before ours has passed it."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(array, torch.Tensor):
        array.record_stream(_torch_stream(device, stream))
