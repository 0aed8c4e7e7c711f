/* Op descriptors. docs/ops.md defines what each computes.
 *
 * Descriptors are plain data without pointers, so they can be copied, hashed and sent to another
 * process. Zero is the default of every option, which suits designated initialisers:
 *
 *     td_op op = {TD_OP_POOL, .pool = {TD_POOL_MAX, .kernel = {2, {3, 3}}}};
 *
 * The order of every enumeration here is part of the wire format. */
#ifndef TENSORD_OP_H
#define TENSORD_OP_H

#include <tensord/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TD_MAX_SPATIAL 3
#define TD_MAX_OPERANDS 8 /* inputs of one step, and likewise outputs */

typedef enum td_op_kind {
    TD_OP_NONE,
    TD_OP_POOL,     /* input -> values, and indices on request */
    TD_OP_REDUCE,   /* input, optional mask of any type -> values */
    TD_OP_CONTRACT, /* input -> values */
    TD_OP_END
} td_op_kind;

typedef enum td_pool_mode {
    TD_POOL_NONE,
    TD_POOL_MAX,
    TD_POOL_AVG,
    TD_POOL_L2,
    TD_POOL_LP,
    TD_POOL_END
} td_pool_mode;

typedef enum td_layout { TD_NCHW, TD_NHWC, TD_LAYOUT_END } td_layout;

typedef enum td_padding { TD_PAD_EXPLICIT, TD_PAD_SAME, TD_PAD_SAME_LOWER, TD_PAD_END } td_padding;

typedef enum td_rounding {
    TD_ROUND_FLOOR,
    TD_ROUND_CEIL,
    TD_ROUND_CEIL_KEEP,
    TD_ROUND_END
} td_rounding;

/* Values for the spatial axes, outermost first. */
typedef struct td_spatial {
    int64_t count;
    int64_t at[TD_MAX_SPATIAL];
} td_spatial;

typedef struct td_pool {
    td_pool_mode mode;
    td_layout layout;

    /* Exactly one of these three says what the windows are. */
    td_spatial kernel;
    td_spatial adaptive; /* the output size */
    bool global;
    int32_t global_axes; /* 0: rank - 2 */

    /* With a kernel only. Each holds no value (the default), one for all axes, or one per axis. */
    td_spatial stride, dilation, pad_begin, pad_end;
    td_padding padding;
    td_rounding rounding;

    bool count_pad;
    bool skip_nan;
    bool indices;       /* max only: a second output of int64 offsets into the input */
    double p;           /* lp only; 0 means 2 */
    td_quant out_quant; /* none: the input's */
} td_pool;

#define TD_REDUCE_MODES(X)    \
    X(SUM, "sum")             \
    X(PRODUCT, "product")     \
    X(ALL, "all")             \
    X(ANY, "any")             \
    X(MAX, "max")             \
    X(MIN, "min")             \
    X(MEAN, "mean")           \
    X(ARGMAX, "argmax")       \
    X(ARGMIN, "argmin")       \
    X(L1, "l1")               \
    X(L2, "l2")               \
    X(SUMSQ, "sumsq")         \
    X(LOGSUM, "logsum")       \
    X(LOGSUMEXP, "logsumexp") \
    X(VAR, "var")             \
    X(STD, "std")

typedef enum td_reduce_mode {
    TD_REDUCE_NONE,
#define TD_REDUCE_ENUMERATOR(id, name) TD_REDUCE_##id,
    TD_REDUCE_MODES(TD_REDUCE_ENUMERATOR)
#undef TD_REDUCE_ENUMERATOR
        TD_REDUCE_END
} td_reduce_mode;

typedef struct td_axes {
    int64_t count;
    int64_t at[TD_MAX_RANK];
} td_axes;

typedef struct td_reduce {
    td_reduce_mode mode;
    td_dtype out_dtype; /* none: the mode's own */
    td_axes axes;       /* none: all */
    bool keep_dims;
    bool skip_nan;
    bool last; /* arg modes: the last extreme wins */
} td_reduce;

typedef struct td_contract {
    td_reduce_mode mode; /* sum, product, all, any or max */
    td_dtype out_dtype;
    td_axes axes; /* one to four, each 0 to 3 */
    bool skip_nan;
} td_contract;

typedef struct td_op {
    td_op_kind kind;
    union {
        td_pool pool;
        td_reduce reduce;
        td_contract contract;
        uint64_t reserved[32]; /* new kinds do not change the size */
    };
} td_op;

/* An op that has been validated against its inputs, with its outputs inferred and its options
 * spelt out. This is all that a backend ever sees:
 *
 * - pool has either `adaptive`, or `kernel`, `stride`, `dilation` and both pads, with one value
 *   per axis. Global pooling has become adaptive, same padding explicit, and `rounding` shows
 *   only in the output's shape. `p` is set, and the layout is nhwc only if there are channels.
 * - reduce lists its axes in increasing order, from 0; an empty list means none. The type of the
 *   result is that of outputs[0], whose shape is any arrangement of the kept axes in order.
 * - contract has become a reduce.
 *
 * Unused bytes are zero, so jobs can be compared and hashed as memory. */
typedef struct td_job {
    td_op op;
    int32_t input_count, output_count;
    td_spec inputs[TD_MAX_OPERANDS];
    td_spec outputs[TD_MAX_OPERANDS];
} td_job;

/* Validates an op and its inputs, and infers the outputs. Allocates nothing. */
TD_API td_code td_op_resolve(const td_op *op, const td_spec *inputs, int input_count, td_job *job,
                             td_error *error);

/* Static strings; "unknown" for a value out of range. */
TD_API const char *td_op_kind_name(td_op_kind kind);
TD_API const char *td_pool_mode_name(td_pool_mode mode);
TD_API const char *td_reduce_mode_name(td_reduce_mode mode);

/* The reverse, in either letter case; TD_POOL_NONE or TD_REDUCE_NONE for an unknown name. */
TD_API td_pool_mode td_pool_mode_from_name(const char *name);
TD_API td_reduce_mode td_reduce_mode_from_name(const char *name);

#ifdef __cplusplus
}
#endif

#endif
