#include "client/cli/formats/reader.h"

#include <inttypes.h>
#include <string.h>

#include "client/cli/formats/reorder.h"

size_t max_decoded(const reading *in)
{
    return (size_t)(in->hints.max_decoded ? in->hints.max_decoded : DEFAULT_MAX_DECODED);
}

td_code check_decoded_size(const reading *in, uint64_t bytes, td_error *error)
{
    if (bytes <= max_decoded(in))
        return TD_OK;
    return td_fail(error, TD_RESOURCE_EXHAUSTED,
                   "it would decode to %" PRIu64 " bytes, and the limit is %zu; if you trust the "
                   "file, raise --max-decoded",
                   bytes, max_decoded(in));
}

td_code allocate_tensor(const reading *in, const td_spec *spec, tensor_file *out, td_error *error)
{
    TD_TRY(td_spec_check(spec, "array", error));
    TD_TRY(mapping_allocate(&out->memory, td_spec_bytes(spec), in->client, error));
    out->tensor = (td_tensor){*spec, out->memory.bytes};
    return TD_OK;
}

td_code take_array(const reading *in, const stored_array *array, tensor_file *out, td_error *error)
{
    const unsigned char *data = in->bytes + array->data_offset;
    td_spec spec = array->spec;
    const int64_t rank = spec.shape.rank;
    out->is_reversed = array->fortran_order && rank > 1 && in->hints.may_reverse;
    for (int axis = 0; out->is_reversed && axis < rank; axis++)
        spec.shape.dims[axis] = array->spec.shape.dims[rank - 1 - axis];

    const bool transposes = array->fortran_order && rank > 1 && !out->is_reversed;
    if (!transposes && !array->big_endian && (uintptr_t)data % td_dtype_size(spec.dtype) == 0) {
        out->tensor = (td_tensor){spec, (void *)data};
        return TD_OK;
    }
    TD_TRY(allocate_tensor(in, &spec, out, error));
    reorder(&out->tensor, data, transposes, array->big_endian);
    return TD_OK;
}

td_code choose_key(const reading *in, const json_t *keys, size_t *index, td_error *error)
{
    enum { MOST_LISTED = 200 }; /* characters */
    const size_t count = json_array_size(keys);
    for (*index = 0; *index < count; ++*index)
        if (in->key ? strcmp(json_string_value(json_array_get(keys, *index)), in->key) == 0
                    : count == 1)
            return TD_OK;
    if (count == 0)
        return td_invalid(error, "it holds no tensor");

    char list[MOST_LISTED + sizeof(td_quoted) + 2] = "";
    size_t listed = 0;
    for (; listed < count && strlen(list) < MOST_LISTED; listed++)
        snprintf(strchr(list, 0), sizeof list - strlen(list), "%s%s", listed ? ", " : "",
                 td_quote(json_string_value(json_array_get(keys, listed))).text);
    const char *more = listed < count ? " and more, which `tensorctl ls FILE` lists" : "";
    if (in->key)
        return td_invalid(error, "it has no tensor %s; it has %s%s", td_quote(in->key).text, list,
                          more);
    return td_invalid(error, "it holds %zu tensors; write FILE:KEY with one of %s%s", count, list,
                      more);
}
