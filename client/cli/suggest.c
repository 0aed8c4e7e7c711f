#include "client/cli/suggest.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "core/util.h"

enum { LONGEST = 24 };

/* Letters to add, drop, change or swap. */
static int64_t edits(const char *a, int m, const char *b, int n)
{
    int64_t cost[LONGEST + 1][LONGEST + 1];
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

static int64_t distance(const char *typed, int length, const char *choice, int choice_length)
{
    static const char *const synonyms[][2] = {
        {"mean", "avg"},     {"average", "avg"},   {"avg", "mean"},      {"average", "mean"},
        {"list", "ls"},      {"remove", "rm"},     {"delete", "rm"},     {"double", "float64"},
        {"half", "float16"}, {"float", "float32"}, {"--axis", "--axes"}, {"--dim", "--axes"}};
    for (size_t i = 0; i < TD_COUNT(synonyms); i++)
        if (strcasecmp(typed, synonyms[i][0]) == 0 &&
            (int)strlen(synonyms[i][1]) == choice_length &&
            strncmp(choice, synonyms[i][1], (size_t)choice_length) == 0)
            return 0;
    const int64_t shared = td_min(length, choice_length),
                  count = edits(typed, length, choice, choice_length);
    const bool is_prefix = shared >= 3 && strncasecmp(typed, choice, (size_t)shared) == 0;
    return count <= 1 + (length > 5) && count < shared ? count : is_prefix ? 3 : INT64_MAX;
}

suggestion suggest(const char *typed, const char *choices)
{
    suggestion best = {""};
    int64_t least = INT64_MAX;
    choices += strncmp(choices, "one of ", 7) == 0 ? 7 : 0;
    for (int length; *(choices += strspn(choices, " ,|")); choices += length) {
        length = (int)strcspn(choices, " ,|");
        if (strlen(typed) > LONGEST || length > LONGEST || strncmp(choices, "or ", 3) == 0)
            continue;
        const int64_t found = distance(typed, (int)strlen(typed), choices, length);
        if (found < least)
            snprintf(best.text, sizeof best.text, "; did you mean %.*s?", length, choices);
        least = td_min(least, found);
    }
    return best;
}
