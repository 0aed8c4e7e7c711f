#include "plugins/cpu/search.h"

#include "plugins/cpu/convert.h"
#include "plugins/cpu/tape.h"

enum { TINY_RUN = 4 };

/* What won for each output, and which way round such values are ordered. Ranks do not compare with
 * values, so all blocks of a plan must be searched in the same way. */
typedef struct winners {
    void *values;
    element type;
    bool smallest;
} winners;

static winners in_rows(worker *w, const search *how, const char *source, int64_t *taps)
{
    const int64_t count = how->lines * how->width;
    const element rank = signed_like(how->type);
    char *ranks = scratch_take(w, count, rank), *narrow_taps = scratch_take(w, count, rank);
    w->kernels->search_rows(how, source, ranks, narrow_taps);
    convert(w->kernels, I64, taps, rank == I64 ? I64 : unsigned_like(rank), narrow_taps, count);
    return (winners){ranks, rank, false};
}

/* Tiny runs cost less to turn into rows than to search one at a time. */
static winners in_tiny_runs(worker *w, search how, memo_key key, char *source, int64_t *taps)
{
    const element bits = signed_like(how.type);
    const int size = size_of(bits);
    char *rows = scratch_take(w, how.lines * how.taps, bits);
    const scratch_mark mark = w->top;
    if (!tape_replay(w, key, source, rows)) {
        const fold *f = w->kernels->find_fold(bits, AS_IS, bits, MAXIMUM);
        const view runs = {source, {1, how.line_step / size}};
        sweep_run(
            w,
            &(sweep){&(folder){f, f}, {2, {how.taps, how.lines}}, runs, {rows, {how.lines, 1}}, 1});
        tape_finish(w);
    }
    scratch_release(w, mark);
    how.width = how.lines;
    how.tap_step = how.lines * size;
    how.lines = 1;
    return in_rows(w, &how, rows, taps);
}

/* The fastest fold finds the extremes, and then the runs are in the cache. */
static winners in_runs(worker *w, const search *how, const pass *p, memo_key key, char *source,
                       int64_t *taps)
{
    const fold *f = p->extreme.first;
    char *extremes = scratch_take(w, how->lines, f->lane);
    const scratch_mark mark = w->top;
    if (!tape_replay(w, key, source, extremes)) {
        const view runs = {source, {how->line_step / size_of(how->type)}};
        sweep_run(w, &(sweep){&p->extreme, {1, {how->lines}}, runs, {extremes, {1}}, how->taps, 1});
        tape_finish(w);
    }
    scratch_release(w, mark);
    if (f->map == ORDERED) {
        const char *ordered = extremes;
        extremes = scratch_take(w, how->lines, how->type);
        w->kernels->unorder(how->type, f->op, extremes, ordered, how->lines);
    }
    w->kernels->search_runs(how, source, extremes, taps);
    return (winners){extremes, how->type, how->smallest};
}

void search_block(worker *w, const goal *g, const pass *p, const region *r, memo_key key,
                  bool alone, void *totals)
{
    const view source = lift(w, g, p, r);
    const int size = size_of(g->source), axis = r->box.rank - (g->search == SEARCH_ROWS ? 2 : 1);
    const search how = {
        .type = g->source,
        .smallest = p->keying.smallest,
        .lines = axis > 0 ? r->box.extent[axis - 1] : 1,
        .taps = r->box.extent[axis],
        .width = g->search == SEARCH_ROWS ? r->box.extent[axis + 1] : 1,
        .line_step = source.stride[axis > 0 ? axis - 1 : 0] * size,
        .tap_step = source.stride[axis] * size,
    };
    const int64_t count = how.lines * how.width;
    int64_t *taps = alone ? totals : scratch_take(w, count, I64);
    const winners won = g->search == SEARCH_ROWS ? in_rows(w, &how, source.data, taps)
                        : g->most <= TINY_RUN    ? in_tiny_runs(w, how, key, source.data, taps)
                                                 : in_runs(w, &how, p, key, source.data, taps);
    if (alone)
        return;

    const keying order = {won.type == g->source ? p->carrier : signed_like(p->carrier),
                          won.smallest};
    void *values = scratch_take(w, count, order.values);
    convert(w->kernels, order.values, values, won.type, won.values, count);
    w->kernels->make_keys(&order, totals, values, taps, r->first_position, count);
}
