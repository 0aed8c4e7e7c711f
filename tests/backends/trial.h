/* One op on one generated input, and the harness that judges a plugin by it. */
#pragma once

#include "host/module.h"

typedef enum filling {
    FILL_UNIFORM,  /* floats in [-1, 1], integers over their whole range */
    FILL_TIES,     /* a few small values, zeros of both signs among them */
    FILL_SPARSE,   /* all zero or all nonzero, but for a rare exception */
    FILL_SPECIALS, /* uniform, with some NaNs and infinities */
    FILL_HUGE,     /* near the type's largest */
    FILL_TINY,     /* squares underflow */
    FILL_CLOSE,    /* a large mean and a spread of a few ulp */
    FILL_CONSTANT, /* rounding errors all point one way */
    FILL_FACTORS,  /* long products stay in range */
    FILL_SPREAD,   /* both signs and many magnitudes */
    FILL_RISING,   /* each is at least the one before */
    FILL_LISTED    /* `values`, over and over */
} filling;

typedef struct number_list {
    size_t count;
    const double *at;
} number_list;

#define NUMBERS(...)                                                     \
    {                                                                    \
        sizeof(double[]){__VA_ARGS__} / sizeof(double), (const double[]) \
        {                                                                \
            __VA_ARGS__                                                  \
        }                                                                \
    }

typedef struct trial {
    const char *name; /* optional */
    td_op op;
    td_spec input, mask; /* no mask if it has no type */
    filling filling;
    uint64_t seed;
    number_list values;
    number_list known; /* if any: the right outputs, which the reference must give too */
    bool refused;      /* validation must refuse it */
    td_spec other;     /* the second input of a binary op, filled like the first */
    number_list other_values;
} trial;

typedef struct tally {
    int64_t passed, failed, declined;
} tally;

/* Counts an outcome, and returns false for a failure. */
bool tally_up(tally *t, td_code outcome);

typedef struct harness {
    td_module serial, threaded; /* the same plugin, on one thread and on several */
    int device;
    uint64_t seed;
    int64_t random_count;
    int64_t only;      /* the one trial to run, or -1 */
    int64_t every;     /* if above 1, only one trial in this many runs */
    unsigned required; /* a bit for each dtype; see required.h */
    const char *cases; /* the file of suite_cases, or NULL */
    bool verbose;
    int64_t trial_number;
    tally tally;
} harness;

/* Numbers the next trial, and tells whether it is to run. */
bool is_due(harness *h);

/* Prints a failure with what is needed to repeat it. */
void run_trial(harness *h, const trial *t);

/* Validates first. */
td_code prepare_job(const td_module *module, int device, const td_job *job, td_plan **plan,
                    td_error *error);

/* Validates, prepares and runs a job once. */
td_code run_job(const td_module *module, int device, const td_job *job, void *const *inputs,
                void *const *outputs, td_error *error);
