#include "client/lib/stream.h"

#include <utlist.h>

#include "client/lib/duplex.h"
#include "client/lib/retry.h"

/* A call that has been quiet for longer may have ended unseen. */
enum { FRESH_NS = 1000000 };

/* Balancers choose for each call, so the stream of blocking requests begins a new one this often.
 */
enum { TURN_NS = 100000000 };

typedef struct ticket {
    td_errand errand;
    uint64_t id;               /* the caller's; the message has the stream's own, which is unique */
    td_retry retry;            /* its deadline is in the order of submission, like the lists */
    grpc_byte_buffer *message; /* as it was first sent */
    bool is_out;               /* it is among the sent */
    td_error outcome;
    struct ticket *prev, *next;
} ticket;

struct td_stream {
    td_client *client;
    td_duplex duplex;
    int64_t heard_ns;
    uint64_t last_id;
    ticket *sent, *lost, *done;
    size_t count;      /* in all three */
    ticket *filling;   /* whose reply's chunks are coming */
    size_t room_bytes; /* what the last reply needed: the guess for outputs that are not known */
};

td_code td_stream_open(td_client *client, td_stream **opened, td_error *error)
{
    td_stream *stream = calloc(1, sizeof *stream);
    if (!stream)
        return td_out_of_memory(error);
    stream->client = client;
    td_duplex_init(&stream->duplex, client);
    *opened = stream;
    return TD_OK;
}

static int by_deadline(const ticket *a, const ticket *b)
{
    return a->retry.deadline_ns <= b->retry.deadline_ns ? -1 : 1;
}

/* Takes a ticket from among the sent. Its outcome is set, unless `failure` gives it. */
static void complete(td_stream *stream, ticket *ended, const td_error *failure, bool was_lost)
{
    td_client *client = stream->client;
    if (failure)
        ended->outcome = *failure;
    if (stream->filling == ended)
        stream->filling = NULL;
    ended->is_out = false;
    DL_DELETE(stream->sent, ended);
    if (td_errand_may_repeat(&ended->errand, client->blocks, ended->outcome.code, was_lost) &&
        td_retry_allows(&ended->retry, client))
        DL_INSERT_INORDER(stream->lost, ended, by_deadline);
    else
        DL_APPEND(stream->done, ended);
}

static void take_chunk(td_stream *stream, td_span chunk)
{
    ticket *filling = stream->filling;
    if (filling && (td_inflow_fill(&filling->errand.inflow, chunk, &filling->outcome) != TD_OK ||
                    filling->errand.inflow.left == 0))
        complete(stream, filling, NULL, false);
}

/* What belongs to no ticket is late for one that has timed out. */
static td_code take_message(td_stream *stream, const grpc_byte_buffer *message, td_error *error)
{
    td_span chunk, *data;
    if (td_wire_find_chunk(message, &chunk)) {
        take_chunk(stream, chunk);
        return TD_OK;
    }
    if (stream->filling)
        return td_fail(error, TD_INTERNAL, "a reply's chunks ended too soon");
    TD_CLEANUP(td_owned_reply_drop) td_owned_reply *reply = NULL;
    pb_execute_response *response;
    TD_TRY(td_reply_unpack(&reply, message, &tensord__v1__execute_response__descriptor, &response,
                           &data, error));
    ticket *answered;
    DL_SEARCH_SCALAR(stream->sent, answered, errand.message.id, response->id);
    if (!answered)
        return TD_OK;
    td_errand *errand = &answered->errand;
    errand->reply = reply;
    reply = NULL;
    const td_code code = td_errand_read(errand, response, data, &answered->outcome);
    if (code == TD_OK && !errand->knows_outputs)
        stream->room_bytes = errand->room_bytes;
    if (code == TD_OK && errand->inflow.left > 0)
        stream->filling = answered;
    else
        complete(stream, answered, NULL, false);
    return TD_OK;
}

static void expire(td_stream *stream, int64_t now)
{
    static const td_error late = {TD_DEADLINE_EXCEEDED,
                                  "the deadline passed before the reply came"};
    while (stream->sent && stream->sent->retry.deadline_ns <= now)
        complete(stream, stream->sent, &late, false);
}

/* Handles one thing that happens to the call. False if nothing has by that time. */
static bool pump(td_stream *stream, int64_t until_ns)
{
    grpc_byte_buffer *message;
    td_error error;
    const int64_t deadline = stream->sent ? stream->sent->retry.deadline_ns : INT64_MAX;
    const td_happening happening =
        td_duplex_wait(&stream->duplex, td_min(until_ns, deadline), &message, &error);
    const int64_t now = stream->heard_ns = td_now_ns();
    if (happening == TD_NOTHING_IN_TIME) {
        expire(stream, now);
        return now < until_ns;
    }
    if (happening == TD_MESSAGE_CAME) {
        const td_code code = take_message(stream, message, &error);
        grpc_byte_buffer_destroy(message);
        if (code == TD_OK)
            return true;
        td_duplex_hang_up(&stream->duplex);
    }
    while (happening != TD_PROGRESS && stream->sent)
        complete(stream, stream->sent, &error, happening == TD_CALL_LOST);
    return true;
}

/* Stops early if the request fails: the daemon then skips whatever chunks it has been sent. */
static void send_all(td_stream *stream, const ticket *sending, td_outflow *flow)
{
    td_duplex *duplex = &stream->duplex;
    while (sending->is_out && !td_outflow_is_empty(flow)) {
        td_duplex_send(duplex, td_outflow_next(flow));
        while (duplex->is_sending && pump(stream, sending->retry.deadline_ns))
            ;
        const int64_t now = td_now_ns();
        if (now >= sending->retry.deadline_ns)
            expire(stream, now);
        /* gRPC gives up a message only with its call, whose other requests have expired too. */
        if (duplex->is_sending)
            td_duplex_hang_up(duplex);
    }
    td_outflow_clear(flow);
}

static void free_ticket(ticket *spent)
{
    td_errand_clear(&spent->errand);
    grpc_byte_buffer_destroy(spent->message);
    free(spent);
}

static td_code pack(td_stream *stream, ticket *packed, td_outflow *flow, td_error *error)
{
    td_errand *errand = &packed->errand;
    errand->message.id = ++stream->last_id;
    errand->message.chunked = true;
    errand->message.timeout_seconds = stream->client->timeout_seconds;
    if (!errand->knows_outputs)
        errand->room_bytes = stream->room_bytes;
    return td_errand_pack(errand, stream->client->blocks, flow, error);
}

/* Sends the oldest lost request again, unless its time does not come by then. */
static bool resend(td_stream *stream, int64_t until_ns)
{
    ticket *again = stream->lost;
    if (!td_retry_wait(&again->retry, stream->client->channels[stream->duplex.route], until_ns))
        return false;
    DL_DELETE(stream->lost, again);
    td_outflow flow;
    again->outcome.code = TD_OK;
    if (td_errand_rewind(&again->errand, again->message, &again->outcome) != TD_OK ||
        pack(stream, again, &flow, &again->outcome) != TD_OK) {
        DL_APPEND(stream->done, again);
        return true;
    }
    again->is_out = true;
    DL_INSERT_INORDER(stream->sent, again, by_deadline);
    send_all(stream, again, &flow);
    return true;
}

/* Needs a request that is sent or lost. False if nothing happens by that time. */
static bool advance(td_stream *stream, int64_t until_ns)
{
    return stream->lost ? resend(stream, until_ns) : pump(stream, until_ns);
}

/* A call is with one daemon, so its requests must finish before the stream moves. */
static void reroute(td_stream *stream, td_route route)
{
    grpc_channel *const *channels = stream->client->channels;
    if (channels[route] == channels[stream->duplex.route])
        return;
    while (stream->sent || stream->lost)
        advance(stream, INT64_MAX);
    td_duplex_hang_up(&stream->duplex);
    stream->duplex.route = route;
}

/* Takes the errand, leaving it zeroed. */
static td_code submit(td_stream *stream, td_errand *planned, uint64_t id, td_error *error)
{
    if (td_errand_route(planned) == TD_TO_HOME)
        reroute(stream, TD_TO_HOME);
    if (td_now_ns() - stream->heard_ns > FRESH_NS)
        while (stream->duplex.call && pump(stream, 0))
            ;
    while (stream->lost)
        resend(stream, INT64_MAX);

    ticket *added = malloc(sizeof *added);
    if (!added)
        return td_out_of_memory(error);
    *added = (ticket){*planned, id, {td_client_deadline(stream->client)}, .is_out = true};
    *planned = (td_errand){0};
    td_outflow flow;
    const td_code code = pack(stream, added, &flow, error);
    if (code != TD_OK) {
        free_ticket(added);
        return code;
    }
    added->message = grpc_byte_buffer_copy(flow.message);
    DL_APPEND(stream->sent, added);
    stream->count++;
    send_all(stream, added, &flow);
    return TD_OK;
}

td_code td_stream_submit(td_stream *stream, const td_graph *graph, uint64_t id, td_error *error)
{
    TD_CLEANUP(td_errand_clear) td_errand errand = {0};
    TD_TRY(td_errand_plan(&errand, graph, error));
    return submit(stream, &errand, id, error);
}

bool td_stream_next(td_stream *stream, double seconds, td_completion *completion)
{
    const int64_t until = seconds >= 1e9 ? INT64_MAX
                          : seconds > 0  ? td_now_ns() + (int64_t)(seconds * 1e9)
                                         : 0;
    while (!stream->done && stream->count > 0 && advance(stream, until))
        ;
    ticket *done = stream->done;
    if (!done)
        return false;
    DL_DELETE(stream->done, done);
    stream->count--;
    *completion = (td_completion){done->id, NULL, done->outcome};
    if (done->outcome.code == TD_OK)
        td_reply_hand_over(&done->errand.reply, &completion->reply, &completion->error);
    free_ticket(done);
    return true;
}

size_t td_stream_pending(const td_stream *stream)
{
    return stream->count;
}

void td_stream_close(td_stream *stream)
{
    if (!stream)
        return;
    td_duplex_clear(&stream->duplex);
    DL_CONCAT(stream->done, stream->sent);
    DL_CONCAT(stream->done, stream->lost);
    ticket *each, *next;
    DL_FOREACH_SAFE(stream->done, each, next)
        free_ticket(each);
    free(stream);
}

td_completion td_stream_run(td_stream *stream, td_errand *errand)
{
    td_duplex *duplex = &stream->duplex;
    td_completion completion = {0};
    reroute(stream, td_errand_route(errand));
    if (submit(stream, errand, 0, &completion.error) != TD_OK)
        return completion;

    /* The daemon's status then follows the reply, so moving on costs no round trip. */
    const bool moves_on = stream->sent && duplex->route == TD_TO_ANY &&
                          !td_unix_path(stream->client->address) &&
                          td_now_ns() - duplex->began_ns > TURN_NS;
    if (moves_on)
        td_duplex_finish(duplex);
    td_stream_next(stream, 1e9, &completion);
    for (const int64_t until = td_now_ns() + TURN_NS;
         moves_on && duplex->call && pump(stream, until);)
        ;
    if (moves_on || completion.error.code == TD_DEADLINE_EXCEEDED)
        td_duplex_hang_up(duplex); /* which cancels any work */
    return completion;
}
