#include "daemon/backends/plans.h"

#define HASH_NONFATAL_OOM 1
#include <uthash.h>
#include <utlist.h>

#include "core/error.h"
#include "daemon/backends/port.h"
#include "host/execute.h"

enum {
    MOST_IDLE_PLANS = 256,
    MOST_ERRANDS = 64,
    MOST_LOST_ATTEMPTS = 3 /* to prepare in the background */
};

struct td_cached_plan {
    td_job job; /* the key */
    td_plan_cache *cache;
    td_plan_notes notes;

    /* The verdict changes once, after what goes with it. */
    _Atomic td_verdict_kind verdict;
    double seconds;
    td_error reason;

    /* Under the cache's lock. */
    td_handle handle;
    bool is_preparing, has_errand;
    int failures;
    int users; /* an errand is one */
    td_errand errand;
    UT_hash_handle hh;
    td_cached_plan *prev, *next; /* while it has no user */
};

struct td_plan_cache {
    const td_backend_device *device;
    pthread_mutex_t lock;
    pthread_cond_t prepared;
    td_cached_plan *by_job;
    td_cached_plan *idle; /* least recently used first */
    int idle_count, errand_count;
};

static void prepare_in_background(td_errand *errand);

static td_backend *backend_of(const td_cached_plan *plan)
{
    return plan->cache->device->backend;
}

td_plan_cache *td_plan_cache_create(const td_backend_device *device)
{
    td_plan_cache *cache = malloc(sizeof *cache);
    if (cache)
        *cache = (td_plan_cache){device, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    return cache;
}

/* Call with the lock held. */
static td_cached_plan *evict(td_plan_cache *cache, td_cached_plan *idle)
{
    // NOLINTBEGIN(clang-analyzer-core.NullDereference): it is in both
    DL_DELETE(cache->idle, idle);
    HASH_DEL(cache->by_job, idle);
    // NOLINTEND(clang-analyzer-core.NullDereference)
    cache->idle_count--;
    return idle;
}

static void destroy_plan(td_cached_plan *plan)
{
    if (plan && td_handle_is_live(backend_of(plan), plan->handle))
        backend_of(plan)->port->release_plan(backend_of(plan), plan->handle);
    free(plan);
}

void td_plan_cache_destroy(td_plan_cache *cache)
{
    while (cache->idle)
        destroy_plan(evict(cache, cache->idle));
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

/* Call with the lock held. */
static void settle(td_cached_plan *plan, td_code code, double seconds, const td_error *reason)
{
    if (plan->verdict != TD_VERDICT_PENDING)
        return;
    plan->seconds = seconds;
    if (code != TD_OK)
        td_error_set(&plan->reason, code, "%s", reason->message);
    plan->verdict = code == TD_OK ? TD_VERDICT_ACCEPTED : TD_VERDICT_DECLINED;
}

/* Call with the lock held, which validate is quick enough for in this process. */
static td_cached_plan *add_plan(td_plan_cache *cache, const td_job *job, unsigned hash)
{
    td_cached_plan *plan = calloc(1, sizeof *plan);
    if (!plan)
        return NULL;
    memcpy(&plan->job, job, sizeof *job);
    plan->cache = cache;
    plan->users = 1;
    plan->errand.run = prepare_in_background;
    HASH_ADD_BYHASHVALUE(hh, cache->by_job, job, sizeof *job, hash, plan);
    if (!plan->hh.tbl) {
        free(plan);
        return NULL;
    }
    if (!backend_of(plan)->isolated) {
        double seconds = 0;
        td_error reason = {0};
        const td_code code =
            backend_of(plan)->port->validate(cache->device, job, NULL, &seconds, &reason);
        settle(plan, code, seconds, &reason);
    }
    return plan;
}

td_code td_plan_acquire(const td_backend_device *device, const td_job *job,
                        td_cached_plan **acquired, td_error *error)
{
    td_plan_cache *cache = device->plans;
    const unsigned hash = hash_of(job);
    td_cached_plan *plan;
    pthread_mutex_lock(&cache->lock);
    HASH_FIND_BYHASHVALUE(hh, cache->by_job, job, sizeof *job, hash, plan);
    if (!plan) {
        plan = add_plan(cache, job, hash);
    } else if (plan->users++ == 0) {
        DL_DELETE(cache->idle, plan);
        cache->idle_count--;
    }
    pthread_mutex_unlock(&cache->lock);
    *acquired = plan;
    return plan ? TD_OK : td_out_of_memory(error);
}

td_cached_plan *td_plan_retain(td_cached_plan *plan)
{
    pthread_mutex_lock(&plan->cache->lock);
    plan->users++;
    pthread_mutex_unlock(&plan->cache->lock);
    return plan;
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
        cache->idle_count++;
        if (plan->job.op.kind == TD_OP_MODEL)
            evicted = evict(cache, plan);
        else if (cache->idle_count > MOST_IDLE_PLANS)
            evicted = evict(cache, cache->idle);
    }
    pthread_mutex_unlock(&cache->lock);
    destroy_plan(evicted);
}

td_verdict_kind td_plan_verdict(const td_cached_plan *plan, td_error *reason)
{
    const td_verdict_kind verdict = plan->verdict;
    if (verdict == TD_VERDICT_DECLINED && reason)
        *reason = plan->reason;
    return verdict;
}

double td_plan_seconds(const td_cached_plan *plan)
{
    return plan->verdict == TD_VERDICT_ACCEPTED ? plan->seconds : 0;
}

td_plan_notes *td_plan_notes_of(td_cached_plan *plan)
{
    return &plan->notes;
}

const td_backend_device *td_plan_device(const td_cached_plan *plan)
{
    return plan->cache->device;
}

td_handle td_plan_handle(const td_cached_plan *plan)
{
    pthread_mutex_lock(&plan->cache->lock);
    const td_handle handle = plan->handle;
    pthread_mutex_unlock(&plan->cache->lock);
    return handle;
}

bool td_plan_is_ready(const td_cached_plan *plan)
{
    if (td_is_direct(plan->cache->device) && plan->job.op.kind != TD_OP_MODEL)
        return plan->verdict == TD_VERDICT_ACCEPTED;
    return td_handle_is_live(backend_of(plan), td_plan_handle(plan));
}

td_code td_plan_await_verdict(td_cached_plan *plan, const td_wait *wait, td_error *error)
{
    if (plan->verdict == TD_VERDICT_PENDING) {
        td_backend *backend = backend_of(plan);
        double seconds = 0;
        td_error reason = {0};
        TD_TRY(td_backend_await(backend, wait, error));
        const td_code code =
            backend->port->validate(plan->cache->device, &plan->job, wait, &seconds, &reason);
        if (code != TD_OK && code != TD_UNIMPLEMENTED)
            return td_fail(error, code, "%s", reason.message);
        pthread_mutex_lock(&plan->cache->lock);
        settle(plan, code, seconds, &reason);
        pthread_mutex_unlock(&plan->cache->lock);
    }
    return td_plan_verdict(plan, error) == TD_VERDICT_DECLINED ? plan->reason.code : TD_OK;
}

/* Call with the lock held, which it lets go of meanwhile. */
static td_code prepare_now(td_cached_plan *plan, const td_whole_model *model, const td_wait *wait,
                           td_error *error)
{
    td_plan_cache *cache = plan->cache;
    td_handle handle = {0};
    plan->is_preparing = true;
    pthread_mutex_unlock(&cache->lock);
    const td_code code =
        backend_of(plan)->port->prepare(cache->device, &plan->job, model, wait, &handle, error);
    pthread_mutex_lock(&cache->lock);
    plan->is_preparing = false;
    plan->handle = handle;
    if (code == TD_OK)
        plan->failures = 0;
    pthread_cond_broadcast(&cache->prepared);
    return code;
}

static td_code get_handle(td_cached_plan *plan, const td_whole_model *model, const td_wait *wait,
                          td_handle *handle, td_error *error)
{
    td_plan_cache *cache = plan->cache;
    TD_TRY(td_plan_await_verdict(plan, wait, error));
    TD_TRY(td_backend_await(backend_of(plan), wait, error));
    td_code code = TD_OK;
    pthread_mutex_lock(&cache->lock);
    if (wait && wait->is_impatient && !td_handle_is_live(backend_of(plan), plan->handle))
        code = td_fail(error, TD_UNAVAILABLE, "the plan went with its process");
    while (code == TD_OK && plan->is_preparing && (code = td_wait_check(wait, error)) == TD_OK)
        td_wait_a_while(&cache->prepared, &cache->lock, TD_TICK_NS);
    if (code == TD_OK && !td_handle_is_live(backend_of(plan), plan->handle))
        code = prepare_now(plan, model, wait, error);
    *handle = plan->handle;
    pthread_mutex_unlock(&cache->lock);
    return code;
}

td_code td_plan_prepare(td_cached_plan *plan, const td_whole_model *model, const td_wait *wait,
                        td_error *error)
{
    td_handle handle;
    return get_handle(plan, model, wait, &handle, error);
}

td_code td_plan_run(td_cached_plan *plan, td_launch *launch, td_error *error)
{
    const td_run shapes = launch->model ? td_shapes_of_model(launch) : td_run_of(&plan->job);
    if (shapes.input_count + shapes.output_count > TD_MOST_OPERANDS)
        return td_fail(error, TD_RESOURCE_EXHAUSTED,
                       "the model has %d inputs and outputs; a backend takes %d",
                       shapes.input_count + shapes.output_count, TD_MOST_OPERANDS);
    td_handle handle;
    TD_TRY(get_handle(plan, launch->model, &launch->wait, &handle, error));
    return backend_of(plan)->port->run(plan->cache->device, handle, plan->seconds, &shapes, launch,
                                       error);
}

/* The job may be what kills the driver, even when it is only validated, so attempts are counted. */
static void prepare_in_background(td_errand *errand)
{
    td_cached_plan *plan = TD_CONTAINER_OF(errand, td_cached_plan, errand);
    const td_code code = td_plan_prepare(plan, NULL, NULL, &(td_error){0});
    pthread_mutex_lock(&plan->cache->lock);
    if (code != TD_OK)
        plan->failures = code == TD_UNAVAILABLE ? plan->failures + 1 : MOST_LOST_ATTEMPTS;
    plan->has_errand = false;
    plan->cache->errand_count--;
    pthread_mutex_unlock(&plan->cache->lock);
    td_plan_release(plan);
}

void td_plan_prepare_soon(td_cached_plan *plan)
{
    td_plan_cache *cache = plan->cache;
    td_backend *backend = backend_of(plan);
    pthread_mutex_lock(&cache->lock);
    const bool is_due = td_backend_is_ready(backend) && !plan->has_errand &&
                        cache->errand_count < MOST_ERRANDS && plan->failures < MOST_LOST_ATTEMPTS &&
                        !td_handle_is_live(backend, plan->handle);
    if (is_due && td_errands_post(&backend->preparations, &plan->errand)) {
        plan->has_errand = true;
        plan->users++;
        cache->errand_count++;
    }
    pthread_mutex_unlock(&cache->lock);
}
