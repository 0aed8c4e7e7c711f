/* NumPy's .npy format: versions 1 to 3, in either byte order and in C or Fortran order. */
#pragma once

#include <tensord/tensor.h>

typedef struct npy_header {
    td_spec spec;
    bool big_endian, fortran_order;
    size_t data_offset;
} npy_header;

/* Checks the header, and that the file has the size that it implies. */
td_code npy_read_header(const unsigned char *bytes, size_t size, npy_header *header,
                        td_error *error);

/* The size of a file that starts with these bytes, or 0 if they hold no valid header. */
size_t npy_file_size(const unsigned char *bytes, size_t size);

/* bfloat16 is written as uint16. Errors stay in the stream. */
void npy_write(const td_tensor *tensor, FILE *stream);
