/* Nested arrays; an object of them by name; or an object with data, and its shape and dtype. */
#include "client/cli/formats/json.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "client/cli/formats/number.h"
#include "client/cli/formats/reader.h"
#include "client/cli/formats/text.h"
#include "core/spec.h"

td_code parse_json(const char *bytes, size_t size, json_t **value, td_error *error)
{
    json_error_t cause;
    *value = json_loadb(bytes, size, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &cause);
    if (*value)
        return TD_OK;
    for (char *next = cause.text; *next; next++) /* it quotes the file */
        *next = *next >= ' ' && *next <= '~' ? *next : '?';
    return td_invalid(error, "line %d is not valid JSON: %s", cause.line, cause.text);
}

void add_member_names(json_t *object, json_t *names)
{
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        json_array_append_new(names, json_string(json_object_iter_key(at)));
}

td_code shape_from_json(const json_t *array, td_shape *shape, td_error *error)
{
    *shape = (td_shape){(int64_t)json_array_size(array)};
    bool valid = json_is_array(array) && shape->rank <= TD_MAX_RANK;
    for (size_t axis = 0; valid && axis < json_array_size(array); axis++) {
        valid = json_is_integer(json_array_get(array, axis));
        shape->dims[axis] = json_integer_value(json_array_get(array, axis));
    }
    return valid ? TD_OK
                 : td_invalid(error, "shape must be a list of up to %d whole numbers", TD_MAX_RANK);
}

json_t *shape_to_json(const td_shape *shape)
{
    json_t *array = json_array();
    for (int axis = 0; axis < shape->rank; axis++)
        json_array_append_new(array, json_integer(shape->dims[axis]));
    return array;
}

/* Python writes NaN, Infinity and integers past int64 bare, and jansson takes them only quoted. */
static void quote_odd_numbers(const text *source, FILE *stream)
{
    enum { LONG_INTEGER = 19 };
    bool in_string = false;
    for (const char *at = source->at, *end = at + source->size, *next; at < end; at = next) {
        for (next = at; !in_string && next < end && !strchr("[]{},:\" \t\r\n", *next);)
            next++;
        number n;
        const bool odd = parse_number(at, (size_t)(next - at), '.', &n) &&
                         (!isfinite(n.value) || next - at >= LONG_INTEGER);
        in_string ^= *at == '"';
        if (next == at)
            next += in_string && *at == '\\' && at + 1 < end ? 2 : 1;
        fputs(odd ? "\"" : "", stream);
        fwrite(at, 1, (size_t)(next - at), stream);
        fputs(odd ? "\"" : "", stream);
    }
}

static td_code load(const text *source, json_t **root, td_error *error)
{
    if (parse_json(source->at, source->size, root, NULL) == TD_OK)
        return TD_OK;
    TD_CLEANUP(text_clear) text quoted = {0};
    FILE *stream = open_memstream(&quoted.copy, &quoted.size);
    if (!stream)
        return td_out_of_memory(error);
    quote_odd_numbers(source, stream);
    return fclose(stream) == 0 ? parse_json(quoted.copy, quoted.size, root, error)
                               : td_out_of_memory(error);
}

/* Two passes: one checks the form and finds the type, and one stores. */
typedef struct walk {
    td_tensor tensor;
    int64_t position[TD_MAX_RANK], count;
    bool has_real, has_integer, has_huge;
    td_error *error;
} walk;

static td_code blame(const walk *w, int depth)
{
    char path[sizeof(td_shape_string)] = "";
    for (int axis = 0; axis < depth; axis++)
        snprintf(strchr(path, 0), sizeof path - strlen(path), "[%" PRId64 "]", w->position[axis]);
    td_error_prefix(w->error, "data%s", path);
    return TD_INVALID_ARGUMENT;
}

static td_code take_element(walk *w, const json_t *value)
{
    number n = {NAN};
    if (json_is_integer(value))
        n = (number){json_integer_value(value), .is_integer = true};
    else if (json_is_real(value) || json_is_boolean(value))
        n.value = json_is_true(value) ? 1 : json_real_value(value);
    else if (!json_is_null(value) &&
             (!json_is_string(value) ||
              !parse_number(json_string_value(value), json_string_length(value), '.', &n) ||
              n.is_grouped))
        return td_invalid(w->error, "it is %s; it must be a number",
                          json_is_string(value)  ? td_quote(json_string_value(value)).text
                          : json_is_array(value) ? "a list"
                                                 : "an object");
    w->has_integer |= n.is_integer;
    w->has_huge |= n.is_integer && n.value > INT64_MAX;
    w->has_real |= !n.is_integer && !json_is_boolean(value);
    const td_dtype dtype = w->tensor.spec.dtype;
    if (w->tensor.data && !store_number(dtype, w->tensor.data, w->count++, n.value))
        return td_invalid(w->error, "%s cannot hold %.20Lg", td_dtype_name(dtype), n.value);
    return TD_OK;
}

static td_code visit(walk *w, const json_t *value, int axis)
{
    const td_shape *shape = &w->tensor.spec.shape;
    if (axis == shape->rank)
        return take_element(w, value) == TD_OK ? TD_OK : blame(w, axis);
    const int64_t length = shape->dims[axis];
    if (!json_is_array(value) || (int64_t)json_array_size(value) != length) {
        td_error_set(w->error, TD_INVALID_ARGUMENT,
                     "it must be a list of %" PRId64 ", like the first at its depth", length);
        return blame(w, axis);
    }
    for (int64_t *i = &w->position[axis], next = 0; (*i = next++) < length;)
        TD_TRY(visit(w, json_array_get(value, (size_t)*i), axis + 1));
    return TD_OK;
}

static td_code read_nested(const reading *in, const json_t *data, td_dtype dtype, tensor_file *out,
                           td_error *error)
{
    walk w = {.error = error};
    td_spec *spec = &w.tensor.spec;
    for (const json_t *first = data; json_is_array(first); first = json_array_get(first, 0)) {
        if (spec->shape.rank == TD_MAX_RANK)
            return td_invalid(error, "its lists are nested more than %d deep", TD_MAX_RANK);
        spec->shape.dims[spec->shape.rank++] = (int64_t)json_array_size(first);
    }
    TD_TRY(visit(&w, data, 0));
    spec->dtype = dtype                                                ? dtype
                  : w.has_real || td_shape_elements(&spec->shape) == 0 ? TD_FLOAT64
                  : w.has_huge                                         ? TD_UINT64
                  : w.has_integer                                      ? TD_INT64
                                                                       : TD_BOOL;
    TD_TRY(allocate_tensor(in, spec, out, error));
    mapping_reach(&out->memory, out->memory.capacity);
    w.tensor = out->tensor;
    return visit(&w, data, 0);
}

static bool is_described(const json_t *value)
{
    return json_object_get(value, "data") && json_object_get(value, "shape");
}

static td_code read_value(const reading *in, const json_t *value, tensor_file *out, td_error *error)
{
    if (!is_described(value))
        return read_nested(in, value, in->hints.dtype, out, error);
    const char *type = json_string_value(json_object_get(value, "dtype"));
    const td_dtype dtype = in->hints.dtype || !type ? in->hints.dtype : td_dtype_from_name(type);
    if (type && !dtype)
        return td_invalid(error, "dtype is %s, which is no type; give --dtype",
                          td_quote(type).text);
    td_view reshape = {TD_VIEW_RESHAPE};
    TD_TRY(shape_from_json(json_object_get(value, "shape"), &reshape.shape, error));
    TD_TRY(read_nested(in, json_object_get(value, "data"), dtype, out, error));
    return td_tensor_view(&out->tensor, (td_views){1, &reshape}, &out->tensor, error);
}

td_code json_read(const reading *in, tensor_file *out, td_error *error)
{
    TD_CLEANUP(text_clear) text source = {0};
    TD_TRY(text_decode(in->bytes, in->size, &source, error));
    if (!in->key && read_json_numbers(in, &source, out))
        return TD_OK;
    json_auto_t *root = NULL, *keys = json_array();
    TD_TRY(load(&source, &root, error));
    if (!in->key && (!json_is_object(root) || is_described(root)))
        return read_value(in, root, out, error);
    if (!json_is_object(root))
        return td_invalid(error, "it is not an object; leave out the :KEY");
    size_t index;
    add_member_names(root, keys);
    TD_TRY(choose_key(in, keys, &index, error));
    return read_value(in, json_object_get(root, json_string_value(json_array_get(keys, index))),
                      out, error);
}

td_code json_list(const reading *in, json_t *keys, td_error *error)
{
    TD_CLEANUP(text_clear) text source = {0};
    TD_TRY(text_decode(in->bytes, in->size, &source, error));
    json_auto_t *root = NULL;
    TD_TRY(load(&source, &root, error));
    add_member_names(root, keys);
    return TD_OK;
}
