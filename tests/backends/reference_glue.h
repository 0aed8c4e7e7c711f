/* The reference for the glue ops: docs/ops.md, one element at a time, in long double. Like the
 * other reference, it reads the op as the user wrote it and shares no code with any backend. */
#pragma once

#include "tests/backends/reference.h"

/* The first output. False if the op must be refused for its types; shapes and axes must be valid.
 */
bool glue_reference_spec(const td_op *op, const td_spec *inputs, td_spec *output);

void glue_reference_walk(const td_op *op, const td_tensor *inputs, const td_spec *output,
                         verdict_fn *verdict, void *context);

/* Whether the op's output is made of its input's bytes. */
static inline bool only_moves_elements(const td_op *op)
{
    return (op->kind >= TD_OP_TRANSPOSE && op->kind <= TD_OP_UNSQUEEZE) || op->kind == TD_OP_TOP_K;
}
