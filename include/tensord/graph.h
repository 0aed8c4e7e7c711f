/* A request: steps that read named tensors and write new ones.
 *
 * Every pointer is borrowed. Names may be NULL or empty where nothing refers to them, so a single
 * op needs none:
 *
 *     td_input input = {.tensor = tensor};
 *     td_step step = {.op = op};
 *     td_graph graph = {.inputs = &input, .input_count = 1, .steps = &step, .step_count = 1}; */
#ifndef TENSORD_GRAPH_H
#define TENSORD_GRAPH_H

#include <tensord/op.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TD_MAX_NAME 128 /* bytes */
#define TD_MAX_VIEWS 16 /* of one resident input */

typedef struct td_names {
    size_t count;
    const char *const *at;
} td_names;

typedef struct td_input {
    const char *name;
    td_tensor tensor;
    const char *resident; /* instead of `tensor`: the name of one that the daemon holds */
    td_views views;       /* steps see the input through these */
} td_input;

/* An ONNX model that a backend runs whole. Its inputs are those of its graph that have no
 * initializer, and its outputs all of its graph's, both in the graph's order. */
typedef struct td_whole_model {
    td_model_key key;
    const void *bytes; /* self-contained: no external data */
    size_t size;
    int fd; /* a sealed file that starts with the bytes, or -1 */
} td_whole_model;

typedef struct td_step {
    td_op op;
    td_names inputs;     /* none: the previous step's first output, or all the graph's inputs */
    td_names outputs;    /* names for its first outputs */
    const char *backend; /* NULL, "" or "auto": the daemon chooses */

    /* For TD_OP_MODEL, whose op has only its kind. No client can send such a step. There is a spec
     * for each of the model's outputs, given these inputs. If any has TD_DYNAMIC in its shape, the
     * steps after this one are validated only when it has run. */
    const td_whole_model *model;
    const td_spec *model_outputs;
} td_step;

/* Where an output goes. Set `resident` or `data`; with neither, the reply holds it. */
typedef struct td_destination {
    const char *resident; /* the daemon keeps it under this name, replacing any that has it */
    double ttl_seconds;   /* and removes it after this long; 0 for never */

    void *data; /* the caller's memory, aligned for the element type and overlapping no input */
    size_t capacity;
} td_destination;

typedef struct td_graph {
    const td_input *inputs;
    size_t input_count;
    const td_step *steps; /* run in order; a step can read only what comes before it */
    size_t step_count;    /* may be 0 if `outputs` names inputs */
    td_names outputs;     /* none: all outputs of the last step */

    /* For the first outputs, in order. Either all of the resident ones are stored, or none. */
    const td_destination *destinations;
    size_t destination_count;

    /* Instead of steps: a model that the daemon serves, as NAME or NAME:VERSION. Inputs and outputs
     * go by its names, and inputs without names in its order. */
    const char *model;
} td_graph;

#ifdef __cplusplus
}
#endif

#endif
