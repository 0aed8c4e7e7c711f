#include "daemon/backends/registry.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#include "core/error.h"
#include "daemon/backends/port.h"
#include "host/log.h"

static int is_plugin_file(const struct dirent *entry)
{
    return fnmatch("*.so", entry->d_name, FNM_PERIOD) == 0;
}

static td_code add_backend(td_registry *registry, td_backend *backend, td_error *error)
{
    if (!backend)
        return td_out_of_memory(error);
    td_backend **grown =
        reallocarray(registry->backends, registry->backend_count + 1, sizeof(td_backend *));
    if (!grown) {
        td_backend_destroy(backend);
        return td_out_of_memory(error);
    }
    registry->backends = grown;
    grown[registry->backend_count++] = backend;
    if (backend->state == TD_BACKEND_FAILED)
        td_log(TD_LOG_WARNING, "skipping plugin %s: %s", backend->file,
               td_backend_status_of(backend).problem.message);
    return TD_OK;
}

static td_code add_isolated(td_registry *registry, const char *path, const td_settings *settings,
                            td_error *error)
{
    td_backend *backend = td_isolated_backend_create(path, settings);
    const td_backend *other = backend ? td_registry_find(registry, backend->name) : NULL;
    if (!other)
        return add_backend(registry, backend, error);
    td_log(TD_LOG_WARNING, "skipping plugin isolated/%s: %s already provides the backend %s",
           backend->file, other->file, other->name);
    td_backend_destroy(backend);
    return TD_OK;
}

/* Without a host, its plugins are isolated, and it need not exist. */
static td_code add_folder(td_registry *registry, const char *folder, const td_settings *settings,
                          const td_host *host, td_error *error)
{
    struct dirent **files;
    const int count = scandir(folder, &files, is_plugin_file, alphasort);
    if (count < 0 && !host && errno == ENOENT)
        return TD_OK;
    if (count < 0)
        return td_fail(error, TD_NOT_FOUND, "cannot read plugin-dir %s: %s", folder,
                       strerror(errno));
    td_code code = TD_OK;
    for (int i = 0; i < count && code == TD_OK; i++) {
        char path[PATH_MAX + NAME_MAX + 1];
        snprintf(path, sizeof path, "%s/%s", folder, files[i]->d_name);
        code = host ? add_backend(registry,
                                  td_local_backend_create(path, host, registry->backends,
                                                          registry->backend_count),
                                  error)
                    : add_isolated(registry, path, settings, error);
    }
    for (int i = 0; i < count; i++)
        free(files[i]);
    free(files);
    return code;
}

td_code td_registry_load(td_registry *registry, const td_settings *settings, const td_host *host,
                         td_error *error)
{
    *registry = (td_registry){.inquiries = TD_ERRANDS_INIT};
    const char *folder = settings->plugin_dir;
    char isolated[PATH_MAX];
    snprintf(isolated, sizeof isolated, "%s/isolated", folder);
    TD_TRY(add_folder(registry, folder, settings, host, error));
    TD_TRY(add_folder(registry, isolated, settings, NULL, error));
    /* Isolated ones come last, and count only if they are all that there is. */
    for (size_t i = 0; i < registry->backend_count; i++)
        if (td_backend_is_ready(registry->backends[i]) || registry->backends[0]->isolated)
            return TD_OK;
    return td_fail(error, TD_FAILED_PRECONDITION, "plugin-dir %s has no plugin that works", folder);
}

td_backend *td_registry_find(const td_registry *registry, const char *name)
{
    for (size_t i = 0; i < registry->backend_count; i++) {
        td_backend *backend = registry->backends[i];
        if ((backend->isolated || td_backend_is_ready(backend)) && strcmp(backend->name, name) == 0)
            return backend;
    }
    return NULL;
}

void td_registry_interrupt(const td_registry *registry)
{
    for (size_t i = 0; i < registry->backend_count; i++)
        td_backend_interrupt(registry->backends[i]);
}

void td_registry_clear(td_registry *registry)
{
    td_errands_finish(&registry->inquiries);
    for (size_t i = 0; i < registry->backend_count; i++)
        td_backend_destroy(registry->backends[i]);
    free(registry->backends);
    *registry = (td_registry){0};
}
