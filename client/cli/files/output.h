/* Files that are written whole or not at all. The path "-" is standard output. */
#pragma once

#include <stdio.h>

#include <tensord/status.h>

/* From now on, a signal that ends the program first removes unfinished outputs. The daemon cancels
 * the calls of a client that has gone. */
void guard_against_signals(void);

/* Succeeds if the folder is already there. */
td_code make_folder(const char *path, td_error *error);

/* Written under a temporary name, which a failure or a signal removes. */
typedef struct output_file {
    FILE *stream;
    const char *given_path;
    char *path, *temporary; /* canonical; NULL for a stream or a device */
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
