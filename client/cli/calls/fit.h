/* The steps that an op of the command line becomes, given what its input is. */
#pragma once

#include "client/cli/calls/source.h"

enum { MOST_OP_STEPS = 2 };

/* Whether the op can take a column-major array as it lies. */
bool fits_reversed(const options *o);

td_code fit_op(const options *o, const source *subject, td_step steps[MOST_OP_STEPS], size_t *count,
               td_error *error);
