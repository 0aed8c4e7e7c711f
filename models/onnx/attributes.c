/* A node's options. */
#include <inttypes.h>
#include <string.h>

#include "models/onnx/operators.h"

const Td__Onnx__Attribute *td_find_attribute(const Td__Onnx__Node *node, const char *name)
{
    for (size_t i = 0; i < node->n_attribute; i++)
        if (strcmp(node->attribute[i]->name, name) == 0)
            return node->attribute[i];
    return NULL;
}

static const Td__Onnx__Attribute *find_of_kind(td_node *node, const char *name, int kind)
{
    const Td__Onnx__Attribute *attribute = td_find_attribute(node->proto, name);
    if (attribute && attribute->type && attribute->type != kind)
        td_refuse(node->b, TD_UNIMPLEMENTED, "its %s is not of the usual type", name);
    return attribute;
}

int64_t td_integer_attribute(td_node *node, const char *name, int64_t fallback)
{
    const Td__Onnx__Attribute *found = find_of_kind(node, name, TD__ONNX__ATTRIBUTE__KIND__INT);
    return found ? found->i : fallback;
}

double td_number_attribute(td_node *node, const char *name, double fallback)
{
    const Td__Onnx__Attribute *found = td_find_attribute(node->proto, name);
    if (!found)
        return fallback;
    /* A writer that follows onnx.proto3 leaves a 0 out. */
    const bool is_float = found->has_f || found->type == TD__ONNX__ATTRIBUTE__KIND__FLOAT;
    return is_float ? found->f : (double)td_integer_attribute(node, name, 0);
}

static bool fits_list(td_builder *b, size_t count)
{
    if (count > TD_MAX_RANK)
        td_refuse(b, TD_UNIMPLEMENTED, "it has a list of more than %d values", TD_MAX_RANK);
    return !b->code;
}

td_axes td_list_attribute(td_node *node, const char *name)
{
    td_axes list = {0};
    const Td__Onnx__Attribute *found = find_of_kind(node, name, TD__ONNX__ATTRIBUTE__KIND__INTS);
    if (found && fits_list(node->b, found->n_ints))
        for (; list.count < (int64_t)found->n_ints; list.count++)
            list.at[list.count] = found->ints[list.count];
    return list;
}

static int64_t length_at(const td_builder *b, const td_term *term, int64_t index)
{
    if (term->spec.dtype == TD_INT64)
        return ((const int64_t *)term->data)[index];
    const int32_t value = ((const int32_t *)term->data)[index];
    return b->is_trial && value == INT32_MIN ? TD_OPEN_LENGTH : value;
}

td_axes td_known_lengths(td_builder *b, const td_term *term)
{
    td_axes list = {0};
    if (!term->data) {
        /* Where it has a writer and a type, no request will make it known. */
        td_refuse(b, term->writer && term->spec.dtype ? TD_UNIMPLEMENTED : TD_FAILED_PRECONDITION,
                  "an option of it is not known until the model runs");
        return list;
    }
    if ((term->spec.dtype != TD_INT64 && term->spec.dtype != TD_INT32) || term->spec.shape.rank > 1)
        td_refuse(b, TD_UNIMPLEMENTED, "it is given %s %s, where a list of integers is needed",
                  td_dtype_name(term->spec.dtype), td_shape_text(&term->spec.shape).text);
    const int64_t count = td_shape_elements(&term->spec.shape);
    if (fits_list(b, (size_t)count))
        for (; list.count < count; list.count++)
            list.at[list.count] = length_at(b, term, list.count);
    return list;
}

td_axes td_known_values(td_builder *b, const td_term *term)
{
    const td_axes list = td_known_lengths(b, term);
    for (int i = 0; b->is_trial && i < list.count; i++)
        if (list.at[i] == TD_OPEN_LENGTH)
            td_refuse(b, TD_FAILED_PRECONDITION, "an option of it follows from an open dimension");
    return list;
}

td_axes td_list_option(td_node *node, const char *name)
{
    return node->inputs[1] ? td_known_values(node->b, node->inputs[1])
                           : td_list_attribute(node, name);
}

int64_t td_position(td_node *node, const char *name, int64_t given, int64_t count, int64_t last)
{
    if (given >= -count && given <= last)
        return given < 0 ? given + count : given;
    td_refuse(node->b, TD_INVALID_ARGUMENT,
              "its %s is %" PRId64 "; it must be %" PRId64 " to %" PRId64, name, given, -count,
              last);
    return 0;
}
