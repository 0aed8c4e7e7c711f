#include "client/cli/arguments/suggest.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "core/spelling.h"

enum { LONGEST = 24 };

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
                  count = td_edit_distance(typed, length, choice, choice_length);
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
