/* Writes an ONNX model of opset 13. Values are known by their names.
 *
 * Running out of memory is reported only by td_writer_pack. All that is passed in is borrowed until
 * then, but for lists of integers. */
#pragma once

#include <tensord/op.h>

#include "models/onnx/wire.h"

/* Starts zeroed but for the arena. */
typedef struct td_writer {
    td_arena *arena;
    Td__Onnx__Graph graph;
    unsigned name_count;
} td_writer;

/* td_write_node(w, "Add", a, b) gives the name of the node's output. Inputs end at a NULL. */
#define td_write_node(w, op_type, ...) \
    td_write_node_of(w, op_type, (const char *const[]){__VA_ARGS__, NULL})
const char *td_write_node_of(td_writer *w, const char *op_type, const char *const *inputs);

/* These give the last node an attribute. */
void td_set_integer(td_writer *w, const char *name, int64_t value);
void td_set_number(td_writer *w, const char *name, float value);
void td_set_text(td_writer *w, const char *name, const char *value);
void td_set_list(td_writer *w, const char *name, td_axes values);

/* Constants. */
const char *td_write_floats(td_writer *w, td_axes shape, td_bytes bytes);
const char *td_write_number(td_writer *w, float value);
const char *td_write_integer(td_writer *w, int64_t value);
const char *td_write_list(td_writer *w, td_axes values);

/* Both are float32, and may have dimensions of TD_DYNAMIC. The output is the last node's. */
void td_write_input(td_writer *w, const char *name, td_axes shape);
void td_write_output(td_writer *w, const char *name, td_axes shape);

td_code td_writer_pack(td_writer *w, td_snapshot *to, td_error *error);
