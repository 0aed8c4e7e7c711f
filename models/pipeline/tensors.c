#include "models/pipeline/tensors.h"

#include <math.h>
#include <string.h>

#include "core/error.h"
#include "core/half.h"
#include "core/spec.h"

static const char *read_shape(json_t *value, void *target)
{
    td_shape *shape = target;
    bool is_valid = td_read_integers(value, shape->dims, TD_MAX_RANK, &shape->rank);
    for (int axis = 0; is_valid && axis < shape->rank; axis++)
        is_valid = shape->dims[axis] >= TD_DYNAMIC;
    return is_valid ? NULL : "a list of up to ten lengths, with -1 for one that is left open";
}

td_code td_read_input(json_t *value, td_port *port, td_error *error)
{
    static const td_field fields[] = {
        {"name", td_read_name, offsetof(td_port, name), .required = true},
        {"dtype", td_read_dtype, offsetof(td_port, dtype)},
        {"shape", read_shape, offsetof(td_port, shape)},
        {0},
    };
    *port = (td_port){.shape.rank = TD_DYNAMIC};
    if (json_is_object(value))
        return td_read_fields(value, "input", fields, port, error);
    const char *expected = td_read_name(value, &port->name);
    return expected ? td_wrong_value("the input", NULL, value, expected, error) : TD_OK;
}

static const char *store_real(json_t *value, td_dtype dtype, void *to)
{
    double real;
    const char *expected = td_read_real(value, &real);
    if (expected)
        return expected;
    if (dtype == TD_FLOAT64)
        *(double *)to = real;
    else if (dtype == TD_FLOAT32)
        *(float *)to = (float)real;
    else
        *(uint16_t *)to =
            (dtype == TD_FLOAT16 ? td_to_float16 : td_to_bfloat16)(td_to_odd_float(real));
    const bool overflows = isfinite(real) && isinf(td_tensor_value(&(td_tensor){{dtype}, to}, 0));
    return overflows ? "within the range of the type" : NULL;
}

static const char *store_integer(json_t *value, td_dtype dtype, void *to)
{
    const bool has_sign = td_dtype_class_of(dtype) == TD_CLASS_SIGNED;
    const int bits =
        dtype == TD_BOOL ? 1 : (int)td_min(8 * (int)td_dtype_size(dtype) - has_sign, 63);
    int64_t integer = json_is_true(value);
    if (!(dtype == TD_BOOL && json_is_boolean(value)) && td_read_integer(value, &integer))
        return "a whole number";
    memcpy(to, &integer, td_dtype_size(dtype));
    return (has_sign && integer < 0 ? ~integer : integer) >> bits ? "within the range of the type"
                                                                  : NULL;
}

/* Counts the values, and stores them once the tensor has data. */
static td_code walk(json_t *value, int axis, td_tensor *tensor, size_t *count, td_error *error)
{
    const td_spec *spec = &tensor->spec;
    if (axis == spec->shape.rank) {
        uint64_t element;
        const char *expected =
            (td_is_float(spec->dtype) ? store_real : store_integer)(value, spec->dtype, &element);
        const size_t size = td_dtype_size(spec->dtype), index = (*count)++;
        if (!expected && tensor->data)
            memcpy((char *)tensor->data + index * size, &element, size);
        return expected ? td_wrong_value("a value", NULL, value, expected, error) : TD_OK;
    }
    if (!json_is_array(value) || (int64_t)json_array_size(value) != spec->shape.dims[axis])
        return td_wrong_value("a row", NULL, value, "a list as long as the first of its depth",
                              error);
    for (size_t i = 0; i < json_array_size(value); i++)
        TD_TRY(walk(json_array_get(value, i), axis + 1, tensor, count, error));
    return TD_OK;
}

static td_code read_values(json_t *values, td_dtype dtype, td_tensor *tensor, td_error *error)
{
    td_tensor outline = {{dtype}};
    td_shape *shape = &outline.spec.shape;
    for (json_t *row = values; json_is_array(row) && shape->rank < TD_MAX_RANK;
         row = json_array_get(row, 0))
        shape->dims[shape->rank++] = (int64_t)json_array_size(row);

    /* The first rows alone could promise far more than the file holds. */
    TD_TRY(walk(values, 0, &outline, &(size_t){0}, error));
    TD_TRY(td_tensor_create(&outline.spec, tensor, error));
    return walk(values, 0, tensor, &(size_t){0}, error);
}

td_code td_read_constant(json_t *value, td_tensor *tensor, td_error *error)
{
    struct draft {
        json_t *values;
        td_dtype dtype;
        td_shape shape;
    } d = {value, TD_FLOAT32, {TD_DYNAMIC}};
    static const td_field fields[] = {
        {"values", td_read_any, offsetof(struct draft, values), .required = true},
        {"dtype", td_read_dtype, offsetof(struct draft, dtype)},
        {"shape", read_shape, offsetof(struct draft, shape)},
        {0},
    };
    if (json_is_object(value))
        TD_TRY(td_read_fields(value, "constant", fields, &d, error));
    TD_TRY(read_values(d.values, d.dtype, tensor, error));
    if (d.shape.rank == TD_DYNAMIC)
        return TD_OK;
    td_tensor view;
    const td_views reshape = {1, &(td_view){TD_VIEW_RESHAPE, .shape = d.shape}};
    TD_TRY(td_tensor_view(tensor, reshape, &view, error));
    tensor->spec = view.spec;
    return TD_OK;
}
