/* Builds a graph step by step, and follows the type and shape of each value as it goes.
 *
 * The first failure sticks. Every call after it does nothing, and gives a value of which nothing is
 * known, so a caller checks only where it would otherwise read what is not there. */
#pragma once

#include "core/error.h"
#include "models/model.h"
#include "proto/arena.h"

/* A value of the graph. */
typedef struct td_term {
    td_spec spec;     /* the type may be none, and the rank or a dimension TD_DYNAMIC */
    bool is_exact;    /* the spec is whole, and no run can give another */
    const void *data; /* of a constant, or of an input that steers */

    /* The builder's. */
    struct td_draft *writer;
    const char *name; /* once it is known to be needed */
    bool is_result;
    struct td_term *next_constant;
} td_term;

/* In a trial, stands for an open dimension among the values of a shape. */
#define TD_OPEN_LENGTH INT64_MIN

typedef struct td_builder {
    td_arena *kept;   /* for what the graph will point to */
    td_arena scratch; /* for the rest */

    /* A trial at load time, without a request. Its graph is never run. */
    bool is_trial;
    const char *backend; /* for the steps that are added next */

    td_code code;
    td_error error;

    struct td_draft *last;
    td_term *constants;
    size_t draft_count, name_count;
    td_term nothing[2];
} td_builder;

/* The codes tell a trial's failures apart: TD_UNIMPLEMENTED is for what only ONNX Runtime can do,
 * and TD_FAILED_PRECONDITION for what a request may yet tell. */
#define td_refuse(b, failure, ...) \
    ((b)->code ? (void)0 : td_error_set(&(b)->error, (b)->code = (failure), __VA_ARGS__))

/* Zeroed; NULL once the builder has failed. */
void *td_builder_take(td_builder *b, td_arena *arena, size_t count, size_t size);
#define TD_SCRATCH(b, type, count) ((type *)td_builder_take(b, &(b)->scratch, count, sizeof(type)))
#define TD_KEPT(b, type, count) ((type *)td_builder_take(b, (b)->kept, count, sizeof(type)))

td_term *td_unknown(td_builder *b);

/* `data` outlives the graph. */
td_term *td_constant(td_builder *b, const td_spec *spec, const void *data);

/* A value of which only this much is known. */
td_term *td_term_like(td_builder *b, td_dtype dtype, const td_shape *shape);

/* Adds a step, and gives its outputs as an array. `y` may be NULL. */
td_term *td_apply(td_builder *b, const td_op *op, td_term *x, td_term *y);
size_t td_output_count(const td_op *op);

td_term *td_apply_whole(td_builder *b, const td_whole_model *model, td_term *const *inputs,
                        td_ports outputs, bool outputs_are_exact);

/* The op and the first input of the step that writes a value, if it is of this kind. */
const td_op *td_written_by(const td_term *term, td_op_kind kind, td_term **input);

/* These fail if it is not known, except that a trial goes on with open dimensions. */
bool td_need_rank(td_builder *b, const td_term *term);
bool td_need_shape(td_builder *b, const td_term *term);

/* Makes the graph, of only the steps and constants that the results need. */
void td_builder_finish(td_builder *b, td_term *inputs, size_t input_count, td_term **results,
                       size_t result_count, td_lowering *lowering);
