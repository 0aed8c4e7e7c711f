/* A node's options. */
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
    return !found         ? fallback
           : found->has_f ? found->f
                          : (double)td_integer_attribute(node, name, 0);
}

static bool fits_list(td_builder *b, size_t count)
{
    if (count > TD_MAX_RANK)
        td_refuse(b, TD_UNIMPLEMENTED, "it has a list of %zu values; the limit is %d", count,
                  TD_MAX_RANK);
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

td_axes td_known_values(td_builder *b, const td_term *term)
{
    td_axes list = {0};
    if (!term->data) {
        td_refuse(b, TD_FAILED_PRECONDITION, "an option of it is not known until the model runs");
        return list;
    }
    if ((term->spec.dtype != TD_INT64 && term->spec.dtype != TD_INT32) || term->spec.shape.rank > 1)
        td_refuse(b, TD_UNIMPLEMENTED, "it is given %s %s, where a list of integers is needed",
                  td_dtype_name(term->spec.dtype), td_shape_text(&term->spec.shape).text);
    const int64_t count = td_shape_elements(&term->spec.shape);
    if (fits_list(b, (size_t)count))
        for (; list.count < count; list.count++)
            list.at[list.count] = term->spec.dtype == TD_INT64
                                      ? ((const int64_t *)term->data)[list.count]
                                      : ((const int32_t *)term->data)[list.count];
    return list;
}

td_axes td_list_option(td_node *node, const char *name)
{
    return node->inputs[1] ? td_known_values(node->b, node->inputs[1])
                           : td_list_attribute(node, name);
}
