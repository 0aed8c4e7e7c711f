/* The methods that list, load and unload the folder's models. None can name or send a file. */
#include <inttypes.h>
#include <string.h>

#include "core/error.h"
#include "daemon/inference/methods.h"
#include "daemon/models/catalog.h"

static td_code check_repository(const char *name, td_error *error)
{
    return *name
               ? td_invalid(error, "repository_name is %s; it must be empty, as there is only one",
                            td_quote(name).text)
               : TD_OK;
}

static td_code list_models(td_inquiry *q, td_error *error)
{
    const Inference__RepositoryIndexRequest *asked = q->asked;
    pb_index *answer = q->answer;
    TD_TRY(check_repository(asked->repository_name, error));
    size_t count;
    const td_catalog_entry *entry = td_catalog_lock(q->engine->catalog, "", &count);
    answer->models = td_arena_messages(
        &q->arena, &inference__repository_index_response__model_index__descriptor, count);
    for (; answer->models && count > 0; count--, entry++) {
        if (asked->ready && !entry->served)
            continue;
        char version[24];
        snprintf(version, sizeof version, "%" PRId64, entry->id.version);
        pb_index_entry *listed = answer->models[answer->n_models++];
        listed->name = td_arena_copy(&q->arena, entry->id.name);
        listed->version = td_arena_copy(&q->arena, version);
        listed->state = entry->served ? "READY" : "UNAVAILABLE";
        listed->reason = td_arena_copy(&q->arena, td_entry_reason(entry));
    }
    td_catalog_unlock(q->engine->catalog);
    return TD_OK;
}

/* A call's state. */
typedef struct errand {
    td_model_order order;
    td_call *call;
} errand;

static void on_done(td_model_order *order, const td_error *failure)
{
    td_call *call = TD_CONTAINER_OF(order, errand, order)->call;
    if (failure)
        td_call_end(call, NULL, failure);
    else
        td_call_reply(call, grpc_raw_byte_buffer_create(NULL, 0));
}

/* An unload reads as a load does, but its parameters are only hints. */
static td_code place(errand *e, const td_message *message, td_error *error)
{
    td_engine *engine = td_call_context(e->call);
    TD_CLEANUP(td_arena_clear) td_arena arena = {0};
    ProtobufCMessage *unpacked;
    TD_TRY(td_wire_unpack(&arena, message->bytes,
                          &inference__repository_model_load_request__descriptor, &unpacked, NULL,
                          error));
    const Inference__RepositoryModelLoadRequest *asked = (void *)unpacked;
    TD_TRY(check_repository(asked->repository_name, error));
    TD_TRY(td_model_name_check(asked->model_name, error));
    if (e->order.kind == TD_MODEL_LOAD && asked->n_parameters > 0)
        return td_invalid(error, "parameters has %s; a model is loaded from the folder, as it is",
                          td_quote(asked->parameters[0]->key).text);
    if (!engine->settings->models)
        return td_fail(error, TD_FAILED_PRECONDITION, "the daemon was started without --models");
    snprintf(e->order.name, sizeof e->order.name, "%s", asked->model_name);
    td_loader_order(engine->inference->loader, &e->order);
    return TD_OK;
}

static void order(td_call *call, const td_message *message, td_model_order given)
{
    errand *e = td_call_state(call);
    td_error error;
    *e = (errand){given, call};
    if (place(e, message, &error) != TD_OK)
        td_call_end(call, NULL, &error);
}

static void load(td_call *call, td_message *message)
{
    order(call, message, (td_model_order){TD_MODEL_LOAD, .done = on_done});
}

static void unload(td_call *call, td_message *message)
{
    order(call, message, (td_model_order){TD_MODEL_UNLOAD, .done = on_done});
}

TD_INQUIRY(repository_index, "RepositoryIndex", repository_index, list_models);
const td_method td_repository_load_method = {TD_INFERENCE_METHOD("RepositoryModelLoad"),
                                             TD_SMALL_MESSAGE, sizeof(errand), load};
const td_method td_repository_unload_method = {TD_INFERENCE_METHOD("RepositoryModelUnload"),
                                               TD_SMALL_MESSAGE, sizeof(errand), unload};
