#include "daemon/inference/contents.h"

#include <inttypes.h>

#include "core/error.h"
#include "core/spec.h"
#include "proto/inference/messages.h"

typedef struct filling {
    const td_tensor *tensor;
    size_t size;        /* of an element */
    size_t count, most; /* elements */
} filling;

static td_code wrong_count(const filling *f, const char *found, td_error *error)
{
    return td_invalid(error, "contents has %s elements; the shape %s must have %zu", found,
                      td_shape_text(&f->tensor->spec.shape).text, f->most);
}

static td_code fill_floats(filling *f, td_span run, td_error *error)
{
    if (run.length % f->size != 0)
        return td_invalid(error, "contents ends within an element");
    if (run.length / f->size > f->most - f->count)
        return wrong_count(f, "too many", error);
    td_span_copy((char *)f->tensor->data + f->count * f->size, run);
    f->count += run.length / f->size;
    return TD_OK;
}

/* What the element stands for. Protobuf lets an int32 come without its sign extended. */
static inline uint64_t value_of(uint64_t varint, size_t size, bool is_signed)
{
    return is_signed && size < 8 ? (uint64_t)(int32_t)varint : varint;
}

/* Not 0 if the value is out of range. */
static inline uint64_t excess_of(uint64_t value, size_t size, bool is_signed)
{
    const uint64_t mask = UINT64_MAX >> (64 - 8 * size);
    return (value + (is_signed ? mask / 2 + 1 : 0)) & ~mask;
}

/* False if any is out of range. Inlined for each size. */
static inline __attribute__((always_inline)) bool
narrow(char *restrict target, const uint64_t *varints, size_t count, size_t size, bool is_signed)
{
    uint64_t excess = 0;
    for (size_t i = 0; i < count; i++) {
        excess |= excess_of(value_of(varints[i], size, is_signed), size, is_signed);
        memcpy(target + i * size, &varints[i], size);
    }
    return excess == 0;
}

static td_code store_integers(filling *f, const uint64_t *varints, size_t count, td_error *error)
{
    const td_dtype dtype = f->tensor->spec.dtype;
    const bool is_signed = td_dtype_class_of(dtype) == TD_CLASS_SIGNED;
    char *target = (char *)f->tensor->data + f->count * f->size;
    if (dtype == TD_BOOL) {
        for (size_t i = 0; i < count; i++)
            target[i] = (char)(varints[i] != 0);
        return TD_OK;
    }
    if (f->size == 1   ? narrow(target, varints, count, 1, is_signed)
        : f->size == 2 ? narrow(target, varints, count, 2, is_signed)
        : f->size == 4 ? narrow(target, varints, count, 4, is_signed)
                       : narrow(target, varints, count, 8, is_signed))
        return TD_OK;
    size_t at = 0;
    while (!excess_of(value_of(varints[at], f->size, is_signed), f->size, is_signed))
        at++;
    return td_invalid(error, "contents[%zu] is %" PRId64 ", which %s cannot hold", f->count + at,
                      (int64_t)value_of(varints[at], f->size, is_signed),
                      td_datatype_of(dtype)->name);
}

static td_code fill_integers(filling *f, td_span run, td_error *error)
{
    while (run.length > 0) {
        uint64_t varints[TD_VARINT_BATCH];
        const size_t count = td_span_take_varints(&run, varints);
        if (count == 0)
            return td_invalid(error, "contents ends within an element");
        if (count > f->most - f->count)
            return wrong_count(f, "too many", error);
        TD_TRY(store_integers(f, varints, count, error));
        f->count += count;
    }
    return TD_OK;
}

static td_code check_key(uint64_t key, td_dtype dtype, td_error *error)
{
    const td_datatype *datatype = td_datatype_of(dtype);
    const td_wire_type single = dtype == TD_FLOAT32   ? TD_WIRE_FIXED32
                                : dtype == TD_FLOAT64 ? TD_WIRE_FIXED64
                                                      : TD_WIRE_VARINT;
    if (datatype->contents_field == 0)
        return td_invalid(error, "contents is set; %s must come in raw_input_contents",
                          datatype->name);
    if (key >> 3 != datatype->contents_field ||
        ((key & 7) != TD_WIRE_DELIMITED && (key & 7) != single))
        return td_invalid(
            error, "contents has field number %" PRIu64 "; %s must come in %s", key >> 3,
            datatype->name,
            protobuf_c_message_descriptor_get_field(&inference__infer_tensor_contents__descriptor,
                                                    datatype->contents_field)
                ->name);
    return TD_OK;
}

/* A repeated field may come in any number of runs, packed or of one element each. */
td_code td_decode_contents(td_span contents, const td_tensor *tensor, td_error *error)
{
    const td_dtype dtype = tensor->spec.dtype;
    filling f = {tensor, td_dtype_size(dtype), 0, (size_t)td_shape_elements(&tensor->spec.shape)};
    for (td_wire_field field; contents.length > 0;) {
        TD_TRY(td_span_take_field(&contents, &field, error));
        TD_TRY(check_key(field.key, dtype, error));
        TD_TRY((td_is_float(dtype) ? fill_floats : fill_integers)(&f, field.payload, error));
    }
    return f.count == f.most ? TD_OK : wrong_count(&f, "too few", error);
}
