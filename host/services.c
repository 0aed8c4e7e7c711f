#include "host/services.h"

#include "core/error.h"
#include "host/log.h"

struct services {
    td_host table;
    td_host_policy policy;
    td_workers *workers;
};

static const struct services *services_of(const td_host *host)
{
    return (const struct services *)host;
}

static void host_log(const td_host *host, td_log_level level, const char *message)
{
    (void)host;
    td_log(level, "%s", message);
}

static const char *host_setting(const td_host *host, const char *name)
{
    const td_host_policy *policy = &services_of(host)->policy;
    return policy->setting(policy->context, name);
}

static void refund(const td_host_policy *policy, size_t bytes)
{
    if (policy->refund)
        policy->refund(policy->context, bytes);
}

static void *host_allocate(const td_host *host, size_t bytes)
{
    const td_host_policy *policy = &services_of(host)->policy;
    if (policy->charge && !policy->charge(policy->context, bytes))
        return NULL;
    void *memory;
    if (posix_memalign(&memory, 64, bytes) == 0)
        return memory;
    refund(policy, bytes);
    return NULL;
}

static void host_release(const td_host *host, void *memory, size_t bytes)
{
    if (memory)
        refund(&services_of(host)->policy, bytes);
    free(memory);
}

static void host_parallel_for(const td_host *host, int64_t count, int workers, double seconds,
                              td_task_fn *task, void *context)
{
    td_workers_run(services_of(host)->workers, count, workers, seconds, task, context);
}

td_code td_host_create(int threads, td_host_policy policy, td_host **host, td_error *error)
{
    struct services *services = malloc(sizeof *services);
    if (!services)
        return td_out_of_memory(error);
    *services = (struct services){
        .table = {sizeof(td_host), threads, host_log, host_setting, host_allocate, host_release,
                  host_parallel_for},
        .policy = policy,
        .workers = td_workers_create(threads),
    };
    if (!services->workers) {
        free(services);
        return td_fail(error, TD_RESOURCE_EXHAUSTED, "cannot start %d threads", threads);
    }
    *host = &services->table;
    return TD_OK;
}

void td_host_destroy(td_host *host)
{
    if (host)
        td_workers_destroy(services_of(host)->workers);
    free(host);
}
