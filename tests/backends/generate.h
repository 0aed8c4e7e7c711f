/* The parts of random trials. */
#pragma once

#include "core/util.h"
#include "tests/backends/random.h"
#include "tests/backends/trial.h"

#define PICK(random, array) (array)[random_between(random, 0, TD_COUNT(array) - 1)]

/* 1 to `most`, evenly spread over the orders of magnitude. */
int64_t random_size(uint64_t *random, int64_t most);

/* About `budget` elements at most, in an order that favours no axis. */
td_shape random_shape(uint64_t *random, int64_t rank, int64_t budget);

td_quant random_quant(uint64_t *random, td_dtype dtype);

td_dtype random_dtype(uint64_t *random);

/* A type, sometimes quantized, and no shape. */
td_spec random_type(uint64_t *random);

/* Completes a trial that has its input's type, with about `budget` elements. */
typedef void trial_maker(uint64_t *random, trial *t, int64_t budget);

void run_random_trials(harness *h, trial_maker *make, int64_t count, int64_t least_budget,
                       int64_t most_budget);
