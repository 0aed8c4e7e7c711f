/* The moves that transposes are made of.
 *
 * Zipping the first half of M elements with the second moves element i to 2i mod (M - 1), so s
 * rounds turn a matrix of 2^s rows into its transpose, whatever the number of columns. The inverse,
 * which takes the even elements and then the odd ones, does so for 2^s columns. */
#pragma once

#include "core/util.h"
#include "plugins/cpu/glue/kernels.h"
#include "plugins/cpu/glue/kernels/vectors.h"
#include "plugins/cpu/kernels.h"

/* Within each 16 bytes. */
ALWAYS_INLINE void zip(int size, vec *a, vec *b)
{
    const vec low = vec_zip(size, false, *a, *b);
    *b = vec_zip(size, true, *a, *b);
    *a = low;
}

/* Each `span` bytes of the vectors has a matrix of its own. */
ALWAYS_INLINE void zip_rounds(int size, vec *v, int count, int rows, int span)
{
    const int rounds = __builtin_ctz(rows);
    UNROLLED for (int round = 0; round < rounds; round++)
    {
        vec next[16];
        UNROLLED for (int i = 0; i < count; i += 2)
        {
            next[i] = v[i / 2];
            next[i + 1] = v[(count + i) / 2];
            zip(size, &next[i], &next[i + 1]);
            UNROLLED for (int unit = 16; unit < span; unit *= 2) zip(unit, &next[i], &next[i + 1]);
        }
        UNROLLED for (int i = 0; i < count; i++) v[i] = next[i];
    }
}

/* Transposes the matrix of that many rows in each 16 bytes of `count` vectors. */
ALWAYS_INLINE void shuffle(int size, vec *v, int count, int rows)
{
    zip_rounds(size, v, count, rows, 16);
}

/* The same for one matrix that fills the vectors. */
ALWAYS_INLINE void shuffle_whole(int size, vec *v, int count, int rows)
{
    zip_rounds(size, v, count, rows, VEC_BYTES);
}

ALWAYS_INLINE void unshuffle_whole(int size, vec *v, int count, int columns)
{
    const int rounds = __builtin_ctz(columns);
    UNROLLED for (int round = 0; round < rounds; round++)
    {
        vec next[16];
        UNROLLED for (int i = 0; i < count; i += 2)
        {
            next[i / 2] = vec_alternate(size, false, v[i], v[i + 1]);
            next[(count + i) / 2] = vec_alternate(size, true, v[i], v[i + 1]);
        }
        UNROLLED for (int i = 0; i < count; i++) v[i] = next[i];
    }
}

typedef void copy_fn(char *target, const char *source, int64_t size);

/* Moves one item at a time, in the target's order unless the inner loop would be very short. */
ALWAYS_INLINE void by_items(matrices m, int64_t size, copy_fn *copy)
{
    const loop rows = {m.rows, m.source_step, size}, columns = {m.columns, size, m.target_step},
               stack = {m.count, m.source_next, m.target_next};
    const bool by_rows = m.rows >= td_min(td_max(m.columns, m.count), 8);
    const bool by_stack = !by_rows && m.count > m.columns;
    const loop inner = by_rows ? rows : by_stack ? stack : columns;
    const loop middle = by_rows ? columns : rows, outer = by_stack ? columns : stack;
    for (int64_t i = 0; i < outer.count; i++)
        for (int64_t j = 0; j < middle.count; j++) {
            char *target = m.target + i * outer.target + j * middle.target;
            const char *source = m.source + i * outer.source + j * middle.source;
            _Pragma("GCC unroll 2") for (int64_t k = 0; k < inner.count; k++)
                copy(target + k * inner.target, source + k * inner.source, size);
        }
}
