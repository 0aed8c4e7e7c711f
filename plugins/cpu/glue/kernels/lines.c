/* The steps of softmax on either side of its exp. A vector holds part of one run, or else one
 * element from each of several lines. */
#include <float.h>

#include "core/util.h"
#include "plugins/cpu/glue/kernels/local.h"
#include "plugins/cpu/glue/kernels/vectors.h"

/* Sums go in groups of this many vectors, so that their errors grow slowly. */
enum { GROUP = 32 };

ALWAYS_INLINE vec fold_two(element type, bool max, vec a, vec b)
{
    return max ? vec_extreme(type, true, a, b) : vec_add(type, a, b);
}

ALWAYS_INLINE vec neutral(element type, bool max)
{
    return !max          ? (vec){0}
           : type == F32 ? (vec)((vec_f32){0} - FLT_MAX)
                         : (vec)((vec_f64){0} - DBL_MAX);
}

ALWAYS_INLINE vec fold_vectors(element type, bool max, const char *source, ptrdiff_t step,
                               int64_t count)
{
    vec all = neutral(type, max);
    while (count > 0) {
        vec even = neutral(type, max), odd = even;
        int64_t left = td_min(count, GROUP);
        for (count -= left; left >= 2; left -= 2, source += 2 * step) {
            even = fold_two(type, max, even, vec_load(source));
            odd = fold_two(type, max, odd, vec_load(source + step));
        }
        if (left)
            even = fold_two(type, max, even, vec_load(source));
        all = fold_two(type, max, all, fold_two(type, max, even, odd));
    }
    return all;
}

/* Gives the result in every lane. */
ALWAYS_INLINE vec fold_run(element type, bool max, const char *source, int64_t length)
{
    const int size = size_of(type), lanes = VEC_BYTES / size;
    const int64_t whole = (length - 1) / lanes, seen = (whole + 1) * lanes - length;
    vec last = vec_load(source + length * size - VEC_BYTES);
    if (!max)
        last &= ~vec_less(size, vec_lane_numbers(size), vec_splat(size, (uint64_t)seen));
    vec v = fold_two(type, max, fold_vectors(type, max, source, VEC_BYTES, whole), last);
    UNROLLED for (int unit = size; unit < VEC_BYTES; unit *= 2) v =
        fold_two(type, max, vec_zip(unit, false, v, v), vec_zip(unit, true, v, v));
    return v;
}

ALWAYS_INLINE void fold_lines(element type, bool max, line_set lines, char *results,
                              const char *source)
{
    const int size = size_of(type);
    const int64_t pitch = lines.count * size;
    if (lines.across) {
        for (int64_t at = 0; at < pitch; at += VEC_BYTES)
            vec_store(results + at, fold_vectors(type, max, source + at, pitch, lines.length));
        return;
    }
    for (int64_t line = 0; line < lines.count; line++) {
        const vec result = fold_run(type, max, source + line * lines.length * size, lines.length);
        memcpy(results + line * size, &result, (size_t)size);
    }
}

ALWAYS_INLINE vec adjusted(element type, bool scale, vec v, vec by)
{
    return scale ? vec_multiply(type, v, by) : vec_subtract(type, v, by);
}

ALWAYS_INLINE void adjust_lines(element type, bool scale, line_set lines, char *target,
                                const char *source, const char *amounts)
{
    const int size = size_of(type);
    const int64_t rows = lines.across ? lines.length : lines.count;
    const int64_t bytes = (lines.across ? lines.count : lines.length) * size;
    for (int64_t row = 0; row < rows; row++, source += bytes, target += bytes) {
        if (lines.across) {
            for (int64_t at = 0; at < bytes; at += VEC_BYTES)
                vec_store(target + at,
                          adjusted(type, scale, vec_load(source + at), vec_load(amounts + at)));
            continue;
        }
        /* The last vector overlaps, so it is read before anything is written. */
        const vec by = vec_load_splat(size, amounts + row * size);
        const vec last = vec_load(source + bytes - VEC_BYTES);
        for (int64_t at = 0; at < bytes - VEC_BYTES; at += VEC_BYTES)
            vec_store(target + at, adjusted(type, scale, vec_load(source + at), by));
        vec_store(target + bytes - VEC_BYTES, adjusted(type, scale, last, by));
    }
}

#define IN_TYPE(lines, function, ...) \
    ((lines)->type == F32 ? function(F32, __VA_ARGS__) : function(F64, __VA_ARGS__))

void GLUE(center_lines)(const line_set *lines, void *target, const void *source, void *peaks)
{
    IN_TYPE(lines, fold_lines, true, *lines, peaks, source);
    IN_TYPE(lines, adjust_lines, false, *lines, target, source, peaks);
}

void GLUE(total_lines)(const line_set *lines, void *totals, const void *source)
{
    IN_TYPE(lines, fold_lines, false, *lines, totals, source);
}

void GLUE(scale_lines)(const line_set *lines, void *target, const void *source, const void *factors)
{
    IN_TYPE(lines, adjust_lines, true, *lines, target, source, factors);
}
