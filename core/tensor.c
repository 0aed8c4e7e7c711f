/* Tensors and their views. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include <tensord/op.h>

#include "core/error.h"
#include "core/half.h"
#include "core/spec.h"
#include "core/tensor.h"

td_code td_tensor_check(const td_tensor *tensor, const char *field, td_error *error)
{
    if (!tensor)
        return td_invalid(error, "%s is NULL", field);
    TD_TRY(td_spec_check(&tensor->spec, field, error));
    if (!tensor->data && td_spec_bytes(&tensor->spec) > 0)
        return td_invalid(error, "%s.data is NULL; shape %s needs data", field,
                          td_shape_text(&tensor->spec.shape).text);
    return TD_OK;
}

td_code td_tensor_create(const td_spec *spec, td_tensor *tensor, td_error *error)
{
    TD_TRY(td_spec_check(spec, "tensor", error));
    void *data = calloc((size_t)td_max((int64_t)td_spec_bytes(spec), 1), 1);
    if (!data)
        return td_out_of_memory(error);
    *tensor = (td_tensor){*spec, data};
    return TD_OK;
}

void td_tensor_destroy(td_tensor *tensor)
{
    if (!tensor)
        return;
    free(tensor->data);
    *tensor = (td_tensor){0};
}

td_code td_tensor_as_vector(const td_tensor *tensor, td_vector *view, td_error *error)
{
    TD_TRY(td_tensor_check(tensor, "tensor", error));
    const td_spec *spec = &tensor->spec;
    *view = (td_vector){spec->dtype, spec->quant, td_shape_elements(&spec->shape), tensor->data};
    return TD_OK;
}

/* Describes one item of the first axis. */
static td_code item_spec(const td_spec *spec, td_spec *item, td_error *error)
{
    if (spec->shape.rank == 0)
        return td_invalid(error, "tensor has rank 0; this view needs a first axis");
    *item = (td_spec){spec->dtype, spec->quant, {.rank = spec->shape.rank - 1}};
    memcpy(item->shape.dims, spec->shape.dims + 1, (size_t)item->shape.rank * sizeof(int64_t));
    return TD_OK;
}

td_code td_tensor_as_matrix(const td_tensor *tensor, td_matrix *view, td_error *error)
{
    td_spec row;
    TD_TRY(td_tensor_check(tensor, "tensor", error));
    TD_TRY(item_spec(&tensor->spec, &row, error));
    *view = (td_matrix){row.dtype, row.quant, tensor->spec.shape.dims[0],
                        td_shape_elements(&row.shape), tensor->data};
    return TD_OK;
}

td_code td_tensor_subtensor(const td_tensor *tensor, int64_t index, td_tensor *view,
                            td_error *error)
{
    td_spec item;
    TD_TRY(td_tensor_check(tensor, "tensor", error));
    TD_TRY(item_spec(&tensor->spec, &item, error));
    const int64_t items = tensor->spec.shape.dims[0];
    if (index < 0 || index >= items)
        return td_fail(error, TD_OUT_OF_RANGE,
                       "index is %" PRId64 "; the first axis has %" PRId64 " items", index, items);
    const size_t offset = (size_t)index * td_spec_bytes(&item);
    *view = (td_tensor){item, offset ? (char *)tensor->data + offset : tensor->data};
    return TD_OK;
}

static td_code wrap(td_tensor tensor, const char *field, td_tensor *view, td_error *error)
{
    TD_TRY(td_tensor_check(&tensor, field, error));
    *view = tensor;
    return TD_OK;
}

td_code td_vector_as_tensor(const td_vector *vector, td_tensor *view, td_error *error)
{
    if (!vector)
        return td_invalid(error, "vector is NULL");
    const td_spec spec = {vector->dtype, vector->quant, {1, {vector->length}}};
    return wrap((td_tensor){spec, vector->data}, "vector", view, error);
}

td_code td_matrix_as_tensor(const td_matrix *matrix, td_tensor *view, td_error *error)
{
    if (!matrix)
        return td_invalid(error, "matrix is NULL");
    const td_spec spec = {matrix->dtype, matrix->quant, {2, {matrix->rows, matrix->columns}}};
    return wrap((td_tensor){spec, matrix->data}, "matrix", view, error);
}

static td_code find_position(const char *field, int64_t given, int64_t items, int64_t last,
                             int64_t *position, td_error *error)
{
    *position = given < 0 ? given + items : given;
    if (*position < 0 || *position > last)
        return td_fail(error, TD_OUT_OF_RANGE,
                       "%s is %" PRId64 "; the first axis has %" PRId64 " items", field, given,
                       items);
    return TD_OK;
}

static td_code view_first_axis(td_spec *spec, const td_view *view, size_t *offset, td_error *error)
{
    td_spec item;
    TD_TRY(item_spec(spec, &item, error));
    const int64_t items = spec->shape.dims[0];
    int64_t begin = 0, end = items;
    if (view->kind == TD_VIEW_MATRIX) {
        spec->shape = (td_shape){2, {items, td_shape_elements(&item.shape)}};
    } else if (view->kind == TD_VIEW_SUBTENSOR) {
        TD_TRY(find_position("index", view->index, items, items - 1, &begin, error));
        *spec = item;
    } else {
        TD_TRY(find_position("begin", view->begin, items, items, &begin, error));
        if (view->end != TD_TO_END)
            TD_TRY(find_position("end", view->end, items, items, &end, error));
        if (end < begin)
            return td_fail(error, TD_OUT_OF_RANGE,
                           "end is %" PRId64 "; it must not come before begin, which is %" PRId64,
                           view->end, view->begin);
        spec->shape.dims[0] = end - begin;
    }
    *offset += (size_t)begin * td_spec_bytes(&item);
    return TD_OK;
}

static td_code reshape(td_spec *spec, const td_shape *shape, td_error *error)
{
    td_op op = {TD_OP_RESHAPE, .reshape = {{shape->rank}, .allow_zero = true}};
    memcpy(op.reshape.shape.at, shape->dims, sizeof shape->dims);
    td_job job;
    TD_TRY(td_op_resolve(&op, spec, 1, &job, error));
    *spec = job.outputs[0];
    return TD_OK;
}

static td_code take_view(td_spec *spec, const td_view *view, size_t *offset, td_error *error)
{
    switch (view->kind) {
    case TD_VIEW_SUBTENSOR:
    case TD_VIEW_RANGE:
    case TD_VIEW_MATRIX: return view_first_axis(spec, view, offset, error);
    case TD_VIEW_VECTOR: return reshape(spec, &(td_shape){1, {-1}}, error);
    case TD_VIEW_RESHAPE: return reshape(spec, &view->shape, error);
    default: return td_invalid(error, "its kind is not set, or is one this version does not know");
    }
}

td_code td_spec_view(td_spec *spec, td_views views, size_t *offset, td_error *error)
{
    for (size_t i = 0; i < views.count; i++) {
        const td_code code = take_view(spec, &views.at[i], offset, error);
        if (code != TD_OK) {
            td_error_prefix(error, "views[%zu]", i);
            return code;
        }
    }
    return TD_OK;
}

td_code td_tensor_view(const td_tensor *tensor, td_views views, td_tensor *view, td_error *error)
{
    TD_TRY(td_tensor_check(tensor, "tensor", error));
    td_spec spec = tensor->spec;
    size_t offset = 0;
    TD_TRY(td_spec_view(&spec, views, &offset, error));
    *view = (td_tensor){spec, offset ? (char *)tensor->data + offset : tensor->data};
    return TD_OK;
}

bool td_tensor_same_shape(const td_tensor *a, const td_tensor *b)
{
    return a && b && td_shape_equal(&a->spec.shape, &b->spec.shape);
}

long double td_element(td_dtype dtype, const void *data, int64_t index)
{
    switch (dtype) {
    case TD_FLOAT16: return td_from_float16(((const uint16_t *)data)[index]);
    case TD_BFLOAT16: return td_from_bfloat16(((const uint16_t *)data)[index]);
    case TD_FLOAT32: return ((const float *)data)[index];
    case TD_FLOAT64: return ((const double *)data)[index];
    case TD_INT8: return ((const int8_t *)data)[index];
    case TD_INT16: return ((const int16_t *)data)[index];
    case TD_INT32: return ((const int32_t *)data)[index];
    case TD_INT64: return ((const int64_t *)data)[index];
    case TD_UINT8: return ((const uint8_t *)data)[index];
    case TD_UINT16: return ((const uint16_t *)data)[index];
    case TD_UINT32: return ((const uint32_t *)data)[index];
    case TD_UINT64: return ((const uint64_t *)data)[index];
    case TD_BOOL: return ((const uint8_t *)data)[index] != 0;
    default: return NAN;
    }
}

double td_nearest(td_dtype dtype, double value)
{
    switch (dtype) {
    case TD_FLOAT16: return td_from_float16(td_to_float16(td_to_odd_float(value)));
    case TD_BFLOAT16: return td_from_bfloat16(td_to_bfloat16(td_to_odd_float(value)));
    case TD_FLOAT32: return (float)value;
    default: return value;
    }
}

double td_tensor_value(const td_tensor *tensor, int64_t index)
{
    const td_spec *spec = &tensor->spec;
    const double stored = (double)td_element(spec->dtype, tensor->data, index);
    return td_is_quantized(spec) ? (stored - spec->quant.zero_point) * spec->quant.scale : stored;
}

td_code td_tensor_max(const td_tensor *tensor, double *max, td_error *error)
{
    TD_TRY(td_tensor_check(tensor, "tensor", error));
    const int64_t elements = td_shape_elements(&tensor->spec.shape);
    double largest = -INFINITY;
    for (int64_t i = 0; i < elements && !isnan(largest); i++) {
        const double value = td_tensor_value(tensor, i);
        if (value > largest || isnan(value))
            largest = value;
    }
    *max = largest;
    return TD_OK;
}
