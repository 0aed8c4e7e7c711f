#include "daemon/services/session.h"

#include <utlist.h>

#include "core/error.h"

static td_engine *engine_of(const td_session *session)
{
    return td_call_context(session->call);
}

static void end(td_session *session, const td_error *failure)
{
    session->has_ended = true;
    td_call_end(session->call, NULL, failure);
}

/* Asks for the next message or ends a stream, if it is time to. */
static void go_on(td_session *session)
{
    static const td_error stopping = {
        TD_UNAVAILABLE, "the daemon is stopping; requests without a reply were not started"};
    if (session->has_ended || session->awaits_memory)
        return;
    if (session->arriving) {
        if (!session->awaits_message)
            td_call_receive_chunk(session->call);
        session->awaits_message = true;
    } else if (session->dialect->traffic != TD_MANY_REQUESTS) {
        return;
    } else if (session->has_all || session->is_draining) {
        if (session->count == 0)
            end(session, session->has_all ? NULL : &stopping);
    } else if (!session->awaits_message &&
               session->count < engine_of(session)->settings->max_in_flight) {
        session->awaits_message = true;
        td_call_receive(session->call);
    }
}

static void on_reply_gone(td_parcel *parcel)
{
    td_exchange *exchange = TD_CONTAINER_OF(parcel, td_exchange, reply);
    td_session *session = td_call_state(exchange->call);
    pthread_mutex_lock(&session->lock);
    DL_DELETE(session->exchanges, exchange);
    pthread_mutex_unlock(&session->lock);
    session->count--;
    free(exchange);
    go_on(session);
}

static void send_in_order(td_session *session, td_exchange *answered)
{
    pthread_mutex_lock(&session->lock);
    answered->is_answered = true;
    for (td_exchange *each; (each = session->first_unsent) && each->is_answered;) {
        session->first_unsent = each->next;
        td_call_send(session->call, &each->reply);
    }
    pthread_mutex_unlock(&session->lock);
}

/* On whichever thread has the request. */
static void answer(td_request *request, const td_error *failure)
{
    td_exchange *exchange = TD_CONTAINER_OF(request, td_exchange, request);
    td_error room;
    failure = td_exchange_conclude(exchange, failure, &room);
    if (exchange->dialect->traffic != TD_MANY_REQUESTS)
        td_call_end(exchange->call, &exchange->reply, failure);
    else if (exchange->dialect->keeps_order)
        send_in_order(td_call_state(exchange->call), exchange);
    else
        td_call_send(exchange->call, &exchange->reply);
}

static void refuse_arriving(td_session *session, const td_error *failure)
{
    td_exchange *exchange = session->arriving;
    session->arriving = NULL;
    session->skips_chunks = session->dialect->protocol->has_chunks;
    answer(&exchange->request, failure);
}

static void submit_arriving(td_session *session)
{
    td_exchange *exchange = session->arriving;
    session->arriving = NULL;
    td_scheduler_submit(engine_of(session)->scheduler, &exchange->request);
}

static td_code take_funds(td_session *session, td_error *error)
{
    td_exchange *exchange = session->arriving;
    td_request *request = &exchange->request;
    session->awaits_memory = false;
    request->funds = exchange->claim.charge;
    TD_TRY(td_request_check_wanted(request, error));
    TD_TRY(td_budget_outcome(request->memory->budget, &exchange->claim, error));
    if (td_exchange_lacks_data(exchange))
        return td_request_load(request, error);
    if (session->dialect->traffic != TD_ONE_UPLOAD)
        submit_arriving(session);
    return TD_OK;
}

static void on_decided(td_event *event, bool ok)
{
    (void)ok;
    td_session *session = td_call_state(TD_CONTAINER_OF(event, td_exchange, decided)->call);
    td_error error;
    if (take_funds(session, &error) != TD_OK)
        refuse_arriving(session, &error);
    go_on(session);
}

static void post_decision(td_claim *claim)
{
    td_exchange *exchange = TD_CONTAINER_OF(claim, td_exchange, claim);
    td_call_post(exchange->call, &exchange->decided);
}

static td_code admit(td_session *session, td_message *message, td_error *error)
{
    td_exchange *exchange = session->arriving;
    td_request *request = &exchange->request;
    TD_TRY(td_exchange_open(exchange, session->call, session->dialect, message, error));
    TD_TRY(td_exchange_check(exchange, error));
    exchange->claim = (td_claim){request->caller, TD_FOR_WORK, request->work_bytes,
                                 .deadline_ns = request->deadline_ns, post_decision};
    session->awaits_memory =
        request->work_bytes > 0 && !td_budget_claim(request->memory->budget, &exchange->claim);
    return session->awaits_memory ? TD_OK : take_funds(session, error);
}

static void take_request(td_session *session, td_message *message)
{
    td_error error;
    td_exchange *exchange = malloc(sizeof *exchange);
    if (!exchange) {
        (void)td_out_of_memory(&error);
        session->has_all = true;
        td_call_abort(session->call, &error);
        if (session->count == 0)
            end(session, &error);
        return;
    }
    static const td_sink sink = {td_exchange_load, answer};
    *exchange = (td_exchange){{&sink}, .reply.gone = on_reply_gone, .decided = {on_decided}};
    pthread_mutex_lock(&session->lock);
    DL_APPEND(session->exchanges, exchange);
    if (!session->first_unsent && session->dialect->keeps_order)
        session->first_unsent = exchange;
    pthread_mutex_unlock(&session->lock);
    session->count++;
    session->arriving = exchange;
    session->skips_chunks = false;
    if (admit(session, message, &error) != TD_OK)
        refuse_arriving(session, &error);
}

static td_code take_chunk(td_session *session, td_span chunk, td_error *error)
{
    td_exchange *exchange = session->arriving;
    TD_TRY(td_request_check_wanted(&exchange->request, error));
    TD_TRY(td_inflow_fill(&exchange->inflow, chunk, error));
    if (exchange->inflow.left == 0 && session->dialect->traffic != TD_ONE_UPLOAD)
        submit_arriving(session);
    return TD_OK;
}

/* Something else has come where a chunk could have. */
static td_code end_chunks(td_session *session, td_error *error)
{
    const size_t left = session->arriving->inflow.left;
    if (left > 0)
        return td_invalid(error, "the chunks ended %zu bytes short of the tensors' shapes", left);
    if (!session->has_all)
        return td_invalid(error, "a message after the first must be a chunk and nothing else");
    submit_arriving(session);
    return TD_OK;
}

/* Protobuf writes a message with an empty chunk as no bytes at all. */
static bool find_chunk(grpc_byte_buffer *bytes, td_span *chunk)
{
    return bytes && (td_wire_find_chunk(bytes, chunk) || grpc_byte_buffer_length(bytes) == 0);
}

void td_session_received(td_call *call, td_message *message, const td_dialect *dialect)
{
    td_session *session = td_call_state(call);
    const bool takes_request = !session->call || dialect->traffic == TD_MANY_REQUESTS;
    if (!session->call)
        *session = (td_session){call, dialect, .lock = PTHREAD_MUTEX_INITIALIZER};
    session->awaits_message = false;
    session->has_all |= !message->bytes;

    td_span chunk;
    td_error error;
    const bool is_chunk =
        (session->arriving || session->skips_chunks) && find_chunk(message->bytes, &chunk);
    if (session->arriving &&
        (is_chunk ? take_chunk(session, chunk, &error) : end_chunks(session, &error)) != TD_OK)
        refuse_arriving(session, &error);

    if (takes_request && !session->has_all && !is_chunk)
        take_request(session, message);
    else if (takes_request && dialect->traffic == TD_ONE_UPLOAD)
        end(session, &(td_error){TD_INVALID_ARGUMENT, "the call has no message"});
    go_on(session);
}

void td_session_cancel(td_call *call)
{
    td_session *session = td_call_state(call);
    session->has_all = true;
    for (td_exchange *each = session->exchanges; each; each = each->next) {
        td_scheduler_cancel(engine_of(session)->scheduler, &each->request);
        td_budget_withdraw(engine_of(session)->memory.budget, &each->claim);
    }
}

void td_session_drain(td_call *call)
{
    td_session *session = td_call_state(call);
    session->is_draining = true;
    if (session->call) {
        go_on(session);
    } else {
        session->call = call;
        end(session, &(td_error){TD_UNAVAILABLE, "the daemon is stopping"});
    }
}
