/* NumPy's .npy format: versions 1 to 3, in either byte order and in C or Fortran order. */
#pragma once

#include "client/cli/formats/reader.h"

typedef stored_array npy_header;

/* Checks the header, and that the file has the size that it implies. */
td_code npy_read_header(const unsigned char *bytes, size_t size, npy_header *header,
                        td_error *error);

/* The size of a file that starts with these bytes, or 0 if they hold no valid header. */
size_t npy_file_size(const unsigned char *bytes, size_t size);

/* Its size does not depend on the first dimension, so that a file can grow along that. bfloat16 is
 * written as uint16. */
void npy_write_header(const td_spec *spec, FILE *stream);

bool npy_has_magic(const unsigned char *bytes, size_t size);
