/* Delimited text as rows of cells. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "client/cli/formats/text.h"

typedef struct cell {
    const char *text; /* without quotes or the spaces around it; ended by a 0 */
    size_t length;
} cell;

typedef struct row {
    const cell *cells;
    int64_t count;
    int64_t begin, end; /* the cells outside these are empty */
    int64_t line;       /* on which it ends, from 1 */
} row;

typedef td_code row_fn(void *context, const row *r, td_error *error);

/* May take some lines from *at on as they are, and move past them. `line` lines lie before *at, and
 * each before `end` is ended by \n. Returns how many it took. */
typedef int64_t skim_fn(void *context, int64_t line, const char **at, const char *end);

/* Calls `take` for each row that is not empty, and for a lone "", until it fails. `skim` is called
 * between rows, unless it is NULL. A space as the delimiter stands for any number of them. */
td_code for_each_row(const text *source, char delimiter, row_fn *take, skim_fn *skim, void *context,
                     td_error *error);

/* The one that Excel's first line "sep=;" names, or else the one that makes most of the text
 * numbers. A comma wins a tie, so 1,5 is two cells. */
char find_delimiter(const text *source);
