#include "models/onnx/support.h"

#include <string.h>

#include "models/form.h"

static bool is_standard(const char *domain)
{
    return !*domain || strcmp(domain, "ai.onnx") == 0;
}

const td_operator *td_operator_of(const Td__Onnx__Node *node)
{
    static const td_operator *const groups[] = {td_pooling_operators, td_reducing_operators,
                                                td_elementwise_operators, td_shaping_operators,
                                                td_folded_operators};
    for (size_t i = 0; is_standard(node->domain) && i < TD_COUNT(groups); i++)
        for (const td_operator *known = groups[i]; known->name; known++)
            if (strcmp(known->name, node->op_type) == 0)
                return known;
    return NULL;
}

static bool is_constant(const Td__Onnx__Node *node)
{
    return is_standard(node->domain) && strcmp(node->op_type, "Constant") == 0;
}

void td_blame_node(const Td__Onnx__Node *node, td_error *error)
{
    const char *name = *node->name || node->n_output == 0 ? node->name : node->output[0];
    td_error_prefix(error, "%s node %s", node->op_type, td_quote(name).text);
}

static bool understands(const td_operator *known, const char *attribute)
{
    char word[32];
    return snprintf(word, sizeof word, " %s ", attribute) < (int)sizeof word &&
           strstr(known->attributes, word);
}

static td_code check_node(const Td__Onnx__Node *node, td_error *error)
{
    static const td_operator constant = {
        .attributes = " value value_float value_floats value_int value_ints "};
    const td_operator *known = is_constant(node) ? &constant : td_operator_of(node);
    for (size_t i = 0; i < node->n_attribute; i++)
        if (!understands(known, node->attribute[i]->name))
            return td_fail(error, TD_UNIMPLEMENTED, "tensord's backends lack its attribute %s",
                           td_quote(node->attribute[i]->name).text);
    if (node->n_input > (size_t)known->most_inputs)
        return td_fail(error,
                       known->most_inputs == TD_MAX_NODE_INPUTS ? TD_UNIMPLEMENTED
                                                                : TD_INVALID_ARGUMENT,
                       "it has %zu inputs; it takes at most %d", node->n_input, known->most_inputs);
    for (size_t i = 0; i < (size_t)known->least_inputs; i++)
        if (i >= node->n_input || !*node->input[i])
            return td_invalid(error, "its input %zu is missing", i);
    if (node->n_output < 1 || node->n_output > 1U + known->has_indices)
        return td_invalid(error, "it cannot have %zu outputs", node->n_output);
    return TD_OK;
}

static td_code list_lacking(const Td__Onnx__Graph *graph, td_error *error)
{
    td_roster lacking = {""};
    for (size_t i = 0; i < graph->n_node; i++) {
        const Td__Onnx__Node *node = graph->node[i];
        if (is_constant(node) || td_operator_of(node))
            continue;
        char name[96];
        const bool is_bare = is_standard(node->domain);
        snprintf(name, sizeof name, "%.40s%s%.48s", is_bare ? "" : node->domain, is_bare ? "" : ".",
                 node->op_type);
        if (!strstr(lacking.text, td_quote(name).text))
            td_roster_add(&lacking, td_quote(name).text);
    }
    return *lacking.text
               ? td_fail(error, TD_UNIMPLEMENTED, "tensord's backends lack %s", lacking.text)
               : TD_OK;
}

td_code td_check_operators(const Td__Onnx__Model *model, int64_t *opset, td_error *error)
{
    const Td__Onnx__Graph *graph = model->graph;
    TD_TRY(list_lacking(graph, error));
    if (graph->n_sparse_initializer > 0)
        return td_fail(error, TD_UNIMPLEMENTED, "tensord's backends lack sparse tensors");
    *opset = 0;
    for (size_t i = 0; i < model->n_opset_import; i++)
        if (is_standard(model->opset_import[i]->domain))
            *opset = model->opset_import[i]->version;
    if (*opset < 1)
        return td_invalid(error, "it does not say which opset of ONNX it uses");
    for (size_t i = 0; i < graph->n_node; i++) {
        const td_code code = check_node(graph->node[i], error);
        if (code != TD_OK) {
            td_blame_node(graph->node[i], error);
            return code;
        }
    }
    return TD_OK;
}
