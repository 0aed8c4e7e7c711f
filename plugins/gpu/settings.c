#include "plugins/gpu/settings.h"

#include <string.h>

#include "core/error.h"
#include "core/parse.h"

char *gpu_cache_folder(const td_host *host)
{
    const char *root = host->setting(host, "cache-dir");
    char *folder;
    return root && *root && asprintf(&folder, "%s/%s", root, gpu_backend_name) >= 0 ? folder : NULL;
}

/* Leaves `is_first` alone if the setting is absent or auto. */
static td_code read_choice(const td_host *host, const char *name, const char *first,
                           const char *second, bool *is_first, td_error *error)
{
    const char *text = host->setting(host, name);
    if (!text || strcmp(text, "auto") == 0)
        return TD_OK;
    if (strcmp(text, first) != 0 && strcmp(text, second) != 0)
        return td_invalid(error, "%s is %s; it must be auto, %s or %s", name, td_quote(text).text,
                          first, second);
    *is_first = strcmp(text, first) == 0;
    return TD_OK;
}

static td_code lower_limit(const td_host *host, const char *name, int64_t *limit, td_error *error)
{
    enum { PAGE = 4096 };
    const char *text = host->setting(host, name);
    int64_t bytes = *limit;
    if (text && (!td_parse_size(text, &bytes) || bytes < PAGE))
        return td_invalid(error, "%s is %s; it must be a size of at least 4K", name,
                          td_quote(text).text);
    *limit = td_min(*limit, bytes) / PAGE * PAGE;
    return TD_OK;
}

td_code gpu_apply_settings(gpu_device *device, td_error *error)
{
    enum { THREADS_OF_A_GPU = 1 << 16 };
    const td_host *host = device->host;
    gpu_traits *traits = &device->traits;
    const bool is_gpu = traits->listed.kind == TD_DEVICE_GPU;
    bool may_share = true;
    device->like_gpu = is_gpu;
    device->specialize = true;
    TD_TRY(read_choice(host, "gpu-tuning", "gpu", "cpu", &device->like_gpu, error));
    TD_TRY(read_choice(host, "gpu-programs", "specialized", "general", &device->specialize, error));
    TD_TRY(read_choice(host, "gpu-memory", "shared", "device", &may_share, error));
    TD_TRY(lower_limit(host, "gpu-max-buffer", &traits->most_block_bytes, error));
    TD_TRY(lower_limit(host, "gpu-max-binding", &traits->most_bound_bytes, error));

    traits->most_bound_bytes = td_min(traits->most_bound_bytes, traits->most_block_bytes);
    traits->listed.host_memory &= may_share;
    if (traits->listed.host_memory)
        traits->alignment = 1;
    if (device->like_gpu && !is_gpu)
        traits->threads = THREADS_OF_A_GPU;
    return TD_OK;
}
