"""No Python program can crash it. What could end the process runs in one of its own."""

import gc
import signal
from concurrent.futures import ThreadPoolExecutor

import gl_cuda
import pytest
from numpy.testing import assert_array_equal
from support import SIZE, finish, needs_simulator, picture, run_program, start_program

# One of everything, with work queued. It is indented as the programs that follow it are.
SCENE = """
        interop = gl_cuda.Interop.headless(transport={transport!r})
        image = memoryview(bytes(range(64))).cast("B", (8, 8))
        texture, buffer = interop.texture((8, 8)), interop.buffer(16)
        presenter, capture = interop.presenter((8, 8), depth=2), interop.capture((8, 8), depth=2)
        texture.write(image)
        presenter.push(image)
        capture.grab(texture)
        array = texture.read()
        capsule = array.__dlpack__()
        mapping = interop.map(buffer)
        view_capsule = mapping.__enter__().__dlpack__()
"""


def on_another_thread(work):
    with ThreadPoolExecutor(1) as worker:
        return worker.submit(work).result()


def test_use_after_close_is_an_error_and_arrays_stay(gl, transport):
    with gl_cuda.Interop(transport=transport) as interop:
        texture, buffer = interop.texture(SIZE), interop.buffer(4)
        presenter, capture = interop.presenter(SIZE), interop.capture(SIZE)
        mapping = interop.map(buffer)
        texture.write(picture(1))
        array = texture.read()
        capture.grab(texture)
        frame = capture.receive()
    assert interop.closed
    for use in [
        lambda: interop.texture(SIZE),
        lambda: texture.write(picture(1)),
        lambda: texture.name,
        lambda: presenter.push(picture(1)),
        lambda: presenter.in_flight,
        presenter.texture,
        buffer.read,
        capture.read,
        frame.read,
        mapping.__enter__,
    ]:
        with pytest.raises(gl_cuda.ClosedError, match="is closed"):
            use()
    for close in [interop.close, texture.close, presenter.close, frame.release]:
        close()
    assert repr(texture) == "<gl_cuda.Texture, closed>"
    assert_array_equal(array, picture(1))


def test_objects_outlive_a_collected_interop(gl):
    texture = gl_cuda.Interop().texture(SIZE)
    gc.collect()
    texture.write(picture(1))
    assert_array_equal(texture.read(), picture(1))


def test_another_thread_gets_an_error(interop):
    texture = interop.texture(SIZE)
    for use in [texture.read, lambda: texture.write(picture(1)), lambda: interop.buffer(4)]:
        with pytest.raises(gl_cuda.ContextError, match="thread that made the Interop"):
            on_another_thread(use)
    with pytest.raises(gl_cuda.ContextError, match="no OpenGL context"):
        on_another_thread(gl_cuda.Interop)


def test_collection_on_another_thread_releases_at_the_next_call(gl, each_interop):
    theirs, buffer = gl.texture(SIZE, 4), each_interop.buffer(4)
    garbage = [each_interop.adopt_texture(theirs), each_interop.map(buffer)]
    garbage += [garbage[0].read(), garbage[1].__enter__().__dlpack__()]
    garbage += [each_interop.presenter(SIZE), each_interop.capture(SIZE)]
    on_another_thread(garbage.clear)
    each_interop.adopt_texture(theirs).write(picture(1))
    assert theirs.read() == picture(1)[::-1].tobytes()
    assert not buffer.read().numpy().any()


def test_headless_contexts_take_turns(gl):
    with gl_cuda.Interop.headless(device=0) as first:
        texture = first.texture(SIZE)
        texture.write(picture(1))
        with gl_cuda.Interop.headless(), pytest.raises(gl_cuda.ContextError, match="shares no"):
            texture.read()
        first.make_current()
        assert_array_equal(texture.read(), picture(1))


def test_destroyed_gl_context_is_an_error(transport):
    program = f"""
        import gc, moderngl
        gl = moderngl.create_context(standalone=True, backend="egl")
        interop = gl_cuda.Interop(transport={transport!r})
        texture, buffer = interop.texture((8, 8)), interop.buffer(16)
        adopted = interop.adopt_texture(gl.texture((8, 8), 4))
        array = adopted.read()
        gl.__exit__(None, None, None)
        gl.release()
        for use in (texture.read, adopted.read, buffer.read):
            try:
                use()
            except gl_cuda.ContextError:
                print("refused")
        del interop, texture, adopted, buffer, use
        gc.collect()
        print(array.numpy().shape)
    """
    assert run_program(program) == "refused\n" * 3 + "(8, 8, 4)"


def test_exit_with_everything_open_is_quiet(transport):
    program = """
        threading.Thread(target=lambda: [capture.read() for _ in range(9)], daemon=True).start()
        time.sleep(0.1)
        print("leaving")
    """
    assert run_program(SCENE.format(transport=transport) + program) == "leaving"


def test_objects_outlive_their_thread(transport):
    program = f"""
        kept = {{"gl_cuda": gl_cuda}}
        scene = {SCENE.format(transport=transport)!r}
        thread = threading.Thread(target=exec, args=("if True:" + scene, kept))
        thread.start()
        thread.join()
        try:
            kept["texture"].read()
        except gl_cuda.ContextError:
            print(kept["array"].numpy()[0, 1, 0])
        kept.clear()
    """
    assert run_program(program) == "1"


def test_forked_child_gets_errors_and_the_parent_goes_on(transport):
    program = """
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        if os.fork() == 0:
            uses = [texture.read, array.numpy, capture.read, presenter.texture]
            for use in [*uses, gl_cuda.Interop.headless, gl_cuda.Window]:
                try:
                    use()
                except gl_cuda.ContextError as error:
                    print("fork" in str(error))
            interop.close()
            del uses, use, texture, array, capsule, mapping, view_capsule
            sys.exit(0)
        print(os.wait()[1], capture.read().numpy()[0, 1, 0], texture.read().numpy()[0, 2, 0])
    """
    assert run_program(SCENE.format(transport=transport) + program) == "True\n" * 6 + "0 1 2"


def test_reset_of_cuda_is_an_error(transport):
    program = """
        import ctypes
        array.numpy()
        assert ctypes.CDLL("libcuda.so.1").cuDevicePrimaryCtxReset_v2(0) == 0
        for use in (texture.read, array.numpy, capture.read):
            try:
                use()
            except gl_cuda.DriverError as error:
                print("reset" in str(error))
        interop.close()
        del array, capsule, view_capsule
    """
    assert run_program(SCENE.format(transport=transport) + program).split() == ["True"] * 3


def interrupt(program):
    """The program prints a line from another thread during its wait, so the GIL must be free."""
    header = """
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def wait(work):
            threading.Timer(0.3, print, ["waiting"]).start()
            try:
                work()
            except KeyboardInterrupt:
                print("interrupted")
                os._exit(0)
    """
    process = start_program(header + program)
    assert process.stdout.readline() == "waiting\n", finish(process)
    process.send_signal(signal.SIGINT)
    assert finish(process) == "interrupted"


def test_ctrl_c_ends_a_wait_for_a_frame():
    interrupt("""
        wait(gl_cuda.Interop.headless().presenter((8, 8)).next_texture)
    """)


def test_ctrl_c_ends_a_wait_for_a_window(screen):
    interrupt("""
        wait(gl_cuda.Window().wait)
    """)


@pytest.mark.parametrize(
    "call",
    [
        "array.numpy()",
        "texture.write(image)",
        "staged_texture.write(array)",
        "while True: presenter.push(array); presenter.texture()",
        "with interop.map(buffer) as view: view.__cuda_array_interface__",
    ],
)
def test_ctrl_c_ends_a_wait_for_the_gpu(call):
    interrupt(f"""
        from libraries import keep_busy
        interop = gl_cuda.Interop.headless()
        image = memoryview(bytes(64)).cast("B", (8, 8))
        texture, buffer = interop.texture((8, 8)), interop.buffer(16)
        staged_texture = gl_cuda.Interop(transport="staged").texture((8, 8))
        presenter = interop.presenter((8, 8), depth=3)
        array = texture.read()
        # The first use of a kernel loads it, which may wait inside the driver.
        presenter.push(array), staged_texture.write(array), texture.write(image)
        def call():
            {call}
        def timed():
            start = time.monotonic()
            try:
                call()
            finally:
                assert time.monotonic() - start < 2, "it has waited for the kernel"
        keep_busy(stream=0, seconds=5)
        wait(timed)
    """)


@needs_simulator
def test_laptop_works_through_staged_and_warns_through_logging():
    program = """
        import logging
        logging.basicConfig(stream=sys.stdout)
        texture = gl_cuda.Interop.headless(device=0).texture((8, 8), "r8")
        texture.write(memoryview(bytes(range(64))).cast("B", (8, 8)))
        print(texture.transport, texture.read().numpy()[1, 1])
    """
    warning, result = run_program(program, GL_CUDA_SIM_GL_DEVICE="-1").splitlines()
    assert warning.startswith("WARNING:gl_cuda:")
    assert result == "staged 9"
