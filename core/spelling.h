/* How far a typed word is from a known one. */
#pragma once

#include <ctype.h>

#include "core/util.h"

enum { TD_LONGEST_WORD = 32 }; /* letters beyond these do not count */

/* Letters to add, drop, change or swap. `b` is in lower case. */
static inline int64_t td_edit_distance(const char *a, int m, const char *b, int n)
{
    m = (int)td_clamp(m, 0, TD_LONGEST_WORD);
    n = (int)td_clamp(n, 0, TD_LONGEST_WORD);
    int64_t cost[TD_LONGEST_WORD + 1][TD_LONGEST_WORD + 1];
    for (int i = 0; i <= m; i++)
        for (int j = 0; j <= n; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            cost[i][j] =
                td_min(td_min(cost[i - 1][j], cost[i][j - 1]) + 1,
                       cost[i - 1][j - 1] + (tolower((unsigned char)a[i - 1]) != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = td_min(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    return cost[m][n];
}
