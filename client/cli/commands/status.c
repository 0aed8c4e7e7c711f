/* tensorctl status. */
#include <inttypes.h>
#include <string.h>

#include "client/cli/commands/commands.h"
#include "client/cli/terminal/report.h"
#include "core/error.h"

static json_t *status_json(const td_status *s)
{
    json_t *backends = json_array(), *traffic = json_array();
    for (const td_backend_health *b = s->backends; b < s->backends + s->backend_count; b++)
        json_array_append_new(backends, json_pack("{s:s,s:s,s:I,s:s*}", "name", b->name, "state",
                                                  b->state, "restarts", (json_int_t)b->restarts,
                                                  "problem", *b->problem ? b->problem : NULL));
    for (const td_traffic *t = s->traffic; t < s->traffic + s->traffic_count; t++)
        json_array_append_new(
            traffic, json_pack("{s:s,s:s,s:s,s:I,s:I,s:f,s:f}", "op", t->op, "model", t->model,
                               "backend", t->backend, "requests", (json_int_t)t->requests, "errors",
                               (json_int_t)t->errors, "queue_seconds", t->queue_seconds,
                               "compute_seconds", t->compute_seconds));
    json_t *memory = json_pack("{s:I,s:I,s:I,s:I}", "limit", (json_int_t)s->memory_limit, "used",
                               (json_int_t)s->memory_used, "store", (json_int_t)s->store_bytes,
                               "process", (json_int_t)s->process_bytes);
    return json_pack(
        "{s:s,s:s,s:f,s:b,s:o*,s:I,s:I,s:I,s:o,s:o,s:o}", "version", s->version, "caller",
        s->caller, "uptime_seconds", s->uptime_seconds, "reload_failed", s->reload_failed,
        "certificate_expires", s->certificate_expires ? json_integer(s->certificate_expires) : NULL,
        "refused_calls", (json_int_t)s->refused_calls, "waiting_requests",
        (json_int_t)s->waiting_requests, "resident_tensors", (json_int_t)s->resident_tensors,
        "memory", memory, "backends", backends, "traffic", traffic);
}

/* To three figures, in the largest unit that leaves a whole one. */
static short_text time_text(double seconds)
{
    static const struct {
        double seconds;
        const char *name;
    } units[] = {{86400, "days"}, {3600, "h"}, {60, "min"}, {1, "s"}, {1e-3, "ms"}, {1e-6, "us"}};
    size_t i = 0;
    while (i + 1 < TD_COUNT(units) && seconds < units[i].seconds)
        i++;
    const double amount = seconds / units[i].seconds;
    short_text made;
    snprintf(made.text, sizeof made.text, "%.*f %s", amount < 10 ? 2 : amount < 100, amount,
             units[i].name);
    return made;
}

static void print_traffic(const td_status *s)
{
    const td_traffic *const end = s->traffic + s->traffic_count;
    int width = (int)strlen("MODEL");
    for (const td_traffic *t = s->traffic; t < end; t++)
        width = (int)td_max(width, (int64_t)strlen(t->model));
    printf("\n%-10s %-*s  %-12s %10s %8s %11s %13s\n", "OP", width, "MODEL", "BACKEND", "REQUESTS",
           "ERRORS", "MEAN QUEUE", "MEAN COMPUTE");
    for (const td_traffic *t = s->traffic; t < end; t++) {
        const double timed = (double)(t->requests - t->errors);
        printf("%-10s %-*s  %-12s %10" PRIu64 " %8" PRIu64 " %11s %13s\n", t->op, width,
               *t->model ? t->model : "-", t->backend, t->requests, t->errors,
               timed > 0 ? time_text(t->queue_seconds / timed).text : "-",
               timed > 0 ? time_text(t->compute_seconds / timed).text : "-");
    }
}

static void print_status(const td_status *s)
{
    printf("daemon       tensord %s, up %s\n", s->version, time_text(s->uptime_seconds).text);
    printf("you          %s\n", s->caller);
    printf("memory       %s of %s in use; the process holds %s\n",
           size_text((size_t)s->memory_used).text, size_text((size_t)s->memory_limit).text,
           size_text((size_t)s->process_bytes).text);
    printf("store        %s, tensors: %" PRId64 "\n", size_text((size_t)s->store_bytes).text,
           s->resident_tensors);
    printf("waiting      %" PRId64 "\n", s->waiting_requests);
    if (s->refused_calls > 0)
        printf("refused      %" PRIu64 ", for their credentials\n", s->refused_calls);
    const double left = (double)(s->certificate_expires - time(NULL));
    if (s->certificate_expires)
        printf("certificate  %s%s\n", left > 0 ? "expires in " : "has expired",
               left > 0 ? time_text(left).text : "");
    if (s->reload_failed)
        puts("reload       the last one failed; see the daemon's log");

    printf("\n%-12s %-12s %8s  %s\n", "BACKEND", "STATE", "RESTARTS", "LAST PROBLEM");
    for (const td_backend_health *b = s->backends; b < s->backends + s->backend_count; b++)
        printf("%-12s %-12s %8" PRId64 "  %s\n", b->name, b->state, b->restarts,
               *b->problem ? b->problem : "-");
    if (s->traffic_count > 0)
        print_traffic(s);
}

td_code status_command(td_client *client, const options *o, td_error *error)
{
    TD_CLEANUP(free_reply) td_reply *reply = NULL;
    TD_TRY(td_client_status(client, &reply, error));
    if (o->json)
        return print_json(status_json(reply->status), error);
    print_status(reply->status);
    return TD_OK;
}
