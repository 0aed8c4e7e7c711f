/* What an IN or an OUT of a command line names. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include <tensord/status.h>

/* All take NULL too. A folder is one that exists, or a path that ends with a slash. */
bool is_resident(const char *word);
bool is_stream(const char *path);
bool is_folder(const char *path);

/* Whether a place for several outputs is one file: -, a device, a named pipe, or a path with a
 * format's extension. */
bool names_a_file(const char *place);

/* The length of the FILE in FILE:KEY. A file that has the whole word as its name comes first. */
size_t path_length(const char *word);

/* Fails with "cannot ACTION PATH", and what errno says. */
td_code file_failure(td_error *error, const char *action, const char *path);
