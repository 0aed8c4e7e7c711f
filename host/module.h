/* A plugin, loaded into this process and opened. */
#pragma once

#include <tensord/plugin.h>

typedef struct td_module {
    void *library;
    td_plugin calls; /* entries that the plugin's table is too short for are NULL */
    td_instance *instance;
    const td_device *devices;
    int device_count; /* at least 1 */
} td_module;

/* Fails with the reason if the file is not a whole, working plugin of this ABI. */
td_code td_module_open(td_module *module, const char *path, const td_host *host, td_error *error);

/* Takes a zeroed module too. */
void td_module_close(td_module *module);
