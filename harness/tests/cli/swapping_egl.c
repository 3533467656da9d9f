/* A loader of EGL that is the one at REAL, with a mishap in glShaderBinary that $MISHAP names: it
 * takes OpIMul for OpIAdd, aborts, or makes an error. Or no program links. */
#define GL_GLEXT_PROTOTYPES
#include <GL/glcorearb.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

enum { OP_IADD = 128, OP_IMUL = 132 };

#define FORWARD(name) \
    void *name(void *a, void *b, void *c, void *d) { return ((__typeof__(&name))dlsym(dlopen(REAL, RTLD_NOW), #name))(a, b, c, d); }
FORWARD(eglGetPlatformDisplay)
FORWARD(eglInitialize)
FORWARD(eglBindAPI)
FORWARD(eglCreateContext)
FORWARD(eglMakeCurrent)

static void *real(const char *name)
{
    void *(*address)(const char *) = dlsym(dlopen(REAL, RTLD_NOW), "eglGetProcAddress");
    return address(name);
}

/* The shader that checks a target's health is let through. */
static int has_draw;

static int is(const char *mishap)
{
    return has_draw && !strcmp(getenv("MISHAP"), mishap);
}

GLuint glCreateShader(GLenum kind)
{
    has_draw = kind != GL_COMPUTE_SHADER;
    return ((PFNGLCREATESHADERPROC)real(__func__))(kind);
}

void glShaderBinary(GLsizei count, const GLuint *shaders, GLenum format, const void *code, GLsizei size)
{
    GLuint words[size / 4];
    memcpy(words, code, sizeof words);
    for (GLsizei i = 5; is("swap") && i < size / 4; i += words[i] >> 16)
        if ((words[i] & 0xffff) == OP_IMUL)
            words[i] += OP_IADD - OP_IMUL;
    if (is("abort"))
        abort();
    ((PFNGLSHADERBINARYPROC)real(__func__))(count, shaders, is("error") ? 0 : format, words, size);
}

void glGetProgramiv(GLuint program, GLenum name, GLint *value)
{
    ((PFNGLGETPROGRAMIVPROC)real(__func__))(program, name, value);
    *value = *value && !is("refuse");
}

void *eglGetProcAddress(const char *name)
{
    return !strcmp(name, "glCreateShader") ? glCreateShader
         : !strcmp(name, "glShaderBinary") ? glShaderBinary
         : !strcmp(name, "glGetProgramiv") ? glGetProgramiv
         : real(name);
}
