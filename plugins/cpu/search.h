/* The arg modes along one axis, which need no key for each element. */
#pragma once

#include "plugins/cpu/lift.h"

/* Searches a block of up to three axes, the reduced one in the middle. Gives a key for each output,
 * or its position if there is no other block to compare with. `key` is for a tape. */
void search_block(worker *w, const goal *g, const pass *p, const region *r, memo_key key,
                  bool alone, void *totals);
