/* Types, shapes and their checks. */
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include <tensord/tensor.h>

#include "core/error.h"
#include "core/spec.h"

static const struct dtype_facts {
    const char *name;
    size_t size;
    td_dtype_class kind;
} dtypes[TD_DTYPE_END] = {[TD_DTYPE_NONE] = {"unknown", 0, TD_CLASS_NONE},
#define DTYPE_ROW(id, name, size, kind) [TD_##id] = {name, size, TD_CLASS_##kind},
                          TD_DTYPES(DTYPE_ROW)
#undef DTYPE_ROW
};

static const struct dtype_facts *facts_of(td_dtype dtype)
{
    return &dtypes[(unsigned)dtype < TD_DTYPE_END ? dtype : TD_DTYPE_NONE];
}

const char *td_dtype_name(td_dtype dtype)
{
    return facts_of(dtype)->name;
}

size_t td_dtype_size(td_dtype dtype)
{
    return facts_of(dtype)->size;
}

td_dtype_class td_dtype_class_of(td_dtype dtype)
{
    return facts_of(dtype)->kind;
}

td_dtype td_dtype_from_name(const char *name)
{
    for (td_dtype dtype = TD_DTYPE_NONE + 1; dtype < TD_DTYPE_END; dtype++)
        if (strcasecmp(name, dtypes[dtype].name) == 0)
            return dtype;
    return TD_DTYPE_NONE;
}

td_code td_dtype_check(td_dtype dtype, const char *owner, const char *field, td_error *error)
{
    if (td_dtype_size(dtype) == 0)
        return td_invalid(error, "%s.%s is %d; it must be a known type, 1 (float16) to %d (%s)",
                          owner, field, (int)dtype, TD_DTYPE_END - 1,
                          td_dtype_name(TD_DTYPE_END - 1));
    return TD_OK;
}

td_code td_quant_check(td_quant quant, td_dtype dtype, const char *owner, const char *field,
                       td_error *error)
{
    if (quant.scale == 0 && quant.zero_point == 0)
        return TD_OK;
    if (dtype != TD_INT8 && dtype != TD_UINT8)
        return td_invalid(error, "%s.%s is set for %s; only int8 and uint8 can be quantized", owner,
                          field, td_dtype_name(dtype));
    if (!isnormal(quant.scale) || quant.scale < 0)
        return td_invalid(error, "%s.%s.scale is %g; it must be a positive normal number", owner,
                          field, (double)quant.scale);
    const int lowest = dtype == TD_INT8 ? INT8_MIN : 0;
    if (quant.zero_point < lowest || quant.zero_point > lowest + UINT8_MAX)
        return td_invalid(error, "%s.%s.zero_point is %" PRId32 "; for %s it must be %d to %d",
                          owner, field, quant.zero_point, td_dtype_name(dtype), lowest,
                          lowest + UINT8_MAX);
    return TD_OK;
}

td_code td_spec_check(const td_spec *spec, const char *field, td_error *error)
{
    TD_TRY(td_dtype_check(spec->dtype, field, "dtype", error));
    TD_TRY(td_quant_check(spec->quant, spec->dtype, field, "quant", error));

    const td_shape *shape = &spec->shape;
    if (shape->rank < 0 || shape->rank > TD_MAX_RANK)
        return td_invalid(error, "%s.shape has rank %" PRId64 "; it must be 0 to %d", field,
                          shape->rank, TD_MAX_RANK);

    int64_t bytes = (int64_t)td_dtype_size(spec->dtype);
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] < 0)
            return td_invalid(error, "%s.shape[%d] is %" PRId64 "; it must not be negative", field,
                              axis, shape->dims[axis]);
        if (__builtin_mul_overflow(bytes, td_max(shape->dims[axis], 1), &bytes) ||
            bytes > TD_MAX_BYTES)
            return td_invalid(error,
                              "%s.shape is %s; its size overflows: the dimensions other than 0 "
                              "must come to at most 2^60 bytes of %s",
                              field, td_shape_text(shape).text, td_dtype_name(spec->dtype));
    }
    return TD_OK;
}

void td_spec_copy(td_spec *to, const td_spec *from)
{
    memset(to, 0, sizeof *to);
    to->dtype = from->dtype;
    to->quant = from->quant;
    to->shape.rank = from->shape.rank;
    memcpy(to->shape.dims, from->shape.dims, (size_t)from->shape.rank * sizeof(int64_t));
}

int64_t td_shape_elements(const td_shape *shape)
{
    int64_t elements = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        elements *= shape->dims[axis];
    return elements;
}

size_t td_spec_bytes(const td_spec *spec)
{
    return (size_t)td_shape_elements(&spec->shape) * td_dtype_size(spec->dtype);
}

static size_t usable_rank(const td_shape *shape)
{
    return (size_t)td_clamp(shape->rank, 0, TD_MAX_RANK);
}

bool td_shape_equal(const td_shape *a, const td_shape *b)
{
    return a->rank == b->rank && memcmp(a->dims, b->dims, usable_rank(a) * sizeof(int64_t)) == 0;
}

td_shape_string td_shape_text(const td_shape *shape)
{
    td_shape_string string = {"("};
    char *next = string.text + 1;
    for (size_t axis = 0; axis < usable_rank(shape); axis++)
        next += sprintf(next, "%s%" PRId64, axis ? ", " : "", shape->dims[axis]);
    sprintf(next, "%s)", shape->rank == 1 ? "," : "");
    return string;
}
