/* Whole files in memory. The path "-" is standard input. */
#pragma once

#include "client/cli/formats/mapping.h"

td_code open_for_reading(const char *path, int *fd, td_error *error);

/* A large regular file is mapped, so bytes that nobody reads cost nothing, and a small one is read.
 * For anything else the mapping stays empty. Close it even if this fails. */
td_code mapping_of_file(mapping *file, int fd, const char *path, td_client *client,
                        td_error *error);

/* The most bytes that a valid file can have, given its first 128 KiB. */
typedef size_t size_limit_fn(const unsigned char *bytes, size_t size, void *context);

/* As mapping_of_file, but anything else is read to its end, or until it is past the limit. */
td_code mapping_open(mapping *file, const char *path, size_limit_fn *limit, void *context,
                     td_client *client, td_error *error);
