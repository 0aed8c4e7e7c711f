#include "plugins/gpu/source.h"

#include <ctype.h>

/* The files in kernels/, which the build embeds. */
extern const char gpu_source_arguments[], gpu_source_values[], gpu_source_squares[],
    gpu_source_fold_sum[], gpu_source_fold_squares[], gpu_source_fold_moments[],
    gpu_source_fold_powers[], gpu_source_fold_product[], gpu_source_fold_integers[],
    gpu_source_fold_extreme[], gpu_source_state[], gpu_source_reduce[], gpu_source_windows[],
    gpu_source_pool[], gpu_source_tile[];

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

gpu_variant gpu_variant_of(const gpu_device *device, const gpu_recipe *recipe, gpu_kernel kernel)
{
    gpu_variant variant = {kernel, recipe->fold, recipe->fp64};
    /* Combining does little work, so one program for each fold is enough. */
    if (!device->specialize || kernel == KERNEL_COMBINE)
        return variant;
    variant.specialized = true;
    gpu_options *o = &variant.options;
    *o = recipe->common.options;
    if (kernel == KERNEL_REDUCE)
        o->lanes_lie = o->adaptive = o->dilated = o->count_pad = o->volumetric = 0;
    return variant;
}

static void define_option(FILE *out, const gpu_variant *variant, const char *name, int value)
{
    fputs("#define ", out);
    for (const char *letter = name; *letter; letter++)
        fputc(toupper(*letter), out);
    if (variant->specialized)
        fprintf(out, " %d\n", value);
    else
        fprintf(out, " arg.options.%s\n", name);
}

static void define_all(FILE *out, const gpu_variant *variant)
{
    const int cells = variant->kernel == KERNEL_TILE ? gpu_tile_cells(variant->fold, variant->fp64)
                      : variant->kernel == KERNEL_POOL ? 1
                                                       : GROUP;
    fprintf(
        out, "#define FP64 %d\n#define WORDS %d\n#define LOCAL_CELLS %d\n#define COMBINING %d\n",
        variant->fp64, gpu_state_words(variant->fold), cells, variant->kernel == KERNEL_COMBINE);
#define DEFINE(name) define_option(out, variant, #name, variant->options.name);
    GPU_OPTIONS(DEFINE)
#undef DEFINE
}

char *gpu_source_of(const gpu_variant *variant)
{
    const char *const *fold = fold_sources[variant->fold], *const *kernel =
                                                               kernel_sources[variant->kernel];
    const char *const files[] = {gpu_source_dialect,
                                 gpu_source_arguments,
                                 gpu_source_memory,
                                 gpu_source_values,
                                 fold[0],
                                 fold[1],
                                 gpu_source_state,
                                 kernel[0],
                                 kernel[1]};
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return NULL;
    fputs(gpu_version_line, out);
    define_all(out, variant);
    for (size_t i = 0; i < TD_COUNT(files); i++)
        fputs(files[i], out);
    const bool failed = ferror(out);
    if (fclose(out) == 0 && !failed)
        return text;
    free(text);
    return NULL;
}
