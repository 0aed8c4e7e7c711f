/* The functions behind this instruction set's `glue_kernels` table, which documents them. */
#pragma once

#include "plugins/cpu/glue/kernels.h"
#include "plugins/cpu/kernels/local.h"

/* clang-format off */
#define GLUE_KERNELS(X)                                                                      \
    X(find_binary) X(repeat) X(wrap) X(round_even) X(truncate) X(to_odd_float) X(quantize)   \
    X(dequantize) X(sigmoid) X(transpose) X(exponentiate_lines) X(divide_lines) X(make_keys) \
    X(count_at_most) X(keep_at_most) X(find_zeros) X(lowest_in_columns) X(best_in_columns)   \
    X(rank)
/* clang-format on */

#define GLUE(name) LOCAL(glue_##name)
#define DECLARE_GLUE_KERNEL(name) __typeof__(*((glue_kernels *)NULL)->name) GLUE(name);
GLUE_KERNELS(DECLARE_GLUE_KERNEL)
