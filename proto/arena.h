/* Memory for one message and what is made from it, all freed at once. Not thread-safe. */
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

/* Starts zeroed. */
typedef struct td_arena {
    struct td_arena_block *blocks;
    char *next;
    size_t left;
    bool failed; /* some allocation returned NULL */
} td_arena;

/* Zeroed, and aligned for any type. */
void *td_arena_take(td_arena *arena, size_t count, size_t size);
#define TD_ARENA_NEW(arena, type, count) ((type *)td_arena_take(arena, count, sizeof(type)))

char *td_arena_copy(td_arena *arena, const char *text);

/* A repeated field: pointers to `count` initialised messages. NULL if out of memory. */
void *td_arena_messages(td_arena *arena, const ProtobufCMessageDescriptor *type, size_t count);

ProtobufCAllocator td_arena_allocator(td_arena *arena);

void td_arena_clear(td_arena *arena);
