/* The file formats. Readers take bytes in memory, and writers a stream; neither opens a file. */
#pragma once

#include <jansson.h>

#include "client/cli/formats/hints.h"
#include "client/cli/formats/mapping.h"

typedef struct reading {
    const unsigned char *bytes;
    size_t size;
    const char *key; /* what follows FILE: on a command line, or NULL */
    read_hints hints;
    td_client *client; /* as for mapping_allocate */
} reading;

typedef struct tensor_file {
    td_tensor tensor;
    medium medium;
    bool is_reversed; /* see read_hints.may_reverse */
    mapping memory;   /* a reader leaves it empty if the tensor lies in the bytes that it read */
} tensor_file;

/* `out` starts zeroed. Close it even if this fails. */
typedef td_code read_fn(const reading *in, tensor_file *out, td_error *error);
void tensor_file_close(tensor_file *file);

/* Adds the name of each tensor to a JSON array. */
typedef td_code list_fn(const reading *in, json_t *keys, td_error *error);

/* Fails only for a tensor that the format cannot hold; errors of writing stay in the stream. */
typedef td_code write_fn(const td_output *outputs, size_t count, FILE *stream, td_error *error);

typedef struct format {
    const char *name;       /* also the extension that a new file gets */
    const char *extensions; /* any others, with spaces between */
    read_fn *read;
    list_fn *list;
    write_fn *write;
    bool takes_key;
    bool holds_many; /* else a writer gets one output */
} format;

#define WRITTEN_FORMATS "npy safetensors png csv tsv json raw"

/* By name or extension, in either letter case. NULL if there is none. */
const format *format_named(const char *name);
const format *format_of_path(const char *path);

/* The format that the hints, the first bytes or the path give. `path` may be NULL. */
td_code identify(const reading *in, const char *path, const format **found, td_error *error);

/* Identifies and reads. */
td_code read_tensor(const reading *in, const char *path, tensor_file *out, td_error *error);

/* How long a stream that starts with these bytes may be, or 0 if it is not worth reading on. */
size_t stream_limit(const reading *start, const char *path);

read_fn npy_read, npz_read, safetensors_read, onnx_read, png_read, jpeg_read, audio_read,
    table_read, json_read, raw_read;
list_fn npz_list, safetensors_list, json_list;
write_fn npy_write, safetensors_write, png_write, csv_table_write, tsv_table_write, json_write,
    raw_write;
