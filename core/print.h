/* The parts of td_tensor_print. Errors stay in the stream. */
#pragma once

#include <tensord/tensor.h>

enum { TD_EDGE_ITEMS = 3 };

/* td_tensor_element_text without its 0, into as much room as that has. Returns the end. */
char *td_put_element(char *to, const td_tensor *tensor, int64_t index);

void td_print_spec(const td_spec *spec, FILE *stream);

/* If `cut`, only the first and last TD_EDGE_ITEMS of each axis are read. */
void td_print_elements(const td_tensor *tensor, bool cut, FILE *stream);
