/* What the planner tells a kernel. This file is compiled as C, as OpenCL C and as GLSL, so it holds
 * only macros and structures of int, laid out as std140 would: inner structures come first, and
 * each has a multiple of four members. */

#ifndef STRUCT
#define STRUCT(name)          \
    typedef struct name name; \
    struct name
#endif

#define GROUP 64         /* threads in a work group: every device has that many */
#define LOCAL_BYTES 8192 /* of a tile */
#define MOST_LOOPS 10

#define MODE_SUM 0
#define MODE_MEAN 1
#define MODE_L1 2
#define MODE_LOGSUM 3
#define MODE_SUMSQ 4
#define MODE_L2 5
#define MODE_RMS 6
#define MODE_VAR 7
#define MODE_STD 8
#define MODE_LP 9
#define MODE_LOGSUMEXP 10
#define MODE_PRODUCT 11
#define MODE_MAX 12
#define MODE_MIN 13
#define MODE_ANY 14
#define MODE_ALL 15
#define MODE_ARGMAX 16
#define MODE_ARGMIN 17

#define KIND_FLOAT 0 /* IEEE 754, of any size */
#define KIND_BRAIN 1
#define KIND_SIGNED 2
#define KIND_UNSIGNED 3
#define KIND_BOOL 4

/* Where the four lanes of a pooling thread find one tap. */
#define LANES_CHANNELS 0  /* four channels of one window */
#define LANES_ADJACENT 1  /* four windows, one element apart */
#define LANES_ALTERNATE 2 /* four windows, two elements apart */
#define LANES_SCATTERED 3

/* What depends on the op and the types, but never on a shape. A specialized program has these as
 * constants, and a general one reads them here. Kernels name them in capitals. */
#define GPU_OPTIONS(X)                      \
    X(mode)                                 \
    X(pooling)                              \
    X(quantized)                            \
    X(skip_nan)                             \
    X(last)                                 \
    X(in_kind)                              \
    X(in_bytes)                             \
    X(out_kind)                             \
    X(out_bytes)                            \
    X(mask_kind)                            \
    X(mask_bytes) /* 0: there is no mask */ \
    X(lanes_lie)                            \
    X(adaptive)                             \
    X(dilated)                              \
    X(count_pad)                            \
    X(volumetric) /* windows have a depth */

#define GPU_OPTION_MEMBER(name) int name;
STRUCT(gpu_options){GPU_OPTIONS(GPU_OPTION_MEMBER)};

/* One loop of a reduction, and what one turn of it adds to each index. */
STRUCT(gpu_loop)
{
    int count, stride, mask_stride, position_stride;
};

/* One axis of a pooling, counted from the first element that the launch may read. Window o starts
 * at start + o * stride + (o * excess + carried) / bins; the fraction is for adaptive pooling. */
STRUCT(gpu_windows)
{
    int size, pitch, outputs, start;
    int stride, taps, dilation, padded_end;
    int excess, carried, bins;
    int block; /* taps in one part of a window */
    int blocks, unused1, unused2, unused3;
};

STRUCT(gpu_arguments)
{
    gpu_options options;
    gpu_loop kept[MOST_LOOPS], reduced[MOST_LOOPS]; /* innermost first */
    gpu_windows depth, height, width;

    /* Offsets in elements from the start of what is bound. */
    int in_first, in_last, mask_first, mask_last, out_first, indices_first;
    int position_first;

    /* An output that takes several parts is left as states, [word][part][output], for a later pass.
     * The pitches are 0 when the launch gives results. */
    int parts, first_part, out_part_pitch, out_word_pitch, in_word_pitch;

    int items; /* threads' worth of outputs; a launch of none only makes the driver compile */

    /* Reduction. A team of threads shares an item. It takes the innermost reduced loop in pieces of
     * `steps` loads by each of `abreast` threads, and every thread takes `rounds` pieces. */
    int kept_loops, reduced_loops;
    int along; /* lanes lie along the innermost reduced loop, not across four outputs */
    int team_log, abreast_log, steps, rounds;
    int pieces_per_line, pieces, groups_per_part, elements;

    /* Pooling. A cell is four lanes' worth of a row. */
    int planes, plane_pitch, channels, channel_cells, column_cells;
    int rows; /* for each thread, or each tile */
    int tile_channels, tile_columns, tile_span;

    /* The bits of floats. `power` is the sum of its two parts. */
    int scale, power, power_rest;
    int in_zero_point, out_zero_point;
    int zero; /* which a compiler cannot know */
    int unused;
};
