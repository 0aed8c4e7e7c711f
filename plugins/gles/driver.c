/* Programs, memory and launches through OpenGL ES 3.1, on the context that is current. */
#include <string.h>

#include "core/error.h"
#include "plugins/gles/gles.h"

struct gpu_program {
    GLuint name;
};

struct gpu_block {
    GLuint name;
};

static td_code checked(const char *action, td_error *error)
{
    const GLenum status = glGetError();
    if (status == GL_OUT_OF_MEMORY)
        return td_fail(error, TD_RESOURCE_EXHAUSTED, "OpenGL ES cannot %s: out of memory", action);
    return status == GL_NO_ERROR
               ? TD_OK
               : td_fail(error, TD_UNAVAILABLE, "OpenGL ES cannot %s: error 0x%x", action, status);
}

/* Takes over the name. Another context may use the program only once this one has finished. */
static gpu_program *if_linked(GLuint name)
{
    GLint linked = GL_FALSE;
    glGetProgramiv(name, GL_LINK_STATUS, &linked);
    gpu_program *program = linked ? malloc(sizeof *program) : NULL;
    if (program)
        program->name = name;
    else
        glDeleteProgram(name);
    glFinish();
    glGetError();
    return program;
}

td_code gpu_compile(gpu_driver *driver, const char *source, gpu_program **program, td_error *error)
{
    (void)driver;
    const GLuint shader = glCreateShader(GL_COMPUTE_SHADER), name = glCreateProgram();
    char log[sizeof error->message] = "";
    GLint compiled = GL_FALSE;
    glShaderSource(shader, 1, &source, NULL);
    glCompileShader(shader);
    glGetShaderiv(shader, GL_COMPILE_STATUS, &compiled);
    glAttachShader(name, shader);
    glProgramParameteri(name, GL_PROGRAM_BINARY_RETRIEVABLE_HINT, GL_TRUE);
    glLinkProgram(name);
    if (compiled)
        glGetProgramInfoLog(name, sizeof log, NULL, log);
    else
        glGetShaderInfoLog(shader, sizeof log, NULL, log);
    glDeleteShader(shader);
    *program = if_linked(name);
    return *program ? TD_OK
                    : td_fail(error, TD_INTERNAL, "OpenGL ES cannot compile a kernel: %s", log);
}

void gpu_release_program(gpu_program *program)
{
    glDeleteProgram(program->name);
    free(program);
}

/* A saved program starts with its format. */
void *gpu_save(gpu_program *program, size_t *bytes)
{
    GLint length = 0;
    glGetProgramiv(program->name, GL_PROGRAM_BINARY_LENGTH, &length);
    GLenum *saved = length > 0 ? malloc(sizeof *saved + (size_t)length) : NULL;
    if (!saved)
        return NULL;
    glGetProgramBinary(program->name, length, &length, saved, saved + 1);
    *bytes = sizeof *saved + (size_t)length;
    if (glGetError() == GL_NO_ERROR)
        return saved;
    free(saved);
    return NULL;
}

gpu_program *gpu_restore(gpu_driver *driver, const void *saved, size_t bytes)
{
    (void)driver;
    const GLenum *format = saved;
    const GLuint name = glCreateProgram();
    glProgramBinary(name, *format, format + 1, (GLsizei)(bytes - sizeof *format));
    return if_linked(name);
}

td_code gpu_allocate(gpu_driver *driver, int64_t bytes, gpu_block **block, td_error *error)
{
    (void)driver;
    gpu_block *made = malloc(sizeof *made);
    if (!made)
        return td_out_of_memory(error);
    glGenBuffers(1, &made->name);
    glBindBuffer(GL_COPY_WRITE_BUFFER, made->name);
    glBufferData(GL_COPY_WRITE_BUFFER, td_round_up(bytes, VECTOR_BYTES), NULL, GL_DYNAMIC_COPY);
    const td_code code = checked("allocate a buffer", error);
    if (code == TD_OK)
        *block = made;
    else
        gpu_release_block(made);
    return code;
}

void gpu_release_block(gpu_block *block)
{
    glDeleteBuffers(1, &block->name);
    free(block);
}

td_code gpu_write(gpu_driver *driver, gpu_range to, const void *from, td_error *error)
{
    (void)driver;
    glBindBuffer(GL_COPY_WRITE_BUFFER, to.block->name);
    glBufferSubData(GL_COPY_WRITE_BUFFER, to.offset, to.bytes, from);
    return checked("upload", error);
}

td_code gpu_read(gpu_driver *driver, void *to, gpu_range from, td_error *error)
{
    (void)driver;
    glBindBuffer(GL_COPY_READ_BUFFER, from.block->name);
    const void *mapped =
        glMapBufferRange(GL_COPY_READ_BUFFER, from.offset, from.bytes, GL_MAP_READ_BIT);
    if (mapped)
        memcpy(to, mapped, (size_t)from.bytes);
    const bool intact = mapped && glUnmapBuffer(GL_COPY_READ_BUFFER);
    TD_TRY(checked("download", error));
    return intact ? TD_OK
                  : td_fail(error, TD_UNAVAILABLE, "OpenGL ES has lost the contents of a buffer");
}

td_code gpu_copy(gpu_driver *driver, gpu_range to, gpu_range from, td_error *error)
{
    (void)driver;
    glBindBuffer(GL_COPY_READ_BUFFER, from.block->name);
    glBindBuffer(GL_COPY_WRITE_BUFFER, to.block->name);
    glCopyBufferSubData(GL_COPY_READ_BUFFER, GL_COPY_WRITE_BUFFER, from.offset, to.offset,
                        from.bytes);
    return checked("copy", error);
}

td_code gpu_launch(gpu_driver *driver, gpu_program *program, gpu_block *arguments,
                   const gpu_range operands[GPU_OPERANDS], const size_t grid[2], td_error *error)
{
    (void)driver;
    glUseProgram(program->name);
    glBindBufferBase(GL_UNIFORM_BUFFER, 0, arguments->name);
    /* A block that the program declares needs a buffer even if the launch never touches it. */
    for (GLuint i = 0; i < GPU_OPERANDS; i++) {
        const gpu_range range =
            operands[i].block ? operands[i] : (gpu_range){arguments, .bytes = VECTOR_BYTES};
        glBindBufferRange(GL_SHADER_STORAGE_BUFFER, i, range.block->name, range.offset,
                          td_round_up(range.bytes, VECTOR_BYTES));
    }
    glDispatchCompute((GLuint)grid[0], (GLuint)grid[1], 1);
    glMemoryBarrier(GL_SHADER_STORAGE_BARRIER_BIT | GL_BUFFER_UPDATE_BARRIER_BIT);
    return checked("launch a kernel", error);
}

td_code gpu_finish(gpu_driver *driver, td_error *error)
{
    glFinish();
    if (driver->reset_status && driver->reset_status() != GL_NO_ERROR)
        return td_fail(error, TD_UNAVAILABLE, "the GPU was reset");
    return checked("finish its work", error);
}
