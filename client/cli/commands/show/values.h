/* Elements of any type as the real numbers that they stand for. */
#pragma once

#include <tensord/tensor.h>

/* As td_tensor_value, for `count` elements from `first` on. */
void load_values(const td_tensor *tensor, int64_t first, int count, double *values);
