#include "plugins/gpu/programs.h"

#include <string.h>
#include <utlist.h>

#include "core/error.h"
#include "plugins/gpu/disk_cache.h"
#include "plugins/gpu/run.h"
#include "plugins/gpu/source.h"

/* Entries are only ever put at the head, so the list can be read without waiting for a compile. */
typedef struct gpu_cached {
    gpu_variant variant;
    gpu_program *program;
    bool warm; /* the worker's */
    struct gpu_cached *next;
} gpu_cached;

static gpu_cached *find(gpu_device *device, const gpu_variant *variant)
{
    gpu_cached *entry;
    LL_FOREACH(__atomic_load_n(&device->programs, __ATOMIC_ACQUIRE), entry)
        if (memcmp(&entry->variant, variant, sizeof *variant) == 0)
            break;
    return entry;
}

static void save(gpu_device *device, uint64_t key, gpu_program *program)
{
    size_t bytes;
    TD_AUTO_FREE void *saved = gpu_save(program, &bytes);
    td_error why;
    if (saved && gpu_cache_write(device->cache_folder, key, saved, bytes, &why) != TD_OK) {
        gpu_log(device, TD_LOG_WARNING, "%s; programs will be kept only in memory", why.message);
        device->cache_folder = NULL;
    }
}

static td_code build(gpu_device *device, const char *source, gpu_program **program, td_error *error)
{
    const int64_t start = td_now_ns();
    const uint64_t key = gpu_cache_key(device->traits.identity, source);
    size_t bytes = 0;
    TD_AUTO_FREE void *stored =
        device->cache_folder ? gpu_cache_read(device->cache_folder, key, &bytes) : NULL;
    *program = stored ? gpu_restore(device->driver, stored, bytes) : NULL;
    const bool loaded = *program != NULL;
    if (!loaded)
        TD_TRY(gpu_compile(device->driver, source, program, error));
    if (!loaded && device->cache_folder)
        save(device, key, *program);
    gpu_log(device, TD_LOG_DEBUG, "%s a program in %.3f s", loaded ? "loaded" : "compiled",
            (double)(td_now_ns() - start) / 1e9);
    return TD_OK;
}

static td_code add(gpu_device *device, const gpu_variant *variant, gpu_cached **added,
                   td_error *error)
{
    GPU_TURN turn = {0};
    TD_TRY(gpu_begin_turn(&turn, device, GPU_COMPILER, error));
    *added = find(device, variant);
    if (*added)
        return TD_OK;

    TD_AUTO_FREE char *source = gpu_source_of(variant);
    TD_AUTO_FREE gpu_cached *entry = malloc(sizeof *entry);
    if (!source || !entry)
        return td_out_of_memory(error);
    *entry = (gpu_cached){*variant, .next = device->programs};
    TD_TRY(build(device, source, &entry->program, error));
    *added = entry;
    __atomic_store_n(&device->programs, entry, __ATOMIC_RELEASE);
    entry = NULL;
    return TD_OK;
}

static td_code ready_program(gpu_device *device, gpu_variant variant, gpu_program **program,
                             td_error *error)
{
    gpu_cached *entry = find(device, &variant);
    if (!entry)
        TD_TRY(add(device, &variant, &entry, error));
    GPU_TURN turn = {0};
    TD_TRY(gpu_begin_turn(&turn, device, GPU_WORKER, error));
    if (!entry->warm)
        TD_TRY(gpu_warm_up(device, entry->program, error));
    entry->warm = true;
    *program = entry->program;
    return TD_OK;
}

td_code gpu_programs_for(gpu_device *device, const gpu_recipe *recipe,
                         gpu_program *programs[KERNEL_END], td_error *error)
{
    for (gpu_kernel kernel = 0; kernel < KERNEL_END; kernel++)
        if (recipe->may_need[kernel])
            TD_TRY(ready_program(device, gpu_variant_of(device, recipe, kernel), &programs[kernel],
                                 error));
    return TD_OK;
}

void gpu_release_programs(gpu_device *device)
{
    gpu_cached *entry, *next;
    LL_FOREACH_SAFE(device->programs, entry, next) {
        gpu_release_program(entry->program);
        free(entry);
    }
    device->programs = NULL;
}
