/* Transposing by perfect shuffles.
 *
 * Zipping the first half of M elements with the second moves element i to 2i mod (M - 1), so s
 * rounds turn a matrix of 2^s rows into its transpose, whatever the number of columns. The inverse,
 * which takes the even elements and then the odd ones, does so for 2^s columns. */
#include "core/util.h"
#include "plugins/cpu/glue/kernels/local.h"
#include "plugins/cpu/glue/kernels/vectors.h"

/* Each 16 bytes of the vectors is shuffled on its own. */
ALWAYS_INLINE void shuffle(int size, vec *to, const vec *from, int64_t pairs)
{
    UNROLLED for (int64_t i = 0; i < pairs; i++)
    {
        to[2 * i] = vec_zip(size, false, from[i], from[pairs + i]);
        to[2 * i + 1] = vec_zip(size, true, from[i], from[pairs + i]);
    }
}

/* The whole vectors are shuffled as one sequence. */
ALWAYS_INLINE void unshuffle(int size, vec *to, const vec *from, int64_t pairs)
{
    _Pragma("GCC unroll 4") for (int64_t i = 0; i < pairs; i++)
    {
        to[i] = vec_alternate(size, false, from[2 * i], from[2 * i + 1]);
        to[pairs + i] = vec_alternate(size, true, from[2 * i], from[2 * i + 1]);
    }
}

/* Blocks of a vector's worth of rows by 16 bytes of columns. Those at the edges overlap. */
ALWAYS_INLINE void by_blocks(int size, matrices m)
{
    const int width = 16 / size, height = VEC_BYTES / size, rounds = __builtin_ctz(width);
    for (int64_t next_column = 0; next_column < m.columns; next_column += width) {
        const int64_t column = td_min(next_column, m.columns - width);
        for (int64_t next_row = 0; next_row < m.rows; next_row += height) {
            const int64_t row = td_min(next_row, m.rows - height);
            const char *source = m.source + row * m.source_step + column * size;
            char *target = m.target + column * m.target_step + row * size;
            vec v[2][16];
            UNROLLED for (int i = 0; i < width; i++) v[0][i] =
                vec_load_strided(source + i * m.source_step, width * m.source_step);
            UNROLLED for (int round = 0; round < rounds; round++)
                shuffle(size, v[~round & 1], v[round & 1], width / 2);
            UNROLLED for (int i = 0; i < width; i++)
                vec_store(target + i * m.target_step, v[rounds & 1][i]);
        }
    }
}

/* Short rows that are adjacent in the source, such as pixels. Each 16 bytes takes 32 / size. */
ALWAYS_INLINE void split(int size, matrices m, int64_t columns)
{
    const int height = 2 * VEC_BYTES / size, rounds = __builtin_ctz(32 / size);
    for (int64_t next_row = 0; next_row < m.rows; next_row += height) {
        const int64_t row = td_min(next_row, m.rows - height);
        const char *source = m.source + row * columns * size;
        vec v[2][2 * 16];
        _Pragma("GCC unroll 4") for (int64_t i = 0; i < columns; i++)
        {
            v[0][i] = vec_load_strided(source + 16 * i, 16 * columns);
            v[0][columns + i] =
                vec_load_strided(source + VEC_BYTES * columns + 16 * i, 16 * columns);
        }
        UNROLLED for (int round = 0; round < rounds; round++)
            shuffle(size, v[~round & 1], v[round & 1], columns);
        _Pragma("GCC unroll 4") for (int64_t i = 0; i < columns; i++) memcpy(
            m.target + i * m.target_step + row * size, &v[rounds & 1][2 * i], 2 * sizeof(vec));
    }
}

/* The reverse: a few long rows become short ones that are adjacent in the target. */
ALWAYS_INLINE void merge(int size, matrices m, int64_t rows)
{
    const int width = 2 * VEC_BYTES / size, rounds = __builtin_ctz(width);
    for (int64_t next_column = 0; next_column < m.columns; next_column += width) {
        const int64_t column = td_min(next_column, m.columns - width);
        char *target = m.target + column * rows * size;
        vec v[2][2 * VEC_BYTES];
        _Pragma("GCC unroll 8") for (int64_t i = 0; i < 2 * rows; i++) v[0][i] =
            vec_load(m.source + i / 2 * m.source_step + column * size + i % 2 * VEC_BYTES);
        UNROLLED for (int round = 0; round < rounds; round++)
            unshuffle(size, v[~round & 1], v[round & 1], rows);
        _Pragma("GCC unroll 8") for (int64_t i = 0; i < 2 * rows; i++)
            vec_store(target + i * VEC_BYTES, v[rounds & 1][i]);
    }
}

/* One move of `piece` bytes copies an item, or else two that overlap. With 0, it takes memcpy. */
ALWAYS_INLINE void by_items(const matrices *job, int64_t size, size_t piece)
{
    matrices m = *job;
    for (; m.count > 0; m.count--, m.target += m.target_next, m.source += m.source_next)
        for (int64_t column = 0; column < m.columns; column++)
            for (int64_t row = 0; row < m.rows; row++) {
                char *target = m.target + column * m.target_step + row * size;
                const char *source = m.source + row * m.source_step + column * size;
                memcpy(target, source, piece ? piece : (size_t)size);
                if (piece && size > (int64_t)piece)
                    memcpy(target + size - piece, source + size - piece, piece);
            }
}

ALWAYS_INLINE void by_elements(const matrices *job, int size)
{
    matrices m = *job;
    const int lanes = VEC_BYTES / size;
    const bool blocks = m.rows >= lanes && m.columns >= 16 / size;
    const bool splits = m.rows >= 2 * lanes && m.source_step == m.columns * size;
    const bool merges = m.rows < lanes && m.columns >= 2 * lanes && m.target_step == m.rows * size;
    if (!blocks && !splits && !merges) {
        by_items(job, size, (size_t)size);
        return;
    }
    /* With three channels known, everything stays in registers. */
    for (; m.count > 0; m.count--, m.target += m.target_next, m.source += m.source_next)
        if (blocks)
            by_blocks(size, m);
        else if (splits && m.columns == 3)
            split(size, m, 3);
        else if (splits)
            split(size, m, m.columns);
        else if (m.rows == 3)
            merge(size, m, 3);
        else
            merge(size, m, m.rows);
}

void GLUE(transpose)(const matrices *job)
{
    switch (job->size) {
    case 1: by_elements(job, 1); break;
    case 2: by_elements(job, 2); break;
    case 4: by_elements(job, 4); break;
    case 8: by_elements(job, 8); break;
    case 3: by_items(job, 3, 2); break;
    case 5 ... 7: by_items(job, job->size, 4); break;
    case 9 ... 16: by_items(job, job->size, 8); break;
    case 17 ... 32: by_items(job, job->size, 16); break;
    case 33 ... 64: by_items(job, job->size, 32); break;
    case 65 ... 128: by_items(job, job->size, 64); break;
    default: by_items(job, job->size, 0);
    }
}
