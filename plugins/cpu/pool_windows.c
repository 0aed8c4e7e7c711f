/* Pooling a tile with one sweep that folds whole windows, and needs no buffer. */
#include <math.h>

#include "plugins/cpu/convert.h"
#include "plugins/cpu/pool_tile.h"
#include "plugins/cpu/tape.h"

/* The taps of a window along the axes so far. */
typedef struct taps {
    int64_t offsets[MOST_LISTED_TAPS];
    double counted; /* in an average */
} taps;

static int64_t counted_taps(const pool_plan *plan, td_window window)
{
    if (!plan->recipe.methods[0].divides)
        return 1;
    return plan->count_pad ? window.padded_taps : window.taps;
}

/* Divides the sweep along axes d and inwards, into boxes whose windows are all alike. A strip
 * takes care of the last axis. */
static void sweep_alike(const pool_tile *t, const stage *in, const strip *along_row, int d, sweep s,
                        const taps *outer)
{
    if (d == (along_row ? LAST_AXIS : CHANNELS)) {
        const fold_job job = {.finishes = t->plan->finishes,
                              .factor = 1 / fmax(outer->counted, 1),
                              .strip = along_row};
        sweep_listed(t->tile.worker, &s, outer->offsets, job);
        return;
    }
    for (int64_t i = 0; i < t->tile.box.extent[d];) {
        const alike windows = alike_from(t, d, i);
        sweep part = narrowed(s, in, &t->plan->axes[d].windows, d, i, windows);
        taps all = {.counted = outer->counted * (double)counted_taps(t->plan, windows.first)};
        for (int64_t tap = 0; tap < part.taps * s.taps; tap++)
            all.offsets[tap] = outer->offsets[tap / part.taps] + tap % part.taps * part.tap_stride;
        part.taps *= s.taps;
        sweep_alike(t, in, along_row, d + 1, part, &all);
        i += windows.count;
    }
}

/* One row of the tile, as strips see it. Positions count pixels, from the tile's corner. */
typedef struct row {
    const pool_tile *tile;
    const fold *fold;
    int64_t channels, origin, inputs, outputs;
    int64_t loaded; /* elements that a strip reads */
    int64_t most;   /* pixels in a vector */
} row;

static td_window window_at(const row *r, int64_t output)
{
    const pool_tile *t = r->tile;
    td_window window =
        td_pool_window(&t->plan->axes[LAST_AXIS].windows, t->tile.origin[LAST_AXIS] + output);
    window.first -= r->origin;
    return window;
}

/* Windows that share a vector of results. */
typedef struct extent {
    int64_t first, count; /* outputs */
    int64_t start;        /* the first element to load */
} extent;

/* Takes as many windows as fit. With dilation, a clipped window may begin after the next one. */
static extent extent_from(const row *r, int64_t first)
{
    const int64_t dilation = r->tile->plan->axes[LAST_AXIS].windows.dilation;
    extent e = {first, .start = INT64_MAX};
    const int64_t most = td_max(td_min(r->most, r->outputs - first), 1);
    for (int64_t end = 0; e.count < most; e.count++) {
        const td_window window = window_at(r, first + e.count);
        const int64_t start = td_min(e.start, window.first * r->channels);
        end = td_max(end, (window.first + (window.taps - 1) * dilation + 1) * r->channels);
        if (e.count > 0 && end - start > r->loaded)
            break;
        e.start = start;
    }
    return e;
}

static const strip *strip_of(const row *r, extent e, ptrdiff_t room)
{
    const pool_plan *plan = r->tile->plan;
    worker *w = r->tile->tile.worker;
    const element lane = r->fold->lane;
    const int64_t pixel = r->channels * size_of(lane),
                  dilation = plan->axes[LAST_AXIS].windows.dilation;
    strip *s = tape_constant(w, (int64_t)sizeof *s + plan->strip_picks * (int64_t)MAX_VECTOR);
    *s = (strip){plan->strip_vectors, plan->strip_picks, room};
    /* Spare lanes repeat a whole lane, since parts of floats could make a NaN. */
    for (int byte = 0; byte < s->picks * MAX_VECTOR; byte++)
        s->bytes[byte / MAX_VECTOR][byte % MAX_VECTOR] =
            r->fold->op == SUM ? NO_BYTE : (uint8_t)(byte & (size_of(lane) - 1));

    int64_t divisors[MAX_VECTOR];
    for (int64_t i = 0; i < MAX_VECTOR; i++)
        divisors[i] = 1;
    for (int64_t i = 0; i < e.count; i++) {
        const td_window window = window_at(r, e.first + i);
        for (int64_t channel = 0; channel < r->channels; channel++)
            divisors[i * r->channels + channel] = counted_taps(plan, window);
        for (int tap = 0; tap < (r->fold->op == SUM ? window.taps : s->picks); tap++) {
            const int64_t position = window.first + td_min(tap, window.taps - 1) * dilation;
            for (int64_t byte = 0; byte < pixel; byte++)
                s->bytes[tap][i * pixel + byte] =
                    (uint8_t)(position * pixel - e.start * size_of(lane) + byte);
        }
    }
    convert(w->kernels, lane, s->divisors, I64, divisors, MAX_VECTOR / size_of(lane));
    return s;
}

/* How often a strip of alike windows can be repeated along the row, reading and writing whole
 * vectors. */
static int64_t repeats_of(const row *r, extent e, int lanes)
{
    const int64_t strips = alike_from(r->tile, LAST_AXIS, e.first).count / e.count;
    if (strips <= FEW_STRIPS)
        return 1;
    const int64_t written = e.count * r->channels;
    const int64_t read = written * r->tile->plan->axes[LAST_AXIS].windows.stride;
    const int64_t reads = td_floor_div(r->inputs * r->channels - r->loaded - e.start, read);
    const int64_t writes = td_floor_div((r->outputs - e.first) * r->channels - lanes, written);
    const int64_t most = td_min(strips, td_min(reads, writes) + 1);
    return most > FEW_STRIPS ? most : 1;
}

/* From left to right, so that what a strip writes past its results is written again later. */
static void sweep_strips(const pool_tile *t, const stage *in, const sweep *whole)
{
    const fold *f = in->folder->first;
    const int lanes = lanes_of(t->tile.worker->kernels, f);
    const int64_t channels = in->box.extent[CHANNELS];
    const row r = {t,
                   f,
                   channels,
                   in->origin[LAST_AXIS],
                   in->box.extent[LAST_AXIS],
                   t->tile.box.extent[LAST_AXIS],
                   (int64_t)t->plan->strip_vectors * lanes,
                   lanes / channels};
    for (int64_t first = 0; first < r.outputs;) {
        extent e = extent_from(&r, first);
        const int64_t repeats = repeats_of(&r, e, lanes);
        if (r.inputs * channels >= r.loaded)
            e.start = td_min(e.start, r.inputs * channels - r.loaded);

        sweep s = *whole;
        s.box.extent[LAST_AXIS] = repeats;
        s.source.data += e.start * size_of(f->source);
        s.target.data += first * channels * size_of(f->lane);
        s.source.stride[LAST_AXIS] =
            repeats > 1 ? e.count * channels * t->plan->axes[LAST_AXIS].windows.stride : 0;
        s.target.stride[LAST_AXIS] = e.count * channels;
        const strip *along_row = strip_of(&r, e, (r.outputs - first) * channels * size_of(f->lane));
        sweep_alike(t, in, along_row, FIRST_AXIS, s, &(taps){.counted = 1});
        first += repeats * e.count;
    }
}

void sweep_whole_windows(const pool_tile *t, const stage *in, const view *totals)
{
    const sweep whole = {in->folder, in->box, in->view, *totals, 1};
    if (t->plan->strip_vectors)
        sweep_strips(t, in, &whole);
    else
        sweep_alike(t, in, NULL, FIRST_AXIS, whole, &(taps){.counted = 1});
}
