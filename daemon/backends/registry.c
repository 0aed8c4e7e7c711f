#include "daemon/backends/registry.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#include "core/error.h"
#include "host/log.h"

static int is_plugin_file(const struct dirent *entry)
{
    return fnmatch("*.so", entry->d_name, FNM_PERIOD) == 0;
}

static td_code open_backend(const td_registry *registry, td_backend *backend, const char *folder,
                            const td_host *host)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, backend->file);
    TD_TRY(td_module_open(&backend->module, path, host, &backend->problem));
    for (const td_backend *other = registry->backends; other < backend; other++) {
        if (other->problem.code == TD_OK &&
            strcmp(other->module.calls.name, backend->module.calls.name) == 0) {
            td_module_close(&backend->module);
            return td_fail(&backend->problem, TD_ALREADY_EXISTS,
                           "%s already provides the backend %s", other->file,
                           other->module.calls.name);
        }
    }
    return TD_OK;
}

static td_code add_devices(td_registry *registry, const td_module *module, td_error *error)
{
    td_backend_device *devices = reallocarray(
        registry->devices, registry->device_count + (size_t)module->device_count, sizeof *devices);
    if (!devices)
        return td_out_of_memory(error);
    registry->devices = devices;
    for (int i = 0; i < module->device_count; i++) {
        const td_backend_device device = {module, &module->devices[i],
                                          td_plan_cache_create(module, i)};
        if (!device.plans)
            return td_out_of_memory(error);
        devices[registry->device_count++] = device;
        td_log(TD_LOG_INFO, "backend %s on %s (%s)", module->calls.name, device.facts->name,
               device.facts->description);
    }
    return TD_OK;
}

static td_code load_files(td_registry *registry, struct dirent **files, size_t count,
                          const char *folder, const td_host *host, td_error *error)
{
    registry->backends = calloc(count + 1, sizeof *registry->backends);
    if (!registry->backends)
        return td_out_of_memory(error);
    for (size_t i = 0; i < count; i++) {
        td_backend *backend = &registry->backends[registry->backend_count++];
        backend->file = strdup(files[i]->d_name);
        if (!backend->file)
            return td_out_of_memory(error);
        if (open_backend(registry, backend, folder, host) == TD_OK)
            TD_TRY(add_devices(registry, &backend->module, error));
        else
            td_log(TD_LOG_WARNING, "skipping plugin %s: %s", backend->file,
                   backend->problem.message);
    }
    if (registry->device_count == 0)
        return td_fail(error, TD_FAILED_PRECONDITION, "plugin-dir %s has no plugin that works",
                       folder);
    return TD_OK;
}

td_code td_registry_load(td_registry *registry, const char *folder, const td_host *host,
                         td_error *error)
{
    *registry = (td_registry){0};
    struct dirent **files;
    const int count = scandir(folder, &files, is_plugin_file, alphasort);
    if (count < 0)
        return td_fail(error, TD_NOT_FOUND, "cannot read plugin-dir %s: %s", folder,
                       strerror(errno));
    const td_code code = load_files(registry, files, (size_t)count, folder, host, error);
    for (int i = 0; i < count; i++)
        free(files[i]);
    free(files);
    return code;
}

void td_registry_clear(td_registry *registry)
{
    for (size_t i = 0; i < registry->device_count; i++)
        td_plan_cache_destroy(registry->devices[i].plans);
    for (size_t i = 0; i < registry->backend_count; i++) {
        td_module_close(&registry->backends[i].module);
        free(registry->backends[i].file);
    }
    free(registry->devices);
    free(registry->backends);
    *registry = (td_registry){0};
}
