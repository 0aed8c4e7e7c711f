#include "tests/backends/generate.h"

#include <math.h>

int64_t random_size(uint64_t *random, int64_t most)
{
    const double share = (random_signed_unit(random) + 1) / 2;
    return td_clamp((int64_t)pow((double)most + 1, share), 1, td_max(most, 1));
}

td_shape random_shape(uint64_t *random, int64_t rank, int64_t budget)
{
    td_shape shape = {rank};
    for (int64_t axis = 0; axis < rank; axis++) {
        const int64_t left = rank - axis;
        const int64_t fair = (int64_t)pow((double)budget, fmin(1, 1.7 / (double)left));
        const int64_t length = left == 1 && !one_in(random, 3) ? random_between(random, 1, budget)
                                                               : random_size(random, fair);
        const int64_t place = random_between(random, 0, axis);
        shape.dims[axis] = shape.dims[place];
        shape.dims[place] = one_in(random, 150) ? 0 : length;
        budget = td_max(budget / length, 1);
    }
    return shape;
}

td_quant random_quant(uint64_t *random, td_dtype dtype)
{
    static const float scales[] = {0.2F, 1, 0.003F, 7.5F, 0.05F};
    return (td_quant){PICK(random, scales),
                      (int32_t)random_between(random, 0, 255) - (dtype == TD_INT8 ? 128 : 0)};
}

td_dtype random_dtype(uint64_t *random)
{
    return (td_dtype)random_between(random, TD_FLOAT16, TD_DTYPE_END - 1);
}

td_spec random_type(uint64_t *random)
{
    td_spec spec = {one_in(random, 4) ? TD_FLOAT32 : random_dtype(random)};
    if ((spec.dtype == TD_INT8 || spec.dtype == TD_UINT8) && one_in(random, 2))
        spec.quant = random_quant(random, spec.dtype);
    return spec;
}

void run_random_trials(harness *h, trial_maker *make, int64_t count, int64_t least_budget,
                       int64_t most_budget)
{
    uint64_t seeds = h->seed ^ (uint64_t)most_budget;
    for (int64_t i = 0; i < count; i++) {
        uint64_t random = random_bits(&seeds);
        trial t = {.seed = random_bits(&random)};
        t.input = random_type(&random);
        make(&random, &t, least_budget * random_size(&random, most_budget / least_budget));
        run_trial(h, &t);
    }
}
