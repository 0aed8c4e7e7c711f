/* What the code in glue/kernels/ offers. It is compiled once per instruction set. */
#pragma once

#include <tensord/op.h>

#include "plugins/cpu/element.h"

enum {
    BLOCK = 64,     /* bytes of results that a binary kernel makes at a time */
    MOST_LANES = 16 /* in a vector of 32-bit elements, on any instruction set */
};

/* Halves are computed in float32. */
ALWAYS_INLINE element lane_for(element type)
{
    return is_half(type) ? F32 : type;
}

typedef struct binary_source {
    const char *data;
    ptrdiff_t row_step; /* in bytes */
    bool repeats;       /* one element serves a whole row */
} binary_source;

/* The rows of the target are adjacent, and each is at least a BLOCK. */
typedef struct binary_rows {
    char *target;
    binary_source sources[2];
    int64_t rows, width;

    /* Elements before the target in its tensor, to align stores by. The address would do, but which
     * NaN comes of two depends on the path taken, and must not depend on where a buffer is. */
    int64_t offset;
} binary_rows;

typedef void binary_fn(const binary_rows *job);

/* `count` matrices of items of any size. A step leads to the next row, in bytes. */
typedef struct matrices {
    char *target;
    const char *source;
    int64_t size;
    int64_t rows, columns; /* of the source */
    ptrdiff_t target_step, source_step;
    int64_t count;
    ptrdiff_t target_next, source_next;
} matrices;

/* `count` lines of `length` F32 or F64 elements. Each line is a run, of at least MOST_LANES; or
 * else the lines lie `across` memory as the columns of a matrix, and MOST_LANES divides count. */
typedef struct line_set {
    element type;
    bool across;
    int64_t count, length;
    const char *upcoming[2]; /* memory of up to the same size, to prefetch while computing */
    int64_t offset;          /* as in binary_rows */
    int64_t pitch;           /* elements from one row of that matrix to the next */
} line_set;

typedef struct glue_kernels {
    /* For any mode but GT and GE. BOOL has no SUB or DIV. */
    binary_fn *(*find_binary)(td_binary_mode mode, element type);

    /* Copies each of `count` items `times` times. Reads and writes up to a vector too far. */
    void (*repeat)(char *target, const char *source, int64_t size, int64_t count, int64_t times);

    /* Keeps the low bytes of integers. */
    void (*wrap)(int size, void *target, int source_size, const void *source, int64_t count);

    /* Rounds F32 or F64 elements to whole numbers, with ties to even. */
    void (*round_even)(element type, void *target, const void *source, int64_t count);

    /* From F32 or F64 to an integer type. Saturates, and NaN gives 0. */
    void (*truncate)(element to, void *target, element from, const void *source, int64_t count);

    /* td_to_odd_float. */
    void (*to_odd_float)(float *target, const double *source, int64_t count);

    /* The codes are I8 or U8. */
    void (*quantize)(element type, td_quant quant, void *codes, const float *values, int64_t count);
    void (*dequantize)(element type, td_quant quant, float *values, const void *codes,
                       int64_t count);

    /* For any float type. The target may be the source. */
    void (*sigmoid)(element type, char *target, const char *source, int64_t count);

    /* Writes only the matrices, and reads nothing before the first or after the last. */
    void (*transpose)(const matrices *job);

    /* Gives exp(x - peak), and each line's peak and total. A peak is the largest element, but
     * never -inf. The target may be the source. */
    void (*exponentiate_lines)(const line_set *lines, void *target, const void *source, void *peaks,
                               void *totals);
    void (*divide_lines)(const line_set *lines, void *values, const void *divisors);

    /* Keys are signed integers of the `size` of their values, 4 or 8, and the best value has the
     * lowest. They live in scratch: the functions that follow run past their end. */
    void (*make_keys)(element type, bool smallest, void *keys, const void *values, int64_t count);
    int64_t (*count_at_most)(int size, const void *keys, int64_t count, int64_t limit);

    /* Copies the keys that are at most `limit`, lists their positions, and returns how many. */
    int64_t (*keep_at_most)(int size, void *kept, int64_t *positions, const void *keys,
                            int64_t count, int64_t limit);

    /* Lists first + i for each flag that is 0, and returns how many. A BLOCK of 1s follows them. */
    int64_t (*find_zeros)(int64_t *positions, const uint8_t *flags, int64_t first, int64_t count);

    /* The lowest key in each column of a matrix. MOST_LANES divides `columns`. */
    void (*lowest_in_columns)(int size, void *lowest, const void *keys, int64_t rows,
                              int64_t columns);

    /* For each column, the rows of its k lowest keys in order, as a matrix of integers of the same
     * size. k <= MOST_LANES, which divides `columns`. */
    void (*best_in_columns)(int size, void *best, const void *keys, int64_t rows, int64_t columns,
                            int64_t k);

    /* How many keys are below each, as integers of the same size. Quadratic. */
    void (*rank)(int size, void *ranks, const void *keys, int64_t count);
} glue_kernels;

/* The transpose of small matrices, of items under 16 bytes. It is compiled only once. */
void transpose_small(const matrices *job);

extern const glue_kernels glue_kernels_portable, glue_kernels_avx2, glue_kernels_avx512,
    glue_kernels_neon;
