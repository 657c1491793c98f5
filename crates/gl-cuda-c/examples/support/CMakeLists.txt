add_library(headless_gl STATIC headless_gl.c)
target_include_directories(headless_gl PUBLIC .)

if(WIN32)
  target_link_libraries(headless_gl PUBLIC opengl32)
else()
  # A machine with only the driver lacks the link libEGL.so, which FindOpenGL insists on.
  find_library(EGL_LIBRARY NAMES EGL libEGL.so.1 REQUIRED)
  find_path(EGL_INCLUDE_DIR EGL/egl.h REQUIRED)
  target_include_directories(headless_gl SYSTEM PUBLIC "${EGL_INCLUDE_DIR}")
  target_link_libraries(headless_gl PUBLIC "${EGL_LIBRARY}")
endif()
