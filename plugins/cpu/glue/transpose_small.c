/* The transposes of matrices that do not fill even 16 bytes each way. */
#include "core/util.h"
#include "plugins/cpu/glue/kernels/shuffle.h"

ALWAYS_INLINE void copy_exactly(char *target, const char *source, int64_t size)
{
    memcpy(target, source, (size_t)size);
}

/* For items of up to twice the piece, in two moves that overlap. */
#define DEFINE_COPY(piece)                                                                \
    ALWAYS_INLINE void copy_in_##piece##s(char *target, const char *source, int64_t size) \
    {                                                                                     \
        memcpy(target, source, piece);                                                    \
        memcpy(target + size - (piece), source + size - (piece), piece);                  \
    }
DEFINE_COPY(2)
DEFINE_COPY(4)
DEFINE_COPY(8)

/* A square of 16 bytes a side, or the corner of one. It moves 16 bytes of each row all the same. */
ALWAYS_INLINE void transpose_square(int size, matrices m)
{
    const int side = VEC_BYTES / size;
    vec v[VEC_BYTES];
    UNROLLED for (int i = 0; i < side; i++) v[i] =
        vec_load(m.source + td_min(i, m.rows - 1) * m.source_step);
    shuffle(size, v, side, side);
    UNROLLED for (int i = 0; i < side; i++) if (i < m.columns)
        vec_store(m.target + i * m.target_step, v[i]);
}

/* Squares at the edges overlap. With too few rows for one, each store runs into the next one's
 * place; and where moves would run past the end, items go one by one. */
ALWAYS_INLINE void by_squares(int size, matrices m)
{
    const int side = VEC_BYTES / size;
    matrices square = m;
    square.rows = td_min(m.rows, side);
    square.columns = td_min(m.columns, side);
    square.count = 1;
    const ptrdiff_t read = (square.rows - 1) * m.source_step + VEC_BYTES;
    const char *source_end =
        m.source + (m.count - 1) * m.source_next + (m.rows - 1) * m.source_step + m.columns * size;
    const bool adjacent = m.target_next == m.columns * m.target_step;
    for (; m.count > 0; m.count--, m.target += m.target_next, m.source += m.source_next)
        for (int64_t next_column = 0; next_column < m.columns; next_column += side) {
            const int64_t column = td_min(next_column, m.columns - square.columns);
            const int64_t later = (adjacent ? m.count : 1) * m.columns - column - square.columns;
            const bool has_room = (later + 1) * m.rows >= side;
            for (int64_t next_row = 0; next_row < m.rows; next_row += side) {
                const int64_t row = td_min(next_row, m.rows - square.rows);
                square.source = m.source + row * m.source_step + column * size;
                square.target = m.target + column * m.target_step + row * size;
                if (has_room && source_end - square.source >= read)
                    transpose_square(size, square);
                else
                    by_items(square, size, copy_exactly);
            }
        }
}

ALWAYS_INLINE void by_elements(matrices m, int size)
{
    const int side = VEC_BYTES / size;
    const bool repays =
        2 * td_min(m.rows, side) * td_min(m.columns, side) >= side * __builtin_ctz(side) + 4;
    if (repays && (m.rows >= side || m.target_step == m.rows * size))
        by_squares(size, m);
    else
        by_items(m, size, copy_exactly);
}

void transpose_small(const matrices *job)
{
    switch (job->size) {
    case 1: by_elements(*job, 1); break;
    case 2: by_elements(*job, 2); break;
    case 4: by_elements(*job, 4); break;
    case 8: by_elements(*job, 8); break;
    case 3: by_items(*job, 3, copy_in_2s); break;
    case 5 ... 7: by_items(*job, job->size, copy_in_4s); break;
    default: by_items(*job, job->size, copy_in_8s);
    }
}
