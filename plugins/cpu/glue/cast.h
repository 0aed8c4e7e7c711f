/* Casts as docs/ops.md defines them, which every other glue op uses to read its inputs. */
#pragma once

#include "plugins/cpu/glue/toolkit.h"

typedef struct casting {
    element from, to;
    td_quant from_quant, to_quant;
    bool round, saturate;
} casting;

static inline casting casting_from(const td_spec *input, element to)
{
    return (casting){(element)input->dtype, to, input->quant};
}

/* Whether the bytes can be used as they are. */
bool changes_nothing(const casting *c);

/* The rows do not overlap. */
void cast_row(toolkit tools, const casting *c, void *target, const void *source, int64_t count);

/* The cast row: `source` itself if that will do, and otherwise `room`. */
const void *cast_view(toolkit tools, const casting *c, void *room, const void *source,
                      int64_t count);

double cast_seconds(toolkit tools, const casting *c, int64_t count);
