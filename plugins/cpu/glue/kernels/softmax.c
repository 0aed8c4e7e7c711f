/* The steps of softmax. A vector holds part of one run, or else one element from each of several
 * lines. A run's last vector overlaps the one before it, and so is read before any is written. */
#include <float.h>

#include "core/util.h"
#include "plugins/cpu/glue/kernels/local.h"
#include "plugins/cpu/glue/kernels/vectors.h"
#include "plugins/cpu/simd/exp.h"

/* Vectors that are added plainly. The sum of the groups is compensated. */
enum { GROUP = 32 };

/* Gives the sum or the maximum in every lane. */
ALWAYS_INLINE vec fold_lanes(element type, bool max, vec v)
{
    UNROLLED for (int unit = size_of(type); unit < VEC_BYTES; unit *= 2)
    {
        const vec low = vec_zip(unit, false, v, v), high = vec_zip(unit, true, v, v);
        v = max ? vec_extreme(type, true, low, high) : vec_add(type, low, high);
    }
    return v;
}

/* It may miss a NaN, which then spoils the total instead. */
ALWAYS_INLINE vec peak_of(element type, const char *source, ptrdiff_t step, int64_t count)
{
    vec even = vec_real(type, type == F32 ? -FLT_MAX : -DBL_MAX), odd = even;
    for (; count >= 4; count -= 4, source += 4 * step) {
        even = vec_extreme(
            type, true, vec_extreme(type, true, vec_load(source), vec_load(source + step)), even);
        odd = vec_extreme(
            type, true,
            vec_extreme(type, true, vec_load(source + 2 * step), vec_load(source + 3 * step)), odd);
    }
    for (; count > 0; count--, source += step)
        even = vec_extreme(type, true, vec_load(source), even);
    return vec_extreme(type, true, even, odd);
}

ALWAYS_INLINE vec exp_below(element type, vec x, vec peak)
{
    return vec_exp(type, false, vec_subtract(type, x, peak));
}

/* Takes `count` vectors from `at` on, and returns their total. */
ALWAYS_INLINE vec exponentiate(element type, line_set lines, char *target, const char *source,
                               ptrdiff_t at, ptrdiff_t step, int64_t count, vec peak)
{
    vec total = {0}, group = {0};
    for (; count > 0; count -= GROUP) {
        for (const ptrdiff_t end = at + td_min(count, GROUP) * step; at < end; at += step) {
            const vec power = exp_below(type, vec_load(source + at), peak);
            vec_store(target + at, power);
            group = vec_add(type, group, power);
            __builtin_prefetch(lines.upcoming[0] + at, 0, 2);
            __builtin_prefetch(lines.upcoming[1] + at, 0, 2);
        }
        const vec before = total;
        total = vec_add(type, total, group);
        group = vec_subtract(type, group, vec_subtract(type, total, before));
    }
    return total;
}

ALWAYS_INLINE void exponentiate_across(element type, line_set lines, char *target,
                                       const char *source, char *peaks, char *totals)
{
    const ptrdiff_t pitch = lines.pitch * size_of(type);
    for (ptrdiff_t at = 0; at < lines.count * size_of(type); at += VEC_BYTES) {
        const vec peak = peak_of(type, source + at, pitch, lines.length);
        vec_store(peaks + at, peak);
        vec_store(totals + at,
                  exponentiate(type, lines, target, source, at, pitch, lines.length, peak));
    }
}

/* All the peaks come first, so that short runs do not each wait for their own. */
ALWAYS_INLINE void exponentiate_runs(element type, line_set lines, char *target, const char *source,
                                     char *peaks, char *totals)
{
    const int size = size_of(type);
    const ptrdiff_t bytes = lines.length * size, last = bytes - VEC_BYTES;
    const int64_t whole = (bytes - 1) / VEC_BYTES;
    const vec unseen = ~vec_first_bytes(whole * VEC_BYTES - last);
    for (int64_t line = 0, at = 0; line < lines.count; line++, at += bytes) {
        const vec most = peak_of(type, source + at, VEC_BYTES, whole);
        const vec peak =
            fold_lanes(type, true, vec_extreme(type, true, vec_load(source + at + last), most));
        memcpy(peaks + line * size, &peak, (size_t)size);
    }
    for (int64_t line = 0, at = 0; line < lines.count; line++, at += bytes) {
        const vec peak = vec_load_splat(size, peaks + line * size);
        const vec tail = exp_below(type, vec_load(source + at + last), peak);
        __builtin_prefetch(lines.upcoming[0] + at + last, 0, 2);
        __builtin_prefetch(lines.upcoming[1] + at + last, 0, 2);
        const vec most = exponentiate(type, lines, target, source, at, VEC_BYTES, whole, peak);
        const vec total = fold_lanes(type, false, vec_add(type, most, tail & unseen));
        vec_store(target + at + last, tail);
        memcpy(totals + line * size, &total, (size_t)size);
    }
}

ALWAYS_INLINE vec reciprocal(element type, vec v)
{
    return type == F32 ? (vec)(1 / (vec_f32)v) : (vec)(1 / (vec_f64)v);
}

ALWAYS_INLINE void divide_across(element type, line_set lines, char *values, const char *divisors)
{
    const ptrdiff_t pitch = lines.pitch * size_of(type), end = lines.length * pitch;
    for (ptrdiff_t first = 0; first < lines.count * size_of(type); first += VEC_BYTES) {
        const vec factor = reciprocal(type, vec_load(divisors + first));
        for (ptrdiff_t at = first; at < end; at += pitch)
            vec_store(values + at, vec_multiply(type, vec_load(values + at), factor));
    }
}

/* In a long run the first vector overlaps too, so that those between are aligned. */
ALWAYS_INLINE void divide_runs(element type, line_set lines, char *values, const char *divisors)
{
    const int size = size_of(type);
    const ptrdiff_t bytes = lines.length * size, last = bytes - VEC_BYTES;
    const int misalignment = bytes >= 16 * VEC_BYTES ? VEC_BYTES - size : 0;
    for (int64_t line = 0; line < lines.count; line++, values += bytes) {
        const vec factor = reciprocal(type, vec_load_splat(size, divisors + line * size));
        const vec head = vec_load(values), tail = vec_load(values + last);
        const ptrdiff_t aligned = VEC_BYTES - ((lines.offset * size + line * bytes) & misalignment);
        for (ptrdiff_t at = aligned; at < last; at += VEC_BYTES)
            vec_store(values + at, vec_multiply(type, vec_load(values + at), factor));
        vec_store(values, vec_multiply(type, head, factor));
        vec_store(values + last, vec_multiply(type, tail, factor));
    }
}

#define IN_TYPE(function, lines, ...)                            \
    ((lines)->type == F32 ? function(F32, *(lines), __VA_ARGS__) \
                          : function(F64, *(lines), __VA_ARGS__))

void GLUE(exponentiate_lines)(const line_set *lines, void *target, const void *source, void *peaks,
                              void *totals)
{
    if (lines->across)
        IN_TYPE(exponentiate_across, lines, target, source, peaks, totals);
    else
        IN_TYPE(exponentiate_runs, lines, target, source, peaks, totals);
}

void GLUE(divide_lines)(const line_set *lines, void *values, const void *divisors)
{
    if (lines->across)
        IN_TYPE(divide_across, lines, values, divisors);
    else
        IN_TYPE(divide_runs, lines, values, divisors);
}
