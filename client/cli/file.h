/* Whole files in, and all-or-nothing files out. The path "-" is a standard stream. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "client/cli/formats/mapping.h"

/* All take NULL too. A folder is one that exists, or a path that ends with a slash. A named pipe
 * counts as a device. */
bool is_stream(const char *path);
bool is_folder(const char *path);
bool is_device(const char *path);

td_code open_for_reading(const char *path, int *fd, td_error *error);

/* The most bytes that a valid file can have, given its first 128 KiB. */
typedef size_t size_limit_fn(const unsigned char *bytes, size_t size, void *context);

/* A regular file is mapped, so bytes that nobody reads cost nothing. Anything else is read to its
 * end, or until it is past the limit. Close the mapping even if this fails. */
td_code mapping_open(mapping *file, const char *path, size_limit_fn *limit, void *context,
                     td_client *client, td_error *error);

/* From now on, a signal that ends the program first removes unfinished outputs. The daemon cancels
 * the calls of a client that has gone. */
void guard_against_signals(void);

/* Succeeds if the folder is already there. */
td_code make_folder(const char *path, td_error *error);

/* Written under a temporary name, which a failure or a signal removes. */
typedef struct output_file {
    FILE *stream;
    const char *given_path;
    char *path,
        *temporary; /* canonical; NULL for a stream or a device, which is written directly */
    struct output_file *next;
} output_file;

/* The file must not move until it is closed. Close it even if this fails. */
td_code output_file_open(output_file *file, const char *path, td_error *error);

/* Ends the writing, and reports any error in it. */
td_code output_file_flush(output_file *file, td_error *error);

/* Gives a flushed file its name. */
td_code output_file_commit(output_file *file, td_error *error);

/* Discards the file unless it was committed. Takes a zeroed one too. */
void output_file_close(output_file *file);
