/* Each connection is a td_client with a thread of its own. */
#include <err.h>
#include <math.h>
#include <string.h>

#include <tensord/client.h>

#include "core/util.h"
#include "proto/messages.h"
#include "proto/wire.h"
#include "tests/bench/serving/load/load.h"

typedef struct caller {
    const load *load;
    tally *tally;
    pthread_t thread;
    td_client *client;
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
        for (size_t i = 0; i < reply->step_count; i++)
            counted.compute_ns += reply->steps[i].compute_ns;
        for (size_t i = 0; i < reply->output_count; i++)
            counted.reply_bytes += td_spec_bytes(&reply->outputs[i].tensor.spec);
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

static void *take(td_arena *arena, size_t count, size_t size)
{
    void *memory = td_arena_take(arena, count, size);
    if (!memory)
        errx(1, "out of memory");
    return memory;
}

static td_graph read_graph(td_arena *arena, const char *path)
{
    const bytes request = map_file(path);
    grpc_slice whole = grpc_slice_from_static_buffer(request.data, request.size);
    grpc_byte_buffer *buffer = grpc_raw_byte_buffer_create(&whole, 1);
    td_error error;
    ProtobufCMessage *message;
    td_span *data;
    td_graph graph;
    require(td_wire_unpack(arena, buffer, &tensord__v1__execute_request__descriptor, &message,
                           &data, &error),
            &error);
    require(td_decode_graph(arena, (pb_execute_request *)message, &graph, &error), &error);
    for (size_t i = 0; i < graph.input_count; i++) {
        td_tensor *tensor = (td_tensor *)&graph.inputs[i].tensor;
        tensor->data = take(arena, data[i].length, 1);
        td_span_copy(tensor->data, data[i]);
    }
    grpc_byte_buffer_destroy(buffer);
    return graph;
}

/* Moves the inputs to the client's own memory, and gives each output a place there. */
static void share(caller *c, td_arena *arena)
{
    td_error error;
    td_graph *graph = &c->graph;
    td_input *inputs = take(arena, graph->input_count, sizeof *inputs);
    for (size_t i = 0; i < graph->input_count; i++) {
        const size_t size = td_spec_bytes(&graph->inputs[i].tensor.spec);
        inputs[i] = graph->inputs[i];
        require(td_client_allocate(c->client, size, &inputs[i].tensor.data, &error), &error);
        memcpy(inputs[i].tensor.data, graph->inputs[i].tensor.data, size);
    }
    graph->inputs = inputs;

    td_reply *plan;
    require(td_client_validate(c->client, graph, &plan, &error), &error);
    td_destination *places = take(arena, plan->output_count, sizeof *places);
    for (size_t i = 0; i < plan->output_count; i++) {
        places[i].capacity = td_spec_bytes(&plan->outputs[i].tensor.spec);
        require(td_client_allocate(c->client, places[i].capacity, &places[i].data, &error), &error);
    }
    graph->destinations = places;
    graph->destination_count = plan->output_count;
    td_reply_free(plan);
}

static void save_outputs(const char *path, const td_reply *reply)
{
    if (!reply)
        errx(1, "no request succeeded");
    for (const td_output *each = reply->outputs; each < reply->outputs + reply->output_count;
         each++)
        if (!each->resident)
            append_to_file(path, (bytes){each->tensor.data, td_spec_bytes(&each->tensor.spec)});
}

void run_library(const load *l, tally *t)
{
    TD_CLEANUP(td_arena_clear) td_arena arena = {0};
    const td_graph graph = read_graph(&arena, l->request);
    const td_client_options options = {l->server, .inline_only = strcmp(l->client, "inline") == 0};
    caller *const callers = take(&arena, (size_t)l->connections, sizeof *callers);
    const caller *const end = callers + l->connections;
    for (caller *c = callers; c < end; c++) {
        td_error error;
        *c = (caller){l, t, .graph = graph};
        require(td_client_open(&options, &c->client, &error), &error);
        if (strcmp(l->client, "shared") == 0)
            share(c, &arena);
        if (pthread_create(&c->thread, NULL, l->stream ? call_streaming : call_blocking, c) != 0)
            errx(1, "cannot start a thread");
    }
    const td_reply *last = NULL;
    for (const caller *c = callers; c < end; c++) {
        pthread_join(c->thread, NULL);
        last = c->last_reply ? c->last_reply : last;
    }
    save_outputs(l->reply, last);
}
