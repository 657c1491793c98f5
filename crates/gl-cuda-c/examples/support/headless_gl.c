#include "headless_gl.h"

#include <stdio.h>
#include <string.h>

struct gl_functions gl;

// C has no cast between the addresses of functions and of data.
static void* as_data(void (*function)(void)) {
    void* address = NULL;
    memcpy(&address, &function, sizeof address);
    return address;
}

#ifdef _WIN32

static HWND window;
static HGLRC context;

// WGL needs a window, which stays hidden.
static bool make_context(void) {
    const PIXELFORMATDESCRIPTOR format = {
        .nSize = sizeof format, .nVersion = 1, .dwFlags = PFD_DRAW_TO_WINDOW | PFD_SUPPORT_OPENGL};
    window = CreateWindowA("STATIC", "gl-cuda", WS_POPUP, 0, 0, 1, 1, NULL, NULL, NULL, NULL);
    HDC device = GetDC(window);
    if (!SetPixelFormat(device, ChoosePixelFormat(device, &format), &format)) {
        return false;
    }
    context = wglCreateContext(device);
    return context != NULL && wglMakeCurrent(device, context);
}

void headless_gl_close(void) {
    wglMakeCurrent(NULL, NULL);
    wglDeleteContext(context);
    DestroyWindow(window);
}

void* headless_gl_function(const char* name) {
    // WGL's loader lacks the functions of GL 1.1.
    PROC function = GetProcAddress(GetModuleHandleA("opengl32.dll"), name);
    return as_data((void (*)(void))(function != NULL ? function : wglGetProcAddress(name)));
}

#else

#include <EGL/egl.h>
#include <EGL/eglext.h>

enum { MOST_DEVICES = 16 };

static EGLDisplay display;
static EGLContext context;

static bool make_context_on(EGLDeviceEXT device) {
    const EGLint version[] = {EGL_CONTEXT_MAJOR_VERSION, 4, EGL_CONTEXT_MINOR_VERSION, 5, EGL_NONE};
    display = eglGetPlatformDisplay(EGL_PLATFORM_DEVICE_EXT, device, NULL);
    if (!eglInitialize(display, NULL, NULL) || !eglBindAPI(EGL_OPENGL_API)) {
        return false;
    }
    context = eglCreateContext(display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, version);
    return context != EGL_NO_CONTEXT &&
           eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, context);
}

static bool make_context(void) {
    PFNEGLQUERYDEVICESEXTPROC query_devices =
        (PFNEGLQUERYDEVICESEXTPROC)eglGetProcAddress("eglQueryDevicesEXT");
    EGLDeviceEXT devices[MOST_DEVICES];
    EGLint count = 0;
    if (query_devices == NULL || !query_devices(MOST_DEVICES, devices, &count)) {
        return false;
    }
    for (EGLint index = 0; index < count; ++index) {
        if (make_context_on(devices[index])) {
            return true;
        }
    }
    return false;
}

void headless_gl_close(void) {
    eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT);
    eglDestroyContext(display, context);
}

void* headless_gl_function(const char* name) { return as_data(eglGetProcAddress(name)); }

#endif

static bool load(const char* name, void* function) {
    void* address = headless_gl_function(name);
    if (address == NULL) {
        (void)fprintf(stderr, "OpenGL lacks %s\n", name);
    }
    memcpy(function, &address, sizeof address);
    return address != NULL;
}

bool headless_gl_open(void) {
    if (!make_context()) {
        (void)fprintf(stderr, "No OpenGL 4.5 context could be made\n");
        return false;
    }
    bool has_all = true;
#define LOAD_GL_FUNCTION(TYPE, name) has_all &= load("gl" #name, &gl.name);
    EACH_GL_FUNCTION(LOAD_GL_FUNCTION)
    return has_all;
}
