/* Calls about models, which are those of the Open Inference Protocol. */
#include <tensord/inference.h>

#include <string.h>

#include "client/lib/unary.h"
#include "core/error.h"
#include "proto/inference/messages.h"
#include "proto/wire.h"

typedef struct owned_list {
    td_model_list list;
    td_arena arena;
} owned_list;

static td_code ask(td_client *client, const char *method, const ProtobufCMessage *request,
                   td_arena *arena, const ProtobufCMessageDescriptor *type, void *response,
                   td_error *error)
{
    grpc_byte_buffer *bytes;
    TD_TRY(td_client_call(client, method, td_wire_pack(arena, request, NULL), &bytes, error));
    const td_code code = td_wire_unpack(arena, bytes, type, response, NULL, error);
    grpc_byte_buffer_destroy(bytes);
    return code;
}

static td_code read_ports(td_arena *arena, pb_tensor_metadata **messages, size_t count,
                          td_model_port **ports, td_error *error)
{
    *ports = TD_ARENA_NEW(arena, td_model_port, count);
    if (!*ports)
        return td_out_of_memory(error);
    for (size_t i = 0; i < count; i++) {
        const pb_tensor_metadata *message = messages[i];
        td_model_port *port = &(*ports)[i];
        if (message->n_shape > TD_MAX_RANK)
            return td_fail(error, TD_INTERNAL, "the reply has a shape of rank %zu",
                           message->n_shape);
        *port = (td_model_port){message->name, td_dtype_of_datatype(message->datatype)};
        for (size_t axis = 0; axis < message->n_shape; axis++)
            port->shape.dims[port->shape.rank++] = message->shape[axis];
    }
    return TD_OK;
}

static td_code add_metadata(td_client *client, td_arena *arena, td_model_status *model,
                            td_error *error)
{
    Inference__ModelMetadataRequest request = INFERENCE__MODEL_METADATA_REQUEST__INIT;
    pb_model_metadata *metadata;
    request.name = (char *)model->name;
    request.version = (char *)model->version;
    TD_TRY(ask(client, TD_INFERENCE_METHOD("ModelMetadata"), &request.base, arena,
               &inference__model_metadata_response__descriptor, &metadata, error));
    if (!*model->version && metadata->n_versions > 0)
        model->version = metadata->versions[metadata->n_versions - 1];
    model->ready = true;
    model->platform = metadata->platform;
    model->input_count = metadata->n_inputs;
    model->output_count = metadata->n_outputs;
    TD_TRY(read_ports(arena, metadata->inputs, metadata->n_inputs, &model->inputs, error));
    return read_ports(arena, metadata->outputs, metadata->n_outputs, &model->outputs, error);
}

static td_code list_all(td_client *client, owned_list *owned, td_error *error)
{
    const Inference__RepositoryIndexRequest request = INFERENCE__REPOSITORY_INDEX_REQUEST__INIT;
    pb_index *index;
    TD_TRY(ask(client, TD_INFERENCE_METHOD("RepositoryIndex"), &request.base, &owned->arena,
               &inference__repository_index_response__descriptor, &index, error));
    td_model_status *models = TD_ARENA_NEW(&owned->arena, td_model_status, index->n_models);
    if (!models)
        return td_out_of_memory(error);
    for (size_t i = 0; i < index->n_models; i++) {
        const pb_index_entry *entry = index->models[i];
        models[i] = (td_model_status){entry->name, entry->version, false, entry->reason, ""};
        const td_code code = strcmp(entry->state, "READY") == 0
                                 ? add_metadata(client, &owned->arena, &models[i], error)
                                 : TD_OK;
        if (code != TD_NOT_FOUND && code != TD_FAILED_PRECONDITION) /* or it has just gone */
            TD_TRY(code);
    }
    owned->list = (td_model_list){models, index->n_models};
    return TD_OK;
}

static td_code list_one(td_client *client, const char *reference, owned_list *owned,
                        td_error *error)
{
    td_model_status *model = TD_ARENA_NEW(&owned->arena, td_model_status, 1);
    char *name = td_arena_copy(&owned->arena, reference);
    if (!model || !name)
        return td_out_of_memory(error);
    *model = (td_model_status){name, td_split_model_version(name), .problem = ""};
    owned->list = (td_model_list){model, 1};
    return add_metadata(client, &owned->arena, model, error);
}

/* All models, unless one is named. */
static td_code make_list(td_client *client, const char *model, td_model_list **list,
                         td_error *error)
{
    owned_list *owned = calloc(1, sizeof *owned);
    if (!owned)
        return td_out_of_memory(error);
    const td_code code =
        model ? list_one(client, model, owned, error) : list_all(client, owned, error);
    if (code == TD_OK)
        *list = &owned->list;
    else
        td_model_list_free(&owned->list);
    return code;
}

td_code td_client_list_models(td_client *client, td_model_list **list, td_error *error)
{
    return make_list(client, NULL, list, error);
}

td_code td_client_describe_model(td_client *client, const char *model, td_model_list **list,
                                 td_error *error)
{
    return make_list(client, model ? model : "", list, error);
}

void td_model_list_free(td_model_list *list)
{
    if (list)
        td_arena_clear(&TD_CONTAINER_OF(list, owned_list, list)->arena);
    free(list);
}

/* A load and an unload are written alike, and both are answered with nothing. */
static td_code order(td_client *client, const char *method, const char *name, td_error *error)
{
    TD_CLEANUP(td_arena_clear) td_arena arena = {0};
    Inference__RepositoryModelLoadRequest request = INFERENCE__REPOSITORY_MODEL_LOAD_REQUEST__INIT;
    ProtobufCMessage *response;
    request.model_name = (char *)name;
    return ask(client, method, &request.base, &arena,
               &inference__repository_model_load_response__descriptor, &response, error);
}

td_code td_client_load_model(td_client *client, const char *name, td_error *error)
{
    return order(client, TD_INFERENCE_METHOD("RepositoryModelLoad"), name, error);
}

td_code td_client_unload_model(td_client *client, const char *name, td_error *error)
{
    return order(client, TD_INFERENCE_METHOD("RepositoryModelUnload"), name, error);
}
