/* Validation and shape inference, one function per kind of op.
 *
 * Each gets a zeroed job whose inputs are set and valid. It fills in the op and the outputs field
 * by field, so that padding stays zero. td_op_resolve then checks the outputs' sizes. */
#pragma once

#include <tensord/op.h>

#include "core/spec.h"

td_code td_resolve_pool(const td_op *op, td_job *job, td_error *error);
td_code td_resolve_reduce(const td_op *op, td_job *job, td_error *error);
td_code td_resolve_contract(const td_op *op, td_job *job, td_error *error);
td_code td_resolve_cast(const td_op *op, td_job *job, td_error *error);
td_code td_resolve_transpose(const td_op *op, td_job *job, td_error *error);
td_code td_resolve_reshape(const td_op *op, td_job *job, td_error *error);
td_code td_resolve_squeeze(const td_op *op, td_job *job, td_error *error);
td_code td_resolve_unsqueeze(const td_op *op, td_job *job, td_error *error);
td_code td_resolve_binary(const td_op *op, td_job *job, td_error *error);
td_code td_resolve_sigmoid(const td_op *op, td_job *job, td_error *error);
td_code td_resolve_softmax(const td_op *op, td_job *job, td_error *error);
td_code td_resolve_top_k(const td_op *op, td_job *job, td_error *error);

/* How many outputs an op gives, if it turns out to be valid. */
static inline int td_op_output_count(const td_op *op)
{
    return op->kind == TD_OP_TOP_K || (op->kind == TD_OP_POOL && op->pool.indices) ? 2 : 1;
}

/* The type of the input's values, as opposed to its codes. */
static inline td_dtype td_value_dtype(const td_spec *input)
{
    return td_is_quantized(input) ? TD_FLOAT32 : input->dtype;
}
