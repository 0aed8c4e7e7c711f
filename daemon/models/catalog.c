#include "daemon/models/catalog.h"

#include <inttypes.h>
#include <pthread.h>
#include <string.h>

#include "core/error.h"

struct td_catalog {
    void (*on_retired)(void *context);
    void *context;

    pthread_mutex_t lock; /* guards the rest */
    td_catalog_entry *entries;
    size_t count;
    td_served *retired;
};

td_catalog *td_catalog_create(void (*retired)(void *context), void *context)
{
    td_catalog *catalog = malloc(sizeof *catalog);
    td_catalog_entry *entries = malloc(sizeof *entries);
    if (catalog && entries) {
        *catalog = (td_catalog){retired, context, PTHREAD_MUTEX_INITIALIZER, entries};
        return catalog;
    }
    free(catalog);
    free(entries);
    return NULL;
}

void td_catalog_destroy(td_catalog *catalog)
{
    if (!catalog)
        return;
    while (catalog->count > 0)
        td_catalog_remove(catalog, &catalog->entries[catalog->count - 1].id);
    td_catalog_free_retired(catalog);
    free(catalog->entries);
    free(catalog);
}

void td_served_release(td_served *served)
{
    if (!served || --served->references > 0)
        return;
    td_catalog *catalog = served->catalog;
    pthread_mutex_lock(&catalog->lock);
    served->next_retired = catalog->retired;
    catalog->retired = served;
    pthread_mutex_unlock(&catalog->lock);
    catalog->on_retired(catalog->context);
}

void td_served_drop(td_served **served)
{
    td_served_release(*served);
    *served = NULL;
}

void td_catalog_free_retired(td_catalog *catalog)
{
    for (;;) {
        pthread_mutex_lock(&catalog->lock);
        td_served *served = catalog->retired;
        catalog->retired = served ? served->next_retired : NULL;
        pthread_mutex_unlock(&catalog->lock);
        if (!served)
            return;
        td_let_go_of_model(served->held);
        td_model_release(served->model);
        td_charge_release(&served->charge);
        for (size_t i = 0; i < served->use_count; i++)
            td_served_release(served->uses[i].served);
        free(served->uses);
        free(served);
    }
}

const td_catalog_entry *td_catalog_lock(td_catalog *catalog, const char *name, size_t *count)
{
    pthread_mutex_lock(&catalog->lock);
    size_t first = 0, end = catalog->count;
    while (first < end) {
        const size_t middle = (first + end) / 2;
        if (strcmp(catalog->entries[middle].id.name, name) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    while (end < catalog->count && (!*name || strcmp(catalog->entries[end].id.name, name) == 0))
        end++;
    *count = end - first;
    return catalog->entries + first;
}

void td_catalog_unlock(td_catalog *catalog)
{
    pthread_mutex_unlock(&catalog->lock);
}

const char *td_entry_reason(const td_catalog_entry *entry)
{
    return entry->problem ? entry->problem : entry->served ? "" : "unloaded";
}

static td_code pick(const td_catalog_entry *entries, size_t count, const char *name,
                    int64_t version, td_served **served, td_error *error)
{
    const char *problem = NULL;
    for (const td_catalog_entry *entry = entries; entry < entries + count; entry++) {
        if (version != 0 && version != entry->id.version)
            continue;
        if (entry->served) {
            entry->served->references++;
            *served = entry->served;
            return TD_OK;
        }
        problem = problem ? problem : td_entry_reason(entry);
    }
    if (problem)
        return td_fail(error, TD_FAILED_PRECONDITION, "the model %s is not ready: %s",
                       td_quote(name).text, problem);
    if (count > 0)
        return td_fail(error, TD_NOT_FOUND,
                       "the model %s has no version %" PRId64 "; its latest is %" PRId64,
                       td_quote(name).text, version, entries->id.version);
    return td_fail(error, TD_NOT_FOUND, "there is no model %s", td_quote(name).text);
}

td_code td_catalog_find(td_catalog *catalog, const char *name, int64_t version, td_served **served,
                        td_error *error)
{
    TD_TRY(td_model_name_check(name, error));
    size_t count;
    const td_catalog_entry *entries = td_catalog_lock(catalog, name, &count);
    const td_code code = pick(entries, count, name, version, served, error);
    td_catalog_unlock(catalog);
    return code;
}

td_code td_catalog_look_up(td_catalog *catalog, const char *name, const char *version,
                           td_served **served, td_error *error)
{
    int64_t number;
    TD_TRY(td_model_version_parse(version, &number, error));
    return td_catalog_find(catalog, name, number, served, error);
}

/* Locks the catalog, and finds or adds the entry. NULL if out of memory. */
static td_catalog_entry *lock_entry(td_catalog *catalog, const td_model_id *id)
{
    size_t count;
    size_t at = (size_t)(td_catalog_lock(catalog, id->name, &count) - catalog->entries);
    for (; count > 0 && catalog->entries[at].id.version >= id->version; count--, at++)
        if (catalog->entries[at].id.version == id->version)
            return &catalog->entries[at];
    td_catalog_entry *grown = reallocarray(catalog->entries, catalog->count + 1, sizeof *grown);
    if (!grown)
        return NULL;
    memmove(grown + at + 1, grown + at, (catalog->count++ - at) * sizeof *grown);
    grown[at] = (td_catalog_entry){*id};
    catalog->entries = grown;
    return &grown[at];
}

bool td_catalog_serve(td_catalog *catalog, const td_model_id *id, td_served *served)
{
    td_catalog_entry *entry = lock_entry(catalog, id);
    td_served *replaced = entry ? entry->served : served;
    if (entry) {
        free(entry->problem);
        *entry = (td_catalog_entry){*id, served};
    }
    td_catalog_unlock(catalog);
    td_served_release(replaced);
    return entry != NULL;
}

bool td_catalog_report(td_catalog *catalog, const td_model_id *id, const char *problem)
{
    td_catalog_entry *entry = lock_entry(catalog, id);
    const bool is_news = entry && !(entry->problem && strcmp(entry->problem, problem) == 0);
    if (is_news) {
        free(entry->problem);
        entry->problem = strdup(problem);
    }
    td_catalog_unlock(catalog);
    return is_news;
}

void td_catalog_remove(td_catalog *catalog, const td_model_id *id)
{
    td_catalog_entry *entry = lock_entry(catalog, id);
    const td_catalog_entry removed = entry ? *entry : (td_catalog_entry){0};
    if (entry)
        memmove(entry, entry + 1,
                (size_t)(catalog->entries + --catalog->count - entry) * sizeof *entry);
    td_catalog_unlock(catalog);
    td_served_release(removed.served);
    free(removed.problem);
}
