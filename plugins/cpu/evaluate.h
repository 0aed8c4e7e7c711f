/* Following a recipe, for one tile of outputs after another. */
#pragma once

#include "plugins/cpu/recipe.h"

/* An entry for each output of a tile. They may repeat, and then only one period is there. */
typedef struct table {
    const void *entries;
    int64_t period;
} table;

enum { MOST_PASSES = 3 }; /* that go together */

typedef struct tile tile;
struct tile {
    /* Pooling and reduction each supply these for their own geometry. */
    worker *worker;
    const recipe *recipe;
    const tiling *tiling;
    char *tensor; /* the whole output */
    const int64_t *tensor_stride;

    /* Returns one lane per output, in scratch. `centre` has one value per output, or is NULL.
     * If the lanes are `final`, it may write them to `place` instead and return NULL. */
    void *(*fold)(tile *t, const pass *p, const void *centre, bool final);

    /* For an uneven goal: table_entry() for each output, as elements of the method's real type.
     * Entries repeat only for END_FACTORS. */
    table (*table)(tile *t, const method *m);

    /* Optional: `fold` for several passes, in one trip through memory. */
    void (*fold_together)(tile *t, const pass *const *passes, int count, const void *centre,
                          void **totals);

    /* The current tile. */
    int64_t origin[TD_MAX_RANK];
    box box;
    int64_t count;
    int watched;   /* by the current method */
    bool declined; /* by a method that has a surer one after it */
    char *place;   /* of its first output */
    void *output;  /* the same, or NULL if its outputs are not adjacent in memory */
};

/* What the table holds for a window with this many elements, and this divisor if all count. */
double table_entry(const goal *g, const method *m, double elements, double divisor);

/* Computes `count` tiles into the output. */
void evaluate_tiles(tile *t, int64_t first, int64_t count);
