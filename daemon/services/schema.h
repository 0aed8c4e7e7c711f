/* The .proto files that are built into the daemon, and the names that they define. */
#pragma once

#include "proto/arena.h"
#include "proto/standard/outline.pb-c.h"

typedef struct td_schema {
    size_t count;
    ProtobufCBinaryData *descriptors; /* each a FileDescriptorProto */
    Outline__File **files;
} td_schema;

/* False if out of memory. */
bool td_schema_open(td_schema *schema, td_arena *arena);

/* Whether the file defines a full name, such as that of a message, a field or a method. */
bool td_file_defines(const Outline__File *file, const char *symbol);

bool td_schema_has_service(const td_schema *schema, const char *name);
