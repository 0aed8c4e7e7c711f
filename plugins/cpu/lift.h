/* Lifting brings a box of the input into the form that a pass's fold reads. */
#pragma once

#include "plugins/cpu/recipe.h"

/* A box of the input, and what goes with each of its elements. Unused members may be unset. */
typedef struct region {
    box box;
    view values;
    view mask;   /* bytes */
    view centre; /* in the pass's carrier */
    int64_t first_position;
    const int64_t *position_stride;
    bool needs_slack; /* a sweep would read past the end of the tensor */
} region;

/* Returns the region's own view if the fold can read that, or else dense scratch. */
view lift(worker *w, const goal *g, const pass *p, const region *r);

/* The same for a SEARCH. If it blanks absent elements, it sets `present` to a dense byte for each
 * element, which is 0 for those. */
view lift_for_search(worker *w, const goal *g, const pass *p, const region *r,
                     const uint8_t **present);
