/* The blocking calls. */
#include "client/lib/kept.h"
#include "client/lib/retry.h"
#include "client/lib/unary.h"
#include "core/program.h"
#include "core/tensor.h"

static td_code read_execution(td_errand *errand, const grpc_byte_buffer *bytes, td_error *error)
{
    pb_execute_response *response;
    td_span *data;
    TD_TRY(td_reply_unpack(&errand->reply, bytes, &tensord__v1__execute_response__descriptor,
                           &response, &data, error));
    return td_errand_read(errand, response, data, error);
}

/* Leaves the errand ready for another attempt, if `again` says that there should be one. */
static td_code try_unary(td_client *client, td_errand *errand, td_retry *retry, bool *again,
                         td_error *error)
{
    td_outflow flow;
    grpc_byte_buffer *bytes = NULL;
    td_attempt attempt = {TD_METHOD("Execute"), td_errand_route(errand), retry->deadline_ns};
    *again = false;
    TD_TRY(td_errand_pack(errand, client->blocks, &flow, error));
    td_code code = td_client_attempt(client, &attempt, flow.message, &bytes, error);
    if (code == TD_OK)
        code = read_execution(errand, bytes, error);
    else if (td_errand_may_repeat(errand, client->blocks, code, attempt.was_lost))
        *again =
            td_retry_allows(retry, client) && td_errand_rewind(errand, flow.message, NULL) == TD_OK;
    grpc_byte_buffer_destroy(bytes);
    td_outflow_clear(&flow);
    return code;
}

static td_code run_unary(td_client *client, td_errand *errand, td_reply **reply, td_error *error)
{
    td_retry retry = {td_client_deadline(client)};
    td_error failure;
    for (bool again; try_unary(client, errand, &retry, &again, &failure) != TD_OK;) {
        if (!again)
            return td_fail(error, failure.code, "%s", failure.message);
        td_retry_wait(&retry, client->channels[td_errand_route(errand)], INT64_MAX);
    }
    return td_reply_hand_over(&errand->reply, reply, error);
}

/* A small request that needs nothing of one daemon is a unary call, which proxies can balance. */
td_code td_client_execute(td_client *client, const td_graph *graph, td_reply **reply,
                          td_error *error)
{
    TD_CLEANUP(td_errand_clear) td_errand errand = {0};
    TD_TRY(td_errand_plan(&errand, graph, error));
    const size_t most = td_blocks_may_share(client->blocks) ? TD_STAGING_BYTES : TD_CHUNK_BYTES;
    return errand.knows_outputs && errand.input_bytes < most && errand.output_bytes < most
               ? run_unary(client, &errand, reply, error)
               : td_run_on_stream(client, &errand, reply, error);
}

td_code td_client_validate(td_client *client, const td_graph *graph, td_reply **reply,
                           td_error *error)
{
    TD_CLEANUP(td_errand_clear) td_errand errand = {0};
    pb_validate_response *response;
    TD_TRY(td_errand_describe(&errand, graph, error));
    TD_TRY(td_client_ask(client, TD_NATIVE("Validate", validate_response),
                         td_wire_pack(&errand.arena, &errand.message.base, NULL), &errand.reply,
                         &response, error));
    TD_TRY(td_reply_describe(errand.reply, response->n_outputs, response->outputs, error));
    td_reply *to = &errand.reply->reply;
    to->verdicts = TD_ARENA_NEW(&errand.reply->arena, td_verdict, response->n_verdicts);
    for (size_t i = 0; to->verdicts && i < response->n_verdicts; i++) {
        const Tensord__V1__Verdict *v = response->verdicts[i];
        to->verdicts[to->verdict_count++] =
            (td_verdict){v->step,   v->backend,           v->device,  v->accepted,
                         v->reason, v->estimated_seconds, v->measured};
    }
    return td_reply_hand_over(&errand.reply, reply, error);
}

td_code td_client_list_backends(td_client *client, td_reply **reply, td_error *error)
{
    TD_CLEANUP(td_owned_reply_drop) td_owned_reply *owned = NULL;
    pb_backends_response *response;
    TD_CLEANUP(td_arena_clear) td_arena arena = {0};
    Tensord__V1__ListBackendsRequest request = TENSORD__V1__LIST_BACKENDS_REQUEST__INIT;
    request.start = true;
    TD_TRY(td_client_ask(client, TD_NATIVE("ListBackends", list_backends_response),
                         td_wire_pack(&arena, &request.base, NULL), &owned, &response, error));
    td_reply *to = &owned->reply;
    to->backends = TD_ARENA_NEW(&owned->arena, td_backend_info, response->n_backends);
    for (size_t i = 0; to->backends && i < response->n_backends; i++) {
        const Tensord__V1__Backend *b = response->backends[i];
        to->backends[to->backend_count++] =
            (td_backend_info){b->name,    b->device,   b->description,       b->available,
                              b->problem, b->isolated, (int64_t)b->restarts, b->kind};
    }
    return td_reply_hand_over(&owned, reply, error);
}

/* A put or a get is a graph without steps, whose input is its output. */
static td_code pass_through(td_client *client, const td_input *input,
                            const td_destination *destination, td_reply **reply, td_error *error)
{
    const td_graph graph = {input, 1, .outputs = {1, &input->name}, destination,
                            destination != NULL};
    TD_TRY(td_resident_name_check(input->name ? input->name : "", error));
    return td_client_execute(client, &graph, reply, error);
}

td_code td_client_put(td_client *client, const char *name, const td_tensor *tensor,
                      double ttl_seconds, td_error *error)
{
    td_reply *reply;
    TD_TRY(td_tensor_check(tensor, "tensor", error));
    TD_TRY(pass_through(client, &(td_input){name, *tensor}, &(td_destination){name, ttl_seconds},
                        &reply, error));
    td_reply_free(reply);
    return TD_OK;
}

td_code td_client_get(td_client *client, const char *name, td_views views, td_reply **reply,
                      td_error *error)
{
    return pass_through(client, &(td_input){name, .resident = name, views}, NULL, reply, error);
}

static td_code add_page(td_reply *to, const pb_list_response *page, td_error *error)
{
    td_resident_info *grown =
        reallocarray(to->residents, to->resident_count + page->n_residents + 1, sizeof *grown);
    if (!grown)
        return td_out_of_memory(error);
    to->residents = grown;
    for (size_t i = 0; i < page->n_residents; i++) {
        const pb_tensor *tensor = page->residents[i]->tensor;
        if (!tensor)
            return td_fail(error, TD_INTERNAL, "the reply's residents[%zu] has no tensor", i);
        td_resident_info *info = &grown[to->resident_count++];
        *info = (td_resident_info){tensor->name, .ttl_seconds = page->residents[i]->ttl_seconds};
        TD_TRY(td_decode_spec(tensor, "residents", i, &info->spec, error));
    }
    return TD_OK;
}

td_code td_client_list(td_client *client, td_reply **reply, td_error *error)
{
    TD_CLEANUP(td_owned_reply_drop) td_owned_reply *owned = NULL;
    TD_CLEANUP(td_arena_clear) td_arena arena = {0};
    Tensord__V1__ListRequest request = TENSORD__V1__LIST_REQUEST__INIT;
    for (;;) {
        pb_list_response *page;
        TD_TRY(td_client_ask(client, TD_NATIVE("List", list_response),
                             td_wire_pack(&arena, &request.base, NULL), &owned, &page, error));
        TD_TRY(add_page(&owned->reply, page, error));
        if (!page->more || page->n_residents == 0)
            return td_reply_hand_over(&owned, reply, error);
        request.after = page->residents[page->n_residents - 1]->tensor->name;
    }
}

td_code td_client_remove(td_client *client, const char *name, td_error *error)
{
    TD_CLEANUP(td_owned_reply_drop) td_owned_reply *owned = NULL;
    TD_CLEANUP(td_arena_clear) td_arena arena = {0};
    Tensord__V1__RemoveRequest request = TENSORD__V1__REMOVE_REQUEST__INIT;
    ProtobufCMessage *response;
    TD_TRY(td_resident_name_check(name ? name : "", error));
    request.name = (char *)name;
    return td_client_ask(client, TD_NATIVE("Remove", remove_response),
                         td_wire_pack(&arena, &request.base, NULL), &owned, &response, error);
}

bool td_client_shares_memory(td_client *client)
{
    return td_blocks_connect(client->blocks);
}

td_code td_client_allocate(td_client *client, size_t bytes, void **data, td_error *error)
{
    return td_blocks_allocate(client->blocks, bytes, data, error);
}

td_code td_client_map_file(td_client *client, int fd, void **data, size_t *bytes, td_error *error)
{
    return td_blocks_map(client->blocks, fd, data, bytes, error);
}

void td_client_free(td_client *client, void *data)
{
    td_blocks_free(client->blocks, data);
}
