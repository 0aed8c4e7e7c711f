/* Folding one block of a reduction: a tile of the kept loops, by a chunk of the reduced ones. */
#pragma once

#include "plugins/cpu/evaluate.h"
#include "plugins/cpu/reduce.h"

typedef struct reduce_tile {
    tile tile;
    const reduce_plan *plan;
    const char *input;
    const char *mask; /* bytes */
} reduce_tile;

/* Passes over one tile, which take each block in turn while it is in the cache. */
typedef struct trip {
    const reduce_tile *tile;
    const pass *const *passes;
    int pass_count;
    const void *centre;
    bool gives_results;
} trip;

/* Gives each pass's totals a lane for each output of the tile. */
void fold_block(worker *w, const trip *t, int64_t chunk, void *const *totals);
