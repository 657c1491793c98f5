import gc
import os
import shutil
import subprocess
from contextlib import ExitStack

import gl_cuda
import numpy as np
import pytest
from PIL import Image
from support import (
    ON_SIMULATOR,
    eventually,
    finish,
    needs_gpu,
    needs_simulator,
    picture,
    run_program,
    start_program,
)


def shows(screen, title, image, scale, size):
    """Whether the window has this size, and the picture in its middle on black."""
    width, height = size
    enlarged = image.repeat(scale, 0).repeat(scale, 1)
    top, left = (height - enlarged.shape[0]) // 2, (width - enlarged.shape[1]) // 2
    expected = np.pad(enlarged, [(top, top), (left, left), (0, 0)])
    window = screen.find(title)
    return window and np.array_equal(screen.pixels(window), expected)


def test_window_keeps_the_aspect_through_resizes(screen, transport):
    if transport == "registered" and not ON_SIMULATOR:
        pytest.skip("CUDA registers nothing of GLX's in a process that has used it with EGL")
    wide, tall = picture(1, (10, 20, 3)), picture(2, (20, 8, 3))
    with gl_cuda.Window("aspect", (200, 200), transport=transport) as window:
        assert window.show(wide)
        eventually(lambda: shows(screen, "aspect", wide, 10, (200, 200)))
        screen.resize(screen.find("aspect"), 400, 120)
        eventually(lambda: shows(screen, "aspect", wide, 12, (400, 120)))
        assert window.show(tall.transpose(2, 0, 1) / 255)
        eventually(lambda: shows(screen, "aspect", tall, 6, (400, 120)))
    eventually(lambda: not screen.find("aspect"))


def test_window_ends_on_the_newest_array(screen, library):
    with gl_cuda.Window("newest", (80, 40)) as window:
        for frame in range(30):
            window.show(library.array(picture(frame, (10, 20, 3))))
        eventually(lambda: shows(screen, "newest", picture(29, (10, 20, 3)), 4, (80, 40)))


def test_window_tells_when_its_user_closes_it(screen):
    window = gl_cuda.Window("closing", (64, 64))
    assert window.show(picture(0))
    assert not window.closed
    assert not window.wait(timeout=0.01)
    screen.click_close(eventually(lambda: screen.find("closing")))
    eventually(lambda: not window.show(picture(1)))
    assert window.closed
    assert window.wait()
    window.close()
    with pytest.raises(gl_cuda.ClosedError, match="this Window is closed"):
        window.show(picture(0))


def test_windows_are_independent_and_go_when_collected(screen):
    first, second = picture(1, (10, 10, 3)), picture(2, (10, 10, 3))
    with gl_cuda.Window("first", (40, 40)) as window:
        other = gl_cuda.Window("second", (40, 40))
        window.show(first)
        other.show(second)
        eventually(lambda: shows(screen, "second", second, 4, (40, 40)))
        del other
        gc.collect()
        eventually(lambda: not screen.find("second") and shows(screen, "first", first, 4, (40, 40)))


def test_refused_picture_leaves_the_window_working(screen):
    with gl_cuda.Window("refusing", (40, 40)) as window:
        with pytest.raises(gl_cuda.ArgumentError, match="1 axes"):
            window.show(np.zeros(5))
        window.show(picture(1, (10, 10, 3)))
        eventually(lambda: shows(screen, "refusing", picture(1, (10, 10, 3)), 4, (40, 40)))


def test_window_leaves_a_later_headless_context_its_speed(screen):
    program = """
        with gl_cuda.Window(), gl_cuda.Interop.headless(device=0) as interop:
            texture = interop.texture((8, 8), "r8")
            texture.write(memoryview(bytes(range(64))).cast("B", (8, 8)))
            print(texture.transport, texture.read().numpy()[1, 1])
    """
    assert run_program(program) == ("registered 9" if ON_SIMULATOR else "shared 9")


def test_window_lets_moderngl_make_a_headless_context(screen):
    program = """
        import moderngl
        libraries = {"libgl": "libGL.so.1", "libegl": "libEGL.so.1"}
        with gl_cuda.Window():
            context = moderngl.create_context(standalone=True, backend="egl", **libraries)
            texture = context.texture((4, 1), 1, bytes([5, 6, 7, 8]))
            print(gl_cuda.Interop().adopt_texture(texture).read().numpy().tolist())
    """
    assert run_program(program) == "[[5, 6, 7, 8]]"


@needs_gpu
def test_glx_in_the_way_of_a_headless_context_is_named(screen):
    program = """
        with gl_cuda.Window():
            try:
                gl_cuda.Interop.headless()
            except gl_cuda.UnavailableError as error:
                print(error)
    """
    assert "another thread uses GLX" in run_program(program, __GLVND_DISALLOW_PATCHING="0")


@needs_simulator
@pytest.mark.skipif(not shutil.which("weston"), reason="it needs weston")
def test_window_shows_on_wayland(tmp_path):
    # --debug allows screenshots.
    weston = ["weston", "--backend=headless-backend.so", "--use-pixman", "--debug", "--socket=test"]
    wayland = {"XDG_RUNTIME_DIR": str(tmp_path), "WAYLAND_DISPLAY": "test"}
    program = """
        from support import picture
        with gl_cuda.Window(size=(200, 180)) as window:
            window.show(picture(1, (10, 20, 3)))
            window.wait()
    """
    expected = picture(1, (10, 20, 3)).repeat(10, 0).repeat(10, 1)

    def is_shown():
        subprocess.run("weston-screenshooter", env=os.environ | wayland, cwd=tmp_path, check=True)
        (file,) = tmp_path.glob("*.png")
        desktop = np.array(Image.open(file).convert("RGB"))
        file.unlink()
        # Weston puts a window anywhere.
        corners = np.argwhere((desktop == expected[0, 0]).all(axis=2))
        return any(np.array_equal(desktop[y : y + 100, x : x + 200], expected) for y, x in corners)

    with ExitStack() as stack:
        server = stack.enter_context(subprocess.Popen(weston, env=os.environ | wayland))
        stack.callback(server.kill)
        eventually((tmp_path / "test").exists)
        client = stack.enter_context(start_program(program, DISPLAY=None, **wayland))
        stack.callback(client.kill)
        eventually(is_shown)


def test_bad_window_is_refused():
    with pytest.raises(gl_cuda.ArgumentError, match="1 to 16384"):
        gl_cuda.Window(size=(0, 100))
    with pytest.raises(gl_cuda.ArgumentError, match="null"):
        gl_cuda.Window("a\0b")


@pytest.mark.parametrize("display", [None, "no display is called this"])
def test_no_display_is_a_clear_error_each_time(display):
    program = """
        for _ in range(2):
            try:
                gl_cuda.Window()
            except gl_cuda.UnavailableError as error:
                print(error)
    """
    lines = run_program(program, DISPLAY=display, WAYLAND_DISPLAY=None).splitlines()
    assert len(lines) == 2
    assert all("there is no display" in line and "DISPLAY" in line for line in lines)


@pytest.mark.parametrize("ending", ["pass", "sys.exit()", "os._exit(0)"])
def test_exit_with_a_busy_window_is_quiet(screen, ending):
    program = f"""
        window = gl_cuda.Window()
        image = memoryview(bytes(64 * 64)).cast("B", (64, 64))
        def feed():
            while window.show(image):
                pass
        threading.Thread(target=feed, daemon=True).start()
        time.sleep(0.3)
        print("leaving")
        {ending}
    """
    assert run_program(program) == "leaving"


def test_fork_leaves_the_parents_window_alone(screen):
    program = """
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        image = memoryview(bytes([200] * 64)).cast("B", (8, 8))
        with gl_cuda.Window("forked", (32, 32)) as window:
            if os.fork() == 0:
                try:
                    window.show(image)
                except gl_cuda.ContextError:
                    sys.exit(7)
            print(os.waitstatus_to_exitcode(os.wait()[1]))
            window.show(image)
            window.wait()
    """
    process = start_program(program)
    try:
        assert process.stdout.readline() == "7\n"
        eventually(lambda: shows(screen, "forked", np.full((8, 8, 3), 200), 4, (32, 32)))
        screen.click_close(screen.find("forked"))
    except BaseException:
        process.kill()
        raise
    finish(process)


@needs_simulator
def test_window_shows_arrays_of_a_gpu_that_does_not_draw(screen):
    program = """
        import logging
        logging.basicConfig(stream=sys.stdout)
        array = gl_cuda.Interop.headless(device=1).texture((8, 8)).read()
        print(array.device, gl_cuda.Window(device=1).show(array))
        try:
            gl_cuda.Window().show(array)
        except gl_cuda.ArgumentError as error:
            print(error)
    """
    out = run_program(program, GL_CUDA_SIM_DEVICES="2")
    assert "1 True" in out
    assert "pass through host memory" in out
    assert "pass device=1" in out
