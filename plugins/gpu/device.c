#include "plugins/gpu/device.h"

#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "core/error.h"

bool gpu_is_software(const char *name)
{
    static const char *const renderers[] = {"llvmpipe", "softpipe",     "lavapipe", "swiftshader",
                                            "oclgrind", "Basic Render", "software", "emulation"};
    for (size_t i = 0; i < TD_COUNT(renderers); i++)
        if (strcasestr(name, renderers[i]))
            return true;
    return false;
}

td_code gpu_begin_turn(gpu_turn *turn, gpu_device *device, gpu_role role, td_error *error)
{
    pthread_mutex_lock(&device->locks[role]);
    const td_code code = gpu_enter(device->driver, role, error);
    if (code == TD_OK)
        *turn = (gpu_turn){device, role};
    else
        pthread_mutex_unlock(&device->locks[role]);
    return code;
}

void gpu_end_turn(gpu_turn *turn)
{
    if (!turn->device)
        return;
    gpu_leave(turn->device->driver);
    pthread_mutex_unlock(&turn->device->locks[turn->role]);
}

td_code gpu_reserve(gpu_device *device, gpu_scratch *scratch, int64_t bytes, td_error *error)
{
    if (bytes <= scratch->bytes)
        return TD_OK;
    if (scratch->block)
        gpu_release_block(scratch->block);
    *scratch = (gpu_scratch){0};
    TD_TRY(gpu_allocate(device->driver, bytes, &scratch->block, error));
    scratch->bytes = bytes;
    return TD_OK;
}

/* A lost context stays lost, and some drivers cannot make another in the same process. */
td_code gpu_settle(gpu_device *device, td_code code, td_error *error)
{
    td_error why;
    const td_code finished = gpu_finish(device->driver, &why);
    if (finished == TD_UNAVAILABLE) {
        gpu_log(device, TD_LOG_ERROR, "the device is lost, so this process ends: %s", why.message);
        _exit(EXIT_FAILURE);
    }
    return code == TD_OK && finished != TD_OK ? td_fail(error, finished, "%s", why.message) : code;
}

void gpu_log(const gpu_device *device, td_log_level level, const char *format, ...)
{
    char line[768];
    const int length = snprintf(line, sizeof line, "%s: ", device->traits.listed.name);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - (size_t)length, format, arguments);
    va_end(arguments);
    device->host->log(device->host, level, line);
}
