/* Tensors from files and to files. */
#pragma once

#include "client/cli/file.h"
#include "client/cli/options.h"

typedef struct tensor_file {
    td_tensor tensor;
    input_file file;
    void *copy;
} tensor_file;

/* `dtype` and `quant` say what the file cannot, and may be zero. Close it even if this fails. */
td_code tensor_file_open(tensor_file *loaded, const char *path, td_dtype dtype, td_quant quant,
                         td_error *error);
void tensor_file_close(tensor_file *loaded);

/* Writes each output whose path is not NULL. No file gets its name until all are written. */
td_code save_outputs(const td_reply *reply, const char *const paths[TD_MAX_OPERANDS],
                     td_error *error);
