/* What the code in glue/kernels/ offers. It is compiled once per instruction set. */
#pragma once

#include <tensord/op.h>

#include "plugins/cpu/element.h"

enum {
    BLOCK = 64,     /* elements that a binary kernel takes at a time */
    MOST_LANES = 16 /* in a vector of 32-bit elements, on any instruction set */
};

/* A step is 1 for a row of `count` elements, or 0 for BLOCK copies of one. count >= BLOCK. */
typedef void binary_fn(void *target, const void *a, int64_t a_step, const void *b, int64_t b_step,
                       int64_t count);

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
} line_set;

typedef struct glue_kernels {
    /* For any mode but GT and GE, and any type but BOOL and the halves. */
    binary_fn *(*find_binary)(td_binary_mode mode, element type);

    /* Copies each of `count` items `times` times. Reads and writes up to a vector too far. */
    void (*repeat)(char *target, const char *source, int64_t size, int64_t count, int64_t times);

    /* Keeps the low bytes of integers. */
    void (*wrap)(int size, void *target, int source_size, const void *source, int64_t count);

    /* Rounds F32 or F64 elements to whole numbers: to nearest even, or else toward zero. */
    void (*make_whole)(element type, bool nearest, void *target, const void *source, int64_t count);

    /* td_to_odd_float. */
    void (*to_odd_float)(float *target, const double *source, int64_t count);

    /* The codes are I8 or U8. */
    void (*quantize)(element type, td_quant quant, void *codes, const float *values, int64_t count);
    void (*dequantize)(element type, td_quant quant, float *values, const void *codes,
                       int64_t count);

    /* From exp(-x) to the sigmoid of x, in F32 or F64. */
    void (*finish_sigmoid)(element type, void *target, const void *source, int64_t count);

    /* Touches nothing outside the matrices. */
    void (*transpose)(const matrices *job);

    /* Subtracts from each line its peak: the largest element, but never -inf. In these three, there
     * is one peak, total or factor for each line, and the target may be the source. */
    void (*center_lines)(const line_set *lines, void *target, const void *source, void *peaks);
    void (*total_lines)(const line_set *lines, void *totals, const void *source);
    void (*scale_lines)(const line_set *lines, void *target, const void *source,
                        const void *factors);

    /* Keys are signed integers of the `size` of their values, 4 or 8, and the best value has the
     * lowest. They live in scratch: the functions that follow run past their end. */
    void (*make_keys)(element type, bool smallest, void *keys, const void *values, int64_t count);
    int64_t (*count_at_most)(int size, const void *keys, int64_t count, int64_t limit);

    /* Copies the keys that are at most `limit`, with first + i for each, and returns how many. */
    int64_t (*keep_at_most)(int size, void *kept, int64_t *positions, const void *keys,
                            int64_t first, int64_t count, int64_t limit);

    /* The lowest key in each column of a matrix. MOST_LANES divides `columns`. */
    void (*lowest_in_columns)(int size, void *lowest, const void *keys, int64_t rows,
                              int64_t columns);

    /* For each column, the rows of its k lowest keys in order, as a matrix of integers of the same
     * size. k <= MOST_LANES, which divides `columns`. */
    void (*best_in_columns)(int size, void *best, const void *keys, int64_t rows, int64_t columns,
                            int64_t k);

    /* Where a stable sort would put each key, as integers of the same size. Quadratic. */
    void (*rank)(int size, void *ranks, const void *keys, int64_t count);
} glue_kernels;

extern const glue_kernels glue_kernels_portable, glue_kernels_avx2, glue_kernels_avx512,
    glue_kernels_neon;
