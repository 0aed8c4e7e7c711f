/* Where a table's numbers begin, and in which columns. Titles and names above them are skipped, but
 * a row that may be either is an error: a guess would silently lose or add a row. */
#pragma once

#include "client/cli/formats/rows.h"

typedef struct heading {
    const char *key;    /* the columns to take: names, numbers from 1 and ranges, or NULL for all */
    int64_t first_line; /* of the numbers, if the user has said */
    char delimiter;

    int64_t *columns; /* from 0; complete once the numbers have begun */
    int64_t column_count;

    bool has_found_names;
    int64_t last_line, last_count; /* of the last row of text */
    struct {
        int64_t line, count, begin, end;
    } names;        /* the rows that name columns; `line` is 0 if there are none */
    td_error doubt; /* about a row with both text and numbers, until a row of names follows */
} heading;

/* Takes rows in order, until it sets *is_numbers. */
td_code heading_take(heading *h, const row *r, bool *is_numbers, td_error *error);

/* Says why no row was one of numbers. */
td_code heading_explain(const heading *h, td_error *error);

/* Without a key, takes these columns instead. */
td_code heading_take_columns(heading *h, int64_t begin, int64_t end, td_error *error);

void heading_clear(heading *h);

/* Empty, or a word such as NA. */
bool is_missing(const cell *c);

/* The label of a row of totals. Neither of the two needs a 0 after the text. */
bool is_total(const cell *c);
