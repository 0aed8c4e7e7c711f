/* Tensors and their shapes in JSON. */
#pragma once

#include "client/cli/formats/format.h"

/* Errors give the line. The caller owns *value. */
td_code parse_json(const char *bytes, size_t size, json_t **value, td_error *error);

/* Appends to an array. Anything but an object has no members. */
void add_member_names(json_t *object, json_t *names);

td_code shape_from_json(const json_t *array, td_shape *shape, td_error *error);
json_t *shape_to_json(const td_shape *shape);

/* Nested arrays, on one line. JSON has no NaN or infinity, so those are strings. */
void put_json_data(const td_tensor *tensor, FILE *stream);
