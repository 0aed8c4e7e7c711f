/* The part of a plan that no shape affects: the arithmetic, and the programs that it may need. */
#pragma once

#include "plugins/gpu/device.h"
#include "plugins/gpu/kernels/arguments.h"

typedef enum gpu_fold {
    FOLD_SUM,
    FOLD_SQUARES,
    FOLD_MOMENTS,
    FOLD_POWERS,
    FOLD_PRODUCT,
    FOLD_INTEGERS,
    FOLD_EXTREME,
    FOLD_RANKED,
    FOLD_END
} gpu_fold;

typedef enum gpu_kernel {
    KERNEL_REDUCE,
    KERNEL_COMBINE,
    KERNEL_POOL,
    KERNEL_TILE,
    KERNEL_END
} gpu_kernel;

typedef struct gpu_recipe {
    gpu_fold fold;
    bool fp64;
    bool may_need[KERNEL_END];
    gpu_arguments common; /* the options and the numbers, which every launch has */
} gpu_recipe;

/* Declines, with the reason, what the device cannot compute accurately. */
td_code gpu_recipe_of(const gpu_device *device, const td_job *job, gpu_recipe *recipe,
                      td_error *error);

int gpu_state_words(gpu_fold fold);

static inline int gpu_word_bytes(bool fp64)
{
    return fp64 ? 8 : 4;
}

/* How many cells, of four states each, a tile has room for. */
static inline int gpu_tile_cells(gpu_fold fold, bool fp64)
{
    return LOCAL_BYTES / (4 * gpu_state_words(fold) * gpu_word_bytes(fp64));
}

#define gpu_decline(error, ...) td_fail(error, TD_UNIMPLEMENTED, __VA_ARGS__)
