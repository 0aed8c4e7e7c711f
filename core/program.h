/* A graph with its names resolved, its ops validated and its shapes inferred. Each way into the
 * daemon lowers to a td_graph, and the scheduler runs only programs.
 *
 * A model whose outputs have dynamic shapes ends what can be inferred. Once it has run, give those
 * their specs with td_program_reveal, and go on with td_program_resume. */
#pragma once

#include <tensord/graph.h>

#define TD_FOR_GOOD SIZE_MAX

typedef struct td_value {
    const char *name;    /* "" if it has none */
    const td_spec *spec; /* in the graph or in the step that writes it; NULL until known */
    size_t writer;       /* the step, unless it is an input */
    size_t needed_until; /* the last step that reads it; TD_FOR_GOOD for a result */
} td_value;

typedef struct td_program_step {
    td_job job;
    size_t input_count, output_count;
    size_t *inputs;                      /* indices of values */
    size_t first_output;                 /* the others follow it */
    td_spec *input_specs, *output_specs; /* the job's, except for a model */
} td_program_step;

typedef struct td_program {
    td_value *values; /* the graph's inputs, then each step's outputs */
    size_t value_count;
    td_program_step *steps; /* its allocation holds the other arrays too */
    size_t step_count;
    size_t resolved_count; /* of steps that have their jobs and specs */
    size_t *results;       /* indices of values */
    size_t result_count;
    size_t bytes; /* of the allocation */
} td_program;

/* Looks at no tensor data. The program borrows from the graph, and is cleared on failure. Time
 * grows with the square of the number of names, so the caller bounds the graph first. */
td_code td_program_compile(td_program *program, const td_graph *graph, td_error *error);

/* Sets the spec of a dynamic output of the last resolved step, if it fits the declared one. */
td_code td_program_reveal(td_program *program, size_t output, const td_spec *spec, td_error *error);

/* Resolves steps as far as the next model with dynamic outputs. The program stays on failure. */
td_code td_program_resume(td_program *program, const td_graph *graph, td_error *error);

/* The most values that a graph's steps can read, and write. */
size_t td_most_operands(const td_graph *graph);

void td_program_clear(td_program *program);

/* NULL for a step of any other kind. */
static inline const td_whole_model *td_model_of(const td_step *step)
{
    return step->op.kind == TD_OP_MODEL ? step->model : NULL;
}

void td_model_job(const td_whole_model *model, td_job *job);

bool td_is_listed(const td_names *names, const char *name);

/* td_spec_check, for a graph's input of this index. */
td_code td_input_check(const td_spec *spec, size_t index, td_error *error);

td_code td_resident_name_check(const char *name, td_error *error);

/* These return `code`. If it is a failure, the message gains: LIST[INDEX]; the input and, of
 * several steps, the first that reads it; or, of several steps, the one that writes the value. */
td_code td_blame(td_code code, const char *list, size_t index, td_error *error);
td_code td_blame_input(td_code code, const td_graph *graph, size_t input, td_error *error);
td_code td_blame_value(td_code code, const td_graph *graph, const td_program *program, size_t value,
                       td_error *error);

/* As td_blame_input, for a message that already names the input. */
td_code td_blame_reader(td_code code, const td_graph *graph, size_t input, td_error *error);
