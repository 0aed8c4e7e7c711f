/* Outputs to where --output says. */
#pragma once

#include "client/cli/arguments/options.h"

/* Where each output of a call goes. */
typedef struct targets {
    size_t count;
    const char **at;              /* a path, @NAME, or NULL to print it */
    td_destination *destinations; /* for the graph */
    size_t destination_count;
    char *folder; /* to make first, or NULL */
} targets;

/* All are printed, until they are set. Clear them even if this fails. */
td_code targets_init(targets *t, size_t count, td_error *error);

/* To `place`, or with a name to PLACE/NAME, which for a file gets an extension. NULL sets nothing.
 */
td_code targets_set(targets *t, size_t index, const char *place, const char *name, const options *o,
                    td_error *error);

/* All to `place` if that names a file by its extension, and else each by its name into it. */
td_code targets_set_named(targets *t, const char *place, const char *const *names, const options *o,
                          td_error *error);

/* Takes zeroed ones too. */
void targets_clear(targets *t);

td_code save_to(const targets *t, const td_reply *reply, const options *o, td_error *error);

/* For many calls: those that --output and --indices name. */
td_code make_output_folders(const options *o, td_error *error);
