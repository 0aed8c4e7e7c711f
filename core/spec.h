/* Checks and copies of tensor descriptions that the public header does not offer. */
#pragma once

#include <tensord/tensor.h>

/* No tensor is larger, which leaves sums of a few sizes or offsets far from overflow. */
#define TD_MAX_BYTES (INT64_C(1) << 60)

/* Messages name the value as OWNER.FIELD. */
td_code td_dtype_check(td_dtype dtype, const char *owner, const char *field, td_error *error);
td_code td_quant_check(td_quant quant, td_dtype dtype, const char *owner, const char *field,
                       td_error *error);

/* Copies a valid spec and zeroes every unused byte. */
void td_spec_copy(td_spec *to, const td_spec *from);

static inline bool td_is_quantized(const td_spec *spec)
{
    return spec->quant.scale != 0;
}

static inline bool td_is_float(td_dtype dtype)
{
    return td_dtype_class_of(dtype) == TD_CLASS_FLOAT;
}
