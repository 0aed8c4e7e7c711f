/* The native service's methods for resident tensors. A put or a get is a graph without steps, whose
 * input is its output. Its reply is an ExecuteResponse too, which reads the same on the wire. */
#include <string.h>

#include "core/error.h"
#include "daemon/services/native.h"
#include "daemon/services/protocol.h"
#include "daemon/services/session.h"
#include "proto/ops.h"

/* So many of the longest descriptions fit in TD_MAX_DESCRIPTION. */
enum { PAGE_LENGTH = 512 };

static td_code pass_through(pb_tensor **tensor, pb_execute_request *request, td_error *error)
{
    TD_TRY(td_resident_name_check((*tensor)->name, error));
    request->inputs = tensor;
    request->outputs = &(*tensor)->name;
    request->n_inputs = request->n_outputs = 1;
    return TD_OK;
}

static td_code restate_put(td_arena *arena, ProtobufCMessage *message, pb_execute_request *request,
                           td_error *error)
{
    Tensord__V1__PutRequest *put = (Tensord__V1__PutRequest *)message;
    if (!put->tensor)
        return td_invalid(error, "tensor is not set; the first message must have it");
    request->destinations = td_arena_messages(arena, &tensord__v1__destination__descriptor, 1);
    if (!request->destinations)
        return td_out_of_memory(error);
    request->n_destinations = 1;
    request->destinations[0]->resident = put->tensor->name;
    request->destinations[0]->ttl_seconds = put->ttl_seconds;
    request->chunked = true;
    request->chunk = put->chunk;
    return pass_through(&put->tensor, request, error);
}

static td_code restate_get(td_arena *arena, ProtobufCMessage *message, pb_execute_request *request,
                           td_error *error)
{
    const Tensord__V1__GetRequest *get = (Tensord__V1__GetRequest *)message;
    pb_tensor **tensor = td_arena_messages(arena, &tensord__v1__tensor__descriptor, 1);
    if (!tensor)
        return td_out_of_memory(error);
    (*tensor)->name = (*tensor)->resident = get->name;
    (*tensor)->n_views = get->n_views;
    (*tensor)->views = get->views;
    return pass_through(tensor, request, error);
}

static void put(td_call *call, td_message *message)
{
    static const td_dialect dialect = {&td_native_protocol, &tensord__v1__put_request__descriptor,
                                       restate_put, TD_ONE_UPLOAD};
    td_session_received(call, message, &dialect);
}

static void get(td_call *call, td_message *message)
{
    static const td_dialect dialect = {&td_native_protocol, &tensord__v1__get_request__descriptor,
                                       restate_get, .chunks_replies = true};
    td_session_received(call, message, &dialect);
}

static td_residents *store_of(const td_call *call)
{
    return ((td_engine *)td_call_context(call))->memory.residents;
}

static td_code reply_with_page(td_call *call, const td_message *message, td_error *error)
{
    TD_CLEANUP(td_arena_clear) td_arena arena = {0};
    ProtobufCMessage *request;
    TD_TRY(
        td_unpack_known(&arena, message, &tensord__v1__list_request__descriptor, &request, error));
    td_resident *page = TD_ARENA_NEW(&arena, td_resident, PAGE_LENGTH + 1);
    if (!page)
        return td_out_of_memory(error);
    size_t count;
    TD_TRY(td_residents_list(store_of(call), td_call_caller(call)->identity,
                             ((Tensord__V1__ListRequest *)request)->after, page, PAGE_LENGTH + 1,
                             &count, error));

    pb_list_response reply = TENSORD__V1__LIST_RESPONSE__INIT;
    reply.more = count > PAGE_LENGTH;
    reply.n_residents = count - (size_t)reply.more;
    reply.residents = td_arena_messages(&arena, &tensord__v1__resident__descriptor, count);
    pb_tensor **tensors = td_arena_messages(&arena, &tensord__v1__tensor__descriptor, count);
    for (size_t i = 0; !arena.failed && i < reply.n_residents; i++) {
        td_encode_spec(&arena, page[i].name, &page[i].spec, tensors[i]);
        reply.residents[i]->tensor = tensors[i];
        reply.residents[i]->ttl_seconds = page[i].ttl_seconds;
    }
    td_call_reply(call, td_wire_pack(&arena, &reply.base, NULL));
    return TD_OK;
}

static void list(td_call *call, td_message *message)
{
    td_error error;
    if (reply_with_page(call, message, &error) != TD_OK)
        td_call_end(call, NULL, &error);
}

static td_code remove_named(td_call *call, const td_message *message, td_error *error)
{
    TD_CLEANUP(td_arena_clear) td_arena arena = {0};
    ProtobufCMessage *request;
    TD_TRY(td_unpack_known(&arena, message, &tensord__v1__remove_request__descriptor, &request,
                           error));
    return td_residents_remove(store_of(call), td_call_caller(call)->identity,
                               ((Tensord__V1__RemoveRequest *)request)->name, error);
}

static void remove_tensor(td_call *call, td_message *message)
{
    td_error error;
    if (remove_named(call, message, &error) == TD_OK)
        td_call_reply(call, grpc_raw_byte_buffer_create(NULL, 0));
    else
        td_call_end(call, NULL, &error);
}

const td_method td_put_method = {TD_METHOD("Put"), TD_MANY_MESSAGES, sizeof(td_session), put,
                                 td_session_cancel};
const td_method td_get_method = {TD_METHOD("Get"), TD_SMALL_MESSAGE, sizeof(td_session), get,
                                 td_session_cancel};
const td_method td_list_method = {TD_METHOD("List"), .received = list};
const td_method td_remove_method = {TD_METHOD("Remove"), .received = remove_tensor};
