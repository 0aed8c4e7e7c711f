/* Finds devices through EGL, with no window system, and lends their contexts to threads. */
#include <string.h>

#include "core/error.h"
#include "plugins/gles/gles.h"
#include "plugins/gpu/disk_cache.h"

const char gpu_backend_name[] = "gles", gpu_version_line[] = "#version 310 es\n";

static td_code egl_failed(const char *action, td_error *error)
{
    return td_fail(error, TD_UNAVAILABLE, "EGL cannot %s: error 0x%x", action, eglGetError());
}

td_code gpu_enter(gpu_driver *driver, gpu_role role, td_error *error)
{
    return eglMakeCurrent(driver->display, EGL_NO_SURFACE, EGL_NO_SURFACE, driver->contexts[role])
               ? TD_OK
               : egl_failed("use a context without a surface", error);
}

void gpu_leave(gpu_driver *driver)
{
    eglMakeCurrent(driver->display, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT);
}

/* The display stays, since EGL gives the same one to every user in the process. */
void gpu_close(gpu_driver *driver)
{
    for (int role = 0; role < GPU_ROLES; role++)
        if (driver->contexts[role])
            eglDestroyContext(driver->display, driver->contexts[role]);
    free(driver);
}

static td_code create_contexts(gpu_driver *driver, td_error *error)
{
    static const EGLint wanted[] = {EGL_RENDERABLE_TYPE, EGL_OPENGL_ES3_BIT, EGL_SURFACE_TYPE, 0,
                                    EGL_NONE};
    if (!eglInitialize(driver->display, NULL, NULL))
        return egl_failed("start a device", error);
    /* Without this, work that a reset of the GPU has ruined would seem to have succeeded. */
    const bool tells_resets = strstr(eglQueryString(driver->display, EGL_EXTENSIONS),
                                     "EGL_EXT_create_context_robustness");
    const EGLint version[] = {EGL_CONTEXT_MAJOR_VERSION,
                              3,
                              EGL_CONTEXT_MINOR_VERSION,
                              1,
                              tells_resets ? EGL_CONTEXT_OPENGL_RESET_NOTIFICATION_STRATEGY_EXT
                                           : EGL_NONE,
                              EGL_LOSE_CONTEXT_ON_RESET_EXT,
                              EGL_NONE};
    if (tells_resets)
        driver->reset_status =
            (PFNGLGETGRAPHICSRESETSTATUSEXTPROC)eglGetProcAddress("glGetGraphicsResetStatusEXT");
    EGLConfig config;
    EGLint configs = 0;
    eglChooseConfig(driver->display, wanted, &config, 1, &configs);
    for (int role = 0; role < GPU_ROLES; role++) {
        driver->contexts[role] = eglCreateContext(
            driver->display, configs ? config : EGL_NO_CONFIG_KHR, driver->contexts[0], version);
        if (!driver->contexts[role])
            return egl_failed("make an OpenGL ES 3.1 context", error);
    }
    return TD_OK;
}

static gpu_traits current_traits(void)
{
    const char *name = (const char *)glGetString(GL_RENDERER),
               *version = (const char *)glGetString(GL_VERSION);
    const bool emulated = gpu_is_software(name);
    GLint64 most_bound = 0, alignment = 0;
    glGetInteger64v(GL_MAX_SHADER_STORAGE_BLOCK_SIZE, &most_bound);
    glGetInteger64v(GL_SHADER_STORAGE_BUFFER_OFFSET_ALIGNMENT, &alignment);
    /* OpenGL ES tells neither the largest buffer nor how wide the device is. */
    gpu_traits traits = {
        .listed = {emulated ? TD_DEVICE_EMULATED : TD_DEVICE_GPU},
        .identity = gpu_cache_key(gpu_cache_key(0, name), version),
        .most_block_bytes = 1 << 30,
        .most_bound_bytes = most_bound,
        .alignment = td_max(alignment, VECTOR_BYTES),
        .threads = emulated ? 512 : 1 << 15,
    };
    snprintf(traits.listed.description, sizeof traits.listed.description, "%.100s, %.88s", name,
             version);
    return traits;
}

/* The standard promises only 4. See memory.glsl. */
static td_code check_current(const char *name, td_error *error)
{
    enum { STORAGE_BLOCKS = 6 };
    GLint blocks = 0;
    glGetIntegerv(GL_MAX_COMPUTE_SHADER_STORAGE_BLOCKS, &blocks);
    if (blocks < STORAGE_BLOCKS)
        return td_fail(error, TD_UNAVAILABLE,
                       "%s allows a shader %d storage blocks; the kernels need %d",
                       td_quote(name).text, blocks, STORAGE_BLOCKS);
    return TD_OK;
}

static td_code add_display(EGLDisplay display, gpu_found *found, td_error *error)
{
    gpu_driver *driver = calloc(1, sizeof *driver);
    if (!driver)
        return td_out_of_memory(error);
    driver->display = display;
    td_code code = create_contexts(driver, error);
    if (code == TD_OK)
        code = gpu_enter(driver, GPU_WORKER, error);
    if (code == TD_OK) {
        *found = (gpu_found){current_traits(), driver};
        code = check_current(found->traits.listed.description, error);
        gpu_leave(driver);
    }
    if (code != TD_OK)
        gpu_close(driver);
    return code;
}

td_code gpu_find_devices(gpu_found *found, int *count, td_error *error)
{
    const PFNEGLQUERYDEVICESEXTPROC query =
        (PFNEGLQUERYDEVICESEXTPROC)eglGetProcAddress("eglQueryDevicesEXT");
    /* Some vendors' libraries stop at EGL 1.4, which has no eglGetPlatformDisplay. */
    const PFNEGLGETPLATFORMDISPLAYEXTPROC display_of =
        (PFNEGLGETPLATFORMDISPLAYEXTPROC)eglGetProcAddress("eglGetPlatformDisplayEXT");
    EGLDeviceEXT devices[GPU_MOST_DEVICES];
    EGLint device_count = 0;
    if (query && display_of)
        query(GPU_MOST_DEVICES, devices, &device_count);
    td_error why = {.message = "no EGL driver is installed"};
    for (int i = 0; i < device_count; i++)
        *count += add_display(display_of(EGL_PLATFORM_DEVICE_EXT, devices[i], NULL), &found[*count],
                              &why) == TD_OK;

    /* Some vendors' drivers list no devices, and have only the default display. */
    EGLDisplay only = device_count ? EGL_NO_DISPLAY : eglGetDisplay(EGL_DEFAULT_DISPLAY);
    if (only != EGL_NO_DISPLAY)
        *count += add_display(only, found, &why) == TD_OK;
    return *count ? TD_OK : td_fail(error, TD_UNAVAILABLE, "%s", why.message);
}
