/* Tensors from files and to files. */
#pragma once

#include "client/cli/file.h"
#include "client/cli/formats/hints.h"

typedef struct tensor_file {
    td_tensor tensor;
    medium medium;
    mapping memory; /* the file, or a copy if its data cannot be used as it lies */
} tensor_file;

/* `client` is as for mapping_open. Close it even if this fails. */
td_code tensor_file_open(tensor_file *loaded, const char *path, const read_hints *hints,
                         td_client *client, td_error *error);
void tensor_file_close(tensor_file *loaded);

/* Writes each output whose target is a path, and not NULL or @NAME. No file gets its name until
 * all are written. */
td_code save_outputs(const td_reply *reply, const char *const *targets, td_error *error);
