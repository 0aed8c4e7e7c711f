/* The files in which an ONNX model keeps weights. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "models/snapshot.h"

/* A list of those that were read, as they were then. */
typedef struct td_data_file {
    struct td_data_file *next;
    struct stat status;
    char path[];
} td_data_file;

/* Copies a model, with its external data in place, and adds to *files. It reads nothing outside the
 * folder of the model's file, whatever links lead there. */
td_code td_read_external_data(td_bytes model, const char *path, td_snapshot *to,
                              td_data_file **files, td_error *error);

bool td_data_files_have_changed(const td_data_file *files);

void td_data_files_free(td_data_file *files);
