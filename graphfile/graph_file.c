#include "graphfile/graph_file.h"

#include <string.h>

#include "core/error.h"
#include "graphfile/step.h"

td_code td_graph_json_parse(const void *text, size_t size, json_t **json, td_error *error)
{
    static const char byte_order_mark[3] = {'\xef', '\xbb', '\xbf'};
    if (size == 0)
        return td_invalid(error, "the file is empty");
    if (size > TD_MAX_GRAPH_FILE)
        return td_invalid(error, "it is too large; a graph file can have at most %d bytes",
                          TD_MAX_GRAPH_FILE);
    const size_t skipped = size >= 3 && memcmp(text, byte_order_mark, 3) == 0 ? 3 : 0;
    json_error_t problem;
    *json =
        json_loadb((const char *)text + skipped, size - skipped, JSON_REJECT_DUPLICATES, &problem);
    if (!*json)
        return td_invalid(error,
                          "line %d, column %d: %s; it must be JSON in UTF-8, without comments or "
                          "trailing commas",
                          problem.line, problem.column, td_quote(problem.text).text);
    return TD_OK;
}

static td_code copy_names(json_t *list, td_names *names, td_error *error)
{
    const size_t count = td_list_size(list);
    const char **at = calloc(count + 1, sizeof *at);
    if (!at)
        return td_out_of_memory(error);
    for (size_t i = 0; i < count; i++)
        at[i] = td_text_of(td_list_item(list, i));
    *names = (td_names){count, at};
    return TD_OK;
}

static td_code add_step(td_graph_file *file, json_t *value, td_error *error)
{
    td_step_text text;
    TD_TRY(td_read_step(value, &text, error));
    td_step *step = &file->steps[file->step_count++];
    *step = (td_step){text.op, .backend = text.backend};
    TD_TRY(copy_names(text.inputs, &step->inputs, error));
    return copy_names(text.outputs, &step->outputs, error);
}

static bool is_pipeline(json_t *graph)
{
    size_t i;
    json_t *item;
    json_array_foreach(json_object_get(graph, "steps"), i, item)
        if (td_is_model_step(item))
            return true;
    return json_object_get(graph, "constants") ||
           json_object_get(td_list_item(json_object_get(graph, "inputs"), 0), "name");
}

static td_code parse(td_graph_file *file, const void *text, size_t size, td_error *error)
{
    struct lists {
        json_t *inputs, *steps, *outputs;
    } lists;
    static const td_field fields[] = {
        {"inputs", td_read_names, offsetof(struct lists, inputs), .required = true},
        {"steps", td_read_steps, offsetof(struct lists, steps), .required = true},
        {"outputs", td_read_names, offsetof(struct lists, outputs), .required = true},
        {0},
    };
    TD_TRY(td_graph_json_parse(text, size, &file->json, error));
    if (is_pipeline(file->json))
        return td_invalid(error, "it has a model, constants or typed inputs, so it is a pipeline: "
                                 "put it in the daemon's model folder and call it with infer");
    TD_TRY(td_read_fields(file->json, "graph", fields, &lists, error));
    TD_TRY(copy_names(lists.inputs, &file->inputs, error));
    file->steps = calloc(td_list_size(lists.steps), sizeof *file->steps);
    if (!file->steps)
        return td_out_of_memory(error);
    for (size_t i = 0; i < td_list_size(lists.steps); i++) {
        const td_code code = add_step(file, td_list_item(lists.steps, i), error);
        if (code != TD_OK) {
            td_error_prefix(error, "steps[%zu]", i);
            return code;
        }
    }
    return copy_names(lists.outputs, &file->outputs, error);
}

td_code td_graph_file_parse(td_graph_file *file, const void *text, size_t size, td_error *error)
{
    *file = (td_graph_file){0};
    const td_code code = parse(file, text, size, error);
    if (code != TD_OK)
        td_graph_file_clear(file);
    return code;
}

void td_graph_file_clear(td_graph_file *file)
{
    for (size_t i = 0; i < file->step_count; i++) {
        free((void *)file->steps[i].inputs.at);
        free((void *)file->steps[i].outputs.at);
    }
    free((void *)file->inputs.at);
    free((void *)file->outputs.at);
    free(file->steps);
    json_decref(file->json);
    *file = (td_graph_file){0};
}
