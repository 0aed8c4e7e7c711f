/* The classification extension: an output's largest elements, as BYTES of the form SCORE:INDEX. */
#pragma once

#include <tensord/tensor.h>

enum { TD_MOST_CLASSES = 1 << 16, TD_LONGEST_CLASS = 4 + sizeof(td_element_string) + 21 };

/* Writes the `k` best of each row, where `k` is at most the number of columns. Of equal scores the
 * earlier comes first, and NaN comes last. Gives the end of the text, or NULL if out of memory. */
char *td_write_classes(const td_tensor *scores, int64_t rows, int64_t k, char *text);
