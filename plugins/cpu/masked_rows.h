/* Under a mask that keeps or drops whole rows, as of tokens, the dropped ones are never read. */
#pragma once

#include "plugins/cpu/lift.h"

/* Whether the pass can do so for rows of this many elements. */
bool can_skip_rows(const kernels *k, const pass *p, int64_t width);

/* For a box of lines, of rows that are folded, and of columns. The first axis may be missing. */
void fold_kept_rows(worker *w, const pass *p, const region *r, char *totals);
