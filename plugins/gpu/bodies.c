#include "plugins/gpu/source.h"

/* The files in kernels/, which the build embeds. */
extern const char gpu_source_squares[], gpu_source_fold_sum[], gpu_source_fold_squares[],
    gpu_source_fold_moments[], gpu_source_fold_powers[], gpu_source_fold_product[],
    gpu_source_fold_integers[], gpu_source_fold_extreme[], gpu_source_state[], gpu_source_reduce[],
    gpu_source_windows[], gpu_source_pool[], gpu_source_tile[];

static const char *const fold_sources[FOLD_END][2] = {
    [FOLD_SUM] = {"", gpu_source_fold_sum},
    [FOLD_SQUARES] = {gpu_source_squares, gpu_source_fold_squares},
    [FOLD_MOMENTS] = {gpu_source_squares, gpu_source_fold_moments},
    [FOLD_POWERS] = {"", gpu_source_fold_powers},
    [FOLD_PRODUCT] = {"", gpu_source_fold_product},
    [FOLD_INTEGERS] = {"", gpu_source_fold_integers},
    [FOLD_EXTREME] = {"", gpu_source_fold_extreme},
    [FOLD_RANKED] = {"", gpu_source_fold_extreme},
};

static const char *const kernel_sources[KERNEL_END][2] = {
    [KERNEL_REDUCE] = {"", gpu_source_reduce},
    [KERNEL_COMBINE] = {"", gpu_source_reduce},
    [KERNEL_POOL] = {gpu_source_windows, gpu_source_pool},
    [KERNEL_TILE] = {gpu_source_windows, gpu_source_tile},
};

void gpu_write_body(const gpu_variant *variant, FILE *out)
{
    const char *const *fold = fold_sources[variant->fold];
    const char *const *kernel = kernel_sources[variant->kernel];
    fprintf(out, "%s%s%s%s%s", fold[0], fold[1], gpu_source_state, kernel[0], kernel[1]);
}
