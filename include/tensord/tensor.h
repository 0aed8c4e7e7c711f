/* Dense row-major tensors and their views.
 *
 * A td_tensor is a plain value: a description and a pointer. Only td_tensor_create allocates.
 * Every view shares its source's data, needs no release, and is valid as long as that data is.
 * No function here keeps state, so all are thread-safe. */
#ifndef TENSORD_TENSOR_H
#define TENSORD_TENSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <tensord/status.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TD_MAX_RANK 10

/* Enumerator, name, bytes per element, class. The order is part of the wire format. */
#define TD_DTYPES(X)                  \
    X(FLOAT16, "float16", 2, FLOAT)   \
    X(BFLOAT16, "bfloat16", 2, FLOAT) \
    X(FLOAT32, "float32", 4, FLOAT)   \
    X(FLOAT64, "float64", 8, FLOAT)   \
    X(INT8, "int8", 1, SIGNED)        \
    X(INT16, "int16", 2, SIGNED)      \
    X(INT32, "int32", 4, SIGNED)      \
    X(INT64, "int64", 8, SIGNED)      \
    X(UINT8, "uint8", 1, UNSIGNED)    \
    X(UINT16, "uint16", 2, UNSIGNED)  \
    X(UINT32, "uint32", 4, UNSIGNED)  \
    X(UINT64, "uint64", 8, UNSIGNED)  \
    X(BOOL, "bool", 1, BOOL)

typedef enum td_dtype {
    TD_DTYPE_NONE,
#define TD_DTYPE_ENUMERATOR(id, name, size, kind) TD_##id,
    TD_DTYPES(TD_DTYPE_ENUMERATOR)
#undef TD_DTYPE_ENUMERATOR
        TD_DTYPE_END
} td_dtype;

typedef enum td_dtype_class {
    TD_CLASS_NONE,
    TD_CLASS_FLOAT,
    TD_CLASS_SIGNED,
    TD_CLASS_UNSIGNED,
    TD_CLASS_BOOL /* any byte but 0 is true */
} td_dtype_class;

/* For a value that is no type these give "unknown", 0, TD_CLASS_NONE and TD_DTYPE_NONE. */
TD_API const char *td_dtype_name(td_dtype dtype);
TD_API size_t td_dtype_size(td_dtype dtype);
TD_API td_dtype_class td_dtype_class_of(td_dtype dtype);
TD_API td_dtype td_dtype_from_name(const char *name);

typedef struct td_shape {
    int64_t rank;
    int64_t dims[TD_MAX_RANK];
} td_shape;

/* An int8 or uint8 code q stands for (q - zero_point) * scale. A scale of 0 means not quantized. */
typedef struct td_quant {
    float scale;
    int32_t zero_point;
} td_quant;

/* Everything about a tensor but its data. */
typedef struct td_spec {
    td_dtype dtype;
    td_quant quant;
    td_shape shape;
} td_spec;

typedef struct td_tensor {
    td_spec spec;
    void *data; /* aligned for the element type */
} td_tensor;

typedef struct td_vector {
    td_dtype dtype;
    td_quant quant;
    int64_t length;
    void *data;
} td_vector;

typedef struct td_matrix {
    td_dtype dtype;
    td_quant quant;
    int64_t rows, columns; /* the rows are adjacent in memory */
    void *data;
} td_matrix;

/* Checks the type, the quantization, the rank, and that the size in bytes cannot overflow even
 * with every 0 dimension taken as 1. Messages start with `field`. */
TD_API td_code td_spec_check(const td_spec *spec, const char *field, td_error *error);

/* These two need a spec that passes td_spec_check. */
TD_API int64_t td_shape_elements(const td_shape *shape);
TD_API size_t td_spec_bytes(const td_spec *spec);

TD_API bool td_shape_equal(const td_shape *a, const td_shape *b);

/* Returned by value, so td_shape_text(&shape).text can be an argument of printf. */
typedef struct td_shape_string {
    char text[TD_MAX_RANK * 22 + 4];
} td_shape_string;

/* "(2, 3)", "(5,)" or "()". */
TD_API td_shape_string td_shape_text(const td_shape *shape);

/* Allocates zero-filled data, which td_tensor_destroy frees. */
TD_API td_code td_tensor_create(const td_spec *spec, td_tensor *tensor, td_error *error);

/* Takes a tensor from td_tensor_create, a zeroed one or NULL, never a view. */
TD_API void td_tensor_destroy(td_tensor *tensor);

/* All elements in order. */
TD_API td_code td_tensor_as_vector(const td_tensor *tensor, td_vector *view, td_error *error);

/* The first axis by all the others. The rank must be at least 1. */
TD_API td_code td_tensor_as_matrix(const td_tensor *tensor, td_matrix *view, td_error *error);

TD_API td_code td_vector_as_tensor(const td_vector *vector, td_tensor *view, td_error *error);
TD_API td_code td_matrix_as_tensor(const td_matrix *matrix, td_tensor *view, td_error *error);

/* Item `index` of the first axis, one rank lower. */
TD_API td_code td_tensor_subtensor(const td_tensor *tensor, int64_t index, td_tensor *view,
                                   td_error *error);

typedef enum td_view_kind {
    TD_VIEW_NONE,
    TD_VIEW_SUBTENSOR, /* item `index` of the first axis, one rank lower */
    TD_VIEW_RANGE,     /* items `begin` up to, but without, `end` of the first axis */
    TD_VIEW_VECTOR,
    TD_VIEW_MATRIX,
    TD_VIEW_RESHAPE /* to `shape`, in which one dimension may be -1 for whatever fits */
} td_view_kind;

#define TD_TO_END INT64_MAX

/* A view as plain data, so that a daemon can take it of a tensor that it holds. Negative positions
 * count from the end of the axis, and one that is out of range is an error. */
typedef struct td_view {
    td_view_kind kind;
    int64_t index;
    int64_t begin, end; /* end may be TD_TO_END */
    td_shape shape;
} td_view;

/* Each is taken of the one before. */
typedef struct td_views {
    size_t count;
    const td_view *at;
} td_views;

TD_API td_code td_tensor_view(const td_tensor *tensor, td_views views, td_tensor *view,
                              td_error *error);

/* False if either is NULL. */
TD_API bool td_tensor_same_shape(const td_tensor *a, const td_tensor *b);

/* The value at a flat index, dequantized. The caller keeps the index in range. */
TD_API double td_tensor_value(const td_tensor *tensor, int64_t index);

/* The largest value, dequantized: NaN if any is NaN, and -inf if there is none. */
TD_API td_code td_tensor_max(const td_tensor *tensor, double *max, td_error *error);

/* One element as stored: exact for integers, else the shortest text that reads back the same. */
typedef struct td_element_string {
    char text[32];
} td_element_string;

TD_API td_element_string td_tensor_element_text(const td_tensor *tensor, int64_t index);

/* Prints the type and shape, then the elements in nested brackets. A tensor of more than
 * `limit` elements is cut to the first and last three items of each axis. */
TD_API td_code td_tensor_print(const td_tensor *tensor, int64_t limit, FILE *stream,
                               td_error *error);

#ifdef __cplusplus
}
#endif

#endif
