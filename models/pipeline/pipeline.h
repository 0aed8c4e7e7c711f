/* A pipeline with its names resolved. Its values are numbered: the inputs, the constants, and then
 * the outputs of each step. */
#pragma once

#include "graphfile/fields.h"
#include "models/form.h"

typedef struct td_stage {
    td_op op;
    const char *backend;
    td_model *model; /* instead of the op */
    size_t *inputs;  /* a model's are in the order of its ports */
    size_t input_count, first_output;
} td_stage;

typedef struct td_pipeline {
    td_port *inputs;
    td_tensor *constants;
    td_stage *stages;
    size_t *results;
    td_model **uses;
    size_t input_count, constant_count, stage_count, use_count, value_count;
} td_pipeline;

/* A pipeline while it is read. */
typedef struct td_pipeline_reader {
    td_model *model;
    td_pipeline *pipeline;
    const td_model_options *options;
    json_t *numbers;     /* of the values, by name */
    json_t *input_names; /* what the first step reads by default */
    size_t implied;      /* what a later one does */
    td_error *error;
} td_pipeline_reader;

td_code td_name_value(td_pipeline_reader *r, const char *name, size_t number);
td_code td_find_value(td_pipeline_reader *r, const char *name, size_t *number);

/* Fills the stage, and sets `implied`. The caller has set `first_output`. */
td_code td_read_model_stage(td_pipeline_reader *r, json_t *object, td_stage *stage);
