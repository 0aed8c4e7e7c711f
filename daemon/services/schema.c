#include "daemon/services/schema.h"

#include <string.h>

static const uint8_t descriptor_set[] = {
#include "proto/standard/descriptors.h"
};

bool td_schema_open(td_schema *schema, td_arena *arena)
{
    ProtobufCAllocator allocator = td_arena_allocator(arena);
    const Outline__Set *set =
        outline__set__unpack(&allocator, sizeof descriptor_set, descriptor_set);
    Outline__File **files = set ? TD_ARENA_NEW(arena, Outline__File *, set->n_files) : NULL;
    if (!files)
        return false;
    for (size_t i = 0; i < set->n_files; i++)
        files[i] = outline__file__unpack(&allocator, set->files[i].len, set->files[i].data);
    *schema = (td_schema){set->n_files, set->files, files};
    return !arena->failed;
}

/* What the symbol names within a scope: "" for the scope itself, and NULL if it lies elsewhere. */
static const char *within(const char *scope, const char *symbol)
{
    const size_t length = strlen(scope);
    if (!symbol || strncmp(symbol, scope, length) != 0)
        return NULL;
    return symbol[length] == '.' ? symbol + length + 1 : symbol[length] ? NULL : "";
}

static bool is_member(Outline__Member **members, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(members[i]->name, name) == 0)
            return true;
    return false;
}

static bool groups_define(Outline__Group **groups, size_t count, const char *symbol)
{
    for (size_t i = 0; i < count; i++) {
        const char *rest = within(groups[i]->name, symbol);
        if (rest)
            return !*rest || is_member(groups[i]->members, groups[i]->n_members, rest);
    }
    return false;
}

static bool messages_define(Outline__Message **messages, size_t count, const char *symbol)
{
    for (size_t i = 0; i < count; i++) {
        const Outline__Message *m = messages[i];
        const char *rest = within(m->name, symbol);
        if (rest)
            return !*rest || is_member(m->fields, m->n_fields, rest) ||
                   messages_define(m->messages, m->n_messages, rest) ||
                   groups_define(m->enums, m->n_enums, rest);
    }
    return false;
}

bool td_file_defines(const Outline__File *file, const char *symbol)
{
    const char *rest = within(file->package, symbol);
    return messages_define(file->messages, file->n_messages, rest) ||
           groups_define(file->enums, file->n_enums, rest) ||
           groups_define(file->services, file->n_services, rest);
}

bool td_schema_has_service(const td_schema *schema, const char *name)
{
    for (size_t i = 0; i < schema->count; i++) {
        const Outline__File *file = schema->files[i];
        const char *rest = within(file->package, name);
        if (rest && !strchr(rest, '.') && groups_define(file->services, file->n_services, rest))
            return true;
    }
    return false;
}
