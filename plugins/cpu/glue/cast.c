/* A cast is one kernel, or else a step to a type from which the rest is a simpler cast. */
#include "plugins/cpu/glue/cast.h"

#include <string.h>

#include "plugins/cpu/convert.h"

enum { CHUNK = 512 };

typedef enum cast_step {
    COPY,
    CONVERT,
    WRAP,
    DEQUANTIZE,
    QUANTIZE,
    ROUND,
    TRUNCATE,
    TO_ODD_FLOAT
} cast_step;

static bool is_integer(element type)
{
    return !is_float(type) && type != BOOL;
}

bool changes_nothing(const casting *c)
{
    if (c->from_quant.scale != c->to_quant.scale ||
        c->from_quant.zero_point != c->to_quant.zero_point)
        return false;
    if (c->from == c->to)
        return c->to != BOOL;
    return c->from_quant.scale == 0 && is_integer(c->from) && is_integer(c->to) && !c->saturate &&
           size_of(c->from) == size_of(c->to);
}

/* The first step of a cast, and the type that it gives. */
static cast_step first_step(const casting *c, element *gives)
{
    *gives = c->to;
    if (changes_nothing(c))
        return COPY;
    if (c->from_quant.scale != 0) {
        *gives = F32;
        return DEQUANTIZE;
    }
    if (c->to_quant.scale != 0 && c->from == F32)
        return QUANTIZE;
    if (c->to_quant.scale != 0 || (is_half(c->from) && is_integer(c->to))) {
        *gives = F32;
    } else if (is_float(c->from) && is_integer(c->to)) {
        *gives = c->round ? c->from : c->to;
        return c->round ? ROUND : TRUNCATE;
    } else if (is_half(c->to) && c->from == F64) {
        *gives = F32;
        return TO_ODD_FLOAT;
    } else if (c->to == BF16 && is_integer(c->from) && size_of(c->from) >= 4) {
        *gives = F64;
    } else if (is_integer(c->from) && is_integer(c->to) && !c->saturate) {
        return WRAP;
    }
    return CONVERT;
}

static void take_step(toolkit tools, const casting *c, cast_step step, element gives, void *target,
                      const void *source, int64_t count)
{
    switch (step) {
    case COPY: memcpy(target, source, (size_t)(count * size_of(gives))); break;
    case CONVERT: convert(tools.core, gives, target, c->from, source, count); break;
    case DEQUANTIZE: tools.glue->dequantize(c->from, c->from_quant, target, source, count); break;
    case QUANTIZE: tools.glue->quantize(gives, c->to_quant, target, source, count); break;
    case TO_ODD_FLOAT: tools.glue->to_odd_float(target, source, count); break;
    case ROUND: tools.glue->round_even(gives, target, source, count); break;
    case TRUNCATE: tools.glue->truncate(gives, target, c->from, source, count); break;
    case WRAP:
        if (size_of(gives) < size_of(c->from))
            tools.glue->wrap(size_of(gives), target, size_of(c->from), source, count);
        else
            convert(tools.core, is_signed(c->from) ? signed_like(gives) : unsigned_like(gives),
                    target, c->from, source, count);
    }
}

static casting rest_of(const casting *c, element reached)
{
    return (casting){reached, c->to, .to_quant = c->to_quant,
                     .round = c->round && reached != c->from};
}

void cast_row(toolkit tools, const casting *c, void *target, const void *source, int64_t count)
{
    element gives;
    const cast_step step = first_step(c, &gives);
    if (gives == c->to) {
        take_step(tools, c, step, gives, target, source, count);
        return;
    }
    const casting rest = rest_of(c, gives);
    for (int64_t done = 0; done < count; done += CHUNK) {
        _Alignas(MAX_VECTOR) double between[CHUNK];
        const int64_t chunk = td_min(count - done, CHUNK);
        take_step(tools, c, step, gives, between, (const char *)source + done * size_of(c->from),
                  chunk);
        cast_row(tools, &rest, (char *)target + done * size_of(c->to), between, chunk);
    }
}

const void *cast_view(toolkit tools, const casting *c, void *room, const void *source,
                      int64_t count)
{
    if (changes_nothing(c))
        return source;
    cast_row(tools, c, room, source, count);
    return room;
}

double cast_seconds(toolkit tools, const casting *c, int64_t count)
{
    static const double passes[] = {
        [CONVERT] = 1, [WRAP] = 1,     [DEQUANTIZE] = 1,  [QUANTIZE] = 3,
        [ROUND] = 1,   [TRUNCATE] = 2, [TO_ODD_FLOAT] = 4};
    element gives;
    const cast_step step = first_step(c, &gives);
    const casting rest = rest_of(c, gives);
    return pass_seconds(tools, passes[step], count,
                        size_of(gives) > size_of(c->from) ? gives : c->from) +
           (gives == c->to ? 0 : cast_seconds(tools, &rest, count));
}
