#include "client/cli/formats/mapping.h"

#include "core/error.h"
#include "core/huge_pages.h"

td_code mapping_allocate(mapping *memory, size_t capacity, td_client *client, td_error *error)
{
    const bool small = capacity < TD_HUGE_PAGE;
    void *bytes;
    if (small) {
        bytes = calloc(capacity + !capacity, 1);
    } else if (client) {
        TD_TRY(td_client_allocate(client, capacity, &bytes, error));
    } else {
        bytes = mmap(NULL, capacity, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        madvise(bytes, capacity, MADV_HUGEPAGE);
    }
    if (!bytes || bytes == MAP_FAILED)
        return td_out_of_memory(error);
    *memory = (mapping){bytes, 0, capacity, .client = small ? NULL : client, .on_heap = small};
    return TD_OK;
}

void mapping_reach(mapping *memory, size_t end)
{
    if (!memory->client || end <= memory->ready)
        return;
    end = (size_t)td_min(td_round_up((int64_t)end, TD_HUGE_PAGE), (int64_t)memory->capacity);
    td_prefault(memory->bytes + memory->ready, end - memory->ready);
    memory->ready = end;
}

void mapping_close(mapping *memory)
{
    if (memory->on_heap)
        free(memory->bytes);
    else if (memory->client)
        td_client_free(memory->client, memory->bytes);
    else if (memory->bytes)
        munmap(memory->bytes, memory->capacity);
    *memory = (mapping){0};
}
