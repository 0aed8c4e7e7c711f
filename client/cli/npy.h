/* NumPy's .npy format. */
#pragma once

#include <tensord/tensor.h>

/* Reads versions 1 to 3, in either byte order and in C or Fortran order. The tensor points into
 * `bytes` if it can. Otherwise it points to *copy, which the caller frees. */
td_code npy_read(const unsigned char *bytes, size_t size, td_tensor *tensor, void **copy,
                 td_error *error);

/* bfloat16 is written as uint16. Errors stay in the stream. */
void npy_write(const td_tensor *tensor, FILE *stream);
