"""The contexts of window toolkits. Each program is a process, which ends as its users end it."""

from importlib.util import find_spec

import pytest
from support import run_program

# `check` sends four pictures through a texture and the toolkit's framebuffer, and back.
HEADER = """
        import numpy as np
        from support import FRAMES, SIZE, join_share_group, picture

        def check(interop, texture, draw, framebuffer=0):
            capture = interop.capture(SIZE)
            for frame in FRAMES:
                sent = picture(frame)[..., :3]
                texture.write(sent)
                draw()
                capture.grab(framebuffer, kind="framebuffer")
                print(np.array_equal(capture.read(channels=3), sent))
            return capture

        def moderngl_blitter(texture, framebuffer=0):
            import moderngl
            gl = moderngl.create_context(libgl="libGL.so.1", libx11="libX11.so.6")
            source = gl.framebuffer([gl.external_texture(texture.name, SIZE, 4, 0, "f1")])
            return lambda: gl.copy_framebuffer(gl.detect_framebuffer(framebuffer), source)
"""
RIGHT = ["True"] * 4


def run_toolkit(module, program):
    if find_spec(module) is None:
        pytest.skip(f"{module} is not installed")
    return run_program(HEADER + program).split()


def test_pyglet_draws_its_own_texture(screen, transport):
    program = f"""
        import pyglet
        window = pyglet.window.Window(*SIZE)
        theirs = pyglet.image.Texture.create(*SIZE)
        interop = gl_cuda.Interop(transport={transport!r})
        texture = interop.adopt_texture(theirs)
        capture = check(interop, texture, pyglet.sprite.Sprite(theirs).draw)
        window.close()
    """
    assert run_toolkit("pyglet", program) == RIGHT


def test_glfw_may_be_terminated_first(screen, transport):
    program = f"""
        import glfw
        glfw.init()
        glfw.make_context_current(glfw.create_window(*SIZE, "glfw", None, None))
        interop = gl_cuda.Interop(transport={transport!r})
        texture = interop.texture(SIZE)
        capture = check(interop, texture, moderngl_blitter(texture))
        glfw.terminate()
        interop.close()
    """
    assert run_toolkit("glfw", program) == RIGHT


def test_uploads_on_glx_land_after_a_slow_kernel(screen, transport):
    program = f"""
        import glfw
        import moderngl
        from libraries import DriverArray, keep_busy, new_stream
        from support import numbers
        glfw.init()
        glfw.make_context_current(glfw.create_window(*SIZE, "glfw", None, None))
        gl = moderngl.create_context(libgl="libGL.so.1", libx11="libX11.so.6")
        theirs = gl.buffer(numbers(0), dynamic=True)
        buffer = gl_cuda.Interop(transport={transport!r}).adopt_buffer(theirs, (5, 3), "float32")
        stream = new_stream()
        older = DriverArray.of(numbers(8), stream)
        for frame in FRAMES:
            keep_busy(stream, seconds=0.01)
            buffer.write(older)
            theirs.write(numbers(9))
            theirs.write(numbers(frame))
            print(np.array_equal(buffer.read().numpy(), numbers(frame)))
    """
    assert run_toolkit("glfw", program) == RIGHT


def test_qt_widgets_share_one_interop(screen, transport):
    program = f"""
        from PySide6.QtCore import QTimer
        from PySide6.QtOpenGLWidgets import QOpenGLWidget
        from PySide6.QtWidgets import QApplication, QHBoxLayout, QWidget

        class View(QOpenGLWidget):
            interop = None
            capture = None

            def initializeGL(self):
                join_share_group()
                if View.interop is None:
                    View.interop = gl_cuda.Interop(transport={transport!r})
                    View.texture = View.interop.texture(SIZE)

            def paintGL(self):
                if self.capture is None:
                    framebuffer = self.defaultFramebufferObject()
                    draw = moderngl_blitter(View.texture, framebuffer)
                    self.capture = check(View.interop, View.texture, draw, framebuffer)
                if all(view.capture for view in views):
                    QTimer.singleShot(0, window.close)

        application = QApplication()
        window = QWidget()
        layout = QHBoxLayout(window)
        views = [View(), View()]
        for view in views:
            view.setFixedSize(*SIZE)
            layout.addWidget(view)
        window.show()
        application.exec()
    """
    assert run_toolkit("PySide6", program) == RIGHT * 2
