/* From the orders that a file may have to little-endian and row-major. */
#pragma once

#include <tensord/tensor.h>

/* `from` need not be aligned. */
void reorder(const td_tensor *to, const void *from, bool column_major, bool big_endian);
