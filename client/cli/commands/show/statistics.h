/* What `show` says of all elements. */
#pragma once

#include "client/cli/commands/show/gather.h"

/* Of real values, so dequantized, and without the NaNs. */
typedef struct statistics {
    long double min, max;
    double mean, std;
    int64_t nans;
} statistics;

/* A resident tensor is measured by its daemon. The tensor must have elements. */
td_code measure_specimen(const specimen *s, statistics *found, td_error *error);
