/* From a ModelInferRequest to a request's graph. Tensor data stays in gRPC's slices. */
#include <inttypes.h>
#include <string.h>

#include "core/error.h"
#include "daemon/inference/classes.h"
#include "daemon/inference/contents.h"
#include "daemon/inference/infer.h"

enum { INPUTS_FIELD = 5, RAW_FIELD = 7 };

/* Each map of parameters has an entry type of its own, but they are all laid out alike. */
typedef struct parameters {
    size_t count;
    Inference__ModelInferRequest__ParametersEntry **at;
} parameters;

#define PARAMETERS(message) ((parameters){(message)->n_parameters, (void *)(message)->parameters})

static const Inference__InferParameter *find_parameter(parameters given, const char *key)
{
    while (given.count-- > 0)
        if (strcmp(given.at[given.count]->key, key) == 0)
            return given.at[given.count]->value;
    return NULL;
}

/* Leaves the value alone if there is no such parameter. */
static td_code read_integer(parameters given, const char *key, int64_t *value, td_error *error)
{
    const Inference__InferParameter *found = find_parameter(given, key);
    if (!found)
        return TD_OK;
    switch (found->parameter_choice_case) {
    case INFERENCE__INFER_PARAMETER__PARAMETER_CHOICE_INT64_PARAM:
        *value = found->int64_param;
        return TD_OK;
    case INFERENCE__INFER_PARAMETER__PARAMETER_CHOICE_UINT64_PARAM:
        *value = found->uint64_param > INT64_MAX ? INT64_MAX : (int64_t)found->uint64_param;
        return TD_OK;
    default: return td_invalid(error, "the parameter %s must be an integer", key);
    }
}

static td_code read_extent(const td_exchange *exchange, parameters given, td_extent *extent,
                           td_error *error)
{
    const Inference__InferParameter *region = find_parameter(given, "shared_memory_region");
    const bool has_size = find_parameter(given, "shared_memory_byte_size") != NULL;
    if (!region && !has_size)
        return TD_OK;
    if (!region || !has_size ||
        region->parameter_choice_case != INFERENCE__INFER_PARAMETER__PARAMETER_CHOICE_STRING_PARAM)
        return td_invalid(error, "shared memory needs the string shared_memory_region and the "
                                 "integer shared_memory_byte_size");
    int64_t offset = 0, bytes = 0;
    TD_TRY(read_integer(given, "shared_memory_offset", &offset, error));
    TD_TRY(read_integer(given, "shared_memory_byte_size", &bytes, error));
    return td_find_registered(td_call_context(exchange->call), exchange->request.caller->identity,
                              region->string_param, offset, bytes, extent, error);
}

static td_code read_spec(const pb_infer_input *message, td_spec *spec, td_error *error)
{
    spec->dtype = td_dtype_of_datatype(message->datatype);
    if (spec->dtype == TD_DTYPE_NONE)
        return td_invalid(error,
                          "datatype is %s; it must be BOOL, INT8 to INT64, UINT8 to UINT64, FP16, "
                          "BF16, FP32 or FP64",
                          td_quote(message->datatype).text);
    if (message->n_shape > TD_MAX_RANK)
        return td_invalid(error, "shape has %zu dimensions; it can have at most %d",
                          message->n_shape, TD_MAX_RANK);
    for (size_t i = 0; i < message->n_shape; i++)
        spec->shape.dims[spec->shape.rank++] = message->shape[i];
    return td_spec_check(spec, "tensor", error);
}

static td_code check_bytes(const td_spec *spec, const char *place, size_t bytes, td_error *error)
{
    return bytes == td_spec_bytes(spec)
               ? TD_OK
               : td_invalid(error, "%s has %zu bytes; %s of shape %s must have %zu", place, bytes,
                            td_datatype_of(spec->dtype)->name, td_shape_text(&spec->shape).text,
                            td_spec_bytes(spec));
}

/* A small tensor is decoded now, since its values may steer the model, and then is like a raw one.
 * A large one waits for its buffer. */
static td_code read_contents(td_arena *arena, const td_spec *spec, td_span *contents, td_span *data,
                             td_error *error)
{
    const size_t bytes = td_spec_bytes(spec);
    if ((int64_t)contents->length < td_shape_elements(&spec->shape))
        return td_invalid(error, "contents has too few elements; the shape %s must have %" PRId64,
                          td_shape_text(&spec->shape).text, td_shape_elements(&spec->shape));
    if (bytes > TD_MAX_STEERING_BYTES)
        return TD_OK;
    grpc_slice *slice = TD_ARENA_NEW(arena, grpc_slice, 1);
    const td_tensor tensor = {*spec, td_arena_reserve(arena, bytes)};
    if (arena->failed)
        return td_out_of_memory(error);
    TD_TRY(td_decode_contents(*contents, &tensor, error));
    *slice = grpc_slice_from_static_buffer(tensor.data, bytes);
    *data = (td_span){slice, 0, bytes};
    *contents = (td_span){0};
    return TD_OK;
}

/* Takes the next of the raw entries, if the input is to have one. */
static td_code read_input(td_exchange *exchange, size_t index, td_bulk *bulk, bool is_raw,
                          td_input *input, td_error *error)
{
    const pb_infer_input *message = ((td_infer *)exchange->context)->message->inputs[index];
    const td_spec *spec = &input->tensor.spec;
    td_extent *extent = &exchange->request.sharing.inputs[index];
    td_span *contents = &bulk->data[index], *data = &exchange->data[index];
    input->name = message->name;
    if (!*input->name)
        return td_invalid(error, "an input must have a name");
    TD_TRY(read_spec(message, &input->tensor.spec, error));
    TD_TRY(read_extent(exchange, PARAMETERS(message), extent, error));
    if (contents->length > 0 && (is_raw || extent->region))
        return td_invalid(error, "contents is set, and so is %s",
                          extent->region ? "shared_memory_region" : "raw_input_contents");
    if (extent->region)
        return check_bytes(spec, "its shared memory", extent->length, error);
    if (!is_raw)
        return read_contents(&exchange->request.arena, spec, contents, data, error);
    if (bulk->raw_count == 0)
        return td_invalid(error, "raw_input_contents has no entry left for it");
    bulk->raw_count--;
    *data = *bulk->raw++;
    return check_bytes(spec, "raw_input_contents", data->length, error);
}

static td_code read_output(td_exchange *exchange, size_t index, td_error *error)
{
    const td_infer *infer = exchange->context;
    const parameters given = PARAMETERS(infer->message->outputs[index]);
    td_extent *extent = &exchange->request.sharing.destinations[index];
    int64_t *classes = &infer->classes[index];
    TD_TRY(read_extent(exchange, given, extent, error));
    TD_TRY(read_integer(given, "classification", classes, error));
    if (*classes < 0 || *classes > TD_MOST_CLASSES)
        return td_invalid(error, "classification is %" PRId64 "; it must be 0 to %d", *classes,
                          TD_MOST_CLASSES);
    if (*classes > 0 && extent->region)
        return td_invalid(error, "classification is set; classes cannot go to shared memory");
    return TD_OK;
}

static td_code blame(td_code code, const char *role, const char *name, td_error *error)
{
    if (code != TD_OK)
        td_error_prefix(error, "%s %s", role, td_quote(name).text);
    return code;
}

static td_code read_graph(td_exchange *exchange, td_bulk bulk, td_error *error)
{
    td_infer *infer = exchange->context;
    td_request *request = &exchange->request;
    td_arena *arena = &request->arena;
    const pb_infer_request *message = infer->message;
    const size_t input_count = message->n_inputs, output_count = message->n_outputs;
    td_input *inputs = TD_ARENA_NEW(arena, td_input, input_count);
    const char **names = TD_ARENA_NEW(arena, const char *, output_count);
    td_destination *destinations = TD_ARENA_NEW(arena, td_destination, output_count);
    exchange->data = TD_ARENA_NEW(arena, td_span, input_count);
    infer->classes = TD_ARENA_NEW(arena, int64_t, output_count);
    request->sharing = (td_sharing){TD_ARENA_NEW(arena, td_extent, input_count),
                                    TD_ARENA_NEW(arena, td_extent, output_count)};
    if (arena->failed)
        return td_out_of_memory(error);

    const bool is_raw = bulk.raw_count > 0;
    for (size_t i = 0; i < input_count; i++)
        TD_TRY(blame(read_input(exchange, i, &bulk, is_raw, &inputs[i], error), "input",
                     message->inputs[i]->name, error));
    if (bulk.raw_count > 0)
        return td_invalid(error,
                          "raw_input_contents has %zu entries too many; it must have one for "
                          "each input that is not in shared memory",
                          bulk.raw_count);
    for (size_t i = 0; i < output_count; i++) {
        names[i] = message->outputs[i]->name;
        destinations[i].capacity = SIZE_MAX;
        TD_TRY(blame(read_output(exchange, i, error), "output", names[i], error));
    }
    request->graph = (td_graph){inputs, input_count, .outputs = {output_count, names}, destinations,
                                output_count};
    return TD_OK;
}

static td_code read_timeout(td_request *request, parameters given, td_error *error)
{
    int64_t microseconds = 0;
    TD_TRY(read_integer(given, "timeout", &microseconds, error));
    if (microseconds < 0)
        return td_invalid(error, "timeout is %" PRId64 "; it must not be negative", microseconds);
    if (microseconds > 0 && microseconds < INT64_MAX / 2000)
        request->deadline_ns = td_min(request->deadline_ns, td_now_ns() + microseconds * 1000);
    return TD_OK;
}

td_code td_infer_read(td_exchange *exchange, td_error *error)
{
    td_request *request = &exchange->request;
    ProtobufCMessage *unpacked;
    td_bulk bulk;
    TD_TRY(td_wire_unpack_bulk(&request->arena, exchange->message.bytes,
                               &inference__model_infer_request__descriptor,
                               (td_bulk_fields){INPUTS_FIELD, RAW_FIELD}, &unpacked, &bulk, error));
    const pb_infer_request *message = (pb_infer_request *)unpacked;
    td_infer *infer = exchange->context = TD_ARENA_NEW(&request->arena, td_infer, 1);
    if (!infer)
        return td_out_of_memory(error);
    *infer = (td_infer){message, bulk.data};

    const td_engine *engine = td_call_context(exchange->call);
    TD_TRY(td_invocation_begin(&exchange->invocation, engine->catalog, message->model_name,
                               message->model_version, error));
    TD_TRY(read_timeout(request, PARAMETERS(message), error));
    return read_graph(exchange, bulk, error);
}

td_code td_infer_decode_inputs(td_exchange *exchange, td_error *error)
{
    const td_infer *infer = exchange->context;
    const td_request *request = &exchange->request;
    for (size_t i = 0; i < infer->message->n_inputs; i++) {
        if (infer->contents[i].length == 0)
            continue;
        const td_tensor tensor = {request->graph.inputs[i].tensor.spec, request->homes[i].data};
        TD_TRY(blame(td_decode_contents(infer->contents[i], &tensor, error), "input",
                     infer->message->inputs[i]->name, error));
    }
    return TD_OK;
}
