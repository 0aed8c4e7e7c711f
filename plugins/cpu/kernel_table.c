/* The `kernels` of one instruction set. It is compiled once for each, like kernels/ and
 * glue/kernels/. */
#include "plugins/cpu/glue/kernels.h"
#include "plugins/cpu/kernels/folds.h"

#define FOLD_ROW(...)                                       \
    {__VA_ARGS__,                                           \
     NAME(rows, __VA_ARGS__),                               \
     POOLS(__VA_ARGS__) ? NAME(stacks, __VA_ARGS__) : NULL, \
     NAME(pixels, __VA_ARGS__),                             \
     NAME(picks, __VA_ARGS__),                              \
     NAME(runs, __VA_ARGS__),                               \
     NAME(strips, __VA_ARGS__)},

static const fold folds[] = {FOLDS(FOLD_ROW)};

static const fold *find_fold(element source, mapping map, element lane, combiner op)
{
    for (const fold *f = folds; f < folds + sizeof folds / sizeof *folds; f++)
        if (f->source == source && f->map == map && f->lane == lane && f->op == op)
            return f;
    return NULL;
}

const kernels LOCAL(kernels) = {
    .vector_bytes = VEC_BYTES,
    .pick_cost = {PICK_COST},
    .glue = &LOCAL(glue_kernels),
    .find_fold = find_fold,
    .convert = LOCAL(convert),
    .scale = LOCAL(scale),
    .apply = LOCAL(apply),
    .power = LOCAL(power),
    .deviate = LOCAL(deviate),
    .unorder = LOCAL(unorder),
    .drop_nan = LOCAL(drop_nan),
    .blank_nan = LOCAL(blank_nan),
    .blank = LOCAL(blank),
    .search_rows = LOCAL(search_rows),
    .search_runs = LOCAL(search_runs),
    .make_keys = LOCAL(make_keys),
    .key_rows = LOCAL(key_rows),
    .read_keys = LOCAL(read_keys),
};
