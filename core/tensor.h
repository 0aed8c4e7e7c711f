/* Access to tensors that the public header does not offer. */
#pragma once

#include <tensord/tensor.h>

/* td_spec_check, and that the tensor and its data are there. */
td_code td_tensor_check(const td_tensor *tensor, const char *field, td_error *error);

/* Changes a valid spec to that of the view, and adds the view's start in bytes to *offset. */
td_code td_spec_view(td_spec *spec, td_views views, size_t *offset, td_error *error);

/* An element as stored. On x86-64 and arm64 a long double holds every value of every type. */
long double td_element(td_dtype dtype, const void *data, int64_t index);

/* The nearest value of a float type, rounded once. Any other type leaves the value as it is. */
double td_nearest(td_dtype dtype, double value);
