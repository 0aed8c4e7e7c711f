#include "proto/arena.h"

#include <string.h>
#include <sys/mman.h>

#include "core/util.h"

enum { ALIGNMENT = 16, BLOCK_BYTES = 4000, HUGE_PAGE = 2 << 20 };

struct td_arena_block {
    struct td_arena_block *next;
    _Alignas(ALIGNMENT) char bytes[];
};

/* Faulting in a large tensor 4 KiB at a time takes longer than receiving it. */
static void advise_huge_pages(char *start, size_t bytes)
{
    const size_t before = -(uintptr_t)start % HUGE_PAGE;
    if (bytes >= before + HUGE_PAGE)
        madvise(start + before, (bytes - before) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
}

void *td_arena_reserve(td_arena *arena, size_t bytes)
{
    bytes = (bytes + ALIGNMENT) & -(size_t)ALIGNMENT;
    if (bytes > arena->left) {
        const size_t capacity = bytes > BLOCK_BYTES ? bytes : BLOCK_BYTES;
        struct td_arena_block *block = malloc(sizeof *block + capacity);
        if (!block) {
            arena->failed = true;
            return NULL;
        }
        advise_huge_pages(block->bytes, capacity);
        block->next = arena->blocks;
        *arena = (td_arena){block, block->bytes, capacity, arena->failed, arena->bytes + capacity};
    }
    arena->next += bytes;
    arena->left -= bytes;
    return arena->next - bytes;
}

void *td_arena_take(td_arena *arena, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX / 2) {
        arena->failed = true;
        return NULL;
    }
    void *memory = td_arena_reserve(arena, bytes);
    return memory ? memset(memory, 0, bytes) : NULL;
}

char *td_arena_copy(td_arena *arena, const char *text)
{
    const size_t bytes = strlen(text) + 1;
    char *copy = td_arena_reserve(arena, bytes);
    return copy ? memcpy(copy, text, bytes) : NULL;
}

void *td_arena_messages(td_arena *arena, const ProtobufCMessageDescriptor *type, size_t count)
{
    void **pointers = TD_ARENA_NEW(arena, void *, count);
    char *messages = td_arena_take(arena, count, type->sizeof_message);
    if (!pointers || !messages)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        pointers[i] = messages + i * type->sizeof_message;
        protobuf_c_message_init(type, pointers[i]);
    }
    return pointers;
}

void *td_arena_message(td_arena *arena, const ProtobufCMessageDescriptor *type)
{
    void **list = td_arena_messages(arena, type, 1);
    return list ? *list : NULL;
}

static void *allocate(void *arena, size_t bytes)
{
    return td_arena_reserve(arena, bytes);
}

static void keep(void *arena, void *memory)
{
    (void)arena;
    (void)memory;
}

ProtobufCAllocator td_arena_allocator(td_arena *arena)
{
    return (ProtobufCAllocator){allocate, keep, arena};
}

void td_arena_clear(td_arena *arena)
{
    while (arena->blocks) {
        struct td_arena_block *block = arena->blocks;
        arena->blocks = block->next;
        free(block);
    }
    *arena = (td_arena){0};
}
