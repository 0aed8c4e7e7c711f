/* The arg modes along one axis, which need no key for each element. */
#pragma once

#include "plugins/cpu/lift.h"

/* Searches a block along the goal's axis. The loops inside that axis must merge into one, and so
 * must those outside it. Gives the winners' taps, or -1 where all are skipped. `shape` is for a
 * tape. */
void search_taps(worker *w, const goal *g, const pass *p, const region *r, int64_t shape,
                 int64_t *taps);

/* The same, but gives keys, which compare with those of other blocks. */
void search_keys(worker *w, const goal *g, const pass *p, const region *r, int64_t shape,
                 void *keys);
