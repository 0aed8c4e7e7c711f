/* What the code in kernels/ offers. It is compiled once per instruction set, and is the only code
 * that is. Kernels are loops without decisions; the planners around them choose and arrange them.
 */
#pragma once

#include "core/geometry.h"
#include "plugins/cpu/element.h"

enum { MAX_VECTOR = 64 }; /* bytes */

/* How two lanes become one. */
typedef enum combiner {
    SUM,
    PRODUCT,
    /* On float lanes these two may drop a NaN, but then they raise FE_INVALID. */
    MAXIMUM,
    MINIMUM,
    UNBOUNDED_SUM /* of I128 lanes that hold reals, as in simd/unbounded.h */
} combiner;

/* What is done to each element as it is loaded. */
typedef enum mapping {
    AS_IS,
    ABSOLUTE, /* into unsigned lanes: a float's bits without its sign */
    SQUARE,
    UNSIGNED, /* a float with its sign bit set becomes NaN */
    /* A float's bits become a signed integer of the same order. Every NaN goes to the winning end,
     * so that the losing infinity is the integer's limit. */
    ORDERED,

    /* These come last, and skip NaN: it becomes the combiner's identity. */
    NUMBERS,
    NUMBER_SQUARES,
    NUMBER_COUNT /* 1 for any other value */
} mapping;

/* Steps are in bytes. */
typedef struct loop {
    int64_t count;
    ptrdiff_t source, target;
} loop;

/* What a fold's kernel does, apart from where. Every kernel makes rows of `width` lanes, each the
 * fold of `taps` elements of the source, and writes nothing else. */
typedef struct fold_job {
    int64_t taps;                 /* with none, the lanes get the identity */
    ptrdiff_t tap_step;           /* 0 if they are not evenly spaced */
    const ptrdiff_t *tap_offsets; /* of each, for `rows`, `pixels` and `picks` of several taps */
    int64_t width;
    loop inner, outer; /* over rows */
    bool accumulate;   /* fold the target's old value in as well; `rows` and `pixels` only */
    ptrdiff_t ahead;   /* how far to prefetch, or 0 */
    int bias;          /* subtracted from 8-bit elements that are widened */

    /* Makes results of the lanes: undoes ORDERED, or scales a sum of floats and takes the root of a
     * mean square. For `strips`, and for `rows` and `pixels` with taps that are not evenly spaced.
     */
    bool finishes;
    double factor;

    union {
        const struct strip *strip;
        struct {
            const uint8_t *bytes; /* which bytes of the folded vectors make up the result */
            int count;            /* the rows in it */
        } picked;
        struct {
            const td_window *windows;
            int64_t count;
            ptrdiff_t step; /* from one window's target to the next */
        } stacked;
    };
} fold_job;

enum { MOST_PICKS = 7, NO_BYTE = 0xff };

/* Windows side by side along a row, whose results fit in a vector. */
typedef struct strip {
    int vectors;    /* of lanes that the windows lie in: 1 or 2 */
    int picks;      /* the taps along the row: 2, 3, 5 or 7, so there may be some to spare */
    ptrdiff_t room; /* bytes that may be written, where that is less than a vector */
    uint8_t divisors[MAX_VECTOR]; /* in float lanes, which divide by these and the job's factor */

    /* For each tap, the bytes that it takes from the vectors. Where a window has no such tap, a sum
     * takes NO_BYTE and an extreme repeats another. */
    uint8_t bytes[][MAX_VECTOR];
} strip;

typedef void fold_kernel(const fold_job *job, const char *source, char *target);

/* How many bytes ahead to prefetch: in each of several rows, and in a single one. */
enum { ROWS_AHEAD = 512, RUN_AHEAD = 8192 };

/* A sum of floats in one run stays accurate up to this many vectors. */
enum { LONGEST_RUN = 4096 };

typedef struct fold {
    element source;
    mapping map;
    element lane;
    combiner op;
    bool tuned; /* common enough to have loops of its own for the commonest windows */

    /* For rows of a vector or more. They read only what they fold. */
    fold_kernel *rows;

    /* Each row is made once per window, at a cost that does not depend on the windows' lengths.
     * Neither end of the windows may move backwards, and none may start after the first ends. */
    fold_kernel *stacks;

    /* For shorter rows: pixels, in effect. They read up to two vectors past what they fold. */
    fold_kernel *pixels;

    /* Pixels that are close together in the source and adjacent in the target. Folds one or two
     * vectors at every position, and picks several pixels out of them. */
    fold_kernel *picks;

    /* Pixels of one lane that are adjacent in the target, with adjacent taps. */
    fold_kernel *runs;

    /* Whole windows of pixels. Folds the job's taps, which go across rows, and then picks the taps
     * along the row out of the result. It does nothing unless the fold is tuned. */
    fold_kernel *strips;
} fold;

/* Element-wise steps in F32, F64 or FEXT, with a second operand b. */
typedef enum row_op {
    ROW_ADD,
    ROW_SUBTRACT,
    ROW_MULTIPLY,
    ROW_DIVIDE,
    ROW_AT_LEAST,
    ROW_FINITE_OR, /* b where a is inf or NaN */
    ROW_SQRT,
    ROW_LOG,
    ROW_EXP,
} row_op;

/* The last step of an average: lane * factor, then optionally the square root. An integer result is
 * rounded to the nearest, moved by `zero_point` and saturated. */
typedef struct scaling {
    element real; /* of the factors and the arithmetic: F32 or F64 */
    const void *factors;
    int64_t period; /* after which they repeat */
    bool root;
    int zero_point;
} scaling;

/* Keys that make a maximum carry its position. A key is an I64 for F32, I32 and U32 values, and
 * otherwise an I128. Its high half orders the values, and its low half breaks ties. */
typedef struct keying {
    element values;
    bool smallest; /* the least value wins */
    bool last;     /* of equal values, the highest position wins */
} keying;

/* Rows of a tensor of `count` elements, whose positions are their offsets in it. Its type is as
 * wide as half a key, or the key is an I64. */
typedef struct keyed_rows {
    element type;
    bool skip_nan;
    const char *tensor;
    int64_t count;
    int64_t first, width, rows, row_step;
} keyed_rows;

/* Looking for the first extreme along the middle axis of a block. NaN wins unless it is skipped. */
typedef struct search {
    element type;
    bool smallest, skip_nan;
    bool last; /* for runs; rows are walked backwards instead */
    int64_t lines, taps, width;
    ptrdiff_t line_step, tap_step; /* bytes */
} search;

/* Adjacent rows, and the centre that is taken off each of their elements. */
typedef struct centring {
    element source;
    bool
        exactly; /* a 64-bit integer has a centre of its own type, and only the result is rounded */
    int64_t rows, width;
    const void *centres;
    const int64_t *first; /* for each row, the index of its first element's centre */
    bool varies;          /* the others' follow it; otherwise the row has that one */
} centring;

/* Functions on rows touch exactly `count` elements. */
typedef struct kernels {
    int vector_bytes;
    int pick_cost[6]; /* in loads, roughly: for lanes of 1, 2 or more bytes, from 1 or 2 vectors */

    const struct glue_kernels *glue; /* of the same instruction set */

    /* NULL if that combination is not built. */
    const fold *(*find_fold)(element source, mapping map, element lane, combiner op);

    /* Saturates, rounding ties away from zero into integers; anything but 0 is true. Takes any
     * pair of tensor types, except that a half converts only to and from F32. */
    void (*convert)(element to, void *target, element from, const void *source, int64_t count);

    /* In F32: from I16, I32 or F32 lanes into an 8- or 16-bit integer, and from F32 into F32 or a
     * half. In F64: from F64 into itself, and from the narrowest of I32 and I64 that is wider, into
     * an integer that can hold the result. It may change the source. */
    void (*scale)(element to, void *target, element from, void *source, const scaling *how,
                  int64_t count);

    /* `b` is a row, or NULL for `scalar`. The target may be `a`. */
    void (*apply)(row_op op, element type, void *target, const void *a, const void *b,
                  double scalar, int64_t count);

    /* |x| to the p, or to its inverse. From F32 or F64 into itself, and then the target may be the
     * source; or between F64 and the I128 lanes of UNBOUNDED_SUM, which are scratch. */
    void (*power)(element to, void *target, element from, const void *source, double p,
                  bool inverse, int64_t count);

    /* Converts and subtracts: into F32 from itself, and into F64 from itself or from an integer of
     * 32 or 64 bits. Rows fill a vector of the result. */
    void (*deviate)(const centring *how, void *target, const void *source);

    /* Undoes ORDERED. */
    void (*unorder)(element type, combiner op, void *target, const void *source, int64_t count);

    /* Copies `kept`, or ones if that is NULL, but writes 0 where the value is NaN. */
    void (*drop_nan)(element type, uint8_t *present, const uint8_t *kept, const void *values,
                     int64_t count);

    /* Copies, but writes `neutral` for NaN. The target may be the source. */
    void (*blank_nan)(element type, void *target, const void *source, const pattern *neutral,
                      int64_t count);

    /* Copies, but writes `neutral` where `present` is 0. The target may be the source. */
    void (*blank)(int size, void *target, const void *source, const uint8_t *present,
                  const pattern *neutral, int64_t count);

    /* For taps that are rows. Gives each winner's tap, and its rank: a signed integer that is
     * greater for a better value, and lowest for a skipped one. Both are dense scratch, in lanes of
     * the type's size. Reads like a sweep. */
    void (*search_rows)(const search *how, const char *source, char *ranks, char *taps);

    /* For adjacent taps, whose extremes are known; -1 if all are skipped. Reads like a sweep. */
    void (*search_runs)(const search *how, const char *source, const char *extremes, int64_t *taps);

    /* Keys for values at positions first + offsets[i]. */
    void (*make_keys)(const keying *how, void *keys, const void *values, const int64_t *offsets,
                      int64_t first, int64_t count);

    /* The same for the first greatest value, into dense scratch. A skipped NaN gets the lowest key.
     */
    void (*key_rows)(const keyed_rows *job, void *keys);

    /* The positions in keys; -1 for the lowest integer, which no value makes. */
    void (*read_keys)(const keying *how, int64_t *positions, const void *keys, int64_t count);
} kernels;

extern const kernels kernels_portable, kernels_avx2, kernels_avx512, kernels_neon;

static inline int pick_cost(const kernels *k, element lane, int vectors)
{
    return k->pick_cost[2 * (size_of(lane) < 4 ? size_of(lane) - 1 : 2) + vectors - 1];
}
