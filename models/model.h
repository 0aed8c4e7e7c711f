/* Models: ONNX files, FFmpeg's native files and pipelines, each lowered to a graph for a request.
 *
 * A model is counted and immutable, and holds a snapshot of its files. Every function here is
 * thread-safe. Loading blocks, for about as long as copying the file takes. */
#pragma once

#include <tensord/graph.h>

typedef struct td_model td_model;

typedef enum td_model_format {
    TD_MODEL_NONE,
    TD_MODEL_ONNX,     /* .onnx */
    TD_MODEL_FFMPEG,   /* .model */
    TD_MODEL_PIPELINE, /* .json */
} td_model_format;

/* By the end of a file's name; TD_MODEL_NONE for any other file. */
td_model_format td_model_format_of(const char *path);

/* An input or an output. */
typedef struct td_port {
    const char *name; /* the file's own text, so quote it in a message */
    td_dtype dtype;   /* TD_DTYPE_NONE only where a pipeline leaves the type open */
    td_shape shape;   /* the rank and any dimension may be TD_DYNAMIC */

    /* An input such as `axes`, whose values decide what the graph is. td_model_lower reads its
     * data, and refuses one of more than TD_MAX_STEERING_BYTES without reading it. */
    bool steers;
} td_port;

#define TD_MAX_STEERING_BYTES 256

typedef struct td_ports {
    size_t count;
    const td_port *at;
} td_ports;

typedef struct td_model_info {
    td_model_format format;
    td_ports inputs, outputs;
    bool needs_runtime;          /* some step runs on the onnxruntime plugin */
    const td_whole_model *whole; /* what that plugin runs; NULL in a pipeline */
    int64_t bytes;               /* that it holds, without the models that it uses */
} td_model_info;

typedef struct td_model_options {
    const char *name;  /* what pipelines call this model; NULL if nothing does */
    bool has_runtime;  /* if not, a model that needs the onnxruntime plugin is refused */
    int64_t max_bytes; /* of a file with its external data; 0 or too large: 2 GiB */

    /* Gives a pipeline a model that it names, with a reference for it. `version` is 0 for the
     * latest. It may load that model on the spot: a cycle is refused before the call that would
     * close it, provided that every load has its `name`. NULL: no model can be named. */
    td_code (*find)(void *context, const char *name, int64_t version, td_model **model,
                    td_error *error);
    void *context;
} td_model_options;

/* ONNX external data is read from the file's own folder and those below it. Messages do not name
 * the path. */
td_code td_model_load(const char *path, const td_model_options *options, td_model **model,
                      td_error *error);

/* Likewise from memory, which is not kept. External data is refused. */
td_code td_model_parse(td_model_format format, const void *bytes, size_t size,
                       const td_model_options *options, td_model **model, td_error *error);

td_model *td_model_retain(td_model *model);
void td_model_release(td_model *model); /* takes NULL */

/* Valid as long as the model is. */
const td_model_info *td_model_describe(const td_model *model);

/* Whether a file of its external data is no longer the one that was read. It asks the disk. */
bool td_model_data_has_changed(const td_model *model);

/* A model's graph for one kind of request. It is shared between requests, and holds the model.
 *
 * graph.inputs starts with the request's inputs, in the request's order and without data. The
 * rest are constants, whose data the lowering holds. The names inside the graph are its own. */
typedef struct td_lowering {
    td_graph graph;
    size_t constant_count;
    td_names outputs; /* the model's name for each of graph.outputs */
} td_lowering;

/* Checks the names, types and shapes of `inputs`, and says what was expected. It reads the data
 * of those whose port steers, which must not change meanwhile and need not be aligned. `outputs`
 * are the ones wanted, in order; none means all. Recent results are cached. */
td_code td_model_lower(td_model *model, const td_input *inputs, size_t input_count,
                       td_names outputs, const td_lowering **lowering, td_error *error);

void td_lowering_release(const td_lowering *lowering); /* takes NULL */

/* NULL if there is none of that name. */
const td_port *td_ports_find(td_ports ports, const char *name);
