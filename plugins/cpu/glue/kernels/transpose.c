/* The transposes that fill whole vectors. See shuffle.h. */
#include "core/util.h"
#include "plugins/cpu/glue/kernels/local.h"
#include "plugins/cpu/glue/kernels/shuffle.h"

/* Pixels of up to this many channels have loops of their own, which stay in registers. */
enum { MOST_CHANNELS = 4 };

/* Blocks of a vector's worth of rows by 16 bytes of columns. Those at the edges overlap. */
ALWAYS_INLINE void by_blocks(int size, matrices m)
{
    const int width = 16 / size, height = VEC_BYTES / size;
    for (int64_t next_column = 0; next_column < m.columns; next_column += width) {
        const int64_t column = td_min(next_column, m.columns - width);
        for (int64_t next_row = 0; next_row < m.rows; next_row += height) {
            const int64_t row = td_min(next_row, m.rows - height);
            const char *source = m.source + row * m.source_step + column * size;
            char *target = m.target + column * m.target_step + row * size;
            vec v[16];
            UNROLLED for (int i = 0; i < width; i++) v[i] =
                vec_load_strided(source + i * m.source_step, width * m.source_step);
            shuffle(size, v, width, width);
            UNROLLED for (int i = 0; i < width; i++) vec_store(target + i * m.target_step, v[i]);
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
    const int lanes = VEC_BYTES / size;
    const bool blocks = m.rows >= lanes && m.columns >= 16 / size;
    const bool splits = m.rows >= 2 * lanes && m.source_step == m.columns * size;
    const bool merges = m.columns >= 2 * lanes && m.target_step == m.rows * size;
    const int64_t channels = td_min(m.rows, m.columns);
    if (!blocks &&
        !(channels >= 2 && channels <= MOST_CHANNELS && (m.rows > m.columns ? splits : merges)))
        return false;
    for (; m.count > 0; m.count--, m.target += m.target_next, m.source += m.source_next)
        if (blocks)
            by_blocks(size, m);
        else if (channels == 2)
            by_pixels(size, m, 2);
        else if (channels == 3)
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
        transpose_small(job);
}
