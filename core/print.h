/* The two halves of td_tensor_print. Errors stay in the stream. */
#pragma once

#include <tensord/tensor.h>

enum { TD_EDGE_ITEMS = 3 };

void td_print_spec(const td_spec *spec, FILE *stream);

/* If `cut`, only the first and last TD_EDGE_ITEMS of each axis are read. */
void td_print_elements(const td_tensor *tensor, bool cut, FILE *stream);
