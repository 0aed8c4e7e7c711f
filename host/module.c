#include "host/module.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/error.h"

#define broken(error, ...) td_fail(error, TD_FAILED_PRECONDITION, __VA_ARGS__)

/* dlopen maps a half-copied file without complaint and dies of SIGBUS on the missing part. A
 * linker writes the section table last, so a whole file holds all of it. */
static bool is_truncated(const char *path)
{
    ElfW(Ehdr) header;
    struct stat file;
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    const bool is_elf = fstat(fd, &file) == 0 &&
                        read(fd, &header, sizeof header) == sizeof header &&
                        memcmp(header.e_ident, ELFMAG, SELFMAG) == 0;
    close(fd);
    return is_elf &&
           header.e_shoff + (uint64_t)header.e_shnum * header.e_shentsize > (uint64_t)file.st_size;
}

static td_code take_table(td_module *module, td_error *error)
{
    const td_plugin *(*entry)(void);
    *(void **)&entry = dlsym(module->library, "td_plugin_entry");
    const td_plugin *table = entry ? entry() : NULL;
    if (!table)
        return broken(error, "it is not a tensord plugin: td_plugin_entry gives no table");
    if (table->abi != TD_PLUGIN_ABI)
        return broken(error, "it was built for plugin ABI %u; this version needs %d", table->abi,
                      TD_PLUGIN_ABI);

    td_plugin *calls = &module->calls;
    memcpy(calls, table, (size_t)td_min(table->size, sizeof *calls));
    if (!calls->name || !calls->open || !calls->close || !calls->list_devices || !calls->validate ||
        !calls->prepare || !calls->release_plan || !calls->run)
        return broken(error, "its table lacks a name or a required function");
    if (!*calls->name || calls->name[strspn(calls->name, "abcdefghijklmnopqrstuvwxyz0123456789-")])
        return broken(error, "its name is %s; it must be lower-case letters, digits and '-'",
                      td_quote(calls->name).text);
    return TD_OK;
}

static td_code load(td_module *module, const char *path, const td_host *host, td_error *error)
{
    /* A path without a slash would make dlopen search the system's libraries. */
    TD_AUTO_FREE char *absolute = realpath(path, NULL);
    if (!absolute)
        return broken(error, "%s", strerror(errno));
    if (is_truncated(absolute))
        return broken(error, "the file is truncated");
    module->library = dlopen(absolute, RTLD_NOW | RTLD_LOCAL);
    if (!module->library)
        return broken(error, "%s", dlerror());
    TD_TRY(take_table(module, error));

    const td_plugin *calls = &module->calls;
    td_instance *instance = NULL;
    td_error reason = {.message = "it failed to open"};
    if (calls->open(host, &instance, &reason) != TD_OK)
        return broken(error, "%.*s", (int)sizeof reason.message, reason.message);
    module->instance = instance;

    module->device_count = calls->list_devices(instance, &module->devices);
    if (module->device_count < 1)
        return broken(error, "it found no device");
    const bool has_buffers =
        calls->allocate_buffer && calls->release_buffer && calls->upload && calls->download;
    for (int i = 0; i < module->device_count; i++)
        if (!module->devices[i].host_memory && !has_buffers)
            return broken(error, "device %d has its own memory, but the table lacks buffers", i);
    return TD_OK;
}

td_code td_module_open(td_module *module, const char *path, const td_host *host, td_error *error)
{
    *module = (td_module){0};
    const td_code code = load(module, path, host, error);
    if (code != TD_OK)
        td_module_close(module);
    return code;
}

void td_module_close(td_module *module)
{
    if (module->instance)
        module->calls.close(module->instance);
    if (module->library)
        dlclose(module->library);
    *module = (td_module){0};
}
