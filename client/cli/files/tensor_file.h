/* Tensors from files and to files. */
#pragma once

#include "client/cli/files/place.h"
#include "client/cli/formats/format.h"

/* `word` is FILE, FILE:KEY or -. `client` is as for mapping_allocate. Close it even if this fails.
 */
td_code tensor_file_open(tensor_file *loaded, const char *word, const read_hints *hints,
                         td_client *client, td_error *error);

/* Adds the names of the tensors in a file to a JSON array. */
td_code tensor_file_list(const char *path, const read_hints *hints, json_t *keys, td_error *error);

/* `chosen` if it is not NULL, else what the extension says, else .npy. */
const format *output_format(const char *path, const format *chosen);

/* Writes each output whose target is a path, and not NULL or @NAME. Neighbours with one path share
 * the file. No file gets its name until all are written. */
td_code save_outputs(const td_reply *reply, const char *const *targets, const format *chosen,
                     td_error *error);
