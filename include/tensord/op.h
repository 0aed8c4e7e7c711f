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
#define TD_MAX_OPERANDS 8 /* inputs of one op, and likewise outputs; a model has no such limit */

/* A kind takes one input and gives one output, unless it says otherwise. */
typedef enum td_op_kind {
    TD_OP_NONE,
    TD_OP_POOL,   /* input -> values, and indices on request */
    TD_OP_REDUCE, /* input, optional mask of any type -> values */
    TD_OP_CONTRACT,
    TD_OP_CAST,
    TD_OP_TRANSPOSE,
    TD_OP_RESHAPE,
    TD_OP_SQUEEZE,
    TD_OP_UNSQUEEZE,
    TD_OP_BINARY,  /* two inputs that broadcast together, or one and a scalar -> values */
    TD_OP_SIGMOID, /* has no options */
    TD_OP_SOFTMAX,
    TD_OP_TOP_K, /* input -> values, indices */
    TD_OP_MODEL, /* made only by the daemon, from a model file: see td_whole_model */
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

/* Also dequantizes an input that is quantized, and quantizes if `quant` is set. */
typedef struct td_cast {
    td_dtype dtype;
    td_quant quant;    /* of the output */
    td_quant in_quant; /* none: the input's own */
    bool round;        /* a float becomes the nearest integer, where by default it is truncated */
    bool saturate;     /* an integer out of range is clamped, where by default it wraps */
} td_cast;

typedef struct td_transpose {
    td_axes axes; /* for each axis of the output, the input's; none: all reversed */
} td_transpose;

typedef struct td_reshape {
    td_axes shape;   /* one -1 takes what is left; 0 copies the input's dimension at that axis */
    bool allow_zero; /* 0 means 0 */
} td_reshape;

typedef struct td_squeeze {
    td_axes axes; /* of length 1, to remove; none: all such axes */
} td_squeeze;

typedef struct td_unsqueeze {
    td_axes axes; /* where the output has new axes of length 1 */
} td_unsqueeze;

/* The modes from EQ on are comparisons, and give bool. */
#define TD_BINARY_MODES(X) \
    X(ADD, "add")          \
    X(SUB, "sub")          \
    X(MUL, "mul")          \
    X(DIV, "div")          \
    X(MIN, "min")          \
    X(MAX, "max")          \
    X(EQ, "eq")            \
    X(NE, "ne")            \
    X(LT, "lt")            \
    X(LE, "le")            \
    X(GT, "gt")            \
    X(GE, "ge")

typedef enum td_binary_mode {
    TD_BINARY_NONE,
#define TD_BINARY_ENUMERATOR(id, name) TD_BINARY_##id,
    TD_BINARY_MODES(TD_BINARY_ENUMERATOR)
#undef TD_BINARY_ENUMERATOR
        TD_BINARY_END
} td_binary_mode;

typedef struct td_binary {
    td_binary_mode mode;
    td_dtype dtype;    /* both operands are cast to it; none: their common type */
    bool has_scalar;   /* the op takes one input, and `scalar` is the other operand */
    bool scalar_first; /* scalar - x, not x - scalar */
    double scalar;
} td_binary;

typedef struct td_softmax {
    td_axes axes; /* adjacent ones, taken as one; none: the last */
} td_softmax;

typedef struct td_top_k {
    int64_t k;
    td_axes axes; /* adjacent ones, which become one of length k; none: the last */
    bool smallest;
} td_top_k;

/* Stands for a model in a job. It is the same for every shape, so that one plan serves them all. */
typedef struct td_model_key {
    uint64_t id; /* one id never stands for two different models */
    int32_t input_count, output_count;
} td_model_key;

/* In a model's output, a dimension or a rank that is known only once the model has run. */
#define TD_DYNAMIC (-1)

typedef struct td_op {
    td_op_kind kind;
    union {
        td_pool pool;
        td_reduce reduce;
        td_contract contract;
        td_cast cast;
        td_transpose transpose;
        td_reshape reshape;
        td_squeeze squeeze;
        td_unsqueeze unsqueeze;
        td_binary binary;
        td_softmax softmax;
        td_top_k top_k;
        td_model_key model;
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
 * - cast keeps only `round` and `saturate`; types and scales are those of its input and output.
 * - transpose lists every axis, counted from 0.
 * - squeeze and unsqueeze have become a reshape, which has no options: it changes no byte.
 * - binary has its `dtype`, which holds the scalar exactly.
 * - softmax and top_k list their axes in increasing order, from 0.
 * - model has only its key, and the job no inputs or outputs: their specs come with each run.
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
TD_API const char *td_binary_mode_name(td_binary_mode mode);

/* The reverse, in either letter case; the NONE of that enumeration for an unknown name. */
TD_API td_pool_mode td_pool_mode_from_name(const char *name);
TD_API td_reduce_mode td_reduce_mode_from_name(const char *name);
TD_API td_binary_mode td_binary_mode_from_name(const char *name);

#ifdef __cplusplus
}
#endif

#endif
