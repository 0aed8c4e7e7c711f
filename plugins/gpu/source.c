#include "plugins/gpu/source.h"

#include <ctype.h>

extern const char gpu_source_arguments[], gpu_source_values[];

gpu_variant gpu_variant_of(const gpu_device *device, const gpu_recipe *recipe, gpu_kernel kernel)
{
    gpu_variant variant = {kernel, recipe->fold, recipe->fp64, .like_gpu = true};
    /* Combining does little work, so one program for each fold is enough. */
    if (!device->specialize || kernel == KERNEL_COMBINE)
        return variant;
    variant.specialized = true;
    variant.like_gpu = device->like_gpu;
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
    fprintf(out, "#define LIKE_GPU %d\n", variant->like_gpu);
#define DEFINE(name) define_option(out, variant, #name, variant->options.name);
    GPU_OPTIONS(DEFINE)
#undef DEFINE
}

char *gpu_source_of(const gpu_variant *variant)
{
    const char *const prelude[] = {gpu_source_dialect, gpu_source_arguments, gpu_source_memory,
                                   gpu_source_values};
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return NULL;
    fputs(gpu_version_line, out);
    define_all(out, variant);
    for (size_t i = 0; i < TD_COUNT(prelude); i++)
        fputs(prelude[i], out);
    gpu_write_body(variant, out);
    const bool failed = ferror(out);
    if (fclose(out) == 0 && !failed)
        return text;
    free(text);
    return NULL;
}
