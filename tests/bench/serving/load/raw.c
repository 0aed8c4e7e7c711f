/* One thread drives every call through one completion queue. */
#include <err.h>
#include <grpc/byte_buffer_reader.h>
#include <malloc.h>

#include "core/util.h"
#include "proto/channel.h"
#include "tests/bench/serving/load/load.h"

enum { MOST_IN_FLIGHT = 256 };

typedef struct driver {
    const load *load;
    tally *tally;
    grpc_completion_queue *queue;
    grpc_channel *channels[MOST_IN_FLIGHT];
    grpc_byte_buffer *request, *last_reply;
} driver;

typedef struct call {
    grpc_channel *channel;
    grpc_call *handle;
    int64_t sent_ns;
    grpc_metadata_array headers, trailers;
    grpc_byte_buffer *request, *reply;
    grpc_status_code status;
    grpc_slice details;
} call;

static grpc_channel *open_channel(const char *server)
{
    grpc_arg args[] = {
        td_integer_arg(GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, -1),
        td_integer_arg(GRPC_ARG_ENABLE_HTTP_PROXY, 0), td_integer_arg(GRPC_ARG_ENABLE_RETRIES, 0),
        td_integer_arg(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1), /* a connection of its own */
    };
    grpc_channel_credentials *plain = grpc_insecure_credentials_create();
    grpc_channel *channel =
        grpc_channel_create(server, plain, &(grpc_channel_args){TD_COUNT(args), args});
    grpc_channel_credentials_release(plain);
    return channel;
}

static void start_batch(const call *c, const grpc_op *ops, size_t count, void *tag)
{
    if (grpc_call_start_batch(c->handle, ops, count, tag, NULL) != GRPC_CALL_OK)
        errx(1, "gRPC refuses a batch");
}

static void open_call(const driver *d, call *c)
{
    *c = (call){c->channel, .sent_ns = td_now_ns()};
    c->handle = grpc_channel_create_call(c->channel, NULL, 0, d->queue,
                                         grpc_slice_from_static_string(d->load->method), NULL,
                                         gpr_inf_future(GPR_CLOCK_MONOTONIC), NULL);
}

static void close_call(call *c)
{
    grpc_metadata_array_destroy(&c->headers);
    grpc_metadata_array_destroy(&c->trailers);
    grpc_byte_buffer_destroy(c->request);
    grpc_slice_unref(c->details);
    grpc_call_unref(c->handle);
}

/* Sending empties a buffer, so each message is a copy. Copies share their bytes. */
static grpc_op send_request(const driver *d, call *c)
{
    grpc_byte_buffer_destroy(c->request);
    c->request = grpc_byte_buffer_copy(d->request);
    return (grpc_op){GRPC_OP_SEND_MESSAGE, .data.send_message = {c->request}};
}

static grpc_op receive_headers(call *c)
{
    return (grpc_op){GRPC_OP_RECV_INITIAL_METADATA, .data.recv_initial_metadata = {&c->headers}};
}

static grpc_op receive_reply(call *c)
{
    return (grpc_op){GRPC_OP_RECV_MESSAGE, .data.recv_message = {&c->reply}};
}

static bool count_reply(driver *d, call *c, int64_t sent_ns)
{
    outcome reply = {(td_code)c->status, sent_ns};
    if (c->reply) {
        reply.reply_bytes = grpc_byte_buffer_length(c->reply);
        grpc_byte_buffer_destroy(d->last_reply);
        d->last_reply = c->reply;
        c->reply = NULL;
    }
    return tally_add(d->tally, reply);
}

static void start_unary(const driver *d, call *c)
{
    open_call(d, c);
    const grpc_op ops[] = {
        {GRPC_OP_SEND_INITIAL_METADATA},
        send_request(d, c),
        {GRPC_OP_SEND_CLOSE_FROM_CLIENT},
        receive_headers(c),
        receive_reply(c),
        {GRPC_OP_RECV_STATUS_ON_CLIENT,
         .data.recv_status_on_client = {&c->trailers, &c->status, &c->details}},
    };
    start_batch(c, ops, TD_COUNT(ops), c);
}

/* The tag of the next batch to finish, or NULL if none does within `ns`. */
static void *next_tag(const driver *d, int64_t ns)
{
    const grpc_event event =
        grpc_completion_queue_next(d->queue, gpr_time_from_nanos(ns, GPR_TIMESPAN), NULL);
    return event.type == GRPC_OP_COMPLETE ? event.tag : NULL;
}

static void run_unary(driver *d)
{
    const load *l = d->load;
    call calls[MOST_IN_FLIGHT], *idle[MOST_IN_FLIGHT];
    int idle_count = l->in_flight;
    for (int i = 0; i < l->in_flight; i++) {
        calls[i].channel = d->channels[i % l->connections];
        idle[i] = &calls[i];
    }
    int64_t due_ns = 0;
    for (bool more = true; more || idle_count < l->in_flight;) {
        const int64_t now = td_now_ns();
        const bool may_send = more && idle_count > 0;
        if (may_send && now >= due_ns) {
            start_unary(d, idle[--idle_count]);
            due_ns = now + (int64_t)(l->interval * 1e9);
            continue;
        }
        call *done = next_tag(d, may_send ? due_ns - now : INT64_MAX);
        if (done) {
            more = count_reply(d, done, done->sent_ns);
            close_call(done);
            idle[idle_count++] = done;
        }
    }
}

/* Takes replies to come in order, which affects their times but not their rate. */
static void run_stream(driver *d)
{
    call c = {d->channels[0]};
    void *const sent = &c.request, *const received = &c.reply;
    int64_t sent_ns[MOST_IN_FLIGHT] = {0}, requests = 0, replies = 0;
    open_call(d, &c);
    start_batch(&c, &(grpc_op){GRPC_OP_SEND_INITIAL_METADATA}, 1, sent);
    start_batch(&c, (grpc_op[]){receive_headers(&c), receive_reply(&c)}, 2, received);

    for (bool more = true, sending = true, receiving = true; sending || receiving;) {
        if (next_tag(d, INT64_MAX) == sent) {
            sending = false;
        } else if (c.reply) {
            more = count_reply(d, &c, sent_ns[replies++ % MOST_IN_FLIGHT]);
            receiving = more || replies < requests;
            if (receiving)
                start_batch(&c, (grpc_op[]){receive_reply(&c)}, 1, received);
        } else {
            errx(1, "the server has ended the stream");
        }
        if (more && !sending && requests - replies < d->load->in_flight) {
            sent_ns[requests++ % MOST_IN_FLIGHT] = td_now_ns();
            start_batch(&c, (grpc_op[]){send_request(d, &c)}, 1, sent);
            sending = true;
        }
    }
    close_call(&c);
}

static void save_last_reply(const driver *d)
{
    grpc_byte_buffer_reader reader;
    if (!d->last_reply || !grpc_byte_buffer_reader_init(&reader, d->last_reply))
        errx(1, "no request succeeded");
    grpc_slice whole = grpc_byte_buffer_reader_readall(&reader);
    append_to_file(d->load->reply, (bytes){GRPC_SLICE_START_PTR(whole), GRPC_SLICE_LENGTH(whole)});
    grpc_slice_unref(whole);
    grpc_byte_buffer_reader_destroy(&reader);
}

void run_raw(const load *l, tally *t)
{
    if (l->connections < 1 || l->in_flight < l->connections || l->in_flight > MOST_IN_FLIGHT)
        errx(2, "in_flight must be from connections to %d", MOST_IN_FLIGHT);
    /* Page faults on replies would be this program's cost, and not the server's. */
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, 1 << 30);

    grpc_init();
    const bytes request = map_file(l->request);
    grpc_slice whole = grpc_slice_from_static_buffer(request.data, request.size);
    driver d = {l, t, grpc_completion_queue_create_for_next(NULL),
                .request = grpc_raw_byte_buffer_create(&whole, 1)};
    for (int i = 0; i < l->connections; i++)
        d.channels[i] = open_channel(l->server);
    (l->stream ? run_stream : run_unary)(&d);
    save_last_reply(&d);
}
