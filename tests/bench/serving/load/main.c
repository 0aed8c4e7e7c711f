#include <err.h>
#include <fcntl.h>
#include <jansson.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/util.h"
#include "proto/messages.h"
#include "tests/bench/serving/load/load.h"

bytes map_file(const char *path)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        err(1, "%s", path);
    const size_t size = (size_t)lseek(fd, 0, SEEK_END);
    void *data = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0) : NULL;
    if (data == MAP_FAILED)
        err(1, "%s", path);
    close(fd);
    return (bytes){data, size};
}

void append_to_file(const char *path, bytes content)
{
    FILE *file = fopen(path, "ae");
    if (!file || fwrite(content.data, 1, content.size, file) != content.size || fclose(file) != 0)
        err(1, "%s", path);
}

static void append(samples *s, int64_t ns)
{
    if (s->count == s->capacity) {
        s->capacity = 2 * s->capacity + 1024;
        s->ns = reallocarray(s->ns, s->capacity, sizeof *s->ns);
        if (!s->ns)
            err(1, "samples");
    }
    s->ns[s->count++] = ns;
}

bool tally_add(tally *t, outcome reply)
{
    const load *l = t->load;
    const int64_t now = td_now_ns();
    pthread_mutex_lock(&t->lock);
    t->codes[reply.code]++;
    if (reply.code == TD_OK && reply.reply_bytes < t->shortest_reply)
        t->shortest_reply = reply.reply_bytes;
    if (++t->replies <= l->warm_up) {
        t->start_ns = now;
    } else if (!t->enough) {
        if (reply.code == TD_OK) {
            append(&t->total, now - reply.sent_ns);
            append(&t->compute, reply.compute_ns);
        }
        t->end_ns = now;
        t->enough =
            t->replies >= l->warm_up + l->calls && (double)(now - t->start_ns) >= l->seconds * 1e9;
    }
    const bool more = !t->enough;
    pthread_mutex_unlock(&t->lock);
    return more;
}

static int ascending(const void *a, const void *b)
{
    return (int)td_clamp(*(const int64_t *)a - *(const int64_t *)b, -1, 1);
}

static double percentile_us(samples *s, size_t percent)
{
    if (s->count == 0)
        return 0;
    qsort(s->ns, s->count, sizeof *s->ns, ascending);
    const size_t index = s->count * percent / 100;
    return (double)s->ns[index] / 1e3;
}

static void print_tally(tally *t)
{
    json_t *codes = json_object();
    for (size_t code = 0; code < TD_COUNT(t->codes); code++)
        if (t->codes[code])
            json_object_set_new(codes, td_code_name((td_code)code), json_integer(t->codes[code]));
    const double rate = (double)t->total.count * 1e9 / (double)(t->end_ns - t->start_ns);
    json_t *report = json_pack("{s:o,s:I,s:f,s:f,s:f,s:f}", "codes", codes, "shortest_reply",
                               (json_int_t)t->shortest_reply, "requests_per_s", rate, "p50_us",
                               percentile_us(&t->total, 50), "p99_us", percentile_us(&t->total, 99),
                               "compute_us", percentile_us(&t->compute, 50));
    json_dumpf(report, stdout, 0);
    json_decref(report);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "takes one JSON object, with the members of `load` in load.h");
    load l = {.client = "raw", .method = TD_METHOD("Execute"), .connections = 1, .in_flight = 1};
    json_error_t error;
    json_t *given = json_loads(argv[1], 0, &error);
    if (!given ||
        json_unpack_ex(given, &error, 0, "{s:s,s:s,s:s,s?s,s?s,s?b,s?i,s?i,s?F,s?i,s?i,s?F}",
                       "server", &l.server, "request", &l.request, "reply", &l.reply, "client",
                       &l.client, "method", &l.method, "stream", &l.stream, "connections",
                       &l.connections, "in_flight", &l.in_flight, "interval", &l.interval,
                       "warm_up", &l.warm_up, "calls", &l.calls, "seconds", &l.seconds) != 0)
        errx(2, "%s", error.text);

    tally t = {&l, PTHREAD_MUTEX_INITIALIZER, .start_ns = td_now_ns(), .shortest_reply = SIZE_MAX};
    (strcmp(l.client, "raw") == 0 ? run_raw : run_library)(&l, &t);
    print_tally(&t);
    json_decref(given);
    return 0;
}
