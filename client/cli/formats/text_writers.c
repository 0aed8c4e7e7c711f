/* CSV, TSV and JSON. Streamed, since a tree of jansson values takes ten times the memory and holds
 * no uint64. Every element reads back the same. */
#include <string.h>

#include "client/cli/formats/json.h"
#include "client/cli/formats/reader.h"
#include "core/spec.h"

static void write_table(const td_tensor *tensor, char delimiter, FILE *stream)
{
    const td_shape *shape = &tensor->spec.shape;
    const int64_t width = shape->rank > 1 ? shape->dims[shape->rank - 1] : 1;
    for (int64_t i = 0, count = td_shape_elements(shape); i < count; i++) {
        fputs_unlocked(td_tensor_element_text(tensor, i).text, stream);
        putc_unlocked((i + 1) % width ? delimiter : '\n', stream);
    }
}

td_code csv_table_write(const td_output *outputs, size_t count, FILE *stream, td_error *error)
{
    (void)count, (void)error;
    write_table(&outputs->tensor, ',', stream);
    return TD_OK;
}

td_code tsv_table_write(const td_output *outputs, size_t count, FILE *stream, td_error *error)
{
    (void)count, (void)error;
    write_table(&outputs->tensor, '\t', stream);
    return TD_OK;
}

static void put_element(const td_tensor *tensor, int64_t index, bool shows_type, FILE *stream)
{
    const td_element_string element = td_tensor_element_text(tensor, index);
    const bool is_float = td_is_float(tensor->spec.dtype);
    if (is_float && strchr(element.text, 'n')) { /* nan or inf */
        fprintf(stream, "\"%s\"", element.text);
        return;
    }
    fputs_unlocked(element.text, stream);
    if (shows_type && is_float && !strpbrk(element.text, ".e"))
        fputs_unlocked(".0", stream);
}

static void put_axis(const td_tensor *tensor, int axis, int64_t index, bool shows_type,
                     FILE *stream)
{
    const td_shape *shape = &tensor->spec.shape;
    if (axis == shape->rank) {
        put_element(tensor, index, shows_type, stream);
        return;
    }
    const int64_t length = axis > 0 || td_shape_elements(shape) ? shape->dims[axis] : 0;
    putc_unlocked('[', stream);
    for (int64_t i = 0; i < length; i++) {
        fputs_unlocked(i ? ", " : "", stream);
        put_axis(tensor, axis + 1, index * length + i, shows_type, stream);
    }
    putc_unlocked(']', stream);
}

void put_json_data(const td_tensor *tensor, FILE *stream)
{
    put_axis(tensor, 0, 0, false, stream);
}

/* With no dtype beside them, whole floats are written as 2.0. */
td_code json_write(const td_output *outputs, size_t count, FILE *stream, td_error *error)
{
    json_auto_t *names = json_object();
    for (size_t i = 0; i < count; i++) {
        if (count > 1) {
            json_t *name = json_string(outputs[i].name);
            if (json_object_set_new(names, outputs[i].name, name) != 0 ||
                json_object_size(names) <= i)
                return td_invalid(error, "each tensor needs a name of its own, in UTF-8");
            fputs(i ? ", " : "{", stream);
            json_dumpf(name, stream, JSON_ENCODE_ANY);
            fputs(": ", stream);
        }
        put_axis(&outputs[i].tensor, 0, 0, true, stream);
    }
    fputs(count > 1 ? "}\n" : "\n", stream);
    return TD_OK;
}
