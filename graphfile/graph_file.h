/* Graphs written as JSON. docs/cli.md defines the format. */
#pragma once

#include <tensord/graph.h>

#define TD_MAX_GRAPH_FILE (1 << 20) /* bytes */

/* With a tensor for each input, this makes a td_graph. It owns all that it points to. Every name
 * in it is safe as the name of a file. */
typedef struct td_graph_file {
    td_names inputs, outputs; /* at least one of each */
    td_step *steps;
    size_t step_count;
    struct json_t *json;
} td_graph_file;

/* Checks the form only: names and shapes are checked with the graph. Leaves *file zeroed on
 * failure. Does no I/O. */
td_code td_graph_file_parse(td_graph_file *file, const void *text, size_t size, td_error *error);

/* Takes a zeroed one too. */
void td_graph_file_clear(td_graph_file *file);

/* Only the JSON, for a reader of pipelines. */
td_code td_graph_json_parse(const void *text, size_t size, struct json_t **json, td_error *error);
