/* The graph that a command line means, with its inputs open and a place for each output. */
#pragma once

#include "client/cli/options.h"
#include "core/util.h"
#include "graphfile/graph_file.h"

/* It points into itself, so it must not move. */
typedef struct request {
    td_graph graph;
    const char **targets; /* for each output a path, @NAME, or NULL to print it */
    size_t target_count;

    td_step only_step;
    td_graph_file file;
    td_input *inputs;
    struct source *sources;
    td_destination *destinations;
} request;

/* For an op or run. For put, get and show, the graph has no steps and gives its one input.
 * `client` is as for mapping_open. Close the request even if this fails. */
td_code request_open(request *r, const options *o, td_client *client, td_error *error);

/* Takes a zeroed one too. */
void request_close(request *r);

/* The parts that a request is made of. */
td_code request_make_room(request *r, size_t inputs, size_t outputs, td_error *error);
td_code request_add_input(request *r, const char *name, const char *word, const read_hints *hints,
                          td_client *client, td_error *error);

/* The target is made as by printf. An empty one means that the output is printed. */
td_code request_add_target(request *r, const options *o, td_error *error, const char *format, ...)
    TD_PRINTF(4);

/* The IN of NAME=IN, or NULL if the binding has another name. */
const char *bound_to(const char *binding, const char *name);
