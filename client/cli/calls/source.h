/* An IN of a command line, opened: a file, or a reference to a resident tensor. */
#pragma once

#include "client/cli/arguments/options.h"
#include "client/cli/arguments/resident.h"
#include "client/cli/files/tensor_file.h"

/* It points into itself, so it must not move. */
typedef struct source {
    td_input input; /* without a name */
    tensor_file file;
    resident_reference resident;
} source;

/* `client` is as for mapping_allocate. Close it even if this fails. */
td_code source_open(source *s, const char *word, const read_hints *hints, td_client *client,
                    td_error *error);

/* For a command's own IN, which --dtype, --shape and --quant must fit. */
td_code source_open_subject(source *s, const char *word, const options *o, td_client *client,
                            td_error *error);

/* `text` is what follows the @. */
td_code source_open_resident(source *s, const char *text, td_error *error);

/* Takes a zeroed one too. */
void source_close(source *s);
