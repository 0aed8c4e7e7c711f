/* The .proto files that are built into the daemon, and the names that they define. */
#pragma once

#include "proto/arena.h"
#include "proto/standard/outline.pb-c.h"

typedef struct td_catalog {
    size_t count;
    ProtobufCBinaryData *descriptors; /* each a FileDescriptorProto */
    Outline__File **files;
} td_catalog;

/* False if out of memory. */
bool td_catalog_open(td_catalog *catalog, td_arena *arena);

/* Whether the file defines a full name, such as that of a message, a field or a method. */
bool td_file_defines(const Outline__File *file, const char *symbol);

bool td_catalog_has_service(const td_catalog *catalog, const char *name);
