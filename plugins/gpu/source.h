/* Puts the text of a program together. */
#pragma once

#include "plugins/gpu/recipe.h"

/* Everything that tells programs apart. It has no padding, so it can be compared as memory. */
typedef struct gpu_variant {
    gpu_kernel kernel;
    gpu_fold fold;
    int fp64, like_gpu, specialized;
    gpu_options options; /* zeros unless specialized */
} gpu_variant;

gpu_variant gpu_variant_of(const gpu_device *device, const gpu_recipe *recipe, gpu_kernel kernel);

/* Writes the fold and the kernel. */
void gpu_write_body(const gpu_variant *variant, FILE *out);

/* The caller frees it. NULL if memory is short. */
char *gpu_source_of(const gpu_variant *variant);
