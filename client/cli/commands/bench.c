/* tensorctl bench. */
#include <pthread.h>
#include <string.h>

#include "client/cli/commands/commands.h"
#include "client/cli/commands/staging.h"
#include "client/cli/terminal/report.h"
#include "core/error.h"

enum { WARM_UP_CALLS = 3 };

typedef struct timing {
    int64_t total_ns, compute_ns;
} timing;

typedef struct caller {
    td_client *client;
    staging staged;
    pthread_t thread;
    int64_t end_ns;
    timing *timings;
    size_t count, capacity;
    char backend[64], device[64];
    td_error error; /* its code is TD_OK until a call fails */
} caller;

static td_code call_once(caller *c)
{
    if (c->count == c->capacity) {
        timing *grown =
            reallocarray(c->timings, c->capacity = 2 * c->capacity + 1024, sizeof *grown);
        if (!grown)
            return td_out_of_memory(&c->error);
        c->timings = grown;
    }
    td_reply *reply;
    const int64_t start = td_now_ns();
    TD_TRY(td_client_execute(c->client, &c->staged.graph, &reply, &c->error));
    timing t = {td_now_ns() - start};
    for (const td_step_report *step = reply->steps; step < reply->steps + reply->step_count;
         step++) {
        t.compute_ns += step->compute_ns;
        if (c->count == 0) {
            snprintf(c->backend, sizeof c->backend, "%s", step->backend);
            snprintf(c->device, sizeof c->device, "%s", step->device);
        }
    }
    td_reply_free(reply);
    c->timings[c->count++] = t;
    return TD_OK;
}

static void *call_until_end(void *argument)
{
    caller *c = argument;
    while (call_once(c) == TD_OK && td_now_ns() < c->end_ns)
        ;
    return NULL;
}

static td_code warm_up(const options *o, const td_graph *graph, caller *callers, td_error *error)
{
    for (caller *c = callers; c < callers + o->concurrency; c++) {
        td_client_options settings = o->client;
        settings.inline_only = o->transport == INLINE;
        TD_TRY(td_client_open(&settings, &c->client, error));

        /* Shared memory belongs to one client, but resident tensors serve them all. */
        if (o->transport == RESIDENT && c > callers)
            c->staged.graph = callers->staged.graph;
        else
            TD_TRY(stage(&c->staged, c->client, graph, o->transport, o->seconds, error));
        while (c->count < WARM_UP_CALLS && call_once(c) == TD_OK)
            ;
        c->count = 0;
        *error = c->error;
        TD_TRY(c->error.code);
    }
    return TD_OK;
}

static td_code measure(const options *o, caller *callers, double *seconds, td_error *error)
{
    const int64_t start = td_now_ns();
    td_code code = TD_OK;
    caller *c = callers;
    for (; c < callers + o->concurrency; c++) {
        c->end_ns = start + (int64_t)(o->seconds * 1e9);
        if (pthread_create(&c->thread, NULL, call_until_end, c) != 0) {
            code = td_fail(error, TD_RESOURCE_EXHAUSTED, "cannot start a thread");
            break;
        }
    }
    while (c-- > callers) {
        pthread_join(c->thread, NULL);
        if (c->error.code != TD_OK)
            code = (*error = c->error).code;
    }
    *seconds = (double)(td_now_ns() - start) / 1e9;
    return code;
}

static int by_total(const void *a, const void *b)
{
    return (int)td_clamp(((const timing *)a)->total_ns - ((const timing *)b)->total_ns, -1, 1);
}

static int by_compute(const void *a, const void *b)
{
    return (int)td_clamp(((const timing *)a)->compute_ns - ((const timing *)b)->compute_ns, -1, 1);
}

static td_code summarise(const options *o, const caller *callers, double seconds, td_error *error)
{
    size_t count = 0;
    for (int64_t i = 0; i < o->concurrency; i++)
        count += callers[i].count;
    TD_AUTO_FREE timing *all = calloc(count + 1, sizeof *all);
    if (!all)
        return td_out_of_memory(error);
    timing *next = all;
    for (int64_t i = 0; i < o->concurrency; i++)
        next = mempcpy(next, callers[i].timings, callers[i].count * sizeof *all);

    qsort(all, count, sizeof *all, by_compute);
    const size_t middle = count / 2, tail = count * 99 / 100;
    const double compute = (double)all[middle].compute_ns / 1e3, rate = (double)count / seconds;
    qsort(all, count, sizeof *all, by_total);
    const double p50 = (double)all[middle].total_ns / 1e3, p99 = (double)all[tail].total_ns / 1e3;
    const char *way = transport_names[callers->staged.transport];
    if (o->json)
        return print_json(json_pack("{s:s,s:s,s:s,s:I,s:f,s:f,s:f,s:f}", "backend",
                                    callers->backend, "device", callers->device, "input", way,
                                    "requests", (json_int_t)count, "compute_us", compute, "p50_us",
                                    p50, "p99_us", p99, "requests_per_s", rate),
                          error);
    printf("%s (%s), %s input: compute %.1f us; call p50 %.1f us, p99 %.1f us; %.0f requests/s "
           "over %zu requests\n",
           callers->backend, callers->device, way, compute, p50, p99, rate, count);
    return TD_OK;
}

td_code bench_command(td_client *client, const options *o, td_error *error)
{
    TD_CLEANUP(request_close) request r = {0};
    TD_CLEANUP(only_call_close) only_call call = {0};
    TD_TRY(request_open(&r, o, client, error));
    TD_TRY(only_call_open(&call, &r, o, client, error));
    TD_AUTO_FREE caller *callers = calloc((size_t)o->concurrency, sizeof *callers);
    if (!callers)
        return td_out_of_memory(error);
    double seconds = 0;
    td_code code = warm_up(o, &r.graph, callers, error);
    if (code == TD_OK)
        code = measure(o, callers, &seconds, error);
    if (code == TD_OK)
        code = summarise(o, callers, seconds, error);
    for (int64_t i = 0; i < o->concurrency; i++) {
        unstage(&callers[i].staged);
        td_client_close(callers[i].client);
        free(callers[i].timings);
    }
    return code;
}
