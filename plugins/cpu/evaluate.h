/* Following a recipe for one tile of outputs. */
#pragma once

#include "plugins/cpu/recipe.h"

/* Pooling and reduction each supply these for their own geometry. */
typedef struct tile tile;
struct tile {
    worker *worker;
    const recipe *recipe;
    int64_t count;
    void *output; /* NULL if the outputs are not adjacent in memory */

    /* Returns one lane per output, in scratch. `centre` has one value per output, or is NULL.
     * If the lanes are `final`, it may write them to the output instead and return NULL. */
    void *(*fold)(tile *t, const pass *p, const void *centre, bool final);

    /* For an uneven goal: table_entry() for each output, as elements of the method's real type. */
    const void *(*table)(tile *t, const method *m);
};

/* What the table holds for a window with this many elements, and this divisor if all count. */
double table_entry(const goal *g, const method *m, double elements, double divisor);

/* Returns NULL once the results are in the output, or else the results in scratch. */
const void *evaluate(tile *t);
