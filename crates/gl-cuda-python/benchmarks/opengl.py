"""GL's share of a frame, in compute shaders: drawing it, and checking every texel of it."""

import ctypes
import struct
from typing import Any

import moderngl

Size = tuple[int, int]

TEXTURE_2D = 0x0DE1
_RGBA8, _R32UI, _READ_WRITE = 0x8058, 0x8236, 0x88BA
_COMMANDS_COMPLETE, _FLUSH = 0x9117, 1

# Runs BODY for each texel `at`, whose `index` counts along the rows.
_EACH_TEXEL = """
    #version 430
    layout(local_size_x = 32, local_size_y = 8) in;
    layout(binding = 0, r32ui) uniform uimage2D image;
    layout(binding = 0, std430) buffer Tally { uint wrong_texels, checked_frames; };
    uniform uint first;
    void main() {
        ivec2 size = imageSize(image);
        for (int row = 0; row < 4; row++) {
            uint y = gl_WorkGroupID.y * 32 + row * 8 + gl_LocalInvocationID.y;
            ivec2 at = ivec2(gl_GlobalInvocationID.x, y);
            uint index = at.x + at.y * size.x;
            if (all(lessThan(at, size))) { BODY }
        }
    }
"""
_DRAW = "imageStore(image, at, uvec4(first + index));"
_CHECK = """
    if (imageLoad(image, at).x != first + index) atomicAdd(wrong_texels, 1);
    if (index == 0) atomicAdd(checked_frames, 1);
"""


def _function(name: str, result: Any, *arguments: Any) -> Any:
    """One of the few GL functions that moderngl does not offer."""
    find = ctypes.CDLL("libEGL.so.1").eglGetProcAddress
    find.restype = ctypes.c_void_p
    return ctypes.CFUNCTYPE(result, *arguments)(find(name.encode()))


class Gl:
    """The current context. A picture's texels count up from `first`, as 32-bit words."""

    def __init__(self) -> None:
        self.context = moderngl.get_context()
        word, pointer = ctypes.c_uint, ctypes.c_void_p
        self._create = _function("glCreateTextures", None, word, word, pointer)
        self._allocate = _function("glTextureStorage2D", None, *[word] * 5)
        self._bind_image = _function("glBindImageTexture", None, *[word] * 7)
        self._fence = _function("glFenceSync", pointer, word, word)
        self._wait = _function("glClientWaitSync", word, pointer, word, ctypes.c_uint64)
        self._delete_fence = _function("glDeleteSync", None, pointer)
        self._draw = self.context.compute_shader(_EACH_TEXEL.replace("BODY", _DRAW))
        self._check = self.context.compute_shader(_EACH_TEXEL.replace("BODY", _CHECK))
        self._tally = self.context.buffer(bytes(8))

    def texture(self, size: Size) -> Any:
        """An immutable RGBA8 texture, which is the kind that CUDA maps fastest."""
        name = ctypes.c_uint()
        self._create(TEXTURE_2D, 1, ctypes.byref(name))
        self._allocate(name, 1, _RGBA8, *size)
        return self.context.external_texture(name.value, size, 4, 0, "f1")

    def _run(self, program: moderngl.ComputeShader, texture: int, size: Size, first: int) -> None:
        program["first"] = first
        self._bind_image(0, texture, 0, 0, 0, _READ_WRITE, _R32UI)
        self._tally.bind_to_storage_buffer(0)
        program.run(-(-size[0] // 32), -(-size[1] // 32))
        self.context.memory_barrier()

    def draw(self, texture: int, size: Size, first: int) -> None:
        self._run(self._draw, texture, size, first)

    def check(self, texture: int, size: Size, first: int) -> None:
        self._run(self._check, texture, size, first)

    def take_tally(self) -> tuple[int, int]:
        """The wrong texels and the checked frames since the last call."""
        wrong, checked = struct.unpack("II", self._tally.read())
        self._tally.write(bytes(8))
        return wrong, checked

    def fence(self) -> int:
        return int(self._fence(_COMMANDS_COMPLETE, 0))

    def wait(self, fence: int) -> None:
        self._wait(fence, _FLUSH, 2**63)
        self._delete_fence(fence)
