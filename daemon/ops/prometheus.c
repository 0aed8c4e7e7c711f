#include "daemon/ops/prometheus.h"

#include <inttypes.h>
#include <string.h>

#include "core/util.h"

typedef struct label {
    const char *name, *value;
} label;

/* A list of labels, which ends at one without a name. */
#define LABELS(...) ((const label[]){__VA_ARGS__, {NULL}})
#define NO_LABELS ((const label[]){{NULL}})
#define LABELS_OF(t, ...) \
    LABELS({"op", (t)->op}, {"model", (t)->model}, {"backend", (t)->backend}, __VA_ARGS__)

/* The samples of one metric come together, after its heading. */
typedef struct page {
    FILE *out;
    const char *metric;
} page;

static void begin(page *p, const char *metric, const char *type, const char *help)
{
    p->metric = metric;
    fprintf(p->out, "# HELP %s %s\n# TYPE %s %s\n", metric, help, metric, type);
}

/* One byte that is not UTF-8 would fail the whole scrape, so only ASCII passes as it is. */
static void print_escaped(const char *text, FILE *out)
{
    for (; *text; text++) {
        const unsigned char byte = (unsigned char)*text;
        if (byte == '"' || byte == '\\')
            fputc('\\', out);
        if (byte < ' ' || byte > '~' || byte == '%')
            fprintf(out, "%%%02X", byte);
        else
            fputc(byte, out);
    }
}

static void sample_of_part(const page *p, const char *part, const label *labels, double value)
{
    fprintf(p->out, "%s%s", p->metric, part);
    for (const label *l = labels; l->name; l++) {
        fprintf(p->out, "%c%s=\"", l == labels ? '{' : ',', l->name);
        print_escaped(l->value, p->out);
        fputs(l[1].name ? "\"" : "\"}", p->out);
    }
    fprintf(p->out, " %.15g\n", value);
}

#define sample(p, labels, value) sample_of_part(p, "", labels, (double)(value))

static void gauge(page *p, const char *metric, const char *help, double value)
{
    begin(p, metric, "gauge", help);
    sample(p, NO_LABELS, value);
}

static void print_histogram(const page *p, const pb_status_response *s, const pb_traffic *t,
                            const Tensord__V1__Histogram *h)
{
    double count = 0;
    for (size_t i = 0; i < h->n_counts; i++) {
        char bound[24] = "+Inf";
        if (i < s->n_bucket_bounds_ns)
            snprintf(bound, sizeof bound, "%g", (double)s->bucket_bounds_ns[i] / 1e9);
        count += (double)h->counts[i];
        sample_of_part(p, "_bucket", LABELS_OF(t, {"le", bound}), count);
    }
    sample_of_part(p, "_sum", LABELS_OF(t, {NULL}), h->sum_seconds);
    sample_of_part(p, "_count", LABELS_OF(t, {NULL}), count);
}

static void print_requests(page *p, const pb_status_response *s)
{
    pb_traffic **const end = s->requests + s->n_requests;
    begin(p, "tensord_requests_total", "counter",
          "Requests that were answered, with an error or not.");
    for (pb_traffic **t = s->requests; t < end; t++)
        sample(p, LABELS_OF(*t, {NULL}), td_count_outcomes(*t, true));
    begin(p, "tensord_errors_total", "counter", "Requests that were refused or failed.");
    for (pb_traffic **t = s->requests; t < end; t++)
        for (pb_outcome **o = (*t)->outcomes; o < (*t)->outcomes + (*t)->n_outcomes; o++)
            if ((*o)->code != TD_OK)
                sample(p, LABELS_OF(*t, {"code", td_code_name((td_code)(*o)->code)}), (*o)->count);
    begin(p, "tensord_queue_seconds", "histogram",
          "Time that successful requests waited for backends.");
    for (pb_traffic **t = s->requests; t < end; t++)
        print_histogram(p, s, *t, (*t)->queue);
    begin(p, "tensord_compute_seconds", "histogram",
          "Time that successful requests spent in backends.");
    for (pb_traffic **t = s->requests; t < end; t++)
        print_histogram(p, s, *t, (*t)->compute);
}

static void print_steps(page *p, const pb_status_response *s)
{
    pb_traffic **const end = s->steps + s->n_steps;
    begin(p, "tensord_steps_total", "counter",
          "Steps that ran, those of graphs and models included.");
    for (pb_traffic **t = s->steps; t < end; t++)
        sample(p, LABELS({"op", (*t)->op}, {"backend", (*t)->backend}),
               td_count_outcomes(*t, true));
    begin(p, "tensord_step_seconds_total", "counter", "Time that those steps spent in backends.");
    for (pb_traffic **t = s->steps; t < end; t++)
        sample(p, LABELS({"op", (*t)->op}, {"backend", (*t)->backend}), (*t)->compute->sum_seconds);
}

static void print_calls(page *p, const pb_status_response *s)
{
    begin(p, "tensord_calls_total", "counter", "gRPC calls that have ended. A stream is one call.");
    for (Tensord__V1__MethodCalls **c = s->calls; c < s->calls + s->n_calls; c++)
        for (pb_outcome **o = (*c)->outcomes; o < (*c)->outcomes + (*c)->n_outcomes; o++)
            sample(p, LABELS({"method", (*c)->method}, {"code", td_code_name((td_code)(*o)->code)}),
                   (*o)->count);
}

static void print_memory(page *p, const Tensord__V1__MemoryUse *m)
{
    gauge(p, "tensord_memory_limit_bytes", "The memory setting.", (double)m->limit);
    begin(p, "tensord_memory_used_bytes", "gauge", "What counts against the memory setting.");
    sample(p, LABELS({"use", "work"}), m->work);
    sample(p, LABELS({"use", "intake"}), m->intake);
    sample(p, LABELS({"use", "scratch"}), m->scratch);
    sample(p, LABELS({"use", "store"}), m->store);
    begin(p, "tensord_memory_cached_bytes", "gauge", "What is given up when requests need it.");
    sample(p, LABELS({"use", "spare"}), m->spare);
    sample(p, LABELS({"use", "device_copies"}), m->device_copies);
    gauge(p, "tensord_resident_tensors", "Tensors in the store.", (double)m->resident_tensors);
    gauge(p, "process_resident_memory_bytes",
          "The daemon's resident set, without its backends' processes.", (double)m->process);
}

static void print_backends(page *p, const pb_status_response *s)
{
    Tensord__V1__BackendHealth **const end = s->backends + s->n_backends;
    begin(p, "tensord_backend_failed", "gauge",
          "1 while a backend has failed to load or to start.");
    for (Tensord__V1__BackendHealth **b = s->backends; b < end; b++)
        sample(p, LABELS({"backend", (*b)->name}), strcmp((*b)->state, "failed") == 0);
    begin(p, "tensord_backend_restarts_total", "counter",
          "Starts of a backend's process after the first.");
    for (Tensord__V1__BackendHealth **b = s->backends; b < end; b++)
        sample(p, LABELS({"backend", (*b)->name}), (*b)->restarts);
    begin(p, "tensord_backend_faults_total", "counter", "Times that a backend's process was lost.");
    for (Tensord__V1__BackendHealth **b = s->backends; b < end; b++) {
        sample(p, LABELS({"backend", (*b)->name}, {"fault", "crash"}), (*b)->crashes);
        sample(p, LABELS({"backend", (*b)->name}, {"fault", "hang"}), (*b)->hangs);
    }
}

void td_print_prometheus(const pb_status_response *s, FILE *out)
{
    page p = {out};
    begin(&p, "tensord_build_info", "gauge", "The daemon's version.");
    sample(&p, LABELS({"version", s->version}), 1);
    gauge(&p, "tensord_uptime_seconds", "Time since the daemon started.", s->uptime_seconds);
    gauge(&p, "tensord_reload_failed", "1 if the last reload was refused.", s->reload_failed);
    if (s->certificate_expires)
        gauge(&p, "tensord_certificate_expiry_timestamp_seconds", "When tls-cert expires.",
              (double)s->certificate_expires);
    gauge(&p, "tensord_waiting_requests", "Requests that wait for a backend.",
          (double)s->waiting_requests);
    print_memory(&p, s->memory);
    print_backends(&p, s);
    print_calls(&p, s);
    print_requests(&p, s);
    print_steps(&p, s);
}
