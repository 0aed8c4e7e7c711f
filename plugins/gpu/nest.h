/* A job's geometry as a nest of axes, and its division into boxes that one launch can take. */
#pragma once

#include "core/geometry.h"
#include "plugins/gpu/recipe.h"

/* A reduction's axis has windows too: of one element each if it is kept, else one of all. */
typedef struct gpu_axis {
    td_pool_axis windows;
    int64_t pitch, mask_pitch, position_pitch;
    bool reduced;
} gpu_axis;

/* The axes of a pooling that is no reduction. */
enum { AXIS_PLANES, AXIS_DEPTH, AXIS_HEIGHT, AXIS_WIDTH, AXIS_CHANNELS };

typedef struct gpu_nest {
    bool is_reduction;
    int count;
    gpu_axis axes[MOST_LOOPS]; /* outermost first */
} gpu_nest;

/* Declines what a kernel's 32-bit indices cannot express. The job has at least one output. */
td_code gpu_nest_of(const td_job *job, const gpu_recipe *recipe, gpu_nest *nest, td_error *error);

/* The size of boxes. An axis is cut only if each one outside it has one output to a box, so the
 * outputs of a box are contiguous. Its taps are cut only if it has one output to a box itself. */
typedef struct gpu_cut {
    int64_t outputs[MOST_LOOPS], taps[MOST_LOOPS];
} gpu_cut;

/* The largest boxes whose input spans at most `most_elements`. */
gpu_cut gpu_cut_input(const gpu_nest *nest, int64_t most_elements);

/* Halves the outputs of a box. False if it has only one. */
bool gpu_cut_outputs(const gpu_nest *nest, gpu_cut *cut);

/* Boxes are counted in two ways: blocks of outputs, and the shares of their windows. */
int64_t gpu_cut_blocks(const gpu_nest *nest, const gpu_cut *cut);
int64_t gpu_cut_shares(const gpu_nest *nest, const gpu_cut *cut);

typedef struct gpu_extent {
    int64_t first_output, outputs;
    int64_t first, size; /* of the input */
} gpu_extent;

typedef struct gpu_box {
    gpu_extent extents[MOST_LOOPS];
    int64_t first_output, outputs;
    int64_t first, span, first_mask, mask_span, first_position;
} gpu_box;

gpu_box gpu_box_at(const gpu_nest *nest, const gpu_cut *cut, int64_t block, int64_t share);
