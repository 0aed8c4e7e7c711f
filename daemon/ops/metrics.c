#include "daemon/ops/metrics.h"

#include <pthread.h>
#define HASH_NONFATAL_OOM 1
#include <uthash.h>

/* Ops and backends are few, but models come and go. Past this, new ones are counted together. */
enum { MOST_SERIES = 400 };

const int64_t td_bucket_bounds[TD_BUCKETS] = {10000,    100000,    1000000,    3000000,
                                              10000000, 100000000, 1000000000, 10000000000};

/* The first two last as long as the daemon, and are compared by address. */
typedef struct labels {
    const char *op, *backend;
    char model[TD_MAX_NAME + 1];
} labels;

typedef struct histogram {
    uint64_t counts[TD_BUCKETS + 1], sum_ns;
} histogram;

typedef struct series {
    labels key;
    uint64_t by_code[TD_CODE_COUNT];
    histogram queue, compute;
    UT_hash_handle hh;
} series;

struct td_metrics {
    pthread_mutex_t lock;
    series *requests, *steps;
};

static const char none[] = "none", mixed[] = "mixed", graph[] = "graph", transfer[] = "transfer";

td_metrics *td_metrics_create(void)
{
    td_metrics *metrics = malloc(sizeof *metrics);
    if (metrics)
        *metrics = (td_metrics){PTHREAD_MUTEX_INITIALIZER};
    return metrics;
}

static void clear(series **table)
{
    series *each = *table;
    HASH_CLEAR(hh, *table);
    for (series *next; each; each = next) {
        next = each->hh.next;
        free(each);
    }
}

void td_metrics_destroy(td_metrics *metrics)
{
    if (!metrics)
        return;
    clear(&metrics->requests);
    clear(&metrics->steps);
    free(metrics);
}

/* NULL if out of memory. */
static series *series_of(series **table, const char *op, const char *backend, const char *model)
{
    labels key = {op, backend};
    const size_t model_bytes = strnlen(model, TD_MAX_NAME),
                 length = offsetof(labels, model) + model_bytes;
    memcpy(key.model, model, model_bytes);
    series *found;
    /* The analyzer takes a pointer's bytes for unset. */
    /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult) */
    HASH_FIND(hh, *table, &key, length, found);
    if (found)
        return found;
    static const char others[] = "(other)";
    if (HASH_COUNT(*table) >= MOST_SERIES && *model && model != others)
        return series_of(table, op, backend, others);
    found = calloc(1, sizeof *found);
    if (!found)
        return NULL;
    found->key = key;
    HASH_ADD(hh, *table, key, length, found);
    if (found->hh.tbl)
        return found;
    free(found);
    return NULL;
}

static void observe(histogram *h, int64_t ns)
{
    size_t bucket = 0;
    while (bucket < TD_BUCKETS && ns > td_bucket_bounds[bucket])
        bucket++;
    h->counts[bucket]++;
    h->sum_ns += (uint64_t)td_max(ns, 0);
}

static const char *op_of(const td_request *request, const char *model)
{
    const td_graph *g = &request->graph;
    if (g->step_count == 0 || !g->steps)
        return g->input_count > 0 && !*model ? transfer : none;
    return g->step_count == 1 ? td_op_kind_name(g->steps[0].op.kind) : graph;
}

/* A failure belongs to the backend that was to run the next step, if one had been chosen. */
static const char *failing_backend(const td_request *request)
{
    const bool is_placed = request->placements && request->next_step < request->graph.step_count &&
                           request->placements[request->next_step].chosen.device;
    return is_placed ? td_request_step_record(request, request->next_step).backend : NULL;
}

void td_metrics_record(td_metrics *metrics, const td_request *request, const char *model,
                       td_code code)
{
    const char *backend = none, *failing = code == TD_OK ? NULL : failing_backend(request);
    int64_t compute_ns = 0;
    pthread_mutex_lock(&metrics->lock);
    for (size_t i = 0; i < request->next_step; i++) {
        const td_step_record step = td_request_step_record(request, i);
        series *s = series_of(&metrics->steps, td_op_kind_name(step.op), step.backend, "");
        if (s) {
            s->by_code[TD_OK]++;
            observe(&s->compute, step.compute_ns);
        }
        backend = i == 0 || backend == step.backend ? step.backend : mixed;
        compute_ns += step.compute_ns;
    }
    series *s =
        series_of(&metrics->requests, op_of(request, model), failing ? failing : backend, model);
    if (s)
        s->by_code[(unsigned)code < TD_CODE_COUNT ? code : TD_UNKNOWN]++;
    if (s && code == TD_OK) {
        observe(&s->queue, request->queue_ns);
        observe(&s->compute, compute_ns);
    }
    pthread_mutex_unlock(&metrics->lock);
}

static Tensord__V1__Histogram *report_histogram(td_arena *arena, const histogram *h)
{
    Tensord__V1__Histogram *message = td_arena_message(arena, &tensord__v1__histogram__descriptor);
    uint64_t *counts = TD_ARENA_NEW(arena, uint64_t, TD_COUNT(h->counts));
    if (!message || !counts)
        return NULL;
    message->counts = memcpy(counts, h->counts, sizeof h->counts);
    message->n_counts = TD_COUNT(h->counts);
    message->sum_seconds = (double)h->sum_ns / 1e9;
    return message;
}

static pb_traffic **report_table(td_arena *arena, const series *table, size_t *count)
{
    pb_traffic **list =
        td_arena_messages(arena, &tensord__v1__traffic__descriptor, HASH_COUNT(table));
    for (const series *s = table; list && s; s = s->hh.next) {
        pb_traffic *t = list[(*count)++];
        t->op = (char *)s->key.op;
        t->backend = (char *)s->key.backend;
        t->model = (char *)s->key.model;
        t->queue = report_histogram(arena, &s->queue);
        t->compute = report_histogram(arena, &s->compute);
        t->outcomes = td_report_outcomes(arena, s->by_code, &t->n_outcomes);
    }
    return list;
}

void td_metrics_report(td_metrics *metrics, td_arena *arena, pb_status_response *status)
{
    pthread_mutex_lock(&metrics->lock);
    status->requests = report_table(arena, metrics->requests, &status->n_requests);
    status->steps = report_table(arena, metrics->steps, &status->n_steps);
    pthread_mutex_unlock(&metrics->lock);
}

pb_outcome **td_report_outcomes(td_arena *arena, const uint64_t by_code[TD_CODE_COUNT],
                                size_t *count)
{
    size_t seen = 0;
    for (int code = 0; code < TD_CODE_COUNT; code++)
        seen += by_code[code] > 0;
    pb_outcome **list = td_arena_messages(arena, &tensord__v1__outcome__descriptor, seen);
    for (int code = 0; list && code < TD_CODE_COUNT; code++) {
        if (by_code[code] > 0) {
            list[*count]->code = (uint32_t)code;
            list[(*count)++]->count = by_code[code];
        }
    }
    return list;
}
