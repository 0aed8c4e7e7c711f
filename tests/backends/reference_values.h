/* The glue reference's rules for single values. */
#pragma once

#include <tensord/op.h>

/* An element of `input` after a cast. */
long double cast_element(const td_cast *cast, const td_tensor *input, int64_t index);

/* The nearest value of a float type, ties to even. */
long double nearest_float(td_dtype dtype, long double value);

/* The type that a binary op computes in, or none if it must be refused. */
td_dtype operand_dtype(const td_binary *binary, const td_spec *inputs);

long double binary_result(td_binary_mode mode, td_dtype dtype, long double a, long double b);
