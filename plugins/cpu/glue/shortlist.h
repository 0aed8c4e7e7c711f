/* Finding the k best elements of one line, in time that is linear whatever their order. */
#pragma once

#include "plugins/cpu/glue/cast.h"

/* The candidates are in the order of their positions until they are sorted, which settles ties. */
typedef struct shortlist {
    worker *worker;
    toolkit tools;
    casting input; /* to a type of 4 or 8 bytes */
    bool smallest;
    int64_t k;

    int size; /* of a key */
    binary_fn *at_most;
    int64_t count;
    void *keys, *spare_keys;
    int64_t *positions, *spare_positions;
    void *chunk_values, *chunk_keys;
} shortlist;

/* Takes scratch for lines of up to `length`, once the members up to k are set. */
void shortlist_init(shortlist *s, int64_t length);

/* Writes the positions of the k best, best first. */
void shortlist_select(shortlist *s, int64_t *best, const char *line, int64_t length);
