/* How a statistic is computed, whatever the shape: which folds, in which lanes, and what turns
 * their totals into the result. Pooling and reduction share this. */
#pragma once

#include "plugins/cpu/sweep.h"

typedef enum statistic {
#define STATISTIC_ENUMERATOR(id, name) STAT_##id = TD_REDUCE_##id,
    TD_REDUCE_MODES(STATISTIC_ENUMERATOR)
#undef STATISTIC_ENUMERATOR
        STAT_RMS,
    STAT_LP
} statistic;

/* The reduced loop that an arg mode searches along, so that only its winners need keys. */
typedef struct searched {
    enum { NO_SEARCH, SEARCH_RUNS, SEARCH_TINY_RUNS, SEARCH_ROWS } way;
    int axis;
    bool alone; /* no other loop is reduced */
} searched;

typedef struct goal {
    statistic statistic;
    element source, target;
    td_quant source_quant, target_quant;
    double p;
    bool masked, skip_nan, last;
    bool pooled;       /* pooling's rules: integers are rounded exactly, and no element gives 0 */
    bool uneven;       /* each output has a divisor of its own, from the tile's table */
    bool may_be_empty; /* some output may have no element */
    int64_t most;      /* elements in one output */
    int64_t positions; /* a bound on the positions that arg modes give */
    int64_t roundings; /* the longest chain of additions that the sweeps make */
    searched search;
} goal;

/* What happens to elements between conversion and the fold. */
typedef enum prelude {
    NO_PRELUDE,
    PRESENCE,          /* 1 for an element that counts */
    DEVIATION,         /* x - centre */
    INTEGER_DEVIATION, /* the same, before a 64-bit integer is rounded */
    EXP_DEVIATION,     /* exp(x - centre) */
    POWER,             /* |x|^p */
    EXPONENTIAL,       /* exp(x) */
    KEY,
    SEARCH /* keys for the winners along one axis */
} prelude;

/* One trip over the input. */
typedef struct pass {
    element carrier; /* what elements are converted to; the source's type if they are not */
    bool dequantize;
    prelude prelude;
    keying keying;
    bool lifted;      /* the fold cannot read the tensor directly */
    bool only_blanks; /* it could, were no element absent */
    pattern neutral;  /* stands in for an absent element where the fold reads it */
    folder folder;
    folder extreme; /* for searching runs */
} pass;

typedef enum ending {
    END_AS_IS,
    END_UNORDER,
    END_TRUTH,
    END_POSITION,
    END_FACTORS, /* the `scale` kernel, with the tile's table */
    END_REAL,    /* the steps that `method` lists */
    END_VARIANCE,
    END_NARROW_VARIANCE, /* of integers of up to 16 bits */
    END_WIDE_VARIANCE,   /* of integers that float64 would round */
    END_LOG_SUM_EXP,

    /* Short cuts, which look at their totals and may decline a tile. */
    END_MOMENTS,
    END_LOG
} ending;

typedef enum root { NO_ROOT, SQUARE_ROOT, PTH_ROOT, LOGARITHM } root;

typedef struct method {
    pass total;
    pass centre, drift; /* variance and logsumexp */
    ending ending;
    element result; /* how to read the total's lanes */

    /* In `real`: ((total - offset) / n) under `root`, times `scale`. */
    element real;
    double offset, scale;
    bool divides;
    root root;

    /* Floating-point exceptions which mean that this method was not enough for a tile. */
    int watched;
    bool rounds_integers; /* beyond 2^53, so it declines a tile that may hold one */
} method;

/* Methods from the fastest to the surest; the last watches nothing. Watching flags costs the inner
 * loops nothing, and only tiles with NaNs or extreme values pay for a second try. */
typedef struct recipe {
    goal goal;
    pass count; /* where elements can be absent */
    method methods[4];
} recipe;

void recipe_init(recipe *r, const kernels *k, const goal *g);

/* How often the first method folds each element. */
int passes_in(const recipe *r);

/* Seconds on one thread, roughly. */
double recipe_cost(const recipe *r, const kernels *k, double loads, double outputs);

static inline bool has_absent(const goal *g)
{
    return g->masked || g->skip_nan;
}
