/* The transposes that fill whole vectors. See shuffle.h. */
#include "core/util.h"
#include "plugins/cpu/glue/kernels/local.h"
#include "plugins/cpu/glue/kernels/shuffle.h"

/* Pixels of up to this many channels have loops of their own, which stay in registers. */
enum { MOST_CHANNELS = 4 };

/* A block is a vector's worth of rows by 16 bytes of columns, or if `wide` the other way round.
 * Those at the edges overlap. */
ALWAYS_INLINE void by_blocks(int size, matrices m, bool wide)
{
    const int side = 16 / size, lanes = VEC_BYTES / size;
    const int height = wide ? side : lanes, width = wide ? lanes : side;
    for (int64_t next_row = 0; next_row < m.rows; next_row += height) {
        const int64_t row = td_min(next_row, m.rows - height);
        for (int64_t next_column = 0; next_column < m.columns; next_column += width) {
            const int64_t column = td_min(next_column, m.columns - width);
            const char *source = m.source + row * m.source_step + column * size;
            char *target = m.target + column * m.target_step + row * size;
            vec v[16];
            UNROLLED for (int i = 0; i < side; i++, source += m.source_step) v[i] =
                wide ? vec_load(source) : vec_load_strided(source, side * m.source_step);
            shuffle(size, v, side, side);
            UNROLLED for (int i = 0; i < side; i++, target += m.target_step)
            {
                if (wide)
                    vec_store_strided(target, side * m.target_step, v[i]);
                else
                    vec_store(target, v[i]);
            }
        }
    }
}

/* Short rows that are adjacent in the source, such as pixels. Each 16 bytes takes 32 / size. */
ALWAYS_INLINE void split(int size, matrices m, int columns)
{
    const int height = 2 * VEC_BYTES / size;
    for (int64_t next_row = 0; next_row < m.rows; next_row += height) {
        const int64_t row = td_min(next_row, m.rows - height);
        const char *source = m.source + row * columns * size;
        vec v[2 * MOST_CHANNELS];
        UNROLLED for (int i = 0; i < 2 * columns; i++) v[i] = vec_load_strided(
            source + i / columns * VEC_BYTES * columns + i % columns * 16, 16 * columns);
        shuffle(size, v, 2 * columns, 32 / size);
        UNROLLED for (int i = 0; i < 2 * columns; i++)
            vec_store(m.target + i / 2 * m.target_step + row * size + i % 2 * VEC_BYTES, v[i]);
    }
}

/* The reverse: a few long rows become short ones that are adjacent in the target. */
ALWAYS_INLINE void merge(int size, matrices m, int rows)
{
    const int width = 2 * VEC_BYTES / size;
    for (int64_t next_column = 0; next_column < m.columns; next_column += width) {
        const int64_t column = td_min(next_column, m.columns - width);
        vec v[2 * MOST_CHANNELS];
        UNROLLED for (int i = 0; i < 2 * rows; i++) v[i] =
            vec_load(m.source + i / 2 * m.source_step + column * size + i % 2 * VEC_BYTES);
        if (rows == 3)
            unshuffle_whole(size, v, 2 * rows, width);
        else
            shuffle_whole(size, v, 2 * rows, rows);
        UNROLLED for (int i = 0; i < 2 * rows; i++)
            vec_store(m.target + column * rows * size + i * VEC_BYTES, v[i]);
    }
}

/* Blocks take the pixels of 16 bytes and more that there are to split. */
ALWAYS_INLINE void by_pixels(int size, matrices m, int channels)
{
    if (m.rows == channels)
        merge(size, m, channels);
    else if (channels < 16 / size)
        split(size, m, channels);
}

/* False if no vector loop suits the shape. */
ALWAYS_INLINE bool by_elements(matrices m, int size)
{
    const int64_t shorter = td_min(m.rows, m.columns), longer = td_max(m.rows, m.columns);
    const bool tall = m.rows >= VEC_BYTES / size && m.columns >= 16 / size;
    const bool wide = VEC_BYTES > 16 && m.columns >= VEC_BYTES / size && m.rows >= 16 / size;
    const bool pixels = shorter >= 2 && shorter <= MOST_CHANNELS &&
                        longer >= 2 * VEC_BYTES / size &&
                        (m.rows > m.columns ? m.source_step : m.target_step) == shorter * size;
    if (!tall && !wide && !pixels)
        return false;
    for (; m.count > 0; m.count--, m.target += m.target_next, m.source += m.source_next)
        if (tall)
            by_blocks(size, m, false);
        else if (!pixels)
            by_blocks(size, m, true);
        else if (shorter == 2)
            by_pixels(size, m, 2);
        else if (shorter == 3)
            by_pixels(size, m, 3);
        else
            by_pixels(size, m, 4);
    return true;
}

/* An item's last vector overlaps the one before it. */
ALWAYS_INLINE void copy_vectors(char *target, const char *source, int64_t size)
{
    for (int64_t at = 0; at < size - VEC_BYTES; at += VEC_BYTES)
        vec_store(target + at, vec_load(source + at));
    vec_store(target + size - VEC_BYTES, vec_load(source + size - VEC_BYTES));
}

static bool by_vectors(const matrices *job)
{
    switch (job->size) {
    case 1: return by_elements(*job, 1);
    case 2: return by_elements(*job, 2);
    case 4: return by_elements(*job, 4);
    case 8: return by_elements(*job, 8);
    default: break;
    }
    if (job->size >= VEC_BYTES)
        by_items(*job, job->size, copy_vectors);
    return job->size >= VEC_BYTES;
}

void GLUE(transpose)(const matrices *job)
{
    if (!by_vectors(job))
        (VEC_BYTES > 16 ? glue_kernels_portable.transpose : transpose_small)(job);
}
