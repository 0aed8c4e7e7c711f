/* Server reflection, with which tools such as grpcurl need no .proto file. */
#include <stdio.h>

#include "core/error.h"
#include "daemon/services/schema.h"
#include "daemon/services/standard.h"
#include "proto/standard/reflection.pb-c.h"

typedef Grpc__Reflection__V1__ServerReflectionRequest pb_request;
typedef Grpc__Reflection__V1__ServerReflectionResponse pb_response;

#define ASKS(name) GRPC__REFLECTION__V1__SERVER_REFLECTION_REQUEST__MESSAGE_REQUEST_##name
#define GIVES(name) GRPC__REFLECTION__V1__SERVER_REFLECTION_RESPONSE__MESSAGE_RESPONSE_##name
#define NEW(arena, type) td_arena_message(arena, &grpc__reflection__v1__##type##__descriptor)

/* The next request is read only when the last answer has gone. */
typedef struct conversation {
    td_call *call;
    td_parcel answer;
    bool has_ended;
} conversation;

static void list_services(td_arena *arena, const td_schema *schema, pb_response *response)
{
    size_t count = 0;
    for (size_t i = 0; i < schema->count; i++)
        count += schema->files[i]->n_services;
    Grpc__Reflection__V1__ListServiceResponse *list = NEW(arena, list_service_response);
    if (!list)
        return;
    response->message_response_case = GIVES(LIST_SERVICES_RESPONSE);
    response->list_services_response = list;
    list->service =
        td_arena_messages(arena, &grpc__reflection__v1__service_response__descriptor, count);
    for (size_t i = 0; list->service && i < schema->count; i++) {
        const Outline__File *file = schema->files[i];
        for (size_t j = 0; j < file->n_services; j++) {
            char name[256];
            snprintf(name, sizeof name, "%s.%s", file->package, file->services[j]->name);
            list->service[list->n_service++]->name = td_arena_copy(arena, name);
        }
    }
}

static bool is_wanted(const pb_request *request, const Outline__File *file)
{
    switch (request->message_request_case) {
    case ASKS(FILE_BY_FILENAME): return strcmp(file->name, request->file_by_filename) == 0;
    case ASKS(FILE_CONTAINING_SYMBOL):
        return td_file_defines(file, request->file_containing_symbol);
    case ASKS(ALL_EXTENSION_NUMBERS_OF_TYPE):
        return td_file_defines(file, request->all_extension_numbers_of_type);
    default: return false; /* no file has an extension */
    }
}

static void look_up(td_arena *arena, const td_schema *schema, const pb_request *request,
                    pb_response *response)
{
    size_t i = 0;
    while (i < schema->count && !is_wanted(request, schema->files[i]))
        i++;
    if (i == schema->count) {
        response->message_response_case = GIVES(ERROR_RESPONSE);
        if ((response->error_response = NEW(arena, error_response))) {
            response->error_response->error_code = TD_NOT_FOUND;
            response->error_response->error_message = "the daemon has no such file or symbol";
        }
    } else if (request->message_request_case == ASKS(ALL_EXTENSION_NUMBERS_OF_TYPE)) {
        response->message_response_case = GIVES(ALL_EXTENSION_NUMBERS_RESPONSE);
        if ((response->all_extension_numbers_response = NEW(arena, extension_number_response)))
            response->all_extension_numbers_response->base_type_name =
                request->all_extension_numbers_of_type;
    } else {
        response->message_response_case = GIVES(FILE_DESCRIPTOR_RESPONSE);
        if ((response->file_descriptor_response = NEW(arena, file_descriptor_response))) {
            response->file_descriptor_response->n_file_descriptor_proto = 1;
            response->file_descriptor_response->file_descriptor_proto = &schema->descriptors[i];
        }
    }
}

static td_code answer(const grpc_byte_buffer *question, grpc_byte_buffer **packed, td_error *error)
{
    TD_CLEANUP(td_arena_clear) td_arena arena = {0};
    ProtobufCMessage *unpacked;
    td_schema schema;
    TD_TRY(td_wire_unpack(&arena, question,
                          &grpc__reflection__v1__server_reflection_request__descriptor, &unpacked,
                          NULL, error));
    if (!td_schema_open(&schema, &arena))
        return td_out_of_memory(error);
    pb_request *request = (pb_request *)unpacked;
    pb_response response = GRPC__REFLECTION__V1__SERVER_REFLECTION_RESPONSE__INIT;
    response.valid_host = request->host;
    response.original_request = request;
    if (request->message_request_case == ASKS(LIST_SERVICES))
        list_services(&arena, &schema, &response);
    else
        look_up(&arena, &schema, request, &response);
    *packed = td_wire_pack(&arena, &response.base, NULL);
    return *packed ? TD_OK : td_out_of_memory(error);
}

static void end(td_call *call, const td_error *failure)
{
    ((conversation *)td_call_state(call))->has_ended = true;
    td_call_end(call, NULL, failure);
}

static void on_answered(td_parcel *parcel)
{
    const conversation *c = TD_CONTAINER_OF(parcel, conversation, answer);
    if (!c->has_ended)
        td_call_receive(c->call);
}

static void received(td_call *call, td_message *message)
{
    conversation *c = td_call_state(call);
    td_error error;
    *c = (conversation){call, {.gone = on_answered}};
    if (!message->bytes)
        end(call, NULL);
    else if (answer(message->bytes, &c->answer.flow.message, &error) != TD_OK)
        end(call, &error);
    else
        td_call_send(call, &c->answer);
}

/* Tools keep the stream open for as long as they run. */
static void drain(td_call *call)
{
    end(call, &(td_error){TD_UNAVAILABLE, "the daemon is stopping"});
}

#define METHOD(version)                                                                         \
    &(const td_method)                                                                          \
    {                                                                                           \
        "/grpc.reflection." version ".ServerReflection/ServerReflectionInfo", TD_MANY_MESSAGES, \
            sizeof(conversation), received, .drain = drain                                      \
    }

const td_method *const td_reflection_methods[] = {METHOD("v1"), METHOD("v1alpha"), NULL};
