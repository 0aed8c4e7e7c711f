/* The settings that docs/gpu.md lists. */
#pragma once

#include "plugins/gpu/device.h"

/* NULL if programs are not to be kept on disk. The caller frees it. */
char *gpu_cache_folder(const td_host *host);

/* Sets the device's tuning, and lowers its traits where settings say so. */
td_code gpu_apply_settings(gpu_device *device, td_error *error);
