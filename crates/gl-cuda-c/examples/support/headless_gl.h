// An OpenGL 4.5 context with no window, and its functions. Your program has its own of both.

#ifndef HEADLESS_GL_H
#define HEADLESS_GL_H

#include <GL/glcorearb.h>
#include <stdbool.h>

// windows.h has a macro of this name.
#undef MemoryBarrier

#ifdef __cplusplus
extern "C" {
#endif

#define EACH_GL_FUNCTION(X)                               \
    X(BINDBUFFER, BindBuffer)                             \
    X(BINDBUFFERBASE, BindBufferBase)                     \
    X(BINDIMAGETEXTURE, BindImageTexture)                 \
    X(BINDTEXTURE, BindTexture)                           \
    X(CLEARNAMEDFRAMEBUFFERFV, ClearNamedFramebufferfv)   \
    X(CLEARTEXSUBIMAGE, ClearTexSubImage)                 \
    X(CLIENTWAITSYNC, ClientWaitSync)                     \
    X(CREATEBUFFERS, CreateBuffers)                       \
    X(CREATEFRAMEBUFFERS, CreateFramebuffers)             \
    X(CREATEQUERIES, CreateQueries)                       \
    X(CREATERENDERBUFFERS, CreateRenderbuffers)           \
    X(CREATESHADERPROGRAMV, CreateShaderProgramv)         \
    X(CREATETEXTURES, CreateTextures)                     \
    X(DELETEBUFFERS, DeleteBuffers)                       \
    X(DELETEFRAMEBUFFERS, DeleteFramebuffers)             \
    X(DELETEPROGRAM, DeleteProgram)                       \
    X(DELETEQUERIES, DeleteQueries)                       \
    X(DELETERENDERBUFFERS, DeleteRenderbuffers)           \
    X(DELETESYNC, DeleteSync)                             \
    X(DELETETEXTURES, DeleteTextures)                     \
    X(DISPATCHCOMPUTE, DispatchCompute)                   \
    X(FENCESYNC, FenceSync)                               \
    X(FINISH, Finish)                                     \
    X(GETERROR, GetError)                                 \
    X(GETNAMEDBUFFERSUBDATA, GetNamedBufferSubData)       \
    X(GETPROGRAMINFOLOG, GetProgramInfoLog)               \
    X(GETPROGRAMIV, GetProgramiv)                         \
    X(GETQUERYOBJECTUI64V, GetQueryObjectui64v)           \
    X(GETTEXTUREIMAGE, GetTextureImage)                   \
    X(ISBUFFER, IsBuffer)                                 \
    X(MEMORYBARRIER, MemoryBarrier)                       \
    X(NAMEDBUFFERDATA, NamedBufferData)                   \
    X(NAMEDBUFFERSUBDATA, NamedBufferSubData)             \
    X(NAMEDFRAMEBUFFERTEXTURE, NamedFramebufferTexture)   \
    X(NAMEDRENDERBUFFERSTORAGE, NamedRenderbufferStorage) \
    X(QUERYCOUNTER, QueryCounter)                         \
    X(TEXIMAGE2D, TexImage2D)                             \
    X(TEXTURESTORAGE2D, TextureStorage2D)                 \
    X(TEXTURESUBIMAGE2D, TextureSubImage2D)               \
    X(UNIFORM1UI, Uniform1ui)                             \
    X(USEPROGRAM, UseProgram)

// `gl.Finish` is glFinish, and so on.
extern struct gl_functions {
#define DECLARE_GL_FUNCTION(TYPE, name) PFNGL##TYPE##PROC name;
    EACH_GL_FUNCTION(DECLARE_GL_FUNCTION)
} gl;

// Makes the context current, and fills `gl`. If it cannot, it says why on stderr.
bool headless_gl_open(void);

void headless_gl_close(void);

// The address of any GL function, or null.
void* headless_gl_function(const char* name);

#ifdef __cplusplus
}
#endif

#endif  // HEADLESS_GL_H
