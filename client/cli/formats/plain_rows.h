/* Rows that raise no doubt and have no line end within a cell, which is what large tables consist
 * of. Such rows need no splitting into cells first, and many can be read at once. */
#pragma once

#include "client/cli/formats/format.h"

enum { LEFT_OUT = -1 };

typedef struct plain_form {
    char delimiter, decimal;
    bool is_decimal_known, may_be_one_column;
    bool may_round; /* whole numbers */
    bool has_key;   /* else the cells that are left out must be empty */
    int64_t cell_count, width, most_rows;
    const int64_t *places; /* of each cell in a row of the tensor, or LEFT_OUT */
    tensor_file *out;
} plain_form;

typedef struct stretch {
    const char *at, *end; /* whole lines, each ended by \n */
    int64_t rows, integers;
} stretch;

/* Stores rows after the `rows` that there are, and advances to the first line that is not plain. */
void take_plain_rows(const plain_form *form, stretch *s);
