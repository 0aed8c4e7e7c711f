#include "plugins/cpu/masked_rows.h"

#include "core/util.h"
#include "plugins/cpu/convert.h"

bool can_skip_rows(const kernels *k, const pass *p, int64_t width)
{
    return p->prelude == PRESENCE || (p->only_blanks && width >= lanes_of(k, p->folder.first));
}

typedef struct line {
    int64_t rows, width;
    const char *values, *mask;
    ptrdiff_t row_step, mask_step;
} line;

static void count_rows(const worker *w, element lane, const line *l, char *totals)
{
    int64_t kept = 0;
    for (int64_t row = 0; row < l->rows; row++)
        kept += l->mask[row * l->mask_step] != 0;
    const pattern count = pattern_of(w->kernels, lane, (double)kept);
    fill(totals, &count, size_of(lane), l->width);
}

static void fold_rows(worker *w, const folder *f, const line *l, char *totals)
{
    enum { TOGETHER = 16 }; /* more streams than this defeat the prefetcher */
    ptrdiff_t offsets[TOGETHER];
    fold_job job = {.tap_offsets = offsets, .width = l->width, .inner = {1}, .outer = {1}};
    job.bias = f->bias;
    for (int64_t row = 0; row < l->rows;) {
        for (job.taps = 0; job.taps < TOGETHER && row < l->rows; row++) {
            offsets[job.taps] = row * l->row_step;
            job.taps += l->mask[row * l->mask_step] != 0;
        }
        if (job.taps == 0)
            break;
        const char *first = l->values + offsets[0];
        for (int64_t tap = job.taps - 1; tap >= 0; tap--)
            offsets[tap] -= offsets[0];
        f->first->rows(&job, first, totals);
        job.accumulate = true;
    }
    if (!job.accumulate)
        sweep_identity(w, f, totals, l->width);
}

void fold_kept_rows(worker *w, const pass *p, const region *r, char *totals)
{
    const fold *f = p->folder.first;
    const int axis = r->box.rank - 2, size = size_of(f->source);
    for (int64_t i = 0; i < (axis > 0 ? r->box.extent[0] : 1); i++) {
        line l = {r->box.extent[axis], r->box.extent[axis + 1],
                  .mask = r->mask.data + i * r->mask.stride[0], .mask_step = r->mask.stride[axis]};
        if (p->prelude == PRESENCE) {
            count_rows(w, f->lane, &l, totals);
        } else {
            l.values = r->values.data + i * r->values.stride[0] * size;
            l.row_step = r->values.stride[axis] * size;
            fold_rows(w, &p->folder, &l, totals);
        }
        totals += l.width * size_of(f->lane);
    }
}
