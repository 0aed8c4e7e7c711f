#include "plugins/cpu/passes.h"

#include <math.h>

#include "plugins/cpu/convert.h"

double code_scale(const goal *g)
{
    const double scale = is_quantized(g) ? g->source_quant.scale : 1;
    return g->target_quant.scale != 0 ? fmin(fmax(scale / g->target_quant.scale, 1e-15), 1e15)
                                      : scale;
}

double identity_of(combiner op)
{
    return op == SUM ? 0 : op == PRODUCT ? 1 : op == MINIMUM ? INFINITY : -INFINITY;
}

pass pass_with(const kernels *k, const goal *g, element carrier, const fold *f)
{
    const bool blanks = has_absent(g) && f->map < NUMBERS;
    return (pass){
        .carrier = carrier,
        .lifted = carrier != g->source || blanks,
        .only_blanks = carrier == g->source && blanks,
        .neutral = pattern_of(k, f->source, identity_of(f->op)),
        .folder = {f, k->find_fold(f->lane, AS_IS, f->lane, f->op)},
    };
}

const fold *skipping_fold(const kernels *k, const goal *g, mapping map, element lane, combiner op)
{
    return g->skip_nan && !g->masked ? k->find_fold(g->source, map, lane, op) : NULL;
}

pass plain_pass(const kernels *k, const goal *g, mapping map, element lane, combiner op)
{
    const fold *f = map == AS_IS    ? skipping_fold(k, g, NUMBERS, lane, op)
                    : map == SQUARE ? skipping_fold(k, g, NUMBER_SQUARES, lane, op)
                                    : NULL;
    const int size = size_of(g->source);
    const element carriers[] = {g->source, size == 1 ? I16 : g->source,
                                is_half(g->source) ? F32
                                : size < 4         ? I32
                                                   : lane,
                                lane};
    for (const element *carrier = carriers; !f; carrier++)
        f = k->find_fold(*carrier, map, lane, op);
    return pass_with(k, g, f->source, f);
}

pass real_pass(const kernels *k, const goal *g, prelude before, mapping map, element real,
               combiner op)
{
    if (before == NO_PRELUDE && !is_quantized(g))
        return plain_pass(k, g, map, real, op);
    pass p = pass_with(k, g, real, k->find_fold(real, map, real, op));
    p.lifted = true;
    p.only_blanks = false;
    p.dequantize = is_quantized(g);
    p.prelude = before;
    return p;
}

method real_method(const goal *g, pass total, element real)
{
    return (method){.total = total,
                    .ending = END_REAL,
                    .result = real,
                    .real = real,
                    .scale = g->pooled ? code_scale(g) : 1};
}

double sum_bound(const goal *g, mapping map)
{
    const double largest =
        is_quantized(g) ? UINT8_MAX : fmax((double)highest(g->source), -(double)lowest(g->source));
    return (double)g->most * (map == SQUARE ? largest * largest : largest);
}

element integer_lane(const goal *g, mapping map)
{
    const double bound = sum_bound(g, map);
    if (bound <= INT16_MAX && map == AS_IS && size_of(g->source) == 1)
        return I16;
    return bound <= INT32_MAX && size_of(g->source) <= 2 ? I32 : I64;
}
