"""The exceptions. Each names its public module, which is what a traceback prints."""


class Error(Exception):
    """The base of gl_cuda's exceptions."""

    __module__ = "gl_cuda"


class UnavailableError(Error):
    """This machine lacks the driver, the GPU, the display or the transport."""

    __module__ = "gl_cuda"


class ContextError(Error):
    """The call needs its GL context to be current, on its own thread and in its own process."""

    __module__ = "gl_cuda"


class ArgumentError(Error, ValueError):
    """An array, an option or a GL object does not suit the call."""

    __module__ = "gl_cuda"


class StateError(Error):
    """The call is out of turn, as when a buffer is mapped twice or a wait could never end."""

    __module__ = "gl_cuda"


class ClosedError(StateError):
    """The object has been closed, or its `with` block has ended."""

    __module__ = "gl_cuda"


class OutOfMemoryError(Error, MemoryError):
    """The GPU or the host has no room."""

    __module__ = "gl_cuda"


class DriverError(Error):
    """CUDA or OpenGL has failed. After a kernel's fault or a reset, every call raises this."""

    __module__ = "gl_cuda"
