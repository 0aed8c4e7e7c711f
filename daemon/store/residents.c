#include "daemon/store/residents.h"

#include <inttypes.h>
#include <pthread.h>
#define HASH_NONFATAL_OOM 1
#include <uthash.h>
#include <utlist.h>

#include "core/error.h"
#include "core/program.h"

typedef struct entry_key {
    td_identity owner;
    char name[TD_MAX_NAME + 1];
} entry_key;

typedef struct entry {
    entry_key key;
    td_spec spec;
    td_buffer *buffer;
    int64_t expires_ns;
    struct entry *sooner, *later; /* among those that expire */
    UT_hash_handle hh;
    struct entry *next; /* in a list of those just added */
} entry;

struct td_residents {
    const td_settings *settings;
    td_alarm *alarm;

    pthread_mutex_t lock;
    entry *by_key;
    int64_t bytes;
    entry *expiring; /* the soonest first */
};

td_residents *td_residents_create(const td_settings *settings, td_alarm *alarm)
{
    td_residents *store = malloc(sizeof *store);
    if (store)
        *store = (td_residents){settings, alarm, PTHREAD_MUTEX_INITIALIZER};
    return store;
}

static size_t key_length(const entry_key *key)
{
    return offsetof(entry_key, name) + strlen(key->name);
}

static entry_key key_of(td_identity owner, const char *name)
{
    entry_key key = {owner};
    memcpy(key.name, name, strnlen(name, TD_MAX_NAME));
    return key;
}

/* Call with the lock held, as for everything down to `lock_store`. */
static entry *find(td_residents *store, td_identity owner, const char *name)
{
    const entry_key key = key_of(owner, name);
    entry *found;
    HASH_FIND(hh, store->by_key, &key, key_length(&key), found);
    return found;
}

/* The search starts from the latest, since tensors tend to get the same time to live. */
static void set_expiry(td_residents *store, entry *changed, int64_t expires_ns)
{
    if (changed->sooner)
        DL_DELETE2(store->expiring, changed, sooner, later);
    changed->sooner = NULL;
    changed->expires_ns = expires_ns;
    if (expires_ns == INT64_MAX)
        return;
    entry *before = store->expiring ? store->expiring->sooner : NULL;
    while (before && before->expires_ns > expires_ns)
        before = before == store->expiring ? NULL : before->sooner;
    DL_APPEND_ELEM2(store->expiring, before, changed, sooner, later);
}

/* What requests still use counts as their work, which others can wait for. */
static void let_go(td_buffer *buffer)
{
    if (buffer)
        td_charge_adopt(&buffer->charge, TD_FOR_WORK);
    td_buffer_release(buffer);
}

static void discard(td_residents *store, entry *gone)
{
    set_expiry(store, gone, INT64_MAX);
    store->bytes -= (int64_t)td_spec_bytes(&gone->spec);
    HASH_DEL(store->by_key, gone); // NOLINT(clang-analyzer-core.NullDereference): it is there
    let_go(gone->buffer);
    free(gone);
}

/* Whoever takes the lock sees no tensor whose time is up, however late the loop's timer is. */
static int64_t lock_store(td_residents *store)
{
    pthread_mutex_lock(&store->lock);
    const int64_t now = td_now_ns();
    while (store->expiring && store->expiring->expires_ns <= now)
        discard(store, store->expiring);
    return now;
}

static td_code unlock_store(td_residents *store, td_code code)
{
    if (store->expiring)
        td_alarm_set(store->alarm, store->expiring->expires_ns);
    pthread_mutex_unlock(&store->lock);
    return code;
}

void td_residents_tidy(td_residents *store)
{
    lock_store(store);
    unlock_store(store, TD_OK);
}

int64_t td_residents_count(td_residents *store)
{
    lock_store(store);
    const int64_t count = HASH_COUNT(store->by_key);
    unlock_store(store, TD_OK);
    return count;
}

void td_residents_destroy(td_residents *store)
{
    while (store && store->by_key)
        discard(store, store->by_key);
    free(store);
}

static td_code check_room(td_residents *store, td_identity owner, const td_resident *tensors,
                          size_t count, td_error *error)
{
    const td_settings *settings = store->settings;
    int64_t kept = store->bytes, added = 0, entries = HASH_COUNT(store->by_key);
    for (size_t i = 0; i < count; i++) {
        const entry *replaced = find(store, owner, tensors[i].name);
        kept -= replaced ? (int64_t)td_spec_bytes(&replaced->spec) : 0;
        entries += !replaced;
        added = td_min(added + (int64_t)td_spec_bytes(&tensors[i].spec), INT64_MAX / 2);
    }
    if (entries > settings->max_tensors)
        return td_fail(error, TD_RESOURCE_EXHAUSTED,
                       "the store is full: it has %u tensors, and max-tensors allows %" PRId64,
                       HASH_COUNT(store->by_key), settings->max_tensors);
    if (added > settings->max_store - kept)
        return td_fail(error, TD_RESOURCE_EXHAUSTED,
                       "the store is full: %" PRId64 " bytes would join its %" PRId64
                       ", and max-store allows %" PRId64,
                       added, kept, settings->max_store);
    return TD_OK;
}

td_code td_residents_check_room(td_residents *store, td_identity owner, const td_resident *tensors,
                                size_t count, td_error *error)
{
    lock_store(store);
    return unlock_store(store, check_room(store, owner, tensors, count, error));
}

/* Gives each name an entry, so that nothing can fail once the first tensor is replaced. */
static td_code add_entries(td_residents *store, td_identity owner, const td_resident *tensors,
                           size_t count, td_error *error)
{
    entry *added = NULL, *each, *next;
    for (size_t i = 0; i < count; i++) {
        if (find(store, owner, tensors[i].name))
            continue;
        entry *blank = calloc(1, sizeof *blank);
        if (blank) {
            blank->key = key_of(owner, tensors[i].name);
            HASH_ADD(hh, store->by_key, key, key_length(&blank->key), blank);
        }
        if (!blank || !blank->hh.tbl) {
            free(blank);
            LL_FOREACH_SAFE(added, each, next)
                discard(store, each);
            return td_out_of_memory(error);
        }
        LL_PREPEND(added, blank);
    }
    return TD_OK;
}

static td_code put(td_residents *store, td_identity owner, const td_resident *tensors, size_t count,
                   int64_t now, td_error *error)
{
    TD_TRY(check_room(store, owner, tensors, count, error));
    TD_TRY(add_entries(store, owner, tensors, count, error));
    for (const td_resident *tensor = tensors; tensor < tensors + count; tensor++) {
        entry *slot = find(store, owner, tensor->name);
        store->bytes += (int64_t)td_spec_bytes(&tensor->spec) - (int64_t)td_spec_bytes(&slot->spec);
        let_go(slot->buffer);
        slot->spec = tensor->spec;
        slot->buffer = td_buffer_retain(tensor->buffer);
        td_charge_adopt(&slot->buffer->charge, TD_FOR_STORE);
        set_expiry(store, slot,
                   tensor->ttl_seconds > 0 ? now + (int64_t)(tensor->ttl_seconds * 1e9)
                                           : INT64_MAX);
    }
    return TD_OK;
}

td_code td_residents_put(td_residents *store, td_identity owner, const td_resident *tensors,
                         size_t count, td_error *error)
{
    const int64_t now = lock_store(store);
    return unlock_store(store, put(store, owner, tensors, count, now, error));
}

static td_code not_found(const char *name, td_error *error)
{
    return td_fail(error, TD_NOT_FOUND,
                   "this caller has no resident tensor %s; they live in memory only, and go when "
                   "their time to live ends or the daemon stops",
                   td_quote(name).text);
}

td_code td_residents_find(td_residents *store, td_identity owner, const char *name, td_spec *spec,
                          td_buffer **buffer, td_error *error)
{
    TD_TRY(td_resident_name_check(name, error));
    lock_store(store);
    const entry *found = find(store, owner, name);
    if (found) {
        *spec = found->spec;
        *buffer = td_buffer_retain(found->buffer);
    }
    return unlock_store(store, found ? TD_OK : not_found(name, error));
}

td_code td_residents_remove(td_residents *store, td_identity owner, const char *name,
                            td_error *error)
{
    TD_TRY(td_resident_name_check(name, error));
    lock_store(store);
    entry *found = find(store, owner, name);
    if (!found)
        return unlock_store(store, not_found(name, error));
    discard(store, found);
    return unlock_store(store, TD_OK);
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(const entry *const *)a)->key.name, (*(const entry *const *)b)->key.name);
}

/* Sorts only what may be among the first `most`, in room for twice as many. */
static size_t select_page(const td_residents *store, td_identity owner, const char *after,
                          const entry **chosen, size_t most)
{
    size_t count = 0;
    const char *last = NULL;
    for (const entry *each = store->by_key; each; each = each->hh.next) {
        if (!td_same_identity(each->key.owner, owner) || strcmp(each->key.name, after) <= 0 ||
            (last && strcmp(each->key.name, last) > 0))
            continue;
        chosen[count++] = each;
        if (count == 2 * most) {
            qsort(chosen, count, sizeof(entry *), by_name);
            count = most;
            last = chosen[most - 1]->key.name;
        }
    }
    qsort(chosen, count, sizeof(entry *), by_name);
    return count < most ? count : most;
}

td_code td_residents_list(td_residents *store, td_identity owner, const char *after,
                          td_resident *page, size_t most, size_t *count, td_error *error)
{
    TD_AUTO_FREE const entry **sorted = calloc(2 * most, sizeof(entry *));
    if (!sorted)
        return td_out_of_memory(error);
    const int64_t now = lock_store(store);
    *count = select_page(store, owner, after, sorted, most);
    for (size_t i = 0; i < *count; i++) {
        const int64_t expires = sorted[i]->expires_ns;
        page[i] = (td_resident){.spec = sorted[i]->spec,
                                expires == INT64_MAX ? 0 : (double)(expires - now) * 1e-9};
        memcpy(page[i].name, sorted[i]->key.name, sizeof page[i].name);
    }
    return unlock_store(store, TD_OK);
}
