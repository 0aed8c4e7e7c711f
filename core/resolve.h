/* Validation and shape inference, one function per kind of op.
 *
 * Each gets a zeroed job whose inputs are set and valid. It fills in the op and the outputs field
 * by field, so that padding stays zero. td_op_resolve then checks the outputs' sizes. */
#pragma once

#include <tensord/op.h>

td_code td_resolve_pool(const td_op *op, td_job *job, td_error *error);
td_code td_resolve_reduce(const td_op *op, td_job *job, td_error *error);
td_code td_resolve_contract(const td_op *op, td_job *job, td_error *error);
