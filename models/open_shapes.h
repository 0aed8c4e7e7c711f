/* An op's outputs, where some of its inputs' lengths come only with a request or a run. */
#pragma once

#include <tensord/op.h>

/* Like td_op_resolve, but a dimension of the one or two inputs may be TD_DYNAMIC, and so may one of
 * the outputs. It fails only for a fault that no lengths would cure. */
td_code td_resolve_open(const td_op *op, const td_spec *inputs, int input_count, td_spec outputs[2],
                        td_error *error);

/* Makes every dimension TD_DYNAMIC. */
void td_leave_open(td_shape *shape);
