/* Compiled programs, kept in memory until the device closes. */
#pragma once

#include "plugins/gpu/recipe.h"

/* Gives every program that the recipe may need, whatever the shape, ready to launch. It takes its
 * own turns. */
td_code gpu_programs_for(gpu_device *device, const gpu_recipe *recipe,
                         gpu_program *programs[KERNEL_END], td_error *error);

/* The worker's, when nothing else uses the device. */
void gpu_release_programs(gpu_device *device);
