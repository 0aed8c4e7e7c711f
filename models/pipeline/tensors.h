/* The tensors that a pipeline's file describes. */
#pragma once

#include "graphfile/fields.h"
#include "models/model.h"

/* A name, or an object with a name and perhaps a type and a shape. The JSON owns the name. */
td_code td_read_input(json_t *value, td_port *port, td_error *error);

/* A number or nested lists of them, or an object with those as its values. Destroy the tensor even
 * on failure. */
td_code td_read_constant(json_t *value, td_tensor *tensor, td_error *error);
