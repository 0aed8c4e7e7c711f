#include "client/cli/formats/json.h"

#include "core/error.h"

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
