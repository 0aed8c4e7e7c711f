#include "daemon/backends/plans.h"

#include <pthread.h>
#define HASH_NONFATAL_OOM 1
#include <uthash.h>
#include <utlist.h>

#include "core/error.h"

enum { MOST_IDLE_PLANS = 256 };

struct td_cached_plan {
    td_job job; /* the key */
    td_plan_cache *cache;
    double seconds;

    pthread_mutex_t preparing;
    td_plan *plan;
    bool prepared;

    /* Under the cache's lock. */
    int users;
    UT_hash_handle hh;
    td_cached_plan *prev, *next; /* while it has no user */
};

struct td_plan_cache {
    const td_module *module;
    int device;
    pthread_mutex_t lock;
    td_cached_plan *by_job;
    td_cached_plan *idle; /* least recently used first */
    int idle_count;
};

td_plan_cache *td_plan_cache_create(const td_module *module, int device)
{
    td_plan_cache *cache = malloc(sizeof *cache);
    if (cache)
        *cache = (td_plan_cache){module, device, PTHREAD_MUTEX_INITIALIZER};
    return cache;
}

/* Call with the lock held. */
static td_cached_plan *evict(td_plan_cache *cache)
{
    td_cached_plan *oldest = cache->idle;
    DL_DELETE(cache->idle, oldest);
    HASH_DEL(cache->by_job, oldest); // NOLINT(clang-analyzer-core.NullDereference): it is there
    cache->idle_count--;
    return oldest;
}

static void destroy_plan(td_cached_plan *plan)
{
    if (plan && plan->prepared)
        plan->cache->module->calls.release_plan(plan->cache->module->instance, plan->plan);
    free(plan);
}

void td_plan_cache_destroy(td_plan_cache *cache)
{
    while (cache->idle)
        destroy_plan(evict(cache));
    free(cache);
}

/* The op and the first input tell nearly all jobs apart, and are a fifth of the bytes. */
static unsigned hash_of(const td_job *job)
{
    uint64_t hash = 0;
    for (size_t at = 0; at < offsetof(td_job, inputs[1]); at += sizeof hash) {
        uint64_t word;
        memcpy(&word, (const char *)job + at, sizeof word);
        hash = (hash << 7 | hash >> 57) + word;
    }
    return (unsigned)((hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

/* Call with the lock held, which validate is quick enough for. */
static td_code add_plan(td_plan_cache *cache, const td_job *job, unsigned hash,
                        td_cached_plan **added, td_error *error)
{
    const td_module *module = cache->module;
    double seconds;
    TD_TRY(module->calls.validate(module->instance, cache->device, &(td_work){sizeof(td_work), job},
                                  &seconds, error));
    td_cached_plan *plan = malloc(sizeof *plan);
    if (!plan)
        return td_out_of_memory(error);
    *plan = (td_cached_plan){
        .cache = cache, .seconds = seconds, .preparing = PTHREAD_MUTEX_INITIALIZER, .users = 1};
    memcpy(&plan->job, job, sizeof *job);
    HASH_ADD_BYHASHVALUE(hh, cache->by_job, job, sizeof *job, hash, plan);
    if (!plan->hh.tbl) {
        free(plan);
        return td_out_of_memory(error);
    }
    *added = plan;
    return TD_OK;
}

td_code td_plan_acquire(td_plan_cache *cache, const td_job *job, td_cached_plan **acquired,
                        td_error *error)
{
    const unsigned hash = hash_of(job);
    td_code code = TD_OK;
    td_cached_plan *plan;
    pthread_mutex_lock(&cache->lock);
    HASH_FIND_BYHASHVALUE(hh, cache->by_job, job, sizeof *job, hash, plan);
    if (!plan) {
        code = add_plan(cache, job, hash, &plan, error);
    } else if (plan->users++ == 0) {
        DL_DELETE(cache->idle, plan);
        cache->idle_count--;
    }
    pthread_mutex_unlock(&cache->lock);
    *acquired = plan;
    return code;
}

void td_plan_release(td_cached_plan *plan)
{
    if (!plan)
        return;
    td_plan_cache *cache = plan->cache;
    td_cached_plan *evicted = NULL;
    pthread_mutex_lock(&cache->lock);
    if (--plan->users == 0) {
        DL_APPEND(cache->idle, plan);
        if (++cache->idle_count > MOST_IDLE_PLANS)
            evicted = evict(cache);
    }
    pthread_mutex_unlock(&cache->lock);
    destroy_plan(evicted);
}

double td_plan_seconds(const td_cached_plan *plan)
{
    return plan->seconds;
}

td_code td_plan_run(td_cached_plan *plan, td_execution *execution, int64_t *compute_ns,
                    td_error *error)
{
    const td_module *module = plan->cache->module;
    td_code code = TD_OK;
    pthread_mutex_lock(&plan->preparing);
    if (!plan->prepared) {
        code = module->calls.prepare(module->instance, plan->cache->device,
                                     &(td_work){sizeof(td_work), &plan->job}, &plan->plan, error);
        plan->prepared = code == TD_OK;
    }
    execution->plan = plan->plan;
    pthread_mutex_unlock(&plan->preparing);
    TD_TRY(code);

    execution->module = module;
    execution->device = plan->cache->device;
    execution->job = &plan->job;
    const int64_t start = td_now_ns();
    code = td_execute_plan(execution, error);
    *compute_ns = td_now_ns() - start;
    return code;
}
