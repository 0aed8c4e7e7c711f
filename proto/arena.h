/* Memory for one message and what is made from it, all freed at once. Not thread-safe. */
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

/* Starts zeroed. */
typedef struct td_arena {
    struct td_arena_block *blocks;
    char *next;
    size_t left;
    bool failed;  /* some allocation returned NULL */
    size_t bytes; /* in all its blocks */
} td_arena;

/* Zeroed, and aligned for any type. */
void *td_arena_take(td_arena *arena, size_t count, size_t size);
#define TD_ARENA_NEW(arena, type, count) ((type *)td_arena_take(arena, count, sizeof(type)))

/* Likewise, but not zeroed. `bytes` is at most TD_MAX_BYTES. */
void *td_arena_reserve(td_arena *arena, size_t bytes);

char *td_arena_copy(td_arena *arena, const char *text);

/* A repeated field: pointers to `count` initialised messages. NULL if out of memory. */
void *td_arena_messages(td_arena *arena, const ProtobufCMessageDescriptor *type, size_t count);
void *td_arena_message(td_arena *arena, const ProtobufCMessageDescriptor *type);

ProtobufCAllocator td_arena_allocator(td_arena *arena);

void td_arena_clear(td_arena *arena);
