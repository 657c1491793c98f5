"""Looks at windows, resizes them and closes them, as a user and a window manager would."""

import ctypes
from ctypes import POINTER, byref, c_char_p, c_int, c_long, c_uint, c_ulong, c_void_p

import numpy as np

x = ctypes.CDLL("libX11.so.6")
x.XOpenDisplay.restype = c_void_p
x.XDefaultRootWindow.restype = x.XInternAtom.restype = c_ulong

Z_PIXMAP, CLIENT_MESSAGE = 2, 33


class Image(ctypes.Structure):
    _fields_ = [
        ("size_and_format", c_int * 4),
        ("data", c_void_p),
        ("order_and_depth", c_int * 5),
        ("bytes_per_line", c_int),
    ]


class ClientMessage(ctypes.Structure):
    _fields_ = [
        ("type", c_int),
        ("serial", c_ulong),
        ("send_event", c_int),
        ("display", c_void_p),
        ("window", c_ulong),
        ("message_type", c_ulong),
        ("format", c_int),
        ("data", c_long * 24),
    ]


x.XGetImage.restype = POINTER(Image)


class Screen:
    def __enter__(self):
        self.display = c_void_p(x.XOpenDisplay(None))
        assert self.display
        return self

    def __exit__(self, *exception):
        x.XCloseDisplay(self.display)

    def find(self, title):
        """The window with this title, or None."""
        # Xlib ends the process if a window goes while it is asked about.
        x.XGrabServer(self.display)
        found = self._find(c_ulong(x.XDefaultRootWindow(self.display)), title.encode())
        x.XUngrabServer(self.display)
        x.XSync(self.display, 0)
        return found

    def _find(self, window, title):
        name = c_char_p()
        if x.XFetchName(self.display, window, byref(name)) and name.value == title:
            return window
        unused, children, count = c_ulong(), POINTER(c_ulong)(), c_uint()
        x.XQueryTree(
            self.display, window, byref(unused), byref(unused), byref(children), byref(count)
        )
        found = (self._find(c_ulong(children[index]), title) for index in range(count.value))
        return next((it for it in found if it), None)

    def pixels(self, window):
        """Upright RGB."""
        unused, width, height = byref(c_ulong()), c_uint(), c_uint()
        size = byref(width), byref(height)
        x.XGetGeometry(self.display, window, unused, unused, unused, *size, unused, unused)
        image = x.XGetImage(self.display, window, 0, 0, width, height, c_long(-1), Z_PIXMAP)
        data = ctypes.string_at(image.contents.data, image.contents.bytes_per_line * height.value)
        x.XDestroyImage(image)
        return np.frombuffer(data, np.uint8).reshape(height.value, -1, 4)[:, : width.value, 2::-1]

    def resize(self, window, width, height):
        x.XResizeWindow(self.display, window, width, height)
        x.XSync(self.display, 0)

    def click_close(self, window):
        message = ClientMessage(type=CLIENT_MESSAGE, window=window.value, format=32)
        message.message_type = x.XInternAtom(self.display, b"WM_PROTOCOLS", 0)
        message.data[0] = x.XInternAtom(self.display, b"WM_DELETE_WINDOW", 0)
        x.XSendEvent(self.display, window, 0, c_long(0), byref(message))
        x.XSync(self.display, 0)
