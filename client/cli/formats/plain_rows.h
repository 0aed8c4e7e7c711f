/* Rows of nothing but plain numbers, which is what large tables are. Such rows need no splitting
 * into cells first, and many can be read at once. */
#pragma once

#include "client/cli/formats/format.h"

typedef struct plain_form {
    char delimiter, decimal;
    bool takes_reals; /* else only integers */
    int64_t width;
    tensor_file *out;
} plain_form;

typedef struct stretch {
    const char *at, *end; /* whole lines, each ended by \n */
    int64_t rows, integers;
} stretch;

/* Stores rows after the `rows` that there are, and advances to the first line that is not plain. */
void take_plain_rows(const plain_form *form, stretch *s);
