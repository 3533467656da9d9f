#define GL_GLEXT_PROTOTYPES
#define EGL_NO_X11
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/glcorearb.h>

struct shader { GLenum kind; const uint32_t *code; size_t code_size; const char *entry; size_t constant_count; const struct constant *constants; };
struct block { GLenum target; GLuint slot; int buffer; GLintptr offset; GLsizeiptr size; GLenum alignment; };
struct attachment { GLenum point; int buffer; GLenum internal_format, format, type; };
struct attribute { GLuint location; int buffer; GLintptr offset; GLsizei stride; GLint size; GLenum type; bool is_integer, is_normalised, per_instance; };
struct need { GLenum limit; const char *name; GLint64 count; };

struct dispatch {
    size_t shader_count;
    const struct shader *shaders;
    size_t block_count;
    const struct block *blocks;
    size_t need_count;
    const struct need *needs;
    uint32_t groups[3], local[3];
    /* A draw has a frame. With no test it has no depth, and with no type of index no indices. */
    GLsizei frame[2];
    GLint viewport[4];
    GLfloat depth_range[2];
    size_t attachment_count;
    const struct attachment *attachments;
    size_t attribute_count;
    const struct attribute *attributes;
    GLenum mode, provoking, depth_test, index_type;
    bool writes_depth, clamps_depth;
    int index_buffer;
    size_t index_offset;
    GLint patch_vertices, first, count, instances;
    GLuint first_instance;
};

/*@*/
#define REQUIRE(holds, what) do { if (!(holds)) finish(SKIPPED, "the driver lacks %s", what); } while (0)

/* OpenGL has no subgroups. */
#define may_have_size(...) true
#define may_pick_size(...) false
#define must_be_packed(...) false

static GLint64 number(GLenum name)
{
    GLint64 value = 0;
    glGetInteger64v(name, &value);
    return value < 0 ? INT32_MAX : value;
}

static bool has_extension(const char *name)
{
    for (GLint64 i = 0; i < number(GL_NUM_EXTENSIONS); i++)
        if (!strcmp((const char *)glGetStringi(GL_EXTENSIONS, i), name))
            return true;
    return false;
}

static void open_device(const char *name)
{
    EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, EGL_DEFAULT_DISPLAY, NULL);
    REQUIRE(eglInitialize(display, NULL, NULL) && eglBindAPI(EGL_OPENGL_API), "OpenGL on a surfaceless display");
    const EGLint version[] = {EGL_CONTEXT_MAJOR_VERSION, 4, EGL_CONTEXT_MINOR_VERSION, 5, EGL_NONE};
    EGLContext context = eglCreateContext(display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, version);
    REQUIRE(context && eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, context), "OpenGL 4.5");
    char title[1024];
    snprintf(title, sizeof title, "%s, %s", glGetString(GL_RENDERER), glGetString(GL_VERSION));
    if (!strcasestr(title, name))
        finish(SKIPPED, "%s does not match \"%s\"", title, name);
    printf("device: %s\n", title);
    for (const char *const *each = extensions; each < extensions + COUNT(extensions); each++)
        REQUIRE(has_extension(*each), *each);
    /* The conventions of Vulkan, with row 0 at the bottom. */
    glClipControl(GL_LOWER_LEFT, GL_ZERO_TO_ONE);
    glFrontFace(GL_CW);
    glPointParameteri(GL_POINT_SPRITE_COORD_ORIGIN, GL_LOWER_LEFT);
    glEnable(GL_PROGRAM_POINT_SIZE);
    glDisable(GL_DITHER);
    glPixelStorei(GL_PACK_ALIGNMENT, 1);
    glPixelStorei(GL_UNPACK_ALIGNMENT, 1);
}

static void use_program(const struct dispatch *dispatch)
{
    static char log[1 << 16];
    GLuint program = glCreateProgram();
    GLint status;
    for (const struct shader *each = dispatch->shaders; each < dispatch->shaders + dispatch->shader_count; each++) {
        GLuint shader = glCreateShader(each->kind), ids[each->constant_count + 1], values[each->constant_count + 1];
        for (size_t i = 0; i < each->constant_count; i++)
            ids[i] = each->constants[i].id, values[i] = each->constants[i].bits;
        glShaderBinary(1, &shader, GL_SHADER_BINARY_FORMAT_SPIR_V, each->code, each->code_size);
        glSpecializeShaderARB(shader, each->entry, each->constant_count, ids, values);
        glGetShaderiv(shader, GL_COMPILE_STATUS, &status);
        glGetShaderInfoLog(shader, sizeof log, NULL, log);
        if (!status)
            finish(FAULT, "a valid module was refused: %s", log);
        glAttachShader(program, shader);
    }
    glLinkProgram(program);
    glGetProgramiv(program, GL_LINK_STATUS, &status);
    glGetProgramInfoLog(program, sizeof log, NULL, log);
    if (!status)
        finish(FAULT, "a valid program failed to link: %s", log);
    glUseProgram(program);
}

static void submit_vertices(const struct dispatch *draw, const GLuint *names)
{
    GLuint array;
    glCreateVertexArrays(1, &array);
    glBindVertexArray(array);
    for (const struct attribute *each = draw->attributes; each < draw->attributes + draw->attribute_count; each++) {
        glEnableVertexAttribArray(each->location);
        if (each->is_integer)
            glVertexAttribIFormat(each->location, each->size, each->type, 0);
        else
            glVertexAttribFormat(each->location, each->size, each->type, each->is_normalised, 0);
        glBindVertexBuffer(each->location, names[each->buffer], each->offset, each->stride);
        glVertexBindingDivisor(each->location, each->per_instance);
    }
    if (draw->patch_vertices)
        glPatchParameteri(GL_PATCH_VERTICES, draw->patch_vertices);
    if (draw->index_type) {
        glVertexArrayElementBuffer(array, names[draw->index_buffer]);
        glDrawElementsInstancedBaseInstance(draw->mode, draw->count, draw->index_type, (void *)draw->index_offset, draw->instances, draw->first_instance);
    } else {
        glDrawArraysInstancedBaseInstance(draw->mode, draw->first, draw->count, draw->instances, draw->first_instance);
    }
}

static void draw_frame(const struct dispatch *draw, const GLuint *names)
{
    GLuint framebuffer, textures[draw->attachment_count + 1];
    GLenum outputs[32] = {GL_NONE};
    GLsizei output_count = 0;
    glCreateFramebuffers(1, &framebuffer);
    glBindFramebuffer(GL_FRAMEBUFFER, framebuffer);
    glFramebufferParameteri(GL_FRAMEBUFFER, GL_FRAMEBUFFER_DEFAULT_WIDTH, draw->frame[0]);
    glFramebufferParameteri(GL_FRAMEBUFFER, GL_FRAMEBUFFER_DEFAULT_HEIGHT, draw->frame[1]);
    glCreateTextures(GL_TEXTURE_2D, draw->attachment_count, textures);
    for (size_t i = 0; i < draw->attachment_count; i++) {
        const struct attachment *each = &draw->attachments[i];
        glTextureStorage2D(textures[i], 1, each->internal_format, draw->frame[0], draw->frame[1]);
        glTextureSubImage2D(textures[i], 0, 0, 0, draw->frame[0], draw->frame[1], each->format, each->type, buffers[each->buffer].bytes);
        glFramebufferTexture(GL_FRAMEBUFFER, each->point, textures[i], 0);
        GLsizei location = each->point - GL_COLOR_ATTACHMENT0;
        if (each->point != GL_DEPTH_ATTACHMENT) {
            outputs[location] = each->point;
            output_count = location < output_count ? output_count : location + 1;
        }
    }
    glDrawBuffers(output_count, outputs);
    glViewport(draw->viewport[0], draw->viewport[1], draw->viewport[2], draw->viewport[3]);
    glDepthRangef(draw->depth_range[0], draw->depth_range[1]);
    glProvokingVertex(draw->provoking);
    (draw->clamps_depth ? glEnable : glDisable)(GL_DEPTH_CLAMP);
    (draw->depth_test ? glEnable : glDisable)(GL_DEPTH_TEST);
    glDepthFunc(draw->depth_test ? draw->depth_test : GL_ALWAYS);
    glDepthMask(draw->writes_depth);
    submit_vertices(draw, names);
    for (size_t i = 0; i < draw->attachment_count; i++) {
        const struct attachment *each = &draw->attachments[i];
        glGetTextureImage(textures[i], 0, each->format, each->type, buffers[each->buffer].length, buffers[each->buffer].bytes);
    }
}

static void run(const struct dispatch *dispatch)
{
    for (const struct need *need = dispatch->needs; need < dispatch->needs + dispatch->need_count; need++)
        if (number(need->limit) < need->count)
            finish(SKIPPED, "the driver's %s is less than %" PRId64, need->name, need->count);
    use_program(dispatch);
    if (COMPILE_ONLY)
        return;
    GLuint names[COUNT(buffers)];
    glCreateBuffers(COUNT(buffers), names);
    for (size_t i = 0; i < COUNT(buffers); i++) {
        /* A uniform block is bound up to a multiple of 16 bytes. */
        glNamedBufferData(names[i], buffers[i].length + 16, NULL, GL_STATIC_DRAW);
        glNamedBufferSubData(names[i], 0, buffers[i].length, buffers[i].bytes);
    }
    const struct block *end = dispatch->blocks + dispatch->block_count;
    for (const struct block *each = dispatch->blocks; each < end; each++) {
        REQUIRE(each->offset % number(each->alignment) == 0, "blocks at such offsets");
        glBindBufferRange(each->target, each->slot, names[each->buffer], each->offset, each->size);
    }
    if (dispatch->frame[0])
        draw_frame(dispatch, names);
    else
        glDispatchCompute(dispatch->groups[0], dispatch->groups[1], dispatch->groups[2]);
    glMemoryBarrier(GL_ALL_BARRIER_BITS);
    for (const struct block *each = dispatch->blocks; each < end; each++)
        glGetNamedBufferSubData(names[each->buffer], 0, buffers[each->buffer].length, buffers[each->buffer].bytes);
    GLenum error = glGetError();
    if (error)
        finish(TROUBLE, "OpenGL gave the error 0x%x", error);
}
