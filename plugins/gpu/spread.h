/* Spreads the work of one box over threads. */
#pragma once

#include "plugins/gpu/nest.h"

/* A launch without its memory. `arguments` lacks only offsets and the pitches of states. */
typedef struct gpu_spread {
    gpu_kernel kernel;
    int64_t groups;
    gpu_arguments arguments;
} gpu_spread;

gpu_spread gpu_spread_reduction(const gpu_device *device, const gpu_recipe *recipe,
                                const gpu_nest *nest, const gpu_box *box);

/* `alone`: the box holds its outputs' whole windows. */
gpu_spread gpu_spread_pooling(const gpu_device *device, const gpu_recipe *recipe,
                              const gpu_nest *nest, const gpu_box *box, bool alone);

/* A pass over the states that earlier launches left. */
gpu_spread gpu_spread_combining(const gpu_recipe *recipe, int64_t outputs, int64_t parts);

/* A pitch may not fit in an int where nothing multiplies it. */
static inline int gpu_pitch_over(int64_t pitch, int64_t size)
{
    return size > 1 ? (int)pitch : 0;
}
