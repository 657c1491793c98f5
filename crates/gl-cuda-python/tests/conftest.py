import os

import gl_cuda
import moderngl
import pytest
from libraries import LIBRARIES
from support import ON_SIMULATOR

# JAX would take three quarters of the GPU's memory.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@pytest.fixture(scope="session")
def context():
    return moderngl.create_context(standalone=True, backend="egl", require=430)


@pytest.fixture
def gl(context):
    """moderngl's context, current. No test may leave an error in it."""
    context.__enter__()
    yield context
    context.__enter__()
    assert context.error == "GL_NO_ERROR"


@pytest.fixture(scope="session")
def interops():
    """One for each transport, as a program has one for its whole life."""
    made = {}
    yield made
    for interop in made.values():
        interop.close()


@pytest.fixture(params=["shared", "registered", "staged"])
def transport(request):
    if request.param == "shared" and ON_SIMULATOR:
        pytest.skip("the simulator offers Shared only to the Rust suite")
    return request.param


def _shared_interop(interops, transport):
    if transport not in interops:
        interops[transport] = gl_cuda.Interop(transport=transport)
    return interops[transport]


@pytest.fixture
def each_interop(gl, interops, transport):
    return _shared_interop(interops, transport)


@pytest.fixture
def interop(gl, interops):
    return _shared_interop(interops, None)


@pytest.fixture(params=LIBRARIES, ids=lambda library: library.__name__.lower())
def library(request, interop):
    return request.param(interop)


@pytest.fixture(scope="session")
def screen():
    """One connection for all tests, since an X server starts anew when its last client leaves."""
    if not os.environ.get("DISPLAY"):
        pytest.skip("it needs an X11 display")
    from x11 import Screen

    with Screen() as screen:
        yield screen


@pytest.fixture(autouse=True)
def no_warnings(caplog):
    yield
    records = [it for it in caplog.get_records("call") if it.name == "gl_cuda"]
    assert [it.message for it in records if it.levelname != "DEBUG"] == []
