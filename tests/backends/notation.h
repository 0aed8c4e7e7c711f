/* Short forms for writing trials out in tables. */
#pragma once

#include <math.h>

#include "tests/backends/trial.h"

#define SHAPE(type, rank, ...)                 \
    {                                          \
        type, .shape = { rank, {__VA_ARGS__} } \
    }

#define GIVEN(...) .filling = FILL_LISTED, .values = NUMBERS(__VA_ARGS__)
#define ROW(type, ...) \
    SHAPE(type, 1, sizeof(double[]){__VA_ARGS__} / sizeof(double)), GIVEN(__VA_ARGS__)
#define GIVES(...) .known = NUMBERS(__VA_ARGS__)
#define INF INFINITY
