/* One step of a graph file. */
#pragma once

#include "graphfile/fields.h"

/* The JSON owns what this points to. */
typedef struct td_step_text {
    td_op op;
    const char *backend;
    json_t *inputs, *outputs; /* lists of names, or NULL */
} td_step_text;

/* Checks the form of each field. Whether the op is valid depends on its inputs, and is for core. */
td_code td_read_step(json_t *object, td_step_text *step, td_error *error);

/* What a file calls the op. */
const char *td_step_op_name(const td_op *op);

/* Only a pipeline can have one, and td_read_step does not read it. */
bool td_is_model_step(const json_t *object);

td_field_reader td_read_steps; /* json_t *, a list that is not empty */
