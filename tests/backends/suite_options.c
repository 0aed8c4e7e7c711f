/* Reductions that mask, skip or search, which the random suite draws too seldom. */
#include <math.h>

#include "core/spec.h"
#include "tests/backends/generate.h"
#include "tests/backends/suites.h"

/* Elements that tie with whatever may stand in for an absent one, and lines that have none left. */
static void choose_data(uint64_t *random, trial *t)
{
    static const double worst[] = {NAN, -INFINITY, NAN, NAN, -INFINITY, NAN, NAN};
    static const double best[] = {NAN, NAN, INFINITY, NAN, NAN, NAN, NAN, NAN, INFINITY, NAN, NAN};
    static const filling fillings[] = {FILL_TIES,  FILL_SPECIALS, FILL_HUGE,
                                       FILL_CLOSE, FILL_UNIFORM,  FILL_LISTED};
    t->filling = filling_for(&t->op, PICK(random, fillings));
    t->values = one_in(random, 2) ? (number_list){one_in(random, 4) ? 1 : TD_COUNT(worst), worst}
                                  : (number_list){TD_COUNT(best), best};
    if (t->filling == FILL_LISTED && !td_is_float(t->input.dtype))
        t->filling = FILL_HUGE;
}

static void random_options(uint64_t *random, trial *t, int64_t budget)
{
    static const td_reduce_mode others[] = {TD_REDUCE_SUM, TD_REDUCE_MEAN, TD_REDUCE_MAX,
                                            TD_REDUCE_MIN, TD_REDUCE_VAR,  TD_REDUCE_STD};
    const bool searches = !one_in(random, 3);
    td_reduce *reduce = &t->op.reduce;
    t->op.kind = TD_OP_REDUCE;
    reduce->mode = !searches           ? PICK(random, others)
                   : one_in(random, 2) ? TD_REDUCE_ARGMAX
                                       : TD_REDUCE_ARGMIN;
    reduce->last = searches && one_in(random, 2);
    reduce->skip_nan = one_in(random, 2);

    t->input.shape = random_shape(random, random_between(random, 1, 4), budget);
    t->mask = (td_spec){one_in(random, 2) ? TD_BOOL : TD_DTYPE_NONE, .shape = t->input.shape};
    for (int64_t axis = 0; axis < t->input.shape.rank; axis++) {
        if (one_in(random, 2))
            reduce->axes.at[reduce->axes.count++] = axis;
        if (one_in(random, 4))
            t->mask.shape.dims[axis] = 1;
    }
    choose_data(random, t);
}

void suite_options(harness *h)
{
    run_random_trials(h, random_options, h->random_count / 4, 64, 5000);
    /* These span several blocks. */
    run_random_trials(h, random_options, h->random_count / 100, 30000, 120000);
}
