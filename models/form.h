/* What the kinds of model have in common, inside this library. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "models/builder.h"
#include "models/snapshot.h"

enum {
    TD_MAX_PORTS = 1024, /* inputs of a model, and likewise outputs */
    TD_CACHED_LOWERINGS = 64,
};

typedef struct td_form {
    /* `inputs` fit the model's ports, and both arrays are in the order of those. */
    void (*build)(const td_model *model, td_builder *b, td_term *const *inputs, td_term **outputs);

    /* Frees what `content` holds outside the model's arena, even if loading failed halfway. */
    void (*clear)(void *content);
} td_form;

struct td_model {
    atomic_int references;
    td_model_info info;
    char *name;         /* may be NULL */
    size_t value_count; /* that a lowering goes through, with those of the models that it uses */
    int depth;          /* of the pipelines inside it, itself included */
    td_arena arena;
    const td_form *form;
    void *content;
    struct td_data_file *data_files;

    pthread_mutex_t cache_mutex;
    struct td_cached_lowering *cache[TD_CACHED_LOWERINGS];
};

/* Each gives the model its form. `path` is NULL if the bytes are from no file. */
td_code td_onnx_load(td_model *model, td_snapshot *source, const char *path,
                     const td_model_options *options, td_error *error);
td_code td_pipeline_load(td_model *model, td_bytes text, const td_model_options *options,
                         td_error *error);

/* Builds the model for inputs of which only their ports are known, and fails for a fault that every
 * request would meet. Unless `outputs` is NULL, it gets what is known of their types and shapes. */
td_code td_model_try(const td_model *model, td_port *outputs, td_error *error);

void td_model_clear_cache(td_model *model);

/* Whether a value can be the input that a port describes. */
void td_check_input(td_builder *b, const td_port *port, const td_term *term);

/* Finds a port, or else fails with a list of them all. `kind` is "input" or "output". */
td_code td_port_index(td_ports ports, const char *name, const char *kind, size_t *index,
                      td_error *error);

/* Such as: float32 (-1, 3, 224, 224). */
typedef struct td_port_string {
    char text[sizeof(td_shape_string) + 32];
} td_port_string;

td_port_string td_port_text(const td_port *port);

/* Adds an item to a list in a message. A list that would be too long ends with "...". */
typedef struct td_roster {
    char text[240];
} td_roster;

void td_roster_add(td_roster *roster, const char *item);
