#include "plugins/cpu/lift.h"

#include "core/util.h"
#include "plugins/cpu/convert.h"

/* Dense elements, and whether they are scratch that may be changed. */
typedef struct row {
    void *data;
    int64_t count;
    bool owned;
} row;

static void *gather(worker *w, const box *b, element type, const view *source)
{
    const view dense = dense_view(b, scratch_take(w, box_count(b), type));
    box_copy(b, size_of(type), &dense, source);
    return dense.data;
}

static void *gather_unless_dense(worker *w, const box *b, element type, const view *source)
{
    return is_dense(b, source->stride) ? source->data : gather(w, b, type, source);
}

static row dense_values(worker *w, const goal *g, const region *r)
{
    void *data = gather_unless_dense(w, &r->box, g->source, &r->values);
    return (row){data, box_count(&r->box), data != r->values.data};
}

/* Makes the row writable, and returns where its elements are until they are first written. */
static const void *rewrite(worker *w, row *r, element type)
{
    const void *old = r->data;
    if (!r->owned)
        r->data = scratch_take(w, r->count, type);
    r->owned = true;
    return old;
}

static void apply(worker *w, row *r, row_op op, element type, const void *operand, double scalar)
{
    const void *old = rewrite(w, r, type);
    w->kernels->apply(op, type, r->data, old, operand, scalar, r->count);
}

static void change_type(worker *w, row *r, element to, element from)
{
    if (to == from)
        return;
    r->owned = false;
    const void *old = rewrite(w, r, to);
    convert(w->kernels, to, r->data, from, old, r->count);
}

static void raise_to(worker *w, row *r, const pass *p, double exponent)
{
    const element to = p->folder.first->source;
    r->owned &= to == p->carrier;
    const void *old = rewrite(w, r, to);
    w->kernels->power(to, r->data, p->carrier, old, exponent, false, r->count);
}

static void make_keys(worker *w, row *values, const pass *p, const region *r)
{
    int64_t *offsets = scratch_take(w, values->count, I64);
    box_offsets(&r->box, r->position_stride, offsets);
    values->owned = false;
    const void *old = rewrite(w, values, p->folder.first->lane);
    w->kernels->make_keys(&p->keying, values->data, old, offsets, r->first_position, values->count);
}

/* Takes the centre off elements of type `from`, and leaves them in the carrier. */
static void deviate(worker *w, row *values, element from, const pass *p, const region *r)
{
    const element real = p->carrier;
    if (real != F64 || size_of(from) < 4 || from == F32) {
        change_type(w, values, real, from);
        from = real;
    }
    if (real == FEXT) {
        apply(w, values, ROW_SUBTRACT, real, gather_unless_dense(w, &r->box, real, &r->centre), 0);
        return;
    }
    const int lanes = lanes_of(w->kernels, p->folder.first);
    centring how = {from,
                    p->prelude == INTEGER_DEVIATION,
                    1,
                    td_max(values->count, lanes),
                    r->centre.data,
                    &(int64_t){0},
                    true};
    box rows = r->box;
    if (rows.rank > 0 && rows.extent[--rows.rank] >= lanes) {
        how.rows = box_count(&rows);
        how.width = rows.extent[rows.rank];
        how.varies = r->centre.stride[rows.rank] != 0;
        int64_t *first = scratch_take(w, how.rows, I64);
        box_offsets(&rows, r->centre.stride, first);
        how.first = first;
    } else {
        how.centres = gather_unless_dense(w, &r->box, real, &r->centre);
    }
    if (values->count < lanes && !values->owned) /* for its slack */
        values->data = gather(w, &r->box, from, &r->values);
    values->owned = false;
    const void *old = rewrite(w, values, real);
    w->kernels->deviate(&how, values->data, old);
}

static void run_prelude(worker *w, row *values, const goal *g, const pass *p, const region *r)
{
    const element type = p->carrier;
    switch (p->prelude) {
    case EXP_DEVIATION:
    case EXPONENTIAL: apply(w, values, ROW_EXP, type, NULL, 0); break;
    case POWER: raise_to(w, values, p, g->p); break;
    case KEY: make_keys(w, values, p, r); break;
    default: break;
    }
}

/* A byte per element, 0 where it is masked or skipped. `values` is needed only for skipping. */
static uint8_t *presence(worker *w, const goal *g, const region *r, const void *values)
{
    const int64_t count = box_count(&r->box);
    uint8_t *kept = g->masked ? gather_unless_dense(w, &r->box, U8, &r->mask) : NULL;
    if (!g->skip_nan)
        return kept;
    uint8_t *present = scratch_take(w, count, U8);
    w->kernels->drop_nan(g->source, present, kept, values, count);
    return present;
}

static void blank(worker *w, row *values, element type, const uint8_t *present, const pass *p)
{
    const void *old = rewrite(w, values, type);
    w->kernels->blank(size_of(type), values->data, old, present, &p->neutral, values->count);
}

view lift_for_search(worker *w, const goal *g, const pass *p, const region *r,
                     const uint8_t **present)
{
    if (!p->lifted)
        return lift(w, g, p, r);
    row values = dense_values(w, g, r);
    change_type(w, &values, p->carrier, g->source);
    if (has_absent(g)) {
        *present = presence(w, g, r, values.data);
        blank(w, &values, p->carrier, *present, p);
    }
    return dense_view(&r->box, values.data);
}

view lift(worker *w, const goal *g, const pass *p, const region *r)
{
    if (!p->lifted)
        return r->needs_slack ? dense_view(&r->box, gather(w, &r->box, g->source, &r->values))
                              : r->values;

    row values = p->prelude != PRESENCE || g->skip_nan ? dense_values(w, g, r)
                                                       : (row){.count = box_count(&r->box)};
    if (p->only_blanks && !g->masked) {
        const void *old = rewrite(w, &values, g->source);
        w->kernels->blank_nan(g->source, values.data, old, &p->neutral, values.count);
        return dense_view(&r->box, values.data);
    }
    uint8_t *present = has_absent(g) ? presence(w, g, r, values.data) : NULL;
    if (p->prelude == PRESENCE) {
        if (!g->skip_nan && present == (uint8_t *)r->mask.data)
            present = gather(w, &r->box, U8, &r->mask); /* for its slack */
        values = (row){present, values.count, true};
        change_type(w, &values, p->carrier, BOOL);
        return dense_view(&r->box, values.data);
    }

    const bool deviates =
        p->prelude == DEVIATION || p->prelude == INTEGER_DEVIATION || p->prelude == EXP_DEVIATION;
    const element type = deviates && !p->dequantize ? g->source : p->carrier;
    change_type(w, &values, type, g->source);
    if (p->dequantize)
        apply(w, &values, ROW_SUBTRACT, p->carrier, NULL, g->source_quant.zero_point);
    if (p->dequantize && !g->pooled)
        apply(w, &values, ROW_MULTIPLY, p->carrier, NULL, g->source_quant.scale);
    if (deviates)
        deviate(w, &values, type, p, r);
    run_prelude(w, &values, g, p, r);

    if (present)
        blank(w, &values, p->folder.first->source, present, p);
    return dense_view(&r->box, values.data);
}
