/* Sweeping rows that are shorter than a vector: pixels, in effect. There are several ways to keep
 * the lanes busy, and an estimate of each one's cost chooses between them. */
#include <math.h>

#include "core/util.h"
#include "plugins/cpu/nest.h"
#include "plugins/cpu/tape.h"

typedef enum way {
    ONE_BY_ONE, /* a vector per pixel, of which few lanes count */
    WIDENED,    /* adjacent taps, folded several abreast and then together */
    SIEVED,     /* many taps, folded at every position so that the windows can share parts */
    FACTORED,   /* a factor of both the window and its stride first, which leaves fewer pixels */

    /* These need the pixels to be adjacent in the target. */
    AS_RUNS, /* one channel, with adjacent taps */
    PICKED   /* at every position of a vector or two, keeping those that were asked for */
} way;

typedef struct tactic {
    way way;
    double cost;    /* per pixel, in loads */
    int64_t number; /* the factor, or the pixels picked at a time */
} tactic;

/* One inner loop. Distances count elements. */
typedef struct line {
    int64_t count, width, period, taps, tap_step;
    int lanes;
    int pick_cost; /* 0 if these lanes cannot be picked */
    bool dense;    /* in the target */
} line;

static const double store_cost = 1.5;

static tactic cheaper(tactic a, tactic b)
{
    return b.cost < a.cost ? b : a;
}

static tactic picked_from(line l, int vectors)
{
    const int64_t together =
        td_min(td_min((vectors * l.lanes - l.width) / l.period + 1, l.lanes / l.width), l.count);
    if (together < 2 || l.taps > MOST_TAPS || !l.pick_cost)
        return (tactic){.cost = INFINITY};
    const bool alternate = l.width == 1 && l.period == 2 && vectors == 2;
    const int64_t loads = alternate && l.taps == 2 && l.tap_step == 1 ? 2 : vectors * l.taps;
    const double each = (double)loads + (alternate ? 1 : l.pick_cost) + store_cost;
    return (tactic){PICKED, each * (double)td_ceil_div(l.count, together) / (double)l.count,
                    together};
}

static tactic best_tactic(line l);

/* The loops that FACTORED makes. */
static line factor_of(line l, int64_t factor)
{
    l.count = ((l.count - 1) * (l.period / l.width) + l.taps) / factor;
    l.period = factor * l.width;
    l.taps = factor;
    l.dense = true;
    return l;
}

static line after_factor(line l, int64_t factor)
{
    l.period /= factor;
    l.taps /= factor;
    return l;
}

static tactic factored(line l)
{
    const int64_t stride = l.period % l.width ? 1 : l.period / l.width;
    const int64_t factor = stride % 2 == 0 && l.taps % 2 == 0 ? 2 : 3;
    if (stride % factor || l.taps % factor || l.taps == factor || l.taps * l.width >= 2 * l.lanes)
        return (tactic){.cost = INFINITY};
    const line first = factor_of(l, factor);
    return (tactic){FACTORED,
                    best_tactic(first).cost * (double)first.count / (double)l.count +
                        best_tactic(after_factor(l, factor)).cost,
                    factor};
}

static tactic sieved(line l)
{
    if (l.taps < MANY_TAPS || l.period <= l.width || (l.count - 1) * l.period < l.lanes)
        return (tactic){.cost = INFINITY};
    const double shared_loads = fmin((double)l.taps, 2 * sqrt((double)td_min(l.taps, 100)) + 3);
    l.taps = 1;
    return (tactic){SIEVED,
                    (double)l.period / l.lanes * (shared_loads + store_cost) + best_tactic(l).cost};
}

static tactic best_tactic(line l)
{
    const double vectors = (double)l.taps * (double)l.width / l.lanes;
    const bool adjacent = l.tap_step == l.width;
    tactic best = {ONE_BY_ONE, (double)l.taps + store_cost};
    if (l.period == l.width && l.dense && l.count * l.width >= l.lanes) /* it is one long row */
        return (tactic){ONE_BY_ONE, best.cost * (double)l.width / l.lanes};

    tactic into_dense = cheaper(picked_from(l, 1), picked_from(l, 2));
    if (adjacent && l.width == 1)
        into_dense = cheaper(into_dense, (tactic){AS_RUNS, ceil(vectors) + log2(l.lanes) / 2});
    into_dense.cost += l.dense ? 0 : 1 + store_cost;
    best = cheaper(cheaper(best, into_dense), sieved(l));

    if (adjacent && l.width > 1 && vectors >= 4)
        best = cheaper(best, (tactic){WIDENED, vectors + 2.0 * l.lanes / (double)l.width + 8});
    return adjacent ? cheaper(best, factored(l)) : best;
}

static void fold_sieved(worker *w, const nest *n)
{
    const loop pixels = n->loops[0];
    nest everywhere = *n;
    everywhere.width += (pixels.count - 1) * pixels.source;
    everywhere.loops[0].count = 1;
    write_to_scratch(w, &everywhere, pixels.count * pixels.source);
    run_nest(w, everywhere);
    everywhere.loops[0].target = pixels.source;
    deliver(w, *n, &everywhere);
}

static void fold_factored(worker *w, const nest *n, line l, int64_t factor)
{
    const line first = factor_of(l, factor), second = after_factor(l, factor);
    nest early = *n, late = *n;
    early.depth = late.depth = n->depth ? n->depth : 1;
    early.loops[0] = (loop){first.count, first.period};
    early.taps = first.taps;
    write_to_scratch(w, &early, early.width);
    run_nest(w, early);

    const folder later = later_folder(n->folder);
    late.loops[0] = loop_of(n, 0);
    read_from(&late, &early, &later);
    late.loops[0].source = second.period;
    late.taps = second.taps;
    run_nest(w, late);
}

static void fold_picked(worker *w, const nest *n, int together)
{
    const int64_t period = n->loops[0].source * lane_size(n), kept = n->width * lane_size(n);
    uint8_t *bytes = tape_constant(w, MAX_VECTOR), *next = bytes;
    for (int pixel = 0; pixel < together; pixel++)
        for (int byte = 0; byte < kept; byte++)
            *next++ = (uint8_t)(pixel * period + byte);
    while (next < bytes + MAX_VECTOR)
        *next++ = 0;
    call_kernel(w, n, n->folder->first->picks, (fold_job){.picked = {bytes, together}});
}

void fold_pixels(worker *w, const nest *n)
{
    const loop pixels = loop_of(n, 0);
    const line l = {
        .count = pixels.count,
        .width = n->width,
        .period = pixels.count > 1 ? pixels.source : n->taps * n->width,
        .taps = n->taps,
        .tap_step = n->tap_step,
        .lanes = lanes_of(w->kernels, n->folder->first),
        .pick_cost = lane_size(n) == 16 ? 0 : pick_cost(w->kernels, n->folder->first->lane, 2),
        .dense = pixels.target == n->width,
    };
    const tactic chosen = best_tactic(l);
    if (chosen.way >= AS_RUNS && !l.dense) {
        nest staged = *n;
        write_to_scratch(w, &staged, n->width);
        run_nest(w, staged);
        deliver(w, *n, &staged);
        return;
    }
    switch (chosen.way) {
    case ONE_BY_ONE: fold_directly(w, *n); break;
    case WIDENED: fold_abreast(w, n, best_abreast(w, n)); break;
    case SIEVED: fold_sieved(w, n); break;
    case FACTORED: fold_factored(w, n, l, chosen.number); break;
    case AS_RUNS: call_kernel(w, n, n->folder->first->runs, (fold_job){0}); break;
    case PICKED: fold_picked(w, n, (int)chosen.number); break;
    }
}
