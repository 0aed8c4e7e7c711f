/* Conversion between any two element types. */
#pragma once

#include "plugins/cpu/kernels.h"

/* Follows the rules of the `convert` kernel. The rows do not overlap. */
void convert(const kernels *k, element to, void *target, element from, const void *source,
             int64_t count);

pattern pattern_of(const kernels *k, element type, double value);
