/* The loops of top-k. None branches on a key, except to copy one that is kept. */
#include "core/util.h"
#include "plugins/cpu/glue/kernels/local.h"
#include "plugins/cpu/glue/kernels/vectors.h"

#define IN_SIZE(size, function, ...) \
    ((size) == 4 ? function(4, __VA_ARGS__) : function(8, __VA_ARGS__))

/* A float's key is its magnitude with its sign, so the zeros tie, and so do all NaNs. */
#define DEFINE_MAKE_KEYS(width)                                                              \
    static void make_keys##width(element type, bool smallest, int##width##_t *restrict keys, \
                                 const int##width##_t *restrict values, int64_t count)       \
    {                                                                                        \
        typedef int##width##_t key;                                                          \
        const key reverse = smallest ? 0 : -1;                                               \
        if (!is_float(type)) {                                                               \
            const key flip = reverse ^ (is_signed(type) ? 0 : INT##width##_MIN);             \
            for (int64_t i = 0; i < count; i++)                                              \
                keys[i] = values[i] ^ flip;                                                  \
            return;                                                                          \
        }                                                                                    \
        const key infinity = INT##width##_MAX - (key)fraction_mask(type);                    \
        for (int64_t i = 0; i < count; i++) {                                                \
            const key magnitude = values[i] & INT##width##_MAX;                              \
            const key ordered = values[i] < 0 ? -magnitude : magnitude;                      \
            keys[i] = (magnitude > infinity ? INT##width##_MAX : ordered) ^ reverse;         \
        }                                                                                    \
    }
DEFINE_MAKE_KEYS(32)
DEFINE_MAKE_KEYS(64)

void GLUE(make_keys)(element type, bool smallest, void *keys, const void *values, int64_t count)
{
    if (size_of(type) == 4)
        make_keys32(type, smallest, keys, values, count);
    else
        make_keys64(type, smallest, keys, values, count);
}

/* Keys are tested 128 bytes at a time, which is within the slack of scratch. */
enum { STRETCH = 128 };

/* A bit for each key of a stretch that is at most the limit, and is among the first `left`. */
ALWAYS_INLINE uint32_t at_most(int size, const char *keys, int64_t left, vec limit)
{
    uint32_t above = 0;
    UNROLLED for (int at = 0; at < STRETCH; at += VEC_BYTES) above |=
        vec_less_bits(size, limit, vec_load(keys + at)) << at / size;
    return ~above & (uint32_t)((UINT64_C(1) << td_min(left, STRETCH / size)) - 1);
}

ALWAYS_INLINE int64_t count_at_most(int size, const char *keys, int64_t count, int64_t limit)
{
    const vec limits = vec_splat(size, (uint64_t)limit);
    int64_t found = 0;
    for (int64_t i = 0; i < count; i += STRETCH / size)
        found += __builtin_popcount(at_most(size, keys + i * size, count - i, limits));
    return found;
}

int64_t GLUE(count_at_most)(int size, const void *keys, int64_t count, int64_t limit)
{
    return IN_SIZE(size, count_at_most, keys, count, limit);
}

ALWAYS_INLINE int64_t keep_at_most(int size, char *kept, int64_t *positions, const char *keys,
                                   int64_t count, int64_t limit)
{
    const vec limits = vec_splat(size, (uint64_t)limit);
    int64_t found = 0;
    for (int64_t i = 0; i < count; i += STRETCH / size)
        for (uint32_t bits = at_most(size, keys + i * size, count - i, limits); bits;
             bits &= bits - 1) {
            const int64_t at = i + __builtin_ctz(bits);
            memcpy(kept + found * size, keys + at * size, (size_t)size);
            positions[found++] = at;
        }
    return found;
}

int64_t GLUE(keep_at_most)(int size, void *kept, int64_t *positions, const void *keys,
                           int64_t count, int64_t limit)
{
    return IN_SIZE(size, keep_at_most, kept, positions, keys, count, limit);
}

int64_t GLUE(find_zeros)(int64_t *positions, const uint8_t *flags, int64_t first, int64_t count)
{
    int64_t found = 0;
    for (int64_t i = 0; i < count; i += BLOCK) {
        uint64_t set = 0;
        UNROLLED for (int at = 0; at < BLOCK; at += VEC_BYTES) set |=
            vec_flag_bits(vec_load(flags + i + at)) << at;
        for (uint64_t bits = ~set; bits; bits &= bits - 1)
            positions[found++] = first + i + __builtin_ctzll(bits);
    }
    return found;
}

ALWAYS_INLINE vec lower(int size, vec a, vec b)
{
    return size == 4 ? vec_extreme(I32, false, a, b) : vec_select(vec_less(size, a, b), a, b);
}

ALWAYS_INLINE void lowest_in_columns(int size, char *lowest, const char *keys, int64_t rows,
                                     int64_t columns)
{
    for (int64_t at = 0; at < columns * size; at += VEC_BYTES) {
        vec least = vec_load(keys + at);
        for (int64_t row = 1; row < rows; row++)
            least = lower(size, least, vec_load(keys + row * columns * size + at));
        vec_store(lowest + at, least);
    }
}

void GLUE(lowest_in_columns)(int size, void *lowest, const void *keys, int64_t rows,
                             int64_t columns)
{
    IN_SIZE(size, lowest_in_columns, lowest, keys, rows, columns);
}

/* An insertion sort in each lane: from the first place that a key reaches, the rest move down. Rows
 * come last first, so the earlier of equal keys ends ahead. Unrolling keeps places in registers. */
ALWAYS_INLINE void best_in_columns(int size, char *best, const char *keys, int64_t rows,
                                   int64_t columns, int64_t k)
{
    for (int64_t at = 0; at < columns * size; at += VEC_BYTES) {
        vec best_keys[MOST_LANES], best_rows[MOST_LANES];
        UNROLLED for (int place = 0; place < MOST_LANES; place++) best_keys[place] =
            best_rows[place] = vec_splat(size, size == 4 ? INT32_MAX : INT64_MAX);
        for (int64_t row = rows - 1; row >= 0; row--) {
            const vec key = vec_load(keys + row * columns * size + at);
            vec moving_key = key, moving_row = vec_splat(size, (uint64_t)row);
            UNROLLED for (int place = 0; place < MOST_LANES; place++)
            {
                if (place == k)
                    break;
                const vec held_key = best_keys[place], held_row = best_rows[place];
                best_keys[place] = vec_where_less(size, held_key, key, held_key, moving_key);
                best_rows[place] = vec_where_less(size, held_key, key, held_row, moving_row);
                moving_key = vec_where_less(size, held_key, key, moving_key, held_key);
                moving_row = vec_where_less(size, held_key, key, moving_row, held_row);
            }
        }
        UNROLLED for (int place = 0; place < MOST_LANES; place++) if (place < k)
            vec_store(best + place * columns * size + at, best_rows[place]);
    }
}

void GLUE(best_in_columns)(int size, void *best, const void *keys, int64_t rows, int64_t columns,
                           int64_t k)
{
    IN_SIZE(size, best_in_columns, best, keys, rows, columns, k);
}

/* Two vectors share each broadcast. A mask is -1, so subtracting one counts. */
ALWAYS_INLINE void rank(int size, char *ranks, const char *keys, int64_t count)
{
    const element type = size == 4 ? I32 : I64;
    for (ptrdiff_t at = 0; at < count * size; at += 2 * VEC_BYTES) {
        const vec first = vec_load(keys + at), second = vec_load(keys + at + VEC_BYTES);
        vec below_first = {0}, below_second = {0};
        for (int64_t i = 0; i < count; i++) {
            const vec other = vec_load_splat(size, keys + i * size);
            below_first = vec_subtract(type, below_first, vec_less(size, other, first));
            below_second = vec_subtract(type, below_second, vec_less(size, other, second));
        }
        vec_store(ranks + at, below_first);
        vec_store(ranks + at + VEC_BYTES, below_second);
    }
}

void GLUE(rank)(int size, void *ranks, const void *keys, int64_t count)
{
    IN_SIZE(size, rank, ranks, keys, count);
}
