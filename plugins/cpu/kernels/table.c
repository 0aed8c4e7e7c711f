#include "plugins/cpu/kernels/local.h"

const kernels LOCAL(kernels) = {
    .vector_bytes = VEC_BYTES,
    .pick_cost = PICK_COST,
    .find_fold = LOCAL(find_fold),
    .convert = LOCAL(convert),
    .scale = LOCAL(scale),
    .apply = LOCAL(apply),
    .unorder = LOCAL(unorder),
    .drop_nan = LOCAL(drop_nan),
    .blank = LOCAL(blank),
    .make_keys = LOCAL(make_keys),
    .read_keys = LOCAL(read_keys),
};
