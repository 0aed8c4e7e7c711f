#include "plugins/cpu/values.h"

#include "plugins/cpu/convert.h"

values destination(tile *t, element type, bool last)
{
    last = last && t->output && type == t->recipe->goal.target;
    return (values){last ? t->output : scratch_take(t->worker, t->count, type), type};
}

values converted(tile *t, values v, element type, bool last)
{
    if (v.type == type && (!last || !t->output || v.data == t->output))
        return v;
    const values result = destination(t, type, last);
    convert(t->worker->kernels, type, result.data, v.type, v.data, t->count);
    return result;
}

static const void *divisors_of(tile *t, const method *m, void *counted)
{
    const goal *g = &t->recipe->goal;
    if (!has_absent(g))
        return g->uneven ? t->table(t, m).entries : NULL;
    const values counts =
        converted(t, (values){counted, t->recipe->count.folder.first->lane}, m->real, false);
    if (g->uneven)
        apply(t, counts, ROW_ADD, t->table(t, m).entries, 0);
    if (g->pooled)
        apply(t, counts, ROW_AT_LEAST, NULL, 1);
    return counts.data;
}

sums sums_of(tile *t, const method *m, const pass *first, const pass *second)
{
    const pass *passes[MOST_PASSES] = {first, second};
    int count = second ? 2 : 1;
    if (has_absent(&t->recipe->goal))
        passes[count++] = &t->recipe->count;
    void *totals[MOST_PASSES];
    if (t->fold_together)
        t->fold_together(t, passes, count, NULL, totals);
    else
        for (int i = 0; i < count; i++)
            totals[i] = t->fold(t, passes[i], NULL, false);
    sums s = {divisors_of(t, m, totals[count - 1]), {totals[0], first->folder.first->lane}};
    if (second)
        s.second = (values){totals[1], second->folder.first->lane};
    return s;
}

values divided(tile *t, values v, const void *divisors, bool last)
{
    const int64_t most = t->recipe->goal.most;
    if (v.type != I128) {
        void *quotients =
            last && t->output && v.type == t->recipe->goal.target ? t->output : v.data;
        t->worker->kernels->apply(ROW_DIVIDE, v.type, quotients, v.data, divisors, (double)most,
                                  t->count);
        return (values){quotients, v.type};
    }
    __int128 *exact = v.data;
    for (int64_t i = 0; i < t->count; i++) {
        const __int128 n = divisors ? ((const __int128 *)divisors)[i] : most;
        exact[i] = (exact[i] + (exact[i] < 0 ? -n : n) / 2) / n;
    }
    return v;
}
