import os
import re
from pathlib import Path

import gl_cuda
import pytest
from support import eventually, finish, gpu_module, run_program, start, start_program

PACKAGE = Path(__file__).parent.parent
NO_GPU = {"CUDA_VISIBLE_DEVICES": "", "GL_CUDA_SIM_DEVICES": "0"}


def test_import_loads_no_array_library_and_no_driver():
    program = """
        print([name for name in ("numpy", "torch", "cupy", "jax") if name in sys.modules])
        print("libcuda" in open("/proc/self/maps").read())
    """
    assert run_program(program) == "[]\nFalse"


def test_every_public_name_has_a_docstring():
    classes = [getattr(gl_cuda, name) for name in gl_cuda.__all__]
    members = [it for cls in classes for name, it in vars(cls).items() if name[0] != "_"]
    assert len(members) > 50
    assert [it for it in classes + members if not it.__doc__] == []


def test_doctor_tries_each_transport():
    report = finish(start(["-m", "gl_cuda"]))
    working = re.findall(r"^(\w+) +works", report, re.MULTILINE)
    assert "Staged" in working
    assert re.findall(r"Round trip +(\w+): correct", report) == working


def test_doctor_fails_if_one_transport_is_wrong():
    program = """
        from gl_cuda import __main__ as doctor
        doctor._round_trip = lambda interop: interop.texture((1, 1)).transport == "staged"
        sys.exit(doctor._main())
    """
    report = finish(start_program(program), status=1)
    assert "Registered: WRONG DATA" in report
    assert "Staged: correct" in report


def test_doctor_says_what_is_missing():
    assert "it sees no GPU" in finish(start(["-m", "gl_cuda"], **NO_GPU), status=1)


def test_missing_device_is_named(gl):
    with pytest.raises(gl_cuda.ArgumentError, match="no CUDA device 99"):
        gl_cuda.Interop(device=99)


@pytest.mark.parametrize("name", ["fit_picture", "cameras", "points"])
def test_example_draws_and_ends_with_its_window(screen, name):
    gpu_module("torch")
    process = start([PACKAGE / "examples" / f"{name}.py", "--steps", "300"])
    try:
        last_words = process.stdout.readline()
        assert last_words.startswith("After 300 steps"), finish(process)
        window = screen.find(name)
        eventually(lambda: screen.pixels(window).std() > 20)
        if folder := os.environ.get("GL_CUDA_SCREENSHOTS"):
            image = pytest.importorskip("PIL.Image").fromarray(screen.pixels(window).copy())
            image.save(Path(folder) / f"{name}.png")
        print(last_words)
        screen.click_close(window)
    except BaseException:
        process.kill()
        raise
    finish(process)
