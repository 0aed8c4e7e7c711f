/* The reference's geometry: which elements make each output. It reads the op as the user wrote it,
 * so it checks shape inference too. */
#pragma once

#include "tests/backends/statistics.h"

/* Called for each element of each output. Returning false stops the walk. */
typedef bool verdict_fn(void *context, int output, int64_t index, bounds expected);

/* False if the op must be refused for having no room for a window. */
bool reference_spec(const td_op *op, const td_spec *input, td_spec *output);

/* `mask` may be NULL. Bounds are in stored units: a quantized output's are codes. */
void reference_walk(const td_op *op, const td_tensor *input, const td_tensor *mask,
                    verdict_fn *verdict, void *context);
