/* The parts that all recipes are made of. */
#pragma once

#include "plugins/cpu/recipe.h"

static inline bool is_quantized(const goal *g)
{
    return g->source_quant.scale != 0;
}

/* What one step of a code is worth in the result. Beyond these bounds every code saturates or is
 * the zero point, and within them squares stay in range. */
double code_scale(const goal *g);

double identity_of(combiner op);

pass pass_with(const kernels *k, const goal *g, element carrier, const fold *f);

/* A fold that leaves the absent elements out by itself, or NULL. */
const fold *skipping_fold(const kernels *k, const goal *g, mapping map, element lane, combiner op);

/* Converts elements no further than the folds that are built demand. */
pass plain_pass(const kernels *k, const goal *g, mapping map, element lane, combiner op);

/* A pass over the real values of the elements. */
pass real_pass(const kernels *k, const goal *g, prelude before, mapping map, element real,
               combiner op);

/* Real passes take the zero point off codes, but for pooling they leave the scale to the end. */
method real_method(const goal *g, pass total, element real);

/* On the magnitude of a sum of integers or codes. */
double sum_bound(const goal *g, mapping map);

/* The narrowest lanes in which that sum cannot overflow, or else I64. */
element integer_lane(const goal *g, mapping map);
