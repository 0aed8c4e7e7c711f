/* Whole files in, and all-or-nothing files out. The path "-" is a standard stream. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include <tensord/client.h>

bool is_stream(const char *path); /* takes NULL too */

/* Mapped where the file allows it, so that bytes which nobody reads cost nothing. */
typedef struct input_file {
    const unsigned char *bytes;
    size_t size;
    bool mapped;
    td_client *mapper;
} input_file;

/* With a client, a local daemon reads the file in place, and the client must outlive it. */
td_code input_file_open(input_file *file, const char *path, td_client *client, td_error *error);
void input_file_close(input_file *file);

/* Succeeds if the folder is already there. */
td_code make_folder(const char *path, td_error *error);

/* Written under a temporary name, which a failure or a signal removes. */
typedef struct output_file {
    FILE *stream;
    const char *given_path;
    char *path, *temporary; /* NULL for a stream or a device, which is written directly */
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
