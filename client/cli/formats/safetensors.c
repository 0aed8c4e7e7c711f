/* safetensors: the length of a JSON header, the header, and then the data that it describes. */
#include <string.h>

#include "client/cli/formats/json.h"
#include "client/cli/formats/reader.h"

enum { LENGTH_BYTES = sizeof(uint64_t), LONGEST_HEADER = 100000000 }; /* as the format says */

static const char *const type_names[TD_DTYPE_END] = {
    [TD_FLOAT16] = "F16", [TD_BFLOAT16] = "BF16", [TD_FLOAT32] = "F32", [TD_FLOAT64] = "F64",
    [TD_INT8] = "I8",     [TD_INT16] = "I16",     [TD_INT32] = "I32",   [TD_INT64] = "I64",
    [TD_UINT8] = "U8",    [TD_UINT16] = "U16",    [TD_UINT32] = "U32",  [TD_UINT64] = "U64",
    [TD_BOOL] = "BOOL"};

static td_code read_header(const reading *in, json_t **header, size_t *end, td_error *error)
{
    uint64_t length = 0;
    if (in->size >= LENGTH_BYTES)
        memcpy(&length, in->bytes, LENGTH_BYTES);
    if (length > LONGEST_HEADER)
        return td_invalid(error, "it is not a safetensors file");
    *end = LENGTH_BYTES + length;
    if (*end > in->size)
        return td_invalid(error, "the file is truncated: it ends within its header");
    TD_TRY(parse_json((const char *)in->bytes + LENGTH_BYTES, length, header, error));
    json_object_del(*header, "__metadata__");
    return TD_OK;
}

td_code safetensors_list(const reading *in, json_t *keys, td_error *error)
{
    json_auto_t *header = NULL;
    size_t end;
    TD_TRY(read_header(in, &header, &end, error));
    add_member_names(header, keys);
    return TD_OK;
}

/* The offset counts from the header's end. */
static td_code read_entry(json_t *entry, stored_array *array, td_error *error)
{
    const char *type;
    json_t *shape;
    json_int_t begin, end;
    if (json_unpack(entry, "{s:s,s:o,s:[II!]}", "dtype", &type, "shape", &shape, "data_offsets",
                    &begin, &end) != 0)
        return td_invalid(error, "its header must give a dtype, a shape and two data_offsets");
    td_spec *spec = &array->spec;
    for (td_dtype dtype = TD_FLOAT16; dtype < TD_DTYPE_END; dtype++)
        spec->dtype = strcmp(type_names[dtype], type) == 0 ? dtype : spec->dtype;
    if (!spec->dtype)
        return td_invalid(error, "dtype is %s; it must be F16, BF16, F32, F64, an integer or BOOL",
                          td_quote(type).text);
    TD_TRY(shape_from_json(shape, &spec->shape, error));
    TD_TRY(td_spec_check(spec, "array", error));
    if (begin < 0 || end < begin || (size_t)(end - begin) != td_spec_bytes(spec))
        return td_invalid(error, "data_offsets do not span the %zu bytes of %s of shape %s",
                          td_spec_bytes(spec), type, td_shape_text(&spec->shape).text);
    array->data_offset = (size_t)begin;
    return TD_OK;
}

td_code safetensors_read(const reading *in, tensor_file *out, td_error *error)
{
    json_auto_t *header = NULL, *keys = json_array();
    size_t start, index;
    stored_array array = {0};
    TD_TRY(read_header(in, &header, &start, error));
    add_member_names(header, keys);
    TD_TRY(choose_key(in, keys, &index, error));
    TD_TRY(read_entry(json_object_get(header, json_string_value(json_array_get(keys, index))),
                      &array, error));
    array.data_offset += start;
    if (array.data_offset + td_spec_bytes(&array.spec) > in->size)
        return td_invalid(error,
                          "the file is truncated: it has %zu bytes, and the data ends at %zu",
                          in->size, array.data_offset + td_spec_bytes(&array.spec));
    return take_array(in, &array, out, error);
}

/* The format allows no gaps, so the widest elements go first, which aligns them all. */
static int by_width(const void *a, const void *b)
{
    return (int)td_dtype_size(((const td_output *)b)->tensor.spec.dtype) -
           (int)td_dtype_size(((const td_output *)a)->tensor.spec.dtype);
}

td_code safetensors_write(const td_output *outputs, size_t count, FILE *stream, td_error *error)
{
    TD_AUTO_FREE td_output *sorted = calloc(count, sizeof *sorted);
    if (!sorted)
        return td_out_of_memory(error);
    qsort(memcpy(sorted, outputs, count * sizeof *sorted), count, sizeof *sorted, by_width);

    json_auto_t *header = json_object();
    json_int_t end = 0;
    for (const td_output *output = sorted; output < sorted + count; output++) {
        const td_spec *spec = &output->tensor.spec;
        const json_int_t begin = end;
        end += (json_int_t)td_spec_bytes(spec);
        json_object_set_new(header, output->name && *output->name ? output->name : "tensor",
                            json_pack("{s:s,s:o,s:[II]}", "dtype", type_names[spec->dtype], "shape",
                                      shape_to_json(&spec->shape), "data_offsets", begin, end));
    }
    TD_AUTO_FREE char *json = json_dumps(header, JSON_COMPACT);
    if (!json || json_object_size(header) != count)
        return td_invalid(error, "each tensor needs a name of its own, in UTF-8");
    const int64_t length = td_round_up((int64_t)strlen(json), LENGTH_BYTES);
    fwrite(&length, LENGTH_BYTES, 1, stream);
    fprintf(stream, "%-*s", (int)length, json);
    return raw_write(sorted, count, stream, error);
}
