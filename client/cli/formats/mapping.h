/* Memory for a file's bytes or a tensor's. */
#pragma once

#include <tensord/client.h>

/* With a client, a local daemon reads it in place, and the client must outlive it. */
typedef struct mapping {
    unsigned char *bytes;
    size_t size, capacity;
    size_t ready; /* how far mapping_reach has come */
    td_client *client;
    bool on_heap;
    bool is_whole_file; /* and not what a stream gave */
} mapping;

/* Zero-filled and writable, with a size of 0. Pages that nobody touches cost nothing. */
td_code mapping_allocate(mapping *memory, size_t capacity, td_client *client, td_error *error);

/* A hint that the bytes up to `end` are written next. Step by step, so that a header which
 * promises more than its file holds costs no memory. */
void mapping_reach(mapping *memory, size_t end);

/* Takes a zeroed one too. */
void mapping_close(mapping *memory);
