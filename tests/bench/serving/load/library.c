/* Each connection is a td_client with a thread of its own. */
#include <err.h>
#include <math.h>
#include <string.h>

#include <tensord/client.h>

#include "core/util.h"
#include "tests/bench/serving/load/load.h"

/* The op of jobs.py. */
static const td_step pooling = {
    {TD_OP_POOL, .pool = {TD_POOL_MAX, .kernel = {2, {3, 3}}, .stride = {1, {2}},
                          .pad_begin = {1, {1}}, .pad_end = {1, {1}}}}};

typedef struct caller {
    const load *load;
    tally *tally;
    pthread_t thread;
    td_client *client;
    td_input input;
    td_destination destination;
    td_graph graph;
    td_reply *last_reply;
} caller;

static void require(td_code code, const td_error *error)
{
    if (code != TD_OK)
        errx(1, "%s", error->message);
}

static bool count_reply(caller *c, td_code code, td_reply *reply, int64_t sent_ns)
{
    outcome counted = {code, sent_ns};
    if (reply) {
        counted.compute_ns = reply->steps[0].compute_ns;
        counted.reply_bytes = td_spec_bytes(&reply->outputs[0].tensor.spec);
        td_reply_free(c->last_reply);
        c->last_reply = reply;
    }
    return tally_add(c->tally, counted);
}

static void *call_blocking(void *argument)
{
    caller *c = argument;
    for (bool more = true; more;) {
        td_reply *reply = NULL;
        const int64_t sent_ns = td_now_ns();
        const td_code code = td_client_execute(c->client, &c->graph, &reply, NULL);
        more = count_reply(c, code, reply, sent_ns);
    }
    return NULL;
}

/* A request's id is the time when it was sent. */
static void *call_streaming(void *argument)
{
    caller *c = argument;
    const size_t window = (size_t)(c->load->in_flight / c->load->connections);
    td_error error;
    td_stream *stream;
    require(td_stream_open(c->client, &stream, &error), &error);
    for (bool more = true; more || td_stream_pending(stream) > 0;) {
        td_completion done;
        if (more && td_stream_pending(stream) < window)
            require(td_stream_submit(stream, &c->graph, (uint64_t)td_now_ns(), &error), &error);
        else if (td_stream_next(stream, INFINITY, &done))
            more =
                count_reply(c, done.reply ? TD_OK : done.error.code, done.reply, (int64_t)done.id);
    }
    td_stream_close(stream);
    return NULL;
}

static void open_caller(caller *c, bytes input)
{
    const load *l = c->load;
    td_error error;
    const td_client_options options = {l->server, .inline_only = strcmp(l->client, "inline") == 0};
    require(td_client_open(&options, &c->client, &error), &error);
    td_tensor *tensor = &c->input.tensor;
    *tensor = (td_tensor){{TD_FLOAT32, .shape.rank = TD_COUNT(l->shape)}, input.data};
    memcpy(tensor->spec.shape.dims, l->shape, sizeof l->shape);
    c->graph = (td_graph){&c->input, 1, &pooling, 1};
    if (strcmp(l->client, "shared") != 0)
        return;

    c->destination.capacity = input.size / 4;
    require(td_client_allocate(c->client, input.size, &tensor->data, &error), &error);
    require(td_client_allocate(c->client, input.size / 4, &c->destination.data, &error), &error);
    memcpy(tensor->data, input.data, input.size);
    c->graph.destinations = &c->destination;
    c->graph.destination_count = 1;
}

void run_library(const load *l, tally *t)
{
    TD_AUTO_FREE caller *callers = calloc((size_t)l->connections, sizeof *callers);
    if (!callers)
        err(1, "callers");
    const caller *const end = callers + l->connections;
    const bytes input = map_file(l->request);
    for (caller *c = callers; c < end; c++) {
        *c = (caller){l, t};
        open_caller(c, input);
        if (pthread_create(&c->thread, NULL, l->stream ? call_streaming : call_blocking, c) != 0)
            errx(1, "cannot start a thread");
    }
    const td_tensor *result = NULL;
    for (const caller *c = callers; c < end; c++) {
        pthread_join(c->thread, NULL);
        if (c->last_reply)
            result = &c->last_reply->outputs[0].tensor;
    }
    if (!result)
        errx(1, "no request succeeded");
    write_file(l->reply, (bytes){result->data, td_spec_bytes(&result->spec)});
}
