#include "daemon/inference/classes.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/tensor.h"
#include "core/util.h"

typedef struct candidate {
    long double score;
    int64_t index;
} candidate;

static int best_first(const void *first, const void *second)
{
    const candidate *a = first, *b = second;
    if (a->score > b->score || a->score < b->score)
        return a->score > b->score ? -1 : 1;
    if (!isnan(a->score) != !isnan(b->score))
        return isnan(a->score) ? 1 : -1;
    return (a->index > b->index) - (a->index < b->index);
}

/* `best` has room for 2k. Whenever that is full, the worse half goes and raises the bar. */
static void select_best(const td_tensor *scores, int64_t begin, int64_t end, size_t k,
                        candidate *best)
{
    size_t count = 0;
    bool has_bar = false;
    for (int64_t i = begin; i < end; i++) {
        const candidate next = {td_element(scores->spec.dtype, scores->data, i), i};
        if (has_bar && best_first(&next, &best[k - 1]) > 0)
            continue;
        best[count++] = next;
        if (count == 2 * k) {
            qsort(best, count, sizeof *best, best_first);
            count = k;
            has_bar = true;
        }
    }
    qsort(best, count, sizeof *best, best_first);
}

char *td_write_classes(const td_tensor *scores, int64_t rows, int64_t k, char *text)
{
    TD_AUTO_FREE candidate *best = calloc(2 * (size_t)k + 1, sizeof *best);
    for (int64_t row = 0; best && k > 0 && row < rows; row++) {
        const int64_t columns = td_shape_elements(&scores->spec.shape) / rows;
        select_best(scores, row * columns, (row + 1) * columns, (size_t)k, best);
        for (const candidate *each = best; each < best + k; each++) {
            const int32_t length = sprintf(text + sizeof length, "%s:%" PRId64,
                                           td_tensor_element_text(scores, each->index).text,
                                           each->index - row * columns);
            text = (char *)mempcpy(text, &length, sizeof length) + length;
        }
    }
    return best ? text : NULL;
}
