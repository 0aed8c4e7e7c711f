#include "plugins/cpu/isa.h"

#include <fenv.h>
#include <float.h>
#include <math.h>
#include <strings.h>

#include "core/error.h"

td_code isa_choose(const char *wanted, isa *chosen, td_error *error)
{
    const struct {
        isa isa;
        bool runs_here;
    } best_first[] = {
#ifdef HAS_avx512
        {{"avx512", &kernels_avx512},
         __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
             __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")},
#endif
#ifdef HAS_avx2
        /* Every processor with both has F16C too. */
        {{"avx2", &kernels_avx2}, __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")},
#endif
#ifdef HAS_neon
        {{"neon", &kernels_neon}, true},
#endif
#ifdef HAS_portable
        {{"portable", &kernels_portable}, true},
#endif
    };

    const bool any = !wanted || strcasecmp(wanted, "auto") == 0;
    char usable[64] = "auto";
    for (size_t i = 0, length = 4; i < TD_COUNT(best_first); i++) {
        if (!best_first[i].runs_here)
            continue;
        *chosen = best_first[i].isa;
        if (any || strcasecmp(wanted, chosen->name) == 0)
            return TD_OK;
        length += (size_t)snprintf(usable + length, sizeof usable - length, ", %s", chosen->name);
    }
    if (any)
        return td_invalid(error, "this processor runs none of the cpu_isas that it was built for");
    return td_invalid(error, "cpu-isa is %s; on this processor it must be one of %s",
                      td_quote(wanted).text, usable);
}

/* Folds two equal or different float32 rows, and says whether `flag` rose. */
static bool raises(const kernels *k, mapping map, combiner op, float first, float second, int flag,
                   float *result)
{
    float rows[2][MAX_VECTOR / sizeof(float)] = {{first}, {second}};
    const fold_job job = {
        2, sizeof rows[0], (ptrdiff_t[]){0, sizeof rows[0]}, MAX_VECTOR / sizeof(float), {1}, {1}};
    feclearexcept(flag);
    k->find_fold(F32, map, F32, op)->rows(&job, (char *)rows, (char *)rows);
    *result = rows[0][0];
    return fetestexcept(flag);
}

bool isa_raises_flags(const isa *set)
{
    float result;
    return raises(set->kernels, SQUARE, SUM, FLT_MAX, 0, FE_OVERFLOW, &result) &&
           raises(set->kernels, SQUARE, SUM, FLT_MIN, 0, FE_UNDERFLOW, &result) &&
           (raises(set->kernels, AS_IS, MAXIMUM, NAN, 0, FE_INVALID, &result) || isnan(result)) &&
           (raises(set->kernels, AS_IS, MAXIMUM, 0, NAN, FE_INVALID, &result) || isnan(result));
}
