"""Any GPU array to OpenGL and back.

`Window` shows arrays with no GL code. `Interop` joins an OpenGL context to CUDA, and makes
textures, buffers, presenters and captures. `python -m gl_cuda` checks the drivers.
"""

from gl_cuda._errors import (
    ArgumentError,
    ClosedError,
    ContextError,
    DriverError,
    Error,
    OutOfMemoryError,
    StateError,
    UnavailableError,
)
from gl_cuda._native import (
    Array,
    Buffer,
    Capture,
    CapturedFrame,
    Interop,
    Mapping,
    PresentedFrame,
    Presenter,
    Texture,
    Window,
)
from gl_cuda._native import __version__ as __version__

__all__ = [
    "ArgumentError",
    "Array",
    "Buffer",
    "Capture",
    "CapturedFrame",
    "ClosedError",
    "ContextError",
    "DriverError",
    "Error",
    "Interop",
    "Mapping",
    "OutOfMemoryError",
    "PresentedFrame",
    "Presenter",
    "StateError",
    "Texture",
    "UnavailableError",
    "Window",
]
