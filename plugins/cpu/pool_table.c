/* The divisors of a tile's windows. */
#include <string.h>

#include "plugins/cpu/convert.h"
#include "plugins/cpu/pool_tile.h"

/* Repeats the bytes from `block` to `end` until they reach `full`. */
static char *repeated(char *block, char *end, const char *full)
{
    while (end < full)
        end = mempcpy(end, block, (size_t)td_min(end - block, full - end));
    return end;
}

/* Fills the block for axes d and inwards, given the windows along the axes outside. Outside axis
 * `varying` all windows are alike, so one of them is taken. Returns the end of the block. */
static char *fill_table(const pool_tile *t, const method *m, int varying, int d, char *next,
                        double elements, double divisor)
{
    if (d == POOL_RANK) {
        const double entry = table_entry(&t->plan->recipe.goal, m, elements, divisor);
        convert(t->tile.worker->kernels, m->real, next, F64, &entry, 1);
        return next + size_of(m->real);
    }
    for (int64_t i = 0; i < t->tile.box.extent[d];) {
        const alike windows = alike_from(t, d, i);
        const int64_t counted = t->plan->count_pad ? windows.first.padded_taps : windows.first.taps;
        char *block = next;
        next = fill_table(t, m, varying, d + 1, block, elements * (double)windows.first.taps,
                          divisor * (double)counted);
        if (d >= varying)
            next = repeated(block, next, block + windows.count * (next - block));
        i += windows.count;
    }
    return next;
}

/* A short table leaves more of the cache to the tile, but each period costs a loop's start and end.
 */
static int64_t period_of(const pool_tile *t, int varying)
{
    enum { LEAST_PERIOD = 1024, WHOLE_VECTORS = 64 };
    int64_t least = 1;
    for (int d = varying; d < POOL_RANK; d++)
        least *= t->tile.box.extent[d];
    int64_t period = least;
    while (period < LEAST_PERIOD || (period % WHOLE_VECTORS && period < 2 * LEAST_PERIOD))
        period *= 2;
    return td_min(period, t->tile.count);
}

table table_of(tile *base, const method *m)
{
    const pool_tile *t = TD_CONTAINER_OF(base, pool_tile, tile);
    worker *w = base->worker;
    int varying = FIRST_AXIS;
    while (varying < POOL_RANK && all_whole(t, varying))
        varying++;
    const int64_t period = m->ending == END_FACTORS ? period_of(t, varying) : base->count;
    const memo_key key = {&m->real, shape_of(t)};
    const void *found = memo_find(w->session->memos, key);
    if (found)
        return (table){found, period};

    const int64_t bytes = period * size_of(m->real);
    char *kept = draft_allocate(&w->draft, w->session->memos, bytes);
    char *entries = kept ? kept : scratch_reserve(w, bytes);
    repeated(entries, fill_table(t, m, varying, PLANES, entries, 1, 1), entries + bytes);
    if (kept)
        draft_publish(&w->draft, w->session->memos, key);
    return (table){entries, period};
}
