#include "plugins/cpu/search.h"

#include <string.h>

#include "plugins/cpu/convert.h"
#include "plugins/cpu/tape.h"

/* What won for each output, and which way round such values are ordered. Ranks do not compare with
 * values, so all blocks of a plan must be searched in the same way. */
typedef struct winners {
    void *values;
    element type;
    bool smallest;
} winners;

static winners in_rows(worker *w, search how, const char *source, int64_t *taps)
{
    const int64_t count = how.lines * how.width;
    const element rank = signed_like(how.type);
    char *ranks = scratch_take(w, count, rank), *narrow_taps = scratch_take(w, count, rank);
    if (how.last) {
        source += (how.taps - 1) * how.tap_step;
        how.tap_step = -how.tap_step;
    }
    w->kernels->search_rows(&how, source, ranks, narrow_taps);
    convert(w->kernels, I64, taps, rank == I64 ? I64 : unsigned_like(rank), narrow_taps, count);
    /* Unsigned, since a client that changes the output meanwhile could make it overflow. */
    for (int64_t i = 0; how.last && i < count; i++)
        taps[i] = (int64_t)((uint64_t)how.taps - 1 - (uint64_t)taps[i]);
    if (how.skip_nan) {
        int64_t *wide_ranks = scratch_take(w, count, I64);
        convert(w->kernels, I64, wide_ranks, rank, ranks, count);
        for (int64_t i = 0, skipped = (int64_t)lowest(rank); i < count; i++)
            taps[i] |= -(wide_ranks[i] == skipped);
    }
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
    return in_rows(w, how, rows, taps);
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

/* A blank wins only where no value is better, and then the first that is present ties with it. */
static void pass_over_blanks(const search *how, const uint8_t *present, int64_t *taps)
{
    const int64_t width = how->width, step = how->last ? -1 : 1, end = how->last ? -1 : how->taps;
    for (int64_t line = 0; line < how->lines; line++, present += how->taps * width, taps += width)
        for (int64_t i = 0; i < width; i++) {
            int64_t tap = taps[i];
            while (tap != end && !present[tap * width + i])
                tap += step;
            taps[i] = tap == end ? -1 : tap;
        }
}

static winners search_block(worker *w, const goal *g, const pass *p, const region *r, int64_t shape,
                            int64_t *taps)
{
    const uint8_t *present = NULL;
    const view source = lift_for_search(w, g, p, r, &present);
    const int size = size_of(g->source), axis = g->search.axis;
    search how = {
        .type = p->carrier,
        .smallest = p->keying.smallest,
        .skip_nan = g->skip_nan && !present,
        .last = g->last,
        .lines = 1,
        .taps = r->box.extent[axis],
        .width = 1,
        .line_step = source.stride[axis > 0 ? axis - 1 : 0] * size,
        .tap_step = source.stride[axis] * size,
    };
    for (int d = 0; d < r->box.rank; d++)
        *(d < axis ? &how.lines : &how.width) *= d == axis ? 1 : r->box.extent[d];
    const memo_key key = {&p->extreme, shape};
    const winners won = g->search.way == SEARCH_ROWS ? in_rows(w, how, source.data, taps)
                        : g->search.way == SEARCH_RUNS
                            ? in_runs(w, &how, p, key, source.data, taps)
                            : in_tiny_runs(w, how, key, source.data, taps);
    if (present)
        pass_over_blanks(&how, present, taps);
    return won;
}

void search_taps(worker *w, const goal *g, const pass *p, const region *r, int64_t shape,
                 int64_t *taps)
{
    /* Where there are blanks, taps index the block, so they must be out of a client's reach. */
    const int64_t count = box_count(&r->box) / r->box.extent[g->search.axis];
    int64_t *found = p->lifted ? scratch_take(w, count, I64) : taps;
    search_block(w, g, p, r, shape, found);
    if (found != taps)
        memcpy(taps, found, (size_t)count * sizeof *taps);
}

void search_keys(worker *w, const goal *g, const pass *p, const region *r, int64_t shape,
                 void *keys)
{
    box outputs = r->box;
    outputs.extent[g->search.axis] = 1;
    const int64_t count = box_count(&outputs), stride = r->position_stride[g->search.axis];
    int64_t *taps = scratch_take(w, count, I64), *offsets = taps;
    const winners won = search_block(w, g, p, r, shape, taps);
    if (!g->search.alone) {
        offsets = scratch_take(w, count, I64);
        box_offsets(&outputs, r->position_stride, offsets);
        for (int64_t i = 0; i < count; i++)
            offsets[i] += taps[i] * stride;
    }

    const keying order = {won.type == p->carrier ? p->keying.values : signed_like(p->keying.values),
                          won.smallest, g->last};
    void *values = scratch_take(w, count, order.values);
    convert(w->kernels, order.values, values, won.type, won.values, count);
    w->kernels->make_keys(&order, keys, values, offsets, r->first_position, count);

    for (int64_t i = 0; has_absent(g) && i < count; i++)
        if (taps[i] < 0)
            sweep_identity(w, &p->folder, (char *)keys + i * size_of(p->folder.first->lane), 1);
}
